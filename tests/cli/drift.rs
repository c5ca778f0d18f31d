//! `failmap drift`: the version and the line at which a result changes, and chance told from drift.

mod built_environments;
mod causes;
mod environments;
mod finding_pythons;
mod labelled;
mod own_code;

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{
    Finish, PYTHON, claimed, failmap, fixture, passing, python, record, recorded_on, save, script, skip, verify,
    verify_on,
};

const UPGRADE: [&str; 4] = ["3.11.17", "3.12.14", "3.13.16", "3.14.8"];
const DIMES: &str = "def solve():\n    total = sum([0.1] * 10)\n    return total == 1";

fn drift(cases: impl AsRef<Path>, versions: &[&str]) -> Option<Command> {
    let mut command = failmap("drift");
    command.arg(cases.as_ref());
    for version in versions {
        command.arg("--python").arg(python(version)?);
    }
    Some(command)
}

fn recorded_by(version: &str, mut record: Value) -> Value {
    record["provenance"] = json!({"python": version});
    record
}

/// The JSON report of one record that differs somewhere.
fn report_on(record: Value, versions: &[&str], flags: &[&str]) -> Option<Value> {
    let folder = tempfile::tempdir().unwrap();
    let mut command = drift(save(&folder, "cases.jsonl", &[record]), versions)?;
    Some(command.args(["--format", "json"]).args(flags).run().exits(1).report())
}

fn pick(entry: &Value, fields: &[&str]) -> Value {
    fields.iter().map(|field| entry[field].clone()).collect()
}

#[test]
fn an_upgrade_is_reported_by_cause() {
    let Some(mut command) = drift(fixture("drift/upgrade.jsonl"), &UPGRADE) else { return };
    let out = command.run().exits(1).out;
    assert!(out.starts_with("Causes"), "{out}");
    let mut rest = out.as_str();
    for expected in [
        "Causes, worst first",
        "1       2  3.13.16  3.14.8      pathlib.PurePath.suffix gives a different result",
        "2       2  3.12.14  3.13.16     module imghdr was removed in 3.13 (PEP 594)",
        "CAUSE 1",
        "print(repr(pathlib.PurePosixPath(",
        "3.13.16 prints: ''",
        "3.14.8 prints:  '.'",
        "see https://docs.python.org/3.14/library/pathlib.html#pathlib.PurePath.suffix",
        "see https://docs.python.org/3/whatsnew/3.14.html",
        "DRIFTED  UP-1 fixed",
        "same on 3.11.17-3.13.16; differs on 3.14.8",
        "suffix = PurePosixPath(name).suffix",
        "rerun: failmap verify ",
        "UP-1 broken, line 6",
        "CAUSE 2",
        "instead: Use filetype, puremagic or python-magic from PyPI.",
        "see https://peps.python.org/pep-0594/",
        "DRIFTED  UP-3 broken",
        "UP-4 broken, line 2",
        "1 failed as recorded and now passes",
        "DRIFTED  UP-2 broken",
        "New warnings",
        "on 3.13.16 in UP-5 broken",
        "Results by Python",
        "3.12.14 to 3.13.16  3 no longer reproduced",
    ] {
        rest = rest.split_once(expected).unwrap_or_else(|| panic!("no {expected:?} in its place:\n{out}")).1;
    }
}

#[test]
fn merged_shards_read_as_the_single_run_does() {
    let folder = tempfile::tempdir().unwrap();
    let command = || drift(fixture("drift/upgrade.jsonl"), &["3.12.14", "3.14.8"]);
    let Some(mut whole) = command() else { return };
    let mut merge = failmap("merge");
    for shard in [1, 2] {
        let report = folder.path().join(format!("{shard}.json"));
        command().unwrap().args(["--shard", &format!("{shard}/2"), "--report"]).arg(&report).run();
        merge.arg(report);
    }
    let timeless = |out: String| out.lines().filter(|line| !line.starts_with("started")).collect::<Vec<_>>().join("\n");
    assert_eq!(timeless(merge.run().exits(1).out), timeless(whole.run().exits(1).out));
}

#[test]
fn the_input_is_read_once_so_stdin_works() {
    let Some(mut command) = drift("-", &["3.12.14", "3.11.17"]) else { return };
    let input = passing("dimes", DIMES).to_string();
    let run = command.args(["--format", "json"]).run_with_stdin(input.as_bytes()).exits(1);
    assert_eq!(run.verdicts(), ["drifted/observations", "reproduced"]);
    assert_eq!(
        pick(&run.report()["drift"][0], &["good", "bad", "line", "expression", "good_value", "bad_value"]),
        json!(["3.12.14", "3.11.17", 3, "sum([0.1] * 10)", "1.0", "0.9999999999999999"])
    );
}

