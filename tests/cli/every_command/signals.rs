//! SIGTERM ends a run whatever it is waiting for. A wait that the signal failed to end would be endless.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process, test_kill_process};
use serde_json::json;
use tempfile::{TempDir, tempdir};

use super::{failmap_in, giving};
use crate::support::{Finish, fixture, save, wait_until};

fn terminate(mut child: Child) {
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    wait_until("failmap ends", || child.try_wait().unwrap().is_some());
    assert_eq!(child.wait().unwrap().code(), Some(143));
}

fn read(folder: &TempDir, name: &str) -> String {
    fs::read_to_string(folder.path().join(name)).unwrap_or_default()
}

/// Ctrl-Z and `fg` signal the whole process group, which a new child is in until its `setsid`.
#[test]
#[cfg(target_os = "linux")]
fn stopping_and_continuing_a_run_leaves_no_child_stopped() {
    use std::os::unix::process::CommandExt;

    let folder = tempdir().unwrap();
    let records: Vec<_> = (0..100).map(|number| giving(&format!("A{number}"), &format!("{number} >= 0"))).collect();
    save(&folder, "c.jsonl", &records);
    let mut command = failmap_in(&folder, "verify c.jsonl --engine fresh --timeout 600");
    let mut child = command.process_group(0).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let failmap = Pid::from_child(&child);
    let has_stopped_child = || {
        let processes = fs::read_dir("/proc").unwrap().flatten();
        let mut statuses = processes.filter_map(|process| fs::read_to_string(process.path().join("stat")).ok());
        statuses.any(|status| status.contains(&format!(") T {failmap} ")))
    };
    wait_until("failmap ends", || {
        for signal in [Signal::STOP, Signal::CONT] {
            rustix::process::kill_process_group(failmap, signal).unwrap();
        }
        wait_until("every child is continued", || !has_stopped_child());
        child.try_wait().unwrap().is_some()
    });
    assert!(child.wait().unwrap().success());
}

#[test]
fn while_nobody_reads_stdout() {
    let folder = tempdir().unwrap();
    let corrupt = json!({"id": "A", "implementations": {"broken": {"source": "", "sha256": "wrong"}}});
    save(&folder, "c.jsonl", &vec![corrupt; 2000]);
    let child = failmap_in(&folder, "verify c.jsonl --report r.json").stdout(Stdio::piped()).spawn().unwrap();
    let unread = || rustix::io::ioctl_fionread(child.stdout.as_ref().unwrap()).unwrap();
    wait_until("the pipe fills", || unread() > 56_000);
    terminate(child);
    assert!(read(&folder, "r.json").contains(r#""complete": false"#));
}

#[test]
fn while_nobody_opens_the_pipe_of_a_report() {
    let folder = tempdir().unwrap();
    save(&folder, "c.jsonl", &[giving("A", "True")]);
    Command::new("mkfifo").arg(folder.path().join("pipe.xml")).run().exits(0);
    let child = failmap_in(&folder, "verify c.jsonl --report pipe.xml --report r.json").spawn().unwrap();
    wait_until("the other report is written", || !read(&folder, "r.json").is_empty());
    terminate(child);
}

#[test]
fn while_tasks_waits_for_input_it_leaves_no_draft() {
    let folder = tempdir().unwrap();
    let mut child = failmap_in(&folder, "tasks - --out t.jsonl").stdin(Stdio::piped()).spawn().unwrap();
    // More than a pipe holds, so the reading has begun when this returns.
    child.stdin.as_mut().unwrap().write_all(&[b' '; 200_000]).unwrap();
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    assert!(!child.wait().unwrap().success());
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[test]
fn while_merge_waits_for_a_report_it_leaves_nothing() {
    let folder = tempdir().unwrap();
    let mut command = crate::support::failmap("merge");
    command.args(["-", "--report", "r.json"]).current_dir(&folder).env("TMPDIR", folder.path());
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    // More than a pipe holds, so the reading has begun when this returns.
    child.stdin.as_mut().unwrap().write_all(&[b' '; 200_000]).unwrap();
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    assert!(!child.wait().unwrap().success());
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[test]
fn while_a_stream_waits_for_a_sample_it_leaves_no_scratch_folder() {
    for signal in [Signal::TERM, Signal::INT, Signal::HUP] {
        let (folder, temp) = (tempdir().unwrap(), tempdir().unwrap());
        let mut command = failmap_in(&folder, "score --stream --id EX-1");
        command.arg(fixture("cases")).env("TMPDIR", temp.path()).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        writeln!(stdin, "{}", json!({"task_id": "EX-1", "completion": "def solve(*args): return 1"})).unwrap();
        assert!(BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap() > 0);
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert!(matches!(child.wait().unwrap().code(), Some(130 | 143)));
        assert_eq!(fs::read_dir(&temp).unwrap().count(), 0, "{signal:?}");
    }
}

#[test]
fn while_a_python_hangs_at_start_up() {
    for words in ["verify c.jsonl", "record c.jsonl --out new.jsonl", "doctor"] {
        let folder = tempdir().unwrap();
        save(&folder, "c.jsonl", &[giving("A", "True")]);
        fs::write(folder.path().join("python"), "#!/bin/sh\necho $$ > pid\nexec sleep 600\n").unwrap();
        fs::set_permissions(folder.path().join("python"), fs::Permissions::from_mode(0o755)).unwrap();
        let child = failmap_in(&folder, &format!("{words} --python ./python")).stdout(Stdio::null()).spawn().unwrap();
        wait_until("the Python starts", || read(&folder, "pid").ends_with('\n'));
        terminate(child);
        let python = Pid::from_raw(read(&folder, "pid").trim().parse().unwrap()).unwrap();
        assert!(test_kill_process(python).is_err(), "{words} left its Python running");
    }
}
