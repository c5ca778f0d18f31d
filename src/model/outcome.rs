//! The one rule for whether two results are the same outcome. Baselines, `compare` and every report use it.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::difference::Difference;
use super::pattern::Pattern;
use super::result::{Crash, Reason, StageResult, Verdict};
use crate::text::{abridge, without_addresses};

mod inexact;

/// In characters. A longer value is stored as its start and its digest, to keep a baseline readable.
const VALUE_WIDTH: usize = 200;

/// The part of a result that is compared with other results. It leaves out what depends on chance or on the machine.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Outcome {
    pub verdict: Verdict,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    /// The exception, its line and the first line of its message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub crash: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub crash_details: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub varying: BTreeSet<String>,
    /// The forms that a flaky stage's values and output are known to take.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub patterns: BTreeSet<Pattern>,
    /// The ways in which a flaky stage is known to crash.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub crashes: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub differences: Vec<KnownDifference>,
    /// Whether failmap 0.2 or earlier wrote it, and so saw only a part of how the script ended.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub inexact: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct KnownDifference {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
    field: String,
    recorded: Option<String>,
    pub observed: Option<String>,
    #[serde(flatten)]
    own_fields: OwnFields,
}

impl Outcome {
    pub fn of(result: &StageResult) -> Self {
        let varying: BTreeSet<String> = result.varying.iter().cloned().collect();
        let crash = result.crash.as_ref().filter(|_| result.verdict != Verdict::Aborted && result.unit.is_stage());
        let has_pattern = |one: &Difference| result.patterns.iter().any(|it| it.describes(one));
        let steady = result.differences.iter().filter(|one| !follows_from_chance(one, &varying) && !has_pattern(one));
        Self {
            verdict: result.verdict,
            // Chance can make an unstable script look like one that depends on hash order.
            reason: result.reason.filter(|_| result.verdict != Verdict::Flaky),
            crash: crash.map(crash_text),
            crash_details: crash.and_then(|crash| Some(abridge(crash.details.as_ref()?, VALUE_WIDTH))),
            patterns: result.patterns.iter().cloned().collect(),
            crashes: result.crashes.iter().cloned().collect(),
            differences: steady.map(|one| KnownDifference::of(one, result)).collect(),
            varying,
            inexact: false,
        }
    }

    /// Whether `result` shows nothing that this outcome does not.
    pub fn accepts(&self, result: &StageResult) -> bool {
        if self.inexact { self.accepts_loosely(result) } else { self.covers(&Self::of(result)) }
    }

    fn covers(&self, found: &Self) -> bool {
        // These differences hold the whole crash, in words that are the same on every Python.
        let has_whole_ending = self.differences.iter().any(|one| one.is("uncaught") || one.is("stderr"));
        let is_same_crash = (&self.crash, &self.crash_details) == (&found.crash, &found.crash_details);
        let is_known = |pattern: &Pattern| self.patterns.iter().any(|known| known.covers(pattern));
        (self.verdict, self.reason, &self.varying) == (found.verdict, found.reason, &found.varying)
            && are_equal(&self.differences, &found.differences)
            && (has_whole_ending || is_same_crash || self.verdict == Verdict::Flaky)
            && found.patterns.iter().all(is_known)
            && self.knows_crashes_of(found)
    }

    fn knows_crashes_of(&self, found: &Self) -> bool {
        let crashed_every_time = |name: &str| {
            let spellings = [format!("\"{name}\""), name.trim_start_matches("exit code ").to_owned()];
            let endings = self.differences.iter().filter(|one| one.check.is_none());
            endings.filter_map(|one| one.observed.as_ref()).any(|observed| spellings.contains(observed))
        };
        found.crashes.iter().all(|name| self.crashes.contains(name) || crashed_every_time(name))
    }

    /// The outcome to store after this one has accepted `found`. An inexact one becomes exact, and keeps people's fields.
    pub fn confirmed_by(&self, found: &Self) -> Self {
        if !self.inexact {
            return self.clone();
        }
        let mut exact = found.clone();
        // By chance, a flaky stage may not have crashed in this run.
        exact.crashes.extend(self.crashes.iter().filter(|_| found.verdict == Verdict::Flaky).cloned());
        for difference in &mut exact.differences {
            if let Some(known) = self
                .differences
                .iter()
                .find(|known| (&known.check, &known.field) == (&difference.check, &difference.field))
            {
                difference.own_fields = known.own_fields.clone();
            }
        }
        exact
    }
}

impl StageResult {
    pub fn has_same_outcome(&self, other: &Self) -> bool {
        let (ours, theirs) = (Outcome::of(self), Outcome::of(other));
        ours.covers(&theirs) && theirs.covers(&ours)
    }
}

/// Whether the difference is in the overall `passed` or the exit code of a script with a varying check. Such a check
/// may fail in all the runs of one day and pass in the next, and those two fields change with it.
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

/// Splits a test's outcome, which is JSON text, after its status and its exception's type.
fn split_details(outcome: &str) -> (&str, &str) {
    let text = outcome.strip_prefix('"').and_then(|text| text.strip_suffix('"')).unwrap_or(outcome);
    let ends = [text.match_indices(": ").nth(1).map(|(at, _)| at), text.find(" (")];
    text.split_at(ends.into_iter().flatten().min().unwrap_or(text.len()))
}

/// A baseline is committed, and a test's message may hold a secret, so only its digest is kept.
fn without_details(outcome: &str) -> String {
    match split_details(outcome) {
        (summary, "") => summary.to_owned(),
        (summary, details) => {
            format!("{summary} (details with SHA-256 {})", hex::encode(&Sha256::digest(details)[..16]))
        }
    }
}

fn are_equal(a: &[KnownDifference], b: &[KnownDifference]) -> bool {
    a.iter().map(KnownDifference::key).eq(b.iter().map(KnownDifference::key))
}

impl KnownDifference {
    fn of(difference: &Difference, result: &StageResult) -> Self {
        let stored = |value: &str| match &result.values_sha256 {
            _ if result.unit.is_stage() => abridge(value, VALUE_WIDTH),
            Some(digest) => format!("values with SHA-256 {digest}"),
            None => without_details(value),
        };
        let abridged = |value: &Option<String>| value.as_deref().map(stored);
        Self {
            check: difference.check.clone(),
            field: difference.field.clone(),
            recorded: abridged(&difference.recorded),
            observed: abridged(&difference.observed),
            own_fields: OwnFields::default(),
        }
    }

    /// Whether it is about this field of the script as a whole.
    fn is(&self, field: &str) -> bool {
        self.check.is_none() && self.field == field
    }

    /// The fields that are compared, which leaves out those that people added.
    fn key(&self) -> (&Option<String>, &str, &Option<String>, &Option<String>) {
        (&self.check, &self.field, &self.recorded, &self.observed)
    }
}

/// Fields of a baseline that failmap does not know, and keeps as they are.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OwnFields(pub Map<String, Value>);

impl Ord for OwnFields {
    fn cmp(&self, other: &Self) -> Ordering {
        let spelled = |(name, value): (&String, &Value)| (name.clone(), value.to_string());
        self.0.iter().map(spelled).cmp(other.0.iter().map(spelled))
    }
}

impl PartialOrd for OwnFields {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
