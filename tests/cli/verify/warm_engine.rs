//! The warm engine changes no result, and gives way where it is unfit.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use sha2::{Digest, Sha256};
use tempfile::tempdir;

use crate::support::{
    FORK_HOOK, Finish, ONLY_TRUE_WARM, PYTHON, doctor, fixture, passing, python_with_hook, save, script, skip,
};

/// With a timeout so long that no load on the machine makes the warm engine give up on a script.
fn verify_on(python: &Path, path: impl AsRef<OsStr>) -> Command {
    let mut command = crate::support::verify_on(python, path);
    command.args(["--timeout", "600"]);
    command
}

fn verify(path: impl AsRef<OsStr>) -> Command {
    verify_on(&PYTHON, path)
}

/// `body` with a comment that puts its script in the sample of 1 in 200, or keeps it out.
fn with_sampling(body: &str, is_sampled: bool, salt: usize) -> String {
    let is_as_wanted = |body: &String| {
        let start = *Sha256::digest(script(body)).first_chunk().unwrap();
        u64::from_be_bytes(start).is_multiple_of(200) == is_sampled
    };
    (0..).map(|attempt| format!("{body}\n# {salt} {attempt}")).find(is_as_wanted).unwrap()
}

/// Distinct records of `body`, none of them in the sample.
fn copies(body: &str, count: usize) -> Vec<Value> {
    (0..count).map(|n| passing(&format!("copy-{n}"), &with_sampling(body, false, n))).collect()
}

#[test]
fn the_engine_and_the_number_of_jobs_change_no_result() {
    let outcome = |engine, jobs| {
        let mut command = verify(fixture("corpus/values.jsonl"));
        let run = command.arg(fixture("corpus/tampered.jsonl")).args(["--engine", engine, "-j", jobs]).run().exits(1);
        assert_eq!(run.field("engine").contains(&"warm".into()), engine == "warm");
        ["id", "stage", "verdict", "reason", "differences", "notes"].map(|name| run.field(name))
    };
    let reference = outcome("fresh", "2");
    assert_eq!(outcome("warm", "1"), reference);
    assert_eq!(outcome("warm", "7"), reference);
}

#[test]
fn a_match_is_named_warm_and_a_mismatch_is_confirmed_fresh() {
    let folder = tempdir().unwrap();
    let bodies = ["def solve(): return True", "def solve(): return False", "import gc\ndef solve(): return True"];
    let run = verify(save(&folder, "a.jsonl", &bodies.map(|body| passing(body, body)))).run().exits(1);
    assert_eq!(run.field("verdict"), ["reproduced", "drifted", "reproduced"]);
    assert_eq!(run.field("engine"), ["warm", "fresh", "fresh"]);
}

/// Has the kernel refuse `ptrace`, as Yama and some container runtimes do, then runs a command.
const REFUSE_PTRACE: &str = "
import ctypes, os, struct, sys
libc = ctypes.CDLL(None)
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, int(sys.argv[1])), (6, 0, 0, 0x50001), (6, 0, 0, 0x7FFF0000)]
program = ctypes.create_string_buffer(b''.join(struct.pack('HBBI', *step) for step in steps))
assert libc.prctl(38, 1, 0, 0, 0) == 0
assert libc.prctl(22, 2, struct.pack('HP', len(steps), ctypes.addressof(program))) == 0
os.execv(sys.argv[2], sys.argv[2:])
";

#[cfg(target_os = "linux")]
fn without_ptrace(command: &Command) -> Command {
    let mut launcher = Command::new(&*PYTHON);
    launcher.args(["-c", REFUSE_PTRACE, &libc::SYS_ptrace.to_string()]);
    crate::sandbox::hosts::through(launcher, command)
}

#[test]
#[cfg(target_os = "linux")]
fn scripts_still_run_warm_where_ptrace_is_refused() {
    let folder = tempdir().unwrap();
    let mut command = verify(save(&folder, "a.jsonl", &copies("def solve(): return True", 30)));
    let run = without_ptrace(command.args(["-j", "1"])).run().exits(0);
    assert_eq!(run.field("engine"), ["warm"; 30]);
    assert_eq!(run.err.matches("engine").count(), 0, "{}", run.err);
}

