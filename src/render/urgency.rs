//! How urgent a stage's findings are, and a list that keeps only the most urgent stages.

use std::collections::BTreeMap;

use super::vocabulary::Vocabulary;
use crate::model::{Row, StageResult, Verdict};
use crate::settings::Target;

/// The sections of a report, most urgent first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    FixedFails,
    BrokenPasses,
    StartsToFail,
    Changed,
    DiffersWhereRecorded,
    Inconclusive,
    Accepted,
    Reproduced,
}

impl Urgency {
    pub fn of(row: &Row) -> Self {
        let differs_where_recorded = row.explanation.as_ref().is_some_and(|it| it.differs_on_recorded_version);
        let of_drift = |result: &StageResult| match (result.stage.as_str(), result.turned_to_passing()) {
            ("fixed", Some(false)) if result.target() == Target::Record => Self::FixedFails,
            ("broken", Some(true)) if result.target() == Target::Record => Self::BrokenPasses,
            _ if differs_where_recorded && result.target() == Target::Record => Self::DiffersWhereRecorded,
            (_, Some(false)) => Self::StartsToFail,
            (_, Some(true) | None) => Self::Changed,
        };
        let of_result = |result: &StageResult| {
            let urgency = match result.verdict {
                Verdict::Reproduced => return Self::Reproduced,
                Verdict::Drifted => of_drift(result),
                Verdict::Flaky | Verdict::Aborted | Verdict::Corrupt | Verdict::Unrecorded => Self::Inconclusive,
            };
            if result.accepted { Self::Accepted } else { urgency }
        };
        row.results.iter().map(of_result).min().unwrap_or(Self::Reproduced)
    }

    pub fn heading(self, words: Vocabulary) -> &'static str {
        match self {
            Self::FixedFails => "A `fixed` stage now fails",
            Self::BrokenPasses => "A `broken` stage now passes",
            Self::StartsToFail => words.choose("A stage that passed now fails", "Passed and now fails"),
            Self::Changed => "Changed results",
            Self::DiffersWhereRecorded => "Differs on the version that recorded it",
            Self::Inconclusive => words.choose("No claim about drift", "Not checked"),
            Self::Accepted => "Accepted by the baseline",
            Self::Reproduced => words.choose("Reproduced", "The same"),
        }
    }
}

/// Keeps the `limit` most urgent items, so that memory does not grow with the run. Ties stay in input order.
pub struct MostUrgent<T> {
    limit: usize,
    items: BTreeMap<(Urgency, u64), T>,
    /// How many were offered.
    pub total: u64,
}

impl<T> MostUrgent<T> {
    pub fn new(limit: usize) -> Self {
        Self { limit, items: BTreeMap::new(), total: 0 }
    }

    /// The item is made only if it is to be kept.
    pub fn add(&mut self, urgency: Urgency, make: impl FnOnce() -> T) {
        self.total += 1;
        if self.items.len() == self.limit {
            match self.items.last_entry() {
                Some(last) if urgency < last.key().0 => last.remove(),
                _ => return,
            };
        }
        self.items.insert((urgency, self.total), make());
    }

    pub fn into_items(self) -> Vec<T> {
        self.items.into_values().collect()
    }
}
