//! The form of a text that varies from run to run. Only the parts that varied are left open.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex_lite::Regex;
use serde::{Deserialize, Serialize};
use similar::{Algorithm, DiffTag};

use super::difference::Difference;
use crate::text::abridge;

/// Stands for one word, number, time or UUID.
const ONE_WORD: &str = "⟨varies⟩";
const ANY_TEXT: &str = "⟨any text⟩";
/// Stands for any number of further lines like the one before it.
const MORE_LINES: &str = "⟨more such lines⟩";
const LINE_END: &str = "\\n";
/// In characters. A shorter number between underscores may be a part of a temporary name, and stays with its word.
const MIN_STAMP_LENGTH: usize = 9;
/// Up to this many words in one place, or forms of one text, are listed and not left open.
const MAX_CHOICES: usize = 4;
/// In characters. A longer pattern ends in its digest, and then matches only itself.
const MAX_LENGTH: usize = 10_000;
/// Aligning is quadratic at worst, so between the first and the last change of a longer text all is left open.
const MAX_ALIGNED_LINES: usize = 5000;

/// A date stays with its time of day, since the runs of one day never show that it varies too.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let date = r"(?:\d{4}[-/.]\d\d[-/.]\d\d|\d\d?[-/.]\d\d?[-/.]\d{2,4})[ T_]";
    let named_date = r"(?:[A-Z][a-z]{2},? )?(?:[A-Z][a-z]{2} +\d\d?(?:,? \d{4})?|\d\d? [A-Z][a-z]{2} \d{4}) ";
    let time = format!(r"(?:{date}|{named_date})?\d\d?:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d| [AP]M| 20\d\d\b)?");
    let others = [
        r"datetime\(\d[\d, ]*\d",
        r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}",
        r"-?\d+(?:\.\d+)?(?:e[+-]\d+)?\w*",
        r"(?:\w|\\u[0-9a-f]{4})+",
        r"\\.",
    ];
    let pattern = format!("{ONE_WORD}|{ANY_TEXT}|{MORE_LINES}|{time}|{}|(?s:.)", others.join("|"));
    Regex::new(&pattern).expect("it is a valid pattern")
});

/// One form that a varying value took.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Pattern {
    /// The check's label. Absent for the script as a whole.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
    /// What varies, named as in a difference.
    pub field: String,
    /// The value as JSON text, with `⟨varies⟩` for a word or number that varies, `⟨more such lines⟩` after a line that
    /// repeats, and `⟨any text⟩` for more.
    pub text: String,
    /// The words and items that only change places, and that every run had.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<String>,
}

impl Pattern {
    /// Stands for any text at all.
    pub const ANY_TEXT: &str = ANY_TEXT;

    /// The fewest patterns that cover `values`, which are the different values of one field.
    pub fn summarize(check: Option<&str>, field: &str, values: &BTreeSet<&str>) -> Vec<Self> {
        let mut values: Vec<Vec<&str>> = values.iter().map(|value| tokens(value)).collect();
        let mut forms = forms_of(&values);
        if forms.len() > MAX_CHOICES {
            values = without_repeats(&values);
            forms = forms_of(&values);
        }
        if forms.len() > MAX_CHOICES {
            forms = [(steady_lines(&values), Vec::new())].into();
        }
        let pattern = |(text, members): (String, Vec<String>)| Self {
            check: check.map(str::to_owned),
            field: field.to_owned(),
            text: abridge(&text, MAX_LENGTH),
            members,
        };
        forms.into_iter().map(pattern).collect()
    }

    /// Whether every value that fits `other` fits this pattern too.
    pub fn covers(&self, other: &Self) -> bool {
        let is_same_field = (&self.check, &self.field) == (&other.check, &other.field);
        is_same_field && (self == other || self.fits(&other.text, &other.members))
    }

    /// Whether it is about the same value as `difference`.
    pub fn describes(&self, difference: &Difference) -> bool {
        (&self.check, &self.field) == (&difference.check, &difference.field)
    }

    pub fn matches(&self, value: &str) -> bool {
        self.fits(value, &[])
    }

