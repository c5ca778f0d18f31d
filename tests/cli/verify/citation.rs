//! What it takes to cite a run, and to see a small difference.

use std::path::Path;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::tempdir;

use super::{changed, giving, long_number, python_says, read, read_json, verify_for_people};
use crate::support::{Finish, failmap, fixture, record, save, verify};

fn sha256sum(path: &Path) -> String {
    hex::encode(Sha256::digest(std::fs::read(path).unwrap()))
}

#[test]
fn every_format_can_be_cited_and_a_baseline_has_no_time_or_path() {
    let folder = tempdir().unwrap();
    let file = |name: &str| folder.path().join(name);
    let records = [giving("steady", "True"), giving("moved", "2")];
    let cases = save(&folder, "cases.jsonl", &records);
    let mut command = verify_for_people(&cases);
    let names = ["r.json", "r.md", "r.xml", "r.html"];
    command.args(names.map(|name| format!("--report={}", file(name).display())));
    let run = command.arg("-v").arg("--baseline").arg(file("baseline.json")).arg("--update-baseline").run().exits(0);

    let report = read_json(file("r.json"));
    assert_eq!(report["inputs"], json!([{"file": cases, "sha256": sha256sum(&cases)}]));
    let started = report["run"]["started"].as_str().unwrap();
    let age = format!(
        "import calendar, time; print(0 <= time.time() - calendar.timegm(time.strptime('{started}', '%Y-%m-%dT%H:%M:%SZ')) < 3600)"
    );
    assert_eq!(python_says(&age, &[]), "True\n");
    let kernel = python_says("import os; u = os.uname(); print(f'{u.sysname} {u.release}, {u.machine}', end='')", &[]);
    assert!(report["run"]["platform"].as_str().unwrap().ends_with(&kernel));

    let digests = records.each_ref().map(|record| record["implementations"]["broken"]["sha256"].as_str().unwrap());
    let python = report["interpreters"][0]["version"].as_str().unwrap();
    let facts = [started, &kernel, env!("CARGO_PKG_VERSION"), python, "seccomp", &sha256sum(&cases), "steady"];
    for text in names.map(|name| read(file(name))).into_iter().chain([run.out]) {
        for fact in facts.into_iter().chain(digests) {
            assert!(text.contains(fact), "no {fact} in {text}");
        }
    }
    let baseline = read(file("baseline.json"));
    assert!(baseline.contains("moved") && !baseline.contains(&started[..10]) && !baseline.contains("cases.jsonl"));
}

#[test]
fn a_script_is_cited_by_the_digest_of_its_file_and_not_of_its_text() {
    let folder = tempdir().unwrap();
    let script = folder.path().join("mine.py");
    std::fs::write(&script, "\u{feff}print(1)\r\n").unwrap();
    assert_eq!(verify(&script).run().report()["inputs"], json!([{"file": script, "sha256": sha256sum(&script)}]));
}

#[test]
fn a_score_can_be_cited_in_every_format() {
    let folder = tempdir().unwrap();
    let case = fixture("cases/EX-1.json");
    let samples = save(&folder, "samples.jsonl", &[json!({"task_id": "EX-1", "completion": ""})]);
    let files = ["s.json", "s.md", "s.html"].map(|name| folder.path().join(name));
    for flag in ["--samples", "--solution"] {
        let mut command = failmap("score");
        command.arg(&case).arg(flag).arg(&samples).arg("-v");
        let run = command.args(files.each_ref().map(|file| format!("--report={}", file.display()))).run();
        let about = &read_json(&files[0])["run"];
        let [started, failmap] = ["started", "failmap"].map(|field| about[field].as_str().unwrap());
        for text in files.iter().map(read).chain([run.out]) {
            for fact in [started, failmap, "Linux", "seccomp", &sha256sum(&case), &sha256sum(&samples)] {
                assert!(text.contains(fact), "no {fact} in {text}");
            }
        }
    }
}

#[test]
fn shards_from_other_times_and_machines_merge_and_name_each_input_once() {
    let folder = tempdir().unwrap();
    let inputs = ["a", "b"].map(|id| save(&folder, &format!("{id}.jsonl"), &[giving(id, "True")]));
    let reports =
        [("1/2", "2031-01-01T00:00:00Z", "Linux 6.1, x86_64"), ("2/2", "2030-01-01T00:00:00Z", "Linux 6.8, aarch64")];
    let reports = reports.map(|(part, started, platform)| {
        let mut report = verify(&inputs[0]).arg(&inputs[1]).args(["--shard", part]).run().exits(0).report();
        (report["run"]["started"], report["run"]["platform"]) = (json!(started), json!(platform));
        save(&folder, &format!("{}.json", &part[..1]), &[report])
    });
    let merged = failmap("merge").args(reports).args(["--format", "json"]).run().exits(0).report();
    assert_eq!(merged["run"]["started"], "2030-01-01T00:00:00Z");
    assert_eq!(merged["run"]["platform"], "Linux 6.1, x86_64; Linux 6.8, aarch64");
    assert_eq!(
        merged["inputs"],
        Value::from_iter(inputs.map(|file| json!({"sha256": sha256sum(&file), "file": file})))
    );

    let old = failmap("merge").arg(fixture("stored/report-v1.json")).args(["--format", "json"]).run().report();
    assert_eq!((old["run"].get("started"), &old["inputs"]), (None, &json!([])), "merge makes up no occasion");
}

#[test]
fn a_large_run_names_the_first_inputs_and_counts_the_rest() {
    let (folder, reports) = (tempdir().unwrap(), tempdir().unwrap());
    for n in 0..201 {
        // Nothing is run for a stage without a recording.
        save(&folder, &format!("{n:03}.json"), &[record(&format!("case-{n}"), "pass", Value::Null)]);
    }
    let markdown = reports.path().join("r.md");
    let report = verify(folder.path()).arg("--report").arg(&markdown).run().exits(1).report();
    assert_eq!(report["inputs"].as_array().unwrap().len(), 201);
    let text = read(&markdown);
    assert!(text.contains("199.json (SHA-256") && text.contains("and 1 more file;") && !text.contains("### Stages"));
    verify(folder.path()).args(["--id", "case-[!0]*", "--report"]).arg(&markdown).run().exits(1);
    assert!(read(&markdown).contains("200 stages, each with the digest"));
}

#[test]
fn a_tiny_or_invisible_difference_is_pointed_out() {
    let folder = tempdir().unwrap();
    let digit = changed("digit", &long_number(2), &long_number(3));
    let records = [digit, changed("accent", r#""caf\u00e9""#, r"'cafe\u0301'")];
    let out = verify_for_people(&save(&folder, "cases.jsonl", &records)).run().exits(1).out;
    let ones = "1".repeat(20);
    assert!(out.contains(&format!("now       …{ones}3{ones}…\n{:35}^\n", "")), "{out}");
    assert!(out.contains(r#"recorded "caf\u00e9", now "cafe\u0301""#), "{out}");
}
