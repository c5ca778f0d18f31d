//! Describes the place where two traces diverge.

use std::collections::{HashMap, HashSet};

use super::diff::TraceDiff;
use super::log::{Key, LibraryPlace, Log, LoggedValue, SiteRole, kind};
use super::origin::{Goal, NoOrigin, Path, find_origin, own_step};
use super::subject::{Form, LibraryCode};
use crate::engine::Engine;
use crate::features::secrets::Secrets;
use crate::syntax;

/// How many events a reproducer is tried for, and how many it is told to differ.
const MAX_PRINT_CANDIDATES: usize = 24;
const MAX_DIFFERING: usize = 2000;

/// The first expression whose value differs on the way to a changed check. All its text is untrusted.
#[derive(Debug)]
pub struct Origin {
    /// `None` in the main script.
    pub file: Option<String>,
    pub line: u32,
    /// The text of that line.
    pub source: Option<String>,
    pub expression: Option<String>,
    /// The library code that ran there.
    pub subject: Option<LibraryCode>,
    pub good: Side,
    pub bad: Side,
    /// Whether it was given equal inputs on both Pythons. If not, it is only where the difference was first seen.
    pub is_proved: bool,
    /// Whether it is a parameter of a function that a library or the interpreter called.
    pub is_callback: bool,
    /// Whether it lies in an earlier test, whose state this one met.
    pub is_inherited: bool,
    /// Whether nothing up to it could vary by chance, so that a control run could not move it.
    pub is_deterministic: bool,
    /// The events that a reproducer might print, best first.
    pub print_candidates: Vec<PrintCandidate>,
    /// The events from here on whose values differ.
    pub differing: Vec<Key>,
    /// Those that a reproducer has to keep.
    pub secrets: Secrets,
}

/// What one Python made of the origin.
#[derive(Debug)]
pub struct Side {
    /// A value as Python shows it, or words such as `raises ValueError: ...`.
    pub shown: String,
    /// `ValueError: ...`
    pub raised: Option<String>,
    /// The innermost line of an installed package that the exception passed.
    pub raised_at: Option<LibraryPlace>,
    /// Whether this Python lacks the subject.
    pub lacks_subject: bool,
}

#[derive(Debug)]
pub struct PrintCandidate {
    pub key: Key,
    /// Whether it is what a loop iterates, so that its items are to be printed.
    pub is_iterated: bool,
    /// The exception that it raised on the good Python and on the bad.
    pub raised: [Option<String>; 2],
}

/// Finds origins in the logs of two interpreters.
pub struct Locator<'a> {
    /// Of the good interpreter and the bad one.
    logs: [&'a Log; 2],
    diff: TraceDiff<'a>,
    bad_is_newer: bool,
    secrets: Secrets,
    /// The files that the two parse differently.
    misread: HashSet<&'a str>,
}

impl<'a> Locator<'a> {
    /// `logs` are of the good engine, the bad one, and the good one again.
    pub fn new([good, bad, control]: [&'a Log; 3], engines: [&Engine; 2]) -> Self {
        let shapes: HashMap<&str, u32> = good.files.iter().map(|file| (&*file.name, file.shape)).collect();
        let misread = bad.files.iter().filter(|file| shapes.get(&*file.name).is_some_and(|&shape| shape != file.shape));
        Self {
            logs: [good, bad],
            diff: TraceDiff::new(good, bad, control),
            bad_is_newer: engines[1].python().version > engines[0].python().version,
            secrets: Secrets::of(&engines, good.has_read_data || bad.has_read_data),
            misread: misread.map(|file| &*file.name).collect(),
        }
    }

    /// The error says why the origin is unknown. `public` is text that holds no secret, or that is shown anyway.
    pub fn locate(&self, goal: Goal, public: &str) -> Result<Origin, &'static str> {
        const MISREAD: &str = "the two Pythons parse the code differently";
        let [good, bad] = self.logs;
        let mut own_files = good.events[good.span(own_step(good, goal))].iter().map(|it| good.sites[it.site].file);
        if !self.misread.is_empty() && own_files.any(|file| self.misread.contains(&*good.files[file].name)) {
            return Err(MISREAD);
        }
        let path = find_origin(&self.diff, goal).map_err(|unknown| match unknown {
            NoOrigin::NoDifference => "no traced value differs on the way to the result",
            NoOrigin::TooLong => "the script does more than a trace can hold",
        })?;
        let key = path.origin;
        let [older, newer] = if self.bad_is_newer { [good, bad] } else { [bad, good] };
        let (log, index) =
            [newer, older].into_iter().find_map(|log| Some((log, log.index_of(key)?))).ok_or("the trace is damaged")?;
        let (event, step) = (&log.events[index], log.step_at(index));
        let site = &log.sites[event.site];
        let file = &log.files[site.file];
        if self.misread.contains(&*file.name) {
            return Err(MISREAD);
        }
        let line = (site.line as usize).checked_sub(1).and_then(|index| syntax::lines(&file.source).nth(index));
        // The older Python names it for every stage, since a method may move between classes.
        let subjects = [older, newer].into_iter().filter_map(|log| log.subject(key));
        let secrets = self.secrets.except(public);
        let [good_text, bad_text] = concealed(self.logs.map(|log| log.value(key)), &secrets);
        Ok(Origin {
            file: (!file.name.is_empty()).then(|| file.name.clone()),
            line: site.line,
            source: line.map(str::to_owned),
            expression: site.text(&file.source),
            subject: subjects.min_by_key(|subject| matches!(subject.form, Form::Absent | Form::Inside)).cloned(),
            good: side(good, bad, key, event.role, good_text),
            bad: side(bad, good, key, event.role, bad_text),
            is_proved: path.is_proved,
            is_callback: event.role == SiteRole::Parameter,
            is_inherited: log.steps[step].is_test && step != own_step(log, goal),
            is_deterministic: is_deterministic(self.logs, &path),
            print_candidates: print_candidates(&path, self.logs),
            differing: path.differing.into_iter().take(MAX_DIFFERING).collect(),
            secrets,
        })
    }
}

