//! `run`, through pipes and at a pseudo-terminal.

use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::support::{BINARY, Finish, PYTHON, failmap, fixture, python, record, save};

fn run_on(python: &Path, folder: &TempDir, source: &str) -> Command {
    std::fs::write(folder.path().join("mine.py"), source).unwrap();
    let mut command = failmap("run");
    command.current_dir(folder).arg("mine.py").arg("--python").arg(python);
    command
}

fn run(folder: &TempDir, source: &str) -> Command {
    run_on(&PYTHON, folder, source)
}

#[test]
fn a_stage_prints_and_exits_as_it_was_recorded() {
    let path = fixture("cases/EX-1.json");
    let recorded: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    let run = failmap("run").arg(&path).args(["--stage", "broken"]).run().exits(1);
    assert_eq!((json!(run.out), &*run.err), (recorded["verification"]["broken"]["stdout"].clone(), ""));

    let several = failmap("run").arg(&path).run().exits(2);
    assert!(several.out.is_empty() && several.err.contains("EX-1 attempt") && several.err.contains("--stage"));
    assert!(failmap("run").arg(&path).args(["--stage", "none"]).run().exits(2).err.contains("matches nothing"));
}

#[test]
fn a_ci_log_gets_no_command_and_a_file_gets_the_bytes() {
    let folder = tempdir().unwrap();
    let source = "print(':', ':error::a', sep='')\nprint('b\\r::warning::c')\nraise SystemExit('##[error]d')";
    let in_ci = run(&folder, source).env("GITHUB_ACTIONS", "true").run().exits(1);
    assert_eq!((&*in_ci.out, &*in_ci.err), (":\\x3aerror::a\nb\\r::warning::c\n", "##\\x5berror]d\n"));

    let file = folder.path().join("out");
    run(&folder, source).env("GITHUB_ACTIONS", "true").stdout(std::fs::File::create(&file).unwrap()).run().exits(1);
    assert_eq!(std::fs::read_to_string(file).unwrap(), "::error::a\nb\r::warning::c\n");
}

#[test]
fn a_corrupt_stage_is_never_run() {
    let folder = tempdir().unwrap();
    let mut case = record("a", "print('ran')", Value::Null);
    assert_eq!(failmap("run").arg(save(&folder, "a.json", &[case.clone()])).run().exits(0).out, "ran\n");
    case["implementations"]["broken"]["source"] = json!("print('ran') ");
    let run = failmap("run").arg(save(&folder, "a.json", &[case])).run().exits(1);
    assert!(run.out.is_empty() && run.err.contains("SHA-256"), "{run:?}");
}

#[test]
fn a_pipe_gets_the_bytes_and_a_traceback_names_the_file() {
    let folder = tempdir().unwrap();
    let echo = run(&folder, "print(input() + '\\x1b[2J')\nraise SystemExit(42)").run_with_stdin(b"hello\n").exits(42);
    assert_eq!(echo.out, "hello\x1b[2J\n");
    let crash = run(&folder, "x = 0\n1 / x").run().exits(1);
    assert!(crash.err.contains("File \"mine.py\", line 2") && crash.err.ends_with("division by zero\n"), "{crash:?}");
    let log = std::fs::File::create(folder.path().join("log")).unwrap();
    run(&folder, "print('first')\n1 / 0").stdout(log.try_clone().unwrap()).stderr(log).run().exits(1);
    let log = std::fs::read_to_string(folder.path().join("log")).unwrap();
    assert!(log.starts_with("first\nTraceback") && log.contains("File \"mine.py\", line 2"), "{log}");
    let killed = run(&folder, "import os\nos.abort()").run().exits(134);
    assert!(killed.err.contains("SIGABRT"), "{killed:?}");
}

#[test]
fn the_sandbox_and_the_limits_hold_and_are_named() {
    let folder = tempdir().unwrap();
    let secret = folder.path().join("secret");
    std::fs::write(&secret, "swordfish").unwrap();
    let source = format!("print(open({secret:?}).read())");
    assert_eq!(run(&folder, &source).arg("--no-sandbox").run().exits(0).out, "swordfish\n");
    let refused = run(&folder, &source).run().exits(1);
    assert!(refused.out.is_empty() && refused.err.contains("the sandbox refused to read"), "{refused:?}");
    let caught = run(&folder, &format!("try: {source}\nexcept OSError: pass")).run().exits(0);
    assert!(caught.err.starts_with("warning: the sandbox refused to read"), "{caught:?}");

    let flood = run(&folder, "while True: print('x' * 99)").args(["--max-output", "1K"]).run().exits(137);
    assert!(flood.out.len() == 1024 && flood.err.contains("--max-output"), "{flood:?}");
    let closed = Stdio::from(std::io::pipe().unwrap().1);
    assert!(run(&folder, "print(1)").stdout(closed).run().exits(3).err.contains("cannot write"));
}

#[test]
fn a_script_that_is_not_waiting_for_input_times_out_while_stdin_is_open() {
    let folder = tempdir().unwrap();
    let reader = "import sys, threading\nthreading.Thread(target=sys.stdin.read).start()\n";
    for source in ["import time\ntime.sleep(600)".to_owned(), format!("{reader}print('> ', end='')\nwhile True: pass")]
    {
        let (stdin, _kept_open) = std::io::pipe().unwrap();
        let run = run(&folder, &source).args(["--timeout", "0.2"]).stdin(stdin).run().exits(137);
        assert!(run.err.contains("the time limit of 0.2 s"), "{run:?}");
    }
}

#[test]
fn both_debuggers_work_on_the_oldest_and_the_newest_python() {
    let folder = tempdir().unwrap();
    let source = "def solve(n):\n    breakpoint()\n    return 1 / (n - 21)\nprint(__name__, __doc__, __builtins__.abs(-1))\nsolve(21)\n";
    for python in ["3.8.20", "3.15.1"].into_iter().filter_map(python) {
        let run = run_on(&python, &folder, source).arg("--pdb").run_with_stdin(b"p n * 2\nc\np n * 3\nc\n").exits(1);
        assert!(
            run.out.starts_with("__main__ None 1\n") && run.out.contains("42\n") && run.out.contains("63\n"),
            "{run:?}"
        );
        assert!(
            run.err.contains("ZeroDivisionError") && !run.err.contains("<string>") && !run.err.contains("warning:"),
            "{run:?}"
        );
    }
}

#[test]
fn a_person_at_a_terminal_can_take_their_time_and_is_safe_from_the_script() {
    let folder = tempdir().unwrap();
    let driver = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/run/terminal.py");
    Command::new(&*PYTHON).arg(driver).arg(BINARY).current_dir(&folder).run().exits(0);
}