#[test]
fn every_change_is_listed_and_the_one_nearest_the_recording_comes_first() {
    let body = "import sys\ndef solve(): return sys.version_info[1] in (10, 11, 12, 14)";
    let versions = ["3.9.23", "3.10.22", "3.12.14", "3.13.16", "3.14.8"];
    let Some(report) = report_on(recorded_by("3.12.14", passing("x", body)), &versions, &[]) else { return };
    let entry = &report["drift"][0];
    let changes = [entry].into_iter().chain(entry["other_changes"].as_array().unwrap());
    assert_eq!(
        changes.map(|change| pick(change, &["good", "bad"])).collect::<Value>(),
        json!([["3.12.14", "3.13.16"], ["3.14.8", "3.13.16"], ["3.10.22", "3.9.23"]])
    );
}

#[test]
fn a_crash_is_explained_by_its_exception_and_line() {
    let case = passing("x", "import tomllib\ndef solve(): return True");
    let Some(report) = report_on(case, &["3.10.22", "3.11.17"], &[]) else { return };
    assert_eq!(
        pick(&report["drift"][0], &["line", "source", "bad_value"]),
        json!([2, "import tomllib", "raises ModuleNotFoundError: No module named 'tomllib'"])
    );
}

#[test]
fn a_removed_module_has_its_pep_and_replacement_though_no_python_reproduces() {
    let Some(report) = report_on(passing("x", "import uu\ndef solve(): return True"), &["3.13.16"], &[]) else {
        return;
    };
    assert_eq!(
        pick(&report["causes"][0], &["good", "links", "replacement"]),
        json!([null, ["https://peps.python.org/pep-0594/"], "Use base64."])
    );
}

#[test]
fn a_free_threaded_build_is_a_cause_only_where_it_differs_from_the_plain_one() {
    let sides = |body| {
        let report = report_on(passing("x", body), &["3.13.16", "3.14.8", "3.14.3t"], &["--no-explain"])?;
        Some(pick(&report["drift"][0], &["good", "bad", "other_changes"]))
    };
    let Some(on_both) = sides("import sys\ndef solve(): return sys.version_info < (3, 14)") else { return };
    assert_eq!(on_both, json!(["3.13.16", "3.14.8", []]));
    let on_one = sides("import sys\ndef solve(): return 't' not in sys.abiflags");
    assert_eq!(on_one.unwrap(), json!(["3.14.8", "3.14.3t", []]));
}

#[test]
fn no_explain_names_the_versions_and_no_line() {
    let Some(report) = report_on(passing("x", DIMES), &["3.11.17", "3.12.14"], &["--no-explain"]) else { return };
    assert_eq!(pick(&report["drift"][0], &["good", "bad", "line"]), json!(["3.12.14", "3.11.17", null]));
}

#[test]
fn a_stage_that_differs_where_it_was_recorded_blames_no_upgrade() {
    let folder = tempfile::tempdir().unwrap();
    let cases = save(&folder, "cases.jsonl", &[recorded_by("3.12.14", passing("x", "def solve(): return False"))]);
    let Some(mut command) = drift(&cases, &["3.12.14", "3.13.16"]) else { return };
    let out = command.run().exits(1).out;
    assert!(out.contains("Differs on the version that recorded it") && !out.contains("at each upgrade"), "{out}");
    let report = command.args(["--format", "json"]).run().report();
    assert_eq!(
        pick(&report["drift"][0], &["good", "bad", "line", "differs_on_recorded_version"]),
        json!([null, "3.12.14", null, true])
    );
}

#[test]
fn both_commands_say_when_the_recording_version_was_not_run() {
    let folder = tempfile::tempdir().unwrap();
    let cases = save(&folder, "cases.jsonl", &[recorded_by("3.12.14", passing("x", DIMES))]);
    let (Some(mut without), Some(mut with)) = (drift(&cases, &["3.11.17", "3.13.16"]), drift(&cases, &UPGRADE)) else {
        return;
    };
    let statement = "3.12.14, was not run";
    assert!(without.run().exits(1).out.contains(statement));
    assert!(verify_on(&python("3.11.17").unwrap(), &cases).run().exits(1).out.contains(statement));
    assert!(!with.run().exits(1).out.contains("was not run"));
}

#[test]
fn pypy_stands_apart_from_the_order_of_cpython() {
    if Command::new("pypy3").arg("--version").output().is_err() {
        return skip("pypy3");
    }
    let case = passing("x", "def solve():\n    return list(set([3, 1, 2])) == [1, 2, 3]");
    let Some(report) = report_on(case, &["3.8.20", "3.15.1"], &["--python", "pypy3"]) else { return };
    let (entry, last) = (&report["drift"][0], &report["interpreters"][2]);
    assert_eq!(last["implementation"], "PyPy");
    assert_eq!(
        pick(entry, &["bad", "line", "good_value", "other_changes"]),
        json!([last["label"], 3, "[1, 2, 3]", []])
    );
}

#[test]
fn stages_with_no_claim_about_drift_are_shown_too() {
    let folder = tempfile::tempdir().unwrap();
    let mut corrupt = passing("tampered", "def solve(): return True");
    corrupt["implementations"]["broken"]["sha256"] = json!("0".repeat(64));
    let flaky = passing("dice", "import random\ndef solve(): return random.random()");
    let aborted = passing("chatty", "def solve():\n    while True: print('x' * 100000)");
    let Some(mut command) = drift(save(&folder, "cases.jsonl", &[corrupt, flaky, aborted]), &UPGRADE[..2]) else {
        return;
    };
    let out = command.run().exits(1).out;
    for heading in ["CORRUPT  tampered broken", "FLAKY  dice broken", "ABORTED  chatty broken"] {
        assert_eq!(out.matches(heading).count(), 1, "{heading}\n{out}");
    }
    assert_eq!(command.args(["--format", "json"]).run().report()["drift"], json!([]));
}