    fn fits(&self, text: &str, members: &[String]) -> bool {
        let (mut pattern, mut found) = (tokens(&self.text), tokens(text));
        drop_repeats(&mut pattern, &mut found);
        let Some(mut filling) = fill(&pattern, &found) else { return false };
        filling.extend(members.iter().map(String::as_str).chain(items(text)));
        let found = counts(filling);
        counts(self.members.iter().map(String::as_str)).iter().all(|(word, times)| found.get(word) >= Some(times))
    }
}

fn tokens(text: &str) -> Vec<&str> {
    let mut tokens: Vec<&str> = Vec::new();
    let mut start = 0;
    for token in TOKEN.find_iter(text) {
        // The pattern knows only ASCII letters, so the others are joined to their word here.
        let is_letters = |token: &str| token.chars().all(char::is_alphabetic);
        if is_letters(token.as_str()) && tokens.pop_if(|last| is_letters(last)).is_some() {
            tokens.push(&text[start..token.end()]);
        } else if let Some(parts) = around_stamp(token.as_str()) {
            tokens.extend(parts.into_iter().filter(|part| !part.is_empty()));
            start = token.end() - tokens.last().map_or(0, |last| last.len());
        } else {
            start = token.start();
            tokens.push(token.as_str());
        }
    }
    tokens
}

/// Splits a word such as `run_20270101_1200_ok` before and after its time or its id.
fn around_stamp(word: &str) -> Option<[&str; 3]> {
    let is_number = |part: &str| has_digit(part) && part.chars().all(|it| it.is_ascii_hexdigit() || "_.".contains(it));
    let parts = || word.split_inclusive('_');
    let start: usize = parts().take_while(|part| !is_number(part)).map(str::len).sum();
    let length: usize = parts().skip_while(|part| !is_number(part)).take_while(|it| is_number(it)).map(str::len).sum();
    let stamp = word[start..start + length].trim_end_matches('_');
    (stamp.len() >= MIN_STAMP_LENGTH).then(|| [&word[..start], stamp, &word[start + stamp.len()..]])
}

fn has_digit(word: &str) -> bool {
    word.contains(|letter: char| letter.is_ascii_digit())
}

/// The parts of a collection or of a list of lines that have several words, such as `'a': 1`.
fn items(text: &str) -> impl Iterator<Item = &str> {
    let parts = text.split(LINE_END).flat_map(|line| line.split([',', '{', '}', '[', ']', '(', ')']));
    let parts = parts.map(|part| part.trim_matches([' ', '"']));
    parts.filter(|part| tokens(part).into_iter().filter(|token| is_word(token)).count() > 1)
}

fn lines_of<'t, 'a>(tokens: &'t [&'a str]) -> impl Iterator<Item = &'t [&'a str]> {
    tokens.split_inclusive(|&token| token == LINE_END || token == "\"")
}

/// Lines that differ only in numbers, and of which the values have different amounts, become one line and a marker.
fn without_repeats<'a>(values: &[Vec<&'a str>]) -> Vec<Vec<&'a str>> {
    let kind = |line: &[&'a str]| -> Vec<&'a str> {
        line.iter().map(|&token| if has_digit(token) { ONE_WORD } else { token }).collect()
    };
    // For each kind: what all its lines share, and how many each value has.
    let mut kinds = BTreeMap::<Vec<&str>, (Vec<&str>, Vec<usize>)>::new();
    for (index, value) in values.iter().enumerate() {
        for line in lines_of(value).filter(|line| line.ends_with(&[LINE_END])) {
            let (shared, amounts) = kinds.entry(kind(line)).or_insert_with(|| (line.to_vec(), vec![0; values.len()]));
            for (shared, _) in shared.iter_mut().zip(line).filter(|(shared, token)| shared != token) {
                *shared = ONE_WORD;
            }
            amounts[index] += 1;
        }
    }
    kinds.retain(|_, (_, amounts)| amounts.iter().min() != amounts.iter().max() && amounts.iter().any(|&it| it > 1));
    let shortened = |value: &Vec<&'a str>| {
        let mut lines: Vec<Vec<&str>> = Vec::new();
        for line in lines_of(value) {
            let repeated = kinds.get(&kind(line)).map(|(shared, _)| [shared, &[MORE_LINES][..]].concat());
            if repeated.is_none() || repeated.as_ref() != lines.last() {
                lines.push(repeated.unwrap_or_else(|| line.to_vec()));
            }
        }
        lines.concat()
    };
    values.iter().map(shortened).collect()
}

