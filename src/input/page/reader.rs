//! Streams cases out of the text of web pages.

use std::ops::ControlFlow;

use memchr::memmem;

use super::fields::Page;
use super::lines::{self, Flaw, Heading};
use crate::case::json::Fault;
use crate::input::document::Document;
use crate::input::limits::{MAX_RECORD_BYTES, WHAT_TO_DOWNLOAD, too_large};
use crate::input::sink::{Flow, Sink};
use crate::input::window::{StartsHere, Window};
use crate::input::{signs, text};

/// How far a line that starts like JSON is searched for signs of a record.
const JSON_LOOKAHEAD_BYTES: usize = 256 << 10;

pub fn starts_with_heading(head: &[u8]) -> bool {
    let line = &head[..memchr::memchr2(b'\n', b'\r', head).unwrap_or(head.len())];
    memchr::memchr(b'/', line).is_some() && Heading::parse(&lines::tidy(&String::from_utf8_lossy(line))).is_some()
}

pub struct PageReader<'a, 'w, 's> {
    window: &'a mut Window<'w>,
    document: &'a Document,
    sink: &'a mut Sink<'s>,
    starts_json: StartsHere,
    page: Option<Page>,
    has_pages: bool,
    /// The first line of text outside any page.
    first_prose: Option<u64>,
    /// Whether a fragment of a case has been reported. Further ones are not.
    has_reported_fragment: bool,
    /// Lines that ended in a bare carriage return, which the window does not count.
    uncounted_lines: u64,
    no_json_before: u64,
}

impl<'a, 'w, 's> PageReader<'a, 'w, 's> {
    pub fn new(
        window: &'a mut Window<'w>,
        document: &'a Document,
        sink: &'a mut Sink<'s>,
        starts_json: StartsHere,
    ) -> Self {
        Self {
            window,
            document,
            sink,
            starts_json,
            page: None,
            has_pages: false,
            first_prose: None,
            has_reported_fragment: false,
            uncounted_lines: 0,
            no_json_before: 0,
        }
    }

    /// Reads to the end or to a JSON record. Tells whether there was any text outside pages.
    pub fn read(mut self) -> ControlFlow<(), bool> {
        loop {
            if self.page.is_none() {
                self.window.skip_while(|byte| byte == b'\n');
            }
            text::skip_marks(self.window);
            if self.window.fill(1).is_empty() {
                break;
            }
            if self.page.as_ref().is_none_or(Page::may_end) && self.is_at_json() {
                // It may be what is left of an earlier record.
                if let Some(line) = self.first_prose.filter(|_| !self.has_pages && !self.has_reported_fragment) {
                    self.sink.problem(
                        self.document,
                        Some(line),
                        "this text above the records is not JSON; remove it, or download the file again",
                    )?;
                }
                break;
            }
            self.read_line()?;
        }
        self.finish_page()?;
        ControlFlow::Continue(self.first_prose.is_some())
    }

    /// A manual's example of a record is not a case.
    fn is_at_json(&mut self) -> bool {
        if self.first_prose.is_some() && self.document.is_manual_or_program() {
            return false;
        }
        let head = self.window.head(256);
        let starts_here = matches!(head.iter().find(|&&byte| byte != b' ' && byte != b'\t'), Some(b'{' | b'['));
        if !starts_here || !(self.starts_json)(head) {
            return false;
        }
        if self.first_prose.is_none() && !self.has_pages {
            return true;
        }
        // One lookahead answers for all the lines in its first half, which keeps the time linear.
        if self.window.position() < self.no_json_before {
            return false;
        }
        self.no_json_before = self.window.position() + JSON_LOOKAHEAD_BYTES as u64 / 2;
        memmem::find(self.window.head(JSON_LOOKAHEAD_BYTES), b"\"implementations\"").is_some()
    }

