//! `show` and `list -v`.

use serde_json::{Value, json};
use tempfile::tempdir;

use crate::support::{Finish, failmap, fixture, record, save};

const FIXTURE: &str = "def check(label, actual, expected):\n    observations.append(actual)\ncheck('a', solve(1), 2)\n";

fn stage(implementation: &str, fixture: &str) -> Value {
    let source = format!("import json\nobservations = []\n{implementation}\n{fixture}");
    record("", &source, Value::Null)["implementations"]["broken"].take()
}

fn recording(checks: &[(&str, Value, Value)]) -> Value {
    let check = |(label, actual, expected): &(&str, Value, Value)| json!({"check": label, "actual": actual, "expected": expected, "passed": actual == expected});
    json!({"exit_code": 1, "observations": Value::from_iter(checks.iter().map(check))})
}

fn case() -> Value {
    json!({
        "id": "X-1",
        "title": "One too few",
        "contract": "Add one.",
        "root_cause": "Nothing is added.",
        "failed_approach": "It subtracts.",
        "implementations": {
            "attempt": stage("def solve(n):\n    return n - 1", FIXTURE),
            "broken": stage("def solve(n):\n    return n + 0", FIXTURE),
        },
        "verification": {
            "broken": recording(&[("a", json!(1), json!(2)), ("a", json!(7), json!(7))]),
            "attempt": recording(&[("a", json!(0), json!(2)), ("new", json!("e\u{301}"), json!("é")), ("a", json!(6), json!(7))]),
        },
        "member_only": {"stages": ["fixed"]},
    })
}

#[test]
fn a_case_is_told_without_its_boilerplate_and_with_its_checks_side_by_side() {
    let folder = tempdir().unwrap();
    let path = save(&folder, "case.jsonl", &[case()]);
    let out = failmap("show").arg(&path).run().exits(0).out;
    for part in [
        "X-1  One too few\n",
        "Contract\n  Add one.\n\nRoot cause\n  Nothing is added.\n",
        "Stage broken, the bug: fails 1 of 2 checks and exits 1\n",
        "    def solve(n):\n        return n + 0\n",
        "  It subtracts.\n  Changes from broken:\n    def solve(n):\n  -     return n + 0\n  +     return n - 1\n",
        "Stage fixed, the repair: withheld\n",
        "  check  expected  broken  attempt\n  \
           a      2         fail 1  fail 0\n  \
           a      7         pass 7  fail 6\n  \
           new    \"\\u00e9\"          fail \"e\\u0301\"\n",
    ] {
        assert!(out.contains(part), "no {part} in {out}");
    }
    assert!(!out.contains("observations") && !out.contains('\x1b'), "{out}");
    let full = failmap("show").arg(&path).arg("--full").run().exits(0).out;
    assert_eq!(full.matches("6 |     observations.append(actual)").count(), 2, "{full}");
    let coloured = failmap("show").arg(&path).env_remove("NO_COLOR").env("CLICOLOR_FORCE", "1").run().out;
    assert!(coloured.contains("\x1b[31m- ") && coloured.contains("\x1b[32m+ "), "{coloured:?}");

    let titles = |flags: &[&str]| failmap("list").arg(&path).args(flags).run().exits(0).out.contains("One too few");
    assert!(titles(&["-v"]) && !titles(&[]));
}

#[test]
fn a_change_to_the_checks_is_not_hidden_and_a_corrupt_source_is_not_shown() {
    let folder = tempdir().unwrap();
    let (mut eased, mut corrupt) = (case(), case());
    eased["implementations"]["attempt"] = stage("def solve(n):\n    return n - 1", &FIXTURE.replace(", 2)", ", 0)"));
    let out = failmap("show").arg(save(&folder, "eased.jsonl", &[eased])).run().exits(0).out;
    assert!(out.contains("  + check('a', solve(1), 0)\n"), "{out}");

    corrupt["implementations"]["broken"]["source"] = json!("print('tampered')");
    let out = failmap("show").arg(save(&folder, "corrupt.jsonl", &[corrupt])).run().exits(1).out;
    assert!(out.contains("corrupt: ") && !out.contains("tampered") && out.contains("return n - 1"), "{out}");
}

#[test]
fn record_text_stays_text_and_every_kind_of_input_can_be_shown() {
    let folder = tempdir().unwrap();
    let text = "\x1b[2J\r\n::error::x ##[error]x";
    let mut case = record(text, text, json!({"exit_code": 0, "stdout": text, "stderr": text}));
    case["implementations"][text] = stage(&format!("def solve(n): return '{text}'"), FIXTURE);
    case["verification"][text] = recording(&[(text, json!(text), json!(0))]);
    for field in ["title", "category", "contract", "root_cause"] {
        case[field] = json!(text);
    }
    let out = failmap("show").arg(save(&folder, "case.jsonl", &[case])).run().exits(0).out;
    assert!(!out.contains(['\x1b', '\r']) && !out.contains("##["), "{out}");
    assert!(out.contains("\\x1b[2J") && !out.lines().any(|line| line.trim_start().starts_with("::")), "{out}");

    let run = failmap("show").arg(fixture("cases")).arg(fixture("corpus/values.jsonl")).run().exits(0);
    assert!(run.out.contains("EX-3") && run.out.contains("NaN"));
}
