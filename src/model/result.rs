//! What is said of one stage on one interpreter. These are the JSON report's `results`.

use serde::{Deserialize, Serialize};

use super::difference::Difference;
use super::pattern::Pattern;
use super::test_counts::TestCounts;
use super::unit::Unit;
use crate::case::{Check, Value};
use crate::settings::Target;

/// The conclusion about one stage on one interpreter.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Verdict {
    /// It ends as it was recorded, recorded failures included.
    Reproduced,
    /// It differs from the recording, and a fresh interpreter confirms it.
    Drifted,
    /// It differs from one run to the next.
    Flaky,
    /// A limit or the sandbox ended it, so nothing is claimed about drift.
    Aborted,
    /// The source does not match its digest, or the recording contradicts itself.
    Corrupt,
    /// There is a source and no recording.
    Unrecorded,
}

/// Why a stage did not reproduce.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    /// Drifted: a check, the overall `passed` or an earlier result line differs.
    Observations,
    /// Drifted: the exit code differs, and no check or crash does.
    ExitCode,
    /// Drifted: an uncaught exception or a signal differs.
    Crash,
    /// Drifted: only other text on stdout or stderr differs.
    RawOutput,
    /// Drifted: a file that the script creates, changes or removes differs.
    Files,
    /// Drifted: a test ends alike, and a function of the project gives another value beneath it.
    Value,
    /// Flaky: the outcome depends on the hash seed.
    HashOrder,
    /// Flaky: the outcome depends on addresses, or on when the garbage collector runs.
    MemoryLayout,
    /// Flaky: the outcome varies for another reason, such as a random number.
    Unstable,
    /// Aborted at the time limit.
    Timeout,
    /// Aborted at the memory limit.
    Memory,
    /// Aborted: it printed more than can be compared.
    OutputLimit,
    /// Aborted at the limit on written files.
    Disk,
    /// Aborted at the limit on threads.
    Threads,
    /// Aborted at the limit on open files.
    Descriptors,
    /// Aborted: the sandbox refused something, and the script ended or differs after that.
    Sandbox,
    /// Aborted: the body of a test never ran, because its set-up failed or the runner stopped.
    NotRun,
    /// Corrupt: the source does not match its SHA-256.
    Digest,
    /// Corrupt: the recording's `stdout` and `observations` disagree.
    Contradiction,
}

impl Reason {
    /// The most telling of the ways in which a run differs.
    pub fn of_drift(differences: &[Difference], has_crashed: bool) -> Self {
        let has = |field: &str| differences.iter().any(|one| one.check.is_none() && one.field == field);
        if has("exception") || has("uncaught") || has_crashed && has("exit_code") {
            Self::Crash
        } else if has("passed") || has("earlier_results") || differences.iter().any(|one| one.check.is_some()) {
            Self::Observations
        } else if has("exit_code") {
            Self::ExitCode
        } else if differences.iter().any(|one| one.file().is_some()) {
            Self::Files
        } else {
            Self::RawOutput
        }
    }
}

/// Both enums display as they are spelled in JSON.
macro_rules! display_as_serialized {
    ($($name:ty),*) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.serialize(out)
            }
        }
    )*};
}
display_as_serialized!(Verdict, Reason);

/// An uncaught exception, or the signal that ended a script.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Crash {
    /// The exception's type, or a signal's name.
    pub exception: String,
    /// The first line of the exception's message.
    pub message: String,
    /// The rest of the message, a group's members and the types of the causes. Reports from failmap 0.1 lack it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub details: Option<String>,
    /// The innermost line of the script in the traceback.
    pub line: Option<u32>,
    /// `a thread` or `an exit handler`, if the exception ended that and not the script.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub within: Option<String>,
}

/// One check as a script printed it. Values are JSON text.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CheckSummary {
    pub check: String,
    pub actual: Option<String>,
    pub expected: Option<String>,
    pub passed: Option<bool>,
}

impl CheckSummary {
    pub fn is_skipped_test(&self) -> bool {
        self.actual.as_deref() == Some("\"skipped\"")
    }

    pub fn of(check: &Check) -> Self {
        let (actual, expected) = (check.actual().map(Value::to_string), check.expected().map(Value::to_string));
        Self { check: check.label(), actual, expected, passed: check.passed() }
    }
}

/// What a reader needs to act on a result. Every finding has one. To keep reports small, only the
/// first stages that reproduced do, and only a stage's first result then has the long parts.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Context {
    /// What the record says that the code should do.
    pub contract: Option<String>,
    /// The script. `None` if it failed its digest.
    pub source: Option<String>,
    /// A shell command that runs this stage again.
    pub rerun: String,
    /// The SHA-256 of all that is compared in the recording.
    pub recording_sha256: String,
    /// Only in a stage's first result, and only for the first stages of a run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub recorded_checks: Vec<CheckSummary>,
}

