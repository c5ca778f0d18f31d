//! Causes in each format, and what keeps them the same from run to run.

use serde_json::{Value, json};

use super::{DIMES, UPGRADE, drift, pick, report_on};
use crate::support::{Finish, claimed, failmap, passing, record, save, script};

const ROOTED: &str = "import ntpath\ndef solve(): return ntpath.isabs('/vault')";

/// Stages of one cause with different data. The first is the slowest, so another overtakes it.
fn stages_of_one_cause() -> Vec<Value> {
    let body = |index: usize| {
        let turns = if index == 0 { 300_000 } else { 0 };
        format!("import ntpath\nsum(range({turns}))\ndef solve(): return ntpath.isabs('/{index}')")
    };
    (0..4).map(|index| passing(&format!("R-{index}"), &body(index))).collect()
}

#[test]
fn evidence_comes_from_the_first_stage_whatever_the_jobs_or_shards() {
    let folder = tempfile::tempdir().unwrap();
    let cases = save(&folder, "cases.jsonl", &stages_of_one_cause());
    let command = || drift(&cases, &UPGRADE[1..3]);
    let Some(mut whole) = command() else { return };
    let whole = whole.args(["-j", "4", "--format", "json"]).run().exits(1).report();
    assert_eq!(whole["causes"][0]["reproducer"], "import ntpath\nprint(repr(ntpath.isabs('/0')))\n");
    assert_eq!(whole["causes"][0]["stages"].as_array().unwrap().len(), 4);

    let mut merge = failmap("merge");
    for shard in [1, 2] {
        let report = folder.path().join(format!("{shard}.json"));
        command().unwrap().args(["-j", "1", "--shard", &format!("{shard}/2"), "--report"]).arg(&report).run();
        merge.arg(report);
    }
    let merged = merge.args(["--format", "json"]).run().exits(1).report();
    assert_eq!(pick(&merged, &["causes", "drift"]), pick(&whole, &["causes", "drift"]));
}

#[test]
fn every_format_has_the_causes_and_their_text_stays_text() {
    let folder = tempfile::tempdir().unwrap();
    let hostile = ROOTED.replace("vault", "</pre>]]>`::error::");
    let Some(mut command) = drift(save(&folder, "cases.jsonl", &[passing("x", &hostile)]), &UPGRADE[1..3]) else {
        return;
    };
    let files = ["report.md", "report.xml"].map(|name| folder.path().join(name));
    for file in &files {
        command.arg("--report").arg(file);
    }
    let out = command.env("GITHUB_ACTIONS", "true").run().exits(1).out;
    let annotation = out.lines().find(|line| line.starts_with("::notice title=Cause 1")).expect(&out).to_owned();
    let [markdown, junit] = files.map(|file| std::fs::read_to_string(file).unwrap());
    for text in [&annotation, &markdown, &junit] {
        for part in ["ntpath.isabs() gives a different result", "print(repr(ntpath.isabs(", "whatsnew/3.13.html"] {
            assert!(text.contains(part), "no {part:?} in:\n{text}");
        }
    }
    assert!(!markdown.contains("/</pre>") && !junit.contains("]]>"), "{markdown}\n{junit}");
    assert!(junit.contains("cause: ntpath.isabs()"), "{junit}");
}

#[test]
fn a_reproducer_that_prints_by_chance_is_not_shown() {
    // The object has no literal, so any cut has to draw a new number for it.
    let body =
        "import collections, random\ndef solve(): return '{' in repr(collections.OrderedDict(a=random.Random()))";
    let Some(report) = report_on(passing("x", body), &UPGRADE[..2], &[]) else { return };
    let cause = &report["causes"][0];
    assert_eq!(cause["title"], "first seen in repr() of collections.OrderedDict; the cause may lie earlier");
    assert!(!["good_output", "bad_output"].iter().any(|side| cause[side].to_string().contains("0x")), "{cause}");
}

#[test]
fn a_script_that_always_exits_0_is_said_to_fail_when_its_check_does() {
    let folder = tempfile::tempdir().unwrap();
    let case = record("x", &script(DIMES).replace("0 if ok else 1", "0"), claimed(true));
    let Some(mut command) = drift(save(&folder, "cases.jsonl", &[case]), &UPGRADE[..2]) else { return };
    let report = folder.path().join("report.json");
    let out = command.arg("--report").arg(&report).run().exits(1).out;
    assert!(out.contains("1 passed as recorded and now fails") && !out.contains("now passes"), "{out}");
    let report: Value = serde_json::from_slice(&std::fs::read(report).unwrap()).unwrap();
    assert_eq!(report["causes"][0]["stages"][0]["now_fails"], json!(true));
}
