//! Shows where one value differs from another, also when the difference is tiny or cannot be seen.

use std::ops::Range;

use similar::{Algorithm, DiffTag, capture_diff_slices};
use unicode_normalization::UnicodeNormalization;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::text::printable;

/// How much of the equal part stays on each side of a cut, in characters.
const CONTEXT_CHARS: usize = 20;
/// A word of up to this many characters differs as a whole. A longer one is compared letter by letter.
const MAX_WORD_CHARS: usize = 24;
/// With more differing parts than this, the values are simply different.
const MAX_PARTS: usize = 8;

/// A value in printable parts. The other value has the first part too, lacks the second, and so on in turn.
#[derive(Debug, PartialEq, serde::Serialize)]
pub struct ValueDiff(Vec<String>);

impl ValueDiff {
    /// If either is longer than `width` characters, only the place where they start to differ is kept.
    pub fn of(value: &str, other: &str, width: usize) -> Self {
        let (value, other) = (excerpt(value, other, width), excerpt(other, value, width));
        // A CI command may span parts, so the text is made printable first.
        let (value, other) = (printable(&value), printable(&other));
        let (ours, theirs) = (words(&value), words(&other));
        let (mut parts, mut shown) = (Vec::new(), 0);
        for (here, there) in changes(&ours, &theirs) {
            let (part, counterpart) = (ours[here.clone()].concat(), theirs[there].concat());
            parts.push(ours[shown..here.start].concat());
            parts.push(if look_alike(&part, &counterpart) { escaped(&part) } else { part });
            shown = here.end;
        }
        parts.push(ours[shown..].concat());
        Self(parts)
    }

    /// Like [`Self::of`] for each of the first `max_lines` lines, with the line feeds kept.
    pub fn of_lines(value: &str, other: &str, width: usize, max_lines: usize) -> Self {
        let (mut parts, mut others) = (vec![String::new()], other.split('\n'));
        for (index, line) in value.split('\n').enumerate().take(max_lines + 1) {
            let line = if index < max_lines { line } else { "…" };
            let Self(mut more) = Self::of(line, others.next().unwrap_or_default(), width);
            // Both lists start and end with a part that is the same on both sides.
            more[0].insert_str(0, &(parts.pop().unwrap_or_default() + if index > 0 { "\n" } else { "" }));
            parts.extend(more);
        }
        Self(parts)
    }

    pub fn text(&self) -> String {
        self.0.concat()
    }

    pub fn into_parts(self) -> Vec<String> {
        self.0
    }

    /// Carets under the parts that differ, unless those make up much of the value.
    pub fn carets(&self) -> Option<String> {
        let mut line = String::new();
        let mut column = 0;
        for pair in self.0.chunks_exact(2) {
            let (start, width) = (column + pair[0].width(), pair[1].width());
            line += &" ".repeat(start.saturating_sub(line.len()));
            line += &"^".repeat(width.max(1));
            column = start + width;
        }
        (!line.is_empty() && 3 * line.matches('^').count() <= self.text().width()).then_some(line)
    }
}

/// The ranges in which two lists of words differ.
fn changes(ours: &[&str], theirs: &[&str]) -> Vec<(Range<usize>, Range<usize>)> {
    let operations = capture_diff_slices(Algorithm::Myers, ours, theirs);
    let changes = operations.iter().filter(|one| one.tag() != DiffTag::Equal);
    let changes: Vec<_> = changes.map(|one| (one.old_range(), one.new_range())).collect();
    match &changes[..] {
        [first, .., last] if changes.len() > MAX_PARTS => vec![(first.0.start..last.0.end, first.1.start..last.1.end)],
        _ => changes,
    }
}

/// Splits text into short words and single other characters. An accent stays with its letter.
fn words(text: &str) -> Vec<&str> {
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_' || c == '.' || is_zero_width(c);
    let (mut words, mut rest) = (Vec::new(), text);
    while let Some(first) = rest.chars().next() {
        let length = rest.find(|c| !is_in_word(c)).unwrap_or(rest.len()).max(first.len_utf8());
        let word;
        (word, rest) = rest.split_at(length);
        if word.chars().filter(|&c| !is_zero_width(c)).nth(MAX_WORD_CHARS).is_none() {
            words.push(word);
            continue;
        }
        let starts = word.char_indices().filter(|&(at, c)| at == 0 || !is_zero_width(c)).map(|(at, _)| at);
        let bounds: Vec<usize> = starts.chain([word.len()]).collect();
        words.extend(bounds.windows(2).map(|pair| &word[pair[0]..pair[1]]));
    }
    words
}