fn is_deterministic(logs: [&Log; 2], path: &Path) -> bool {
    let log = logs[0];
    let Some((index, subject)) = log.index_of(path.origin).zip(log.subject(path.origin)) else { return false };
    let is_absent = logs.iter().filter_map(|log| log.subject(path.origin)).any(|it| it.form == Form::Absent);
    let step = log.step_at(index);
    let mut earlier = log.events[log.span(step).start..=index].iter().filter_map(|event| log.subject(event.key));
    (path.is_proved && (is_absent || subject.is_deterministic()))
        || (log.steps[step].first_gap.is_none() && earlier.all(LibraryCode::is_deterministic))
}

/// The origin, and then what was computed from it, for when the origin cannot be printed alone.
fn print_candidates(path: &Path, logs: [&Log; 2]) -> Vec<PrintCandidate> {
    let iterable = logs.iter().find_map(|log| {
        let item = log.event(path.origin).filter(|event| event.role == SiteRole::Item)?;
        Some(PrintCandidate { key: log.events[*item.inputs.first()?].key, is_iterated: true, raised: [None, None] })
    });
    let is_code = |key: &&Key| {
        logs[0].event(**key).is_some_and(|event| {
            !matches!(
                event.role,
                SiteRole::Item
                    | SiteRole::Parameter
                    | SiteRole::Effect
                    | SiteRole::Return
                    | SiteRole::Delivery
                    | SiteRole::Observation
            )
        })
    };
    let printed = path.differing.iter().filter(is_code);
    let printed =
        printed.map(|&key| PrintCandidate { key, is_iterated: false, raised: logs.map(|log| raised(log, key)) });
    iterable.into_iter().chain(printed).take(MAX_PRINT_CANDIDATES).collect()
}

fn raised(log: &Log, key: Key) -> Option<String> {
    log.value(key).filter(|value| value.raised).map(|value| value.text.clone())
}

/// `text` is the value, without its secrets.
fn side(log: &Log, other: &Log, key: Key, role: SiteRole, text: String) -> Side {
    let lacks_subject = log.subject(key).is_some_and(|subject| subject.form == Form::Absent);
    let raised = log.value(key).filter(|value| value.raised).map(|_| text.clone());
    let raised_at = log.value(key).and_then(|value| value.raised_at.clone());
    Side { shown: show(log, other, key, role, text), raised, raised_at, lacks_subject }
}

/// The type of an exception comes from code, and so does a name that one Python has and the other lacks.
fn concealed(values: [Option<&LoggedValue>; 2], secrets: &Secrets) -> [String; 2] {
    let names_code = ["ModuleNotFoundError", "ImportError: cannot import name", "AttributeError: module"];
    let raised = values.map(|value| value.filter(|value| value.raised).map(|value| value.text.as_str()));
    let only_one_raised = raised.contains(&None);
    let from_code = raised.map(|raised| match raised {
        Some(text) if only_one_raised && names_code.iter().any(|start| text.starts_with(start)) => text,
        _ => raised.map_or("", kind),
    });
    secrets.except(&from_code.join("\n")).conceal_pair(values.map(|value| value.map_or("", |value| &value.text)))
}

fn show(log: &Log, other: &Log, key: Key, role: SiteRole, text: String) -> String {
    let in_both = log.event(key).is_some() && other.event(key).is_some();
    let Some(value) = log.value(key) else {
        return match role {
            _ if in_both => "succeeds",
            SiteRole::Item => "gives no more items",
            _ => "does not call back here",
        }
        .to_owned();
    };
    let text = match other.value(key) {
        _ if value.is_undescribed() => "an object".to_owned(),
        // The values differ only in a part that is not shown.
        Some(other) if other.text == value.text => format!("{text} (CRC-32 {:08x})", value.checksum),
        _ => text,
    };
    match role {
        _ if let Some(place) = &value.raised_at => format!("at {place}, raises {text}"),
        _ if value.raised => format!("raises {text}"),
        SiteRole::Item if !in_both => format!("also gives {text}"),
        SiteRole::Parameter if !in_both => "calls back here".to_owned(),
        SiteRole::Parameter => format!("calls back with {text}"),
        SiteRole::Effect => format!("leaves {text}"),
        _ => text,
    }
}
