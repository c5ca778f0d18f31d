//! The results of one test file: a row for the tests that were compared, and one for each that was not.

use std::collections::{BTreeMap, BTreeSet};

use sha2::{Digest, Sha256};

use super::comparison::{Standing, TestComparison};
use super::ending::{Step, TestEnding, TestStatus};
use super::obstacle::Obstacle;
use super::suite::Suite;
use crate::case::{Case, Value};
use crate::features::rerun;
use crate::judge::unjudged;
use crate::model::{CheckSummary, Context, Crash, Difference, Reason, StageResult, TestCounts, Verdict};
use crate::settings::{EngineKind, Settings};
use crate::text::count;

/// How many tests one note names.
const MOST_NAMED: usize = 5;

/// One case of a suite that has been run.
pub struct TestFile<'a> {
    pub suite: &'a Suite,
    pub comparison: &'a TestComparison,
    pub settings: &'a Settings,
    pub case: &'a Case,
    pub record_index: u64,
}

impl<'a> TestFile<'a> {
    fn file(&self) -> &'a str {
        if self.case.id == "." { "" } else { &self.case.id }
    }

    pub fn steps(&self) -> impl Iterator<Item = &'a Step> + use<'a> {
        self.comparison.steps_in(self.file())
    }

    /// The results of each row that is about something unchecked. A row is named after its test.
    pub fn unchecked(&self) -> Vec<Vec<StageResult>> {
        let mut rows = BTreeMap::<String, BTreeMap<usize, (Obstacle, BTreeSet<&Step>)>>::new();
        for (step, python) in self.steps().flat_map(|step| self.pythons().map(move |python| (step, python))) {
            if let Standing::Unchecked(source, obstacle) = self.comparison.standing(step, python) {
                let name = if source.name.is_empty() { "collection".to_owned() } else { source.name };
                rows.entry(name).or_default().entry(python).or_insert((obstacle, BTreeSet::new())).1.insert(step);
            }
        }
        if self.steps().next().is_none() {
            let vanished = (Obstacle::unrecorded("its tests were listed, but not found again"), BTreeSet::new());
            rows.insert("collection".to_owned(), [(self.comparison.reference, vanished)].into());
        }
        let row = |(name, cells): (String, BTreeMap<usize, (Obstacle, BTreeSet<&Step>)>)| {
            let not_checked = cells.values().map(|(_, steps)| steps.len() as u64).max().unwrap_or_default();
            let mut counts = Some(TestCounts { not_checked, ..TestCounts::default() });
            let result = |(python, (obstacle, steps)): (usize, (Obstacle, BTreeSet<&Step>))| StageResult {
                stage: name.clone(),
                verdict: obstacle.verdict,
                reason: obstacle.reason,
                message: Some(obstacle.message),
                varying: steps.iter().filter(|_| obstacle.verdict == Verdict::Flaky).map(|step| step.id()).collect(),
                context: Some(self.context(python, &[], false)),
                tests: counts.take(),
                ..self.blank(python)
            };
            cells.into_iter().map(result).collect()
        };
        rows.into_iter().map(row).collect()
    }

    /// The result on each Python that any of the tests was compared on.
    pub fn compared(&self) -> Vec<StageResult> {
        self.pythons().filter_map(|python| self.compared_on(python)).collect()
    }

    fn compared_on(&self, python: usize) -> Option<StageResult> {
        let (comparison, is_reference) = (self.comparison, python == self.comparison.reference);
        let is_checked = |step: &&Step| match comparison.standing(step, python) {
            Standing::Unchecked(..) => false,
            _ => !is_reference || comparison.is_compared(step),
        };
        let steps: Vec<&Step> = self.steps().filter(is_checked).collect();
        if steps.is_empty() {
            return None;
        }
        let ran: Vec<(&Step, &TestEnding)> =
            steps.iter().filter_map(|&it| Some((it, comparison.ending(it, python)?))).collect();
        let failing = ran.iter().filter(|(_, ending)| ending.fails());
        let is_listed = |(step, ending): &&(&Step, &TestEnding)| {
            self.settings.list_checks || is_reference && ending.fails() && !comparison.has_changed(step)
        };
        let summary = |(step, ending): &(&Step, &TestEnding)| CheckSummary {
            check: step.id(),
            actual: comparison.outcome(step, python).map(json),
            expected: Some(json("passed".to_owned())),
            passed: Some(!ending.fails()),
        };
        let mut result = StageResult {
            verdict: Verdict::Reproduced,
            exit_code: Some(failing.clone().next().is_some().into()),
            checks_run: ran.len(),
            checks_failed: failing.count(),
            checks: ran.iter().filter(is_listed).map(summary).collect(),
            ..self.blank(python)
        };
        if is_reference {
            self.add_totals(&mut result, &steps);
        }
        let is_changed = |step: &&Step| matches!(comparison.standing(step, python), Standing::Changed);
        let changed: Vec<&Step> = steps.into_iter().filter(is_changed).collect();
        if !changed.is_empty() {
            self.add_drift(&mut result, &changed, python);
        }
        Some(result)
    }

    /// What is said once for the file goes with the reference's result.
    fn add_totals(&self, result: &mut StageResult, steps: &[&Step]) {
        let comparison = self.comparison;
        let (changed, same): (Vec<&Step>, Vec<&Step>) = steps.iter().partition(|step| comparison.has_changed(step));
        let those = |is_wanted: fn(&TestEnding) -> bool| {
            let is_wanted = |step: &&Step| comparison.ending(step, comparison.reference).is_some_and(is_wanted);
            Vec::from_iter(same.iter().copied().filter(is_wanted))
        };
        let (failing, skipped) = (those(TestEnding::fails), those(|ending| ending.status == TestStatus::Skipped));
        let undeterred = those(|ending| ending.status == TestStatus::Passed && !ending.refusals.is_empty());
        result.notes.extend(named("fails alike on every Python", &failing));
        let first_refusal =
            undeterred.first().and_then(|step| comparison.ending(step, comparison.reference)?.refusals.first());
        result
            .notes
            .extend(first_refusal.and_then(|it| named(&format!("passes although {}", it.describe()), &undeterred)));
        let [changed, fail_alike, skipped, same] = [changed, failing, skipped, same.clone()].map(|it| it.len() as u64);
        result.tests = Some(TestCounts { same: same - skipped, changed, fail_alike, skipped, not_checked: 0 });
    }

    fn add_drift(&self, result: &mut StageResult, changed: &[&Step], python: usize) {
        let comparison = self.comparison;
        let broken_holder = |step: &Step| {
            let is_broken = |(source, ending): &(&Step, &TestEnding)| source.name.is_empty() && ending.fails();
            comparison.sessions[python].fate(step).filter(is_broken)
        };
        let difference = |step: &&Step| {
            let recorded = comparison.outcome(step, comparison.reference).map(json);
            let observed = comparison.outcome(step, python).filter(|_| broken_holder(step).is_none()).map(json);
            let field = if recorded.is_some() && observed.is_some() { "actual" } else { "check" };
            Difference { check: Some(step.id()), field: field.to_owned(), recorded, observed, recorded_copy: None }
        };
        result.differences = changed.iter().map(difference).collect();
        (result.verdict, result.reason) = (Verdict::Drifted, Some(Reason::Observations));
        if let Some((_, ending)) = changed.iter().find_map(|step| broken_holder(step)) {
            result.message = Some(format!("it cannot be collected: {}", ending.cause()));
            (result.reason, result.crash) = (Some(Reason::Crash), crash(ending, self.file()));
        }
        let entangled = Vec::from_iter(changed.iter().copied().filter(|step| comparison.entangled.contains(step)));
        result.notes.extend(named("does something else when it is run without the other tests", &entangled));
        result.context = Some(self.context(python, &result.differences, !entangled.is_empty()));
    }

    fn pythons(&self) -> std::ops::Range<usize> {
        0..self.comparison.engines.len()
    }

    pub fn blank(&self, python: usize) -> StageResult {
        let session = &self.comparison.sessions[python];
        // Tests are not timed one by one, so each gets an equal share of its run.
        let share = self.steps().count() as f64 / session.endings.len().max(1) as f64;
        StageResult {
            record_index: self.record_index,
            engine: Some(EngineKind::Fresh.name().to_owned()),
            message: None,
            elapsed_ms: (session.elapsed.as_micros() as f64 * share.min(1.0)).round() / 1000.0,
            ..unjudged(&self.comparison.engines[python], self.case, &self.case.stages[0])
        }
    }

    /// A baseline entry must outlive changes in the outcomes of the file's other tests, so the
    /// recording's digest covers only those that differ.
    fn context(&self, python: usize, differences: &[Difference], needs_whole_suite: bool) -> Box<Context> {
        let Self { suite, comparison, .. } = self;
        let recorded = Vec::from_iter(differences.iter().map(|one| (&one.check, &one.recorded)));
        let is_searched = needs_whole_suite || !suite.project.root.join(self.file()).is_file();
        let paths = if is_searched { suite.paths.iter().map(String::as_str).collect() } else { vec![self.file()] };
        let paths = paths.into_iter().map(|path| (Some(suite.flag()), suite.as_named(path)));
        let other = comparison.others().find(|&other| other == python || python == comparison.reference);
        let pythons = [comparison.reference, other.unwrap_or(python)].map(|it| &**comparison.engines[it].python());
        Box::new(Context {
            source: self.case.stages[0].script.as_ref().ok().map(|script| script.source().to_owned()),
            rerun: rerun::comparing(paths, &pythons, self.settings),
            recording_sha256: hex::encode(Sha256::digest(serde_json::to_vec(&recorded).unwrap_or_default())),
            ..Context::default()
        })
    }
}

/// With its line only if that is in `file`.
pub fn crash(ending: &TestEnding, file: &str) -> Option<Crash> {
    let message = ending.message.as_deref().and_then(|message| message.lines().next()).unwrap_or_default().to_owned();
    let line = ending.place.as_ref().filter(|(place, _)| place == file).map(|&(_, line)| line);
    Some(Crash { exception: ending.exception.clone()?, message, line, ..Crash::default() })
}

pub fn json(text: String) -> String {
    Value::text(text).to_string()
}

/// A note that says `what` of the tests, if there are any.
fn named(what: &str, steps: &[&Step]) -> Option<String> {
    let mut names: Vec<String> = steps.iter().take(MOST_NAMED).map(|step| step.name.clone()).collect();
    names.extend(
        (steps.len() > MOST_NAMED).then(|| format!("and {}", count((steps.len() - MOST_NAMED) as u64, "other test"))),
    );
    (!steps.is_empty()).then(|| format!("{what}: {}", names.join(", ")))
}