/// Takes the markers of repeated lines out of `pattern`, and what they stand for out of `text`.
fn drop_repeats<'a>(pattern: &mut Vec<&'a str>, text: &mut Vec<&'a str>) {
    let before_markers =
        pattern.split_inclusive(|&it| it == MORE_LINES).filter_map(|it| it.strip_suffix(&[MORE_LINES]));
    let repeated: BTreeSet<Vec<&str>> = before_markers.filter_map(|it| Some(lines_of(it).last()?.to_vec())).collect();
    let (mut kept, mut last) = (Vec::new(), None);
    for line in lines_of(text) {
        let line = line.strip_prefix(&[MORE_LINES]).filter(|_| last.is_some()).unwrap_or(line);
        let kind = repeated.iter().position(|wanted| fill(wanted, line).is_some());
        if kind.is_none() || kind != last {
            kept.extend(line);
        }
        last = kind;
    }
    *text = kept;
    pattern.retain(|&token| token != MORE_LINES);
}

fn is_word(token: &str) -> bool {
    ![ANY_TEXT, MORE_LINES].contains(&token)
        && (!token.starts_with('\\') || token.len() > 2)
        && token.chars().any(char::is_alphanumeric)
}

fn counts<'a>(words: impl IntoIterator<Item = &'a str>) -> BTreeMap<&'a str, usize> {
    let mut counts = BTreeMap::new();
    for word in words {
        *counts.entry(word).or_default() += 1;
    }
    counts
}

fn forms_of(values: &[Vec<&str>]) -> BTreeSet<(String, Vec<String>)> {
    let mut by_shape = BTreeMap::<Vec<&str>, Vec<&[&str]>>::new();
    for value in values {
        let shape = value.iter().map(|&token| if is_word(token) { ONE_WORD } else { token });
        by_shape.entry(shape.collect()).or_default().push(value);
    }
    by_shape.values().flat_map(|alike| forms_of_one_shape(alike)).collect()
}

/// The text and the members of each form. The values differ only in words.
fn forms_of_one_shape(values: &[&[&str]]) -> BTreeSet<(String, Vec<String>)> {
    let choices_at = |at: usize| values.iter().map(|value| value[at]).collect::<BTreeSet<_>>();
    let varying: Vec<usize> = (0..values[0].len()).filter(|&at| choices_at(at).len() > 1).collect();
    let fillings: Vec<_> = values.iter().map(|value| counts(varying.iter().map(|&at| value[at]))).collect();
    let mut members = fillings[0].clone();
    members.retain(|word, times| fillings.iter().all(|filling| filling.get(word) == Some(times)));

    let is_open = |&at: &usize| {
        let choices = choices_at(at);
        choices.len() > MAX_CHOICES || choices.iter().any(|word| has_digit(word) || members.contains_key(word))
    };
    let open: BTreeSet<usize> = varying.into_iter().filter(is_open).collect();
    let mut members: Vec<String> = members.iter().flat_map(|(&word, &times)| vec![word.to_owned(); times]).collect();
    if !members.is_empty() {
        // A key must keep its value.
        let texts: Vec<String> = values.iter().map(|value| value.concat()).collect();
        let found: Vec<BTreeSet<&str>> = texts.iter().map(|text| items(text).collect()).collect();
        let moving = members.iter().cloned().collect::<BTreeSet<_>>();
        let moves = |item: &str| !item.contains('⟨') && tokens(item).iter().any(|&word| moving.contains(word));
        let steady = found[0].iter().filter(|item| moves(item) && found.iter().all(|items| items.contains(*item)));
        members.extend(steady.map(|&item| item.to_owned()));
    }
    let text = |value: &&[&str]| {
        value.iter().enumerate().map(|(at, &token)| if open.contains(&at) { ONE_WORD } else { token }).collect()
    };
    values.iter().map(|value| (text(value), members.clone())).collect()
}

