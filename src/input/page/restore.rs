//! Undoes what saving a page does to a script. Any guess is safe, because it is accepted only if the digest matches.

use super::lines::{is_fence, is_no_break_space};
use crate::case::Script;

/// Bounds the search for a script that is both huge and altered in every way.
const MAX_TRIED_BYTES: usize = 1 << 30;

type Repair = (&'static str, fn(&str) -> String);

/// Tried in every combination, in this order.
const REPAIRS: [Repair; 11] = [
    ("code fences", without_fences),
    ("no-break spaces", |text| text.replace(is_no_break_space, " ")),
    ("invisible characters", |text| text.replace(['\u{200b}', '\u{feff}', '\u{ad}'], "")),
    ("curly quotes", |text| text.replace(['‘', '’'], "'").replace(['“', '”'], "\"")),
    ("trailing spaces", without_common_padding),
    ("trailing spaces", |text| map_lines(text, |line| line.trim_end_matches([' ', '\t']).to_owned())),
    ("indentation", without_common_indent),
    ("doubled line breaks", |text| text.trim_start_matches('\n').replace("\n\n", "\n")),
    ("tabs", |text| with_indent(text, "    ", "\t")),
    ("tabs", |text| with_indent(text, "        ", "\t")),
    ("tabs", |text| with_indent(text, "\t", "    ")),
];

pub struct Restored {
    pub source: String,
    pub repairs: Vec<&'static str>,
}

/// `text` is everything between the `Exit` line and the table.
pub fn script(text: &str, digest: &str) -> Option<Restored> {
    Search { digest, bytes_left: MAX_TRIED_BYTES }.run(text, &REPAIRS)
}

/// The script without the blank lines around it, and with the final newline that a page drops.
pub fn as_shown(text: &str) -> String {
    format!("{}\n", without_blank_edges(text))
}

struct Search<'a> {
    digest: &'a str,
    bytes_left: usize,
}

impl Search<'_> {
    fn run(&mut self, text: &str, repairs: &[Repair]) -> Option<Restored> {
        self.bytes_left = self.bytes_left.checked_sub(text.len())?;
        let Some(((name, repair), others)) = repairs.split_first() else { return self.confirm(text) };
        self.run(text, others).or_else(|| {
            let repaired = Some(repair(text)).filter(|repaired| repaired != text)?;
            let mut restored = self.run(&repaired, others)?;
            restored.repairs.push(name);
            Some(restored)
        })
    }

    /// A page does not show how a script began and ended, nor which line ends it had.
    fn confirm(&mut self, text: &str) -> Option<Restored> {
        let core = without_blank_edges(text);
        let edges = [("", "\n"), ("", ""), ("", "\n\n"), ("\n", "\n")];
        let sources = edges.into_iter().map(|(before, after)| [before, core, after].concat());
        let mut sources = sources.chain(std::iter::once_with(|| as_shown(text).replace('\n', "\r\n")));
        let source = sources.find(|source| {
            self.bytes_left = self.bytes_left.saturating_sub(source.len());
            Script::checked(source, self.digest).is_ok()
        })?;
        Some(Restored { source, repairs: Vec::new() })
    }
}

fn without_blank_edges(text: &str) -> &str {
    let Some(first) = text.find(|character: char| !character.is_whitespace()) else { return "" };
    let (start, last) = (text[..first].rfind('\n').map_or(0, |at| at + 1), text.trim_end().len());
    &text[start..text[last..].find('\n').map_or(text.len(), |at| last + at)]
}

fn map_lines(text: &str, change: impl Fn(&str) -> String) -> String {
    text.split_terminator('\n').map(|line| change(line) + "\n").collect()
}

fn without_fences(text: &str) -> String {
    let core = without_blank_edges(text);
    let opened = core.split_once('\n').filter(|(first, _)| is_fence(first)).map_or(core, |(_, rest)| rest);
    let closed = opened.rsplit_once('\n').filter(|(_, last)| is_fence(last)).map_or(opened, |(rest, _)| rest);
    if closed == core { text.to_owned() } else { format!("{closed}\n") }
}

/// Keeps the trailing spaces that the script really had.
fn without_common_padding(text: &str) -> String {
    let padding = |line: &str| line.len() - line.trim_end_matches([' ', '\t']).len();
    let common = text.lines().filter(|line| !line.is_empty()).map(padding).min().unwrap_or(0);
    map_lines(text, |line| line[..line.len() - common.min(padding(line))].to_owned())
}

fn without_common_indent(text: &str) -> String {
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let common = text.lines().filter(|line| !line.trim().is_empty()).map(indent).min().unwrap_or(0);
    map_lines(text, |line| line[common.min(indent(line))..].to_owned())
}

fn with_indent(text: &str, from: &str, to: &str) -> String {
    map_lines(text, |line| {
        let code = line.trim_start_matches(from);
        to.repeat((line.len() - code.len()) / from.len()) + code
    })
}
