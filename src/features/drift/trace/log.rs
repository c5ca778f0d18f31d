//! The log that the tracer writes. A script can forge its log, so every index in one is checked.

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;

use serde::Deserialize;

use super::subject::LibraryCode;
use crate::engine::Outcome;
use crate::features::shape::HIDDEN;
use crate::guest;
use crate::syntax::lines;

/// One traced run.
#[derive(Debug, Deserialize)]
pub struct Log {
    pub sites: Vec<Site>,
    pub files: Vec<SourceFile>,
    values: Vec<LoggedValue>,
    subjects: Vec<LibraryCode>,
    /// In the order in which they ended.
    pub events: Vec<TraceEvent>,
    /// In order, and never empty.
    pub steps: Vec<Step>,
    /// The tests that were traced to their end, if it is the run of a suite.
    pub tests: Vec<TracedTest>,
    /// Whether the run may have read a data file or a variable.
    pub has_read_data: bool,
    #[serde(skip)]
    by_key: HashMap<Key, usize>,
}

/// A stretch of the log with a budget of its own: a whole script, a test, or the collection of some tests.
#[derive(Debug, Deserialize)]
pub struct Step {
    start: usize,
    pub is_test: bool,
    /// Its first event after a stretch that was too long to log.
    pub first_gap: Option<usize>,
}

#[derive(Debug, Deserialize)]
pub struct TracedTest {
    pub id: usize,
    /// Such as `failed: KeyError`.
    pub outcome: String,
    /// The step in which it ended.
    pub step: usize,
    /// The exceptions that failed it.
    pub crashes: Vec<usize>,
    /// The other events that decide how it ends, or that are the values which changed beneath it.
    pub results: Vec<usize>,
}

/// A line of an installed package.
#[derive(Debug, Clone, Deserialize)]
pub struct LibraryPlace {
    /// Relative to the folder of packages.
    pub file: String,
    pub line: u32,
    /// Whether the user's code called the function there itself.
    pub is_called_directly: bool,
}

/// Names an event's place in the run, on any interpreter.
pub type Key = u64;

/// A file in which some event happened.
#[derive(Debug, Deserialize)]
pub struct SourceFile {
    /// Empty for the main script.
    pub name: String,
    pub source: String,
    /// Equal in two logs if both Pythons read the file alike.
    pub shape: u32,
}

/// A place in a file.
#[derive(Debug, Deserialize)]
pub struct Site {
    pub file: usize,
    pub is_call: bool,
    /// Whether it reads an attribute or an item. The first input of its events is then the whole.
    pub reads_part: bool,
    pub line: u32,
    /// First line and byte, last line and byte.
    pub span: [usize; 4],
}

/// A value, or the exception raised in place of one.
#[derive(Debug, Deserialize)]
pub struct LoggedValue {
    /// The start of its description.
    pub text: String,
    /// The CRC-32 of the whole description.
    pub checksum: u32,
    /// Whether the description leaves something out.
    pub opaque: bool,
    /// Whether what it leaves out is more than code, so that equal descriptions do not show equal values.
    pub has_hidden_state: bool,
    pub raised: bool,
    /// Whether it holds a path inside the running Python.
    pub names_python: bool,
    /// The innermost line of an installed package that the exception passed.
    pub raised_at: Option<LibraryPlace>,
}

#[derive(Debug, Deserialize)]
pub struct TraceEvent {
    pub key: Key,
    pub site: usize,
    pub role: SiteRole,
    /// Negative for a statement that completed.
    value: isize,
    /// Negative if it ran no library code that can be named.
    subject: isize,
    /// Whether part of it ran unrecorded.
    pub partial: bool,
    /// The events from this one on ended while it ran.
    pub start: usize,
    /// The events that it was computed from.
    pub inputs: Vec<usize>,
    pub met: Vec<MetPlace>,
}

/// A file, a variable or the settings of a module, as an event found it.
#[derive(Debug, Deserialize)]
pub struct MetPlace {
    pub id: u64,
    /// A checksum. A place that an event does not list had the state 0.
    pub state: u64,
    /// The event that last changed it.
    pub changed_by: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SiteRole {
    Value,
    Name,
    Attribute,
    Parameter,
    /// A loop's next item.
    Item,
    /// An object's state after something that may have changed it.
    Effect,
    Return,
    /// What a coroutine or another thread returned.
    Delivery,
    /// A dict in the shape of a check.
    Observation,
    /// A call that prints or exits.
    Output,
    /// The exception that ended the traced code.
    Crash,
}

impl Log {
    /// Takes the log out of a traced run's stdout.
    pub fn take(outcome: &mut Outcome) -> Option<Self> {
        guest::take_reply::<Self>(&mut outcome.stdout)?.checked()
    }

