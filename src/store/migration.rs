//! Splits what failmap 0.2 stored for a test file into one item for each test.
//!
//! That release gave a file's changed tests one result, with a difference for each, and tied a baseline entry to the
//! text of the file.

use std::collections::BTreeMap;

use sha2::{Digest, Sha256};

use super::baseline_entry::{Entry, Revision};
use crate::model::{Difference, Explanation, Outcome, Row, StageResult, Subject, Unit, Verdict};

const SUITE_STAGES: [&str; 2] = ["tests", "doctests"];

/// The stage that a test's full id has now, if that id is one of `file`.
fn stage_of<'a>(file: &str, check: &'a str) -> Option<&'a str> {
    match check.strip_prefix(file)? {
        "" if file == "." => Some(Unit::SESSION_STAGE),
        "" => Some(Unit::COLLECTION_STAGE),
        rest => rest.strip_prefix("::"),
    }
}

/// The entries that stand for one of a baseline of version 1. Each keeps the note and the last day.
pub fn entries(entry: Entry) -> Vec<Entry> {
    // An unchecked test had this digest in place of a recording's.
    if entry.revision.recording_sha256 == hex::encode(Sha256::digest("[]")) {
        return vec![Entry { revision: Revision::default(), ..entry }];
    }
    let stages = entry.outcome.differences.iter().map(|one| stage_of(&entry.subject.id, one.check.as_deref()?));
    let stages: Option<Vec<&str>> = stages.collect();
    let Some(stages) = stages.filter(|it| !it.is_empty() && SUITE_STAGES.contains(&entry.subject.stage.as_str()))
    else {
        return vec![entry];
    };
    let shared = Outcome { differences: Vec::new(), crash: None, crash_details: None, ..entry.outcome.clone() };
    let split = stages.into_iter().zip(&entry.outcome.differences).map(|(stage, difference)| Entry {
        subject: Subject { stage: stage.to_owned(), ..entry.subject.clone() },
        revision: Revision::default(),
        file_tag: entry.file_tag.clone(),
        outcome: Outcome { differences: vec![difference.clone()], ..shared.clone() },
        review: entry.review.clone(),
    });
    split.collect()
}

/// The rows that stand for one of a report from that release.
pub fn rows(Row { mut results, explanation }: Row) -> Vec<Row> {
    if results.iter().all(|result| result.tests.is_none()) {
        return vec![Row { results, explanation }];
    }
    if !SUITE_STAGES.contains(&results[0].stage.as_str()) {
        let unit = if results[0].stage == Unit::COLLECTION_STAGE { Unit::Collection } else { Unit::Test };
        return vec![Row {
            results: results.into_iter().map(|result| of_one_test(result, unit)).collect(),
            explanation,
        }];
    }
    let mut changed = BTreeMap::<String, Vec<(usize, Difference)>>::new();
    let drifted = results.clone();
    for (python, result) in results.iter_mut().enumerate() {
        for difference in std::mem::take(&mut result.differences) {
            changed.entry(difference.check.clone().unwrap_or_default()).or_default().push((python, difference));
        }
        if result.verdict == Verdict::Drifted {
            (result.verdict, result.reason, result.message) = (Verdict::Reproduced, None, None);
            (result.crash, result.context, result.accepted, result.baseline_note) = (None, None, false, None);
            result.notes.clear();
        }
        result.unit = Unit::File;
    }
    for result in &mut results {
        result.checks.retain(|test| !changed.contains_key(&test.check));
    }
    let strip = |result: &StageResult| {
        of_one_test(
            StageResult { differences: Vec::new(), checks: Vec::new(), tests: None, ..result.clone() },
            Unit::Test,
        )
    };
    let drifted: Vec<StageResult> = drifted.iter().map(strip).collect();
    let same: Vec<StageResult> = results.iter().map(|it| StageResult { notes: Vec::new(), ..strip(it) }).collect();
    let row = |(check, differences): (String, Vec<(usize, Difference)>)| {
        let stage = stage_of(&same[0].id, &check).unwrap_or(&check).to_owned();
        let mut results = same.clone();
        for (python, difference) in differences {
            results[python] = StageResult { differences: vec![difference], ..drifted[python].clone() };
        }
        for result in &mut results {
            result.stage.clone_from(&stage);
        }
        let explanation = explanation.as_ref().and_then(|whole| {
            let mut changes = whole.changes().filter(|it| it.check.as_ref().is_none_or(|it| *it == check)).cloned();
            Some(Explanation { stage, change: changes.next()?, other_changes: changes.collect(), ..whole.clone() })
        });
        Row { results, explanation }
    };
    let tests: Vec<Row> = changed.into_iter().map(row).collect();
    [Row { results, explanation: None }].into_iter().chain(tests).collect()
}

fn of_one_test(mut result: StageResult, unit: Unit) -> StageResult {
    if let Some(context) = &mut result.context {
        (context.source, context.recording_sha256) = (None, String::new());
    }
    StageResult { unit, sha256: String::new(), ..result }
}
