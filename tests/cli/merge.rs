//! `--shard` and `merge`.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tempfile::tempdir;

use crate::support::{Finish, Run, failmap, python, save, verify};
use crate::verify::{giving, read, read_json};

fn records() -> Vec<Value> {
    (0..12).map(|n| giving(&format!("case-{n}"), if n % 5 == 0 { "2" } else { "True" })).collect()
}

/// Runs one shard and returns its report, `name` beside `cases`.
fn shard(cases: &Path, part: &str, name: &str, options: &[&str]) -> PathBuf {
    let report = cases.with_file_name(name);
    verify(cases).args(["--shard", part]).args(options).arg("--report").arg(&report).run();
    report
}

fn merge(reports: &[&PathBuf]) -> Run {
    failmap("merge").args(reports).args(["--format", "json"]).run()
}

/// Without timings, and without the digest that only shards compute in full.
fn comparable(mut report: Value) -> Value {
    (report["run"]["input_sha256"], report["run"]["started"]) = (Value::Null, Value::Null);
    for result in report["results"].as_array_mut().unwrap() {
        (result["elapsed_ms"], result["engine"]) = (Value::Null, Value::Null);
    }
    report
}

#[test]
fn merged_shards_equal_a_single_run() {
    let folder = tempdir().unwrap();
    for (extra, exit) in [(giving("last", "True"), 1), (json!({"id": "no stages"}), 2)] {
        let cases = save(&folder, "cases.jsonl", &[records(), vec![extra]].concat());
        let [a, b, c] = ["1", "2", "3"].map(|n| shard(&cases, &format!("{n}/3"), &format!("{n}.json"), &[]));
        let single = verify(&cases).arg("--report").arg(folder.path().join("single.json")).run().exits(exit);
        let merged = merge(&[&c, &a, &b]).exits(exit);
        assert_eq!(comparable(merged.report()), comparable(single.report()));
    }
}

#[test]
fn an_empty_shard_is_fine() {
    let folder = tempdir().unwrap();
    let cases = save(&folder, "cases.jsonl", &[giving("only", "True")]);
    let [a, b] = ["1", "2"].map(|n| {
        let report = folder.path().join(format!("{n}.json"));
        verify(&cases).args(["--shard", &format!("{n}/2"), "--report"]).arg(&report).run().exits(0);
        report
    });
    assert_eq!(merge(&[&a, &b]).exits(0).verdicts(), ["reproduced"]);
}

#[test]
fn anything_but_the_whole_of_one_run_is_refused() {
    let folder = tempdir().unwrap();
    let cases = save(&folder, "cases.jsonl", &records());
    let (first, second) = (shard(&cases, "1/2", "1.json", &[]), shard(&cases, "2/2", "2.json", &[]));
    let refuses = |reports: &[&PathBuf], why: &str| {
        let run = merge(reports).exits(2);
        assert!(run.out.is_empty() && run.err.contains(why), "{why}: {run:?}");
    };
    refuses(&[&first], "missing (2/2)");
    refuses(&[&first, &second, &first], "both are shard 1/2");
    refuses(&[&first, &shard(&cases, "2/3", "other.json", &[])], "number of shards");
    refuses(&[&first, &shard(&cases, "2/2", "other.json", &["--strict"])], "options");
    refuses(&[&first, &cases], "not a JSON report");

    let edited = folder.path().join("edited.json");
    let text = read(&second);
    for (changed, why) in [
        (text.replace(r#""complete": true"#, r#""complete": false"#), "incomplete"),
        (text.replace(r#""format_version": 1"#, r#""format_version": 2"#), "format version 2"),
        (text.replacen(r#""verdict":"reproduced""#, r#""verdict":"flaky""#, 1), "do not add up"),
        (text[..text.len() - 40].to_owned(), "cut short"),
    ] {
        std::fs::write(&edited, changed).unwrap();
        refuses(&[&first, &edited], why);
    }

    let mut changed = records();
    changed[3] = giving("case-3", "not False");
    refuses(&[&first, &shard(&save(&folder, "cases.jsonl", &changed), "2/2", "other.json", &[])], "input");
}

#[test]
fn shards_must_share_a_python_version_but_not_its_path() {
    let (Some(old), Some(new)) = (python("3.8.20"), python("3.12.14")) else { return };
    let folder = tempdir().unwrap();
    let cases = save(&folder, "cases.jsonl", &records());
    let on = |python: &Path, part: &str, name: &str| {
        let report = folder.path().join(name);
        crate::support::verify_on(python, &cases).args(["--shard", part, "--report"]).arg(&report).run();
        report
    };
    let first = on(&new, "1/2", "1.json");
    merge(&[&first, &on(&new.with_file_name("python3.12"), "2/2", "2.json")]).exits(1);
    assert!(merge(&[&first, &on(&old, "2/2", "2.json")]).exits(2).err.contains("not the same Python"));
}

#[test]
fn merge_can_write_the_baseline_for_all_shards() {
    let folder = tempdir().unwrap();
    let (cases, baseline) = (save(&folder, "cases.jsonl", &records()), folder.path().join("baseline.json"));
    let reports = [shard(&cases, "1/2", "1.json", &[]), shard(&cases, "2/2", "2.json", &[])];
    failmap("merge").args(&reports).arg("--baseline").arg(&baseline).arg("--update-baseline").run().exits(0);
    assert_eq!(read_json(&baseline)["accepted"].as_array().unwrap().len(), 3);

    let gated = ["--baseline", baseline.to_str().unwrap()];
    let (first, second) = (shard(&cases, "1/2", "a.json", &gated), shard(&cases, "2/2", "b.json", &gated));
    assert_eq!(merge(&[&first, &second]).exits(0).report()["summary"]["accepted"], 3);
    assert!(merge(&[&first, &reports[1]]).exits(2).err.contains("not the same baseline"));
}
