//! Interruption and `--resume`.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::{TempDir, tempdir};

use super::reports::junit_tests;
use super::{giving, read, read_json};
use crate::support::{Finish, Run, claimed, save, verify, wait_until};

struct Job {
    files: TempDir,
    /// SIGKILL strands the scratch folders, so they are made where the test cleans up.
    scratch: TempDir,
}

impl Job {
    fn new() -> Self {
        Self { files: tempdir().unwrap(), scratch: tempdir().unwrap() }
    }

    fn file(&self, name: &str) -> PathBuf {
        self.files.path().join(name)
    }

    fn command(&self, records: &[Value]) -> Command {
        let mut command = verify(save(&self.files, "cases.jsonl", records));
        command.args(["-j", "1", "--timeout", "600", "--resume"]).arg(self.file("journal"));
        command
    }

    /// Starts on [`quick`] and a script that never ends, and returns once the quick ones are journalled.
    fn start(&self, options: &[&str]) -> Child {
        let records = [quick(), vec![giving("endless", "__import__('time').sleep(600)")]].concat();
        let mut command = self.command(&records);
        command.env("TMPDIR", self.scratch.path());
        let child = command.args(options).current_dir(&self.files).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let journalled = || std::fs::read_to_string(self.file("journal")).unwrap_or_default().matches('\n').count();
        wait_until("the quick stages are journalled", || journalled() > quick().len());
        child.unwrap()
    }
}

fn quick() -> Vec<Value> {
    vec![giving("a", "2"), giving("b", "True"), giving("c", "True"), giving("d", "True")]
}

fn stop(mut child: Child, signal: Signal) -> Option<i32> {
    kill_process(Pid::from_child(&child), signal).unwrap();
    child.wait().unwrap().code()
}

fn resumed(run: &Run) -> Vec<bool> {
    run.results().iter().map(|result| result["resumed"] == true).collect()
}

#[test]
fn a_signal_writes_the_reports_so_far_and_leaves_the_baseline_alone() {
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let job = Job::new();
        let child = job.start(&["--report=r.json", "--report=r.xml", "--baseline=baseline.json", "--update-baseline"]);
        assert_eq!(stop(child, signal), Some(code));
        let report = read_json(job.file("r.json"));
        assert_eq!(report["complete"], false);
        assert_eq!(report["results"][0]["accepted"], false);
        assert_eq!(junit_tests(&job.file("r.xml"))[0].2.as_deref(), Some("error"));
        assert!(!job.file("baseline.json").exists() && job.file("journal").exists());
    }
}

#[test]
fn a_killed_run_goes_on_from_its_journal_and_then_removes_it() {
    let job = Job::new();
    stop(job.start(&["--report=r.json"]), Signal::KILL);
    assert_eq!(std::fs::read_dir(&job.files).unwrap().count(), 2, "only the cases and the journal");
    std::fs::File::options().append(true).open(job.file("journal")).unwrap().write_all(b"{\"key\":\"12").unwrap();

    let mut records = quick();
    records[1] = giving("b", "not False");
    records[2]["verification"]["broken"] = claimed(false);
    let run = job.command(&records).run().exits(1);
    assert_eq!(resumed(&run), [true, false, false, true]);
    assert_eq!(run.verdicts(), ["drifted/observations", "reproduced", "drifted/observations", "reproduced"]);
    assert!(!job.file("journal").exists());
}

#[test]
fn other_options_reuse_nothing() {
    let job = Job::new();
    stop(job.start(&[]), Signal::KILL);
    assert_eq!(resumed(&job.command(&quick()).arg("--strict").run()), [false; 4]);
}

#[test]
fn a_damaged_entry_is_run_again() {
    let job = Job::new();
    stop(job.start(&[]), Signal::KILL);
    std::fs::write(job.file("journal"), read(job.file("journal")).replace("\"drifted\"", "\"reproduced\"")).unwrap();
    assert_eq!(resumed(&job.command(&quick()).run().exits(1)), [false, true, true, true]);
}

#[test]
fn a_journal_in_use_is_refused_and_a_mistyped_path_does_not_lose_it() {
    let job = Job::new();
    let child = job.start(&[]);
    let mistyped = || verify(job.file("mistyped")).arg("--resume").arg(job.file("journal")).run();
    let during = mistyped();
    stop(child, Signal::KILL);
    assert!(during.exits(2).err.contains("another run"));
    mistyped().exits(2);
    assert_eq!(resumed(&job.command(&quick()).run()), [true; 4]);
}

#[test]
fn a_file_that_is_not_a_journal_is_left_alone() {
    let job = Job::new();
    std::fs::write(job.file("journal"), "my notes").unwrap();
    job.command(&quick()).run().exits(2);
    assert_eq!(read(job.file("journal")), "my notes");
}
