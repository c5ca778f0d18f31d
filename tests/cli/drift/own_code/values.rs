//! The values beneath tests that end alike.

use super::{assert_tells, changed, drift, old_and_new, project};
use crate::support::{Finish, python};

const REPORT: &str = r#"
import os, random, sys, time
def _total(prices): return sum(prices)
def rounded(prices): return round(_total(prices), 2)
def receipt(prices): return {"id": os.urandom(8).hex(), "at": time.time(), "due": sum(prices)}
def agent(): return "shop on %d.%d" % sys.version_info[:2]
def lucky(): return [random.random(), id(agent)]
"#;
const TESTS: &str = r#"
import unittest
from shop.report import *
class T(unittest.TestCase):
    def test_quiet(self): self.assertTrue(rounded([0.1] * 10) and agent() and lucky())
    def test_receipt(self): self.assertTrue(receipt([0.1] * 10))
"#;

#[test]
fn a_value_that_no_test_asserts_is_found_and_chance_is_not() {
    let (Some(old), Some(new)) = (python("3.11.17"), python("3.14.8")) else { return };
    let (folder, pythons) = (project(&[("src/shop/report.py", REPORT), ("test_a.py", TESTS)]), [old, new]);
    let run = |flags: &str| drift(&folder, &pythons, &format!("--tests --no-explain --format json{flags}")).run();
    let found = run("").exits(1);
    let change = "returns: {…, 'due': 0.9999999999999999} -> returns: {…, 'due': 1.0}";
    assert_tells(&changed(&found), &[("test_a.py::T::test_receipt", change)]);
    assert!(found.verdicts().contains(&"drifted/value".to_owned()));
    let counts = &found.report()["summary"]["tests"]["values"];
    assert_eq!(["functions", "unsteady", "reflect_python"].map(|key| counts[key].as_u64()), [5, 1, 1].map(Some));

    run(" --outcomes-only").exits(0);
    run(r" --ignore [01]\.\d+").exits(0);
    run(" --tolerance 1e-9").exits(0);
    run(" --baseline b.json --update-baseline").exits(0);
    assert!(!std::fs::read_to_string(folder.path().join("b.json")).unwrap().contains("0.99"));
    run(" --baseline b.json").exits(0);
}

#[test]
fn a_test_that_notices_the_hook_still_passes() {
    let Some(pythons) = old_and_new() else { return };
    let tests = "import sys, unittest\nclass T(unittest.TestCase):\n    \
                 def test_alone(self): self.assertIsNone(sys.monitoring.get_tool(3))\n";
    let folder = project(&[("test_a.py", tests)]);
    let run = drift(&folder, &pythons, "--tests --format json").run().exits(0);
    assert_eq!(run.report()["summary"]["tests"]["fail_alike"], 0);
}
