//! Suites that unittest and doctest run, and what is done about tests that cannot be compared.

use serde_json::json;

use super::{NEW, ORIGIN, assert_tells, changed, drift, old_and_new, origins, project, unchecked};
use crate::support::{Finish, fixture, python};

#[test]
fn a_changed_test_is_followed_into_the_project() {
    let Some(pythons) = old_and_new() else { return };
    let run = drift(fixture("shop"), &pythons, "--tests tests --doctests src/shop --format json").run().exits(1);
    let test = ("tests/test_files.py::Kinds::test_trailing_dot", "passed -> failed: AssertionError: '' != 'misc'");
    assert_tells(&changed(&run), &[test, ("src/shop/files.py::shop.files.kind", "`kind(\"notes.\")` printed ''")]);
    assert_eq!(origins(&run), [ORIGIN, ORIGIN]);
    let report = run.report();
    assert_eq!([&report["drift"][0]["good_value"], &report["drift"][0]["bad_value"]], ["''", "'.'"]);
    assert_eq!(report["causes"].as_array().unwrap().len(), 1);
    assert!(report["causes"][0]["reproducer"].as_str().unwrap().contains(".suffix"), "{}", run.out);
}

const KINDS: &str = r#"
import os, sys, tempfile, time, unittest
NEW = sys.version_info >= (3, 14)
seen = []
class T(unittest.TestCase):
    def test_a_prepares(self): seen.append(1)
    def test_after_another(self): self.assertFalse(seen and NEW)
    def test_fails_alike(self): self.fail(f"{object()} {tempfile.mkdtemp()} {os.__file__} {time.time_ns()}")
    def test_fails_otherwise(self): raise (KeyError if NEW else OSError)("x")
    def test_other_value(self): self.assertEqual(sys.version_info[1], 0)
    def test_subtest(self):
        for n in range(2):
            with self.subTest(n=n): self.assertFalse(n and NEW)
    @unittest.skipIf(NEW, "new")
    def test_skipped(self): pass
    @unittest.skip(sys.version)
    def test_skipped_alike(self): pass
    def test_other_line(self):
        self.assertTrue(not NEW)
        self.assertTrue(False)
    def test_long_message(self): self.fail("x" * 9000 + str(NEW))
    def test_member(self): raise ExceptionGroup("all", [KeyError(NEW)])
    def test_skips_more(self):
        for n in range(3):
            with self.subTest(n=n): n > NEW or self.skipTest("")
    def test_exits(self): NEW and os._exit(3)
    if not NEW:
        def test_vanishes(self): pass
class U(unittest.TestCase):
    @classmethod
    def setUpClass(cls): assert not NEW
    def test_set_up(self): pass
"#;

#[test]
fn every_kind_of_change_counts_and_nothing_else_does() {
    let Some(pythons) = old_and_new() else { return };
    let removed = "import unittest, audioop\nclass T(unittest.TestCase):\n    def test_it(self): pass\n";
    let folder = project(&[("t/test_a.py", KINDS), ("t/test_b.py", removed)]);
    let run = drift(&folder, &pythons, "--tests t --no-explain --format json").run().exits(1);
    let expected = [
        ("t/test_a.py::T::test_after_another", "passed -> failed"),
        ("t/test_a.py::T::test_exits", "passed -> crashed: exit code 3"),
        ("t/test_a.py::T::test_fails_otherwise", "failed: OSError: x -> failed: KeyError"),
        ("t/test_a.py::T::test_long_message", "x... (CRC-32 "),
        ("t/test_a.py::T::test_member", "KeyError: False -> failed: ExceptionGroup"),
        (
            "t/test_a.py::T::test_other_line",
            "(at `self.assertTrue(False)`) -> failed: AssertionError: False is not true (at `self.assertTrue(not NEW)`)",
        ),
        ("t/test_a.py::T::test_skips_more", "passed (1 subtest skipped) -> passed (2 subtests skipped)"),
        ("t/test_a.py::T::test_other_value", "12 != 0 -> failed: AssertionError: 14 != 0"),
        ("t/test_a.py::T::test_skipped", "passed -> skipped"),
        ("t/test_a.py::T::test_subtest", "passed -> failed: AssertionError: (n=1)"),
        ("t/test_a.py::T::test_vanishes", "passed -> missing"),
        ("t/test_a.py::U::test_set_up", "passed -> error: AssertionError"),
        ("t/test_b.py::T::test_it", "passed -> missing"),
    ];
    assert_tells(&changed(&run), &expected);
    assert_eq!(run.verdicts().last().unwrap(), "drifted/crash");
    assert_eq!(run.results()[0]["notes"], json!(["fails alike on every Python: T::test_fails_alike"]));
    let totals = json!({"same": 2, "changed": 13, "fail_alike": 1, "skipped": 1, "not_checked": 0});
    let mut counts = run.report()["summary"]["tests"].clone();
    counts.as_object_mut().unwrap().remove("values");
    assert_eq!(counts, totals);
}

