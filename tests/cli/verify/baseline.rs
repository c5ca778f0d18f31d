//! `--baseline` and `--update-baseline`.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use super::{giving, read, read_json, verify_for_people};
use crate::support::{
    Finish, PYTHON, Run, claimed, failmap, fixture, passing, python, record, save, script, verify_on,
};

struct Project {
    folder: TempDir,
    baseline: PathBuf,
}

impl Project {
    fn new() -> Self {
        let folder = tempdir().unwrap();
        Self { baseline: folder.path().join("baseline.json"), folder }
    }

    fn command(&self, python: &Path, records: &[Value]) -> Command {
        let mut command = verify_on(python, save(&self.folder, "cases.jsonl", records));
        command.arg("--baseline").arg(&self.baseline);
        command
    }

    fn check(&self, records: &[Value]) -> Run {
        self.command(&PYTHON, records).run()
    }

    fn update(&self, records: &[Value]) -> Run {
        self.command(&PYTHON, records).arg("--update-baseline").run()
    }

    fn ids(&self) -> Vec<Value> {
        read_json(&self.baseline)["accepted"].as_array().unwrap().iter().map(|entry| entry["id"].clone()).collect()
    }
}

#[test]
fn an_update_accepts_the_findings_and_writes_them_sorted() {
    let project = Project::new();
    let records = [giving("b", "2"), giving("fine", "True"), giving("a", "1 // 0")];
    assert_eq!(project.update(&records).exits(0).report()["summary"]["accepted"], 2);
    assert_eq!(project.ids(), ["a", "b"]);
    let written = read(&project.baseline);

    let accepted: Vec<Value> =
        project.check(&records).exits(0).results().iter().map(|one| one["accepted"].clone()).collect();
    assert_eq!(accepted, [true, false, true]);
    project.update(&[giving("a", "1 // 0"), giving("b", "2")]).exits(0);
    assert_eq!(read(&project.baseline), written);
}

#[test]
fn another_id_source_or_recording_is_not_accepted() {
    let project = Project::new();
    project.update(&[giving("a", "2")]).exits(0);
    project.check(&[giving("b", "2")]).exits(1);
    project.check(&[giving("a", "2  # edited")]).exits(1);
    project.check(&[record("a", &script("def solve(): return 2"), claimed(false))]).exits(1);
}

#[test]
fn another_outcome_of_the_same_script_is_not_accepted() {
    let (Some(early), Some(late)) = (python("3.12.1"), python("3.12.14")) else { return };
    let micro = "__import__('sys').version_info.micro";
    for value in [format!("[{micro}]"), format!("'x' * 50_000 + str({micro})"), format!("{{}}[{micro}]")] {
        let (project, records) = (Project::new(), [giving("a", &value)]);
        project.command(&early, &records).arg("--update-baseline").run().exits(0);
        project.command(&early, &records).run().exits(0);
        project.command(&late, &records).run().exits(1);
        assert!(read(&project.baseline).len() < 2000);
    }
}

#[test]
fn an_entry_holds_for_one_minor_version() {
    let (Some(early), Some(late), Some(other)) = (python("3.12.1"), python("3.12.14"), python("3.8.20")) else {
        return;
    };
    let (project, records) = (Project::new(), [giving("a", "2")]);
    project.command(&early, &records).arg("--update-baseline").run().exits(0);
    project.command(&late, &records).run().exits(0);
    project.command(&other, &records).run().exits(1);
    project.command(&other, &records).arg("--update-baseline").run().exits(0);
    assert_eq!(project.ids(), ["a", "a"]);
}

#[test]
fn a_flaky_or_aborted_stage_can_be_accepted() {
    let project = Project::new();
    let records = [giving("random", "__import__('os').urandom(8).hex()"), giving("big", "len(bytearray(1 << 40))")];
    project.update(&records).exits(0);
    assert_eq!(project.check(&records).exits(0).verdicts(), ["flaky/unstable", "aborted/memory"]);
}

#[test]
fn what_was_not_compared_is_never_accepted() {
    let project = Project::new();
    let (mut corrupt, mut unrecorded) = (giving("corrupt", "True"), giving("unrecorded", "True"));
    corrupt["implementations"]["broken"]["source"] = json!("pass");
    unrecorded["verification"] = json!({});
    project.update(&[corrupt.clone(), unrecorded.clone(), giving("a", "2")]).exits(1);
    assert_eq!(project.ids(), ["a"]);
    project.check(&[corrupt]).exits(1);
    project.check(&[unrecorded]).exits(1);
}

#[test]
fn an_entry_that_now_reproduces_is_stale_until_an_update_removes_it() {
    let project = Project::new();
    project.update(&[giving("mended", "2"), giving("elsewhere", "2")]).exits(0);
    let mended = [passing("mended", "def solve(): return True")];
    let stale = &project.check(&mended).exits(0).report()["baseline"]["stale"];
    assert_eq!((stale.as_array().unwrap().len(), &stale[0]["id"]), (1, &json!("mended")));
    let shown =
        verify_for_people(&project.folder.path().join("cases.jsonl")).arg("--baseline").arg(&project.baseline).run();
    assert!(shown.out.contains("stale  mended broken now reproduces"), "{shown:?}");

    project.update(&mended).exits(0);
    assert_eq!(project.ids(), ["elsewhere"]);
}

#[test]
fn a_run_with_unreadable_input_updates_and_accepts_nothing() {
    let project = Project::new();
    let run = project.update(&[giving("a", "2"), json!({"id": "no stages"})]).exits(2);
    assert_eq!(run.results()[0]["accepted"], false);
    assert!(!project.baseline.exists() && run.err.contains("not updated"), "{run:?}");
}

#[test]
fn a_missing_foreign_or_newer_baseline_is_refused_and_left_alone() {
    let (project, records) = (Project::new(), [giving("a", "True")]);
    assert!(project.check(&records).exits(2).err.contains("--update-baseline"));
    for text in ["notes", r#"{"format_version": 1, "results": []}"#, r#"{"format_version": 3, "accepted": []}"#] {
        std::fs::write(&project.baseline, text).unwrap();
        project.check(&records).exits(2);
        project.update(&records).exits(2);
        assert_eq!(read(&project.baseline), text);
    }
}

#[test]
fn a_report_cannot_be_written_over_the_baseline() {
    let project = Project::new();
    project.update(&[giving("a", "2")]).exits(0);
    project.command(&PYTHON, &[giving("a", "2")]).arg("--report").arg(&project.baseline).run().exits(2);
    assert_eq!(project.ids(), ["a"]);
}

#[test]
fn the_stored_baseline_accepts_the_stored_report() {
    let merge = || {
        let mut command = failmap("merge");
        command.arg(fixture("stored/report-v1.json"));
        command
    };
    merge().run().exits(1);
    merge().arg("--baseline").arg(fixture("stored/baseline-v1.json")).run().exits(0);
}
