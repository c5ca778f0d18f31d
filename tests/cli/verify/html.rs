//! The HTML report in a real browser, its agreement with the other formats, and its size.
//! Screenshots are left in `target/tmp/screenshots`.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::tempdir;

use super::reports::junit_tests;
use super::{changed, giving, hostile, long_number, read, read_json, verify_for_people};
use crate::support::{Finish, PYTHON, failmap, fixture, has_browser, python, save};

pub fn check_in_browser(kind: &str, page: &Path) {
    let check = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/browser/check_page.py");
    let screenshots = Path::new(env!("CARGO_TARGET_TMPDIR")).join("screenshots");
    Command::new(&*PYTHON).arg("-B").arg(check).arg(kind).arg(page).arg(screenshots).run().exits(0);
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
    steady["member_only"] = json!({"stages": ["fixed"]});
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
    let warnings: Vec<_> = results.iter().filter_map(|result| result["warnings"][0].as_str()).collect();
    assert!(warnings.iter().any(|warning| warning.starts_with("DeprecationWarning")));
    let named = |result: &Value| format!("{} {}", result["id"].as_str().unwrap(), result["stage"].as_str().unwrap());
    let failing = results.iter().filter(|result| result["verdict"] != "reproduced" && result["accepted"] == false);
    let failing: Vec<_> = failing.map(named).collect();
    for text in ["txt", "md", "xml", "html"].map(|ending| read(file(ending))) {
        for warning in warnings.iter() {
            assert!(text.contains(warning), "no {warning} in {text}");
        }
    }
    let failures = junit_tests(&file("xml")).into_iter().filter(|test| test.2.as_deref() == Some("failure"));
    let failures: Vec<_> = failures.map(|(id, test, _)| format!("{id} {}", test.split(' ').next().unwrap())).collect();
    let (markdown, terminal) = (read(file("md")), read(file("txt")));
    let plain =
        |names: &[String]| names.iter().filter(|name| !name.starts_with("hostile")).cloned().collect::<Vec<_>>();
    assert_eq!((plain(&failures), failures.len()), (plain(&failing), failing.len()));
    for stage in plain(&failing) {
        assert!(markdown.contains(&format!("</b>  <code>{stage}</code>")), "no {stage} in {markdown}");
        assert!(terminal.lines().any(|line| line.contains(&stage) && line.contains(" X")), "no {stage} in {terminal}");
    }
    if has_browser() {
        check_in_browser("small", &file("html"));
    }
}

/// Repeats the last row of the page's data until there are 100,000 cases. Running that many would take minutes.
fn multiply(page: &str, cases: usize) -> String {
    let (before, after) = page.split_once("\n],\"run\":").unwrap();
    let last = before.rsplit_once("\n,").unwrap().1;
    let id = format!("FX-{}", cases - 1);
    let copies = (cases..100_000).map(|n| format!("\n,{}", last.replace(&id, &format!("FX-{n}"))));
    format!("{before}{}\n],\"run\":{after}", copies.collect::<String>())
}

#[test]
fn a_page_keeps_to_its_budget_and_stays_usable_with_100_000_cases() {
    let folder = tempdir().unwrap();
    // Twelve of these fit in the room for stages that reproduce. A finding is described even after them.
    let padding = format!("\n#{}", "x".repeat(990)).repeat(480);
    let case = |n: usize| giving(&format!("FX-{n}"), &format!("{}{padding}", if n == 13 { "False" } else { "True" }));
    let records: Vec<_> = (0..15).map(case).collect();
    let page = folder.path().join("report.html");
    let mut verify = verify_for_people(&save(&folder, "cases.jsonl", &records));
    verify.args(["-q", "--engine", "fresh", "--report"]).arg(&page).run().exits(1);
    assert_eq!(read(&page).matches(&"x".repeat(990)).count(), (12 + 1) * 480);

    if has_browser() {
        std::fs::write(&page, multiply(&read(&page), records.len())).unwrap();
        check_in_browser("large", &page);
    }
}
