//! What a run of `verify` or `drift` hands to the store, stage by stage.

use super::explanation::{Change, Explanation};
use super::result::{CheckSummary, StageResult};
use super::unit::Unit;

/// One stage: its result on each interpreter, and what `drift` found out about it.
pub struct Row {
    /// In release order, and never empty.
    pub results: Vec<StageResult>,
    pub explanation: Option<Explanation>,
}

impl Row {
    /// The changes between Pythons, nearest first.
    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        self.explanation.iter().flat_map(Explanation::changes)
    }

    /// The tests that a file's row stands for, each by its name.
    pub fn other_tests(&self) -> impl Iterator<Item = (&str, &CheckSummary)> {
        let listing = self.results.iter().filter(|result| result.unit == Unit::File);
        listing.flat_map(|result| {
            result.checks.iter().map(|test| {
                let name = test.check.strip_prefix(&result.id).and_then(|rest| rest.strip_prefix("::"));
                (name.unwrap_or(Unit::COLLECTION_STAGE), test)
            })
        })
    }
}

pub enum Output {
    /// Comes before the rows of a selected case.
    Case {
        withheld: u64,
        has_case_digest: bool,
    },
    Row(Box<Row>),
    /// The id of a case that was read, and of which no stage is part of this run; or the full id of such a test.
    Unselected(String),
}