/// What became of one stage on one interpreter. Every string in it but `interpreter`, `engine` and the
/// digests is untrusted text.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct StageResult {
    pub id: String,
    pub stage: String,
    /// Absent for a stage.
    #[serde(default, skip_serializing_if = "Unit::is_default")]
    pub unit: Unit,
    /// The input file that holds the record.
    pub file: String,
    /// Where the record starts, from 1.
    pub line: u64,
    /// The record's place in the whole input, from 0, before any selection.
    pub record_index: u64,
    pub title: Option<String>,
    pub category: Option<String>,
    /// The source's digest as the record states it, in lower case. It is empty for a single test.
    pub sha256: String,
    /// On a case's first stage, the names of its withheld stages.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub withheld: Vec<String>,
    /// The label of the interpreter.
    pub interpreter: String,
    /// The version that made the recording.
    pub recorded_python: Option<String>,
    /// For the user's own code under `drift`, the label of the interpreter that it is compared with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
    /// `warm` or `fresh`; `None` if the script was not run.
    #[cfg_attr(test, schemars(extend("enum" = ["warm", "fresh", null])))]
    pub engine: Option<String>,
    /// Why it ran fresh although the warm engine was asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub engine_reason: Option<String>,
    pub verdict: Verdict,
    pub reason: Option<Reason>,
    /// The finding in a sentence: the limit hit, the act refused, the exception and its line.
    pub message: Option<String>,
    /// How the run differs from the recording. For a flaky stage, only what differs in every run.
    pub differences: Vec<Difference>,
    /// For the reason `value`: the SHA-256 of the values that differ, before any secret in them is concealed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub values_sha256: Option<String>,
    /// For a flaky stage, the labels of the checks that vary.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub varying: Vec<String>,
    /// For a flaky stage, the forms that each varying value or text took.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub patterns: Vec<Pattern>,
    /// For a flaky stage, each exception, signal or unusual exit code that ended any of its runs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub crashes: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub crash: Option<Crash>,
    /// Python warnings on stderr that the recording lacks, as `Category: message`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// What changed without counting, and what could not be compared.
    pub notes: Vec<String>,
    /// Whether the baseline accepts this finding.
    pub accepted: bool,
    /// The note and the last day of the baseline's entry for it, also once that has expired.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline_note: Option<String>,
    /// Whether it was taken from the journal.
    pub resumed: bool,
    /// Negative for a signal. `None` if the script was not run, or a limit ended it.
    pub exit_code: Option<i64>,
    /// How many checks the script printed.
    pub checks_run: usize,
    /// How many of them it failed.
    pub checks_failed: usize,
    /// Each check as the script printed it, under `--verbose`. For a test file, each test with its outcome.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<CheckSummary>,
    /// For the user's tests, on one result of each row: how many tests the row stands for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests: Option<TestCounts>,
    pub elapsed_ms: f64,
    pub recorded_elapsed_ms: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<Box<Context>>,
}

impl StageResult {
    /// The kind of thing that was judged.
    pub fn target(&self) -> Target {
        match self.unit {
            Unit::Script => Target::Script,
            Unit::Stage => Target::Record,
            Unit::Test | Unit::File | Unit::Collection | Unit::Session | Unit::Warning => Target::Suite,
        }
    }

    /// Whether it makes the run exit with 1.
    pub fn fails_run(&self) -> bool {
        self.verdict != Verdict::Reproduced && !self.accepted
    }

    /// `Some(true)` if it failed as recorded and passes now, and `Some(false)` for the reverse. What
    /// the script says of its checks counts before its exit code, which some scripts never vary.
    pub fn turned_to_passing(&self) -> Option<bool> {
        if !self.unit.is_stage() {
            let change = self.differences.first()?;
            let starts = |side: &Option<String>, words: &[&str]| {
                side.as_ref()
                    .is_some_and(|json| words.iter().any(|word| json.trim_start_matches('"').starts_with(word)))
            };
            let fails = |side| starts(side, &["failed", "error", "crashed", "uncollected"]);
            let now_fails = fails(&change.observed) || self.crash.is_some();
            let turned = [
                (starts(&change.recorded, &["passed"]) && now_fails, false),
                (fails(&change.recorded) && starts(&change.observed, &["passed"]), true),
            ];
            return turned.into_iter().find_map(|(has_turned, to_passing)| has_turned.then_some(to_passing));
        }
        let turn = |field: &str, passing: &str| {
            let change = self.differences.iter().find(|one| one.check.is_none() && one.field == field)?;
            let [before, now] = [&change.recorded, &change.observed].map(|side| side.as_deref() == Some(passing));
            (before != now).then_some(now)
        };
        turn("passed", "true").or_else(|| turn("exit_code", "0"))
    }
}
