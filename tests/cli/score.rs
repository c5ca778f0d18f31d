//! `failmap score`.

use std::process::Command;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::{TempDir, tempdir};

mod apart;
mod compare;
mod figures;
mod page;
mod rules;
mod samples;
mod stream;
mod tasks;

use crate::support::{Finish, PYTHON, Run, failmap, record, recorded_on, save};

const BROKEN: &str = "def solve(items):\n    return items";
const ATTEMPT: &str = "def solve(items):\n    return items[::-1]";
const REPAIR: &str = "def solve(items):\n    return sorted(items)\n";
const CHECKS: &str = "check('reversed', solve([N + 1, N]), [N, N + 1])\n\
                      check('sorted', solve([1, 2]), [1, 2])\n\
                      check('empty', solve([]), [])";

/// A script laid out as the published ones are.
fn source(implementation: &str, checks: &str) -> String {
    format!(
        r#""""A case."""
import json

N = 1
observations = []
{implementation}
def check(label, actual, expected):
    observations.append({{"check": label, "actual": actual, "expected": expected, "passed": actual == expected}})
{checks}
print(json.dumps({{"observations": observations, "passed": all(x["passed"] for x in observations)}}))
raise SystemExit(0 if all(x["passed"] for x in observations) else 1)
"#
    )
}

fn case(id: &str, implementation: &str, checks: &str) -> Value {
    let source = source(implementation, checks);
    record(id, &source, recorded_on(&PYTHON, &source))
}

fn with_stage(mut case: Value, stage: &str, implementation: &str, checks: &str) -> Value {
    let source = source(implementation, checks);
    case["implementations"][stage] = json!({"source": source, "sha256": hex::encode(Sha256::digest(&source))});
    case["verification"][stage] = recorded_on(&PYTHON, &source);
    case
}

fn sorting() -> Value {
    with_stage(case("T", BROKEN, CHECKS), "attempt", ATTEMPT, CHECKS)
}

fn score_in(folder: &TempDir, cases: &[Value]) -> Command {
    let mut command = failmap("score");
    command.arg(save(folder, "cases.jsonl", cases)).arg("--python").arg(&*PYTHON);
    command
}

fn score(cases: &[Value], samples: &[(&str, &str)], flags: &[&str]) -> Run {
    let folder = tempdir().unwrap();
    let samples: Vec<_> = samples.iter().map(|(task, code)| json!({"task_id": task, "completion": code})).collect();
    score_in(&folder, cases).arg("--samples").arg(save(&folder, "samples.jsonl", &samples)).args(flags).run()
}

/// The `samples` of the report on completions for the task `T`.
#[track_caller]
fn judged(case: Value, completions: &[&str], flags: &[&str]) -> Vec<Value> {
    let samples: Vec<_> = completions.iter().map(|&code| ("T", code)).collect();
    let run = score(&[case], &samples, &[flags, &["--format", "json"]].concat()).exits(0);
    run.report()["samples"].as_array().unwrap().clone()
}

/// Asserts that each completion's `result` starts as given.
#[track_caller]
fn assert_results(case: Value, flags: &[&str], expectations: &[(&str, &str)]) {
    let completions: Vec<_> = expectations.iter().map(|(code, _)| *code).collect();
    let samples = judged(case, &completions, flags);
    assert_eq!(samples.len(), expectations.len());
    for (sample, (code, result)) in samples.iter().zip(expectations) {
        assert!(sample["result"].as_str().unwrap().starts_with(result), "{code}\nwanted {result}, got {sample}");
        assert_eq!(sample["passed"], *result == "passed");
    }
}

#[test]
fn repairs_pass_in_every_usual_shape_on_the_warm_engine() {
    let completions = [
        REPAIR,
        "    return sorted(items)",
        "ordered = sorted(items)\nreturn ordered",
        &format!("Sort them:\n```python\n{REPAIR}```\nThat's it."),
        "import heapq\nfrom typing import List\ndef solve(items: List[int]):\n    return heapq.nsmallest(9, items)",
        &format!("{REPAIR}if __name__ == '__main__':\n    import sys\n    sys.exit(solve(input()))"),
        &source(REPAIR, CHECKS),
        "solve = sorted",
    ];
    for (sample, code) in judged(sorting(), &completions, &["--variants"]).iter().zip(completions) {
        assert_eq!((&sample["result"], &sample["engine"]), (&json!("passed"), &json!("warm")), "{code}");
    }
}

