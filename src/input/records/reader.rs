//! Streams records out of JSON: alone, in sequence, in arrays, or in objects around arrays.
//!
//! The containers are walked token by token and each record is parsed whole. After damage the
//! containers can no longer be trusted, so the rest of the file is searched for records instead.

use std::ops::ControlFlow;

use memchr::memmem;

use super::damage::{self, Recovery};
use super::lookahead::{SMALL_BYTES, hit_size_limit, is_space, parse, survey_large};
use super::pending::PendingProblems;
use super::survey::ObjectSurvey;
use crate::case::Value;
use crate::case::json::{self, Fault, ParseError};
use crate::input::document::Document;
use crate::input::limits::{MAX_RECORD_BYTES, too_large};
use crate::input::sink::{Flow, Sink};
use crate::input::window::{StartsHere, Window};
use crate::input::{signs, text};

/// How many containers may stand around a record.
const MAX_CONTAINERS: usize = 8;
const MARK: &[u8] = b"\"implementations\"";

pub struct RecordReader<'a, 'w, 's> {
    window: &'a mut Window<'w>,
    document: &'a Document,
    sink: &'a mut Sink<'s>,
    starts_page: StartsHere,
    pending: PendingProblems,
    recovery: Recovery,
    /// It starts as failmap's own files do. It is read to its end all the same.
    is_versioned: bool,
    /// A run may be writing its last line, or may have been killed while it did.
    is_journal: bool,
}

impl<'a, 'w, 's> RecordReader<'a, 'w, 's> {
    pub fn new(
        window: &'a mut Window<'w>,
        document: &'a Document,
        sink: &'a mut Sink<'s>,
        starts_page: StartsHere,
    ) -> Self {
        let first = ObjectSurvey::of(window.head(512).trim_ascii_start());
        let is_versioned = first.is_versioned && !first.resembles_record;
        let is_journal = is_versioned && first.names_journal;
        let (pending, recovery) = Default::default();
        Self { window, document, sink, starts_page, pending, recovery, is_versioned, is_journal }
    }

