//! What a file holds, for a command that is about to replace it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::document::Document;
use super::event::Event;
use super::records::ObjectSurvey;
use super::sink::{Flow, Sink};
use super::text::inspect_text;
use super::unpack::Packing;
use super::walk;
use crate::case::{Case, json};

/// The bytes that may stand between records. The last three are the byte-order mark of a joined file.
const SEPARATORS: &[u8] = b"[], \t\r\n\xEF\xBB\xBF";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Contents {
    /// gzip, zip or tar, whatever is inside.
    Bundle,
    Cases,
    Baseline,
    /// In a folder of cases, it would be reported as a problem.
    Unreadable,
    Other,
}

impl Contents {
    pub fn of(path: &Path) -> Self {
        let mut head = Vec::new();
        match File::open(path).and_then(|file| file.take(512).read_to_end(&mut head)) {
            Ok(0) => return Self::Other,
            Ok(_) if Packing::detect(&head).is_some() => return Self::Bundle,
            _ => {}
        }
        let mut contents = Self::Other;
        let mut note = |event| {
            match event {
                Event::Case(_) => contents = Self::Cases,
                Event::Problem(_) => contents = Self::Unreadable,
                _ => {}
            }
            if contents == Self::Cases { Flow::Break(()) } else { Flow::Continue(()) }
        };
        let _stopped = walk::file(path, &Document::found(path), &mut Sink::new(&mut note));
        if contents == Self::Other && starts_like_baseline(path) { Self::Baseline } else { contents }
    }

    /// The `wanted` cases that can be read from the file, if there is one. This does not make it an input.
    pub fn cases(path: &Path, wanted: impl Fn(&Case) -> bool) -> Vec<Case> {
        let mut cases = Vec::new();
        let mut visit = |event| {
            if let Event::Case(case) = event
                && wanted(&case)
            {
                cases.push(*case);
            }
            Flow::Continue(())
        };
        if path.is_file() {
            let _stopped = walk::file(path, &Document::found(path), &mut Sink::new(&mut visit));
        }
        cases
    }

    /// The first thing in a file of records that would be lost if `keep(id, stage)` refuses some of its stages.
    pub fn first_loss(path: &Path, mut keep: impl FnMut(&str, &str) -> bool) -> Option<String> {
        let mut lost = None;
        let mut visit = |event| {
            lost = match event {
                Event::Case(case) => {
                    let mut names = case.stages.iter().map(|stage| &stage.name).chain(&case.withheld);
                    names.find(|name| !keep(&case.id, name)).map(|name| format!("{} {name}", case.id))
                }
                Event::Problem(_) => Some("a record that cannot be read".to_owned()),
                _ => None,
            };
            if lost.is_some() { Flow::Break(()) } else { Flow::Continue(()) }
        };
        let _stopped = walk::file(path, &Document::found(path), &mut Sink::new(&mut visit));
        lost
    }

    /// Whether the file is records and nothing else, alone, in sequence or in arrays.
    pub fn is_only_records(path: &Path) -> bool {
        let mut text = Vec::new();
        if inspect_text(path).and_then(|mut reader| reader.read_to_end(&mut text)).is_err() {
            return false;
        }
        let mut rest = text.as_slice();
        while let Some(start) = rest.iter().position(|byte| !SEPARATORS.contains(byte)) {
            match json::parse_start(&rest[start..]) {
                Ok((value, size)) if value.get("implementations").is_some() => rest = &rest[start + size..],
                _ => return false,
            }
        }
        true
    }
}

fn starts_like_baseline(path: &Path) -> bool {
    let mut head = Vec::new();
    let _ = inspect_text(path).and_then(|text| text.take(4096).read_to_end(&mut head));
    let keys = ObjectSurvey::of(head.trim_ascii_start());
    keys.is_versioned && keys.lists_accepted
}
