//! How the user's tests read in a terminal, in Markdown and on the page.

use super::{ORIGIN, drift, old_and_new, project};
use crate::support::{Finish, failmap, has_browser};
use crate::verify::html::check_in_browser;
use crate::verify::read;

const CHANGING: &str = "\
import statistics, unittest
from shop.files import kind
class T(unittest.TestCase):
    def test_a_mended(self): statistics.quantiles([3])
    def test_calm(self): pass
def dot(self): self.assertEqual(kind('a.'), 'misc')
for n in range(121): setattr(T, f'test_dot_{n:03}', dot)
";
const UNCHANGED: &str = "\
import unittest
class T(unittest.TestCase):
    def test_steady(self): pass
    def test_hidden(self): open('.env')
    def test_hidden_too(self): open('.env')
    @unittest.skip('')
    def test_skipped(self): pass
";

#[test]
fn many_changed_tests_are_a_few_blocks_in_the_words_of_tests() {
    let Some(pythons) = old_and_new() else { return };
    let folder = project(&[("test_a.py", CHANGING), ("test_b.py", UNCHANGED), (".env", "A=1")]);
    let accept = "--tests test_a.py::T::test_dot_120 --tests test_a.py::T::test_calm --no-explain --update-baseline";
    drift(&folder, &pythons, &format!("{accept} --baseline b.json")).run().exits(0);
    let reports = tempfile::tempdir().unwrap();
    let file = |ending: &str| reports.path().join("report").with_extension(ending);
    let mut command = drift(&folder, &pythons, "missing.jsonl --tests --baseline b.json");
    let out = command.args(["json", "md"].map(|it| format!("--report={}", file(it).display()))).run().exits(2).out;

    let summary = "122 of 127 tests change from 3.12.14 to 3.14.8, for 2 causes (2 not checked, 1 skipped; 1 finding";
    assert!(out.lines().last().unwrap().starts_with(&format!("ERROR  {summary}")), "{out}");
    assert!(out.lines().count() < 80 && !out.contains("--project"), "{out}");
    for part in [
        &format!("in {ORIGIN}"),
        "test_a.py::T::test_dot_000\n    3.12.14: passed\n    3.14.8:  failed: AssertionError: '' != 'misc'",
        "-v lists 115 more tests",
        &format!("next: make {ORIGIN} do the same on both, or accept the change with --update-baseline"),
        "NOT CHECKED  test_b.py::T::test_hidden and 1 more test",
    ] {
        assert!(out.contains(part), "no {part} in {out}");
    }
    let verbose = failmap("merge").arg(file("json")).arg("-v").run();
    assert!(verbose.out.contains("test_a.py::T::test_dot_119"), "{verbose:?}");
    for text in [out, verbose.out, read(file("md"))] {
        let is_of_records = |word: &&str| ["stage", "stages", "case", "cases", "recorded", "reproduced"].contains(word);
        assert_eq!(text.split(|letter: char| !letter.is_alphabetic()).find(is_of_records), None, "{text}");
    }
    if has_browser() {
        let mut merge = failmap("merge");
        merge.arg(file("json")).arg("--baseline").arg(folder.path().join("b.json")).arg("--report").arg(file("html"));
        merge.run().exits(2);
        check_in_browser("tests", &file("html"));
    }
}
