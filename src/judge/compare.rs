//! One run against one recording. Pure: it runs nothing.

use std::collections::BTreeSet;

use super::observed::Observed;
use super::{checks, stderr};
use crate::case::json::Fault;
use crate::case::{Check, Recording, ResultLine, Text, Value};
use crate::model::{Crash, Difference, Reason};
use crate::text::shorten;

/// A recording, read once for all the runs that are compared with it.
pub struct Expected<'a> {
    recording: &'a Recording,
    /// The result line in the recorded stdout: the exact evidence.
    result: Option<ResultLine>,
    /// The limit of ours that keeps that line from being read. Nothing can be compared then.
    pub unread: Option<Fault>,
    stderr: Option<String>,
    crash: Option<Crash>,
    strict: bool,
}

impl<'a> Expected<'a> {
    pub fn new(recording: &'a Recording, strict: bool) -> Self {
        let stderr = recording.stderr.as_ref().map(|text| stderr::without_script_folder(&text.to_display()));
        let raised = stderr.as_ref().and_then(|text| stderr::final_exceptions(text, recording.exit_code).pop());
        let read = recording.stdout.as_ref().map_or(Ok(None), |stdout| ResultLine::read(stdout.as_bytes()));
        let (unread, result) = (read.as_ref().err().copied(), read.unwrap_or_default());
        Self { recording, result, unread, stderr, crash: raised.map(|raised| raised.crash), strict }
    }

    /// Where the recorded stdout and the second copy disagree, beside what was observed now.
    pub fn contradictions(&self, now: &Observed) -> Vec<Difference> {
        let mut found = Vec::new();
        let (copy, exact) = self.both_copies();
        for (index, copy, exact) in checks::disagreeing(copy, exact, Value::is_lossy_copy_of).take(checks::MOST_LISTED)
        {
            let now = now.result.as_ref().and_then(|result| result.checks.get(index));
            for one in checks::compare_pair(copy, exact, Value::is_lossy_copy_of) {
                let observed =
                    now.and_then(|Check(check)| if one.field == "check" { Some(check) } else { check.get(&one.field) });
                let recorded_copy = Some(one.recorded.unwrap_or_else(|| Value::Null.to_string()));
                found.push(Difference {
                    recorded: one.observed,
                    recorded_copy,
                    observed: observed.map(Value::to_string),
                    ..one
                });
            }
        }
        if let Some((result, copy)) =
            self.result.as_ref().zip(self.recording.passed).filter(|(result, copy)| result.passed != *copy)
        {
            let observed = now.result.as_ref().map(|result| Value::Bool(result.passed));
            let difference = Difference::new(None, "passed", Some(&Value::Bool(result.passed)), observed.as_ref());
            found.push(Difference { recorded_copy: Some(copy.to_string()), ..difference });
        }
        found
    }

    /// Empty exactly if the run reproduces the recording.
    pub fn differences(&self, now: &Observed) -> Vec<Difference> {
        let mut found = Vec::new();
        if self.has_result() {
            let checks = now.result.as_ref().map_or(&[][..], |result| &result.checks);
            found = match (&self.result, &self.recording.observations) {
                (Some(exact), _) => checks::differences(&exact.checks, checks, Value::eq),
                (None, copy) => checks::differences(copy.as_deref().unwrap_or_default(), checks, Value::is_copy_of),
            };
            let recorded = self.result.as_ref().map(|result| result.passed).or(self.recording.passed);
            let observed = now.result.as_ref().map(|result| result.passed);
            if observed.is_none() || recorded.is_some() && recorded != observed {
                found.push(of_script("passed", recorded.map(Value::Bool), observed.map(Value::Bool)));
            }
        }
        if now.outcome.exit_code != self.recording.exit_code {
            found.push(of_script(
                "exit_code",
                Some(Value::Int(self.recording.exit_code)),
                Some(Value::Int(now.outcome.exit_code)),
            ));
        }
        if self.crashed_differently(now) && (!self.has_result() || now.result.is_none()) {
            let name = |crash: &Option<Crash>| crash.as_ref().map(|crash| Value::text(crash.exception.as_str()));
            found.push(of_script("exception", name(&self.crash), name(&now.crash)));
        }
        if !self.has_result() && found.is_empty() {
            found.extend(self.ending_difference(now));
        }
        if !self.has_result() || self.strict && found.is_empty() {
            found.extend(self.stdout_difference(now));
        }
        found.extend(self.stderr_difference(now).filter(|_| self.strict));
        found
    }

    /// The most telling of the ways in which a run differs.
    pub fn reason(&self, now: &Observed, differences: &[Difference]) -> Reason {
        let has = |field: &str| differences.iter().any(|one| one.check.is_none() && one.field == field);
        if has("exception") || now.crash.is_some() && has("exit_code") {
            Reason::Crash
        } else if has("passed") || differences.iter().any(|one| one.check.is_some()) {
            Reason::Observations
        } else if has("exit_code") {
            Reason::ExitCode
        } else {
            Reason::RawOutput
        }
    }