/// For values of many shapes: the lines that all of them have, and the start and end that the other lines share.
fn steady_lines(values: &[Vec<&str>]) -> String {
    let lines: Vec<Vec<&[&str]>> = values.iter().map(|it| it.split_inclusive(|&it| it == LINE_END).collect()).collect();
    // For each line of the first value, where each value has it.
    let mut places: Vec<Vec<usize>> = vec![Vec::new(); lines[0].len()];
    for other in lines.iter().filter(|other| other.len().max(lines[0].len()) <= MAX_ALIGNED_LINES) {
        for step in similar::capture_diff_slices(Algorithm::Myers, &lines[0], other) {
            if let (DiffTag::Equal, ours, theirs) = step.as_tag_tuple() {
                for (ours, theirs) in ours.zip(theirs) {
                    places[ours].push(theirs);
                }
            }
        }
    }
    let ends: Vec<usize> = lines.iter().map(Vec::len).collect();
    let (mut text, mut starts) = (String::new(), vec![0; lines.len()]);
    for anchor in places.iter().filter(|found| found.len() == lines.len()).chain([&ends]) {
        let between: Vec<_> = (0..lines.len()).map(|value| &lines[value][starts[value]..anchor[value]]).collect();
        if between.iter().all(|block| block.len() == between[0].len()) {
            text.extend((0..between[0].len()).map(|at| shared_ends(between.iter().map(|it| it[at].to_vec()))));
        } else {
            text += &shared_ends(between.iter().map(|block| block.concat()));
        }
        text.extend(lines[0].get(anchor[0]).map(|line| line.concat()));
        starts = anchor.iter().map(|at| at + 1).collect();
    }
    text
}

