//! The result for one sample. Every string here is untrusted text.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Passed,
    /// The checks ran, and not all of them passed.
    Failed,
    /// The code is invalid, raised an exception, exited early or met a limit other than time.
    Error,
    Timeout,
    NoCode,
    /// The fault is not the sample's, and it counts in no figure.
    #[default]
    NotScored,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Error => "error",
            Self::Timeout => "timeout",
            Self::NoCode => "no-code",
            Self::NotScored => "not-scored",
        }
    }

    /// Infers the status from `result`, for a report that was written before there were statuses.
    pub fn of_result(result: &str) -> Self {
        let starts = [("passed", Self::Passed), ("failed", Self::Failed), ("timed out", Self::Timeout)];
        starts.into_iter().find(|(start, _)| result.starts_with(start)).map_or(Self::NotScored, |(_, status)| status)
    }
}

/// The defaults are for the fields that a report of failmap 0.1 lacks.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Judgement {
    pub passed: bool,
    #[serde(default)]
    pub status: Status,
    /// `passed`, `timed out`, `failed: CAUSE` or `not scored: CAUSE`.
    pub result: String,
    /// `None` if the sample was not run.
    pub engine: Option<String>,
    /// The code that was found in the completion.
    pub code: Option<String>,
    #[serde(default)]
    pub checks_passed: u64,
    #[serde(default)]
    pub checks_total: u64,
    /// The recorded checks, then any that failed in a variant.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<GradedCheck>,
    #[serde(flatten)]
    pub transcript: Option<Transcript>,
}

/// How a candidate did in one check. Values are JSON text.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GradedCheck {
    pub check: String,
    /// `None` if the check is missing from the run.
    pub actual: Option<String>,
    pub expected: Option<String>,
    pub passed: bool,
    /// The value of `N`, if it is not the recorded one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variant: Option<u32>,
    /// The calls of `solve` that led to it, if it failed and was traced.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<Call>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Call {
    /// The call as the fixture writes it.
    pub source: String,
    /// The call with the values of its arguments.
    pub evaluated: String,
}

/// What the author of a solution would have seen by running it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Transcript {
    /// The output without the result line and failmap's marks.
    pub stdout: String,
    /// The line numbers of a traceback refer to the solution.
    pub stderr: String,
    /// The call of `solve` during which the script ended, if it never gave a result.
    pub last_call: Option<Call>,
}

impl Judgement {
    /// `cause` is ignored for a pass, and is appended directly to `timed out`.
    pub fn new(status: Status, cause: &str) -> Self {
        let result = match status {
            Status::Passed => "passed".to_owned(),
            Status::Timeout => format!("timed out{cause}"),
            Status::NotScored => format!("not scored: {cause}"),
            Status::Failed | Status::Error | Status::NoCode => format!("failed: {cause}"),
        };
        Self {
            passed: status == Status::Passed,
            status,
            result,
            engine: None,
            code: None,
            checks_passed: 0,
            checks_total: 0,
            checks: Vec::new(),
            transcript: None,
        }
    }

    /// The result without its first word.
    pub fn cause(&self) -> &str {
        ["failed: ", "not scored: "].iter().find_map(|word| self.result.strip_prefix(word)).unwrap_or(&self.result)
    }

    /// Roughly how many bytes it holds.
    pub fn weight(&self) -> usize {
        let values = self.checks.iter().flat_map(|check| [&check.actual, &check.expected]).chain([&self.code]);
        size_of::<Self>() + values.flatten().map(String::len).sum::<usize>()
    }

    /// Adds the judgement of one more variant to that of a sample which has passed so far.
    pub fn followed_by(mut self, variant: Self) -> Self {
        self.checks.extend(variant.checks.into_iter().filter(|check| !check.passed));
        Self {
            checks: self.checks,
            checks_passed: self.checks_passed + variant.checks_passed,
            transcript: if variant.passed { self.transcript } else { variant.transcript },
            ..variant
        }
    }
}
