//! Says where JSON is damaged, and finds the next record after it.

use memchr::memmem;

use super::{Fault, Flow, MARK, ParseError, Records, SMALL_BYTES, Survey, too_large};

/// Searching may look at this much, and at each byte of the file this many times more.
const FREE_SEARCH_BYTES: u64 = 16 << 20;
const SEARCHES_PER_BYTE: u64 = 16;

impl Records<'_, '_, '_> {
    /// A container is broken at the cursor, where a whole record may well start.
    pub(super) fn unexpected(&mut self, wanted: &'static str) -> Flow {
        let fault = if self.window.fill(1).is_empty() { Fault::CutShort } else { Fault::Expected(wanted) };
        self.report(ParseError { offset: 0, fault })?;
        self.search();
        Flow::Continue(())
    }

    /// The value at the cursor cannot be parsed.
    pub(super) fn damage(&mut self, error: ParseError) -> Flow {
        self.report(error)?;
        // The parser may have run into the next record, so the search starts over inside this one.
        self.step_over(error.offset);
        self.search();
        Flow::Continue(())
    }

    fn report(&mut self, error: ParseError) -> Flow {
        let (line, message) = self.locate(error);
        let read = &self.window.data()[..error.offset];
        // JSON that just stops could have been anything, so it is never taken for other data.
        let is_certain = self.has_records
            || self.document.is_named()
            || self.document.promises_cases()
            || !matches!(error.fault, Fault::Expected(_))
            || [MARK, b"\"FA-"].iter().any(|mark| memmem::find(read, mark).is_some());
        // A stream that broke off has a better explanation of its own.
        if !(error.fault == Fault::CutShort && self.window.failed()) {
            self.containers.clear();
            self.doubt(line, message);
        }
        if is_certain { self.confirm_records() } else { Flow::Continue(()) }
    }

    pub(super) fn oversized(&mut self, seen: usize) -> Flow {
        let line = self.window.line();
        self.window.advance(seen - 1);
        self.abandon_record(line, too_large("record"), 0)
    }

    pub(super) fn abandon_record(&mut self, line: u64, message: String, seen: usize) -> Flow {
        self.confirm_records()?;
        self.sink.problem(self.document, Some(line), message)?;
        self.step_over(seen);
        self.search();
        Flow::Continue(())
    }

    fn locate(&self, error: ParseError) -> (u64, String) {
        let (start, data) = (self.window.line(), self.window.data());
        let read = &data[..error.offset];
        let first_break = memchr::memchr(b'\n', read);
        let is_indented = first_break.is_some_and(|at| matches!(read.get(at + 1), Some(b' ' | b'\t' | b'"')));
        let at_line_end = matches!(data.get(error.offset), Some(b'\n' | b'\r'));
        match (memchr::memrchr(b'\n', read), error.fault) {
            (Some(last_break), fault) if is_indented => {
                let line = start + memchr::memchr_iter(b'\n', read).count() as u64;
                let column = error.offset - last_break;
                (line, format!("{} (column {column}, in the object from line {start})", explain(fault)))
            }
            (_, Fault::CutShort | Fault::TooDeep | Fault::TooManyValues) => (start, explain(error.fault)),
            (None, fault) if !at_line_end => {
                (start, format!("{} (column {})", explain(fault), self.window.column() + error.offset as u64 + 1))
            }
            // The parser ran off the end of a line of JSON Lines.
            _ => (start, "the JSON is cut short: the line ends inside a record".to_owned()),
        }
    }

    /// Moves on by a byte, or past all that was `seen` once going back has cost too much.
    fn step_over(&mut self, seen: usize) {
        self.searched += seen as u64;
        let is_affordable = self.searched <= FREE_SEARCH_BYTES + SEARCHES_PER_BYTE * self.window.position();
        let step = if is_affordable { 1 } else { seen.max(1) };
        self.window.advance(step.min(self.window.data().len()));
    }

    /// Stops at a line that opens an object or a or at any object with `implementations`.
    pub(super) fn search(&mut self) {
        self.containers.clear();
        self.is_damaged = true;
        loop {
            if self.window.column() == 0 {
                let head = self.window.head(512);
                if head.starts_with(b"{") || (self.starts_page)(head) {
                    return;
                }
            }
            match self.window.skip_to(|data| memchr::memchr2(b'{', b'\n', data)) {
                None => return,
                Some(b'\n') => self.window.advance(1),
                Some(_) => {
                    let ahead = self.window.head(SMALL_BYTES);
                    let (survey, size) = (Survey::of(ahead), ahead.len());
                    if survey.is_record || survey.resembles_record && survey.end.is_none() && size == SMALL_BYTES {
                        return;
                    }
                    self.step_over(survey.end.unwrap_or(size));
                }
            }
        }
    }
}

fn explain(fault: Fault) -> String {
    match fault {
        Fault::Expected(_) => format!("invalid JSON: {fault}"),
        Fault::Encoding => format!("{fault}; save it as UTF-8, or download it again"),
        Fault::CutShort | Fault::TooDeep | Fault::TooManyValues => fault.to_string(),
    }
}
