//! The HTML report in a real browser, its agreement with the other formats, and reports at the size of a whole archive.
//! Screenshots are left in `target/tmp/screenshots`.

use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::tempdir;

use super::reports::junit_tests;
use super::{changed, giving, hostile, long_number, read, read_json};
use crate::support::{Finish, PYTHON, failmap, fixture, python, save, skip};

fn has_browser() -> bool {
    let found = Command::new("chromedriver").arg("--version").output().is_ok();
    if !found {
        skip("Chromium and chromedriver");
    }
    found
}

fn check_in_browser(kind: &str, page: &Path) {
    let check = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/browser/check_page.py");
    let screenshots = Path::new(env!("CARGO_TARGET_TMPDIR")).join("screenshots");
    print!("{}", Command::new(&*PYTHON).arg("-B").arg(check).arg(kind).arg(page).arg(screenshots).run().exits(0).out);
}

#[test]
fn every_format_has_the_same_findings_and_the_page_keeps_its_state_in_the_address() {
    let Some(pythons) = ["3.11.17", "3.12.14", "3.14.8"].map(python).into_iter().collect::<Option<Vec<_>>>() else {
        return;
    };
    let folder = tempdir().unwrap();
    let file = |ending: &str| folder.path().join("report").with_extension(ending);
    let mut steady = giving("steady", "True");
    steady["contract"] = json!("It is true.");
    let digit = changed("digit", &long_number(2), &long_number(3));
    let records = [steady, digit, changed("accent", r#""caf\u00e9""#, r"'cafe\u0301'"), hostile("hostile")];
    let (cases, baseline) = (save(&folder, "cases.jsonl", &records), folder.path().join("baseline.json"));
    let drift = || {
        let mut command = failmap("drift");
        command.arg(fixture("drift/upgrade.jsonl")).arg(&cases).arg("--baseline").arg(&baseline);
        pythons.iter().fold(&mut command, |command, python| command.arg("--python").arg(python));
        command
    };
    drift().args(["--id", "accent", "--update-baseline", "--no-explain"]).run().exits(0);
    let formats = ["json", "md", "xml", "html"];
    let run = drift().args(formats.map(|ending| format!("--report={}", file(ending).display()))).run().exits(1);
    std::fs::write(file("txt"), run.out).unwrap();

    let report = read_json(file("json"));
    let results = report["results"].as_array().unwrap();
    let warnings = Vec::from_iter(results.iter().filter_map(|result| result["warnings"][0].as_str()));
    assert!(warnings.iter().any(|warning| warning.starts_with("DeprecationWarning")));
    let named = |result: &Value| format!("{} {}", result["id"].as_str().unwrap(), result["stage"].as_str().unwrap());
    let failing = results.iter().filter(|result| result["verdict"] != "reproduced" && result["accepted"] == false);
    let failing = Vec::from_iter(failing.map(named));
    for text in ["txt", "md", "xml", "html"].map(|ending| read(file(ending))) {
        warnings.iter().for_each(|warning| assert!(text.contains(warning), "no {warning} in {text}"));
    }
    let failures = junit_tests(&file("xml")).into_iter().filter(|test| test.2.as_deref() == Some("failure"));
    let failures = Vec::from_iter(failures.map(|(id, test, _)| format!("{id} {}", test.split(' ').next().unwrap())));
    let (markdown, terminal) = (read(file("md")), read(file("txt")));
    let plain = |names: &[String]| Vec::from_iter(names.iter().filter(|name| !name.starts_with("hostile")).cloned());
    assert_eq!((plain(&failures), failures.len()), (plain(&failing), failing.len()));
    for stage in plain(&failing) {
        assert!(markdown.contains(&format!("</b> <code>{stage}</code>")), "no {stage} in {markdown}");
        assert!(terminal.lines().any(|line| line.contains(&stage) && line.contains(" X")), "no {stage} in {terminal}");
    }
    if has_browser() {
        check_in_browser("small", &file("html"));
    }
}

/// The stored report with its results repeated for 100,000 cases, of which one in 50 drifts.
fn write_large_report(path: &Path) {
    let mut report = read_json(fixture("stored/report-v1.json"));
    let results = report.as_object_mut().unwrap().remove("results").unwrap();
    let template = |verdict: &str| {
        let is_wanted = |result: &&Value| result["verdict"] == verdict && result["stage"] == "broken";
        let mut result = results.as_array().unwrap().iter().find(is_wanted).unwrap().clone();
        (result["id"], result["category"], result["exit_code"]) = (json!("FX-@N"), json!("kind @K"), json!(0));
        result["record_index"] = json!("@I");
        result.to_string().replace("\"@I\"", "@N")
    };
    let (reproduced, drifted) = (template("reproduced"), template("drifted"));
    report["summary"].as_object_mut().unwrap().values_mut().for_each(|total| *total = json!(0));
    for (total, n) in [("records", 100_000), ("reproduced", 98_000), ("drifted", 2_000)] {
        report["summary"][total] = json!(n);
    }
    report["run"]["records_selected"] = json!(100_000);

    let mut out = BufWriter::new(std::fs::File::create(path).unwrap());
    write!(out, "{},\"results\":[", report.to_string().strip_suffix('}').unwrap()).unwrap();
    for n in 0..100_000 {
        let result = if n % 50 == 0 { &drifted } else { &reproduced };
        let result = result.replace("@N", &n.to_string()).replace("@K", &(n % 35).to_string());
        write!(out, "{}{result}", if n > 0 { "," } else { "" }).unwrap();
    }
    write!(out, "]}}").unwrap();
}

#[test]
#[ignore = "slow unless built with --release"]
fn the_page_of_a_whole_archive_stays_small_and_searchable() {
    if !has_browser() {
        return;
    }
    let folder = tempdir().unwrap();
    let (report, page) = (folder.path().join("report.json"), folder.path().join("report.html"));
    write_large_report(&report);
    failmap("merge").arg(report).arg("-q").arg("--report").arg(&page).run().exits(1);
    assert!(page.metadata().unwrap().len() < 20_000_000);
    check_in_browser("large", &page);
}
