//! What varies among the runs of one script, and what stays the same.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::confirm::Flakiness;
use crate::model::{Difference, Pattern};

/// What is kept of one run. Two are equal if they differ from the recording in the same way.
#[derive(Clone)]
pub struct RunSummary {
    pub differences: Vec<Difference>,
    /// The exception, signal or unusual exit code that ended this run and not the recorded one.
    pub new_crash: Option<String>,
}

impl PartialEq for RunSummary {
    fn eq(&self, other: &Self) -> bool {
        self.differences == other.differences
    }
}

/// How a script's outcome varies from run to run.
pub struct Variation {
    pub reason: Flakiness,
    /// The labels of the checks that vary.
    pub varying: Vec<String>,
    pub patterns: Vec<Pattern>,
    /// The differences that every run has.
    pub steady: Vec<Difference>,
    pub crashes: Vec<String>,
}

impl Variation {
    pub fn of(reason: Flakiness, runs: &[RunSummary]) -> Self {
        let sets: Vec<HashSet<&Difference>> = runs.iter().map(|run| run.differences.iter().collect()).collect();
        let is_steady = |difference: &&Difference| sets.iter().all(|set| set.contains(difference));
        let unsteady = || runs.iter().flat_map(|run| &run.differences).filter(|difference| !is_steady(difference));
        let varying: BTreeSet<String> = unsteady().filter_map(|difference| difference.check.clone()).collect();
        // A varying check's pass flag may well fail every time; that is part of its varying.
        let is_apart =
            |one: &&Difference| one.field != "passed" || one.check.as_ref().is_none_or(|it| !varying.contains(it));
        let mut steady: Vec<_> = runs[0].differences.iter().filter(is_steady).filter(is_apart).cloned().collect();

        let mut by_field = BTreeMap::<_, Vec<&Difference>>::new();
        for one in unsteady().filter(|one| !["passed", "exit_code", "exception", "unlisted"].contains(&&*one.field)) {
            by_field.entry((one.check.as_deref(), one.field.as_str())).or_default().push(one);
        }
        let mut patterns = Vec::new();
        for ((check, field), seen) in by_field {
            let recorded = seen[0].recorded.as_deref();
            let some_run_matched = seen.len() < runs.len();
            let values = seen.iter().map(|one| one.observed.as_deref()).chain(some_run_matched.then_some(recorded));
            let forms = Pattern::summarize(check, field, &values.flatten().collect());
            // What varies does not excuse the text around it.
            if let ([form], false, None) = (&forms[..], some_run_matched, check)
                && recorded.is_none_or(|recorded| !form.matches(recorded))
            {
                steady.push(Difference { observed: Some(form.text.clone()), ..seen[0].clone() });
            }
            patterns.extend(forms);
        }
        let crashes: BTreeSet<String> = runs.iter().filter_map(|run| run.new_crash.clone()).collect();
        Self {
            reason,
            varying: varying.into_iter().collect(),
            patterns,
            steady,
            crashes: crashes.into_iter().collect(),
        }
    }
}
