//! The result for one sample. Every string here is untrusted text.

use serde::{Deserialize, Serialize};

use crate::text::shorten;

const MAX_VALUE_CHARS: usize = 2000;
const MAX_CALL_CHARS: usize = 500;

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
    /// Why it ran fresh although the warm engine was asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub engine_reason: Option<String>,
    /// The code that was found in the completion.
    pub code: Option<String>,
    /// How many lines of `code` come before the one that a result calls line 1: the case's signature, above a body.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub added_lines: u64,
    /// The line of the exception that `result` names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error_line: Option<u64>,
    /// The start of what the model wrote, if no code was found in it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub completion: Option<String>,
    #[serde(default)]
    pub checks_passed: u64,
    #[serde(default)]
    pub checks_total: u64,
    /// The further values of `N` whose checks it passed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub variants_passed: Vec<u32>,
    /// The recorded checks, then any that failed in a variant.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<GradedCheck>,
    /// The first checks that failed, with long values cut short.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<GradedCheck>,
    /// The call of `solve` in or after which the run ended, if it never gave a result.
    pub last_call: Option<Call>,
    #[serde(flatten)]
    pub transcript: Option<Transcript>,
}

fn is_zero(number: &u64) -> bool {
    *number == 0
}

/// How a candidate did in one check. Values are JSON text.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GradedCheck {
    pub check: String,
    /// `None` if the check is missing from the run.
    pub actual: Option<String>,
    pub expected: Option<String>,
    pub passed: bool,
    /// Whether it failed only because the sample had changed an expected value.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub changed_expectation: bool,
    /// The value of `N`, if it is not the recorded one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variant: Option<u32>,
    /// The calls of `solve` that led to it, if it failed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<Call>,
}

impl GradedCheck {
    pub fn shortened(self) -> Self {
        let short = |value: Option<String>| value.map(|text| shorten(&text, MAX_VALUE_CHARS).into_owned());
        Self { actual: short(self.actual), expected: short(self.expected), ..self }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Call {
    /// The call as the fixture writes it.
    pub source: String,
    /// The call with the values of its arguments.
    pub evaluated: String,
}

impl Call {
    pub fn new(source: &str, evaluated: &str) -> Self {
        let on_one_line = source.lines().map(str::trim).collect::<Vec<_>>().join(" ");
        let short = |text| shorten(text, MAX_CALL_CHARS).into_owned();
        Self { source: short(&on_one_line), evaluated: short(evaluated) }
    }
}

/// What the author of a solution would have seen by running it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Transcript {
    pub stdout: String,
    /// The line numbers of a traceback refer to the solution.
    pub stderr: String,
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
            engine_reason: None,
            code: None,
            added_lines: 0,
            error_line: None,
            completion: None,
            variants_passed: Vec::new(),
            checks_passed: 0,
            checks_total: 0,
            checks: Vec::new(),
            failures: Vec::new(),
            last_call: None,
            transcript: None,
        }
    }

    /// The result without its first word.
    pub fn cause(&self) -> &str {
        ["failed: ", "not scored: "].iter().find_map(|word| self.result.strip_prefix(word)).unwrap_or(&self.result)
    }

    /// Roughly how many bytes it holds.
    pub fn weight(&self) -> usize {
        let values = self.checks.iter().chain(&self.failures).flat_map(|check| [&check.actual, &check.expected]);
        let values = values.chain([&self.code, &self.completion]);
        size_of::<Self>() + values.flatten().map(String::len).sum::<usize>()
    }

    /// Adds the judgement of one more variant to that of a sample which has passed so far.
    pub fn followed_by(mut self, variant: Self) -> Self {
        self.checks.extend(variant.checks.into_iter().filter(|check| !check.passed));
        Self {
            checks: self.checks,
            variants_passed: [self.variants_passed, variant.variants_passed].concat(),
            engine: if self.engine_reason.is_some() { self.engine } else { variant.engine },
            engine_reason: self.engine_reason.or(variant.engine_reason),
            checks_passed: self.checks_passed + variant.checks_passed,
            transcript: if variant.passed { self.transcript } else { variant.transcript },
            ..variant
        }
    }
}
