//! `failmap verify`: digest, run, compare.

use std::process::Command;

use serde_json::{Value, json};
use tempfile::tempdir;

use crate::support::*;

fn verify_records(records: &[Value], flags: &[&str]) -> Run {
    let folder = tempdir().unwrap();
    verify(save(&folder, "cases.jsonl", records)).args(flags).run()
}

fn verify_human(records: &[Value], flags: &[&str]) -> Run {
    let folder = tempdir().unwrap();
    failmap("verify").arg(save(&folder, "cases.jsonl", records)).arg("--python").arg(&*PYTHON).args(flags).run()
}

fn recorded_here(id: &str, source: &str) -> Value {
    record(id, source, recorded_on(&PYTHON, source))
}

#[track_caller]
fn assert_all(run: &Run, verdict: &str) {
    let results = run.results();
    let others: Vec<_> = results.iter().filter(|result| result["verdict"] != verdict).collect();
    assert!(!results.is_empty() && others.is_empty(), "{others:#?}");
}

#[test]
fn the_readmes_first_command_passes() {
    let run = failmap("verify").arg(fixture("cases")).run().exits(0);
    assert!(run.out.contains("as recorded") && run.out.contains("ran on"), "{}", run.out);
}

#[test]
fn the_sample_cases_reproduce_on_the_oldest_and_newest_python() {
    for python in ["3.8.20", "3.15.1"].into_iter().filter_map(python) {
        assert_all(&verify_on(&python, fixture("cases")).run().exits(0), "reproduced");
    }
}

#[test]
fn scripts_behave_as_under_plain_python_even_if_the_caller_ignores_signals() {
    let Some(python) = python("3.12.14") else { return };
    let mut command = Command::new("sh");
    command.args([
        "-c",
        r#"trap '' INT CHLD; umask 077; exec "$0" "$@" 7</dev/null"#,
        BINARY,
        "verify",
        "--format",
        "json",
    ]);
    assert_all(&command.arg(fixture("corpus/fidelity.jsonl")).arg("--python").arg(python).run().exits(0), "reproduced");
}

#[test]
fn values_that_json_libraries_misread_reproduce() {
    let Some(python) = python("3.12.14") else { return };
    assert_all(&verify_on(&python, fixture("corpus/values.jsonl")).arg("--strict").run().exits(0), "reproduced");
}

#[test]
fn the_slightest_change_to_a_recording_is_drift() {
    assert_all(&verify(fixture("corpus/tampered.jsonl")).run().exits(1), "drifted");
}

#[test]
fn a_source_that_fails_its_digest_is_never_run() {
    let folder = tempdir().unwrap();
    let trace = folder.path().join("ran");
    let mut case = record("A", &format!("open({trace:?}, 'w')\n"), json!({"exit_code": 0, "stdout": ""}));
    let digest = case["implementations"]["broken"]["sha256"].as_str().unwrap().to_owned();
    let genuine = case.clone();
    case["implementations"]["broken"]["sha256"] = json!("0".repeat(64));

    let run = verify_human(&[case], &["--no-sandbox"]).exits(1);
    assert!(
        run.out.contains("CORRUPT") && run.out.contains(&digest) && run.out.contains(&"0".repeat(64)),
        "{}",
        run.out
    );
    assert!(!trace.exists());
    verify_records(&[genuine], &["--no-sandbox"]).exits(0);
    assert!(trace.exists());
}

#[test]
fn a_difference_names_check_field_and_both_values() {
    let run = verify_records(&[passing("A", "def solve(): return 1.0")], &[]).exits(1);
    assert_eq!(run.verdicts(), ["drifted/observations"]);
    let expected = json!([{"check": "only", "field": "actual", "recorded": "true", "observed": "1.0"}]);
    assert_eq!(run.results()[0]["differences"], expected);
    assert_eq!(run.results()[0]["engine"], "fresh");
}

#[test]
fn a_changed_exit_code_alone_is_drift() {
    let mut case = passing("A", "def solve(): return True");
    case["verification"]["broken"]["exit_code"] = json!(1);
    assert_eq!(verify_records(&[case], &[]).exits(1).verdicts(), ["drifted/exit-code"]);
}

#[test]
fn a_crash_with_the_recorded_exit_code_names_its_exception_and_line() {
    let run = verify_records(&[record("A", &script("def solve():\n    return 1 // 0"), claimed(false))], &[]).exits(1);
    assert_eq!(run.verdicts(), ["drifted/crash"]);
    let crash = &run.results()[0]["crash"];
    assert_eq!((&crash["exception"], &crash["line"]), (&json!("ZeroDivisionError"), &json!(3)));
}

