//! Streams records out of JSON: alone, in sequence, in arrays, or in objects around arrays.
//!
//! The containers are walked token by token and each record is parsed whole. After damage the
//! containers can no longer be trusted, so the rest of the file is searched for records instead.

mod damage;
mod survey;

use std::ops::ControlFlow;

use memchr::memmem;

use super::document::Document;
use super::limits::{MAX_RECORD_BYTES, too_large};
use super::sink::{Flow, Sink};
use super::text;
use super::window::{StartsHere, Window};
use crate::case::json::{self, Fault, ParseError};
use crate::case::{Script, Value};
use survey::Survey;

/// A value up to this size is simply parsed. A longer one is surveyed first, since its values
/// would take many times the memory of its text.
const SMALL_BYTES: usize = 1 << 20;
/// How many containers may stand around a record.
const MAX_CONTAINERS: usize = 8;
const MAX_DOUBTS: usize = 1000;
const MARK: &[u8] = b"\"implementations\"";

type Parsed = Result<(Value, usize), ParseError>;

pub fn starts_like_json(head: &[u8]) -> bool {
    let mut tokens = head.iter().filter(|&&byte| !is_space(byte));
    match tokens.next() {
        Some(b'{') => matches!(tokens.next(), None | Some(b'"' | b'}')),
        Some(b'[') => matches!(tokens.next(), None | Some(b'{' | b'[' | b']' | b'"')),
        _ => false,
    }
}

/// JSON's white space, the separator of JSON text sequences, and the end mark of DOS.
fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n' | 0x1E | 0x1A)
}

/// An open array, or an open object that is not a record.
struct Container {
    closer: u8,
    holds_records: bool,
    /// How many doubts there were when it opened.
    doubts_before: usize,
}

pub struct Records<'a, 'w, 's> {
    window: &'a mut Window<'w>,
    document: &'a Document,
    sink: &'a mut Sink<'s>,
    starts_page: StartsHere,
    containers: Vec<Container>,
    /// Lines and messages that become problems only if records turn up beside them.
    doubts: Vec<(u64, String)>,
    has_records: bool,
    is_damaged: bool,
    is_own_file: bool,
    /// Bytes looked at again while searching, which must stay in proportion to the file.
    searched: u64,
}

impl<'a, 'w, 's> Records<'a, 'w, 's> {
    pub fn new(
        window: &'a mut Window<'w>,
        document: &'a Document,
        sink: &'a mut Sink<'s>,
        starts_page: StartsHere,
    ) -> Self {
        let (containers, doubts) = (Vec::new(), Vec::new());
        let (has_records, is_damaged, is_own_file) = (false, false, false);
        Self {
            window,
            document,
            sink,
            starts_page,
            containers,
            doubts,
            has_records,
            is_damaged,
            is_own_file,
            searched: 0,
        }
    }

    /// Reads to the end or to a page. Gives what the JSON is, in case it held no record.
    pub fn read(mut self) -> ControlFlow<(), &'static str> {
        while let Some(byte) = self.window.skip_while(|byte| is_space(byte) || byte == b',') {
            match (byte, self.containers.last().map(|container| container.closer)) {
                (_, Some(closer)) if byte == closer => self.close(),
                (b'"', Some(b'}')) => self.member()?,
                (_, Some(b'}')) => self.unexpected("a key in double quotes or `}`")?,
                (b'[' | b']' | b'}', None) if self.is_damaged => self.window.advance(1),
                (b'{' | b'[', _) | (_, Some(_)) => self.value()?,
                _ if self.skip_wrapping() => {}
                _ if (self.starts_page)(self.window.head(512)) => break,
                _ if self.is_damaged && self.window.column() > 0 => self.search(),
                _ => self.value()?,
            }
            if self.is_own_file {
                self.window.abandon();
                return ControlFlow::Continue("a report, baseline or journal of failmap's");
            }
        }
        if let Some(container) = self.containers.last().filter(|_| !self.window.failed()) {
            let message = format!("the JSON is cut short: the closing `{}` is missing", char::from(container.closer));
            self.sink.problem(self.document, Some(self.window.line()), message)?;
        } else if self.document.is_named() {
            // One is enough to show that this is the wrong file.
            self.doubts.truncate(1);
            self.confirm_doubts()?;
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
        self.containers.push(Container { closer, holds_records: false, doubts_before: self.doubts.len() });
        Flow::Continue(())
    }

