//! Where a changed test parts from the reference. It is traced by itself, as a stage would be.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::Result;
use tokio::sync::OnceCell;

use super::comparison::{Comparison, Standing};
use super::ending::{Status, summary};
use super::named::Suite;
use super::test_id::TestId;
use crate::case::{Case, Stage, Value};
use crate::features::drift::{self, Explainer, OwnCode};
use crate::features::own_case;
use crate::judge::unjudged;
use crate::model::{Difference, Explanation, Reason, StageResult, Verdict};

/// How many of a file's tests are traced. Each costs a few starts of the test runner.
const MAX_TRACED: usize = 10;
const PASSED: (&str, Value) = ("passed", Value::Bool(true));

/// The first test with some symptom. It is traced for all that have it.
struct Example {
    test: TestId,
    record_index: u64,
    /// Its place among the examples of its file.
    ordinal: usize,
    explanation: OnceCell<Option<Explanation>>,
}

pub struct Origins {
    examples: HashMap<TestId, Arc<Example>>,
}

impl Origins {
    /// `cases` has the place in the input of each file.
    pub fn new(comparison: &Comparison, cases: &BTreeMap<&str, (u64, &Case)>) -> Self {
        let (mut by_symptom, mut per_file, mut examples) = (HashMap::new(), HashMap::new(), HashMap::new());
        for (id, standings) in &comparison.standings {
            if !standings.iter().any(|standing| matches!(standing, Standing::Changed(_))) {
                continue;
            }
            let example = by_symptom.entry(symptom(comparison, id, standings)).or_insert_with(|| {
                let ordinal = *per_file.entry(&id.file).and_modify(|count| *count += 1).or_insert(0);
                let record_index = cases.get(id.file.as_str()).map_or(0, |&(index, _)| index);
                Arc::new(Example { test: id.clone(), record_index, ordinal, explanation: OnceCell::new() })
            });
            examples.insert(id.clone(), Arc::clone(example));
        }
        Self { examples }
    }

    pub async fn explain(
        &self,
        suite: &Suite,
        comparison: &Comparison,
        test: &TestId,
        explainer: Option<&Explainer>,
    ) -> Result<Option<Explanation>> {
        let Some(example) = self.examples.get(test) else { return Ok(None) };
        let examine = || async {
            let unexplained = match example.test {
                _ if example.test == TestId::SESSION => Some("it happens outside any test".to_owned()),
                _ if example.ordinal >= MAX_TRACED => Some(format!("only {MAX_TRACED} tests of a file are traced")),
                _ => None,
            };
            let mut explanation =
                example.examine(suite, comparison, explainer.filter(|_| unexplained.is_none())).await?;
            if let Some(explanation) = explanation.as_mut().filter(|_| explainer.is_some() && unexplained.is_some()) {
                explanation.change.unexplained = unexplained;
            }
            anyhow::Ok(explanation)
        };
        example.explanation.get_or_try_init(examine).await.cloned()
    }
}

/// Tests that raise the same exception with the same message at the same line have one origin.
fn symptom(comparison: &Comparison, id: &TestId, standings: &[Standing]) -> Vec<Option<String>> {
    let on_python = |(python, standing): (usize, &Standing)| match (standing, comparison.sessions[python].fate(id)) {
        (Standing::Unchecked(..), _) => None,
        (_, Some((_, ending))) if ending.fails() && ending.place.is_some() => Some(ending.cause() + &ending.message),
        (Standing::Changed(_), Some((source, _))) => Some(source.to_string()),
        (Standing::Changed(_), None) => Some(format!("{}::{}", id.file, id.function())),
        (Standing::Same | Standing::NowRuns, fate) => Some(summary(fate.map(|(_, ending)| ending))),
    };
    standings.iter().enumerate().map(on_python).collect()
}

impl Example {
    async fn examine(
        &self,
        suite: &Suite,
        comparison: &Comparison,
        explainer: Option<&Explainer>,
    ) -> Result<Option<Explanation>> {
        let (test, reference) = (&self.test, comparison.reference);
        let standings = || comparison.standings[test].iter().enumerate();
        let changed = standings().filter(|(_, standing)| matches!(standing, Standing::Changed(_)));
        let mut places = changed.filter_map(|(python, _)| comparison.ending(test, python)?.place.as_ref());
        let crash_file = places.next().map_or(&test.file, |(file, _)| file);

        // A traced test prints its outcome without the message, which pytest words differently there.
        let outcome = |python: usize| summary(comparison.sessions[python].ending(test));
        let recorded = outcome(reference);
        let texts = [("check", test.name.as_str()), ("actual", &recorded), ("expected", "")];
        let check = Value::object(texts.map(|(key, text)| (key, Value::text(text))).into_iter().chain([PASSED]));
        let line = format!("{}\n", Value::object([("observations", Value::List(vec![check])), PASSED]));
        let stage = Stage {
            name: test.name.clone(),
            script: Ok(own_case::read(&suite.project, crash_file)),
            recording: Some(own_case::recording(0, line.into(), "".into())),
        };
        let case = Case { stages: vec![stage], ..suite.case(&test.file, &comparison.engines[reference]) };

        let (mut engines, mut results) = (Vec::new(), Vec::new());
        for (python, standing) in standings().filter(|(_, standing)| !matches!(standing, Standing::Unchecked(..))) {
            let engine = &comparison.engines[python];
            let blank = unjudged(engine, &case, &case.stages[0]);
            let mut result = StageResult { record_index: self.record_index, verdict: Verdict::Reproduced, ..blank };
            if matches!(standing, Standing::Changed(_)) {
                (result.verdict, result.reason) = (Verdict::Drifted, Some(Reason::Crash));
                result.crash = comparison.ending(test, python).and_then(|ending| ending.crash(crash_file));
                result.differences.extend((outcome(python) != recorded).then(|| Difference {
                    check: Some(test.name.clone()),
                    field: "actual".to_owned(),
                    recorded: Some(Value::text(recorded.as_str()).to_string()),
                    observed: Some(Value::text(outcome(python)).to_string()),
                    recorded_copy: None,
                }));
            }
            engines.push(Arc::clone(engine));
            results.push(result);
        }

        let runs_on = |python| comparison.ending(test, python).is_some_and(|ending| ending.status != Status::Skipped);
        let located = comparison.sessions[reference].locate([test]).remove(0);
        let start = comparison.request.traced(located, (0..comparison.engines.len()).all(runs_on));
        let own = OwnCode { file: crash_file, start, has_innermost_crash: true, ordinal: self.ordinal };
        let mut explanation = drift::examine(&case, &case.stages[0], &engines, &results, explainer, Some(&own)).await?;
        for change in explanation.iter_mut().flat_map(|it| [&mut it.change].into_iter().chain(&mut it.other_changes)) {
            // traced.py names each example of a doctest after its file and line.
            let example = change.file.as_ref().and_then(|name| name.rsplit_once('#'));
            if let Some((file, _)) = example.filter(|(_, line)| line.parse::<u32>().is_ok()) {
                change.file = Some(file.to_owned());
            }
        }
        Ok(explanation)
    }
}