const OBSTACLES: &str = r#"
import os, platform, signal, sqlite3, subprocess, sys, unittest
from unittest import mock
from shop.files import kind
def secret():
    try: return open(".env").read()
    except OSError: return ""
class T(unittest.TestCase):
    def test_changes(self): self.assertEqual(kind("a."), "misc")
    def test_flaky(self): self.assertEqual(os.environ["PYTHONHASHSEED"] + kind("a."), "0misc")
    def test_greedy(self): bytearray(1 << 40)
    def test_killed(self): os.kill(os.getpid(), signal.SIGKILL)
    def test_mocked(self):
        with mock.patch("os.mkdir", side_effect=PermissionError(13, "no", "/x")): os.mkdir("/x")
    def test_process(self): subprocess.run([sys.executable, "-c", ""], check=True)
    def test_probes(self): platform.processor()
    def test_database(self): sqlite3.connect("new.db").close()
    def test_skips(self): secret() or self.skipTest("no key")
    def test_swallows(self): secret()
"#;
const SKIPPED_ON_IMPORT: &str = r#"
import unittest
from test_a import secret
class T(unittest.TestCase):
    @unittest.skipUnless(secret(), "no key")
    def test_needs_key(self): pass
"#;

#[test]
fn a_test_that_cannot_be_compared_is_named_and_takes_no_other_with_it() {
    let Some(pythons) = old_and_new() else { return };
    let folder = project(&[("test_a.py", OBSTACLES), ("test_b.py", SKIPPED_ON_IMPORT), (".env", "key")]);
    let run = drift(&folder, &pythons, "--tests . --no-explain --format json").run().exits(1);
    assert_tells(&changed(&run), &[("test_a.py::T::test_changes", "passed -> failed")]);
    let hidden = folder.path().canonicalize().unwrap().join(".env").display().to_string();
    let refused = format!("aborted/sandbox: not checked: the sandbox refused to read {hidden}");
    let (in_test, on_import) =
        (format!("{refused}; --allow-read {hidden} allows it"), format!("{refused} while test_b.py"));
    let others = [
        ("test_a.py T::test_flaky", "flaky/hash-order"),
        ("test_a.py T::test_greedy", "aborted/memory: not checked: it exceeded the memory limit of"),
        ("test_a.py T::test_killed", "the system killed it"),
    ];
    let refused = [
        ("test_a.py T::test_skips", &*in_test),
        ("test_a.py T::test_swallows", &in_test),
        ("test_b.py T::test_needs_key", &on_import),
        ("test_b.py collection", &on_import),
    ];
    assert_tells(&unchecked(&run), &[&others[..], &refused].concat());

    let run = drift(&folder, &pythons, "--tests test_b.py --allow-read .env --format json").run().exits(0);
    assert_eq!(run.report()["summary"]["tests"]["same"], 1);
    let run = drift(&folder, &pythons, "--tests test_a.py::T::test_process --isolated --format json").run().exits(1);
    assert!(unchecked(&run)["test_a.py T::test_process"].contains("refused to start a process; dropping --isolated"));
}

#[test]
fn an_order_that_depends_on_addresses_is_no_drift() {
    let Some(pythons) = old_and_new() else { return };
    let test = |(n, pair)| format!("    def test_{n}(self): self.assertEqual(list({{{pair}}}), [{pair}])\n");
    let tests: String =
        ["list, dict", "dict, list", "int, str", "tuple, set"].into_iter().enumerate().map(test).collect();
    let folder = project(&[("test_a.py", &format!("import unittest\nclass T(unittest.TestCase):\n{tests}"))]);
    let run = drift(&folder, &pythons, "--tests --no-explain --format json").run();
    assert_tells(&changed(&run), &[]);
    assert!(run.report()["summary"]["tests"].is_object(), "{run:?}");
}

