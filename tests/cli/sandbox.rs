//! Confinement: what is refused, what still works, how a refusal is judged, and failing closed.
#![cfg(target_os = "linux")]

mod honest;
mod host_faults;
pub mod hosts;
mod own_code;
mod refusals;

use std::fs;

use serde_json::json;

use crate::support::{Finish, PYTHON, doctor, passing, python, save, verify, verify_on};
use hosts::without_listener;

#[test]
fn a_script_that_a_refusal_ends_is_aborted_and_the_act_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("file");
    fs::write(&file, "canary").unwrap();
    let read = format!("read {}", file.display());
    let acts = [
        ("open(FILE)", &*read),
        ("if not open(FILE).read(): raise ValueError", &read),
        ("try: open(FILE)\n except OSError as error: raise RuntimeError('no settings') from error", &read),
        ("try: open(FILE)\n except OSError as error: text = str(error)\n raise RuntimeError(text)", &read),
        ("import concurrent.futures as f; f.ThreadPoolExecutor().submit(open, FILE).result()", &read),
        ("import sqlite3; sqlite3.connect(FILE + '.db').execute('create table t(a)')", "file.db"),
        ("os.chmod(FILE, 0o600)", "change the mode of"),
        ("import socket; socket.socket()", "open a socket"),
        ("import subprocess; subprocess.run([sys.executable, '-V'])", "start a process"),
        ("os.execv('/bin/true', ['true'])", "run /bin/true"),
        ("os.kill(os.getppid(), 0)", "signal another process"),
        ("import multiprocessing; multiprocessing.Lock()", "semaphore or shared memory in /dev/shm"),
        ("import multiprocessing.shared_memory as m; m.SharedMemory(create=True, size=1)", "in /dev/shm"),
        ("import pty; pty.openpty()", "/dev/ptmx"),
    ];
    let case = |(number, (act, _)): (usize, &(&str, &str))| {
        passing(&number.to_string(), &format!("import os, sys\nFILE = {file:?}\ndef solve():\n {act}"))
    };
    let run = verify(save(&folder, "a.jsonl", &acts.iter().enumerate().map(case).collect::<Vec<_>>())).run().exits(1);
    assert_eq!(run.verdicts(), vec!["aborted/sandbox"; acts.len()]);
    for (result, (_, named)) in run.results().iter().zip(acts) {
        let message = result["message"].as_str().unwrap();
        assert!(message.starts_with("the sandbox refused to") && message.contains(named), "{message}");
    }
}

#[test]
fn a_refusal_inside_an_exception_group_is_found() {
    let Some(python) = python("3.12.14") else { return };
    let folder = tempfile::tempdir().unwrap();
    let body = "import asyncio, socket\nasync def connect(): socket.socket()\nasync def main():\n \
                async with asyncio.TaskGroup() as group: group.create_task(connect())\n\
                def solve(): asyncio.run(main())";
    let run = verify_on(&python, save(&folder, "a.jsonl", &[passing("group", body)])).run();
    assert_eq!(run.verdicts(), ["aborted/sandbox"]);
}

#[test]
fn any_difference_after_a_caught_refusal_is_aborted_and_names_the_refusal() {
    let folder = tempfile::tempdir().unwrap();
    let shrug = format!("import os\ntry: os.listdir({:?})\nexcept OSError: pass\n", folder.path());
    let cases = [
        passing("differs", &format!("{shrug}def solve(): return False")),
        passing("crashes", &format!("{shrug}def solve(): return 1 / 0")),
        passing("pretends", &format!("{shrug}def solve():\n raise PermissionError(13, 'Permission denied')")),
        passing("matches", &format!("{shrug}def solve(): return True")),
    ];
    let run = verify(save(&folder, "a.jsonl", &cases)).run();
    assert_eq!(run.verdicts(), ["aborted/sandbox", "aborted/sandbox", "aborted/sandbox", "reproduced"]);
    let named = format!("refused to list {}", folder.path().display());
    let noted: Vec<bool> = run.results().iter().map(|result| result["message"].to_string().contains(&named)).collect();
    assert_eq!(noted, [true, true, true, false]);
}

#[test]
fn without_a_listener_a_refusal_is_still_not_drift() {
    let folder = tempfile::tempdir().unwrap();
    let cases = [
        passing("mode", "import os\ndef solve(): os.chmod('case.py', 0o600); return True"),
        passing(
            "thread",
            "import concurrent.futures as f\ndef solve(): return f.ThreadPoolExecutor().submit(bool, 1).result()",
        ),
    ];
    let command = verify(save(&folder, "a.jsonl", &cases));
    assert_eq!(without_listener(&command).run().verdicts(), ["aborted/sandbox", "reproduced"]);
    let shown = without_listener(&doctor()).run().exits(0);
    assert!(shown.out.contains("without a listener"), "{}", shown.out);
    assert!(shown.out.contains("your own code cannot start a process"), "{}", shown.out);
}

#[test]
fn without_landlock_nothing_runs_unless_the_user_says_so() {
    let folder = tempfile::tempdir().unwrap();
    let trace = folder.path().join("ran");
    let cases = save(&folder, "a.jsonl", &[passing("a", &format!("def solve(): return bool(open({trace:?}, 'w'))"))]);

    let refused = verify(&cases).env("FAILMAP_LANDLOCK_ABI", "0").run().exits(3);
    assert!(refused.err.contains("Landlock") && refused.err.contains("--no-sandbox"), "{}", refused.err);
    assert!(!trace.exists());
    doctor().env("FAILMAP_LANDLOCK_ABI", "0").run().exits(3);

    let unconfined = verify(&cases).env("FAILMAP_LANDLOCK_ABI", "0").arg("--no-sandbox").run().exits(0);
    assert!(unconfined.err.contains("warning") && trace.exists(), "{}", unconfined.err);
    assert_eq!(unconfined.report()["sandbox"], json!([]));
    assert_eq!(verify(&cases).run().report()["sandbox"], json!(["landlock", "seccomp", "rlimits"]));
}

#[test]
fn the_proof_fails_if_scripts_could_read_each_others_folders() {
    let folder = tempfile::tempdir().unwrap();
    let cases = save(&folder, "a.jsonl", &[passing("a", "def solve(): return True")]);
    let run = verify(cases).env("TMPDIR", folder.path()).arg("--allow-read").arg(folder.path()).run().exits(3);
    assert!(run.err.contains("landlock is not enforced"), "{}", run.err);
}

#[test]
fn doctor_shows_each_layer_working_unconfined_and_refused_confined() {
    let run = doctor().run().exits(0);
    assert!(run.out.contains("Landlock ABI") && run.out.contains(PYTHON.to_str().unwrap()), "{}", run.out);
    for layer in ["landlock", "seccomp", "rlimits"] {
        let rows: Vec<_> = run.out.lines().filter(|row| row.trim_start().starts_with(layer)).collect();
        let is_proved = |row: &&str| row.contains(" works ") && row.ends_with("refused");
        assert!(!rows.is_empty() && rows.iter().all(is_proved), "{}", run.out);
    }
}
