//! Suites that pytest runs.

use std::path::PathBuf;

use super::{NEW, OLD, ORIGIN, assert_tells, changed, drift, origins, project, unchecked};
use crate::support::{Finish, python, python_with_pytest};

const SETTINGS: &str = "[pytest]\npython_files = check_*.py\naddopts = -x --junitxml=report.xml --strict-markers\n";
const CONFTEST: &str = r#"
import pytest
@pytest.fixture
def saved(tmp_path, cache):
    cache.set("used", True)
    def save(name):
        (tmp_path / name).write_text("")
        return tmp_path / name
    return save
"#;
const TESTS: &str = r#"
import pytest
from shop.files import kind
def test_fails_alike(tmp_path): assert [object(), tmp_path] == []
@pytest.mark.parametrize("name, expected", [("a.txt", "txt"), ("dot.", "misc")])
def test_kind(name, expected, saved):
    assert kind(saved(name).name) == expected
@pytest.fixture(scope="module")
def tool(): return open(".env")
def test_first(tool): pass
def test_second(tool): pass
@pytest.mark.xfail
def test_known(): assert False
"#;

#[test]
fn pytest_runs_with_the_projects_settings_and_writes_nothing_there() {
    let (Some(old), Some(new)) = (python_with_pytest(OLD), python_with_pytest(NEW)) else { return };
    let folder = project(&[
        (".pytest.ini", SETTINGS),
        (".env", ""),
        ("tests/conftest.py", CONFTEST),
        ("tests/check_files.py", TESTS),
        ("tests/test_ignored.py", "raise SystemExit"),
    ]);
    let listing = || Vec::from_iter(walkdir::WalkDir::new(&folder).into_iter().map(|it| it.unwrap().into_path()));
    let before = listing();
    let run = drift(&folder, &[old, new], "--tests tests --format json").run().exits(1);
    let change = "passed -> failed: AssertionError: assert '' == 'misc'";
    assert_tells(&changed(&run), &[("tests/check_files.py::test_kind[dot.-misc]", change)]);
    assert_eq!(origins(&run), [ORIGIN]);
    let refused = ["tests/check_files.py test_first", "tests/check_files.py test_second"];
    assert_tells(&unchecked(&run), &refused.map(|test| (test, "aborted/sandbox")));
    assert_eq!(run.report()["summary"]["tests"]["fail_alike"], 1);
    assert_eq!(listing(), before);
}

#[test]
fn a_python_without_pytest_is_an_error_that_names_it() {
    let (Some(old), Some(new)) = (python_with_pytest(OLD), python(NEW)) else { return };
    let folder = project(&[("test_a.py", "import pytest\ndef test_it(): pass\n")]);
    let run = drift(&folder, &[old, new], "--tests . --format json").run().exits(2);
    assert!(run.err.contains("need pytest, which is not installed for 3.14.8"), "{}", run.err);
    assert_tells(&changed(&run), &[]);
}

const BOTH_FAIL: &str = r#"
import os, sys, pytest
NEW = sys.version_info >= (3, 14)
def example():
    """
    >>> NEW
    None
    """
def test_calm(): pass
def test_long_path(): assert os.__file__ == "x"
def test_long_list(): assert [*range(200), NEW, *range(200)] == []
@pytest.mark.parametrize("delay", ["1.5s", "2.5s"])
def test_delay(delay): assert delay == ("1.5s" if NEW else "")
"#;

#[test]
fn what_pytest_abridges_is_compared_in_full() {
    let (Some(old), Some(new)) = (python_with_pytest(OLD), python_with_pytest(NEW)) else { return };
    let folder = project(&[("pytest.ini", "[pytest]\naddopts = --doctest-modules\n"), ("test_a.py", BOTH_FAIL)]);
    let run = drift(&folder, &[old, new], "--tests test_a.py --no-explain --format json").run().exits(1);
    let expected = [
        ("test_a.py::test_a.example", "`NEW` printed False -> failed: WrongOutput: `NEW` printed True"),
        ("test_a.py::test_delay[1.5s]", "-> passed"),
        ("test_a.py::test_delay[2.5s]", "-> failed: AssertionError: assert '2.5s' == '1.5s'"),
        ("test_a.py::test_long_list", "(CRC-32 "),
    ];
    assert_tells(&changed(&run), &expected);
}

fn with_pytest() -> Option<[PathBuf; 2]> {
    Some([python_with_pytest(OLD)?, python_with_pytest(NEW)?])
}

const HOOKS: &str = r#"
import sys, pytest
NEW = sys.version_info >= (3, 14)
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    if NEW and item.name == "test_soft" and report.when == "call":
        report.outcome, report.longrepr = "failed", "a soft failure"
def pytest_sessionfinish(session):
    if NEW: session.exitstatus = 1
"#;
const VARYING_IDS: &str = r#"
import os, sys, time, typing, unittest, uuid, pytest
from shop.files import kind
def test_soft(): pass
@pytest.mark.parametrize("hint", [typing.Optional[int]])
def test_respelled(hint): pass
@pytest.mark.parametrize("name", [f"{uuid.uuid4()}.txt", f"{uuid.uuid4()}."])
def test_key(name): assert bool(kind(name))
@pytest.mark.skipif(sys.version_info < (3, 14), reason="too old")
def test_now_runs(): pass
def test_varying_message(): raise KeyError(f"{time.time_ns()} lost")
def test_varying_and_changed(): raise KeyError(f"{time.time_ns()} {kind('a.') or 'none'}")
def test_variable(): assert os.environ["SHOP_MODE"] == "test"
def test_number(): raise KeyError(f"bad opcode at {sys.version_info[1]:#010x}")
def test_cause(): raise KeyError() from (OSError if sys.version_info < (3, 14) else ValueError)()
class T(unittest.TestCase):
    def test_rows(self):
        for row in kind("a."):
            with self.subTest(row): pass
