//! The values that differ beneath the tests of a suite, and those that were set aside.

use std::collections::{BTreeMap, BTreeSet};

use super::super::calls::Function;
use super::super::test_id::TestId;
use super::finding::ValueChange;
use crate::model::ValueCounts;
use crate::text::count;

/// How many functions one note names.
const MAX_NAMED: usize = 5;

#[derive(Default)]
pub struct Values {
    /// For each test, the calls that differ on some Python. The first for each Python is the one to explain.
    pub changes: BTreeMap<TestId, Vec<ValueChange>>,
    /// Those of the tests that make their calls only after the tests before them.
    pub needing_others: BTreeSet<TestId>,
    /// For each test file, the functions whose values differ only in what tells which Python is running.
    pub(super) reflecting: BTreeMap<String, BTreeSet<Function>>,
    /// The same for the functions whose values vary from run to run, and for those whose values are too large.
    pub(super) unsteady: BTreeMap<String, BTreeSet<Function>>,
    pub(super) too_large: BTreeMap<String, BTreeSet<Function>>,
    /// The same for those that the test called with other arguments on another Python, or not at all.
    pub(super) unpaired: BTreeMap<String, BTreeSet<Function>>,
    /// `None` under `--outcomes-only`.
    pub counts: Option<ValueCounts>,
}

impl Values {
    /// What was set aside beneath the tests of one file.
    pub fn notes(&self, file: &str) -> impl Iterator<Item = String> {
        let lists = [
            ("differs only in what tells which Python is running", &self.reflecting),
            ("varies from run to run, so it was not compared", &self.unsteady),
            ("is too large to compare whole, or was seen only in part", &self.too_large),
            ("was not compared, since the arguments differ", &self.unpaired),
        ];
        lists.into_iter().filter_map(move |(what, list)| {
            let functions = list.get(file)?;
            let mut names: Vec<String> = functions.iter().take(MAX_NAMED).map(Function::to_string).collect();
            if let more @ 1.. = functions.len().saturating_sub(MAX_NAMED) {
                names.push(format!("and {}", count(more as u64, "other function")));
            }
            Some(format!("a value {what}: {}", names.join(", ")))
        })
    }
}
