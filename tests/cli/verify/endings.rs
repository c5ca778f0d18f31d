//! The whole ending of a script counts, and Python's way of drawing it does not.

use std::fs;
use std::path::Path;

use serde_json::json;
use tempfile::tempdir;

use crate::support::{Finish, PYTHON, Run, failmap, fixture, python, record, recorded_on, save, verify, verify_on};

const RESULT: &str = "import json\ndef result(value): \
    print(json.dumps({'observations': [dict(check='a', actual=value, expected=1, passed=False)], 'passed': False}))\n";

/// Records each script with `V = 1` in plain Python, and verifies it as it is and with `V = 2`.
fn same_and_changed(python: &Path, scripts: &[&str]) -> Vec<[String; 2]> {
    let records = scripts.iter().flat_map(|body| {
        let [same, changed] = [1, 2].map(|value| format!("{RESULT}V = {value}\n{body}\n"));
        let recording = recorded_on(python, &same);
        [record(body, &same, recording.clone()), record(body, &changed, recording)]
    });
    let folder = tempdir().unwrap();
    let verdicts = verify_on(python, save(&folder, "a.jsonl", &records.collect::<Vec<_>>())).run().verdicts();
    verdicts.chunks(2).map(|pair| [pair[0].clone(), pair[1].clone()]).collect()
}

#[track_caller]
fn assert_changes(python: &Path, cases: &[(&str, &str)]) {
    let scripts: Vec<&str> = cases.iter().map(|(body, _)| *body).collect();
    for (found, (body, changed)) in same_and_changed(python, &scripts).iter().zip(cases) {
        assert_eq!(found, &["reproduced", changed], "{body}");
    }
}

#[test]
fn with_a_result_line_every_result_and_every_uncaught_exception_counts() {
    // The clause names another class than the one that is raised.
    let missed =
        |act: &str, name: &str| format!("result(0)\ntry:\n    {act}\nexcept {name}: pass\nraise SystemExit(1)");
    assert_changes(
        &PYTHON,
        &[
            ("result(0)\nif V == 2: raise KeyError\nraise SystemExit(1)", "drifted/crash"),
            ("result(0)\nraise KeyError(V)", "drifted/crash"),
            ("result(0)\nif V == 2: raise KeyError\nraise KeyError", "drifted/crash"),
            ("result(0)\ntry: [][0]\nexcept IndexError:\n    if V == 2: raise\nraise SystemExit(1)", "drifted/crash"),
            ("import atexit\nresult(0)\natexit.register(lambda: {1: 1}[V])", "drifted/crash"),
            ("import threading\nresult(0)\nthreading.Thread(target=lambda: {}[V]).start()", "drifted/crash"),
            ("import sys\nsys.tracebacklimit = 0\nresult(0)\nraise KeyError(V)", "drifted/raw-output"),
            (&format!("class KeyError(Exception): pass\n{}", missed("{1: 1}[V]", "KeyError")), "drifted/crash"),
            (&missed("if V == 2: raise __import__('multiprocessing').TimeoutError", "TimeoutError"), "drifted/crash"),
            ("result(V)\nresult(0)", "drifted/observations"),
            ("for _ in range(V): result(0)", "drifted/observations"),
        ],
    );
}

#[test]
fn with_a_result_line_other_output_is_only_a_note() {
    let logged = "import logging\ntry: {}[V]\nexcept KeyError: logging.exception('skipped')\n";
    assert_changes(
        &PYTHON,
        &[
            (&format!("{logged}result(0)\nraise SystemExit(1)"), "reproduced"),
            (&format!("{logged}result(0)\nraise OSError"), "reproduced"),
            ("result(0)\ntry: {}[V]\nexcept KeyError as error: raise OSError from error", "reproduced"),
        ],
    );
}

