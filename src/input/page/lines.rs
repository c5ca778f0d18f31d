//! Recognises the lines that give a page its structure.

use std::borrow::Cow;

const DIGEST_DIGITS: usize = 64;
pub const CASE_DIGEST: &str = "Case digest / ";

/// What is wrong with a page, and on which line.
pub type Flaw = (u64, String);

pub fn is_no_break_space(character: char) -> bool {
    matches!(character, '\u{a0}' | '\u{2007}' | '\u{202f}')
}

/// A line without what copying adds to it: odd spaces, padding, and Markdown's emphasis.
pub fn tidy(line: &str) -> Cow<'_, str> {
    let line = line.trim();
    let unmarked = line.trim_start_matches('#');
    let line = if unmarked.starts_with(' ') { unmarked.trim_start() } else { line };
    let line = line.strip_prefix("**").and_then(|inner| inner.strip_suffix("**")).unwrap_or(line);
    if line.is_ascii() { line.into() } else { line.replace(is_no_break_space, " ").into() }
}

pub fn is_fence(line: &str) -> bool {
    let line = line.trim();
    let is_language = |rest: &str| rest.trim_start_matches(['`', '~', ' ']).chars().all(char::is_alphanumeric);
    line.strip_prefix("```").or_else(|| line.strip_prefix("~~~")).is_some_and(is_language)
}

/// `FA-1 / Category / Open access`
pub struct Heading<'a> {
    pub id: &'a str,
    pub category: &'a str,
}

impl<'a> Heading<'a> {
    /// Strict enough that neither a site's breadcrumbs nor a division in a script starts a page.
    pub fn parse(line: &'a str) -> Option<Self> {
        let (id, rest) = line.split_once(" / ")?;
        let (category, tier) = rest.rsplit_once(" / ").unwrap_or((rest, ""));
        let all = |text: &str, test: fn(&u8) -> bool| !text.is_empty() && text.bytes().all(|byte| test(&byte));
        let (series, serial) = id.split_once('-').unwrap_or_default();
        let is_numbered = series.len() > 1 && all(series, u8::is_ascii_uppercase) && all(serial, u8::is_ascii_digit);
        let is_word = all(id, |byte| byte.is_ascii_alphanumeric() || b"-_.".contains(byte));
        let names_tier = tier.ends_with(" access") || tier.starts_with("Member");
        let is_heading = is_numbered && (series == "FA" || !tier.is_empty()) || is_word && names_tier;
        (is_heading && series != "SHA").then_some(Self { id, category: category.trim() })
    }
}

/// `2 / The unsuccessful fix`
pub fn section_number(line: &str) -> Option<u32> {
    line.split_once(" / ")?.0.parse().ok()
}

/// `Exit 1`
pub fn exit_code(line: &str) -> Option<i64> {
    line.strip_prefix("Exit ")?.trim_start().parse().ok()
}

/// Whether a numbered title stands above an `Exit` line anywhere in `text`.
pub fn has_section(text: &[u8]) -> bool {
    memchr::memmem::find_iter(text, b"\nExit ").any(|end| {
        let start = memchr::memrchr(b'\n', &text[..end]).map_or(0, |at| at + 1);
        section_number(&String::from_utf8_lossy(&text[start..end])).is_some()
    })
}

/// `SHA-256 / 0600e1…`
pub fn script_digest(line: &str) -> Option<&str> {
    as_digest(line.strip_prefix("SHA-256 / ")?)
}

pub fn case_digest(line: &str) -> Option<&str> {
    as_digest(line.strip_prefix(CASE_DIGEST)?)
}

fn as_digest(text: &str) -> Option<&str> {
    let digits = text.trim_matches([' ', '`']);
    (digits.len() == DIGEST_DIGITS && digits.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(digits)
}

/// Where a page's last line ends, if `line` starts with one.
pub fn end_of_case_digest(line: &[u8]) -> Option<usize> {
    let digits = line.strip_prefix(CASE_DIGEST.as_bytes())?.get(..DIGEST_DIGITS)?;
    digits.iter().all(u8::is_ascii_hexdigit).then_some(CASE_DIGEST.len() + DIGEST_DIGITS)
}