#[test]
fn a_recording_without_a_result_is_judged_by_stdout_exit_code_and_exception() {
    let source = "print('a')\nint('x')\n";
    let recording = recorded_on(&PYTHON, source);
    let changed = ["print('b')\nint('x')\n", "print('a')\nint(None)\n", "print('a')\nraise SystemExit(1)\n"];
    let cases: Vec<_> =
        [source].iter().chain(&changed).map(|source| record(source, source, recording.clone())).collect();
    let verdicts = verify_records(&cases, &[]).exits(1).verdicts();
    assert_eq!(verdicts, ["reproduced", "drifted/raw-output", "drifted/crash", "drifted/crash"]);
    verify_records(&cases[..1], &["--strict"]).exits(0);
}

#[test]
fn no_other_text_on_stderr_hides_a_changed_exception() {
    let caught = "try: 1 / 0\nexcept Exception: text = traceback.format_exc()";
    let endings = [
        format!("{caught}\nraise E('failed:\\n' + text)"),
        format!("{caught}\nraise E(text.strip())"),
        format!("{}\nraise E('failed:\\n' + text)", caught.replace("1 / 0", "raise KeyError from OSError('b')")),
        "raise E('at:\\n' + ''.join(traceback.format_stack()))".to_owned(),
        "print('Exception in thread worker: retrying', file=sys.stderr)\nraise E".to_owned(),
    ];
    for ending in endings {
        let [same, changed] = ["ValueError", "TypeError"]
            .map(|name| format!("import sys, traceback\nE = {name}\nprint('a')\n{ending}\n"));
        let recording = recorded_on(&PYTHON, &same);
        let run = verify_records(&[record("A", &same, recording.clone()), record("B", &changed, recording)], &[]);
        assert_eq!(run.verdicts(), ["reproduced", "drifted/crash"], "{ending}");
    }
}

#[test]
fn a_recording_that_contradicts_itself_shows_all_three_values() {
    let mut case = passing("A", "def solve(): return 2");
    case["verification"]["broken"]["observations"][0]["actual"] = json!(3);
    let run = verify_records(&[case], &[]).exits(1);
    assert_eq!(run.verdicts(), ["corrupt/contradiction"]);
    let expected =
        json!([{"check": "only", "field": "actual", "recorded": "true", "recorded_copy": "3", "observed": "2"}]);
    assert_eq!(run.results()[0]["differences"], expected);
}

#[test]
fn a_record_saved_again_by_javascript_reproduces() {
    let mut case = recorded_here("A", &script("def solve(): return [2.0, 10**30 + 1, float('inf')]"));
    let check = json!({"check": "only", "actual": [2, 1e30, null], "expected": true, "passed": false});
    case["verification"]["broken"]["observations"] = json!([check]);
    verify_records(&[case], &[]).exits(0);
}

#[test]
fn checks_of_an_unknown_shape_are_compared_whole() {
    let source =
        |got| format!("print('{{\"observations\": [{{\"got\": {got}, \"passed\": true}}], \"passed\": true}}')\n");
    let cases = [1, 2].map(|got| record(&got.to_string(), &source(got), recorded_on(&PYTHON, &source(1))));
    assert_eq!(verify_records(&cases, &[]).verdicts(), ["reproduced", "drifted/observations"]);
}

#[test]
fn changed_raw_output_is_a_note_unless_strict() {
    let cases = [
        passing("out", "def solve(): print('debug'); return True"),
        passing("err", "import warnings\ndef solve(): warnings.warn('old'); return True"),
    ];
    let results = verify_records(&cases, &[]).exits(0).results();
    assert!(results[0]["notes"][0].as_str().unwrap().starts_with("stdout changed"));
    assert_eq!(results[1]["notes"], json!(["stderr changed: case.py:3: UserWarning: old"]));
    assert_eq!(results[1]["warnings"], json!(["UserWarning: old"]));
    assert_eq!(verify_records(&cases, &["--strict"]).exits(1).verdicts(), ["drifted/raw-output"; 2]);
}

#[test]
fn both_pipes_are_drained_while_the_script_runs() {
    let body = "import sys\ndef solve(): sys.stderr.write('e' * 900_000); print('x' * 2_000_000); return True";
    verify_records(&[recorded_here("A", &script(body))], &["--strict"]).exits(0);
}

#[test]
fn results_keep_input_order_when_the_first_is_slowest() {
    // The first script waits for a file that the last one makes.
    let folder = tempdir().unwrap();
    let signal = folder.path().join("last has run");
    let act = |index| match index {
        0 => format!("while not os.path.exists({signal:?}): time.sleep(0.01)"),
        11 => format!("open({signal:?}, 'w').close()"),
        _ => "pass".to_owned(),
    };
    let case = |index: usize| {
        passing(&index.to_string(), &format!("import os, time\n{}\ndef solve(): return True", act(index)))
    };
    let flags = ["-j", "4", "--no-sandbox", "--timeout", "600"];
    let results = verify_records(&(0..12).map(case).collect::<Vec<_>>(), &flags).exits(0).results();
    assert!(
        results.iter().enumerate().all(|(index, result)| result["id"] == json!(index.to_string()))
            && results.len() == 12
    );
}