#[test]
fn what_a_baseline_accepts_stays_in_the_table() {
    let folder = tempfile::tempdir().unwrap();
    let command = || drift(save(&folder, "cases.jsonl", &[passing("dimes", DIMES)]), &UPGRADE[..2]);
    let Some(mut update) = command() else { return };
    let baseline = folder.path().join("baseline.json");
    update.arg("--baseline").arg(&baseline).arg("--update-baseline").run().exits(0);
    let out = command().unwrap().arg("--baseline").arg(&baseline).run().exits(0).out;
    assert!(out.contains("Accepted by the baseline (1 stage)") && !out.contains("DRIFTED"), "{out}");
    assert!(out.lines().any(|line| line.split_whitespace().eq(["dimes", "broken", "a", "."])), "{out}");
}

#[test]
fn a_traced_script_is_confined_and_its_text_stays_text() {
    let folder = tempfile::tempdir().unwrap();
    let outside = folder.path().join("outside");
    // Only a traced run tries the write, so the verdict owes nothing to the refusal.
    let body = format!(
        "import builtins\ntry:\n    hasattr(builtins, '_failmap_') and open({outside:?}, 'w')\n\
         except OSError:\n    pass\n\
         def solve(): return len('\\x1b[2J' + str(sum([0.1] * 10))) == 7  # \x1b[2J ##[error]"
    );
    let Some(mut command) = drift(save(&folder, "cases.jsonl", &[passing("x", &body)]), &UPGRADE[..2]) else { return };
    let out = command.env("CLICOLOR_FORCE", "1").run().exits(1).out;
    assert!(out.contains("0.9999999999999999") && !out.contains("\x1b[2J") && !out.contains("##["), "{out}");
    assert!(!outside.exists());
    command.arg("--no-sandbox").run().exits(1);
    assert!(outside.exists());
}

#[test]
fn chance_is_flaky_and_what_differs_every_time_is_shown_apart() {
    let folder = tempfile::tempdir().unwrap();
    let source = |varying| {
        format!(
            "import json, random\nchecks = [dict(check=label, actual=value, expected=0, passed=False)\n\
             for label, value in [('varies', {varying}), ('steady', 2)]]\n\
             print(json.dumps({{'observations': checks, 'passed': False}}))\n"
        )
    };
    let recording = recorded_on(&PYTHON, &source("1").replace("'steady', 2", "'steady', 3"));
    let records =
        ["random.random()", "list(set('abcdefgh'))"].map(|value| record(value, &source(value), recording.clone()));
    let run = verify(save(&folder, "cases.jsonl", &records)).run().exits(1);
    assert_eq!(run.verdicts(), ["flaky/unstable", "flaky/hash-order"]);
    for result in run.results() {
        assert_eq!(result["varying"], json!(["varies"]));
        let checks: Value = result["differences"].as_array().unwrap().iter().map(|one| one["check"].clone()).collect();
        assert_eq!(checks, json!(["steady"]));
    }
}

#[test]
fn hash_order_is_not_taken_for_a_change_at_3_11() {
    let source = script("def solve(): return list(set('abcdefgh'))");
    let Some(recording) = python("3.11.17").map(|python| recorded_on(&python, &source)) else { return };
    let Some(report) = report_on(record("x", &source, recording), &["3.10.22", "3.11.17"], &[]) else { return };
    assert_eq!(pick(&report["results"][0], &["verdict", "reason"]), json!(["flaky", "hash-order"]));
    assert_eq!(report["drift"], json!([]));
}

#[test]
fn drift_in_a_stage_that_is_flaky_elsewhere_carries_a_warning_of_chance() {
    let body =
        "import random, sys\ndef solve(): return {11: random.random(), 12: True, 13: False}[sys.version_info[1]]";
    let Some(report) = report_on(recorded_by("3.12.14", passing("x", body)), &UPGRADE[..3], &[]) else { return };
    assert_eq!(
        pick(&report["drift"][0], &["bad", "notes"]),
        json!(["3.13.16", ["it is flaky on 3.11.17, so the recording may hold by chance"]])
    );
}

#[test]
fn repeat_exposes_hash_order_in_a_stage_that_matched() {
    let folder = tempfile::tempdir().unwrap();
    let lucky = script("def solve(): return list(set('abcdefgh'))");
    let records = [
        record("lucky", &lucky, recorded_on(&PYTHON, &lucky)),
        record("steady", &script("def solve(): return sorted(set('ab')) == ['a', 'b']"), claimed(true)),
    ];
    let cases = save(&folder, "cases.jsonl", &records);
    verify(&cases).run().exits(0);
    assert_eq!(verify(&cases).args(["--repeat", "8"]).run().exits(1).verdicts(), ["flaky/hash-order", "reproduced"]);
}
