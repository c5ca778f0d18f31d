//! The tracer as a script, and the log that it writes. A script can forge its log, so every index
//! in one is checked.

use std::collections::HashMap;

use serde::Deserialize;

use crate::case::Script;

const PARTS: [&str; 3] = [include_str!("describe.py"), include_str!("rewrite.py"), include_str!("record.py")];
/// The parts become one file, where these imports have no place.
const IMPORTS_OF_PARTS: [&str; 3] = ["from __future__ ", "from describe ", "from rewrite "];

/// A script that runs `script` and then writes a [`Log`] as a line of stderr.
pub fn tracer_for(script: &Script) -> Script {
    let lines = PARTS.iter().flat_map(|part| part.split_inclusive('\n'));
    let tracer: String = lines.filter(|line| !IMPORTS_OF_PARTS.iter().any(|import| line.starts_with(import))).collect();
    let source = hex::encode(script.source());
    Script::authored(&format!("from __future__ import annotations\n{tracer}\ntrace(bytes.fromhex('{source}'))\n"))
}

/// One traced run.
#[derive(Debug, Deserialize)]
pub struct Log {
    pub sites: Vec<Site>,
    values: Vec<Shown>,
    /// In the order in which they ended.
    pub events: Vec<Event>,
    /// The first event after a stretch that was too long to log.
    pub first_gap: Option<usize>,
    #[serde(skip)]
    by_key: HashMap<Key, usize>,
}

/// Names an event's place in the run, on any interpreter.
pub type Key = u64;

/// A place in the script.
#[derive(Debug, Deserialize)]
pub struct Site {
    pub is_call: bool,
    /// The variable, attribute or function that it uses, if any.
    pub name: String,
    pub line: u32,
    /// First line and byte, last line and byte.
    pub span: [usize; 4],
}

/// A value, or the exception raised in place of one.
#[derive(Debug, Deserialize)]
pub struct Shown {
    /// The start of its description.
    pub text: String,
    /// Of the whole description.
    pub checksum: u32,
    /// Whether the description leaves something out.
    pub opaque: bool,
    pub raised: bool,
}

#[derive(Debug, Deserialize)]
pub struct Event {
    pub key: Key,
    pub site: usize,
    pub role: Role,
    /// Negative for a statement that completed.
    value: isize,
    /// Whether a gap lies inside it.
    pub partial: bool,
    /// The events that it was computed from.
    pub inputs: Vec<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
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
    /// A call that prints or exits, or the exception that ended the script.
    Output,
}

impl Log {
    pub fn find(stderr: &[u8]) -> Option<Self> {
        let line = stderr.rsplit(|&byte| byte == b'\n').find(|line| line.starts_with(b"{\"sites\":"))?;
        let mut log: Self = serde_json::from_slice(line).ok()?;
        log.by_key = log.events.iter().enumerate().map(|(index, event)| (event.key, index)).collect();
        let is_sound =
            |event: &Event| event.site < log.sites.len() && event.inputs.iter().all(|&input| input < log.events.len());
        log.events.iter().all(is_sound).then_some(log)
    }

    pub fn index_of(&self, key: Key) -> Option<usize> {
        self.by_key.get(&key).copied()
    }

    pub fn event(&self, key: Key) -> Option<&Event> {
        Some(&self.events[self.index_of(key)?])
    }

    pub fn value(&self, key: Key) -> Option<&Shown> {
        self.values.get(usize::try_from(self.event(key)?.value).ok()?)
    }
}

impl Shown {
    /// Whether it is an object that the tracer can say nothing of, such as a file or a function.
    pub fn is_undescribed(&self) -> bool {
        self.text == "<...>"
    }
}

impl Site {
    /// Its text in `source`, on one line.
    pub fn text(&self, source: &str) -> Option<String> {
        let [first, start, last, end] = self.span;
        let mut lines: Vec<&str> =
            lines(source).skip(first.checked_sub(1)?).take(last.checked_sub(first)?.saturating_add(1)).collect();
        let tail = lines.last_mut()?;
        *tail = tail.get(..end)?;
        lines[0] = lines[0].get(start..)?;
        Some(lines.iter().map(|line| line.trim()).collect::<Vec<_>>().join(" "))
    }
}

/// The lines of a script as Python counts them: a lone carriage return ends one too.
pub fn lines(source: &str) -> impl Iterator<Item = &str> {
    source.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn log_with(event: &str) -> Option<Log> {
        let parts = r#""sites":[[false,"x",1,[1,0,9,99]]],"values":[],"first_gap":null"#;
        Log::find(format!("noise\n{{{parts},\"events\":[{event}]}}\n").as_bytes())
    }

    #[test]
    fn a_forged_log_cannot_point_outside_itself_or_the_script() {
        let sound = log_with(r#"[7,0,"name",5,false,[0]]"#).unwrap();
        assert!(sound.value(7).is_none() && sound.sites[0].text("x = 1").is_none());
        assert!(log_with(r#"[7,1,"name",-1,false,[]]"#).is_none());
        assert!(log_with(r#"[7,0,"name",-1,false,[1]]"#).is_none());
    }
}
