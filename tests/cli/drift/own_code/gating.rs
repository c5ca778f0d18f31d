//! Baselines, shards, reports and rerun commands on the user's own tests.

use std::process::Command;

use super::{changed, drift, old_and_new, project, text};
use crate::support::{BINARY, Finish, failmap};

const TESTS: &str = r#"
import subprocess, unittest
from shop.files import kind
class T(unittest.TestCase):
    def test_dot(self): self.assertEqual(kind("a."), "misc", __file__)
    def test_process(self): subprocess.run(["true"])
    def test_wrong(self): self.fail()
"#;
const CALM: &str = "import unittest\nclass T(unittest.TestCase):\n    def test_calm(self): pass\n";

#[test]
fn a_baseline_holds_in_another_copy_until_something_else_changes() {
    let Some(pythons) = old_and_new() else { return };
    let [first, second] = [(); 2].map(|()| project(&[("test_a.py", TESTS)]));
    let gate = "--tests . --no-explain --baseline known.json";
    drift(&first, &pythons, gate).arg("--update-baseline").run().exits(0);
    let baseline = std::fs::read_to_string(first.path().join("known.json")).unwrap();
    assert!(!baseline.contains(first.path().to_str().unwrap()), "{baseline}");
    std::fs::write(second.path().join("known.json"), baseline).unwrap();
    drift(&second, &pythons, gate).run().exits(0);

    let library = "import sys\ndef kind(name): return 'misc' if sys.version_info < (3, 14) else 'other'\n";
    std::fs::write(second.path().join("src/shop/files.py"), library).unwrap();
    drift(&second, &pythons, gate).run().exits(1);
}

#[test]
fn every_report_names_the_tests_and_the_rerun_command_works() {
    let Some(pythons) = old_and_new() else { return };
    let folder = project(&[("test_a.py", TESTS), ("test_b.py", CALM)]);
    let reports = ["r.json", "r.xml", "r.md", "r.html"];
    let run = drift(&folder, &pythons, "--tests .").args(reports.map(|name| format!("--report={name}"))).run().exits(1);
    let written = reports.map(|name| std::fs::read_to_string(folder.path().join(name)).unwrap());
    for report in written.iter().chain([&run.out]) {
        for words in ["test_dot", "test_process", "test_wrong", "src/shop/files.py"] {
            assert!(report.contains(words), "{words} is not in {report}");
        }
    }
    let report: serde_json::Value = serde_json::from_str(&written[0]).unwrap();
    let rerun = text(&report["results"][1]["context"]["rerun"]).replacen("failmap", "\"$0\"", 1);
    let mut shell = Command::new("sh");
    let again = shell.current_dir(&folder).args(["-c", &format!("{rerun} --no-explain --format json"), BINARY]).run();
    assert_eq!(Vec::from_iter(changed(&again).into_keys()), ["test_a.py::T::test_dot"]);
}

#[test]
fn shards_merge_only_if_they_ran_the_same_code() {
    let Some(pythons) = old_and_new() else { return };
    let folder = project(&[("test_a.py", CALM), ("test_b.py", CALM), ("test_c.py", CALM)]);
    let shard = |part| drift(&folder, &pythons, &format!("--tests . --shard {part}/2 --report {part}.json")).run();
    let merge = || failmap("merge").current_dir(&folder).args(["1.json", "2.json", "--format", "json"]).run();
    shard(1).exits(0);
    shard(2).exits(0);
    assert_eq!(merge().exits(0).report()["summary"]["tests"]["same"], 3);
    std::fs::write(folder.path().join("src/shop/files.py"), "").unwrap();
    shard(2).exits(0);
    merge().exits(2);
}
