//! Where the changed tests of a file part from the reference. Each is traced by itself, as a stage would be.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;

use super::comparison::{Standing, gist};
use super::ending::{Step, TestStatus};
use super::rows::{TestFile, crash, json};
use super::sources;
use crate::case::{Case, Stage, Value};
use crate::features::drift::{self, Explainer, OwnCode};
use crate::model::{Change, Difference, Explanation, Reason, StageResult, Verdict};
use crate::text::count;

/// How many of a file's tests are traced. Each costs a few starts of the test framework.
const MOST_TRACED: usize = 10;

/// One finding for the file, with a change for each distinct origin.
pub async fn examine(file: &TestFile<'_>, explainer: Option<&Explainer>) -> Result<Option<Explanation>> {
    let comparison = file.comparison;
    // Tests that end alike at the same line most likely have one origin.
    let mut symptoms = HashSet::new();
    let symptom = |step: &Step| {
        let endings = (0..comparison.engines.len()).map(|python| comparison.ending(step, python));
        Vec::from_iter(endings.map(|ending| (gist(ending), ending.and_then(|it| it.place.clone()))))
    };
    let distinct = Vec::from_iter(file.steps().filter(|it| comparison.has_changed(it) && symptoms.insert(symptom(it))));

    let mut whole: Option<Explanation> = None;
    for &step in distinct.iter().take(MOST_TRACED) {
        let Some(explanation) = examine_test(file, step, explainer).await? else { continue };
        let Some(whole) = &mut whole else {
            whole = Some(explanation);
            continue;
        };
        for change in explanation.changes() {
            let place = |it: &Change| (it.good.clone(), it.bad.clone(), it.file.clone(), it.line, it.cause_id.clone());
            if whole.changes().all(|known| place(known) != place(change)) {
                whole.other_changes.push(change.clone());
            }
        }
    }
    if let Some(whole) = whole.as_mut().filter(|_| explainer.is_some() && distinct.len() > MOST_TRACED) {
        let untraced = count((distinct.len() - MOST_TRACED) as u64, "more changed test");
        whole.notes.push(format!("not traced: {untraced}, which may have other origins"));
    }
    Ok(whole)
}

async fn examine_test(file: &TestFile<'_>, step: &Step, explainer: Option<&Explainer>) -> Result<Option<Explanation>> {
    let comparison = file.comparison;
    let standings = Vec::from_iter((0..comparison.engines.len()).map(|it| (it, comparison.standing(step, it))));
    let changed = standings.iter().filter(|(_, standing)| matches!(standing, Standing::Changed));
    let mut places = changed.filter_map(|&(python, _)| comparison.ending(step, python)?.place.as_ref());
    let crash_file = places.next().map_or(&step.file, |(file, _)| file);

    // A traced test prints its outcome without the message, which pytest words differently there.
    let recorded = gist(comparison.ending(step, comparison.reference));
    let (mut engines, mut results) = (Vec::new(), Vec::new());
    for (python, standing) in standings.into_iter().filter(|(_, it)| !matches!(it, Standing::Unchecked(..))) {
        let (ending, mut result) = (comparison.ending(step, python), file.blank(python));
        result.verdict = Verdict::Reproduced;
        if matches!(standing, Standing::Changed) {
            let difference = Difference {
                check: Some(step.name.clone()),
                field: "actual".to_owned(),
                recorded: Some(json(recorded.clone())),
                observed: Some(json(gist(ending))),
                recorded_copy: None,
            };
            result = StageResult {
                verdict: Verdict::Drifted,
                reason: Some(Reason::Crash),
                crash: ending.filter(|ending| ending.fails()).and_then(|ending| crash(ending, crash_file)),
                differences: Vec::from_iter((difference.recorded != difference.observed).then_some(difference)),
                ..result
            };
        }
        engines.push(Arc::clone(&comparison.engines[python]));
        results.push(result);
    }

    let texts = [("check", step.name.as_str()), ("actual", &recorded), ("expected", "")];
    let check = Value::object(texts.map(|(key, text)| (key, Value::text(text))).into_iter().chain([PASSED]));
    let line = format!("{}\n", Value::object([("observations", Value::List(vec![check])), PASSED]));
    let stage = Stage {
        name: file.suite.stage().to_owned(),
        script: Ok(sources::read(&file.suite.project, crash_file)),
        recording: Some(sources::recording(0, line.into(), "".into())),
    };
    let case = Case { stages: vec![stage], ..file.case.clone() };
    let runs_on = |python| comparison.ending(step, python).is_some_and(|ending| ending.status != TestStatus::Skipped);
    let start = comparison.order.traced(step, (0..comparison.engines.len()).all(runs_on));
    let own = OwnCode { file: crash_file, start, has_innermost_crash: true };
    let mut explanation = drift::examine(&case, &case.stages[0], &engines, &results, explainer, Some(&own)).await?;
    for change in explanation.iter_mut().flat_map(|it| [&mut it.change].into_iter().chain(&mut it.other_changes)) {
        change.check = Some(step.id());
        // traced.py names each example of a doctest after its file and line.
        let example_of = change.file.as_ref().and_then(|name| name.strip_prefix(&step.file)?.strip_prefix('#'));
        if example_of.is_some() {
            change.file = Some(step.file.clone());
        }
    }
    Ok(explanation)
}

const PASSED: (&str, Value) = ("passed", Value::Bool(true));
