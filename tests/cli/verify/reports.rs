//! `--report`, and what is written unasked on GitHub Actions.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::tempdir;

use super::{giving, hostile, python_says, read, read_json, verify_for_people};
use crate::support::{Finish, PYTHON, failmap, fixture, python, save, skip, verify};

/// Each test of a JUnit file as its class, its name and its first child's tag.
pub fn junit_tests(path: &Path) -> Vec<(String, String, Option<String>)> {
    let program = "import json, sys, xml.etree.ElementTree as xml\n\
        suite = xml.parse(sys.argv[1]).find('testsuite')\n\
        for total, tag in dict(tests='testcase', failures='failure', errors='error', skipped='skipped').items():\n \
            assert int(suite.get(total)) == len(list(suite.iter(tag))), total\n\
        print(json.dumps([[t.get('classname'), t.get('name'), t[0].tag if len(t) else None] for t in suite.iter('testcase')]))";
    serde_json::from_str(&python_says(program, &[path])).unwrap()
}

#[test]
fn junit_gives_every_stage_its_own_name_and_shows_unreadable_input() {
    let folder = tempdir().unwrap();
    let records = [giving("a.b", "True"), giving("a_b", "2"), hostile("c"), json!({"id": "no stages"})];
    let report = folder.path().join("new folder/junit.xml");
    verify(save(&folder, "cases.jsonl", &records)).arg("--report").arg(&report).run().exits(2);
    let tests = junit_tests(&report);
    let outcomes: Vec<_> = tests.iter().map(|test| test.2.as_deref()).collect();
    assert_eq!(outcomes, [Some("error"), None, Some("failure"), Some("failure")]);
    assert_eq!([&tests[1].0, &tests[1].1, &tests[2].0, &tests[2].1], ["a_b", "broken", "a_b", "broken #2"]);
}

#[test]
fn a_report_replaces_an_earlier_report_but_never_cases() {
    let folder = tempdir().unwrap();
    let cases = save(&folder, "cases.json", &[giving("a", "True")]);
    let before = read(&cases);
    let run = verify(folder.path()).arg("--report").arg(&cases).run().exits(2);
    assert!(run.err.contains("cases.json: it holds cases"), "{}", run.err);
    assert_eq!(read(&cases), before);
    for _ in 0..2 {
        verify(folder.path()).arg("--report").arg(folder.path().join("report.json")).run().exits(0);
    }
}

#[test]
fn record_text_stays_text_in_pages_and_logs() {
    let folder = tempdir().unwrap();
    let file = |name: &str| folder.path().join(name);
    let records: Vec<Value> = (0..12).map(|n| hostile(&format!("FX-{n}"))).collect();
    let path = save(&folder, "a,b.jsonl", &records);
    std::fs::write(file("summary"), "earlier step").unwrap();
    for mut command in [verify_for_people(&path), verify(&path)] {
        command.arg("-v").arg("--report").arg(file("r.md")).arg("--report").arg(file("r.html"));
        command.env("GITHUB_ACTIONS", "true").env("GITHUB_WORKSPACE", folder.path());
        let run = command.env("GITHUB_STEP_SUMMARY", file("summary")).run().exits(1);

        let log = format!("{}{}", run.out, run.err);
        assert!(!log.contains(['\x1b', '\0']) && !log.contains("##["), "{log}");
        let commands: Vec<&str> = log.lines().filter(|line| line.trim_start().starts_with("::")).collect();
        assert_eq!(commands.len(), 11, "{commands:#?}");
        assert!(commands[9].starts_with("::error file=a%2Cb.jsonl,line=10,title=FX-9 "), "{}", commands[9]);
        assert!(commands[9].contains("5%250A") && commands[10].starts_with("::notice title=failmap::2 more errors"));
    }
    for name in ["r.md", "r.html", "summary"] {
        let page = read(file(name));
        assert!(page.contains("FX-11") && !page.contains("<script>alert") && !page.contains("<img"), "{name}");
    }
    assert!(read(file("summary")).starts_with("earlier step\n## failmap: FAILED"));
}

