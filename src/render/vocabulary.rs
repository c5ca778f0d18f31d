//! The one rule for what results are called: records have stages, and the user's own code has scripts and tests.

use std::collections::BTreeMap;

use crate::model::{StageResult, Verdict};
use crate::settings::Target;
use crate::store::Report;
use crate::text::count;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Vocabulary {
    Tests,
    Scripts,
    Records,
    /// For results of several kinds together.
    Mixed,
}

impl Vocabulary {
    pub fn of(result: &StageResult) -> Self {
        result.target().into()
    }

    pub fn of_report(report: &Report) -> Self {
        report.targets.iter().map(|&target| Self::from(target)).reduce(Self::and).unwrap_or(Self::Records)
    }

    /// The words that fit both.
    pub fn and(self, other: Self) -> Self {
        if self == other { self } else { Self::Mixed }
    }

    pub fn is_of_records(self) -> bool {
        self == Self::Records
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Tests => "test",
            Self::Scripts => "script",
            Self::Records => "stage",
            Self::Mixed => "result",
        }
    }

    /// `3 tests`.
    pub fn count(self, amount: u64) -> String {
        count(amount, self.noun())
    }

    /// `Tests`.
    pub fn heading(self) -> String {
        let (initial, rest) = self.noun().split_at(1);
        format!("{}{rest}s", initial.to_uppercase())
    }

    /// Takes the first of two ways to say a thing for records, and the second for anything else.
    pub fn choose<T>(self, for_records: T, otherwise: T) -> T {
        if self.is_of_records() { for_records } else { otherwise }
    }

    pub fn verdict(self, verdict: Verdict) -> &'static str {
        match verdict {
            Verdict::Reproduced => self.choose("reproduced", "same"),
            Verdict::Drifted => self.choose("drifted", "changed"),
            Verdict::Flaky => "flaky",
            Verdict::Aborted => self.choose("aborted", "not checked"),
            Verdict::Corrupt => "corrupt",
            Verdict::Unrecorded => self.choose("unrecorded", "not checked"),
        }
    }
}

impl From<Target> for Vocabulary {
    fn from(target: Target) -> Self {
        match target {
            Target::Record => Self::Records,
            Target::Script => Self::Scripts,
            Target::Suite => Self::Tests,
        }
    }
}

/// `2 tests and 1 script`.
pub fn count_each(targets: impl IntoIterator<Item = Target>) -> String {
    let mut totals = BTreeMap::<Vocabulary, u64>::new();
    for target in targets {
        *totals.entry(target.into()).or_default() += 1;
    }
    totals.into_iter().map(|(words, total)| words.count(total)).collect::<Vec<_>>().join(" and ")
}
