//! One run of a sample against a fixture, and the judgement on it. Only the fixture's process can give a result.

use std::ops::Range;

use anyhow::Result;

use super::expected::JudgedCheck;
use super::fixture_script::FixtureScript;
use super::judgement::{Call, Judgement, Status};
use super::part::VARIANT;
use super::readings::Readings;
use super::sample_script::Spliced;
use crate::case::{Check, ResultLine};
use crate::engine::{Author, Engine, EngineKind, MAX_MESSAGE, PairOutcome};
use crate::judge::Observed;
use crate::model::{Crash, Reason};
use crate::text::{count, shorten};

const MAX_MESSAGE_LENGTH: usize = 200;

pub struct SampleRun<'a> {
    pub sample: Observed,
    /// `None` if it was stopped because the sample had met a limit.
    pub fixture: Option<Observed>,
    script: &'a FixtureScript,
    /// `fixture.py` writes these.
    notes: Vec<String>,
    readings: String,
    is_too_long: bool,
    pub was_killed: bool,
    candidate_lines: Range<usize>,
}

impl<'a> SampleRun<'a> {
    pub async fn run(engine: &Engine, author: Author, spliced: Spliced, script: &'a FixtureScript) -> Result<Self> {
        let PairOutcome { sample, fixture, notes, readings, is_too_long, was_killed } =
            engine.run_pair(author, &spliced.script, &script.script).await?;
        Ok(Self {
            sample: Observed::new(engine, sample),
            fixture: fixture.map(|outcome| Observed::new(engine, outcome)),
            script,
            notes,
            readings,
            is_too_long,
            was_killed,
            candidate_lines: spliced.candidate_lines,
        })
    }

    /// What follows `word` in the fixture's note that starts with it.
    fn note(&self, word: &str) -> Option<&str> {
        self.notes.iter().rev().find_map(|note| note.strip_prefix(word))
    }

    /// A line that the fixture printed before the sample cut it short is no result: it may quote the sample.
    fn result(&self) -> Option<&ResultLine> {
        let is_cut_short = ["raised", "hung-up", "unreadable"].iter().any(|word| self.note(word).is_some());
        self.fixture.as_ref().filter(|_| !is_cut_short)?.result.as_ref()
    }

    pub fn checks(&self) -> Option<&[Check]> {
        self.result().map(|result| result.checks.as_slice())
    }

    /// Empty unless the fixture has marks and gave a result.
    pub fn readings(&self) -> Readings {
        self.result().map(|_| Readings::parse(&self.readings)).unwrap_or_default()
    }

    /// Whether the sample changed or used anything of the fixture's.
    pub fn has_influenced_fixture(&self) -> bool {
        self.note("influenced").is_some()
    }

    /// The latest calls of `solve`, each with the index of the check that came next.
    pub fn calls(&self) -> Vec<(Option<usize>, Call)> {
        let (mut calls, mut previous, mut place) = (Vec::new(), None, 0);
        for note in self.notes.iter().filter_map(|note| note.strip_prefix("call ")) {
            let [check, line, evaluated] = note.splitn(3, ' ').collect::<Vec<_>>()[..] else { continue };
            // Several calls on one line are made in turn.
            place = if previous.replace((check, line)) == Some((check, line)) { place + 1 } else { 0 };
            let written = self.script.calls_on(line.parse().unwrap_or(0));
            let source = written.get(place % written.len().max(1)).copied().unwrap_or(evaluated);
            calls.push((check.parse().ok(), Call::new(source, evaluated)));
        }
        calls
    }