#[test]
fn annotations_leave_json_on_stdout_pure() {
    let folder = tempdir().unwrap();
    let run = verify(save(&folder, "cases.jsonl", &[giving("a", "2")])).env("GITHUB_ACTIONS", "true").run().exits(1);
    assert_eq!(run.verdicts(), ["drifted/observations"]);
    assert!(run.err.contains("::error file="), "{run:?}");
}

#[test]
fn a_step_summary_that_is_nearly_full_stays_under_the_cap() {
    let folder = tempdir().unwrap();
    let summary = folder.path().join("summary");
    std::fs::write(&summary, "x".repeat(997_000)).unwrap();
    let records: Vec<Value> = (0..8).map(|n| hostile(&format!("FX-{n}"))).collect();
    let mut command = verify(save(&folder, "cases.jsonl", &records));
    command.env("GITHUB_ACTIONS", "true").env("GITHUB_STEP_SUMMARY", &summary).run().exits(1);
    assert!(read(&summary).len() <= 1_000_001 && read(&summary).contains("Not shown: "));
}

#[test]
fn a_report_that_cannot_be_written_is_refused_before_anything_runs() {
    let folder = tempdir().unwrap();
    let path = save(&folder, "cases.jsonl", &[giving("a", "True")]);
    let run = verify(&path).arg("--report").arg(path.join("r.xml")).run().exits(3);
    assert!(run.out.is_empty() && run.err.contains("r.xml"), "{run:?}");
    assert!(verify(&path).args(["--report", "r.txt"]).run().exits(2).err.contains(".html"));
}

/// The schema lets readers meet new fields. Here it is closed, so that none goes undescribed.
const VALIDATE: &str = "
import json, sys, jsonschema
def close(node):
    if isinstance(node, dict):
        for child in node.values():
            close(child)
        if node.get('type') == 'object' and 'properties' in node:
            node['unevaluatedProperties'] = False
schema, *reports = [json.load(open(path, encoding='utf-8')) for path in sys.argv[1:]]
close(schema)
jsonschema.Draft202012Validator.check_schema(schema)
for report in reports:
    jsonschema.Draft202012Validator(schema).validate(report)
print(len(reports))
";

#[test]
fn real_reports_hold_to_the_schema() {
    if Command::new(&*PYTHON).args(["-c", "from jsonschema import Draft202012Validator"]).run().code != 0 {
        return skip("the jsonschema package in python3");
    }
    let (Some(old), Some(new)) = (python("3.8.20"), python("3.12.14")) else { return };
    let folder = tempdir().unwrap();
    let file = |name: &str| folder.path().join(name);
    let mut records = vec![
        giving("corrupt", "True"),
        giving("contradictory", "True"),
        giving("unrecorded", "True"),
        giving("dimes", "sum([0.1] * 10) == 1"),
        giving("warns", "not __import__('warnings').warn('old')"),
        giving("crashes", "1 // 0"),
        giving("random", "__import__('os').urandom(8).hex()"),
        giving("big", "len(bytearray(1 << 40))"),
        json!({"id": "no stages"}),
    ];
    records[0]["implementations"]["broken"]["source"] = json!("pass");
    records[1]["verification"]["broken"]["observations"][0]["actual"] = json!(7);
    records[2]["verification"] = json!({});
    let path = save(&folder, "cases.jsonl", &records);

    let mut command = verify(&path);
    command.args(["-v", "--shard", "1/1", "--baseline"]).arg(fixture("stored/baseline-v1.json"));
    command.arg("--report").arg(file("verify.json")).run().exits(2);
    let mut command = failmap("drift");
    command.arg(&path).arg("--python").arg(old).arg("--python").arg(new);
    command.arg("--report").arg(file("drift.json")).run().exits(2);
    failmap("merge").arg(file("drift.json")).arg("--report").arg(file("merged.json")).run().exits(2);
    assert_eq!(read_json(file("merged.json"))["drift"][0]["id"], "dimes");

    let schema = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/report.schema.json");
    let files =
        [schema, file("verify.json"), file("drift.json"), file("merged.json"), fixture("stored/report-v1.json")];
    assert_eq!(python_says(VALIDATE, &files.each_ref().map(|path| path.as_path())), "4\n");
}
