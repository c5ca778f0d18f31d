//! Finds the `--ignore` patterns that would make two runs of a script agree.

use std::collections::BTreeSet;

use regex_lite::{Regex, escape};

use crate::case::{Mask, json};
use crate::model::Difference;

/// Text that commonly varies, from the most specific form to the least.
const FORMS: [&str; 10] = [
    r"\d{4}-\d\d-\d\d[ T_]\d\d[:-]\d\d[:-]\d\d([.,]\d+)?",
    r"\w{3} \w{3} [ \d]\d \d\d:\d\d:\d\d \d{4}",
    r"\d{8}[-_T]?\d{6}",
    r"\d\d?:\d\d:\d\d([.,]\d+)?",
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
    r"0x[0-9a-f]{6,}",
    r"\d[\d.]*(e-\d+)? ?(ns|us|µs|ms|s|secs?|seconds?)\b",
    r"[0-9a-f]{32,}",
    r"\d{10,}(\.\d+)?",
    r"tmp[a-z0-9_]{8}",
];
/// How many characters before a varying word tell it from the others.
const CONTEXT: usize = 20;
const MAX_PATTERNS: usize = 8;

/// Empty if what varies has no such form.
pub fn patterns(varied: &[Difference]) -> Vec<String> {
    let forms: Vec<Regex> = FORMS.iter().map(|form| Regex::new(form).expect("it is a valid pattern")).collect();
    let text =
        |side: &Option<String>| Some(json::parse(side.as_ref()?.as_bytes()).ok()?.as_text()?.to_display().into_owned());
    let only_in = |is_absent: fn(&Difference) -> bool| varied.iter().filter(move |one| is_absent(one));
    let old_paths = only_in(|one| one.observed.is_none()).filter_map(Difference::file);
    let new_paths = only_in(|one| one.recorded.is_none()).filter_map(Difference::file);
    let mut texts: Vec<_> = old_paths.zip(new_paths).map(|(old, new)| (old.to_owned(), new.to_owned())).collect();
    let mut whole_files = BTreeSet::new();
    for one in varied.iter().filter(|one| one.check.is_none() && one.recorded.is_some() && one.observed.is_some()) {
        match text(&one.recorded).zip(text(&one.observed)) {
            Some(pair) => texts.push(pair),
            None => whole_files.extend(one.file().map(|path| format!("^{}$", escape(path)))),
        }
    }

    let mut mask = Mask::default();
    for (old, new) in texts.iter().flat_map(|(old, new)| old.lines().zip(new.lines())).filter(|(old, new)| old != new) {
        while let (old, new) = (mask.line(old), mask.line(new))
            && old != new
        {
            let matches = |form: &Regex, line: &str| -> Vec<String> {
                form.find_iter(line).map(|found| found.as_str().to_owned()).collect()
            };
            // A form that also matches steady text of the line would hide more than it has to.
            let varies = |form: &&Regex| {
                let (old, new) = (matches(form, &old), matches(form, &new));
                !old.is_empty() && old.len() == new.len() && old.iter().zip(&new).all(|(old, new)| old != new)
            };
            match forms.iter().find(varies).cloned().or_else(|| after_its_label(&old, &new)) {
                Some(pattern) if mask.ignored.len() < MAX_PATTERNS => mask.ignored.push(pattern),
                _ => return Vec::new(),
            }
        }
    }
    mask.ignored.iter().map(|pattern| pattern.as_str().to_owned()).chain(whole_files).take(MAX_PATTERNS).collect()
}

/// A pattern for the first number or code that differs, with the text before it.
fn after_its_label(old: &str, new: &str) -> Option<Regex> {
    let is_in_word = |letter: char| letter.is_ascii_alphanumeric() || "._-".contains(letter);
    let same: usize = old.chars().zip(new.chars()).take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum();
    let before = old[..same].trim_end_matches(is_in_word);
    let words = [old, new].map(|line| line[before.len()..].split(|it| !is_in_word(it)).next().unwrap_or_default());
    if !words.iter().all(|word| word.contains(|letter: char| letter.is_ascii_digit())) {
        return None;
    }
    let form = if words.iter().all(|word| word.parse::<f64>().is_ok()) { r"[\d.e-]+" } else { r"[\w.-]+" };
    let label = &before[before.char_indices().rev().nth(CONTEXT - 1).map_or(0, |(at, _)| at)..];
    // Numbers in the label are results, which must stay in sight.
    let label = label.rsplit(|letter: char| letter.is_ascii_digit() || letter == '>').next().unwrap_or_default();
    let anchor = if label.len() == before.len() { "^" } else { "" };
    let is_telling = !anchor.is_empty() || label.contains(char::is_alphabetic);
    Regex::new(&format!("{anchor}{}{form}", escape(label))).ok().filter(|_| is_telling)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::case::Value;

    fn suggested(old: &str, new: &str) -> Vec<String> {
        patterns(&[Difference::new(None, "stdout", Some(&Value::text(old)), Some(&Value::text(new)))])
    }

    #[test]
    fn a_pattern_covers_what_varies_and_no_more() {
        assert_eq!(suggested("5 rows in 0.12 s\n", "5 rows in 0.13 s\n"), [FORMS[6]]);
        assert_eq!(suggested("2027-01-01 10:00:00,123 up", "2027-01-01 10:00:01,004 up"), [FORMS[0]]);
        assert_eq!(suggested("5 rows, pid=12", "5 rows, pid=345"), [r" rows, pid=[\d.e-]+"]);
        assert_eq!(suggested("waited 5 s of 0.1 s", "waited 5 s of 0.2 s"), [r" s of [\d.e-]+"]);
        assert!(suggested("heads", "tails").is_empty());
    }
}
