//! One entry of a baseline, and the findings that it accepts.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::review::{OwnFields, Review};
use crate::model::{Crash, Difference, Reason, StageResult, Subject, Verdict};
use crate::text::{abridge, without_addresses};

/// In characters. A longer value is stored as its start and its digest, to keep the file readable.
const VALUE_WIDTH: usize = 200;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Entry {
    #[serde(flatten)]
    pub subject: Subject,
    #[serde(flatten)]
    pub revision: Revision,
    /// Tells an edited case from a case with the same id in another file. failmap 0.1 did not write it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file_tag: Option<String>,
    verdict: Verdict,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    reason: Option<Reason>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    crash: Option<String>,
    /// The message after its first line. An entry from failmap 0.1 lacks it, and accepts any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    crash_details: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    varying: BTreeSet<String>,
    /// The ways in which a flaky stage is known to crash.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    crashes: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    differences: Vec<KnownDifference>,
    /// Last, so that it takes only the fields that nothing above has taken.
    #[serde(flatten)]
    pub review: Review,
}

/// One state of a stage. Editing its source or its recording makes another.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Revision {
    pub source_sha256: String,
    pub recording_sha256: String,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct KnownDifference {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    check: Option<String>,
    field: String,
    recorded: Option<String>,
    observed: Option<String>,
    #[serde(flatten)]
    own_fields: OwnFields,
}

impl Entry {
    /// The entry that would accept `result`, which must be a finding that can be accepted.
    pub fn of(subject: Subject, result: &StageResult) -> Self {
        let recording_sha256 = result.context.as_ref().map(|context| context.recording_sha256.clone());
        let revision =
            Revision { source_sha256: result.sha256.clone(), recording_sha256: recording_sha256.unwrap_or_default() };
        let varying: BTreeSet<String> = result.varying.iter().cloned().collect();
        let crash = result.crash.as_ref().filter(|_| result.verdict == Verdict::Drifted);
        // How far a script got before a limit ended it is chance.
        let differences = result.differences.iter().filter(|_| result.verdict != Verdict::Aborted);
        Self {
            subject,
            revision,
            file_tag: Some(file_tag(result)),
            verdict: result.verdict,
            // Chance can make an unstable script look like one that depends on hash order.
            reason: result.reason.filter(|_| result.verdict != Verdict::Flaky),
            crash: crash.map(crash_text),
            crash_details: crash.and_then(|crash| Some(abridge(crash.details.as_ref()?, VALUE_WIDTH))),
            crashes: result.crashes.iter().cloned().collect(),
            differences: differences
                .filter(|one| !follows_from_chance(one, &varying))
                .map(KnownDifference::of)
                .collect(),
            varying,
            review: Review::default(),
        }
    }

    /// Whether this entry accepts the finding `found`, which is of the same subject and revision.
    pub fn accepts(&self, found: &Self) -> bool {
        let details = self.crash_details.as_ref().zip(found.crash_details.as_ref());
        let crashed_every_time = |name: &str| {
            let spellings = [format!("\"{name}\""), name.trim_start_matches("exit code ").to_owned()];
            let endings = self.differences.iter().filter(|one| one.check.is_none());
            endings.filter_map(|one| one.observed.as_ref()).any(|observed| spellings.contains(observed))
        };
        (self.verdict, self.reason, &self.crash) == (found.verdict, found.reason, &found.crash)
            && self.varying == found.varying
            && self
                .differences
                .iter()
                .map(KnownDifference::gist)
                .eq(found.differences.iter().map(KnownDifference::gist))
            && details.is_none_or(|(known, now)| known == now)
            && found.crashes.iter().all(|name| self.crashes.contains(name) || crashed_every_time(name))
    }

    /// This entry brought up to date by a finding that it accepts.
    pub fn confirmed_by(&self, found: &Self) -> Self {
        // By chance, a flaky stage may not have crashed in this run.
        let crashes = self.crashes.union(&found.crashes).cloned().collect();
        let crash_details = found.crash_details.clone().or_else(|| self.crash_details.clone());
        Self { crashes, crash_details, file_tag: found.file_tag.clone(), ..self.clone() }
    }
}

/// A short digest of the name of the result's file. Its folder is left out, since that differs between machines.
pub fn file_tag(result: &StageResult) -> String {
    hex::encode(&Sha256::digest(result.file.rsplit('/').next().unwrap_or_default())[..4])
}

/// A varying check may fail in every run of one batch and not of the next, and the script's
/// overall result goes with it.
fn follows_from_chance(difference: &Difference, varying: &BTreeSet<String>) -> bool {
    match (&difference.check, difference.field.as_str()) {
        (None, "passed") => !varying.is_empty() && difference.observed.is_some(),
        (None, "exit_code") => !varying.is_empty() && matches!(difference.observed.as_deref(), Some("0" | "1")),
        _ => false,
    }
}

fn crash_text(crash: &Crash) -> String {
    let place = crash.line.map(|line| format!(" at line {line}")).unwrap_or_default();
    abridge(&format!("{}{place}: {}", crash.exception, without_addresses(&crash.message)), VALUE_WIDTH)
}

impl KnownDifference {
    fn of(difference: &Difference) -> Self {
        let abridged = |value: &Option<String>| value.as_deref().map(|value| abridge(value, VALUE_WIDTH));
        Self {
            check: difference.check.clone(),
            field: difference.field.clone(),
            recorded: abridged(&difference.recorded),
            observed: abridged(&difference.observed),
            own_fields: OwnFields::default(),
        }
    }

    fn gist(&self) -> impl PartialEq {
        (&self.check, &self.field, &self.recorded, &self.observed)
    }
}