    /// Reads to the end or to a page. Gives what the JSON is, in case it held no record.
    pub fn read(mut self) -> ControlFlow<(), &'static str> {
        while let Some(byte) = self.window.skip_while(|byte| is_space(byte) || byte == b',') {
            match (byte, self.pending.closer()) {
                (_, Some(closer)) if byte == closer => {
                    self.window.advance(1);
                    self.pending.close();
                }
                (b'"', Some(b'}')) => self.member()?,
                (_, Some(b'}')) => self.unexpected("a key in double quotes or `}`")?,
                (b'[' | b']' | b'}', None) if self.recovery.has_begun() => self.window.advance(1),
                (b'{' | b'[', _) | (_, Some(_)) => self.value()?,
                _ if self.skip_wrapping() => {}
                _ if (self.starts_page)(self.window.head(512)) => break,
                _ if self.recovery.has_begun() && self.window.column() > 0 => self.search()?,
                _ => self.value()?,
            }
        }
        if let Some(closer) = self.pending.closer().filter(|_| !self.window.failed()) {
            let message = format!("the JSON is cut short: the closing `{}` is missing", char::from(closer));
            self.sink.problem(self.document, Some(self.window.line()), message)?;
        } else if self.is_versioned {
            return ControlFlow::Continue("a report, baseline or journal of failmap's");
        } else if let Some((line, message)) = self.pending.confirm().next().filter(|_| self.document.is_named()) {
            // One is enough to show that this is the wrong file.
            self.sink.problem(self.document, Some(line), message)?;
        }
        ControlFlow::Continue("JSON with no record in it (an object with `id` and `implementations`)")
    }

    /// Joined files keep their byte-order marks, and pasted ones their code fences.
    fn skip_wrapping(&mut self) -> bool {
        if self.window.eat(b"```") {
            self.window.skip_while(|byte| byte == b'`' || byte.is_ascii_alphabetic());
            return true;
        }
        text::skip_marks(self.window)
    }

    fn open(&mut self, closer: u8) -> Flow {
        self.window.advance(1);
        self.pending.open(closer);
        Flow::Continue(())
    }

    fn member(&mut self) -> Flow {
        let (key, size) = match parse(self.window, SMALL_BYTES) {
            Ok(parsed) => parsed,
            Err(error) => return self.damage(error),
        };
        self.window.advance(size);
        if key.as_str() == Some("implementations") {
            // Only a record too long to survey is ever mistaken for a container.
            return self.abandon_record(too_large("record"), 0);
        }
        self.window.skip_while(is_space);
        if !self.window.eat(b":") {
            return self.unexpected("`:`");
        }
        self.window.skip_while(is_space);
        self.value()
    }

    fn value(&mut self) -> Flow {
        let may_open = self.pending.depth() < MAX_CONTAINERS;
        match self.window.fill(1).first() {
            Some(b'[') if may_open => self.open(b']'),
            Some(b'{') => self.object(may_open),
            first => {
                let limit = if first == Some(&b'"') { MAX_RECORD_BYTES } else { SMALL_BYTES };
                match parse(self.window, limit) {
                    Ok((value, size)) => self.other_value(&value, size),
                    Err(error) if hit_size_limit(self.window, limit, error) => self.oversized(limit),
                    Err(error) => self.damage(error),
                }
            }
        }
    }

    fn object(&mut self, may_open: bool) -> Flow {
        let mut parsed = parse(self.window, SMALL_BYTES);
        if parsed.as_ref().is_err_and(|&error| hit_size_limit(self.window, SMALL_BYTES, error)) {
            let survey = survey_large(self.window);
            if may_open && !survey.is_record && (survey.holds_records || !survey.resembles_record) {
                return self.open(b'}');
            }
            if survey.end.is_none() && self.window.data().len() > MAX_RECORD_BYTES {
                return self.oversized(MAX_RECORD_BYTES);
            }
            parsed = json::parse_start(self.window.data());
            if let (Err(ParseError { fault: fault @ Fault::TooManyValues, .. }), Some(end)) = (&parsed, survey.end) {
                return self.skip_record(end, fault.to_string());
            }
        }
        let extent = match parsed {
            Ok((record, size)) if record.get("implementations").is_some() => return self.record(record, size),
            Ok((_, size)) => size,
            Err(error) => error.offset,
        };
        let survey = ObjectSurvey::of(&self.window.data()[..extent]);
        // The next record can look like a member of one that was cut short.
        let is_container = survey.holds_records && !survey.is_record && (parsed.is_ok() || !survey.resembles_record);
        match parsed {
            _ if is_container && may_open => self.open(b'}'),
            _ if is_container => self.abandon_record(too_nested(), extent),
            Ok((value, size)) => self.other_value(&value, size),
            Err(error) => self.damage(error),
        }
    }

    fn record(&mut self, record: Value, size: usize) -> Flow {
        let line = self.window.line();
        if let Err(error) = str::from_utf8(&self.window.data()[..size]) {
            self.confirm()?;
            return self.damage(ParseError { offset: error.valid_up_to(), fault: Fault::Encoding });
        }
        self.window.advance(size);
        self.confirm()?;
        self.sink.record(self.document, line, record, Vec::new())
    }

    /// A whole value that is not a record. Among records it is a fault; elsewhere, other data.
    fn other_value(&mut self, value: &Value, size: usize) -> Flow {
        let (line, id) = (self.window.line(), value.get("id"));
        let is_nested = holds_record(value);
        // Small values are many, and a file that holds no case at all is searched as a whole.
        let has_signs_of_case =
            size > 100 && !self.document.is_manual_or_program() && signs::are_in(&self.window.data()[..size]);
        self.window.advance(size);
        let message = match (value, id) {
            _ if is_nested => &too_nested(),
            (_, Some(_)) => "the record has no `implementations`",
            _ if has_signs_of_case => "this is part of a record, or one that is stored as a string",
            (Value::Object(_), None) => "the object is not a record: it has no `id` and no `implementations`",
            _ => "expected a record: an object with `id` and `implementations`",
        };
        let has_published_id = id.and_then(Value::as_str).is_some_and(|id| id.starts_with("FA-"));
        let was_record = is_nested
            || has_signs_of_case
            || id.is_some() && value.get("verification").is_some_and(|part| part.as_object().is_some())
            || has_published_id && self.pending.depth() == 0 && value.get("task_id").is_none();
        if self.pending.closer() == Some(b'}') && !was_record {
            return Flow::Continue(());
        }
        self.pending.add(line, message);
        if was_record || self.pending.is_among_records() { self.confirm() } else { Flow::Continue(()) }
    }

    fn confirm(&mut self) -> Flow {
        self.pending.confirm().try_for_each(|(line, message)| self.sink.problem(self.document, Some(line), message))
    }

    /// A container is broken at the cursor, where a whole record may well start.
    fn unexpected(&mut self, wanted: &'static str) -> Flow {
        let fault = if self.window.fill(1).is_empty() { Fault::CutShort } else { Fault::Expected(wanted) };
        self.report(ParseError { offset: 0, fault })?;
        self.search()
    }

    /// The value at the cursor cannot be parsed.
    fn damage(&mut self, error: ParseError) -> Flow {
        self.report(error)?;
        // The parser may have run into the next record, so the search starts over inside this one.
        self.recovery.step_over(self.window, error.offset);
        self.search()
    }

    fn report(&mut self, mut error: ParseError) -> Flow {
        // UTF-16 that is cut inside a character is decoded with a replacement character at its end.
        let replacement = "\u{fffd}".as_bytes();
        let end = error.offset + replacement.len();
        if self.window.data()[error.offset..].starts_with(replacement) && self.window.head(end + 1).len() == end {
            error.fault = Fault::CutShort;
        }
        let (line, message) = damage::locate(self.window, error);
        let read = &self.window.data()[..error.offset];
        let has = |mark: &[u8]| memmem::find(read, mark).is_some();
        let is_certain = if self.pending.has_records() || has(MARK) {
            true
        } else if self.is_journal {
            ObjectSurvey::of(read).resembles_record
        } else {
            // JSON that just stops could have been anything, so it is never taken for other data.
            self.document.must_be_readable() || !matches!(error.fault, Fault::Expected(_)) || has(b"\"FA-")
        };
        // A stream that broke off has a better explanation of its own.
        if !(error.fault == Fault::CutShort && self.window.failed()) {
            self.pending.forget_containers();
            self.pending.add(line, &message);
        }
        if is_certain { self.confirm() } else { Flow::Continue(()) }
    }

    fn oversized(&mut self, seen: usize) -> Flow {
        self.skip_record(seen - 1, too_large("record"))?;
        self.recovery.step_over(self.window, 0);
        self.search()
    }

    /// Reports the record at the cursor, and moves on by `size` bytes.
    fn skip_record(&mut self, size: usize, message: String) -> Flow {
        self.confirm()?;
        self.sink.problem(self.document, Some(self.window.line()), message)?;
        self.window.advance(size);
        Flow::Continue(())
    }

    fn abandon_record(&mut self, message: String, seen: usize) -> Flow {
        self.skip_record(0, message)?;
        self.recovery.step_over(self.window, seen);
        self.search()
    }

    fn search(&mut self) -> Flow {
        self.pending.forget_containers();
        self.recovery.search(self.window, self.starts_page);
        Flow::Continue(())
    }
}

fn too_nested() -> String {
    format!("records are nested more than {MAX_CONTAINERS} arrays or objects deep")
}

fn holds_record(value: &Value) -> bool {
    match value {
        Value::List(items) => items.iter().any(holds_record),
        Value::Object(members) => {
            value.get("implementations").is_some() || members.iter().any(|(_, one)| holds_record(one))
        }
        _ => false,
    }
}
