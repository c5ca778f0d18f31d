//! `failmap compare`. Most reports are edits of a stored one, and no test here runs a script.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Finish, Run, failmap, fixture, save, verify};

/// An id, the source's digest, a Python's version, and what the one check gave. `true` is as recorded.
type Outcome<'a> = (&'a str, &'a str, &'a str, &'a str);

fn report(outcomes: &[Outcome]) -> Value {
    let mut report: Value = serde_json::from_slice(&fs::read(fixture("stored/report-v1.json")).unwrap()).unwrap();
    let (mut pythons, mut results, mut index) = (Vec::new(), Vec::new(), 0);
    for (at, &(id, sha256, version, observed)) in outcomes.iter().enumerate() {
        let (implementation, number) = version.strip_prefix("pypy").map_or(("CPython", version), |it| ("PyPy", it));
        let python = json!({"label": version, "implementation": implementation, "version": number, "path": "/python"});
        pythons.extend((!pythons.contains(&python)).then_some(python));
        index += u64::from(at > 0 && (outcomes[at - 1].0, outcomes[at - 1].1) != (id, sha256));
        let difference = json!({"check": "only", "field": "actual", "recorded": "true", "observed": observed});
        let (verdict, differences) =
            if observed == "true" { ("reproduced", vec![]) } else { ("drifted", vec![difference]) };
        results.push(json!({
            "id": id, "stage": "broken", "file": "cases.jsonl", "line": index + 1, "record_index": index,
            "sha256": sha256, "interpreter": version, "verdict": verdict, "differences": differences, "notes": [],
            "accepted": false, "resumed": false, "exit_code": 0, "checks_run": 1, "checks_failed": 0, "elapsed_ms": 1,
        }));
    }
    let reproduced = outcomes.iter().filter(|outcome| outcome.3 == "true").count();
    for total in report["summary"].as_object_mut().unwrap().values_mut() {
        *total = json!(0);
    }
    report["summary"]["reproduced"] = json!(reproduced);
    report["summary"]["drifted"] = json!(outcomes.len() - reproduced);
    for (key, list) in [("interpreters", pythons), ("results", results), ("problems", vec![]), ("drift", vec![])] {
        report[key] = list.into();
    }
    report
}

struct Reports(TempDir);

impl Reports {
    fn new(old: &Value, new: impl ToString) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("old.json"), old.to_string()).unwrap();
        fs::write(folder.path().join("new.json"), new.to_string()).unwrap();
        Self(folder)
    }

    fn compare(&self) -> Command {
        let mut command = failmap("compare");
        command.args(["old.json", "new.json"]).current_dir(&self.0);
        command
    }
}

/// Each listed stage as `list id old-python new-python`.
fn shifts(old: &[Outcome], new: &[Outcome], code: i32) -> Vec<String> {
    let found = Reports::new(&report(old), report(new)).compare().args(["--format", "json"]).run().exits(code).report();
    let mut shifts = Vec::new();
    for list in ["new", "fixed", "changed", "added", "removed", "replaced", "unselected"] {
        for one in found[list].as_array().unwrap() {
            let words = [&one["id"], &one["old"]["interpreter"], &one["new"]["interpreter"]];
            shifts.push(format!("{list} {}", words.map(|word| word.as_str().unwrap_or("-")).join(" ")));
        }
    }
    shifts
}

/// Checks that `now` has every field of `released` with the same value. It may have more.
pub fn assert_keeps_fields(now: &Value, released: &Value) {
    match (now, released) {
        (_, Value::Object(fields)) => {
            for (key, value) in fields {
                assert_keeps_fields(&now[key], value);
            }
        }
        (Value::Array(now), Value::Array(released)) if now.len() == released.len() => {
            for (now, released) in now.iter().zip(released) {
                assert_keeps_fields(now, released);
            }
        }
        _ => assert_eq!(now, released),
    }
}

