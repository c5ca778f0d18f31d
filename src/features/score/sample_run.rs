//! One run of a spliced script, and the judgement on it. A sample never passes only because its script says so.

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::Result;
use memchr::memmem;

use super::expected::JudgedCheck;
use super::judgement::{Judgement, Status};
use super::part::VARIANT;
use super::probes::{self, COMPUTED, MARK, RESULT, SEEN};
use super::template::Spliced;
use crate::case::{Check, ResultLine, Script, Value, json};
use crate::engine::{Author, Engine};
use crate::judge::Observed;
use crate::model::{Crash, Reason};
use crate::text::{count, shorten};

const MAX_MESSAGE_LENGTH: usize = 200;

pub struct SampleRun {
    pub observed: Observed,
    /// The fixture's own result line.
    result: Option<ResultLine>,
    pub candidate_lines: Range<usize>,
}

impl SampleRun {
    pub async fn run(engine: &Engine, author: Author, script: Spliced) -> Result<Self> {
        let observed = Observed::new(engine, engine.run_by(author, &Script::authored(&script.source), 0).await?);
        let stdout = observed.outcome.stdout.as_bytes();
        let mark = memmem::rfind(stdout, [MARK, RESULT, "\n"].concat().as_bytes());
        let result = mark.and_then(|mark| ResultLine::find_in(&stdout[mark..]));
        Ok(Self { observed, result, candidate_lines: script.candidate_lines })
    }

    pub fn checks(&self) -> Option<&[Check]> {
        self.result.as_ref().map(|result| result.checks.as_slice())
    }

    /// The actual values as the checks received them, up to the first that is not JSON.
    /// It is empty unless there is exactly one for each check.
    pub fn seen(&self) -> Vec<Value> {
        let marks: Vec<_> = probes::marks(self.observed.outcome.stdout.as_bytes(), SEEN).collect();
        let usable = if marks.len() == self.checks().map_or(0, <[Check]>::len) { &marks[..] } else { &[] };
        usable.iter().map_while(|value| json::parse_wtf8(value).ok()).collect()
    }

    /// Whether [`Self::seen`] gives just what the result line does, as it must for a script that nobody tampers with.
    pub fn is_watched(&self) -> bool {
        self.checks().is_some_and(|checks| checks.iter().map(Check::actual).eq(self.seen().iter().map(Some)))
    }

    /// The indices of the checks that the fixture marked as taking their expected value from `solve`.
    pub fn computed(&self) -> BTreeSet<usize> {
        let marks = probes::marks(self.observed.outcome.stdout.as_bytes(), COMPUTED);
        marks.filter_map(|index| str::from_utf8(index).ok()?.parse().ok()).collect()
    }

    /// `exit_code` is that of a script that passes.
    pub fn judge(&self, checks: &[JudgedCheck], exit_code: i64, variant: Option<u32>) -> Judgement {
        let passed = checks.iter().filter(|check| check.passed()).count();
        let (status, cause) = self.ending(checks.len(), passed, exit_code);
        let setting = variant.map(|number| format!(" with {VARIANT} = {number}")).unwrap_or_default();
        Judgement {
            engine: Some(self.observed.outcome.engine.name().to_owned()),
            checks_passed: passed as u64,
            ..Judgement::new(status, &(cause + &setting))
        }
    }

    fn ending(&self, total: usize, passed: usize, exit_code: i64) -> (Status, String) {
        let Observed { outcome, crash, abort, .. } = &self.observed;
        match (abort, crash, &self.result) {
            (Some(abort), ..) if abort.reason == Reason::Timeout => (Status::Timeout, String::new()),
            (Some(abort), ..) => (Status::Error, shorten(&abort.message, MAX_MESSAGE_LENGTH).into_owned()),
            (_, _, Some(result)) if result.checks.len() != total => {
                (Status::Failed, format!("{} ran where {total} should", count(result.checks.len() as u64, "check")))
            }
            (_, _, Some(_)) if passed < total => {
                (Status::Failed, format!("{} of {}", total - passed, count(total as u64, "check")))
            }
            (_, Some(crash), _) => (Status::Error, self.describe(crash)),
            (_, _, None) => {
                (Status::Error, format!("it exited with {} before the checks gave a result", outcome.exit_code))
            }
            (_, _, Some(result)) if !result.passed => (Status::Failed, "the script says that it failed".to_owned()),
            _ if outcome.exit_code != exit_code => (Status::Error, format!("it exited with {}", outcome.exit_code)),
            _ => (Status::Passed, String::new()),
        }
    }

    /// The number of a line of the script within the completion's code, since its author never sees the script.
    pub fn solution_line(&self, line: usize) -> Option<usize> {
        self.candidate_lines.contains(&line).then(|| line - self.candidate_lines.start + 1)
    }

    /// A syntax error may name a second line, as in `after 'if' statement on line 24`.
    fn with_solution_line(&self, message: &str) -> Option<String> {
        let (before, after) = message.rsplit_once(" line ")?;
        let number = after.trim_end_matches(')');
        // An open string ends with the script, past the code's last line.
        let line = number.parse::<usize>().ok()?.min(self.candidate_lines.end - 1);
        Some(format!("{before} line {}{}", self.solution_line(line)?, &after[number.len()..]))
    }

    fn describe(&self, Crash { exception, message, line, .. }: &Crash) -> String {
        let line = line.and_then(|line| self.solution_line(line as usize));
        let place = line.map(|line| format!(" at line {line}")).unwrap_or_default();
        let is_syntax = matches!(exception.as_str(), "SyntaxError" | "IndentationError" | "TabError");
        let message = is_syntax.then(|| self.with_solution_line(message)).flatten().unwrap_or_else(|| message.clone());
        let colon = if message.is_empty() { "" } else { ": " };
        shorten(&format!("{exception}{place}{colon}{message}"), MAX_MESSAGE_LENGTH).into_owned()
    }
}
