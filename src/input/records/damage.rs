//! Says where JSON is damaged, and finds the next record after it.

use super::lookahead::SMALL_BYTES;
use super::survey::ObjectSurvey;
use crate::case::json::{Fault, ParseError};
use crate::input::window::{StartsHere, Window};

/// The search may read this many bytes, and then this many more for each byte of the file, which keeps it linear.
const FREE_SEARCH_BYTES: u64 = 16 << 20;
const SEARCHES_PER_BYTE: u64 = 16;

/// The line and the message for an error in the value at the cursor.
pub fn locate(window: &Window<'_>, error: ParseError) -> (u64, String) {
    let (start, data) = (window.line(), window.data());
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
            (start, format!("{} (column {})", explain(fault), window.column() + error.offset as u64 + 1))
        }
        // The parser ran off the end of a line of JSON Lines.
        _ => (start, "the JSON is cut short: the line ends inside a record".to_owned()),
    }
}

fn explain(fault: Fault) -> String {
    match fault {
        Fault::Expected(_) => format!("invalid JSON: {fault}"),
        Fault::Encoding | Fault::CutShort | Fault::TooDeep | Fault::TooManyValues => fault.to_string(),
    }
}

/// The search for records after damage.
#[derive(Default)]
pub struct Recovery {
    has_begun: bool,
    /// Bytes looked at again, which must stay in proportion to the file.
    searched: u64,
}

impl Recovery {
    pub fn has_begun(&self) -> bool {
        self.has_begun
    }

    /// Moves on by a byte, or past all that was `seen` once going back has cost too much.
    pub fn step_over(&mut self, window: &mut Window<'_>, seen: usize) {
        self.searched += seen as u64;
        let is_affordable = self.searched <= FREE_SEARCH_BYTES + SEARCHES_PER_BYTE * window.position();
        let step = if is_affordable { 1 } else { seen.max(1) };
        window.advance(step.min(window.data().len()));
    }

    /// Stops at a line that opens an object or a page, or at any object with `implementations`.
    pub fn search(&mut self, window: &mut Window<'_>, starts_page: StartsHere) {
        self.has_begun = true;
        loop {
            if window.column() == 0 {
                let head = window.head(512);
                if head.starts_with(b"{") || starts_page(head) {
                    return;
                }
            }
            match window.skip_to(|data| memchr::memchr2(b'{', b'\n', data)) {
                None => return,
                Some(b'\n') => window.advance(1),
                Some(_) => {
                    let ahead = window.head(SMALL_BYTES);
                    let (survey, size) = (ObjectSurvey::of(ahead), ahead.len());
                    if survey.is_record || survey.resembles_record && survey.end.is_none() && size == SMALL_BYTES {
                        return;
                    }
                    self.step_over(window, survey.end.unwrap_or(size));
                }
            }
        }
    }
}
