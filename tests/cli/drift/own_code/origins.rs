//! Where changed tests part from the reference.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{NEW, OLD, ORIGIN, drift, old_and_new, origins, project, text};
use crate::support::{Finish, Run, python, python_with_pytest};

const CHECKER: &str = r#"
import ast, builtins
class Checker:
    def __init__(self):
        self.known = {}
        for name in dir(builtins): self.known[name] = object()
    def check(self, node): return self.is_text(node)
    def is_text(self, node): return isinstance(node, ast.Str)
"#;
const TESTS: &str = r#"
import sys, unittest
from shop.checker import Checker
class T(unittest.TestCase):
    def test_a_raises_deep_inside(self): Checker().check(None)
    @unittest.skipIf(sys.version_info >= (3, 14), "new")
    def test_b_skipped(self): pass
    if sys.version_info < (3, 14):
        def test_c_vanishes(self): pass
"#;
const EXAMPLE: &str =
    ">>> 1 // 0\nTraceback (most recent call last):\nZeroDivisionError: integer division or modulo by zero\n";

#[test]
fn each_way_to_change_is_followed_to_its_own_origin() {
    let Some(pythons) = old_and_new() else { return };
    let folder = project(&[("src/shop/checker.py", CHECKER), ("test_a.py", TESTS), ("guide.txt", EXAMPLE)]);
    let run = drift(&folder, &pythons, "--tests . --doctests guide.txt --format json").run().exits(1);
    assert_eq!(origins(&run), ["src/shop/checker.py:8", "test_a.py:6", "test_a.py:8", "guide.txt:1"]);
}

#[test]
fn an_assertion_that_fails_on_both_is_followed_from_what_it_compared() {
    let (Some(old), Some(new)) = (python_with_pytest(OLD), python_with_pytest(NEW)) else { return };
    let folder = project(&[(
        "test_a.py",
        "from shop.files import kind\ndef test_it(): assert kind('a.') == 'x'\ndef test_calm(): pass\n",
    )]);
    assert_eq!(origins(&drift(&folder, &[old, new], "--tests . --format json").run().exits(1)), [ORIGIN]);
}

/// Each changed test's name, origin and cause.
fn explained(run: &Run) -> Vec<String> {
    let findings = run.report()["drift"].as_array().unwrap().clone();
    let line =
        |it: &Value| format!("{} {}:{} {}", text(&it["stage"]), text(&it["file"]), it["line"], text(&it["cause"]));
    findings.iter().map(line).collect()
}

#[test]
fn every_test_of_a_file_gets_its_own_cause() {
    let Some(pythons) = old_and_new() else { return };
    let bodies = ["self.assertEqual(kind('a.'), 'misc')", "self.assertTrue(ntpath.isabs('/a'))"];
    let tests: String = (0..24).map(|at| format!("    def test_{at}(self): {}\n", bodies[at % 2])).collect();
    let source = format!("import ntpath, unittest\nfrom shop.files import kind\nclass T(unittest.TestCase):\n{tests}");
    let folder = project(&[("test_a.py", &(source + "    def test_calm(self): pass\n"))]);
    let report = drift(&folder, &pythons, "--tests . --format json").run().exits(1).report();
    let causes = report["causes"].as_array().unwrap();
    assert_eq!(causes.len(), 2);
    for (cause, name) in causes.iter().zip(["suffix", "isabs"]) {
        assert!(text(&cause["title"]).contains(name) && text(&cause["reproducer"]).contains(name), "{cause}");
        assert!(cause["proved"] == true && cause["stages"].as_array().unwrap().len() == 12, "{cause}");
    }
}

const INDIRECT: &str = r#"
import io, json, ntpath, pathlib, typing, unittest
SEEN = []
class Proxy:
    def __init__(self, target): self.target = target
    def __getattr__(self, name): return getattr(self.target, name)
class T(unittest.TestCase):
    def test_a_fills(self): SEEN.append(pathlib.PurePath("a.").stem)
    def test_b_reads(self): self.assertEqual(SEEN, ["a."])
    def test_c_skips_a_side_effect(self):
        stream = io.StringIO()
        if ntpath.isabs("/a"):
            Proxy(stream).close()
        self.assertTrue(stream.closed)
    def test_d_reads_a_library_object(self):
        self.assertFalse(len(repr(typing.Optional[int])) < 15)
    def test_e_holds_a_secret(self):
        dsn = json.loads(pathlib.Path("db.json").read_text())["dsn"]
        self.assertEqual(len(pathlib.PurePath(dsn).suffix), 0)
"#;

