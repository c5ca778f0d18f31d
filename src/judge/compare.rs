//! One run against one recording. Pure: it runs nothing.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use super::observed::Observed;
use super::presentation::{StderrLine, Warning};
use super::stderr::{Source, Stderr};
use super::{checks, traceback};
use crate::case::json::Fault;
use crate::case::{Check, FileContent, Files, Recording, ResultLine, Text, Value};
use crate::engine::{Engine, Outcome};
use crate::model::{Crash, Difference};
use crate::text::shorten;

/// How many new warnings a result names.
const MAX_WARNINGS: usize = 20;

/// A recording, read once for all the runs that are compared with it.
pub struct Expected<'a> {
    recording: &'a Recording,
    script: Source<'a>,
    /// The result line in the recorded stdout: the exact evidence.
    result: Option<ResultLine>,
    /// The limit of ours that keeps that line from being read. Nothing can be compared then.
    pub unread: Option<Fault>,
    /// Most runs print the very same stderr, so it is read only when one does not.
    stderr: OnceLock<Stderr>,
    crash: Option<Crash>,
    strict: bool,
}

impl<'a> Expected<'a> {
    pub fn new(recording: &'a Recording, mut script: Source<'a>, strict: bool) -> Self {
        script.may_be_edited = recording.mask.is_some();
        let raised = |text: &Text| traceback::final_exceptions(&text.to_display(), recording.exit_code).pop();
        let crash = recording.stderr.as_ref().and_then(raised).map(|raised| raised.crash);
        let read = recording.stdout.as_ref().map_or(Ok(None), |stdout| ResultLine::read(stdout.as_bytes()));
        let (unread, result) = (read.as_ref().err().copied(), read.unwrap_or_default());
        Self { recording, script, result, unread, stderr: OnceLock::new(), crash, strict }
    }

    pub fn source(&self) -> &str {
        self.script.text
    }

    /// Whether the recording is of one of the user's scripts.
    pub fn is_own_script(&self) -> bool {
        self.recording.mask.is_some()
    }

    /// Reads a run in the way that the recording's own was read.
    pub fn observe(&self, engine: &Engine, outcome: Outcome) -> Observed {
        match &self.recording.mask {
            Some(mask) => Observed::masked(engine, outcome, mask),
            None => Observed::new(engine, outcome),
        }
    }