#[test]
fn packages_choose_their_own_tests_and_a_set_up_that_exits_drops_no_file() {
    let Some(pythons) = old_and_new() else { return };
    let package = "import doctest, os, shop.files\ndef load_tests(loader, tests, pattern):\n\
                   \x20   tests.addTests(loader.discover(os.path.dirname(__file__), pattern))\n\
                   \x20   tests.addTests(doctest.DocTestSuite(shop.files))\n    return tests\n";
    let calm = "import sys, unittest\nclass T(unittest.TestCase):\n    def test_it(self): pass\n";
    let exits = format!("{calm}def setUpModule(): sys.exit('set SHOP_DB first')\n");
    let folder = project(&[("tests/__init__.py", package), ("tests/test_a.py", &exits), ("tests/test_b.py", calm)]);
    let run = drift(&folder, &pythons, "--tests tests --format json").run().exits(1);
    assert_tells(&changed(&run), &[("tests/__init__.py::shop.files.kind", "passed -> failed: WrongOutput")]);
    assert_tells(&unchecked(&run), &[("tests/test_a.py T::test_it", "SystemExit: set SHOP_DB first")]);
    assert_eq!((origins(&run), &run.report()["summary"]["tests"]["same"]), (vec![ORIGIN.to_owned()], &json!(1)));
}

#[test]
fn a_test_that_hangs_costs_only_itself() {
    let Some(pythons) = old_and_new() else { return };
    let tests = "import time, unittest\nclass T(unittest.TestCase):\n    def test_a(self): pass\n\
                 \x20   def test_b(self): time.sleep(600)\n    def test_c(self): pass\n";
    let folder = project(&[("test_a.py", tests)]);
    let run = drift(&folder, &pythons, "--tests . --timeout 2 --format json").run().exits(1);
    assert_tells(&unchecked(&run), &[("test_a.py T::test_b", "aborted/timeout")]);
    assert_eq!(run.report()["summary"]["tests"]["same"], 2);
}

#[test]
fn nothing_checked_is_never_ok() {
    let Some(pythons) = old_and_new() else { return };
    let failing = "import unittest\nclass T(unittest.TestCase):\n    def test_it(self): self.fail()\n";
    let skipped = "import unittest\nraise unittest.SkipTest\n";
    let folder = project(&[
        ("empty/README", ""),
        ("broken/test_a.py", "import lost\n"),
        ("off/test_a.py", skipped),
        ("red/test_a.py", failing),
    ]);
    for (arguments, pythons, code, words) in [
        ("--tests empty", &pythons[..], 2, "unittest found no test in empty"),
        ("--doctests off", &pythons, 2, "doctest found no test in off"),
        ("--tests off", &pythons, 2, "every test that --tests names is skipped"),
        ("--tests broken", &pythons, 1, "cannot be collected on 3.12.14: ModuleNotFoundError"),
        ("--tests red", &pythons, 1, "no test passes on the reference"),
        ("--tests red/test_a.py::U", &pythons, 2, "found no test in red/test_a.py::U"),
        ("--doctests src", &pythons[..1], 2, "it takes two Pythons"),
        ("--tests nowhere", &pythons, 2, "cannot use --tests nowhere"),
        ("--tests off --project src", &pythons, 2, "it is outside the project"),
    ] {
        let run = drift(&folder, pythons, arguments).run().exits(code);
        assert!(run.out.contains(words) || run.err.contains(words), "{arguments}: {run:?}");
    }
}

#[test]
fn pythons_that_blame_other_lines_of_one_statement_do_not_differ() {
    let (Some(old), Some(new)) = (python("3.8.20"), python(NEW)) else { return };
    let tests = "import unittest\nclass T(unittest.TestCase):\n    def test_block(self):\n\
                 \x20       with self.assertRaises(KeyError):\n            pass\n\
                 \x20   def test_chain(self):\n        (self\n         .fail())\n    def test_calm(self): pass\n";
    let folder = project(&[("test_a.py", tests)]);
    let run = drift(&folder, &[old, new], "--tests . --format json").run().exits(0);
    assert_eq!(run.report()["summary"]["tests"]["fail_alike"], 2);
}
