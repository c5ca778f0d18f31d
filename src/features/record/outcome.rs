//! What became of a case that was to be recorded.

use crate::model::{Difference, StageResult};

pub struct Recorded {
    pub id: String,
    /// JSON on one line.
    pub record: String,
    pub stages: Vec<RecordedStage>,
}

pub struct RecordedStage {
    /// The new recording's verdict, but with its `differences` from the old one.
    pub result: StageResult,
    pub is_new: bool,
    /// Why comparing with this recording would check nothing.
    pub emptiness: Option<String>,
    /// How many files it wrote or removed.
    pub files: usize,
}

/// Why a case was not recorded. Its strings are untrusted text.
pub struct NotRecorded {
    pub id: String,
    /// `None` if it is about the record as a whole.
    pub stage: Option<String>,
    pub why: String,
    /// The text that varied, or the checks that did.
    pub evidence: Vec<Difference>,
    /// The `--ignore` patterns that would cover it.
    pub patterns: Vec<String>,
}
