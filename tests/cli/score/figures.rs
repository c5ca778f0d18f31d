//! pass@k, its interval, the reports, and the merging of shards.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::tempdir;

use super::{BROKEN, CHECKS, REPAIR, case, score, score_in};
use crate::support::{Finish, failmap, fixture, python_with_module, save};

#[test]
fn the_json_report_is_still_that_of_version_1() {
    let mut command = failmap("score");
    command.arg(fixture("cases")).arg("--samples").arg(fixture("repairs/samples.jsonl"));
    let report = command.args(["--k", "1,3,5", "--variants", "--format", "json"]).run().exits(0).report();
    let mut sample: Value = serde_json::from_slice(&std::fs::read(fixture("repairs/score.json")).unwrap()).unwrap();
    for task in sample["tasks"].as_array_mut().unwrap() {
        task["interpreter"] = report["tasks"][0]["interpreter"].clone();
    }
    sample["notes"] = json!([]);
    assert_holds(&report, &sample);
}

/// Asserts that `report` says all that `older` does. It may have further fields.
#[track_caller]
fn assert_holds(report: &Value, older: &Value) {
    match (report, older) {
        (_, Value::Object(fields)) => fields.iter().for_each(|(name, value)| assert_holds(&report[name], value)),
        (Value::Array(ours), Value::Array(theirs)) if ours.len() == theirs.len() => {
            ours.iter().zip(theirs).for_each(|(ours, theirs)| assert_holds(ours, theirs));
        }
        _ => assert_eq!(report, older),
    }
}

#[test]
fn pass_at_k_is_averaged_by_task_group_and_category() {
    let named = |id: &str, group: &str, category: &str| {
        let mut case = case(id, BROKEN, CHECKS);
        (case["evaluation_group"], case["category"]) = (json!(group), json!(category));
        case
    };
    let cases = [named("A", "g", "x"), named("B", "g", "x"), named("C", "h", "y"), named("unused", "i", "z")];
    let samples = [("C", BROKEN), ("A", REPAIR), ("B", REPAIR), ("A", BROKEN), ("B", REPAIR), ("C", BROKEN), ("C", "")];
    let report = score(&cases, &samples, &["--k", "1,2,3", "--format", "json"]).exits(0).report();

    let order: Vec<_> = report["samples"].as_array().unwrap().iter().map(|sample| &sample["task_id"]).collect();
    assert_eq!(order, samples.map(|(task, _)| task));
    assert_eq!(report["pass_at_k"], json!({"1": 0.5, "2": 2.0 / 3.0}));
    assert_eq!(report["pass_at_k_by_group"], json!({"1": 0.375, "2": 0.5}));
    assert_eq!(report["summary"], json!({"tasks": 3, "groups": 2, "samples": 7, "passed": 3, "unattempted": 1}));
    assert_eq!(report["categories"]["y"]["pass_at_k"], json!({"1": 0.0, "2": 0.0, "3": 0.0}));
    assert_eq!(report["omitted_k"], json!({"3": "2 of 3 tasks have fewer than 3 samples"}));

    let text = score(&cases, &samples, &["--k", "1,3"]).exits(0).out;
    assert!(text.contains("50.0%") && text.contains("37.5%") && text.contains("fewer than 3 samples"), "{text}");
    let selected = score(&cases, &samples, &["--category", "x", "--format", "json"]).exits(0).report();
    assert_eq!(selected["pass_at_k"], json!({"1": 0.75}));
}

/// Copies of one case, named `T0` and so on, with `size` of them in each group.
fn family(amount: usize, size: usize) -> Vec<Value> {
    let mut case = case("", BROKEN, CHECKS);
    let named = |number: usize| {
        (case["id"], case["evaluation_group"]) = (json!(format!("T{number}")), json!(format!("g{}", number / size)));
        case.clone()
    };
    (0..amount).map(named).collect()
}

#[test]
fn the_interval_counts_groups_and_the_summary_line_counts_cases_with_no_sample() {
    let ids = Vec::from_iter((0..10).map(|number| format!("T{number}")));
    let samples =
        Vec::from_iter(ids.iter().enumerate().map(|(at, id)| (id.as_str(), if at < 5 { REPAIR } else { "" })));
    for (size, interval) in [(1, "23.7-76.3%"), (5, "9.5-90.5%")] {
        let line = score(&family(12, size), &samples, &["-q"]).exits(0).out;
        assert!(
            line.contains(", 2 cases with no sample; ") && line.contains(&format!("50.0% (95% interval {interval})")),
            "{line}"
        );
    }
}