def test_deselected(): assert kind("a.")
"#;

#[test]
fn the_last_word_of_plugins_counts_and_ids_that_vary_are_paired() {
    let Some(pythons) = with_pytest() else { return };
    let folder = project(&[("conftest.py", HOOKS), ("test_a.py", VARYING_IDS)]);
    let mut command = drift(&folder, &pythons, "--tests --no-explain --format json");
    let run = command.env("SHOP_MODE", "test").args(["--", "-k", "not deselected"]).run().exits(1);
    let expected = [
        (".", "passed -> error: SessionFailed: a plugin or a hook ends the run with exit code 1"),
        ("test_a.py::T::test_rows", "passed (4 subtests run) -> passed (0 subtests run)"),
        ("test_a.py::test_cause", "(raised from OSError) -> failed: KeyError (raised from ValueError)"),
        ("test_a.py::test_number", "at 0x0000000e"),
        ("test_a.py::test_key[#2]", "passed -> failed: AssertionError"),
        ("test_a.py::test_soft", "passed -> failed: Failed: a soft failure"),
        ("test_a.py::test_varying_and_changed", "'⟨varies⟩ misc' -> failed: KeyError: '⟨varies⟩ none'"),
    ];
    assert_tells(&changed(&run), &expected);
    assert_tells(&unchecked(&run), &[]);
    assert_eq!(run.report()["summary"]["tests"]["fail_alike"], 1);
    assert!(run.results()[1]["notes"][0].as_str().unwrap().ends_with("without failing: test_now_runs"), "{}", run.out);
}

#[test]
fn what_keeps_a_test_from_running_is_quoted() {
    let Some(pythons) = with_pytest() else { return };
    let tests = "import pytest\ndef test_calm(): pass\n@pytest.fixture\ndef broken(): raise KeyError('URL')\n\
                 def test_set_up(broken): pass\n@pytest.mark.xfail\ndef test_hidden(broken): pass\nasync def test_async(): pass\n\
                 class T(__import__('unittest').TestCase):\n    def test_lazy(self): yield\n\
                 def test_stops(): pytest.exit('no database')\ndef test_after(): pass\n";
    let folder = project(&[("test_a.py", tests)]);
    let run = drift(&folder, &pythons, "--tests --format json").run().exits(1);
    let expected = [
        ("test_a.py test_after", "aborted/not-run: not checked: pytest stopped before it ran: Exit: no database"),
        ("test_a.py test_set_up", "its body never ran, because its set-up fails on each Python: KeyError: 'URL'"),
        ("test_a.py test_hidden", "its set-up fails on each Python"),
        ("test_a.py test_async", "install a plugin such as pytest-asyncio"),
        ("test_a.py T::test_lazy", "nothing here runs its body"),
        ("test_a.py test_stops", "Exit: no database"),
    ];
    assert_tells(&unchecked(&run), &expected);
    let run = drift(&folder, &pythons, "--tests --format json").args(["--", "--no-such-flag"]).run().exits(1);
    let quoted = "pytest cannot start on 3.12.14: UsageError: unrecognized arguments: --no-such-flag";
    assert_tells(&unchecked(&run), &[(". session", quoted)]);
}

#[test]
fn new_warnings_are_shown_by_their_line_and_gate_only_under_strict() {
    let Some(pythons) = with_pytest() else { return };
    let library = "import re, warnings\ndef tidy():\n    warnings.warn('old')\n    return re.sub('a', 'b', 'aa', 1)\n";
    let folder = project(&[("text.py", library), ("test_a.py", "import text\ndef test_it(): text.tidy()\n")]);
    let run = drift(&folder, &pythons, "--tests").run().exits(0);
    assert!(run.out.contains("text.py:4: DeprecationWarning: 'count' is passed") && !run.out.contains("UserWarning"));
    let run = drift(&folder, &pythons, "--tests --strict --format json").run().exits(1);
    let finding = run.results().into_iter().find(|result| result["verdict"] == "drifted").unwrap();
    assert_eq!((&finding["unit"], &finding["id"], &finding["line"]), (&"warning".into(), &"text.py".into(), &4.into()));
}

#[test]
fn doctests_run_with_the_projects_fixtures_and_are_traced() {
    let Some(pythons) = with_pytest() else { return };
    let conftest = "import pytest, shop.files\n@pytest.fixture(autouse=True)\n\
                    def names(doctest_namespace): doctest_namespace['kind'] = shop.files.kind\n";
    let folder = project(&[("conftest.py", conftest), ("GUIDE.md", ">>> kind('a.')\n'misc'\n")]);
    let run = drift(&folder, &pythons, "--doctests GUIDE.md --format json").run().exits(1);
    assert_tells(&changed(&run), &[("GUIDE.md::GUIDE.md", "passed -> failed: WrongOutput: `kind('a.')` printed ''")]);
    assert_eq!(origins(&run), [ORIGIN]);
}