#[test]
fn without_a_result_line_all_that_was_printed_counts() {
    let tests = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): assert V == 1\n    \
                 def test_b(self): assert False\nunittest.main()";
    assert_changes(
        &PYTHON,
        &[
            ("assert V == 1\nassert False", "drifted/crash"),
            ("def check(ok): assert ok\ncheck(V == 1)\ncheck(False)", "drifted/crash"),
            ("raise ValueError(f'bad record at {V:#x}')", "drifted/crash"),
            ("raise ValueError(f\"no such kind. Did you mean: '{V}'?\")", "drifted/crash"),
            ("raise SystemExit(f'{V} rows are late')", "drifted/raw-output"),
            ("try: {}[V]\nexcept KeyError as error: raise OSError from error", "drifted/raw-output"),
            ("import sys\nprint(f'  File \"rows.csv\", line {V}', file=sys.stderr)", "drifted/raw-output"),
            ("class A:\n    def __del__(self): {}[V]\nA()", "drifted/raw-output"),
            ("import threading\nthreading.Thread(target=lambda: {1: 1}[V]).start()", "drifted/crash"),
            ("import sys\nprint('Fatal Python error: quoted', V, sep='\\n', file=sys.stderr)", "drifted/raw-output"),
            (tests, "drifted/raw-output"),
            ("import os\nprint(1, flush=True)\nos.abort() if V == 1 else os.kill(os.getpid(), 15)", "drifted/crash"),
            ("import warnings\nprint(1)\nwarnings.warn(f'old\\nby {V}')", "reproduced"),
            ("raise ValueError(object())", "reproduced"),
            ("raise ValueError('/srv/jobs/case.py')", "reproduced"),
            ("exec('assert V != 1\\nassert V != 2')", "drifted/crash"),
            ("compile('\\n' * V + '1 +', 'rule.txt', 'exec')", "drifted/crash"),
        ],
    );
    let Some(python) = python("3.12.14") else { return };
    let group = "raise ExceptionGroup('all', [OSError(), KeyError(V)])";
    let after_progress = format!("import sys\nresult(0)\nsys.stderr.write('50%\\r')\n{group}");
    assert_changes(&python, &[(group, "drifted/crash"), (&after_progress, "drifted/crash")]);
}