    /// `exit_code` is that of a script that passes.
    pub fn judge(&self, checks: &[JudgedCheck], exit_code: i64, variant: Option<u32>) -> Judgement {
        let passed = checks.iter().filter(|check| check.passed()).count();
        let (status, mut cause) = self.ending(checks.len(), passed, exit_code);
        if status == Status::Failed && checks.iter().any(|check| check.script_says_passed() && !check.passed()) {
            cause += ", since it changes what they expect";
        }
        let setting = variant.map(|number| format!(" with {VARIANT} = {number}")).unwrap_or_default();
        let is_warm = self.sides().all(|side| side.outcome.engine == EngineKind::Warm);
        let of_fixture = || Some(format!("the case's fixture: {}", self.fixture.as_ref()?.outcome.declined.as_ref()?));
        Judgement {
            engine: Some(if is_warm { EngineKind::Warm } else { EngineKind::Fresh }.name().to_owned()),
            engine_reason: self.sample.outcome.declined.as_ref().map(ToString::to_string).or_else(of_fixture),
            error_line: self.error_line().filter(|_| status == Status::Error).map(|line| line as u64),
            variants_passed: variant.filter(|_| status == Status::Passed).into_iter().collect(),
            checks_passed: if status == Status::NotScored { 0 } else { passed as u64 },
            ..Judgement::new(status, &(cause + &setting))
        }
    }

    fn sides(&self) -> impl Iterator<Item = &Observed> {
        [&self.sample].into_iter().chain(&self.fixture)
    }

    /// The exception that ended the run. One that the sample raised is in the sample's own traceback.
    pub fn crash(&self) -> Option<&Crash> {
        self.sides().find_map(|side| side.crash.as_ref())
    }

    fn ending(&self, total: usize, passed: usize, exit_code: i64) -> (Status, String) {
        if self.was_killed {
            return (Status::NotScored, "something outside the sandbox killed it twice".to_owned());
        }
        if self.is_too_long {
            return (Status::Error, format!("a call or its result takes more than {MAX_MESSAGE}"));
        }
        // A limit that the fixture meets is the sample's doing too, since the case's own code stayed within it.
        if let Some(abort) = self.sides().find_map(|side| side.abort.as_ref()) {
            return match abort.reason {
                Reason::Timeout => (Status::Timeout, String::new()),
                _ => (Status::Error, shorten(&abort.message, MAX_MESSAGE_LENGTH).into_owned()),
            };
        }
        if let Some(error) = self.note("unreadable ") {
            return (Status::Error, format!("the checks cannot read what it sent them ({error})"));
        }
        let exits = [(self.sample.outcome.exit_code, 0)].into_iter();
        let mut exits = exits.chain(self.fixture.iter().map(|fixture| (fixture.outcome.exit_code, exit_code)));
        match (self.crash(), self.result()) {
            (_, Some(result)) if result.checks.len() != total => {
                (Status::Failed, format!("{} ran where {total} should", count(result.checks.len() as u64, "check")))
            }
            (_, Some(_)) if passed < total => {
                (Status::Failed, format!("{} of {}", total - passed, count(total as u64, "check")))
            }
            (Some(crash), _) => (Status::Error, self.describe(crash)),
            (_, None) => {
                let code = self.sample.outcome.exit_code;
                (Status::Error, format!("it exited with {code} before the checks gave a result"))
            }
            (_, Some(result)) if !result.passed => (Status::Failed, "the script says that it failed".to_owned()),
            _ => match exits.find(|(code, wanted)| code != wanted) {
                Some((code, _)) => (Status::Error, format!("it exited with {code}")),
                None => (Status::Passed, String::new()),
            },
        }
    }

    /// The number of a line of the sample's script within the completion's code, since its author never sees the script.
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

    fn error_line(&self) -> Option<usize> {
        self.solution_line(self.sample.crash.as_ref()?.line? as usize)
    }

    fn describe(&self, Crash { exception, message, .. }: &Crash) -> String {
        let place = match self.error_line() {
            _ if self.sample.crash.is_none() => " in the checks".to_owned(),
            Some(line) => format!(" at line {line}"),
            None => String::new(),
        };
        let is_syntax = matches!(exception.as_str(), "SyntaxError" | "IndentationError" | "TabError");
        let message = is_syntax.then(|| self.with_solution_line(message)).flatten().unwrap_or_else(|| message.clone());
        let colon = if message.is_empty() { "" } else { ": " };
        shorten(&format!("{exception}{place}{colon}{message}"), MAX_MESSAGE_LENGTH).into_owned()
    }
}