    fn close(&mut self) {
        self.window.advance(1);
        self.doubts.truncate(self.containers.pop().map_or(0, |container| container.doubts_before));
    }

    fn member(&mut self) -> Flow {
        let line = self.window.line();
        let (key, size) = match self.parse(SMALL_BYTES) {
            Ok(parsed) => parsed,
            Err(error) => return self.damage(error),
        };
        self.window.advance(size);
        if key.as_str() == Some("implementations") {
            // Only a record too long to survey is ever mistaken for a container.
            return self.abandon_record(line, too_large("record"), 0);
        }
        self.window.skip_while(is_space);
        if !self.window.eat(b":") {
            return self.unexpected("`:`");
        }
        self.window.skip_while(is_space);
        self.value()
    }

    fn value(&mut self) -> Flow {
        let may_open = self.containers.len() < MAX_CONTAINERS;
        match self.window.fill(1).first() {
            Some(b'[') if may_open => self.open(b']'),
            Some(b'{') => self.object(may_open),
            first => {
                let limit = if first == Some(&b'"') { MAX_RECORD_BYTES } else { SMALL_BYTES };
                match self.parse(limit) {
                    Ok((value, size)) => self.stray(&value, size),
                    Err(error) if self.ran_into(limit, error) => self.oversized(limit),
                    Err(error) => self.damage(error),
                }
            }
        }
    }

    fn object(&mut self, may_open: bool) -> Flow {
        let mut parsed = self.parse(SMALL_BYTES);
        if parsed.as_ref().is_err_and(|&error| self.ran_into(SMALL_BYTES, error)) {
            let survey = self.survey_large();
            if self.is_own(survey) {
                return Flow::Continue(());
            }
            if may_open && !survey.is_record && (survey.holds_records || !survey.resembles_record) {
                return self.open(b'}');
            }
            if survey.end.is_none() && self.window.data().len() > MAX_RECORD_BYTES {
                return self.oversized(MAX_RECORD_BYTES);
            }
            parsed = json::parse_start(self.window.data());
        }
        let extent = match parsed {
            Ok((record, size)) if record.get("implementations").is_some() => return self.record(record, size),
            Ok((_, size)) => size,
            Err(error) => error.offset,
        };
        let survey = Survey::of(&self.window.data()[..extent]);
        // The next record can look like a member of one that was cut short.
        let is_container = survey.holds_records && !survey.is_record && (parsed.is_ok() || !survey.resembles_record);
        match parsed {
            _ if self.is_own(survey) => Flow::Continue(()),
            _ if is_container && may_open => self.open(b'}'),
            _ if is_container => {
                let message = format!("records are nested more than {MAX_CONTAINERS} arrays or objects deep");
                self.abandon_record(self.window.line(), message, extent)
            }
            Ok((value, size)) => self.stray(&value, size),
            Err(error) => self.damage(error),
        }
    }

    /// Parses the value at the cursor from at most `limit` bytes, without consuming it.
    fn parse(&mut self, limit: usize) -> Parsed {
        let mut wanted = 1;
        loop {
            self.window.fill(wanted);
            let data = self.window.data();
            let data = &data[..data.len().min(limit)];
            let parsed = json::parse_start(data);
            let may_go_on = match &parsed {
                Ok((_, size)) => *size == data.len() && data.last().is_some_and(u8::is_ascii_digit),
                Err(error) => error.fault == Fault::CutShort,
            };
            if !may_go_on || data.len() == limit || self.window.ended() {
                return parsed;
            }
            // One more read usually ends the record. After that, doubling keeps the retries linear.
            wanted = limit.min(if wanted == 1 { data.len() + 1 } else { data.len() * 2 });
        }
    }

    fn ran_into(&mut self, limit: usize, error: ParseError) -> bool {
        error.fault == Fault::CutShort && self.window.fill(limit + 1).len() > limit
    }

