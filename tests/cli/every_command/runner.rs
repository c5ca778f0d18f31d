//! What the runner does for `verify`, it does for every command.

use std::fs;

use serde_json::json;
use tempfile::tempdir;

use super::{failmap_in, giving};
use crate::support::{FORK_HOOK, Finish, ONLY_TRUE_WARM, fixture, passing, python_with_hook, save};

#[test]
fn record_and_the_library_redo_their_work_when_the_engines_disagree() {
    let folder = tempdir().unwrap();
    let python = python_with_hook(folder.path(), FORK_HOOK);
    let cases = save(&folder, "c.jsonl", &[passing("A", ONLY_TRUE_WARM)]);

    let run = failmap_in(&folder, "record c.jsonl --out new.jsonl --python").arg(&python).run().exits(0);
    assert_eq!(run.err.matches("engines disagree").count(), 1, "{}", run.err);
    let recorded: serde_json::Value =
        serde_json::from_slice(&fs::read(folder.path().join("new.jsonl")).unwrap()).unwrap();
    assert_eq!(recorded["verification"]["broken"]["passed"], false);

    let report = failmap::Verifier::new().python(python.to_str().unwrap()).verify(cases).unwrap();
    assert_eq!(report.results().iter().map(|one| one.verdict()).collect::<Vec<_>>(), [failmap::Verdict::Drifted]);
    assert!(report.warnings()[0].contains("engines disagree"));
}

/// Samples for `EX-1`: `sound` correct repairs, and then `unsound` that work only on a warm interpreter.
fn samples(sound: usize, unsound: usize) -> Vec<serde_json::Value> {
    let case: serde_json::Value = serde_json::from_slice(&fs::read(fixture("cases/EX-1.json")).unwrap()).unwrap();
    let repair = case["implementations"]["fixed"]["source"].as_str().unwrap();
    let only_warm = repair.replacen("def solve", "WARM = forked\ndef solve", 1);
    let completions = [vec![repair; sound], vec![&only_warm; unsound]].concat();
    completions.iter().map(|completion| json!({"task_id": "EX-1", "completion": completion})).collect()
}

#[test]
fn score_passes_no_sample_that_fails_on_a_fresh_interpreter() {
    let folder = tempdir().unwrap();
    let python = python_with_hook(folder.path(), FORK_HOOK);
    for (sound, unsound) in [(0, 1), (2, 4)] {
        save(&folder, "s.jsonl", &samples(sound, unsound));
        let mut command = failmap_in(&folder, "score --samples s.jsonl --format json -j 1 --python");
        let score = command.arg(&python).arg(fixture("cases/EX-1.json")).run().exits(0).report();
        assert_eq!([&score["summary"]["samples"], &score["summary"]["passed"]], [sound + unsound, sound]);
        assert!(score["notes"][0].as_str().unwrap().contains("engines disagree"));
    }
}

#[test]
fn a_stream_passes_no_first_sample_that_fails_on_a_fresh_interpreter() {
    let folder = tempdir().unwrap();
    let lines = fs::read(save(&folder, "s.jsonl", &samples(0, 3))).unwrap();
    let mut command = failmap_in(&folder, "score --stream -j 1 --python");
    command.arg(python_with_hook(folder.path(), FORK_HOOK)).arg(fixture("cases/EX-1.json"));
    let run = command.run_with_stdin(&lines).exits(3);
    assert!(run.out.is_empty() && run.err.contains("engines disagree"), "{run:?}");
}

#[test]
fn json_on_stdout_holds_no_ci_command() {
    let folder = tempdir().unwrap();
    let hostile = "##[error]x \u{202e}";
    save(
        &folder,
        "s.jsonl",
        &[json!({"task_id": "EX-1", "completion": format!("raise ValueError('{hostile}')\ndef solve(): 0")})],
    );
    let run =
        failmap_in(&folder, "score --samples s.jsonl --format json").arg(fixture("cases/EX-1.json")).run().exits(0);
    assert!(run.out.is_ascii() && !run.out.contains("##["), "{}", run.out);
    assert!(run.report()["samples"][0]["result"].as_str().unwrap().contains(hostile));
}

#[test]
fn every_command_warns_of_a_selector_that_matches_nothing() {
    let folder = tempdir().unwrap();
    save(&folder, "c.jsonl", &[giving("A", "True")]);
    for command in ["verify c.jsonl", "record c.jsonl --out new.jsonl", "list c.jsonl", "extract c.jsonl --out out"] {
        let run = failmap_in(&folder, &format!("{command} --id A --id typo")).run().exits(0);
        assert_eq!(run.err.matches("warning: --id `typo` matches nothing").count(), 1, "{command}: {}", run.err);
    }
}