    /// Where the recorded stdout and the second copy disagree, beside what was observed now.
    pub fn contradictions(&self, now: &Observed) -> Vec<Difference> {
        let mut found = Vec::new();
        let (copy, exact) = self.both_copies();
        for (index, copy, exact) in
            checks::disagreeing(copy, exact, Value::is_lossy_copy_of).take(checks::MAX_LISTED_CHECKS)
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
            let [recorded, observed] = [self.recording.exit_code, now.outcome.exit_code].map(Value::Int);
            found.push(of_script("exit_code", Some(recorded), Some(observed)));
        }
        found.extend(self.earlier_results_difference(now));
        let stderr = self.changed_stderr(now);
        // Without a result line there are no checks, so all that was printed is the evidence. So it is for the
        // user's own scripts, whose output is what they are for.
        let counts_all = !self.has_result() || now.result.is_none() || self.is_own_script();
        let endings = stderr.as_ref().map(|stderr| self.stderr_differences(stderr, counts_all)).unwrap_or_default();
        if counts_all && self.crashed_differently(now) && (!endings.is_empty() || !found.is_empty()) {
            let name = |crash: &Option<Crash>| crash.as_ref().map(|crash| Value::text(crash.exception.as_str()));
            found.push(of_script("exception", name(&self.crash), name(&now.crash)));
        }
        // A result line that changed or is gone is among the differences already.
        let adds_text = |recorded: &Text| !recorded.as_bytes().starts_with(now.outcome.stdout.as_bytes());
        let says_more = now.result.is_none() && self.recording.stdout.as_ref().is_some_and(adds_text);
        if !self.has_result() || says_more || (self.strict || self.is_own_script()) && found.is_empty() {
            found.extend(self.stdout_difference(now));
        }
        found.extend(endings);
        found.extend(file_differences(&self.recording.files, &now.outcome.files));
        found
    }

    /// The exception or signal that best explains a run that differs in its ending.
    pub fn crash(&self, now: &Observed) -> Option<Crash> {
        let Some(stderr) = self.changed_stderr(now) else { return now.crash.clone() };
        let ended_as_recorded = self.recording.exit_code == now.outcome.exit_code
            && self.script.are_alike(&self.recorded_stderr().fatal, &stderr.fatal);
        let in_background = || stderr.new_background_crash(self.recorded_stderr(), &self.script);
        if ended_as_recorded { in_background().or(now.crash.clone()) } else { now.crash.clone().or_else(in_background) }
    }

    /// What changed without counting, and what could not be compared.
    pub fn notes(&self, now: &Observed, differences: &[Difference]) -> Vec<String> {
        let mut notes = Vec::new();
        match (&self.recording.stdout, &self.recording.stderr) {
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
        if differences.is_empty() && self.stdout_difference(now).is_some() {
            notes.push("stdout changed, though not its result (--strict counts this as drift)".to_owned());
        }
        let is_reported =
            differences.iter().any(|one| one.check.is_none() && ["stderr", "uncaught"].contains(&&*one.field));
        let stderr = self.changed_stderr(now).filter(|_| !is_reported && self.recording.stderr.is_some());
        let recorded = || self.recorded_stderr();
        let differs =
            |it: &Stderr| !self.script.are_alike(&recorded().other, &it.other) || it.warnings != recorded().warnings;
        if let Some(stderr) = stderr.filter(|stderr| !self.strict && differs(stderr)) {
            notes.push(format!("stderr changed: {}", shorten(&stderr.describe_change(recorded()), 200)));
        }
        notes
    }

    pub fn new_warnings(&self, now: &Observed) -> Vec<String> {
        let mut new = Vec::new();
        for warning in self.changed_stderr(now).map(|stderr| stderr.warnings).unwrap_or_default() {
            let shown = shorten(&warning.text, 300).into_owned();
            if new.len() < MAX_WARNINGS && !new.contains(&shown) && !self.recorded_stderr().warnings.contains(&warning)
            {
                new.push(shown);
            }
        }
        new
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

    /// A page has no stdout, and its table stands for the result line.
    fn has_result(&self) -> bool {
        self.result.is_some() || self.recording.stdout.is_none()
    }

    fn crashed_differently(&self, now: &Observed) -> bool {
        // A recorded signal shows only in the exit code.
        if self.recording.exit_code < 0 && self.crash.is_none() || self.recording.stderr.is_none() && !self.has_result()
        {
            return false;
        }
        self.crash.as_ref().map(|crash| &crash.exception) != now.crash.as_ref().map(|crash| &crash.exception)
    }

    fn earlier_results_difference(&self, now: &Observed) -> Option<Difference> {
        let recorded = self.recording.stdout.as_ref().filter(|recorded| **recorded != now.outcome.stdout)?;
        self.result.as_ref().and(now.result.as_ref())?;
        let earlier = |stdout: &Text| {
            ResultLine::read_all(stdout.as_bytes()).map(|mut lines| {
                lines.pop();
                lines
            })
        };
        let (Ok(recorded), Ok(observed)) = (earlier(recorded), earlier(&now.outcome.stdout)) else {
            // A line that is too large to read is compared as text.
            return self.stdout_difference(now);
        };
        let is_same = |(a, b): (&ResultLine, &ResultLine)| {
            a.passed == b.passed && checks::disagreeing(&a.checks, &b.checks, Value::eq).next().is_none()
        };
        let same = recorded.iter().zip(&observed).take_while(|&pair| is_same(pair)).count();
        let from_there = |lines: &[ResultLine]| {
            (lines.len() > same).then(|| Value::List(lines[same..].iter().map(ResultLine::to_value).collect()))
        };
        let difference = of_script("earlier_results", from_there(&recorded), from_there(&observed));
        (same < recorded.len().max(observed.len())).then_some(difference)
    }

    fn stdout_difference(&self, now: &Observed) -> Option<Difference> {
        let recorded = self.recording.stdout.as_ref().filter(|recorded| **recorded != now.outcome.stdout)?;
        Some(of_script("stdout", Some(Value::Text(recorded.clone())), Some(Value::Text(now.outcome.stdout.clone()))))
    }

    fn stderr_differences(&self, now: &Stderr, counts_all: bool) -> Vec<Difference> {
        let recorded = self.recorded_stderr();
        let compare = |field, recorded: &[StderrLine], observed: &[StderrLine]| {
            let text = |lines: &[StderrLine]| joined(lines.iter().map(StderrLine::to_string).collect());
            (!self.script.are_alike(recorded, observed)).then(|| of_script(field, text(recorded), text(observed)))
        };
        let is_recorded = self.recording.stderr.is_some();
        // A recording with a result and without stderr is taken to have raised nothing.
        let uncaught = compare("uncaught", &recorded.uncaught(), &now.uncaught());
        let uncaught = uncaught.filter(|_| is_recorded || self.has_result());
        let counts_other = match is_recorded {
            true => counts_all || self.strict || self.script.changes_traceback_format(),
            false => counts_all && self.has_result(),
        };
        let other = compare("stderr", &recorded.other, &now.other).filter(|_| counts_other);
        let text = |warnings: &[Warning]| joined(warnings.iter().map(|warning| warning.text.clone()).collect());
        let warnings = (self.strict && is_recorded && recorded.warnings != now.warnings)
            .then(|| of_script("warnings", text(&recorded.warnings), text(&now.warnings)));
        [uncaught, other, warnings].into_iter().flatten().collect()
    }

    /// `None` if the run printed the very text that was recorded.
    fn changed_stderr(&self, now: &Observed) -> Option<Stderr> {
        let recorded = self.recording.stderr.as_ref().map_or(&[][..], Text::as_bytes);
        let read = || Stderr::read(&now.outcome.stderr.to_display(), now.outcome.exit_code, &self.script);
        (recorded != now.outcome.stderr.as_bytes()).then(read)
    }

    fn recorded_stderr(&self) -> &Stderr {
        let text = || self.recording.stderr.as_ref().map(Text::to_display).unwrap_or_default();
        self.stderr.get_or_init(|| Stderr::read(&text(), self.recording.exit_code, &self.script))
    }
}

fn file_differences(recorded: &Files, observed: &Files) -> Vec<Difference> {
    let paths: BTreeSet<&String> = recorded.keys().chain(observed.keys()).collect();
    let difference = |path: &String| {
        let [recorded, observed] = [recorded, observed].map(|files| files.get(path).map(FileContent::to_value));
        of_script(&format!("{}{path}", Difference::FILE_PREFIX), recorded, observed)
    };
    paths.into_iter().filter(|path| recorded.get(*path) != observed.get(*path)).map(difference).collect()
}

fn of_script(field: &str, recorded: Option<Value>, observed: Option<Value>) -> Difference {
    Difference::new(None, field, recorded.as_ref(), observed.as_ref())
}

fn joined(lines: Vec<String>) -> Option<Value> {
    (!lines.is_empty()).then(|| Value::text(lines.join("\n")))
}