#[test]
fn one_crash_reproduces_however_python_draws_it() {
    let scripts = fs::read_to_string(fixture("corpus/crashes.txt")).unwrap();
    for (then, now) in [("3.8.20", "3.15.1"), ("3.15.1", "3.8.20"), ("3.10.22", "3.13.16"), ("3.12.14", "3.14.8")] {
        let (Some(then), Some(now)) = (python(then), python(now)) else { return };
        let records = scripts.split("\n\n").map(|source| record(source, source, recorded_on(&then, source)));
        let folder = tempdir().unwrap();
        let run = verify_on(&now, save(&folder, "a.jsonl", &records.collect::<Vec<_>>())).run();
        let differing: Vec<_> = run.results().into_iter().filter(|it| it["verdict"] != "reproduced").collect();
        let shown: Vec<_> = differing.iter().map(|it| (&it["id"], &it["differences"])).collect();
        assert!(shown.is_empty(), "on {now:?}: {shown:#?}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_difference_after_a_refusal_that_the_script_caught_is_not_drift() {
    let source = "import subprocess, sys\ntry: print(subprocess.call([sys.executable, '-c', '']))\nexcept OSError: print('no')\n";
    let folder = tempdir().unwrap();
    let cases = save(&folder, "a.jsonl", &[record("A", source, recorded_on(&PYTHON, source))]);
    assert_eq!(verify(&cases).run().verdicts(), ["aborted/sandbox"]);
    verify(&cases).arg("--no-sandbox").run().exits(0);
}

/// Accepts what each script does while `TEXT` is `old`, and gives a way to run them with another text.
fn accepting(folder: &Path, scripts: &[&str]) -> impl Fn(&str) -> Run {
    let (text, baseline) = (folder.join("text"), folder.join("b.json"));
    let silent = json!({"exit_code": 0, "stdout": "", "stderr": ""});
    let source = |body| format!("{RESULT}import os, sys, time\nTEXT = open({text:?}).read()\n{body}\n");
    let records: Vec<_> = scripts.iter().map(|body| record(body, &source(body), silent.clone())).collect();
    let cases = save(folder, "a.jsonl", &records);
    let run = move |content: &str, flags: &[&str]| {
        fs::write(&text, content).unwrap();
        verify(&cases).arg("--allow-read").arg(&text).arg("--baseline").arg(&baseline).args(flags).run()
    };
    run("old", &["--update-baseline"]).exits(0);
    move |content| run(content, &[])
}

#[test]
fn a_baseline_accepts_what_varies_and_no_change_around_it() {
    let folder = tempdir().unwrap();
    let scripts = [
        "print('at', time.time())\nprint('total', TEXT)",
        "print(time.ctime(), TEXT, file=sys.stderr)",
        "print({'a', 'b', 'c', TEXT})",
        "print(os.urandom(9))\nprint(TEXT)",
        "if hash('a') % 2: raise ValueError(TEXT)",
        "raise ValueError(os.urandom(8).hex(), TEXT)",
        "sys.exit(TEXT)",
        "print(f'run_{time.time_ns()}_{TEXT}.log')",
        "for _ in range(os.urandom(1)[0] + 1): print('retry', time.time())\nif TEXT == 'new': print('lost')",
        "print({key: value for key, value in {*zip('abcd', 'wxyz' if TEXT == 'old' else 'zyxw')}})",
        "print('.' * os.urandom(1)[0], ' x' * os.urandom(1)[0], 'total', TEXT)",
        "raise ValueError(f'bad record at {ord(TEXT[0]):#x}')",
    ];
    let run = accepting(folder.path(), &scripts);
    run("old").exits(0);
    assert_eq!(run("new").field("accepted"), [false; 12]);
}

/// Copies a stored baseline of `endings.jsonl` to `folder`, and gives a way to run those cases with some text.
fn with_stored_baseline(folder: &Path, name: &str) -> Option<impl Fn(&str, &[&str]) -> Run> {
    let (python, folder, baseline) = (python("3.12.14")?, folder.to_owned(), folder.join("b.json"));
    fs::copy(fixture(name), &baseline).unwrap();
    Some(move |text: &str, flags: &[&str]| {
        fs::write(folder.join("setting.py"), format!("TEXT = '{text}'")).unwrap();
        let mut command = verify_on(&python, fixture("stored/endings.jsonl"));
        command.arg("--project").arg(&folder).arg("--baseline").arg(&baseline).args(flags).run()
    })
}

#[test]
fn an_entry_of_format_1_accepts_what_it_did_until_an_update_makes_it_exact() {
    let folder = tempdir().unwrap();
    let Some(run) = with_stored_baseline(folder.path(), "stored/endings-baseline-v1.json") else { return };
    // That release saw the change only in the last two.
    assert_eq!(run("new", &[]).field("accepted"), [true, true, true, true, true, false, false]);
    run("old", &["--update-baseline"]).exits(0);
    let updated = fs::read_to_string(folder.path().join("b.json")).unwrap();
    assert!(updated.matches("reviewed").count() == 7 && !updated.contains("inexact"), "{updated}");
    assert_eq!(run("new", &[]).field("accepted"), [false; 7]);
}

#[test]
fn the_stored_baseline_of_format_2_accepts_exactly_what_was_reviewed() {
    let folder = tempdir().unwrap();
    let Some(run) = with_stored_baseline(folder.path(), "stored/endings-baseline-v2.json") else { return };
    assert_eq!(run("old", &[]).exits(0).field("baseline_note"), ["reviewed"; 7]);
    assert_eq!(run("new", &[]).field("accepted"), [false; 7]);
}

#[test]
fn compare_sees_a_changed_exit_text() {
    let folder = tempdir().unwrap();
    let run = accepting(folder.path(), &["sys.exit(TEXT)"]);
    for name in ["old", "new"] {
        fs::write(folder.path().join(name), run(name).out).unwrap();
    }
    let compare = |new| failmap("compare").current_dir(&folder).args(["old", new]).run().code;
    assert_eq!([compare("old"), compare("new")], [0, 1]);
}

#[test]
fn a_last_day_counts_however_its_field_is_spelt() {
    let folder = tempdir().unwrap();
    let run = accepting(folder.path(), &["print(TEXT)"]);
    let path = folder.path().join("b.json");
    let written = fs::read_to_string(&path).unwrap();
    for (field, code) in [
        (r#""Expires": "2001-01-01""#, 1),
        (r#""expiry_date": "2001-01-01""#, 1),
        (r#""exprires": "2999-01-01""#, 0),
        (r#""expire": "1 Jan 2001""#, 2),
    ] {
        fs::write(&path, written.replace(r#""verdict""#, &format!(r#"{field}, "verdict""#))).unwrap();
        assert!(run("old").exits(code).err.contains("`expires`"), "{field}");
    }
}
