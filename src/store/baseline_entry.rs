//! One entry of a baseline: what it is about, the outcome that it accepts, and what people added.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::review::Review;
use crate::model::{Outcome, StageResult, Subject};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Entry {
    #[serde(flatten)]
    pub subject: Subject,
    #[serde(flatten)]
    pub revision: Revision,
    /// Tells an edited case from a case with the same id in another file. failmap 0.1 did not write it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file_tag: Option<String>,
    #[serde(flatten)]
    pub outcome: Outcome,
    /// Last, so that it takes only the fields that nothing above has taken.
    #[serde(flatten)]
    pub review: Review,
}

/// One state of a stage. Editing its source or its recording makes another. A test has only one, which is empty.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Revision {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub source_sha256: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub recording_sha256: String,
}

impl Revision {
    pub fn of(result: &StageResult) -> Self {
        let recording_sha256 = result.context.as_ref().map(|context| context.recording_sha256.clone());
        Self { source_sha256: result.sha256.clone(), recording_sha256: recording_sha256.unwrap_or_default() }
    }
}

impl Entry {
    /// The entry that would accept `result`, which must be a finding that can be accepted.
    pub fn of(subject: Subject, result: &StageResult) -> Self {
        let (revision, outcome) = (Revision::of(result), Outcome::of(result));
        Self { subject, revision, file_tag: Some(file_tag(result)), outcome, review: Review::default() }
    }

    /// This entry brought up to date by a finding that it accepts.
    pub fn confirmed_by(&self, found: &Self) -> Self {
        Self { outcome: self.outcome.confirmed_by(&found.outcome), file_tag: found.file_tag.clone(), ..self.clone() }
    }
}

/// A short digest of the name of the result's file. Its folder is left out, since that differs between machines.
pub fn file_tag(result: &StageResult) -> String {
    hex::encode(&Sha256::digest(result.file.rsplit('/').next().unwrap_or_default())[..4])
}
