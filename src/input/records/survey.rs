//! A quick look at a JSON object's keys and extent that builds no values.

use crate::case::json::MAX_DEPTH;

/// Keys that a record has and an object around records hardly would.
const RECORD_KEYS: [&[u8]; 6] = [b"id", b"abstract", b"contract", b"evaluation_group", b"verification", b"provenance"];

#[derive(Debug, Default, Clone, Copy)]
pub struct ObjectSurvey {
    /// Where the object closes or is plainly broken, unless the bytes run out first.
    pub end: Option<usize>,
    /// It has `implementations`.
    pub is_record: bool,
    /// It has other keys of a record.
    pub resembles_record: bool,
    /// An object inside it has `implementations`.
    pub holds_records: bool,
    /// It has `format_version`, as failmap's own files do.
    pub is_versioned: bool,
    /// It has `journal`, as the first line of a journal does.
    pub names_journal: bool,
    /// It has `accepted`, as a baseline does.
    pub lists_accepted: bool,
}

impl ObjectSurvey {
    /// Finds nothing unless `bytes` starts with `{` or `[`.
    pub fn of(bytes: &[u8]) -> Self {
        let mut survey = Self::default();
        survey.end = survey.scan(bytes);
        survey
    }

    fn scan(&mut self, bytes: &[u8]) -> Option<usize> {
        let mut open = Vec::new();
        let (mut at, mut previous) = (0, b':');
        loop {
            let byte = *bytes.get(at)?;
            at += 1;
            let in_object = open.last() == Some(&b'{');
            let key_is_due = in_object && matches!(previous, b'{' | b',');
            match byte {
                b' ' | b'\t' | b'\r' | b'\n' => continue,
                b'"' => {
                    let text = string_content(&bytes[at..])?;
                    at += text.len() + 1;
                    if bytes[at - 1] == b'\n' {
                        return Some(at);
                    }
                    if key_is_due {
                        self.note_key(text, open.len());
                    }
                }
                b'{' | b'[' if key_is_due || !matches!(previous, b':' | b',' | b'[') => return Some(at),
                b'{' | b'[' if open.len() == MAX_DEPTH => return Some(at),
                b'{' | b'[' => open.push(byte),
                b'}' | b']' => {
                    open.pop();
                    if open.is_empty() || in_object != (byte == b'}') {
                        return Some(at);
                    }
                }
                _ if key_is_due => return Some(at),
                _ => {}
            }
            previous = byte;
        }
    }

    fn note_key(&mut self, key: &[u8], depth: usize) {
        match (key, depth) {
            (b"implementations", 1) => self.is_record = true,
            (b"implementations", _) => self.holds_records = true,
            (b"format_version", 1) => self.is_versioned = true,
            (b"journal", 1) => self.names_journal = true,
            (b"accepted", 1) => self.lists_accepted = true,
            (_, 1) => self.resembles_record |= RECORD_KEYS.contains(&key),
            _ => {}
        }
    }
}

/// Up to the closing quote, or to the line end that shows it missing.
fn string_content(bytes: &[u8]) -> Option<&[u8]> {
    let mut at = 0;
    loop {
        at += memchr::memchr3(b'"', b'\\', b'\n', bytes.get(at..)?)?;
        if bytes[at] != b'\\' {
            return Some(&bytes[..at]);
        }
        at += 2;
    }
}
