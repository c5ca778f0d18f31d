//! Why a test was not checked.

use super::ending::{Step, TestEnding, TestStatus};
use crate::model::{Reason, Verdict};
use crate::sandbox::Limits;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Obstacle {
    pub verdict: Verdict,
    pub reason: Option<Reason>,
    /// With the remedy.
    pub message: String,
}

impl Obstacle {
    /// What kept `step` from showing its own behaviour. `counterpart` is how it ended on the other Python.
    pub fn of(step: &Step, ending: &TestEnding, counterpart: Option<&TestEnding>, limits: &Limits) -> Option<Self> {
        if let Some(limit) = ending.limit {
            return Some(Self::aborted(limit.into(), format!("it exceeded {}", limits.describe(limit))));
        }
        // A test may catch a refusal and then fail or skip itself. One that it can pass in spite of is not to blame.
        let is_harmless =
            |refused| counterpart.is_some_and(|it| it.status == TestStatus::Passed && it.refusals.contains(refused));
        let may_blame =
            ending.status != TestStatus::Passed && (!step.name.is_empty() || ending.status == TestStatus::Skipped);
        let caught = || ending.refusals.iter().find(|refused| may_blame && !is_harmless(refused));
        if let Some(refused) = ending.fatal_refusal.as_ref().or_else(caught) {
            return Some(Self::aborted(Reason::Sandbox, format!("{}; {}", refused.describe(), refused.remedy())));
        }
        match ending.status {
            TestStatus::NeedsPytest => Some(Self::unrecorded("it needs pytest; install that for each of the Pythons")),
            TestStatus::NotRun | TestStatus::Listed => Some(Self::unrecorded("it was collected, but not run")),
            _ => None,
        }
    }

    /// A class, file or folder that fails on the reference leaves nothing to compare with.
    pub fn of_reference(step: &Step, ending: &TestEnding, reference: &str) -> Option<Self> {
        let is_uncollected = ending.status == TestStatus::Uncollected || ending.fails() && step.name.is_empty();
        is_uncollected.then(|| Self::unrecorded(&format!("it cannot be collected on {reference}: {}", ending.cause())))
    }

    pub fn flaky(reason: Reason, python: &str, [first, second]: [String; 2]) -> Self {
        let how = if reason == Reason::HashOrder { "with the hash seed" } else { "from run to run" };
        let message = format!("not checked: on {python} its outcome changes {how}: once {first}, then {second}");
        Self { verdict: Verdict::Flaky, reason: Some(reason), message }
    }

    pub fn unrecorded(why: &str) -> Self {
        Self { verdict: Verdict::Unrecorded, reason: None, message: format!("not checked: {why}") }
    }

    fn aborted(reason: Reason, why: String) -> Self {
        Self { verdict: Verdict::Aborted, reason: Some(reason), message: format!("not checked: {why}") }
    }
}
