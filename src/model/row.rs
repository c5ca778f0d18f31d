//! What a run of `verify` or `drift` hands to the store, stage by stage.

use super::explanation::{Change, Explanation};
use super::result::{CheckSummary, StageResult, Verdict};
use super::test_counts::TestCounts;
use super::unit::Unit;
use crate::settings::Target;

/// One stage: its result on each interpreter, and what `drift` found out about it.
#[derive(Clone)]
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

    /// Whether any of its verdicts is wanted.
    pub fn has(&self, is_wanted: impl Fn(Verdict) -> bool) -> bool {
        self.results.iter().any(|result| is_wanted(result.verdict))
    }

    /// The tests that it stands for. A script or a stage counts as one.
    pub fn counts(&self) -> TestCounts {
        let none = TestCounts::default();
        if self.results[0].target() == Target::Suite {
            self.results.iter().find_map(|result| result.tests).unwrap_or(none)
        } else if self.has(|verdict| verdict == Verdict::Drifted) {
            TestCounts { changed: 1, ..none }
        } else if self.has(|verdict| verdict != Verdict::Reproduced) {
            TestCounts { not_checked: 1, ..none }
        } else {
            TestCounts { same: 1, ..none }
        }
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