#[test]
fn a_stage_whose_script_was_replaced_is_not_unchanged() {
    let of = |sha256, observed| [("A", sha256, "3.12.1", observed)];
    assert_eq!(shifts(&of("a", "true"), &of("b", "true"), 0), ["replaced A 3.12.1 3.12.1"]);
    assert_eq!(shifts(&of("a", "0"), &of("b", "0"), 0), ["replaced A 3.12.1 3.12.1"]);
    let out = Reports::new(&report(&of("a", "0")), report(&of("b", "true"))).compare().run().exits(0).out;
    assert!(out.contains("now reproduced on 3.12.1 with another script") && out.contains("1 fixed"), "{out}");
}

#[test]
fn a_stage_that_a_run_did_not_select_is_neither_removed_nor_added() {
    let folder = tempfile::tempdir().unwrap();
    // A corrupt stage is a finding that costs no run.
    let stage = json!({"source": "", "sha256": "wrong"});
    let case = |id| json!({"id": id, "category": id, "implementations": {"broken": stage, "fixed": stage}});
    let run = |ids: &[&'static str], flags: &[&str]| {
        let cases: Vec<Value> = ids.iter().copied().map(case).collect();
        verify(save(&folder, "c.jsonl", &cases)).args(flags).run().exits(1).report()
    };
    let counts = |old: &Value, new: &Value, code| {
        let found = Reports::new(old, new).compare().args(["--format", "json"]).run().exits(code).report();
        ["added", "removed", "unselected"].map(|list| found[list].as_array().unwrap().len())
    };
    let whole = run(&["A", "A2", "B"], &[]);
    assert_eq!(counts(&whole, &run(&["A", "B"], &["--id", "A*"]), 0), [0, 2, 2]);
    for (flag, unselected) in [("--id=A", 4), ("--stage=fixed", 3), ("--category=B", 4)] {
        let mut part = run(&["A", "A2", "B"], &[flag]);
        assert_eq!(counts(&whole, &part, 0), [0, 0, unselected], "{flag}");
        assert_eq!(counts(&part, &whole, 1), [0, 0, unselected], "{flag}");
        part["run"].as_object_mut().unwrap().remove("selection");
        assert_eq!(counts(&whole, &part, 0), [0, 0, unselected], "{flag} in a report of failmap 0.2");
    }
}

#[test]
fn each_format_shows_what_became_of_each_stage() {
    let on = |python, (id, observed)| (id, "a", python, observed);
    let old = [("same", "true"), ("breaks", "true"), ("mended", "1"), ("still", "1"), ("other", "1"), ("gone", "1")];
    let new =
        [("<b>\x1b", "true"), ("other", "2"), ("still", "1"), ("mended", "true"), ("breaks", "3"), ("same", "true")];
    let reports = Reports::new(&report(&old.map(|it| on("3.12.1", it))), report(&new.map(|it| on("3.14.8", it))));
    let Run { out, .. } = reports.compare().args(["--report", "c.json", "--report", "c.md"]).run().exits(1);
    let read = |path| fs::read_to_string(path).unwrap();
    let parse = |path| serde_json::from_str::<Value>(&read(path)).unwrap();
    assert_keeps_fields(&parse(reports.0.path().join("c.json")), &parse(fixture("stored/comparison-v1.json")));
    let markdown = read(reports.0.path().join("c.md"));
    for text in [&out, &markdown] {
        assert!(
            text.contains("1 new, 1 changed, 1 added, 1 fixed, 1 removed, 2 unchanged (1 with a finding)"),
            "{text}"
        );
        assert!(text.contains("breaks broken: reproduced on 3.12.1, now drifted on 3.14.8"), "{text}");
        assert!(text.contains("recorded true, now 1") && text.contains("now 2") && !text.contains('\x1b'), "{text}");
    }
    assert!(!markdown.contains("<b>"), "{markdown}");
    reports.compare().args(["--report", "old.json"]).run().exits(2);
}

#[test]
fn only_a_finding_that_the_old_report_lacks_fails() {
    let (good, bad) = (("A", "a", "3.12.1", "true"), ("B", "b", "3.12.1", "0"));
    assert_eq!(shifts(&[bad], &[good], 0), ["added A - 3.12.1", "removed B 3.12.1 -"]);
    assert_eq!(shifts(&[good], &[good, bad], 1), ["added B - 3.12.1"]);
}