    /// What changed without counting, and what could not be compared.
    pub fn notes(&self, now: &Observed, reproduces: bool) -> Vec<String> {
        let mut notes = Vec::new();
        match (&self.recording.stdout, &self.stderr) {
            (None, _) => notes.push("the recording has no raw stdout or stderr, so those were not compared".to_owned()),
            (_, None) if self.strict || !self.has_result() => {
                notes.push("the recording has no stderr to compare".to_owned())
            }
            _ => {}
        }
        let (copy, exact) = self.both_copies();
        if checks::disagreeing(copy, exact, Value::is_copy_of).next().is_some() {
            let cause = "the recorded `observations` lost detail when saved again, as by pandas, Arrow or jq";
            notes.push(format!("{cause}; the run was compared with the recorded stdout"));
        }
        if reproduces && self.stdout_difference(now).is_some() {
            notes.push("stdout changed, though not its result (--strict counts this as drift)".to_owned());
        }
        if !self.strict && (reproduces || now.crash.is_none()) && self.stderr_difference(now).is_some() {
            let (recorded, observed) = (self.stderr.as_deref().unwrap_or_default(), now.outcome.stderr.to_display());
            let change = stderr::telling_change(recorded, &stderr::without_script_folder(&observed));
            notes.push(format!("stderr changed: {}", shorten(&change, 200)));
        }
        notes
    }

    pub fn new_warnings(&self, now: &Observed) -> Vec<String> {
        let known = stderr::warnings(self.stderr.as_deref().unwrap_or_default());
        let observed = now.outcome.stderr.to_display();
        let new = stderr::warnings(&observed).into_iter().filter(|warning| !known.contains(warning));
        new.map(|warning| shorten(warning, 300).into_owned()).collect()
    }

    /// The exception, signal or unusual exit code that ended this run and not the recorded one.
    pub fn new_crash(&self, now: &Observed) -> Option<String> {
        let code = now.outcome.exit_code;
        let is_unusual = ![0, 1, self.recording.exit_code].contains(&code);
        match &now.crash {
            Some(crash) => self.crashed_differently(now).then(|| crash.exception.clone()),
            None => is_unusual.then(|| format!("exit code {code}")),
        }
    }

    /// The checks in `observations` and in the recorded stdout. Both are empty unless the recording has both.
    fn both_copies(&self) -> (&[Check], &[Check]) {
        match (&self.recording.observations, &self.recording.stdout, self.unread) {
            (Some(copy), Some(_), None) => (copy, self.result.as_ref().map_or(&[], |result| &result.checks)),
            _ => (&[], &[]),
        }
    }

    /// Without a result, a recording is judged by its whole stdout and its exception.
    fn has_result(&self) -> bool {
        self.result.is_some() || self.recording.stdout.is_none()
    }

    fn crashed_differently(&self, now: &Observed) -> bool {
        // A recorded signal shows only in the exit code.
        if self.recording.exit_code < 0 && self.crash.is_none() || self.stderr.is_none() && !self.has_result() {
            return false;
        }
        self.crash.as_ref().map(|crash| &crash.exception) != now.crash.as_ref().map(|crash| &crash.exception)
    }

    /// The last traceback alone does not prove what ended the script.
    fn ending_difference(&self, now: &Observed) -> Option<Difference> {
        let recorded = stderr::possible_endings(self.stderr.as_deref()?, self.recording.exit_code);
        let observed = stderr::possible_endings(&now.outcome.stderr.to_display(), now.outcome.exit_code);
        let names = |all: &BTreeSet<String>| {
            (!all.is_empty()).then(|| Value::text(Vec::from_iter(all.iter().cloned()).join(" or ").as_str()))
        };
        // A crash whose traceback has no top-level frame, such as a syntax error, is still one of them.
        let [recorded, observed] = [(recorded, &self.crash), (observed, &now.crash)]
            .map(|(all, crash)| all.into_iter().chain(crash.iter().map(|it| it.exception.clone())).collect());
        (recorded != observed).then(|| of_script("exception", names(&recorded), names(&observed)))
    }

    fn stdout_difference(&self, now: &Observed) -> Option<Difference> {
        let recorded = self.recording.stdout.as_ref().filter(|recorded| **recorded != now.outcome.stdout)?;
        Some(of_output("stdout", recorded.clone(), now.outcome.stdout.clone()))
    }

    fn stderr_difference(&self, now: &Observed) -> Option<Difference> {
        let observed = stderr::without_script_folder(&now.outcome.stderr.to_display());
        let recorded = self.stderr.as_deref().filter(|recorded| *recorded != observed)?;
        Some(of_output("stderr", recorded.into(), observed.into()))
    }
}

fn of_script(field: &str, recorded: Option<Value>, observed: Option<Value>) -> Difference {
    Difference::new(None, field, recorded.as_ref(), observed.as_ref())
}

fn of_output(stream: &str, recorded: Text, observed: Text) -> Difference {
    of_script(stream, Some(Value::Text(recorded)), Some(Value::Text(observed)))
}
