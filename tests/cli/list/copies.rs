//! Recordings that other tools saved again, and results at the limits of what is compared.

use serde_json::json;

use super::*;
use crate::support::{claimed, record, save, script, verify};

fn verify_all(records: &[Value]) -> Run {
    let folder = tempfile::tempdir().unwrap();
    verify(save(&folder, "cases.jsonl", records)).run()
}

#[test]
fn observations_that_lost_detail_are_judged_by_the_stdout_beside_them() {
    let case = |now: &str, printed: Option<&str>, saved: Value| {
        let mut recording = claimed(false);
        let stdout = recording["stdout"].as_str().unwrap().to_owned();
        recording["stdout"] = json!(printed.map(|value| stdout.replacen("false", value, 1)));
        recording["observations"][0]["actual"] = saved;
        record("A", &script(&format!("def solve(): return {now}")), recording)
    };
    let third = Some("0.3333333333333333");
    let run = verify_all(&[
        case("1 / 3", third, json!(0.3333333333)),
        case("{'a': 1}", Some(r#"{"a": 1}"#), json!({"a": 1.0, "b": null})),
        case("chr(0xdc80)", Some(r#""\udc80""#), json!("\u{fffd}")),
        case("1 / 3", third, json!(1.0 / 3.0)),
        case("1 / 3", third, json!(0.3333333334)),
        case("0.3333333333", third, json!(0.3333333333)),
        case("1 / 3", None, json!(0.3333333333)),
    ]);
    let drifted = "drifted/observations";
    assert_eq!(run.verdicts()[..4], ["reproduced"; 4]);
    assert_eq!(run.verdicts()[4..], ["corrupt/contradiction", drifted, drifted]);
    let noted: Vec<_> = run.column("results", "notes").iter().map(|notes| notes.contains("pandas")).collect();
    assert_eq!(noted[..4], [true, true, true, false]);
}

#[test]
fn a_result_line_past_a_limit_is_neither_drift_nor_reproduced() {
    let printing = |items: &str| format!(r#"print('{{"observations": [' + {items} + '], "passed": true}}')"#);
    let deep = "'[' * 1000 + ']' * 1000";
    let stdout = format!("{{\"observations\": [{}{}], \"passed\": true}}\n", "[".repeat(1000), "]".repeat(1000));
    let recorded_deep = json!({"exit_code": 0, "stdout": stdout, "observations": []});
    let run = verify_all(&[
        record("many", &printing("'0,' * 2_000_000 + '0'"), claimed(true)),
        record("deep", &printing(deep), claimed(true)),
        record("same", &printing(deep), recorded_deep.clone()),
        record("was-deep", &printing("''"), recorded_deep),
    ]);
    assert_eq!(run.verdicts(), ["aborted/output-limit"; 4]);
    let messages = run.exits(1).column("results", "message");
    assert!(messages[0].contains("2 million values") && messages[3].contains("1000 levels"), "{messages:?}");
}
