//! Baselines, shards, reports and rerun commands on the user's own tests.

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::{ORIGIN, assert_tells, changed, drift, old_and_new, project, text, unchecked};
use crate::support::{BINARY, Finish, failmap, passing};

const TESTS: &str = r#"
import unittest
from shop.files import kind
class T(unittest.TestCase):
    def test_dot(self): self.assertEqual(kind("a."), "misc", __file__)
    def test_hidden(self): open(".env").close()
    def test_wrong(self): self.fail()
    def test_calm(self): pass
"#;
const CALM: &str = "import unittest\nclass T(unittest.TestCase):\n    def test_calm(self): pass\n";

#[test]
fn a_baseline_holds_in_another_copy_until_something_else_changes() {
    let Some(pythons) = old_and_new() else { return };
    let [first, second] = [(); 2].map(|()| project(&[("test_a.py", TESTS), (".env", "")]));
    let gate = "--tests . --no-explain --baseline known.json";
    drift(&first, &pythons, gate).arg("--update-baseline").run().exits(0);
    let baseline = std::fs::read_to_string(first.path().join("known.json")).unwrap();
    assert!(!baseline.contains(first.path().to_str().unwrap()) && !baseline.contains("misc"), "{baseline}");
    std::fs::write(second.path().join("known.json"), baseline).unwrap();
    drift(&second, &pythons, gate).run().exits(0);

    let library = "import sys\ndef kind(name): return 'misc' if sys.version_info < (3, 14) else 'other'\n";
    std::fs::write(second.path().join("src/shop/files.py"), library).unwrap();
    drift(&second, &pythons, gate).run().exits(1);
}