    fn checked(mut self) -> Option<Self> {
        self.by_key = self.events.iter().enumerate().map(|(index, event)| (event.key, index)).collect();
        let is_valid = |event: &TraceEvent| {
            let mut links = event.inputs.iter().chain(event.met.iter().flat_map(|place| &place.changed_by));
            event.site < self.sites.len() && links.all(|&at| at < self.events.len())
        };
        let is_valid_test = |test: &TracedTest| {
            test.step < self.steps.len() && test.crashes.iter().chain(&test.results).all(|&at| at < self.events.len())
        };
        (self.events.iter().all(is_valid)
            && self.sites.iter().all(|site| site.file < self.files.len())
            && self.steps.first().is_some_and(|step| step.start == 0)
            && self.steps.iter().all(|step| step.start <= self.events.len())
            && self.steps.is_sorted_by_key(|step| step.start)
            && self.tests.iter().all(is_valid_test))
        .then_some(self)
    }

    /// The step that the event at `index` belongs to.
    pub fn step_at(&self, index: usize) -> usize {
        self.steps.partition_point(|step| step.start <= index) - 1
    }

    /// The indices of a step's events.
    pub fn span(&self, step: usize) -> Range<usize> {
        self.steps[step].start..self.steps.get(step + 1).map_or(self.events.len(), |next| next.start)
    }

    /// The tests are in the order of their ids.
    pub fn test(&self, id: usize) -> Option<&TracedTest> {
        self.tests.get(self.tests.binary_search_by_key(&id, |test| test.id).ok()?)
    }

    pub fn subject(&self, key: Key) -> Option<&LibraryCode> {
        self.subjects.get(usize::try_from(self.event(key)?.subject).ok()?)
    }

    pub fn index_of(&self, key: Key) -> Option<usize> {
        self.by_key.get(&key).copied()
    }

    pub fn event(&self, key: Key) -> Option<&TraceEvent> {
        Some(&self.events[self.index_of(key)?])
    }

    pub fn value(&self, key: Key) -> Option<&LoggedValue> {
        self.values.get(usize::try_from(self.event(key)?.value).ok()?)
    }
}

impl LoggedValue {
    /// Whether `text` is only the start of its description.
    pub fn is_shortened(&self) -> bool {
        self.text.ends_with("...")
    }

    /// Whether it is an object that the tracer can say nothing of, such as a file or a function.
    pub fn is_undescribed(&self) -> bool {
        self.text == HIDDEN
    }
}

/// The type of an exception that is written `Type: message`.
pub fn kind(raised: &str) -> &str {
    raised.split([':', '(']).next().unwrap_or_default()
}

impl fmt::Display for LibraryPlace {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", self.file, self.line)
    }
}

impl Site {
    /// Its text in `source`, on one line.
    pub fn text(&self, source: &str) -> Option<String> {
        let [first, start, last, end] = self.span;
        let mut lines: Vec<&str> =
            lines(source).skip(first.checked_sub(1)?).take(last.checked_sub(first)?.saturating_add(1)).collect();
        let tail = lines.last_mut()?;
        *tail = tail.get(..end.min(tail.len()))?;
        lines[0] = lines[0].get(start..)?;
        Some(lines.iter().map(|line| line.trim()).collect::<Vec<_>>().join(" "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn log_with(file: usize, event: &str) -> Option<Log> {
        let parts =
            format!(r#""sites":[[{file},false,false,1,[1,7,9,99]]],"files":[["","",0]],"values":[],"subjects":[]"#);
        let steps = r#""steps":[[0,false,null]],"tests":[],"has_read_data":false"#;
        serde_json::from_str::<Log>(&format!(r#"{{{parts},{steps},"events":[{event}]}}"#)).unwrap().checked()
    }

    #[test]
    fn a_forged_log_cannot_point_outside_itself_or_the_script() {
        let valid = log_with(0, r#"[7,0,"name",5,5,false,0,[0],[]]"#).unwrap();
        assert!(valid.value(7).is_none() && valid.subject(7).is_none() && valid.sites[0].text("x = 1").is_none());
        assert!(log_with(0, r#"[7,1,"name",-1,-1,false,0,[],[]]"#).is_none());
        assert!(log_with(0, r#"[7,0,"name",-1,-1,false,0,[1],[]]"#).is_none());
        assert!(log_with(1, r#"[7,0,"name",-1,-1,false,0,[],[]]"#).is_none());
    }
}