    /// Looks ahead until it is clear what the object is, or that it is too large for a record.
    fn survey_large(&mut self) -> Survey {
        let mut size = SMALL_BYTES;
        loop {
            let survey = Survey::of(self.window.head(size));
            let is_no_record = !survey.is_record && (survey.holds_records || self.is_own(survey));
            let is_whole = survey.end.is_some() || self.window.fill(size + 1).len() <= size;
            if is_whole || is_no_record || size == MAX_RECORD_BYTES {
                return survey;
            }
            size = MAX_RECORD_BYTES.min(size * 2);
        }
    }

    /// An export may have a `format_version` too, but then records follow it.
    fn is_own(&mut self, survey: Survey) -> bool {
        let is_first = self.containers.is_empty() && self.doubts.is_empty() && !self.has_records && !self.is_damaged;
        let is_candidate = is_first && survey.is_versioned && !survey.is_record && !survey.resembles_record;
        self.is_own_file = is_candidate && memmem::find(self.window.head(SMALL_BYTES), MARK).is_none();
        self.is_own_file
    }

    fn record(&mut self, mut record: Value, size: usize) -> Flow {
        let line = self.window.line();
        let text = &self.window.data()[..size];
        let mut notes = Vec::new();
        if let Err(error) = std::str::from_utf8(text) {
            let Some(restored) = read_as_windows_1252(text) else {
                self.confirm_records()?;
                return self.damage(ParseError { offset: error.valid_up_to(), fault: Fault::Encoding });
            };
            record = restored;
            notes.push("the record is not UTF-8 and was read as Windows-1252; the digests confirm its scripts".into());
        }
        self.window.advance(size);
        self.confirm_records()?;
        self.sink.record(self.document, line, record, notes)
    }

    /// A whole value that is not a record. Among records it is a fault; elsewhere, other data.
    fn stray(&mut self, value: &Value, size: usize) -> Flow {
        let line = self.window.line();
        self.window.advance(size);
        let id = value.get("id");
        let message = match (value, id) {
            (_, Some(_)) => "the record has no `implementations`",
            (Value::Object(_), None) => "the object is not a record: it has no `id` and no `implementations`",
            _ => "expected a record: an object with `id` and `implementations`",
        };
        let has_published_id = id.and_then(Value::as_str).is_some_and(|id| id.starts_with("FA-"));
        let was_record = id.is_some() && value.get("verification").is_some_and(|part| part.as_object().is_some())
            || has_published_id && self.containers.is_empty() && value.get("task_id").is_none();
        let among_records = match self.containers.last() {
            Some(container) if container.closer == b'}' && !was_record => return Flow::Continue(()),
            Some(container) => container.holds_records,
            None => self.has_records,
        };
        self.doubt(line, message.to_owned());
        if was_record || among_records { self.confirm_records() } else { Flow::Continue(()) }
    }

    fn doubt(&mut self, line: u64, message: String) {
        // A container of other data must not crowd out the doubts that stand outside it.
        if self.doubts.len() < MAX_DOUBTS + self.containers.last().map_or(0, |container| container.doubts_before) {
            self.doubts.push((line, message));
        }
    }

    /// This is a file of records, so whatever stood in a record's place is a problem.
    fn confirm_records(&mut self) -> Flow {
        self.has_records = true;
        for container in &mut self.containers {
            (container.holds_records, container.doubts_before) = (true, 0);
        }
        self.confirm_doubts()
    }

    fn confirm_doubts(&mut self) -> Flow {
        self.doubts.drain(..).try_for_each(|(line, message)| self.sink.problem(self.document, Some(line), message))
    }
}

/// The guess stands only if every script then has its digest.
fn read_as_windows_1252(text: &[u8]) -> Option<Value> {
    let record = json::parse(text::windows_1252(text).as_bytes()).ok()?;
    let is_intact =
        |stage: &Value| Script::checked(stage.get("source")?.as_str()?, stage.get("sha256")?.as_str()?).ok();
    let stages = record.get("implementations")?.as_object()?;
    let confirmed = stages.iter().all(|(_, stage)| matches!(stage, Value::Null) || is_intact(stage).is_some());
    (confirmed && text::is_windows_1252(text)).then_some(record)
}