#[test]
fn reports_keep_hostile_text_as_text_and_replace_no_input() {
    let (folder, id) = (tempdir().unwrap(), "<script>|[a](http://x)`\u{1b}");
    let code = format!("{REPAIR}# </pre><script>alert(1)</script>\nx = 1");
    let samples = save(&folder, "samples.json", &[json!({"task_id": id, "completion": code})]);
    let command = |reports: &[&str]| {
        let mut command = score_in(&folder, &[case(id, BROKEN, CHECKS)]);
        command.current_dir(&folder).arg("--samples").arg(&samples).args(["--format", "json"]);
        command.args(reports.iter().flat_map(|name| ["--report", name])).run()
    };
    let run = command(&["s.json", "s.md", "s.html"]).exits(0);
    let [json, markdown, html] =
        ["s.json", "s.md", "s.html"].map(|name| fs::read_to_string(folder.path().join(name)).unwrap());
    assert_eq!(json, run.out);
    for text in [&markdown, &html] {
        assert!(
            text.contains("pass@1 100.0% (95% interval 20.7-100.0%)")
                && !text.replacen("<script>\n", "", 1).contains("<script")
                && !text.contains('\u{1b}'),
            "{text}"
        );
    }
    assert!(
        !markdown.contains("](")
            && markdown.lines().filter(|row| row.starts_with('|')).all(|row| row.matches('|').count() == 6)
    );
    assert!(html.contains("return sorted(items)"));
    assert!(command(&["samples.json"]).exits(2).err.contains("it is an input"));
    assert!(command(&["s.xml"]).exits(2).err.contains(".json, .md or .html"));
}

#[test]
fn merged_shards_give_the_report_of_the_whole_run() {
    let (folder, cases) = (tempdir().unwrap(), family(9, 1));
    let sample = |at: usize| json!({"task_id": format!("T{}", 7 - at % 8), "completion": if at.is_multiple_of(3) { REPAIR } else { BROKEN }, "at": at});
    let mut samples = Vec::from_iter((0..16).map(sample));
    let run = |samples: &[Value], flags: &str| {
        let mut command = score_in(&folder, &cases);
        command
            .current_dir(&folder)
            .arg("--samples")
            .arg(save(&folder, "s.jsonl", samples))
            .args(flags.split(' '))
            .run()
    };
    let merge = |words: &str| failmap("merge").current_dir(&folder).args(words.split(' ')).run();
    run(&samples, "--shard 2/2 --report other.json").exits(0);
    samples.push(json!({"task_id": "unknown", "completion": ""}));
    let mut whole = run(&samples, "--format json").exits(2).report();
    run(&samples, "--shard 1/2 --report 1.json").exits(2);
    let second = run(&samples, "--shard 2/2 --report 2.json --format json").exits(2).report();
    assert!((1..8).contains(&second["summary"]["tasks"].as_u64().unwrap()));
    // Only a shard takes the time to digest the recordings too.
    whole["run"]["input_sha256"] = second["run"]["input_sha256"].clone();
    let merged = merge("2.json 1.json --format json --report all.md").exits(2).report();
    assert!(merged["run"]["started"].is_string());
    whole["run"]["started"] = merged["run"]["started"].clone();
    assert_eq!(merged, whole);
    assert!(fs::read_to_string(folder.path().join("all.md")).unwrap().contains("no sample for T8"));

    let mut edited = second.clone();
    edited["samples"].as_array_mut().unwrap().remove(0);
    save(&folder, "edited.json", &[edited]);
    let of_verify = fixture("stored/report-v1.json");
    for (reports, why) in [
        ("1.json", "1 shard missing (2/2)"),
        ("1.json 1.json", "both are shard 1/2"),
        ("1.json other.json", "not the same samples"),
        ("1.json edited.json", "do not add up"),
        (&format!("1.json {}", of_verify.display()), "not a whole JSON report of `failmap score`"),
        ("1.json 2.json --baseline b.json", "a score has none"),
    ] {
        let run = merge(reports).exits(2);
        assert!(run.err.contains(why) && run.out.is_empty(), "{reports}: {}", run.err);
    }
}

#[test]
fn shards_from_different_environments_are_refused_and_a_baseline_in_the_settings_is_ignored() {
    let folder = tempdir().unwrap();
    let cases = save(&folder, "cases.jsonl", &family(2, 1));
    let samples = save(&folder, "samples.jsonl", &[json!({"task_id": "T0", "completion": REPAIR})]);
    let (python, module) = python_with_module(folder.path(), "rates", "");
    let run = |shard: &str, report: &str| {
        let mut command = failmap("score");
        command.current_dir(&folder).arg(&cases).arg("--samples").arg(&samples).arg("--python").arg(&python);
        command.args(["--shard", shard, "--report", report]).run().exits(0);
    };
    run("1/2", "1.json");
    run("2/2", "2.json");
    let installed = module.with_file_name("rates-2.0.dist-info");
    fs::create_dir(&installed).unwrap();
    fs::write(installed.join("METADATA"), "Name: rates\nVersion: 2.0\n").unwrap();
    run("2/2", "upgraded.json");

    fs::write(folder.path().join("failmap.toml"), "baseline = 'baseline.json'\n").unwrap();
    let merge = |second: &str| failmap("merge").current_dir(&folder).args(["1.json", second]).run();
    assert!(merge("2.json").exits(0).out.contains("1 of 1 sample passed"));
    let refused = merge("upgraded.json").exits(2);
    assert!(refused.err.contains("different packages") && refused.err.contains("rates"), "{}", refused.err);
}

#[test]
fn a_stored_report_of_version_1_opens_whole() {
    let stored = fs::read(fixture("repairs/score.json")).unwrap();
    let report =
        failmap("merge").arg(Path::new("-")).args(["--format", "json"]).run_with_stdin(&stored).exits(0).report();
    assert_holds(&report, &serde_json::from_slice(&stored).unwrap());
}