#[test]
fn every_report_names_the_tests_and_the_rerun_command_works() {
    let Some(pythons) = old_and_new() else { return };
    let folder = project(&[("test_a.py", TESTS), (".env", ""), ("test_b.py", CALM)]);
    let reports = ["r.json", "r.xml", "r.md", "r.html"];
    let run = drift(&folder, &pythons, "--tests .").args(reports.map(|name| format!("--report={name}"))).run().exits(1);
    assert!(run.err.contains("tracing 1 changed test: test_a.py::T::test_dot\n"), "{}", run.err);
    let written = reports.map(|name| std::fs::read_to_string(folder.path().join(name)).unwrap());
    for report in written.iter().chain([&run.out]) {
        for words in ["test_dot", "test_hidden", "test_wrong", "src/shop/files.py"] {
            assert!(report.contains(words), "{words} is not in {report}");
        }
    }
    let report: Value = serde_json::from_str(&written[0]).unwrap();
    let rerun = text(&report["results"][3]["context"]["rerun"]).replacen("failmap", "\"$0\"", 1);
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

fn tests(lines: &[&str]) -> String {
    let body: String = lines.iter().map(|line| format!("    def test_{line}\n")).collect();
    format!("import unittest\nfrom shop.files import kind\nclass T(unittest.TestCase):\n{body}")
}

const DOT: &str = "dot(self): self.assertEqual(kind('a.'), 'misc')";
const OTHER_DOT: &str = "other(self): self.assertEqual(kind('b.'), 'misc')";

#[test]
fn a_baseline_has_an_entry_for_each_test() {
    let Some(pythons) = old_and_new() else { return };
    let folder = project(&[("test_a.py", &tests(&[DOT, OTHER_DOT]))]);
    let write = |text: &str| std::fs::write(folder.path().join("test_a.py"), text).unwrap();
    let gate = |more: &str| drift(&folder, &pythons, &format!("--no-explain --format json --baseline b.json {more}"));
    let entries = || {
        let baseline: Value = serde_json::from_slice(&std::fs::read(folder.path().join("b.json")).unwrap()).unwrap();
        baseline["accepted"].as_array().unwrap().iter().map(|entry| text(&entry["stage"])).collect::<Vec<_>>()
    };
    gate("--tests --update-baseline").run().exits(0);
    assert_eq!(entries(), ["T::test_dot", "T::test_other"]);

    // One test is mended, one is added above, and the gate stays green.
    write(&tests(&["added(self): pass", DOT, "other(self): pass"]));
    let stale = gate("--tests").run().exits(0).report()["baseline"]["stale"].clone();
    assert_eq!(stale, json!([{"id": "test_a.py", "stage": "T::test_other", "python": "CPython 3.14"}]));

    // Neither a test that is deselected nor one that cannot be collected is gone.
    gate("--update-baseline --prune --tests test_a.py::T::test_added").run().exits(0);
    std::fs::write(folder.path().join("test_b.py"), CALM).unwrap();
    gate("--update-baseline --prune --tests test_b.py").run().exits(0);
    write("import not_installed\n");
    gate("--tests --update-baseline --prune").run().exits(1);
    assert_eq!(entries(), ["T::test_dot", "T::test_other"]);

    write(&tests(&["other(self): pass"]));
    gate("--tests --update-baseline").run().exits(0);
    assert_eq!(entries(), ["T::test_dot"]);
    gate("--tests --update-baseline --prune").run().exits(0);
    assert!(entries().is_empty());
}

#[test]
fn junit_annotations_and_compare_are_about_single_tests() {
    let Some(pythons) = old_and_new() else { return };
    let folder = project(&[("test_a.py", &tests(&["calm(self): pass", DOT, "off(self): self.skipTest('')"]))]);
    let annotated = |flags| drift(&folder, &pythons, flags).env("GITHUB_ACTIONS", "true").run().exits(1).out;
    let (file, line) = ORIGIN.split_once(':').unwrap();
    assert!(
        annotated("--tests --report old.json --report r.xml").contains(&format!("::error file={file},line={line},"))
    );
    assert!(annotated("--tests --no-explain").contains("::error file=test_a.py,line=5,"));
    let junit = std::fs::read_to_string(folder.path().join("r.xml")).unwrap();
    assert!(junit.contains(r#"tests="6" failures="1" errors="0" skipped="2""#), "{junit}");
    assert!(junit.contains(r#"name="T::test_calm on 3.14.8""#), "{junit}");

    let edited = tests(&[&DOT.replace("dot", "calm"), "dot(self): pass"]);
    std::fs::write(folder.path().join("test_a.py"), edited).unwrap();
    drift(&folder, &pythons, "--tests --no-explain --report new.json").run().exits(1);
    let compared = failmap("compare").current_dir(&folder).args(["old.json", "new.json", "--format", "json"]).run();
    let report = compared.exits(1).report();
    assert_eq!([&report["new"][0]["stage"], &report["fixed"][0]["stage"]], ["T::test_calm", "T::test_dot"]);
}

#[test]
fn records_beside_tests_keep_their_own_limits_and_do_not_see_the_project() {
    let Some(pythons) = old_and_new() else { return };
    let folder = project(&[("test_a.py", CALM), ("secrets.yaml", "")]);
    let reads = format!("def solve(): return open({:?}).read() == ''", folder.path().join("secrets.yaml"));
    let maps = "import mmap\ndef solve(): return bool(mmap.mmap(-1, 1500 << 20))";
    let records = format!("{}\n{}\n", passing("reads", &reads), passing("maps", maps));
    std::fs::write(folder.path().join("cases.jsonl"), records).unwrap();
    let run = drift(&folder, &pythons, "cases.jsonl --tests --no-explain --format json").run().exits(1);
    assert_tells(&unchecked(&run), &[("maps broken", "aborted/memory"), ("reads broken", "aborted/sandbox")]);
    drift(&folder, &pythons, "cases.jsonl --tests --project . --memory 4G").run().exits(0);
}

/// `test_b.py` waits for a file that is made only after the first run was interrupted.
#[test]
fn an_interrupted_suite_goes_on_after_its_finished_files() {
    let Some(pythons) = old_and_new() else { return };
    let outside = tempfile::tempdir().unwrap();
    let (go, journal) = (outside.path().join("go"), outside.path().join("journal"));
    let waits =
        format!("wait(self):\n        import os, time\n        while not os.path.exists({go:?}): time.sleep(0.02)");
    let folder = project(&[("test_a.py", &tests(&["calm(self): pass", DOT])), ("test_b.py", &tests(&[&waits]))]);
    let command =
        || drift(&folder, &pythons, &format!("--tests --no-explain --format json -j 2 --resume {}", journal.display()));
    let mut first = command().stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    while std::fs::read_to_string(&journal).unwrap_or_default().matches("test_calm").count() < 2 {
        assert!(first.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    rustix::process::kill_process(rustix::process::Pid::from_child(&first), rustix::process::Signal::TERM).unwrap();
    first.wait().unwrap();
    std::fs::write(go, "").unwrap();
    let run = command().run().exits(1);
    assert_eq!(changed(&run).into_keys().collect::<Vec<_>>(), ["test_a.py::T::test_dot"]);
    assert!(run.results().iter().all(|result| result["resumed"] == (result["id"] == "test_a.py")), "{}", run.out);
}
