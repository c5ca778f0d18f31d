//! How the human report of `failmap drift` names a stage, and how urgent it takes it to be.

use super::wording::name;
use crate::model::{Row, StageResult, Verdict};

/// The sections of the report, most urgent first.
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
    pub fn heading(self) -> &'static str {
        match self {
            Self::FixedFails => "A `fixed` stage now fails",
            Self::BrokenPasses => "A `broken` stage now passes",
            Self::StartsToFail => "A stage that passed now fails",
            Self::Changed => "Changed results",
            Self::DiffersWhereRecorded => "Differs on the version that recorded it",
            Self::Inconclusive => "No claim about drift",
            Self::Accepted | Self::Reproduced => "Accepted by the baseline",
        }
    }
}

impl Row {
    pub fn name(&self) -> String {
        format!("{} {}", name(&self.results[0].id), name(&self.results[0].stage))
    }

    pub fn urgency(&self) -> Urgency {
        let is_no_upgrade = self.explanation.as_ref().is_some_and(|finding| finding.differs_on_recorded_version);
        let of = |result: &StageResult| match (result.verdict, result.stage.as_str(), result.turned_to_passing()) {
            (Verdict::Reproduced, ..) => Urgency::Reproduced,
            _ if result.accepted => Urgency::Accepted,
            (Verdict::Drifted, "fixed", Some(false)) => Urgency::FixedFails,
            (Verdict::Drifted, "broken", Some(true)) => Urgency::BrokenPasses,
            (Verdict::Drifted, ..) if is_no_upgrade => Urgency::DiffersWhereRecorded,
            (Verdict::Drifted, _, Some(false)) => Urgency::StartsToFail,
            (Verdict::Drifted, ..) => Urgency::Changed,
            _ => Urgency::Inconclusive,
        };
        self.results.iter().map(of).min().unwrap_or(Urgency::Reproduced)
    }
}
