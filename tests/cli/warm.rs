//! The warm engine changes no result, survives its templates, and gives way where it is unfit.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use sha2::{Digest, Sha256};
use tempfile::tempdir;

use crate::support::{Finish, PYTHON, Run, fixture, passing, save, script, skip, verify, verify_on};

const SLEEPER: &str = "import time\ndef solve(): return time.sleep(0.05) is None";

fn field(run: &Run, name: &str) -> Vec<Value> {
    run.results().iter().map(|result| result[name].clone()).collect()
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

/// A virtual environment that runs `hook` at each start.
fn python_with_hook(folder: &Path, hook: &str) -> PathBuf {
    let home = folder.join("venv");
    Command::new(&*PYTHON).args(["-m", "venv", "--without-pip"]).arg(&home).run().exits(0);
    let python = home.join("bin/python3");
    let packages = Command::new(&python).args(["-c", "import site; print(site.getsitepackages()[0])"]).run().exits(0);
    let packages = Path::new(packages.out.trim());
    // Debian's own sitecustomize would hide one that is put here.
    std::fs::write(packages.join("hook.pth"), "import startup_hook\n").unwrap();
    std::fs::write(packages.join("startup_hook.py"), hook).unwrap();
    python
}

fn start(command: &mut Command) -> Child {
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn children(parent: u32) -> Vec<u32> {
    let parent_of = |pid: u32| {
        let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        stat.rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()
    };
    let pids = std::fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    pids.filter(|&pid| parent_of(pid) == Some(parent)).collect()
}

/// Waits for a template that is running a script.
fn busy_template(failmap: &mut Child) -> u32 {
    loop {
        assert!(failmap.try_wait().unwrap().is_none(), "the run ended before a template was seen");
        if let Some(pid) = children(failmap.id()).into_iter().find(|&pid| is_template(pid) && !children(pid).is_empty())
        {
            return pid;
        }
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Only a template keeps a socket to failmap.
fn is_template(pid: u32) -> bool {
    let script = std::fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    let control = std::fs::read_link(format!("/proc/{pid}/fd/3")).unwrap_or_default();
    script.ends_with("case.py\0") && control.to_string_lossy().starts_with("socket:")
}

#[test]
fn the_engine_and_the_number_of_jobs_change_no_result() {
    let outcome = |engine, jobs| {
        let mut command = verify(fixture("corpus/values.jsonl"));
        let run = command.arg(fixture("corpus/tampered.jsonl")).args(["--engine", engine, "-j", jobs]).run().exits(1);
        assert_eq!(field(&run, "engine").contains(&"warm".into()), engine == "warm");
        ["id", "stage", "verdict", "reason", "differences", "notes"].map(|name| field(&run, name))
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
    assert_eq!(field(&run, "verdict"), ["reproduced", "drifted", "reproduced"]);
    assert_eq!(field(&run, "engine"), ["warm", "fresh", "fresh"]);
}

fn assert_a_template_is_replaced_after(signal: Signal) {
    let folder = tempdir().unwrap();
    let path = save(&folder, "a.jsonl", &copies(SLEEPER, 24));
    let mut failmap = start(verify(path).args(["-j", "1", "--timeout", "8"]));
    let template = busy_template(&mut failmap);
    kill_process(Pid::from_raw(template as i32).unwrap(), signal).unwrap();

    let run = Run::from(failmap.wait_with_output().unwrap()).exits(0);
    assert_eq!(run.verdicts(), ["reproduced"; 24]);
    let engines = field(&run, "engine");
    assert!(engines.iter().skip_while(|engine| *engine == "warm").any(|engine| engine == "warm"), "{engines:?}");
    assert!(!is_template(template), "the template outlived the run");
}

#[test]
fn a_killed_template_is_replaced_and_no_result_is_lost() {
    assert_a_template_is_replaced_after(Signal::KILL);
}

#[test]
fn a_hung_template_is_replaced_and_no_result_is_lost() {
    assert_a_template_is_replaced_after(Signal::STOP);
}

#[test]
fn templates_stay_bounded_however_the_imports_vary() {
    const MODULES: [&str; 6] = ["abc", "bisect", "errno", "itertools", "keyword", "time"];
    let imports =
        |mask: usize| (0..6).filter(move |bit| mask >> bit & 1 == 1).map(|bit| format!("import {}\n", MODULES[bit]));
    let bodies = (0..64).map(|mask| imports(mask).collect::<String>() + "def solve(): return True");
    let folder = tempdir().unwrap();
    let path = save(&folder, "a.jsonl", &bodies.flat_map(|body| copies(&body, 4)).collect::<Vec<_>>());
    let report = std::fs::File::create(folder.path().join("report.json")).unwrap();
    let mut failmap = verify(path).args(["-j", "1"]).stdout(report).stderr(Stdio::null()).spawn().unwrap();

    let (mut most, mut seen) = (0, HashSet::new());
    while failmap.try_wait().unwrap().is_none() {
        let templates: Vec<u32> = children(failmap.id()).into_iter().filter(|&pid| is_template(pid)).collect();
        most = most.max(templates.len());
        seen.extend(templates);
        std::thread::sleep(Duration::from_millis(5));
    }
    assert!(failmap.wait().unwrap().success());
    assert!((2..=16).contains(&most), "{most} templates at once for 64 sets of imports");
    assert!(seen.len() <= 24, "{} templates were started", seen.len());
}

fn assert_falls_back_with_one_note(python: &Path, cause: &str) {
    let folder = tempdir().unwrap();
    let run = verify_on(python, save(&folder, "a.jsonl", &copies("def solve(): return True", 6))).run().exits(0);
    assert_eq!(field(&run, "engine"), ["fresh"; 6]);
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

/// Gives a forked child, and nothing else, a built-in called `forked`.
const FORK_HOOK: &str =
    "import builtins, os\nos.register_at_fork(after_in_child=lambda: setattr(builtins, 'forked', True))\n";
const ONLY_TRUE_WARM: &str = "def solve():\n    try: return forked\n    except NameError: return False";

#[test]
fn a_disagreement_in_the_sample_warns_and_redoes_the_whole_run() {
    let folder = tempdir().unwrap();
    let python = python_with_hook(folder.path(), FORK_HOOK);
    let mut records = vec![passing("sound", "def solve(): return True")];
    records.extend(copies(ONLY_TRUE_WARM, 1));
    let unnoticed = verify_on(&python, save(&folder, "a.jsonl", &records)).args(["-j", "1"]).run().exits(0);
    assert_eq!(field(&unnoticed, "engine"), ["warm"; 2]);

    records.push(passing("sampled", &with_sampling(ONLY_TRUE_WARM, true, 0)));
    let path = save(&folder, "a.jsonl", &records);
    let from_file = verify_on(&python, &path).args(["-j", "1"]).run();
    let from_stdin = verify_on(&python, "-").run_with_stdin(&std::fs::read(&path).unwrap());
    for run in [from_file.exits(1), from_stdin.exits(1)] {
        assert_eq!(field(&run, "verdict"), ["reproduced", "drifted", "drifted"]);
        assert_eq!(field(&run, "engine"), ["fresh"; 3]);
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
        assert_eq!(field(&run, "verdict"), [verdict]);
        assert_eq!(run.err.matches("engines disagree").count(), warnings, "{}", run.err);
    }
}
