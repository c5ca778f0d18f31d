//! What releases stored about tests. 0.2 gave the changed tests of a file one result and one baseline entry.

use std::fs;

use serde_json::Value;

use super::{drift, old_and_new, text};
use crate::support::{Finish, failmap, fixture, python};

#[test]
fn a_baseline_and_a_report_of_tests_open_test_by_test() {
    let Some(pythons) = old_and_new() else { return };
    let folder = tempfile::tempdir().unwrap();
    let at = |name| folder.path().join(name);
    for name in ["test_names.py", "baseline-v1.json", "report-v1.json"] {
        fs::copy(fixture("stored/suite").join(name), at(name)).unwrap();
    }
    fs::write(at(".env"), "").unwrap();
    let gate =
        |more: &str| drift(&folder, &pythons, &format!("--tests . --no-explain --baseline baseline-v1.json {more}"));
    let run = gate("--report new.json --format json").run().exits(0);
    let findings = run.results().into_iter().filter(|result| result["verdict"] != "reproduced");
    assert_eq!(findings.map(|result| text(&result["baseline_note"])).collect::<Vec<_>>(), ["reviewed"; 5]);

    let command = |words: &str| {
        let (name, rest) = words.split_once(' ').unwrap();
        failmap(name).current_dir(&folder).args(rest.split(' ')).args(["--format", "json"]).run().exits(0).report()
    };
    let compared = command("compare report-v1.json new.json");
    assert!(
        ["new", "fixed", "changed", "added", "removed"].iter().all(|shift| compared[shift][0].is_null()),
        "{compared}"
    );
    let merged = command("merge report-v1.json --baseline baseline-v1.json");
    assert_eq!(
        (&merged["summary"]["accepted"], &merged["drift"][0]["stage"]),
        (&5.into(), &"Names::test_export".into())
    );

    // An entry accepts no other outcome, and outlives the mending of its neighbour.
    let source = fs::read_to_string(at("test_names.py")).unwrap();
    fs::write(at("test_names.py"), source.replace(".stem, \"a.\")", ".stem, \"a.\", \"more\")")).unwrap();
    gate("-q").run().exits(1);
    fs::write(at("test_names.py"), source.replace(".stem,", ".name,")).unwrap();
    gate("--update-baseline").run().exits(0);
    let baseline: Value = serde_json::from_slice(&fs::read(at("baseline-v1.json")).unwrap()).unwrap();
    let entries = baseline["accepted"].as_array().unwrap();
    assert_eq!(entries.len(), 4, "{baseline}");
    assert!(entries.iter().all(|entry| entry["note"] == "reviewed" && entry["inexact"].is_null()), "{baseline}");
}

#[test]
fn a_stored_digest_accepts_its_values_and_no_others() {
    let (Some(old), Some(new)) = (python("3.11.17"), python("3.14.8")) else { return };
    let (folder, pythons) = (tempfile::tempdir().unwrap(), [old, new]);
    for name in ["money.py", "test_money.py", "baseline-v2.json"] {
        fs::copy(fixture("stored/values").join(name), folder.path().join(name)).unwrap();
    }
    let gate = || drift(&folder, &pythons, "--tests . --no-explain --baseline baseline-v2.json --format json").run();
    assert_eq!(gate().exits(0).report()["summary"]["accepted"], 1);
    fs::write(folder.path().join("money.py"), "def total(prices):\n    return 2 * sum(prices)\n").unwrap();
    gate().exits(1);
}