fn shared_ends<'a>(texts: impl Iterator<Item = Vec<&'a str>>) -> String {
    let texts: Vec<_> = texts.collect();
    let (first, shortest) = (&texts[0], texts.iter().map(Vec::len).min().unwrap_or_default());
    let start = (0..shortest).take_while(|&at| texts.iter().all(|text| text[at] == first[at])).count();
    let is_shared = |&back: &usize| texts.iter().all(|text| text[text.len() - back] == first[first.len() - back]);
    let end = (1..=shortest - start).take_while(is_shared).count();
    // Python picks the quotes and escapes of a `repr` by its content, so those beside the open part vary with it.
    let is_quoting = |token: &str| ["'", r#"\""#, r"\\"].contains(&token);
    // Filler, such as the dots of a progress bar, is shared only as far as the shortest run happened to go.
    let middles: Vec<BTreeSet<_>> = texts.iter().map(|it| it[start..it.len() - end].iter().collect()).collect();
    let is_filler = |token: &str| 2 * middles.iter().filter(|middle| middle.contains(&token)).count() > texts.len();
    let is_loose = |token: &&&str| **token != LINE_END && (is_quoting(token) || is_filler(token));
    let start = start - first[..start].iter().rev().take_while(is_loose).count();
    let end = end - first[first.len() - end..].iter().take_while(is_loose).count();
    [&first[..start], &[ANY_TEXT], &first[first.len() - end..]].concat().concat()
}

/// The words of `text` that stand in the open places of `pattern`, if it fits.
fn fill<'a>(pattern: &[&str], text: &[&'a str]) -> Option<Vec<&'a str>> {
    let fits_at = |part: &[&str], at: usize| {
        let fits = |(&wanted, &found): (&&str, &&str)| wanted == found || wanted == ONE_WORD && is_word(found);
        text.len() >= at + part.len() && part.iter().zip(&text[at..]).all(fits)
    };
    let parts: Vec<&[&str]> = pattern.split(|&token| token == ANY_TEXT).collect();
    let (mut filling, mut next) = (Vec::new(), 0);
    for (index, part) in parts.iter().enumerate() {
        let latest = text.len().checked_sub(part.len())?;
        let from = if index + 1 == parts.len() { next.max(latest) } else { next };
        let at = (from..=if index == 0 { 0 } else { latest }).find(|&at| fits_at(part, at))?;
        filling.extend(part.iter().zip(&text[at..]).filter(|(wanted, _)| **wanted == ONE_WORD).map(|(_, &it)| it));
        next = at + part.len();
    }
    Some(filling)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn accepts<const N: usize>(seen: &[&str], later: [&str; N]) -> [bool; N] {
        let patterns = Pattern::summarize(None, "stdout", &seen.iter().copied().collect());
        assert!(seen.iter().all(|value| patterns.iter().any(|it| it.matches(value))), "{patterns:?}");
        later.map(|value| patterns.iter().any(|pattern| pattern.matches(value)))
    }

    #[test]
    fn a_time_is_left_open_with_its_date_and_nothing_beside_it() {
        let seen = ["at 2026-03-01 09:00:00,120 total 100", "at 2026-03-01 09:00:00,345 total 100"];
        let later = ["at 2027-11-30 17:45:59,001 total 100", "at 2026-03-01 09:00:00,120 total -5", "at  total 100"];
        assert_eq!(accepts(&seen, later), [true, false, false]);
        assert_eq!(
            accepts(&["Sun Mar  1 09:00:00 2026", "Sun Mar  1 09:00:01 2026"], ["Tue Nov 30 17:45:59 2027"]),
            [true]
        );
    }

    #[test]
    fn words_that_change_places_must_stay_the_same_words() {
        assert_eq!(
            accepts(&["{a, né, 3}", "{né, 3, a}"], ["{3, a, né}", "{3, a, nè}", "{a, né}"]),
            [true, false, false]
        );
    }

    #[test]
    fn a_few_words_in_one_place_are_listed() {
        assert_eq!(accepts(&["it is slow", "it is late"], ["it is late", "it is lost"]), [true, false]);
    }

    #[test]
    fn values_of_many_shapes_keep_their_steady_lines() {
        let seen: Vec<String> = (1..9).map(|n| format!(r"rows: {}!\ntotal 100\n{}\n", "x ".repeat(n), n * 7)).collect();
        let later = [r"rows: x y z!\ntotal 100\n3\n", r"rows: x !\ntotal 5\n7\n", r"cols: x !\ntotal 100\n7\n"];
        assert_eq!(accepts(&seen.iter().map(String::as_str).collect::<Vec<_>>(), later), [true, false, false]);
    }

    #[test]
    fn a_line_that_repeats_admits_no_other_line() {
        let text = |lines: &str| format!(r#""{lines}end 5\n""#);
        let seen: Vec<String> = (2..9).map(|n| text(&format!(r"retry {n} of 9\n").repeat(n))).collect();
        let later =
            [r"retry 1 of 9\n", &r"retry 4 of 9\n".repeat(50), r"retry 1 of 9\nlost\n", r"retry 1 of 8\n"].map(text);
        let seen: Vec<&str> = seen.iter().map(String::as_str).collect();
        assert_eq!(accepts(&seen, later.each_ref().map(String::as_str)), [true, true, false, false]);
    }

    #[test]
    fn the_quotes_around_open_text_may_change_with_it() {
        let seen: Vec<String> = (0..9).map(|n| format!(r"key b'\\x0{n}{}' ok", "-".repeat(n))).collect();
        let later = [r#"key b\"it's\" ok"#, r"key b'a' lost"];
        assert_eq!(accepts(&seen.iter().map(String::as_str).collect::<Vec<_>>(), later), [true, false]);
    }

    #[test]
    fn patterns_always_cover_the_values_that_they_were_made_from() {
        let (pieces, mut random) = (
            ["a", "é", "7", "-", " ", r"\n", r"a 7\n", ":", "12:00:01", ".", ",", "_123456789"],
            fastrand::Rng::with_seed(3),
        );
        for _ in 0..300 {
            let mut value = || (0..random.usize(..9)).filter_map(|_| random.choice(pieces)).collect::<String>();
            let values: Vec<String> = (0..7).map(|_| value()).collect();
            accepts(&values.iter().map(String::as_str).collect::<Vec<_>>(), []);
        }
    }
}
