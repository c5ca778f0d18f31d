//! Text for people: counts, and untrusted strings made harmless.

use std::borrow::Cow;
use std::fmt::Write;
use std::io;
use std::sync::LazyLock;

use regex_lite::Regex;
use sha2::{Digest, Sha256};

/// Makes untrusted text safe to show on one line of a terminal or a CI log.
///
/// Characters that move the cursor or reorder text become visible escapes. So does one character
/// of a CI command: runners obey `##[` and `##vso[` anywhere in a line, and `::` after any indent.
pub fn printable(text: &str) -> Cow<'_, str> {
    let command_at = text.trim_start().starts_with("::").then(|| text.len() - text.trim_start().len());
    if command_at.is_none() && !text.contains("##") && !text.chars().any(is_invisible) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::with_capacity(text.len() + 8);
    for (at, c) in text.char_indices() {
        let opens_command = Some(at) == command_at || (c == '[' && ends_with_command_prefix(&text[..at]));
        if opens_command || is_invisible(c) {
            push_escape(&mut safe, c);
        } else {
            safe.push(c);
        }
    }
    Cow::Owned(safe)
}

/// Like [`printable`] for text that goes into a document: line feeds and tabs stay.
pub fn printable_block(text: &str) -> Cow<'_, str> {
    let needs_escape = |c| is_invisible(c) && c != '\n' && c != '\t';
    if !text.chars().any(needs_escape) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if needs_escape(c) { push_escape(&mut safe, c) } else { safe.push(c) }
    }
    Cow::Owned(safe)
}

/// Escapes the CI commands in a stream of text, wherever the stream is split into pieces.
#[derive(Default)]
pub struct CiCommandEscaper {
    /// The current line without its indent. Of a long line only the end is kept.
    line: String,
}

impl CiCommandEscaper {
    const KEPT_BYTES: usize = 32;

    pub fn escape(&mut self, piece: &str) -> String {
        let mut safe = String::with_capacity(piece.len());
        for c in piece.chars() {
            if c == ':' && self.line == ":" || c == '[' && ends_with_command_prefix(&self.line) {
                push_escape(&mut safe, c);
            } else {
                safe.push(c);
            }
            if c == '\n' {
                self.line.clear();
            } else if !(self.line.is_empty() && c.is_whitespace()) {
                self.line.push(c);
                self.line.drain(..self.line.floor_char_boundary(self.line.len().saturating_sub(Self::KEPT_BYTES)));
            }
        }
        safe
    }
}

/// A stream of JSON that is made printable on its way, without changing what it means.
pub struct SafeJson<'a> {
    out: &'a mut dyn io::Write,
    /// A CI command may span two writes but never two lines.
    line: Vec<u8>,
}

impl<'a> SafeJson<'a> {
    /// Passes on what `write` writes, and ends it with a line feed if it has none.
    pub fn write(
        out: &'a mut dyn io::Write,
        write: impl FnOnce(&mut dyn io::Write) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let mut safe = Self { out, line: Vec::new() };
        write(&mut safe)?;
        if !safe.line.is_empty() {
            io::Write::write_all(&mut safe, b"\n")?;
        }
        Ok(safe.out.flush()?)
    }
}

impl io::Write for SafeJson<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let whole = memchr::memrchr(b'\n', bytes).map_or(0, |last| last + 1);
        if whole > 0 {
            self.line.extend_from_slice(&bytes[..whole]);
            self.out.write_all(printable_json(str::from_utf8(&self.line).map_err(io::Error::other)?).as_bytes())?;
            self.line.clear();
        }
        self.line.extend_from_slice(&bytes[whole..]);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

fn printable_json(json: &str) -> Cow<'_, str> {
    let needs_escape = |c| is_invisible(c) && c != '\n';
    // Whole archives pass through here, and a test without an early exit is vectorised.
    let is_plain = |bytes: &[u8]| bytes.iter().fold(true, |plain, byte| plain & (b' '..=b'~').contains(byte));
    let chunk_needs_escape = |(index, bytes): (usize, &[u8])| {
        let start = json.floor_char_boundary(index * 64);
        !is_plain(bytes) && json[start..].chars().take(65).any(needs_escape)
    };
    if !json.contains("##") && !json.as_bytes().chunks(64).enumerate().any(chunk_needs_escape) {
        return Cow::Borrowed(json);
    }
    let mut safe = String::with_capacity(json.len() + 8);
    for c in json.chars() {
        if needs_escape(c) || (c == '[' && ends_with_command_prefix(&safe)) {
            safe += &format!("\\u{:04x}", u32::from(c));
        } else {
            safe.push(c);
        }
    }
    Cow::Owned(safe)
}

fn ends_with_command_prefix(text: &str) -> bool {
    ["##", "##vso", "##teamcity"].iter().any(|prefix| text.ends_with(prefix))
}

/// Controls, direction marks, line separators and the two characters that XML forbids.
fn is_invisible(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}'
            | '\u{2066}'..='\u{2069}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// Spells a character as Python would.