#[test]
fn pythons_are_paired_by_version_and_else_by_place() {
    let on = |python, observed| ("A", "a", python, observed);
    let old = [on("3.11.1", "0"), on("3.12.1", "true")];
    let moved_on = shifts(&old, &[on("3.12.9", "0"), on("3.13.1", "true")], 1);
    assert_eq!(moved_on, ["new A 3.12.1 3.12.9", "added A - 3.13.1", "removed A 3.11.1 -"]);
    assert_eq!(shifts(&old, &[on("3.14.1", "0")], 1), ["new A 3.12.1 3.14.1", "removed A 3.11.1 -"]);
    assert_eq!(shifts(&old, &[on("3.13.1", "true"), on("3.14.1", "true")], 0), ["fixed A 3.11.1 3.13.1"]);
}

#[test]
fn a_finding_on_an_older_patch_or_on_pypy_hides_no_regression() {
    let on = |python, observed| ("x", "a", python, observed);
    assert_eq!(
        shifts(&[on("3.12.1", "1"), on("3.12.14", "true")], &[on("3.12.15", "1")], 1),
        ["new x 3.12.14 3.12.15", "removed x 3.12.1 -"]
    );
    let old = [on("3.12.14", "true"), on("pypy3.9.16", "1")];
    assert_eq!(shifts(&old, &[on("3.14.8", "1")], 1), ["new x 3.12.14 3.14.8", "removed x pypy3.9.16 -"]);
    assert_eq!(shifts(&old, &[on("3.14.8", "1"), on("pypy3.9.16", "1")], 1), ["new x 3.12.14 3.14.8"]);
}

#[test]
fn a_result_on_a_python_that_is_not_listed_is_damage_to_merge_too() {
    let whole = report(&[("x", "a", "3.12.14", "true")]);
    let mut damaged = whole.clone();
    damaged["interpreters"] = json!([]);
    let reports = Reports::new(&whole, damaged);
    for run in [reports.compare().run(), failmap("merge").arg("new.json").current_dir(&reports.0).run()] {
        assert!(run.exits(2).err.contains("names a Python that it does not list"));
    }
}

#[test]
fn cases_that_share_an_id_are_paired_by_their_source_and_then_in_order() {
    let of = |sha256, observed| ("A", sha256, "3.12.1", observed);
    let old = [of("a", "true"), of("b", "0")];
    assert!(shifts(&old, &[of("b", "0"), of("a", "true")], 0).is_empty());
    assert_eq!(shifts(&old, &[of("edited", "true"), of("a", "true")], 0), ["fixed A 3.12.1 3.12.1"]);
    assert_eq!(shifts(&old, &[of("a", "true"), of("b", "0"), of("c", "0")], 1), ["added A - 3.12.1"]);
}

#[test]
fn a_report_of_the_first_release_is_read_and_one_that_is_not_whole_is_refused() {
    let stored = fixture("stored/report-v1.json");
    let same = failmap("compare").args([&stored, &stored]).args(["--format", "json"]).run().report();
    assert!(same["unchanged"].as_u64() > Some(0) && same["changed"] == json!([]), "{same}");

    let whole = report(&[("A", "a", "3.12.1", "true")]);
    let edited = |key: &str, value| {
        let mut report = whole.clone();
        report[key] = value;
        report.to_string()
    };
    for (text, cause) in [
        (whole.to_string().trim_end_matches('}').to_owned(), "cut short"),
        (String::new(), "not a JSON report"),
        (edited("complete", json!(false)), "incomplete"),
        (edited("results", json!([])), "do not add up"),
        (edited("interpreters", json!([])), "does not list"),
        (edited("shard", json!({"index": 1, "count": 2})), "shard 1/2"),
        (edited("problems", json!([{"file": "a", "line": 1, "message": "torn"}])), "1 input error"),
    ] {
        let run = Reports::new(&whole, text).compare().run().exits(2);
        let said = run.err + &run.out;
        assert!(said.contains(cause) && said.contains("new.json"), "{said}");
    }
}