    fn read_line(&mut self) -> Flow {
        let number = self.window.line() + self.uncounted_lines;
        let Some((length, ending)) = self.measure_line() else {
            self.window.skip_to(|data| memchr::memchr2(b'\n', b'\r', data));
            let matters = self.page.take().is_some() || self.document.must_be_readable();
            self.first_prose.get_or_insert(number);
            return if matters { self.report((number, too_large("line"))) } else { Flow::Continue(()) };
        };
        let bytes = &self.window.data()[..length];
        // A page ends without a line break, so `cat` puts the next file right behind it.
        let (length, ending) = lines::end_of_case_digest(bytes).map_or((length, ending), |end| (end, ""));
        let is_utf8 = str::from_utf8(&bytes[..length]).is_ok();
        let text = String::from_utf8_lossy(&bytes[..length]).into_owned();
        let not_utf8 = || (number, Fault::Encoding.to_string());
        self.window.advance(length + ending.len());
        self.uncounted_lines += u64::from(ending == "\r");

        let tidy = lines::tidy(&text);
        if let Some(heading) = Heading::parse(&tidy) {
            // A browser's title line may repeat the heading.
            self.page.take_if(|page| page.is_bare() && page.id() == heading.id);
            self.finish_page()?;
            self.page = Some(Page::new(&heading, number));
            self.has_pages = true;
        } else if let Some(page) = &mut self.page {
            page.push(number, &text, &tidy, ending);
        } else if !is_utf8 && !self.has_reported_fragment && self.document.must_be_readable() {
            self.has_reported_fragment = true;
            return self.report(not_utf8());
        } else {
            return self.prose(number, &tidy);
        }
        if let Some(page) = &mut self.page {
            if !is_utf8 {
                page.reject(not_utf8());
            }
            if page.has_ended() {
                return self.finish_page();
            }
        }
        Flow::Continue(())
    }

    /// The length and ending of the line at the cursor, unless it is too long to hold.
    fn measure_line(&mut self) -> Option<(usize, &'static str)> {
        let mut searched = 0;
        let length = loop {
            let data = self.window.fill(searched + 1);
            match memchr::memchr2(b'\n', b'\r', &data[searched..]) {
                Some(at) => break searched + at,
                None if data.len() == searched => return Some((searched, "")),
                None if data.len() > MAX_RECORD_BYTES => return None,
                None => searched = data.len(),
            }
            // Asking for more than one byte lets the window grow in few steps.
            self.window.fill((searched * 2).min(MAX_RECORD_BYTES + 1));
        };
        let rest = &self.window.fill(length + 3)[length..];
        let endings = ["\r\r\n", "\r\n", "\r", "\n"];
        Some((length, endings.into_iter().find(|ending| rest.starts_with(ending.as_bytes()))?))
    }

    fn prose(&mut self, number: u64, line: &str) -> Flow {
        if line.is_empty() || lines::is_fence(line) {
            return Flow::Continue(());
        }
        self.first_prose.get_or_insert(number);
        if self.has_reported_fragment {
            return Flow::Continue(());
        }
        let has = |word: &str| memmem::find(line.as_bytes(), word.as_bytes()).is_some();
        let message = if lines::script_digest(line).is_some() || lines::case_digest(line).is_some() {
            "a page's first line, such as `FA-1 / Category / Open access`, is missing; save the whole page".to_owned()
        } else if self.document.is_manual_or_program() {
            return Flow::Continue(());
        } else if ["\"implementations\": {", "\"verification\": {"].contains(&line) {
            format!("this is part of a record whose start is damaged; {WHAT_TO_DOWNLOAD}")
        } else if !(has("sha256") && has("source") && signs::has_digest(line.as_bytes())) {
            return Flow::Continue(());
        } else if has("'implementations': {") {
            "this is a record as Python prints it, not JSON; write it with `json.dumps`".to_owned()
        } else if has("implementations") || has("broken") {
            format!("this is part of a record, or one in a form other than JSON; {WHAT_TO_DOWNLOAD}")
        } else {
            return Flow::Continue(());
        };
        self.has_reported_fragment = true;
        self.report((number, message))
    }

    fn finish_page(&mut self) -> Flow {
        let Some(page) = self.page.take() else { return Flow::Continue(()) };
        self.has_reported_fragment = false;
        let line = page.first_line();
        if page.is_bare() && self.document.is_readme() {
            self.first_prose.get_or_insert(line);
            return Flow::Continue(());
        }
        match page.into_record() {
            Ok((record, notes)) => self.sink.record(self.document, line, record, notes),
            Err(flaw) => self.report(flaw),
        }
    }

    fn report(&mut self, (line, message): Flaw) -> Flow {
        self.sink.problem(self.document, Some(line), message)
    }
}