fn push_escape(out: &mut String, c: char) {
    // Writing to a String cannot fail.
    let _ = match c {
        '\n' => out.write_str("\\n"),
        '\r' => out.write_str("\\r"),
        '\t' => out.write_str("\\t"),
        '\0'..='\u{ff}' => write!(out, "\\x{:02x}", u32::from(c)),
        _ => write!(out, "\\u{:04x}", u32::from(c)),
    };
}

/// The first `limit` characters, with `…` in place of the rest.
pub fn shorten(text: &str, limit: usize) -> Cow<'_, str> {
    match text.char_indices().nth(limit) {
        Some((end, _)) => Cow::Owned(format!("{}…", &text[..end])),
        None => Cow::Borrowed(text),
    }
}

/// Like [`shorten`], but a text that is cut ends in its digest, so that two texts stay different.
pub fn abridge(text: &str, limit: usize) -> String {
    match shorten(text, limit) {
        Cow::Borrowed(whole) => whole.to_owned(),
        Cow::Owned(start) => format!("{start} sha256:{}", hex::encode(Sha256::digest(text))),
    }
}

/// Drops the digits of each address in a default `repr`, since they change from run to run.
///
/// An address has at least six digits and stands between angle brackets. In `bad record at 0x7f0` the number is data.
pub fn without_addresses(text: &str) -> String {
    static ADDRESS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"( at 0x)[0-9a-f]{6,16}\b|( id=')\d{8,}").expect("it is a valid pattern"));
    let in_line = |line: &str| match (line.find('<'), line.rfind('>')) {
        (Some(start), Some(end)) if start < end => {
            [&line[..start], &ADDRESS.replace_all(&line[start..end], "$1$2"), &line[end..]].concat()
        }
        _ => line.to_owned(),
    };
    text.split_inclusive('\n').map(in_line).collect()
}

/// A number with thousands separators: "1,200".
pub fn number(n: u64) -> String {
    let digits = n.to_string();
    let mut grouped = String::with_capacity(digits.len() + 6);
    for (at, digit) in digits.char_indices() {
        if at > 0 && (digits.len() - at).is_multiple_of(3) {
            grouped.push(',');
        }
        grouped.push(digit);
    }
    grouped
}

/// A number and its noun, which must have a regular plural: "1 case", "1,200 cases", "2 entries".
pub fn count(n: u64, noun: &str) -> String {
    let before_y = noun.strip_suffix('y').filter(|stem| !stem.ends_with(['a', 'e', 'o', 'u']));
    match (n, before_y) {
        (1, _) => format!("1 {noun}"),
        (_, Some(stem)) => format!("{} {stem}ies", number(n)),
        (_, None) => format!("{} {noun}s", number(n)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinary_text_is_left_alone() {
        for text in ["", "naïve 日本語 🙂", "a[::2]", "## heading", "C:\\path"] {
            assert_eq!(printable(text), text);
        }
    }

    #[test]
    fn controls_and_direction_marks_become_visible() {
        assert_eq!(printable("a\x1b[2J\r\n\u{9b}\u{202e}"), r"a\x1b[2J\r\n\x9b\u202e");
        assert_eq!(printable_block("a\n\tb\r\0\u{ffff}"), "a\n\tb\\r\\x00\\uffff");
    }

    #[test]
    fn ci_commands_are_disarmed() {
        assert_eq!(printable("  ::error::x"), r"  \x3a:error::x");
        assert_eq!(printable("a ###[error] ##vso[task]"), r"a ###\x5berror] ##vso\x5btask]");
    }

    #[test]
    fn ci_commands_are_disarmed_wherever_a_stream_is_split() {
        let stream = "a[::2]\n \t::error::x\nsome text that is longer than what is kept ##teamcity[a] ##[b]";
        for split in 0..=stream.len() {
            let mut escaper = CiCommandEscaper::default();
            assert_eq!(
                escaper.escape(&stream[..split]) + &escaper.escape(&stream[split..]),
                "a[::2]\n \t:\\x3aerror::x\nsome text that is longer than what is kept ##teamcity\\x5ba] ##\\x5bb]"
            );
        }
    }

    #[test]
    fn printable_json_means_the_same() {
        let text = "###[error] \u{9b}2J \u{202e} \\##[";
        let json = printable_json(&serde_json::to_string(text).unwrap()).into_owned();
        assert!(json.is_ascii() && !json.contains("##["), "{json}");
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
    }

    #[test]
    fn counts_agree_with_their_nouns() {
        assert_eq!(count(1, "case"), "1 case");
        assert_eq!(count(0, "key"), "0 keys");
        assert_eq!(count(1_200_000, "entry"), "1,200,000 entries");
    }

    #[test]
    fn shortening_counts_characters() {
        assert_eq!(shorten("ééé", 3), "ééé");
        assert_eq!(shorten("éééé", 3), "ééé…");
    }
}
