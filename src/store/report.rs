//! Everything that is known of one run. Each format is written from a [`Report`].

use std::collections::BTreeSet;

use anyhow::Result;

use super::spool::Spool;
use crate::exit::Exit;
use crate::input::Problem;
use crate::model::{CitedFile, Explanation, Head, MAX_LISTED, StageResult};
use crate::settings::Target;

/// How a run ended: the worst that applies.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Passed,
    Findings,
    BadInput,
    /// An output could not be written.
    Unsaved,
    Incomplete,
}

impl Status {
    pub fn exit(self) -> Exit {
        match self {
            Self::Passed => Exit::Success,
            Self::Findings => Exit::Findings,
            Self::BadInput => Exit::BadInput,
            Self::Unsaved | Self::Incomplete => Exit::Failed,
        }
    }
}

/// One run, or the shards of one run merged.
#[derive(Default)]
pub struct Report {
    pub head: Head,
    pub results: Spool<StageResult>,
    pub drift: Spool<Explanation>,
    pub problems: Spool<Problem>,
    pub inputs: Spool<CitedFile>,
    /// The kinds of thing that its results are about.
    pub targets: BTreeSet<Target>,
    /// Whether any result has a new Python warning.
    pub has_warnings: bool,
    /// The Python versions that made the recordings.
    pub recorded_on: BTreeSet<String>,
    /// Whether a report or the baseline could not be written.
    pub is_unsaved: bool,
}

impl Report {
    pub fn new(head: Head) -> Self {
        Self { head, ..Self::default() }
    }

    /// Results must come in input order.
    pub fn add(&mut self, result: &StageResult) -> Result<()> {
        self.head.summary.add(result);
        self.targets.insert(result.target());
        self.has_warnings |= !result.warnings.is_empty();
        if let Some(version) = &result.recorded_python
            && result.reference.is_none()
            && self.recorded_on.len() < MAX_LISTED
            && !self.recorded_on.contains(version)
        {
            self.recorded_on.insert(version.clone());
        }
        self.results.push(result)
    }

    /// Every result, in input order.
    pub fn results(&self) -> impl Iterator<Item = Result<StageResult>> {
        self.results.iter()
    }

    /// Passes every result through `change` and counts them again.
    pub(super) fn amend(&mut self, mut change: impl FnMut(&mut StageResult, &Head)) -> Result<()> {
        let before = std::mem::take(&mut self.results);
        self.head.summary = self.head.summary.without_results();
        for result in before.iter() {
            let mut result = result?;
            change(&mut result, &self.head);
            self.add(&result)?;
        }
        Ok(())
    }

    pub fn status(&self) -> Status {
        if !self.head.complete {
            Status::Incomplete
        } else if self.is_unsaved {
            Status::Unsaved
        } else if self.problems.count() > 0 {
            Status::BadInput
        } else if self.head.summary.findings() > self.head.summary.accepted {
            Status::Findings
        } else {
            Status::Passed
        }
    }
}
