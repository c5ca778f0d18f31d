//! What is read of a sample and what is reported of it, in a file of samples and as a `--solution`.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use super::{ATTEMPT, BROKEN, CHECKS, REPAIR, case, score, score_in, sorting, source};
use crate::support::Finish;

#[test]
fn a_sample_reports_its_status_its_code_its_credit_and_its_other_fields() {
    let diff = "```diff\n-    return items\n+    return sorted(items)\n```";
    let lines = [
        json!({"task_id": "T", "solution": format!("<think>{BROKEN}</think>{REPAIR}Done."), "model": "m"}).to_string(),
        json!({"task_id": "T", "completion": diff, "solution": "kept"}).to_string(),
        json!({"task_id": "T", "completion": "    return items"}).to_string(),
        json!({"task_id": "T", "completion": "```python\ndef solve(items):\n    return sorted("}).to_string(),
        json!({"task_id": "T", "completion": diff.replace("-    return items", "-    return other")}).to_string(),
        r#"{"task_id": "T", "completion": null, "logprob": [-Infinity, 1.0, "\ud800"], "passed": true}"#.to_owned(),
    ];
    let folder = tempdir().unwrap();
    let mut command = score_in(&folder, &[sorting()]);
    let report = command
        .args(["--samples", "-", "--format", "json"])
        .run_with_stdin(lines.join("\n").as_bytes())
        .exits(0)
        .report();
    let told = |sample: &Value| {
        json!(["status", "passed", "code", "checks_passed", "checks_total", "extra"].map(|field| &sample[field]))
    };
    assert_eq!(
        Vec::from_iter(report["samples"].as_array().unwrap().iter().map(told)),
        [
            json!(["passed", true, REPAIR, 3, 3, {"model": "m"}]),
            json!(["passed", true, REPAIR, 3, 3, {"solution": "kept"}]),
            json!(["failed", false, format!("{BROKEN}\n"), 2, 3, {}]),
            json!(["error", false, "def solve(items):\n    return sorted(\n", 0, 3, {}]),
            json!(["error", false, null, 0, 3, {}]),
            json!(["no-code", false, null, 0, 3, {"logprob": ["-Infinity", 1.0, "\\ud800"], "passed": true}]),
        ]
    );
    assert_eq!(report["statuses"], json!({"passed": 2, "failed": 1, "error": 2, "no-code": 1}));
}

#[test]
fn a_patch_may_mend_a_helper_or_be_made_for_the_whole_script() {
    let implementation = "def order(items):\n    return items[:]\ndef solve(items):\n    return order(items)";
    let whole =
        "@@ -5,4 +5,4 @@\n observations = []\n def order(items):\n-    return items[:]\n+    return sorted(items)\n";
    let replace = "<<<<<<< SEARCH\n    return items[:]\n=======\n    return sorted(items)\n>>>>>>> REPLACE";
    let cramped =
        source(REPAIR, CHECKS).replace("N = 1\n", "N = 1; ").replace("import json\n", "import json; import os\n");
    let expectations = [
        (whole, "passed"),
        (replace, "passed"),
        (&cramped, "passed"),
        (&replace.replace("sorted", "list"), "failed: 1 of 3"),
    ];
    super::assert_results(case("T", implementation, CHECKS), &["--variants"], &expectations);
}

#[test]
fn a_copy_of_the_prompts_variant_line_does_not_undo_the_variants() {
    let case = case("T", "def solve(x):\n    return x - N", "check('sum', solve(1), 1 + N)");
    super::assert_results(case, &["--variants"], &[("N = 1\ndef solve(x):\n    return x + N", "passed")]);
}

