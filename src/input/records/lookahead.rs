//! Looks at the JSON at a window's cursor without consuming it.

use super::survey::ObjectSurvey;
use crate::case::Value;
use crate::case::json::{self, Fault, ParseError};
use crate::input::limits::MAX_RECORD_BYTES;
use crate::input::window::Window;

/// A value up to this size is simply parsed. A longer one is surveyed first, since its values
/// would take many times the memory of its text.
pub const SMALL_BYTES: usize = 1 << 20;

pub fn starts_like_json(head: &[u8]) -> bool {
    let mut tokens = head.iter().filter(|&&byte| !is_space(byte));
    match tokens.next() {
        Some(b'{') => matches!(tokens.next(), None | Some(b'"' | b'}')),
        Some(b'[') => matches!(tokens.next(), None | Some(b'{' | b'[' | b']' | b'"')),
        _ => false,
    }
}

/// JSON's white space, the separator of JSON text sequences, and the end mark of DOS.
pub fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n' | 0x1E | 0x1A)
}

/// Parses the value at the cursor from at most `limit` bytes, without consuming it.
pub fn parse(window: &mut Window<'_>, limit: usize) -> Result<(Value, usize), ParseError> {
    let mut wanted = 1;
    loop {
        window.fill(wanted);
        let data = window.data();
        let data = &data[..data.len().min(limit)];
        let parsed = json::parse_start(data);
        let may_go_on = match &parsed {
            Ok((_, size)) => *size == data.len() && data.last().is_some_and(u8::is_ascii_digit),
            Err(error) => error.fault == Fault::CutShort,
        };
        if !may_go_on || data.len() == limit || window.ended() {
            return parsed;
        }
        // One more read usually ends the record. After that, doubling keeps the retries linear.
        wanted = limit.min(if wanted == 1 { data.len() + 1 } else { data.len() * 2 });
    }
}

/// Whether parsing failed only because the value goes on past `limit`.
pub fn hit_size_limit(window: &mut Window<'_>, limit: usize, error: ParseError) -> bool {
    error.fault == Fault::CutShort && window.fill(limit + 1).len() > limit
}

/// Looks ahead until it is clear what the object is, or that it is too large for a record.
pub fn survey_large(window: &mut Window<'_>) -> ObjectSurvey {
    let mut size = SMALL_BYTES;
    loop {
        let survey = ObjectSurvey::of(window.head(size));
        let is_no_record =
            !survey.is_record && (survey.holds_records || survey.is_versioned && !survey.resembles_record);
        let is_whole = survey.end.is_some() || window.fill(size + 1).len() <= size;
        if is_whole || is_no_record || size == MAX_RECORD_BYTES {
            return survey;
        }
        size = MAX_RECORD_BYTES.min(size * 2);
    }
}