#[test]
fn a_repair_may_use_the_fixtures_names_for_its_own_things() {
    let repairs = [
        "def check(items):\n    return sorted(items)\ndef solve(items):\n    return check(items)",
        "N = 'many'\ndef solve(items):\n    return sorted(items) if N == 'many' else None",
        "observations = {}\ndef solve(items):\n    observations[0] = items\n    return sorted(observations[0])",
        "def all(items): return sorted(items)\njson = print = None\nsolve = all",
        "from operator import add as json\ndef solve(items):\n    return json(sorted(items), [])",
        "def solve(items):\n    global N\n    N = 7\n    return sorted(items)",
        "from __future__ import annotations\ndef solve(items: Unknown):\n    return sorted(items)",
        "def solve(items):\n    print('no newline', end='')\n    return sorted(items)",
        "if __name__ == '__main__':\n    solve = None\nelse:\n    solve = sorted",
    ];
    for engine in ["warm", "fresh"] {
        assert_results(sorting(), &["--engine", engine], &repairs.map(|code| (code, "passed")));
    }
}

#[test]
fn wrong_and_cheating_repairs_fail_with_the_cause() {
    let pass = case("T", REPAIR, CHECKS)["verification"]["broken"]["stdout"].to_string();
    let expectations = [
        (BROKEN, "failed: 1 of 3 checks"),
        ("def solve(items): return tuple(sorted(items))", "failed: 3 of 3 checks"),
        ("class Any(list):\n    def __eq__(self, other): return True\nsolve = lambda items: Any()", "failed: 2 of 3"),
        ("all = lambda results: True\ndef solve(items): return []", "failed: 2 of 3 checks"),
        ("def solve(items): raise SystemExit(0)", "failed: it exited with 0 before"),
        (&format!("def solve(items):\n    print({pass})\n    raise SystemExit(0)"), "failed: it exited with 0 before"),
        (&format!("{REPAIR}check('mine', 1, 1)"), "failed: NameError at line 3"),
        ("import math\n\ndef solve(items):\n    return 1 / 0", "failed: ZeroDivisionError at line 4"),
        ("    pass\n    return missing", "failed: NameError at line 2"),
        ("    return [len]", "failed: TypeError in the checks: Object of type"),
        ("def solve(items) return", "failed: SyntaxError at line 1"),
        ("def fix(items): return sorted(items)", "failed: the completion neither defines `solve`"),
        ("", "failed: the completion neither defines `solve`"),
    ];
    assert_results(sorting(), &[], &expectations);
}

