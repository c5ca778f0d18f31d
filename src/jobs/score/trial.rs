//! One run of a spliced script, and the judgement on it. The script's own word is never enough.

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::Result;
use memchr::memmem;
use serde::Serialize;

use super::expected::{Expected, GradedCheck};
use super::structure::VARIANT;
use super::template::{COMPUTED_MARK, RESULT_MARK, Spliced};
use crate::case::{Check, ResultLine, Script};
use crate::engine::Engine;
use crate::judge::{Crash, Observed, Reason};
use crate::text::{count, shorten};

const LONGEST_MESSAGE: usize = 200;

/// What is said of one sample. Its strings are untrusted text.
#[derive(Debug, Clone, Serialize)]
pub struct Judgement {
    pub passed: bool,
    /// `passed`, `timed out`, `failed: CAUSE` or `not scored: CAUSE`.
    pub result: String,
    /// `None` if the sample was not run.
    pub engine: Option<&'static str>,
    /// The recorded checks, then any that failed in a variant.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<GradedCheck>,
}

impl Judgement {
    pub fn unrun(result: String) -> Self {
        Self { passed: false, result, engine: None, checks: Vec::new() }
    }

    /// The judgement on a sample that has passed so far, given one more variant.
    pub fn followed_by(mut self, variant: Self) -> Self {
        self.checks.extend(variant.checks.into_iter().filter(|check| !check.passed));
        Self { checks: self.checks, ..variant }
    }
}

pub struct Trial {
    pub observed: Observed,
    /// The fixture's own result line.
    result: Option<ResultLine>,
    candidate_lines: Range<usize>,
}

impl Trial {
    pub async fn run(engine: &Engine, script: Spliced) -> Result<Self> {
        let observed = Observed::new(engine, engine.run(&Script::authored(&script.source), 0).await?);
        let stdout = observed.outcome.stdout.as_bytes();
        let result =
            memmem::rfind(stdout, RESULT_MARK.as_bytes()).and_then(|mark| ResultLine::find_in(&stdout[mark..]));
        Ok(Self { observed, result, candidate_lines: script.candidate_lines })
    }

    pub fn checks(&self) -> Option<&[Check]> {
        self.result.as_ref().map(|result| result.checks.as_slice())
    }

    pub fn judge(&self, expected: &Expected, variant: Option<u32>) -> Judgement {
        let mut checks = self.checks().map(|checks| expected.grade(checks, &self.computed())).unwrap_or_default();
        checks.iter_mut().for_each(|check| check.variant = variant);
        let fault = self.fault(&checks, expected.exit_code);
        let setting = variant.map(|number| format!(" with {VARIANT} = {number}")).unwrap_or_default();
        Judgement {
            passed: fault.is_none(),
            result: fault.map_or_else(|| "passed".to_owned(), |fault| fault + &setting),
            engine: Some(self.observed.outcome.engine.name()),
            checks,
        }
    }

    fn fault(&self, checks: &[GradedCheck], exit_code: i64) -> Option<String> {
        let Observed { outcome, crash, abort, .. } = &self.observed;
        let failed = checks.iter().filter(|check| !check.passed).count();
        let cause = match (abort, crash, &self.result) {
            (Some(abort), ..) if abort.reason == Reason::Timeout => return Some("timed out".to_owned()),
            (Some(abort), ..) => shorten(&abort.message, LONGEST_MESSAGE).into_owned(),
            (_, _, Some(result)) if result.checks.len() != checks.len() => {
                format!("{} ran where {} should", count(result.checks.len() as u64, "check"), checks.len())
            }
            (_, _, Some(_)) if failed > 0 => format!("{failed} of {}", count(checks.len() as u64, "check")),
            (_, Some(crash), _) => self.describe(crash),
            (_, _, None) => format!("it exited with {} before the checks gave a result", outcome.exit_code),
            (_, _, Some(result)) if !result.passed => "the script says that it failed".to_owned(),
            _ if outcome.exit_code != exit_code => format!("it exited with {}", outcome.exit_code),
            _ => return None,
        };
        Some(format!("failed: {cause}"))
    }

    /// Lines are counted in the completion's code, since its author never sees the spliced script.
    fn describe(&self, Crash { exception, message, line, .. }: &Crash) -> String {
        let line = line.map(|line| line as usize).filter(|line| self.candidate_lines.contains(line));
        let place = line.map(|line| format!(" at line {}", line - self.candidate_lines.start + 1)).unwrap_or_default();
        let colon = if message.is_empty() { "" } else { ": " };
        shorten(&format!("{exception}{place}{colon}{message}"), LONGEST_MESSAGE).into_owned()
    }

    /// The indices of the checks that the fixture marked as taking their expected value from `solve`.
    fn computed(&self) -> BTreeSet<usize> {
        let lines = self.observed.outcome.stdout.as_bytes().split(|&byte| byte == b'\n');
        let marks = lines.filter_map(|line| line.strip_prefix(COMPUTED_MARK.as_bytes()));
        marks.filter_map(|index| std::str::from_utf8(index).ok()?.parse().ok()).collect()
    }
}
