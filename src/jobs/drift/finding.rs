//! What is said of one stage across interpreters. These are the JSON report's `drift`.

use serde::{Deserialize, Serialize};

/// A stage that drifts on some interpreter. Its verdicts are in the results with the same
/// `record_index` and `stage`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub id: String,
    pub stage: String,
    pub record_index: u64,
    /// The change nearest to the recorded version.
    #[serde(flatten)]
    pub change: Change,
    /// Every other place where it starts or stops drifting, nearest first. One that repeats an
    /// earlier one's differences is not explained again.
    #[serde(default)]
    pub other_changes: Vec<Change>,
    /// If so, no change of version is to blame.
    #[serde(default)]
    pub differs_on_recorded_version: bool,
    /// What limits the claim: the recording's version was not run, or the stage is flaky elsewhere.
    #[serde(default)]
    pub notes: Vec<String>,
}

/// Two interpreters that disagree, and the expression at which they part. All but the labels is
/// untrusted text.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    /// The label of the neighbour that reproduces; `None` if no interpreter does.
    pub good: Option<String>,
    /// The label of the interpreter that drifts.
    pub bad: String,
    /// From 1, in the script; `None` if unknown.
    pub line: Option<u32>,
    /// The text of that line.
    pub source: Option<String>,
    /// The part of the script whose value differs.
    pub expression: Option<String>,
    /// As Python shows it, or `raises ValueError: ...`.
    pub good_value: Option<String>,
    pub bad_value: Option<String>,
    /// Why `line` is unknown.
    pub unexplained: Option<String>,
    /// What changes with one cause have in common: an exception, or the name of what was called.
    pub cause: Option<String>,
}

impl Finding {
    /// The nearest change, then the others.
    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        std::iter::once(&self.change).chain(&self.other_changes)
    }
}
