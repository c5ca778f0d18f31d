//! Suites that pytest runs.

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
import subprocess, pytest
from shop.files import kind
def test_fails_alike(tmp_path): assert [object(), tmp_path] == []
@pytest.mark.parametrize("name, expected", [("a.txt", "txt"), ("dot.", "misc")])
def test_kind(name, expected, saved):
    assert kind(saved(name).name) == expected
@pytest.fixture(scope="module")
def tool(): return subprocess.run(["true"])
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
fn a_python_without_pytest_is_no_drift() {
    let (Some(old), Some(new)) = (python_with_pytest(OLD), python(NEW)) else { return };
    let folder = project(&[("test_a.py", "import pytest\ndef test_it(): pass\n")]);
    let run = drift(&folder, &[old, new], "--tests . --format json").run().exits(1);
    assert!(run.err.contains("pytest is not installed for 3.14.8"), "{}", run.err);
    assert!(run.verdicts().iter().all(|verdict| verdict == "unrecorded"), "{}", run.out);
}

const BOTH_FAIL: &str = r#"
import os, sys, pytest
NEW = sys.version_info >= (3, 14)
def example():
    """
    >>> NEW
    None
    """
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
        ("test_a.py::test_a.example", "`NEW` printed False -> failed: DocTestFailure: `NEW` printed True"),
        ("test_a.py::test_delay[1.5s]", "-> passed"),
        ("test_a.py::test_delay[2.5s]", "-> failed: AssertionError: assert '2.5s' == '1.5s'"),
        ("test_a.py::test_long_list", "(CRC-32 "),
    ];
    assert_tells(&changed(&run), &expected);
}