/// Whether it takes no column of its own, as an accent or a joiner does.
fn is_zero_width(c: char) -> bool {
    c.width() == Some(0)
}

/// Whether a reader could take one for the other: the same letters in another normal form, another
/// kind of space or an invisible character, or a Greek or Cyrillic letter in place of a Latin one.
fn look_alike(a: &str, b: &str) -> bool {
    let seen = |text: &str| text.nfkc().filter(|&c| !is_zero_width(c)).collect::<Vec<_>>();
    let passes_for = |a: char, b: char| a.is_ascii_alphabetic() && ('\u{370}'..='\u{4ff}').contains(&b);
    let (a, b) = (seen(a), seen(b));
    a.len() == b.len() && a.into_iter().zip(b).all(|(a, b)| a == b || passes_for(a, b) || passes_for(b, a))
}

/// Writes every character outside ASCII as an escape that Python reads.
fn escaped(text: &str) -> String {
    let spell = |c: char| match u32::from(c) {
        ..0x80 => c.to_string(),
        code @ ..0x1_0000 => format!("\\u{code:04x}"),
        code => format!("\\U{code:08x}"),
    };
    text.chars().map(spell).collect()
}

/// `value` if it and `other` fit in `width` characters, and otherwise the part around their first difference.
fn excerpt(value: &str, other: &str, width: usize) -> String {
    if value.chars().nth(width).is_none() && other.chars().nth(width).is_none() {
        return value.to_owned();
    }
    let same = |(a, b): &(char, char)| a == b;
    let length = value.chars().count();
    let prefix = value.chars().zip(other.chars()).take_while(same).count();
    let room = length.min(other.chars().count()) - prefix;
    let suffix = value.chars().rev().zip(other.chars().rev()).take(room).take_while(same).count();
    let start = prefix.saturating_sub(CONTEXT_CHARS);
    let end = (length - suffix.saturating_sub(CONTEXT_CHARS)).min(start + width);
    let part: String = value.chars().skip(start).take(end - start).collect();
    format!("{}{part}{}", if start > 0 { "…" } else { "" }, if end < length { "…" } else { "" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_value_is_cut_to_the_part_that_differs() {
        let around = |middle| format!("{}{middle}{}", "é".repeat(5000), "z".repeat(5000));
        let expected = format!("…{}OLD{}…", "é".repeat(20), "z".repeat(20));
        assert_eq!(excerpt(&around("OLD"), &around("new!"), 96), expected);
        assert_eq!(excerpt("[1, 2]", "[1, 3]", 96), "[1, 2]");
    }

    #[test]
    fn a_value_that_only_grew_shows_its_end() {
        let (short, long) = ("a".repeat(200), "a".repeat(203));
        assert_eq!(excerpt(&short, &long, 96), format!("…{}", "a".repeat(20)));
        assert_eq!(excerpt(&long, &short, 96), format!("…{}", "a".repeat(23)));
        assert_eq!(excerpt("", &long, 96), "");
    }

    #[test]
    fn only_the_wrong_digits_of_a_long_number_are_marked() {
        let number = |a, b| format!("{}{a}{}{b}", "1234567890".repeat(20), "7".repeat(198));
        let ValueDiff(parts) = ValueDiff::of(&number(5, 1), &number(6, 2), 1000);
        assert_eq!(parts, ["1234567890".repeat(20), "5".into(), "7".repeat(198), "1".into(), String::new()]);
        let cut = ValueDiff::of(&number(5, 1), &number(6, 1), 96);
        assert_eq!(cut.carets().unwrap().find('^'), Some(1 + CONTEXT_CHARS));
        assert_eq!(ValueDiff::of("[true, 1]", "[false, 1]", 96).0, ["[", "true", ", 1]"]);
    }

    #[test]
    fn what_looks_the_same_is_spelled_out_and_nothing_else_is() {
        let both = |a, b| [ValueDiff::of(a, b, 96).text(), ValueDiff::of(b, a, 96).text()];
        assert_eq!(both("é: caf\u{e9}", "é: cafe\u{301}"), [r"é: caf\u00e9", r"é: cafe\u0301"]);
        assert_eq!(both("1 000", "1\u{202f}000"), ["1 000", r"1\u202f000"]);
        assert_eq!(both("pay", "p\u{430}y"), ["pay", r"p\u0430y"]);
        assert_eq!(both("ab", "a\u{200d}b"), ["ab", r"a\u200db"]);
        assert_eq!(both("café 日本", "cafè 日付"), ["café 日本", "cafè 日付"]);
    }
}
