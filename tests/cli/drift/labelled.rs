//! The scripts in fixtures/drift, whose origins and causes are labelled.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::drift;
use crate::support::{Finish, fixture, python, record, recorded_on, save, script};

struct Labelled {
    name: String,
    source: String,
    cause: Option<String>,
}

/// Runs the scripts of some fixtures, checks the line named for each, and returns them with their reports.
fn run(files: &[&str]) -> Option<Vec<(Vec<Labelled>, Value)>> {
    let texts: Vec<_> = files.iter().map(|file| std::fs::read_to_string(fixture(file)).unwrap()).collect();
    let mut by_versions = BTreeMap::<[&str; 2], Vec<Labelled>>::new();
    for section in texts.iter().flat_map(|text| text.split("\n== ").skip(1)) {
        let (header, body) = section.split_once('\n').unwrap();
        let words: Vec<&str> = header.split(' ').collect();
        let cause = words.get(3).map(|&cause| cause.to_owned());
        let labelled = Labelled { name: words[0].to_owned(), source: script(body), cause };
        by_versions.entry([words[1], words[2]]).or_default().push(labelled);
    }
    let mut runs = Vec::new();
    for (versions, scripts) in by_versions {
        let (good, folder) = (python(versions[0])?, tempfile::tempdir().unwrap());
        let records: Vec<_> =
            scripts.iter().map(|one| record(&one.name, &one.source, recorded_on(&good, &one.source))).collect();
        let mut command = drift(save(&folder, "cases.jsonl", &records), &versions)?;
        let report = command.args(["--format", "json"]).run().exits(1).report();
        let mut named = BTreeMap::new();
        for entry in report["drift"].as_array().unwrap() {
            assert!(entry["line"].is_u64() != entry["unexplained"].is_string(), "{entry}");
            named.insert(entry["id"].as_str().unwrap(), entry["line"].clone());
        }
        let line = |source: &str| source.lines().position(|line| line.ends_with("# origin")).map(|index| index + 1);
        assert_eq!(named, scripts.iter().map(|one| (one.name.as_str(), json!(line(&one.source)))).collect());
        runs.push((scripts, report));
    }
    Some(runs)
}

#[test]
fn the_labelled_line_is_named_for_every_kind_of_origin() {
    run(&["drift/origins.txt"]);
}

#[test]
fn aliases_share_a_cause_and_each_cause_has_a_true_reproducer() {
    for (scripts, report) in run(&["drift/causes.txt", "drift/more-causes.txt"]).into_iter().flatten() {
        let mut labelled = BTreeMap::<_, BTreeSet<&str>>::new();
        for one in &scripts {
            labelled.entry(&one.cause).or_default().insert(&one.name);
        }
        let mut found = BTreeSet::new();
        for cause in report["causes"].as_array().unwrap() {
            let stages = cause["stages"].as_array().unwrap().iter();
            found.insert(stages.map(|stage| stage["id"].as_str().unwrap()).collect::<BTreeSet<_>>());
            let source = cause["reproducer"].as_str().unwrap_or_else(|| panic!("no reproducer: {cause}"));
            assert!(source.lines().count() <= 10 && cause["good_output"] != cause["bad_output"], "{cause}");
            for side in ["good", "bad"] {
                let plain = recorded_on(&python(cause[side].as_str().unwrap()).unwrap(), source);
                assert_eq!(plain["stdout"], cause[format!("{side}_output")], "{cause}");
            }
        }
        assert_eq!(found, labelled.into_values().collect());
    }
}