#[test]
fn a_cause_is_followed_through_state_is_claimed_only_if_proved_and_shows_no_secret() {
    let Some(pythons) = old_and_new() else { return };
    let folder = project(&[("test_a.py", INDIRECT), ("db.json", r#"{"dsn": "pg://ann:swordfish@db/main."}"#)]);
    let run = drift(&folder, &pythons, "--tests . --outcomes-only --format json").run().exits(1);
    assert_eq!(
        explained(&run),
        [
            "T::test_b_reads test_a.py:8 pathlib.PurePath.stem gives a different result",
            "T::test_c_skips_a_side_effect test_a.py:12 ntpath.isabs() gives a different result",
            "T::test_d_reads_a_library_object test_a.py:16 first seen in repr() of typing._UnionGenericAlias; the cause may lie earlier",
            "T::test_e_holds_a_secret test_a.py:19 pathlib.PurePath.suffix gives a different result",
        ]
    );
    let report = run.report().to_string();
    assert!(report.contains(":xxxxxxxxx@") && !report.contains("swordfish"), "{report}");
}

#[test]
fn a_difference_is_followed_through_files_variables_and_settings_and_past_unrelated_ones() {
    let (Some(old), Some(new)) = (python_with_pytest(OLD), python_with_pytest(NEW)) else { return };
    let source = include_str!("indirect.py");
    let folder = project(&[("test_a.py", source)]);
    let report = drift(&folder, &[old, new], "--tests . --outcomes-only --format json").run().exits(1).report();
    let marked = |(index, line): (usize, &str)| {
        let (claim, name) = line.split_once("  # ")?.1.split_once(": ")?;
        Some((format!("test_{name}"), (index as u64 + 1, claim == "origin")))
    };
    let named = |it: &Value| (text(&it["stage"]), (it["line"].as_u64().unwrap_or(0), it["proved"] == true));
    assert_eq!(
        report["drift"].as_array().unwrap().iter().map(named).collect::<BTreeMap<_, _>>(),
        source.lines().enumerate().filter_map(marked).collect()
    );
}

const AWKWARD: &str = r#"
import ast, os, pkgutil, subprocess, sys, unittest
class Job:
    """Run.
    Then stop."""
    usage = __doc__
def offset(text):
    try: ast.parse(text)
    except SyntaxError as error: return error.offset
def value(noise, node): return node.s
class T(unittest.TestCase):
    def test_a_docstring(self): self.assertIn("    Then", Job.usage)
    def test_b_caught(self): self.assertEqual(offset("a = '\\xyz'"), 11)
    def test_c_missing(self): value(dir(os), ast.Constant("a"))
    def test_d_child(self):
        code = "import ntpath; print(ntpath.isabs('/a'))"
        printed = subprocess.check_output([sys.executable, "-c", code], env={"PYTHONPATH": ":".join(sys.path)})
        self.assertEqual(printed, b"True\n")
    def test_e_after_gap(self):
        for name in dir(os)[:1]:
            for _ in range(30000): name.upper()
            pkgutil.get_loader
"#;

#[test]
fn awkward_causes_are_true_and_get_reproducers() {
    let (Some(old), Some(new)) = (python("3.11.17"), python(NEW)) else { return };
    let folder = project(&[("test_a.py", AWKWARD)]);
    let report = drift(&folder, &[old, new], "--tests . --outcomes-only --format json").run().exits(1).report();
    let told = |cause: &Value| (text(&cause["title"]), cause["reproducer"].is_string());
    let expected = [
        ("reading __doc__ gives a different result", true),
        ("first seen in SyntaxError.offset; the cause may lie earlier", true),
        ("ast.Constant.s is missing", true),
        ("first seen in subprocess.check_output(); the cause may lie earlier", false),
        ("pkgutil.get_loader is missing", true),
    ];
    let causes: Vec<_> = report["causes"].as_array().unwrap().iter().map(told).collect();
    assert_eq!(causes, expected.map(|(title, has_reproducer)| (title.to_owned(), has_reproducer)));
}

const GUARDED: &str = r#"
import ntpath, pathlib
def require(holds):
    if not holds: raise ValueError("unexpected")
def has_no_suffix(): require(pathlib.PurePath("a.").suffix == "")
def is_absolute(): require(ntpath.isabs("/a"))
def share(count): return 1 / count
"#;
const GUARDED_TESTS: &str = r#"
import ntpath, pathlib
from shop import guarded
def test_absolute(): guarded.is_absolute()
def test_import(): import shop.forms
def test_patch(monkeypatch): monkeypatch.setattr("shop.forms.parse", None)
def test_suffix(): guarded.has_no_suffix()
def test_zero_a(): guarded.share(ntpath.isabs("/a"))
def test_zero_b(): guarded.share(not pathlib.PurePath("a.").suffix)
"#;

#[test]
fn a_shared_helper_merges_no_causes_and_a_patch_by_name_splits_none() {
    let (Some(old), Some(new)) = (python_with_pytest(OLD), python_with_pytest(NEW)) else { return };
    let forms = "from cgi import parse\n";
    let folder =
        project(&[("src/shop/guarded.py", GUARDED), ("src/shop/forms.py", forms), ("test_a.py", GUARDED_TESTS)]);
    let report = drift(&folder, &[old, new], "--tests . --outcomes-only --format json").run().exits(1).report();
    let causes: Vec<_> = report["drift"].as_array().unwrap().iter().map(|it| text(&it["cause"])).collect();
    let removed = "module cgi was removed in 3.13 (PEP 594)";
    let [absolute, suffix] =
        ["ntpath.isabs()", "pathlib.PurePath.suffix"].map(|it| format!("{it} gives a different result"));
    assert_eq!(causes, [&absolute, removed, removed, &suffix, &absolute, &suffix]);
    assert_eq!(report["causes"].as_array().unwrap().len(), 3);
}
