//! `compare` of two scores, and the warning about a file that holds the samples of several models.

use serde_json::{Value, json};
use tempfile::tempdir;

use super::{BROKEN, CHECKS, REPAIR, case, score_in, sorting};
use crate::compare::assert_keeps_fields;
use crate::support::{Finish, failmap, fixture, save};

#[test]
fn two_scores_are_compared_by_task_and_averaged_by_group() {
    let (folder, one) = (tempdir().unwrap(), case("", BROKEN, CHECKS));
    let cases = [("A", "x"), ("B", "x"), ("C", "y"), ("D", "z"), ("E", "z")].map(|(id, group)| {
        let mut case = one.clone();
        (case["id"], case["evaluation_group"]) = (json!(id), json!(group));
        case
    });
    // A capital letter is a sample that passes its task.
    for (name, samples) in [("old.json", "abCDdE"), ("new.json", "ABbcDDdd"), ("apart.json", "e")] {
        let sample = |letter: char| json!({"task_id": letter.to_ascii_uppercase(), "completion": if letter.is_uppercase() { REPAIR } else { "" }});
        let samples = save(&folder, "samples.jsonl", &samples.chars().map(sample).collect::<Vec<_>>());
        score_in(&folder, &cases)
            .current_dir(&folder)
            .arg("--samples")
            .arg(samples)
            .args(["--report", name])
            .run()
            .exits(0);
    }
    let compare = |words: &str| failmap("compare").current_dir(&folder).args(words.split(' ')).run();
    let report = compare("old.json new.json --format json --report both.md").exits(0).report();
    let told = ["won", "lost", "unchanged", "only_old", "groups"].map(|field| &report[field]);
    assert_eq!(json!(told), json!([["A", "B"], ["C"], 1, ["E"], 3]));
    // The groups go from 0, 1 and 0.5 to 0.75, 0 and 0.5.
    assert!((report["difference"].as_f64().unwrap() + 0.25 / 3.0).abs() < 1e-12, "{report}");
    let text = compare("old.json new.json").exits(0).out;
    let summary =
        "UNDECIDED  2 won, 1 lost, 1 unchanged; pass@1 50.0% to 41.7%, -8.3 points (95% interval -78.9 to +68.9";
    assert!(text.contains(summary) && text.contains("0 of 1  1 of 2"), "{text}");
    assert!(std::fs::read_to_string(folder.path().join("both.md")).unwrap().contains("Tasks lost"));

    assert!(compare("new.json apart.json").exits(2).err.contains("no task was scored in both"));
    let mixed = compare(&format!("{} new.json", fixture("stored/report-v1.json").display())).exits(2);
    assert!(mixed.err.contains("not a whole JSON report of `failmap score`"), "{}", mixed.err);
}

#[test]
fn a_released_score_can_be_compared() {
    let words = ["fixtures/repairs/score.json", "fixtures/repairs/score.json", "--format", "json"];
    let report = failmap("compare").current_dir(env!("CARGO_MANIFEST_DIR")).args(words).run().exits(0).report();
    assert_eq!([&report["unchanged"], &report["difference"]], [&json!(3), &json!(0.0)]);
    let sample = std::fs::read(fixture("stored/score-comparison-v1.json")).unwrap();
    assert_keeps_fields(&report, &serde_json::from_slice(&sample).unwrap());
}

#[test]
fn samples_that_name_several_models_get_a_warning() {
    let warnings = |fields: [Value; 2]| {
        let folder = tempdir().unwrap();
        let samples = fields.map(|mut sample| {
            (sample["task_id"], sample["completion"]) = (json!("T"), json!(""));
            sample
        });
        let mut command = score_in(&folder, &[sorting()]);
        let run =
            command.arg("--samples").arg(save(&folder, "s.jsonl", &samples)).args(["--format", "json"]).run().exits(0);
        assert_eq!(run.err.contains("mix"), run.report()["notes"] != json!([]));
        run.err
    };
    assert!(warnings([json!({"model": "big"}), json!({"model": "small"})]).contains("`model` is big, small"));
    assert!(warnings([1, 2].map(|step| json!({"meta": {"Checkpoint": step}}))).contains("`Checkpoint` is 1, 2"));
    assert_eq!(warnings(["a", "b"].map(|text| json!({"model": "big", "model_output": text}))), "");
}