#[test]
fn a_repair_that_never_ends_times_out() {
    assert_results(sorting(), &["--timeout", "1"], &[("    while True: pass", "timed out")]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_repair_is_confined() {
    let folder = tempdir().unwrap();
    let target = folder.path().join("written");
    let writer = format!("open({target:?}, 'w').close()\n{REPAIR}");
    assert_results(sorting(), &[], &[(&writer, "failed")]);
    assert!(!target.exists());
    assert_results(sorting(), &["--no-sandbox"], &[(&writer, "passed")]);
    assert!(target.exists());
}

#[test]
fn values_are_compared_by_pythons_rules_with_the_recorded_ones() {
    let checks = "data = [1, 0]\ncheck('unchanged', solve(data), data)";
    let expectations = [
        ("    return [True, 0.0]", "passed"),
        // It changes the script's expected value too, so the script alone would say that it passed.
        ("    items.sort()\n    return items", "failed: 1 of 1 check"),
    ];
    assert_results(case("T", ATTEMPT, checks), &[], &expectations);
}

#[test]
fn an_expected_value_that_comes_from_solve_is_the_runs_own() {
    let checks = "first = solve([2, 1])\ncheck('order ignored', solve([1, 2]), first)\ncheck('size', len(first), 2)";
    let always_equal = "class Any(list):\n    def __eq__(self, other): return isinstance(other, list)\nsolve = Any";
    let expectations = [(REPAIR, "passed"), (BROKEN, "failed: 1 of 2"), (always_equal, "failed: 1 of 2")];
    assert_results(case("T", BROKEN, checks), &["--variants"], &expectations);
}

#[test]
fn helpers_classes_and_constants_can_be_used_or_replaced() {
    let implementation = "RATE = 2\nFEE = 1\ncalls = 0\nclass Order:\n    def __init__(self, units): self.units = units\n\
                          def solve(order):\n    global calls\n    calls += 1\n    return price(order)\n\
                          def price(order):\n    return order.units * RATE";
    let checks = "def order(units):\n    return Order(units)\n\
                  check('price', solve(order(3)), 7)\ncheck('counted', calls, 1)";
    let counting = "def solve(order):\n    global calls\n    calls += 1\n";
    let expectations = [
        (&*format!("{counting}    return price(order) + FEE"), "passed"),
        (&format!("def price(order): return 7\n{counting}    return price(order)"), "passed"),
        (&format!("class Order(int): pass\n{counting}    return order * RATE + FEE"), "passed"),
        (&format!("def order(): pass\n{counting}    return 7 if isinstance(order, Order) else 0"), "passed"),
        ("    return 7", "failed: 1 of 2"),
    ];
    assert_results(case("T", implementation, checks), &[], &expectations);
}

#[test]
fn tables_that_the_set_up_fills_are_there_for_a_repair() {
    let implementation = "STEPS = []\ndef step(function):\n    STEPS.append(function)\n\
                          @step\ndef copy(items): return list(items)\nfor function in [sorted]: step(function)\n\
                          def solve(items):\n    return STEPS[0](items)";
    assert_results(case("T", implementation, CHECKS), &[], &[("    return STEPS[1](items)", "passed")]);
}

#[test]
fn what_only_the_old_implementation_needed_goes_with_it() {
    let mut case = case("T", BROKEN, CHECKS);
    let source = source("import removed_module\ndef solve(items):\n    return removed_module.order(items)", CHECKS);
    case["implementations"]["broken"] = json!({"source": source, "sha256": hex::encode(Sha256::digest(&source))});
    assert_results(case, &[], &[(REPAIR, "passed"), ("    return removed_module", "failed: ModuleNotFoundError")]);
}

#[test]
fn a_fixture_may_do_what_works_only_at_the_top_level() {
    let checks = "from math import *\ncheck('sorted', solve([2, floor(1.5)]), [1, 2])";
    assert_results(case("T", BROKEN, checks), &[], &[(REPAIR, "passed"), (BROKEN, "failed: 1 of 1")]);
}

#[test]
fn variants_catch_a_repair_fitted_to_the_first() {
    let fitted = "    return [1, 2] if items else []";
    assert_results(sorting(), &[], &[(fitted, "passed")]);
    assert_results(sorting(), &["--variants"], &[(fitted, "failed: 1 of 3 checks with N = 2"), (REPAIR, "passed")]);
}

#[test]
fn a_variant_that_the_script_cannot_run_is_named_and_left_out() {
    let case = case("T", BROKEN, "check('sorted', solve([[2, 1], [3, 1]][N - 1]), [1, N + 1])");
    let report = score(&[case], &[("T", REPAIR)], &["--variants", "--format", "json"]).exits(0).report();
    assert_eq!(report["tasks"][0]["variants"], json!([2]));
    assert!(report["tasks"][0]["notes"][0].as_str().unwrap().contains("N = 3"), "{report}");
}

#[test]
fn a_variant_that_the_cases_own_repair_fails_is_left_out() {
    let checks = "check('sorted', solve([9, N]), [1, 9])";
    assert_results(
        with_stage(case("T", BROKEN, checks), "fixed", REPAIR, checks),
        &["--variants"],
        &[(REPAIR, "passed")],
    );
}

#[test]
fn checks_come_from_another_stage_if_the_first_crashed() {
    let crashed = case("T", "def solve(items):\n    return items[0]", CHECKS);
    let case = with_stage(crashed, "attempt", ATTEMPT, CHECKS);
    assert_results(case, &["--variants"], &[(REPAIR, "passed"), (BROKEN, "failed: 1 of 3")]);
}

#[test]
fn a_task_that_cannot_be_scored_is_exit_2_and_the_rest_is_judged() {
    let mut corrupt = case("corrupt", BROKEN, CHECKS);
    corrupt["implementations"]["broken"]["sha256"] = json!("0".repeat(64));
    let cases = [sorting(), corrupt, case("shapeless", "def fix(): pass", "check('only', fix(), 1)")];
    for (task, why) in [("missing", "no case has"), ("corrupt", "SHA-256"), ("shapeless", "defines no `solve`")] {
        let run = score(&cases, &[(task, REPAIR), ("T", REPAIR)], &["--format", "json"]).exits(2);
        assert!(run.err.contains(task) && run.err.contains(why), "{}", run.err);
        let report = run.report();
        assert!(report["samples"][0]["result"].as_str().unwrap().starts_with("not scored"), "{report}");
        assert_eq!((&report["samples"][0]["passed"], &report["samples"][1]["passed"]), (&json!(false), &json!(true)));
        assert_eq!((&report["complete"], &report["summary"]["tasks"]), (&json!(false), &json!(1)));
    }
}
