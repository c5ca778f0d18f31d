//! `failmap tasks`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use serde_json::{Value, json};
use tempfile::tempdir;

use super::{BROKEN, CHECKS, REPAIR, assert_results, case, source, with_stage};
use crate::support::{Finish, Run, claimed, failmap, fixture, record, save};

fn tasks(cases: &[Value], flags: &str) -> Run {
    let folder = tempdir().unwrap();
    failmap("tasks").arg(save(&folder, "c.jsonl", cases)).args(["--out", "-"]).args(flags.split_whitespace()).run()
}

fn rows(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_prompt_has_the_contract_and_all_of_the_implementation_and_nothing_else() {
    let implementation = "import heapq, os\nimport string\nSIZE = 9  # enough\nTABLE = [([2, 1], [1, 2])]\n\
                          class Suite:\n    def run(self): check('secret', solve([4, 3]), [3, 4])\n\
                          class Model:\n    def order(self, items): return sorted(items)\nclass Empty(Exception): pass\n\
                          def order(items):\n    return heapq.nlargest(SIZE, items) or len('```')\ndef solve(items):\n    return order(items)";
    let checks = "Suite().run()\nfor row in TABLE: check('row', solve(row[0]), row[1])";
    let mut case = with_stage(
        case("T", implementation, checks),
        "fixed",
        &implementation.replace("nlargest", "nsmallest"),
        checks,
    );
    for field in ["title", "abstract", "root_cause", "repair", "contract", "category", "evaluation_group"] {
        case[field] = json!(format!("the {field}"));
    }
    let mut row = rows(&tasks(std::slice::from_ref(&case), "").exits(0).out).remove(0);
    let prompt = row.as_object_mut().unwrap().remove("prompt").unwrap();
    let (prompt, fence) = (prompt.as_str().unwrap(), "````");
    assert_eq!(row, json!({"task_id": "T", "group": "the evaluation_group", "category": "the category"}));
    let code = "import heapq, os\nSIZE = 9  # enough\n\nclass Empty(Exception): pass\n\ndef order(items):\n    return heapq.nlargest(SIZE, items) or len('```')\n\n\
                def solve(items):\n    return order(items)\n";
    assert!(prompt.contains(&format!(":\n\nthe contract\n\n{fence}python\n{code}{fence}\n\nRepair")), "{prompt}");
    assert_results(case, &[], &[(prompt, "failed: 2 of 2"), (&prompt.replace("nlargest", "nsmallest"), "passed")]);
}

#[test]
fn a_split_is_seeded_keeps_groups_whole_and_stays_as_cases_are_added() {
    let member = |number: usize| {
        let mut case = record(&format!("T{number}"), &source(BROKEN, CHECKS), claimed(false));
        (case["evaluation_group"], case["contract"]) = (json!(format!("g{}", number % 200)), json!("Sort."));
        case
    };
    let cases = Vec::from_iter((0..400).map(member));
    let splits = |cases: &[Value], flags: &str| {
        let run = tasks(cases, flags).exits(0);
        assert!(!run.err.contains("warning"), "{}", run.err);
        BTreeSet::from_iter(rows(&run.out).iter().map(|row| (row["group"].to_string(), row["split"] == "test")))
    };
    let all = splits(&cases, "--split train=0.8,test=0.2 --seed 1");
    assert_eq!((all.len(), BTreeMap::from_iter(all.clone()).len()), (200, 200));
    assert!((28..=52).contains(&all.iter().filter(|(_, is_test)| *is_test).count()));
    assert!(splits(&cases[50..120], "--split test=0.2,train=0.8 --seed 1").is_subset(&all));
    assert!(!splits(&cases[50..120], "--split train=0.8,test=0.2 --seed 2").is_subset(&all));
    for (split, why) in
        [("a=0.8,b=0.3", "add up to 1.1"), ("a=0.5,a=0.5", "twice"), ("a", "train=0.8"), ("a=nan", "train=0.8")]
    {
        assert!(tasks(&[], &format!("--split {split}")).exits(2).err.contains(why), "{split}");
    }
}

#[test]
fn a_page_warns_of_its_missing_group_only_in_a_split() {
    let folder = tempdir().unwrap();
    let run = |flags: &[&str]| {
        failmap("tasks")
            .arg(fixture("cases"))
            .arg("--out")
            .arg(folder.path().join("t.jsonl"))
            .args(flags)
            .run()
            .exits(0)
            .err
    };
    assert!(run(&["--split", "a=0.5,b=0.5"]).contains("no evaluation group is known for 1 case"));
    assert!(!run(&[]).contains("warning"));
    assert_eq!(rows(&fs::read_to_string(folder.path().join("t.jsonl")).unwrap()).len(), 3);
}

#[test]
fn a_case_that_would_give_its_answer_away_gets_no_prompt() {
    let plain = |id: &str, implementation: &str| record(id, &source(implementation, CHECKS), claimed(false));
    let mut commented = plain("commented", &format!("{BROKEN}  # The items are never sorted."));
    commented["root_cause"] = json!("The items are never sorted.");
    let mut repaired = plain("repaired", REPAIR);
    for part in ["implementations", "verification"] {
        repaired[part] = json!({"fixed": repaired[part]["broken"]});
    }
    let run = tasks(&[commented, repaired, plain("sound", BROKEN), plain("sound", BROKEN)], "").exits(2);
    assert!(
        run.err.contains("quotes its `root_cause`") && run.err.contains("no selected stage has a bug"),
        "{}",
        run.err
    );
    assert_eq!(Vec::from_iter(rows(&run.out).iter().map(|row| &row["task_id"])), ["sound"]);

    let folder = tempdir().unwrap();
    let cases = save(&folder, "c.jsonl", &[plain("sound", BROKEN)]);
    assert!(failmap("tasks").arg(&cases).arg("--out").arg(&cases).run().exits(2).err.contains("it holds cases"));
}