#[test]
#[cfg(target_os = "linux")]
fn doctor_says_whether_workers_are_rewound_and_if_not_why() {
    let engine = |command: &mut Command| command.run().exits(0).out.rsplit("\nEngine\n").next().unwrap().to_owned();
    let mut doctor = doctor();
    let usual = engine(&mut doctor);
    if crate::support::cannot_be_rewound(&usual) {
        return;
    }
    assert_eq!(usual, "  warm, rewinding a worker after each script\n");
    let refused = engine(&mut without_ptrace(&doctor));
    let turned_off = engine(doctor.env("FAILMAP_REWIND", "0"));
    for (said, cause) in [(refused, "the system refuses ptrace"), (turned_off, "FAILMAP_REWIND is 0")] {
        assert!(said.starts_with("  warm, with a fork for each script") && said.contains(cause), "{said}");
    }
}

fn assert_falls_back_with_one_note(python: &Path, cause: &str) {
    let folder = tempdir().unwrap();
    let run = verify_on(python, save(&folder, "a.jsonl", &copies("def solve(): return True", 6))).run().exits(0);
    assert_eq!(run.field("engine"), ["fresh"; 6]);
    assert_eq!(run.err.matches("fresh engine").count(), 1, "{}", run.err);
    assert!(run.err.contains(cause), "{}", run.err);
}

#[test]
fn pypy_uses_the_fresh_engine_with_one_note() {
    match Command::new("pypy3").arg("--version").output() {
        Ok(_) => assert_falls_back_with_one_note(Path::new("pypy3"), "only CPython"),
        Err(_) => skip("pypy3"),
    }
}

#[test]
fn a_python_without_ctypes_uses_the_fresh_engine_with_one_note() {
    let folder = tempdir().unwrap();
    let python = python_with_hook(folder.path(), "import sys\nsys.modules['_ctypes'] = None\n");
    assert_falls_back_with_one_note(&python, "no ctypes");
}

#[test]
fn a_python_that_starts_a_tracer_uses_the_fresh_engine_with_one_note() {
    let folder = tempdir().unwrap();
    let python = python_with_hook(folder.path(), "import sys\nsys.settrace(lambda *event: None)\n");
    assert_falls_back_with_one_note(&python, "tracer");
}

#[test]
fn a_disagreement_in_the_sample_warns_and_redoes_the_whole_run() {
    let folder = tempdir().unwrap();
    let python = python_with_hook(folder.path(), FORK_HOOK);
    let mut records = vec![passing("sound", "def solve(): return True")];
    records.extend(copies(ONLY_TRUE_WARM, 1));
    let unnoticed = verify_on(&python, save(&folder, "a.jsonl", &records)).args(["-j", "1"]).run().exits(0);
    assert_eq!(unnoticed.field("engine"), ["warm"; 2]);

    records.push(passing("sampled", &with_sampling(ONLY_TRUE_WARM, true, 0)));
    let path = save(&folder, "a.jsonl", &records);
    let from_file = verify_on(&python, &path).args(["-j", "1"]).run();
    let from_stdin = verify_on(&python, "-").run_with_stdin(&std::fs::read(&path).unwrap());
    for run in [from_file.exits(1), from_stdin.exits(1)] {
        assert_eq!(run.field("verdict"), ["reproduced", "drifted", "drifted"]);
        assert_eq!(run.field("engine"), ["fresh"; 3]);
        assert_eq!(run.err.matches("engines disagree").count(), 1, "{}", run.err);
    }
}

#[test]
fn noise_in_the_output_neither_raises_nor_hides_a_disagreement() {
    let folder = tempdir().unwrap();
    let python = python_with_hook(folder.path(), FORK_HOOK);
    for (solve, verdict, warnings) in [("def solve(): return True", "reproduced", 0), (ONLY_TRUE_WARM, "drifted", 1)] {
        let body = with_sampling(&format!("import random\nprint(random.random())\n{solve}"), true, 0);
        let run = verify_on(&python, save(&folder, "a.jsonl", &[passing("noisy", &body)])).run();
        assert_eq!(run.field("verdict"), [verdict]);
        assert_eq!(run.err.matches("engines disagree").count(), warnings, "{}", run.err);
    }
}
