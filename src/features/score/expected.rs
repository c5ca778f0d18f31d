//! The checks that a candidate has to pass, as the case recorded them.
//!
//! The fixture decides each check. What is left to judge here is whether the checks were the recorded ones.

use super::judgement::GradedCheck;
use crate::case::{Check, Recording, Value};

/// The checks of one variant of a case.
#[derive(Debug)]
pub struct ExpectedChecks {
    pub checks: Vec<Check>,
    /// The same checks as other stages recorded them. An expected value may be computed with `solve`.
    others: Vec<Vec<Check>>,
    /// What the script exits with when it passes: 0, unless a recording shows otherwise.
    pub exit_code: i64,
}

/// One check of a candidate's run, beside what was recorded of it.
pub struct JudgedCheck<'a> {
    recorded: &'a Check,
    /// `None` if the check is missing from the run.
    run: Option<&'a Check>,
    /// Whether the run's expected value is one that the sample cannot have bent.
    pub has_true_expectation: bool,
}

impl JudgedCheck<'_> {
    pub fn script_says_passed(&self) -> bool {
        self.run.and_then(Check::passed) == Some(true)
    }

    pub fn passed(&self) -> bool {
        self.script_says_passed() && self.has_true_expectation
    }

    /// Takes the same check of a run in which the sample could change nothing.
    pub fn confirm_by(&mut self, control: &Check) {
        self.has_true_expectation |= self.run.is_some_and(|run| expects_the_same(control, run));
    }

    pub fn graded(&self, variant: Option<u32>) -> GradedCheck {
        let shown = self.run.filter(|_| self.has_true_expectation || !self.script_says_passed());
        GradedCheck {
            check: self.recorded.label(),
            actual: self.run.and_then(Check::actual).map(Value::to_string),
            expected: shown.unwrap_or(self.recorded).expected().map(Value::to_string),
            passed: self.passed(),
            changed_expectation: self.script_says_passed() && !self.has_true_expectation,
            variant,
            calls: Vec::new(),
        }
    }
}

/// The checks of a recording. Its stdout is preferred, since `observations` may have lost precision.
pub fn recorded_checks(recording: &Recording) -> Vec<Check> {
    ExpectedChecks::recorded(recording).map(|expected| expected.checks).unwrap_or_default()
}

impl ExpectedChecks {
    /// `None` if the recording holds no checks.
    pub fn recorded(recording: &Recording) -> Option<Self> {
        let exact = recording.result_line().map(|line| line.checks);
        let checks = exact.or_else(|| recording.observations.clone()).filter(|checks| !checks.is_empty())?;
        let expected = Self { checks, others: Vec::new(), exit_code: 0 };
        Some(if expected.all_passed() { Self { exit_code: recording.exit_code, ..expected } } else { expected })
    }

    fn all_passed(&self) -> bool {
        self.checks.iter().all(|check| check.passed() == Some(true))
    }

    /// Takes the checks of the first of several stages that share a fixture.
    pub fn merged(mut stages: impl Iterator<Item = Self>) -> Option<Self> {
        let mut first = stages.next()?;
        for stage in stages {
            if stage.checks.len() == first.checks.len() {
                if stage.all_passed() {
                    first.exit_code = stage.exit_code;
                }
                first.others.push(stage.checks);
            }
        }
        Some(first)
    }

    /// Builds the expectation from the `checks` that the unmodified script gave with another `N`.
    pub fn for_variant(&self, checks: Vec<Check>) -> Self {
        Self { checks, others: Vec::new(), exit_code: self.exit_code }
    }

    /// Whether a run gave the recorded values, actual ones included.
    pub fn is_repeated_by(&self, checks: &[Check]) -> bool {
        self.checks.len() == checks.len()
            && self.checks.iter().zip(checks).all(|(recorded, now)| recorded.0.is_copy_of(&now.0))
    }

    /// Pairs each recorded check with the run's, by position.
    pub fn compare<'a>(&'a self, observed: &'a [Check]) -> Vec<JudgedCheck<'a>> {
        let compare = |(index, recorded): (usize, &'a Check)| {
            let run = observed.get(index).filter(|run| run.label() == recorded.label());
            let mut stages = self.others.iter().map(|checks| &checks[index]).chain([recorded]);
            let has_true_expectation = run.is_some_and(|run| stages.any(|stage| expects_the_same(stage, run)));
            JudgedCheck { recorded, run, has_true_expectation }
        };
        self.checks.iter().enumerate().map(compare).collect()
    }
}

fn expects_the_same(known: &Check, run: &Check) -> bool {
    match (known.expected(), run.expected()) {
        (Some(known), Some(now)) => known.is_copy_of(now),
        (known, now) => known.is_none() && now.is_none(),
    }
}
