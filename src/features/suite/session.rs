//! What one run of a suite on one Python came to.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use serde::Deserialize;

use super::ending::{Ending, Status};
use super::pairing;
use super::test_id::{Collected, TestId};
use super::warnings::Warnings;

#[derive(Debug, Clone, Deserialize)]
pub struct RunnerVersion {
    /// pytest's version. It is empty for the runners that come with Python.
    pub version: String,
    /// Whether it goes on after a subtest that fails or is skipped.
    pub has_subtests: bool,
}

#[derive(Default)]
pub struct Session {
    /// In the order in which they run.
    pub tests: Vec<Collected>,
    /// Of each test, and of each holder that met a refusal, was skipped or could not be collected. An error outside
    /// any test, or an exit code that the tests do not explain, is the ending of [`TestId::SESSION`].
    pub endings: BTreeMap<TestId, Ending>,
    /// The tests that met a refusal and did not pass.
    pub refused: Vec<TestId>,
    /// The tests that were collected and then deselected.
    pub left_out: BTreeSet<TestId>,
    /// The tests whose ids held other numbers in another run.
    pub varying_ids: BTreeSet<TestId>,
    pub warnings: Warnings,
    pub notes: BTreeSet<String>,
    pub runner: Option<RunnerVersion>,
    /// The tests that have another id here than on the reference, with this id.
    pub respelled: BTreeMap<TestId, String>,
    /// The files whose tests were taken from the journal.
    pub resumed: BTreeSet<String>,
    /// Whether a run beside this one held a port that a test asked for.
    pub met_busy_port: bool,
    /// Whether this host keeps the sandbox from reporting what it refuses.
    pub has_unseen_refusals: bool,
    pub elapsed: Duration,
}

impl Session {
    /// The test's own ending, or else that of the holder which kept it from being collected.
    pub fn fate(&self, id: &TestId) -> Option<(&TestId, &Ending)> {
        let is_barrier = |(_, ending): &(&TestId, &Ending)| match ending.status {
            Status::Uncollected | Status::Skipped | Status::NeedsPytest => true,
            Status::Crashed => ending.failed_in_set_up,
            Status::Passed | Status::Failed | Status::Error | Status::Xfailed | Status::Xpassed | Status::NotRun => {
                false
            }
        };
        let of_holder = || id.holders().find_map(|holder| self.endings.get_key_value(&holder).filter(is_barrier));
        self.endings.get_key_value(id).or_else(of_holder)
    }

    pub fn ending(&self, id: &TestId) -> Option<&Ending> {
        self.fate(id).map(|(_, ending)| ending)
    }

    /// The names by which `known` has the tests that are about to be read as `found`.
    pub fn aliases(&mut self, known: &[Collected], found: &[Collected]) -> HashMap<TestId, TestId> {
        let aliases = pairing::aliases(known, found);
        let varying = aliases.iter().filter(|(found, known)| pairing::differ_in_numbers(found, known));
        self.varying_ids.extend(varying.map(|(_, known)| known.clone()));
        aliases
    }

    /// Gives its tests the names that they have in `known`.
    pub fn rename_after(&mut self, known: &[Collected]) {
        let mut tests = std::mem::take(&mut self.tests);
        let aliases = self.aliases(known, &tests);
        self.respelled = aliases.iter().map(|(found, known)| (known.clone(), found.name.clone())).collect();
        let rename = |id: TestId| aliases.get(&id).cloned().unwrap_or(id);
        for test in &mut tests {
            test.id = rename(std::mem::take(&mut test.id));
        }
        self.tests = tests;
        self.endings = std::mem::take(&mut self.endings).into_iter().map(|(id, it)| (rename(id), it)).collect();
    }

    /// How to ask this Python's runner for `ids`.
    pub fn locate<'a>(&self, ids: impl IntoIterator<Item = &'a TestId>) -> Vec<Collected> {
        let places: HashMap<&TestId, usize> = self.tests.iter().map(|test| (&test.id, test.index)).collect();
        let absent = u32::MAX as usize;
        ids.into_iter()
            .map(|id| Collected { id: id.clone(), index: places.get(id).copied().unwrap_or(absent) })
            .collect()
    }
}
