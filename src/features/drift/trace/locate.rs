//! Describes the place where two traces diverge.

use super::log::{Key, Log, LoggedValue, SiteRole};
use super::origin::{NoOrigin, Path, TraceDiff};
use super::subject::{Form, LibraryCode};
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
    /// Whether nothing up to it could vary by chance, so that a control run could not move it.
    pub is_deterministic: bool,
    /// The events that a reproducer might print, best first.
    pub print_candidates: Vec<PrintCandidate>,
    /// The events from here on whose values differ.
    pub differing: Vec<Key>,
}

/// What one Python made of the origin.
#[derive(Debug)]
pub struct Side {
    /// A value as Python shows it, or words such as `raises ValueError: ...`.
    pub shown: String,
    /// `ValueError: ...`
    pub raised: Option<String>,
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

/// `logs` are of the good interpreter, the bad one, and the good one again. `label` is that of the
/// first check that changed. The error says why the origin is unknown.
pub fn locate(
    logs: [&Log; 3],
    label: Option<&str>,
    bad_is_newer: bool,
    secrets: &Secrets,
) -> Result<Origin, &'static str> {
    let [good, bad, control] = logs;
    if good.files.iter().any(|one| bad.files.iter().any(|other| one.name == other.name && one.shape != other.shape)) {
        return Err("the two Pythons parse the script differently");
    }
    let path = TraceDiff::new(good, bad, control).origin(label).map_err(|unknown| match unknown {
        NoOrigin::NoDifference => "no traced value differs on the way to the result",
        NoOrigin::TooLong => "the script does more than a trace can hold",
    })?;
    let key = path.origin;
    let [older, newer] = if bad_is_newer { [good, bad] } else { [bad, good] };
    let (log, event) =
        [newer, older].into_iter().find_map(|log| Some((log, log.event(key)?))).ok_or("the trace is damaged")?;
    let site = &log.sites[event.site];
    let file = &log.files[site.file];
    let line = (site.line as usize).checked_sub(1).and_then(|index| syntax::lines(&file.source).nth(index));
    // The older Python names it for every stage, since a method may move between classes.
    let subjects = [older, newer].into_iter().filter_map(|log| log.subject(key));
    Ok(Origin {
        file: (!file.name.is_empty()).then(|| file.name.clone()),
        line: site.line,
        source: line.map(str::to_owned),
        expression: site.text(&file.source),
        subject: subjects.min_by_key(|subject| matches!(subject.form, Form::Absent | Form::Inside)).cloned(),
        good: side(good, bad, key, event.role, secrets),
        bad: side(bad, good, key, event.role, secrets),
        is_deterministic: is_deterministic(good, key),
        print_candidates: print_candidates(&path, [good, bad]),
        differing: path.differing.into_iter().take(MAX_DIFFERING).collect(),
    })
}

fn is_deterministic(log: &Log, origin: Key) -> bool {
    let Some(index) = log.index_of(origin).filter(|_| log.subject(origin).is_some()) else { return false };
    log.first_gap.is_none()
        && log.events[..=index].iter().filter_map(|event| log.subject(event.key)).all(LibraryCode::is_deterministic)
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

fn side(log: &Log, other: &Log, key: Key, role: SiteRole, secrets: &Secrets) -> Side {
    let lacks_subject = log.subject(key).is_some_and(|subject| subject.form == Form::Absent);
    let raised = log.value(key).filter(|value| value.raised).map(|value| concealed(value, secrets));
    Side { shown: show(log, other, key, role, secrets), raised, lacks_subject }
}

/// The type of an exception comes from code, and so does a name that was not found.
fn concealed(value: &LoggedValue, secrets: &Secrets) -> String {
    let names_code = ["ModuleNotFoundError", "ImportError: cannot import name", "AttributeError: module"];
    if value.raised && names_code.iter().any(|start| value.text.starts_with(start)) {
        return value.text.clone();
    }
    let start = if value.raised { value.text.find([':', '(']).unwrap_or(value.text.len()) } else { 0 };
    value.text[..start].to_owned() + &secrets.conceal(&value.text[start..])
}

fn show(log: &Log, other: &Log, key: Key, role: SiteRole, secrets: &Secrets) -> String {
    let in_both = log.event(key).is_some() && other.event(key).is_some();
    let Some(value) = log.value(key) else {
        return match role {
            _ if in_both => "succeeds",
            SiteRole::Item => "gives no more items",
            _ => "does not call back here",
        }
        .to_owned();
    };
    let text = concealed(value, secrets);
    let text = match other.value(key) {
        _ if value.is_undescribed() => "an object".to_owned(),
        // The values differ only in a part that is not shown.
        Some(other) if concealed(other, secrets) == text => format!("{text} (CRC-32 {:08x})", value.checksum),
        _ => text,
    };
    match role {
        _ if value.raised => format!("raises {text}"),
        SiteRole::Item if !in_both => format!("also gives {text}"),
        SiteRole::Parameter if !in_both => "calls back here".to_owned(),
        SiteRole::Parameter => format!("calls back with {text}"),
        SiteRole::Effect => format!("leaves {text}"),
        _ => text,
    }
}