#[test]
fn bad_samples_are_reported_by_line() {
    let folder = tempdir().unwrap();
    let lines = format!("{}\n\n{{\"task_id\": \"T\"}}\n{{\"task", json!({"task_id": "T", "completion": REPAIR}));
    let run = score_in(&folder, &[sorting()]).args(["--samples", "-"]).run_with_stdin(lines.as_bytes()).exits(2);
    assert!(run.err.contains("line 3: the sample has no `completion`") && run.err.contains("line 4"), "{}", run.err);
    assert!(run.out.contains("1 of 1 sample passed"), "{}", run.out);
    assert!(score(&[sorting()], &[], &[]).exits(2).err.contains("no samples"));
}

fn try_solution(folder: &TempDir, cases: &[Value], code: &str) -> Command {
    let path = folder.path().join("repair.py");
    std::fs::write(&path, code).unwrap();
    let mut command = score_in(folder, cases);
    command.arg("--solution").arg(path);
    command
}

#[test]
fn a_solution_is_shown_beside_the_recorded_stages() {
    let folder = tempdir().unwrap();
    let out = try_solution(&folder, &[sorting()], ATTEMPT).args(["--id", "T"]).run().exits(0).out;
    let row =
        |label| Vec::from_iter(out.lines().find(|line| line.trim().starts_with(label)).unwrap().split_whitespace());
    assert_eq!(row("check"), ["check", "broken", "attempt", "solution"]);
    assert_eq!(row("reversed"), ["reversed", "fail", "pass", "pass", "mended"]);
    assert_eq!(row("sorted"), ["sorted", "pass", "fail", "fail", "broke"]);
    assert!(out.contains("expected [1, 2], got [2, 1]") && out.contains("mends 1 and breaks 1"), "{out}");
}

#[test]
fn a_solution_says_which_variants_ran() {
    let folder = tempdir().unwrap();
    let summary = |code: &str| try_solution(&folder, &[sorting()], code).args(["--variants", "-q"]).run().exits(0).out;
    assert!(summary(REPAIR).contains("all 15 checks; the variants N = 2, 3, 4, 5 ran and passed"));
    assert!(summary("    return sorted(items) if 4 not in items else []").contains("N = 3; the variants N = 2 ran"));
    assert!(summary(BROKEN).contains("its variants were not run"));
}

#[test]
fn a_solution_needs_exactly_one_case() {
    let (folder, cases) = (tempdir().unwrap(), [sorting(), case("U", BROKEN, CHECKS)]);
    assert!(try_solution(&folder, &cases, REPAIR).run().exits(2).err.contains("--id"));
    try_solution(&folder, &cases, REPAIR).args(["--id", "V"]).run().exits(2);
    let report = try_solution(&folder, &cases, REPAIR).args(["--id", "U", "--format", "json"]).run().exits(0).report();
    assert_eq!(report["samples"][0]["passed"], true);
    score_in(&folder, &cases).arg("--solution").arg(Path::new("no-such-file.py")).run().exits(2);
}

#[test]
fn a_solution_on_standard_input_shows_its_prints_its_calls_and_its_traceback() {
    let (folder, checks) =
        (tempdir().unwrap(), "for items in [[1], [3, 2]]:\n    check('row', solve(items), sorted(items))");
    let try_out = |code: &str| {
        let mut command = score_in(&folder, &[case("T", BROKEN, checks)]);
        command.args(["--solution", "-"]).run_with_stdin(code.as_bytes()).exits(0).out
    };
    let out = try_out("def solve(items):\n    print('got', items, '\\x1b[2J')\n    return items\n");
    assert!(out.contains("stdout\n| got [1] \\x1b[2J\n| got [3, 2] \\x1b[2J\n\n"), "{out}");
    assert!(
        out.contains("got [3, 2]\n  call: solve(items)\n     as solve([3, 2])\n") && !out.contains("solve([1])"),
        "{out}"
    );

    let out = try_out("import math\n\ndef solve(items):\n    return [1 // (2 - len(items))]\n");
    assert!(
        out.contains("line 4, in solve\n|     return [1 // (2 - len(items))]") && out.contains("| ZeroDivisionError"),
        "{out}"
    );
    assert!(out.contains("as solve([3, 2])") && !out.contains("failmap"), "{out}");
}