/// Sixteen jobs on one core: each needs a fifth of its timeout in CPU time, and gets a sixteenth.
#[cfg(target_os = "linux")]
#[test]
fn a_script_that_was_starved_of_cpu_is_not_timed_out() {
    let body = "import time\ndef solve():\n    while time.process_time() < 0.1: pass\n    return True";
    let cases: Vec<_> = (0..16).map(|index| passing(&index.to_string(), body)).collect();
    let folder = tempdir().unwrap();
    let pin =
        "import os, sys; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); os.execv(sys.argv[1], sys.argv[1:])";
    let mut command = Command::new(&*PYTHON);
    command.args([
        "-c",
        pin,
        BINARY,
        "verify",
        "--format",
        "json",
        "-j",
        "16",
        "--timeout",
        "0.5",
        "--engine",
        "fresh",
    ]);
    assert_all(&command.arg(save(&folder, "a.jsonl", &cases)).arg("--python").arg(&*PYTHON).run(), "reproduced");
}

#[test]
fn a_stage_without_a_recording_is_a_finding() {
    assert_eq!(verify_records(&[record("A", "pass\n", Value::Null)], &[]).exits(1).verdicts(), ["unrecorded"]);
}

#[test]
fn a_bad_record_does_not_stop_the_others() {
    let good = passing("A", "def solve(): return True");
    let run = verify_records(&[json!({"id": "B"}), good], &[]).exits(2);
    assert_eq!(run.verdicts(), ["reproduced"]);
    assert_eq!(run.report()["problems"][0]["line"], 1);
}

#[test]
fn nothing_to_verify_is_never_a_pass() {
    let mut case = passing("A", "def solve(): return True");
    case["member_only"] = json!({"stages": ["fixed"]});
    let cases = [case];
    for flags in
        [&["--id", "B"][..], &["--stage", "fixed"], &["--expect-records", "2"], &["--timeout", "0"], &["-j", "0"]]
    {
        verify_records(&cases, flags).exits(2);
    }
    assert_eq!(verify_records(&cases, &["--expect-records", "1"]).exits(0).report()["summary"]["withheld"], 1);
    let empty = tempdir().unwrap();
    verify(empty.path()).run().exits(2);
    verify(empty.path().join("missing.json")).run().exits(2);
}

#[test]
fn a_python_that_is_missing_or_is_no_python_is_exit_3() {
    for python in ["/nowhere/python9", "true", "false"] {
        let run = verify_on(python.as_ref(), fixture("cases")).run().exits(3);
        assert!(run.err.contains(python), "{}", run.err);
    }
}

#[test]
fn a_shim_is_asked_once_and_its_python_is_used_directly() {
    use std::os::unix::fs::PermissionsExt;
    let folder = tempdir().unwrap();
    let (shim, calls) = (folder.path().join("shim"), folder.path().join("calls"));
    std::fs::write(&shim, format!("#!/bin/sh\necho call >> {calls:?}\nexec {:?} \"$@\"\n", *PYTHON)).unwrap();
    std::fs::set_permissions(&shim, std::fs::Permissions::from_mode(0o755)).unwrap();
    let run = verify_on(&shim, fixture("cases")).run().exits(0);
    assert_eq!(run.report()["interpreters"][0]["path"], json!(*PYTHON));
    assert_eq!(std::fs::read_to_string(calls).unwrap(), "call\n");
}

#[test]
fn the_rerun_command_selects_exactly_its_stage_whatever_the_id() {
    let ids = ["-a*[b] '$(x)'\n\u{202e}", "-aZ[b] '$(x)'\n\u{202e}"];
    let folder = tempdir().unwrap();
    let path = save(&folder, "my cases.jsonl", &ids.map(|id| passing(id, "def solve(): return 2")));
    let results = verify(path).args(["--timeout", "9"]).run().exits(1).results();
    let rerun = results[0]["context"]["rerun"].as_str().unwrap();
    assert!(rerun.ends_with("--timeout 9"), "{rerun}");
    let run = Command::new("sh").arg("-c").arg(rerun.replacen("failmap", BINARY, 1) + " --format json").run().exits(1);
    assert_eq!(
        run.results().iter().map(|result| result["id"].as_str().unwrap().to_owned()).collect::<Vec<_>>(),
        ids[..1]
    );
}
