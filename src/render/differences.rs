//! How a run differs from its recording, and the line at which two Pythons start to differ.

use super::document::{Block, Table, details, paragraph};
use super::line_diff::{self, MAX_DIFF_LINES};
use super::value_diff::ValueDiff;
use super::vocabulary::Vocabulary;
use super::wording::{name, sentence};
use crate::model::{Change, Difference, Reason, StageResult, Unit};
use crate::settings::Target;
use crate::text::count;

/// How many differences a finding shows without `-v`.
pub const MAX_DIFFERENCES: usize = 8;
/// A value with more characters than this is cut to the part that differs.
const MAX_VALUE_CHARS: usize = 96;
/// The same for a message, and how many of its lines are shown.
const MAX_MESSAGE_CHARS: usize = 400;
const MAX_MESSAGE_LINES: usize = 6;
/// Values that together have up to this many bytes share one line.
const MAX_INLINE_BYTES: usize = 60;

/// The differences that add something to the crash, and a line that counts the checks which the crash cut off.
pub fn significant(result: &StageResult) -> (Vec<&Difference>, Option<String>) {
    // After a crash every check is missing, and saying so of each would bury the cause.
    let is_cut_off = |one: &Difference| result.crash.is_some() && one.field == "check" && one.observed.is_none();
    let is_new = |one: &Difference| result.crash.is_some() && one.recorded.is_none();
    let repeats_crash = |one: &Difference| match (&one.check, one.field.as_str()) {
        (None, "passed") => result.crash.is_some() && one.observed.is_none(),
        (None, "exception") => result.differences.iter().any(|it| it.field == "uncaught") || is_new(one),
        (None, "uncaught") => is_new(one) && one.observed.as_ref().is_some_and(|text| !text.contains("\\n")),
        _ => false,
    };
    let differences = result.differences.iter().filter(|one| !repeats_crash(one));
    let (cut_off, rest): (Vec<_>, Vec<_>) = differences.partition(|one| is_cut_off(one));
    let noun = Vocabulary::of(result).choose("recorded check", "check");
    let is_news = !cut_off.is_empty() && result.target() != Target::Suite;
    (rest, is_news.then(|| format!("no result for {}", count(cut_off.len() as u64, noun))))
}

/// A block for each of the first `limit` differences.
pub fn blocks(result: &StageResult, limit: usize) -> Vec<Block> {
    let (differences, cut_off) = significant(result);
    // Where a check's value and its pass flag both changed, one line tells of both.
    let is_value_and_flag = |a: &&Difference, b: &&Difference| {
        a.check.is_some() && a.check == b.check && a.field == "actual" && flag_change(b).is_some()
    };
    let groups: Vec<_> = differences.chunk_by(is_value_and_flag).collect();
    let max_lines = if limit == usize::MAX { limit } else { MAX_DIFF_LINES };
    let shown = groups.iter().take(limit).map(|group| match messages(result, group[0]) {
        Some(messages) => message_block(result, group[0], &messages),
        None => output_diff(result, group[0], max_lines)
            .unwrap_or_else(|| block(result, group[0], group.get(1).copied().and_then(flag_change))),
    });
    let more =
        (groups.len() > limit).then(|| format!("and {}", count((groups.len() - limit) as u64, "more difference")));
    shown.chain(more.into_iter().chain(cut_off).map(paragraph)).collect()
}

/// What to call the two sides of a result's differences.
pub fn side_names(result: &StageResult) -> [String; 2] {
    match &result.reference {
        Some(reference) if *reference != result.interpreter => [name(reference), name(&result.interpreter)],
        Some(_) => ["at first", "then"].map(str::to_owned),
        None => [Vocabulary::of(result).choose("recorded", "snapshot"), "now"].map(str::to_owned),
    }
}

/// Whether the difference is in how a test ends.
pub fn is_test_outcome(result: &StageResult, difference: &Difference) -> bool {
    result.target() == Target::Suite && matches!(difference.field.as_str(), "actual" | "check")
}

/// The two sides as plain text, if they are messages. A value stays JSON, since its type matters.
pub fn messages(result: &StageResult, difference: &Difference) -> Option<[String; 2]> {
    let absent = match difference.field.as_str() {
        _ if is_test_outcome(result, difference) => "not collected",
        _ if result.reason == Some(Reason::Value) => "nothing",
        "uncaught" | "warnings" if difference.check.is_none() => "none",
        _ => return None,
    };
    let text = |side: &Option<String>| match side {
        Some(json) => serde_json::from_str(json).ok(),
        None => Some(absent.to_owned()),
    };
    Some([text(&difference.recorded)?, text(&difference.observed)?])
}

/// Each side's first line, and its lines from the first one that differs.
fn message_block(result: &StageResult, difference: &Difference, [before, now]: &[String; 2]) -> Block {
    let [before, now]: [Vec<&str>; 2] = [before, now].map(|text| text.split('\n').collect());
    let first_changed = before.iter().zip(&now).take_while(|(ours, theirs)| ours == theirs).count();
    let mut rows = Vec::new();
    for (side, (lines, others)) in side_names(result).into_iter().zip([(&before, &now), (&now, &before)]) {
        let mut label = format!("{side}:");
        let shown = (first_changed.max(1)..lines.len()).take(MAX_MESSAGE_LINES - 1);
        let mut next = 0;
        for index in [0].into_iter().chain(shown) {
            rows.extend((index > next).then(|| [String::new(), "…".to_owned()]));
            let other = others.get(index).filter(|_| index == first_changed).unwrap_or(&lines[index]);
            rows.push([std::mem::take(&mut label), ValueDiff::of(lines[index], other, MAX_MESSAGE_CHARS).text()]);
            next = index + 1;
        }
        rows.extend((next < lines.len()).then(|| [String::new(), "…".to_owned()]));
    }
    let table = Block::Table(Table { gap: 1, ..Table::new(rows) });
    if result.reason == Some(Reason::Value) {
        return details(format!("{}:", name(&difference.field)), [table]);
    }
    if is_test_outcome(result, difference) { table } else { details(format!("{}:", subject(difference)), [table]) }
}

/// A line diff, if the difference is in the text that one of the user's scripts printed or wrote.
pub fn output_diff(result: &StageResult, difference: &Difference, max_lines: usize) -> Option<Block> {
    if result.unit != Unit::Script {
        return None;
    }
    let state = match (difference.file(), &difference.recorded, &difference.observed) {
        (Some(_), None, _) => ", newly written",
        (Some(_), _, None) => ", no longer written",
        _ => "",
    };
    let ([before, now], diff) = (side_names(result), line_diff::of_output(difference, max_lines)?);
    Some(details(format!("{}{state} (- {before}, + {now}):", subject(difference)), [diff]))
}

/// What a difference is about: `check "ten dimes"`, `exit code`.
pub fn subject(difference: &Difference) -> String {
    match (difference.check.as_deref().map(name), difference.field.as_str()) {
        (Some(label), "actual" | "check") => format!("check \"{label}\""),
        (Some(label), field) => format!("check \"{label}\", {}", name(field)),
        (None, "exit_code") => "exit code".to_owned(),
        (None, "passed") => "overall passed".to_owned(),
        (None, "uncaught") => "uncaught exceptions".to_owned(),
        (None, "earlier_results") => "earlier result lines".to_owned(),
        (None, "sha256") => "SHA-256 of the source".to_owned(),
        (None, field) => difference.file().map_or_else(|| name(field), |path| format!("file {}", sentence(path))),
    }
}

fn flag_change(difference: &Difference) -> Option<&'static str> {
    match (difference.field.as_str(), difference.recorded.as_deref()?, difference.observed.as_deref()?) {
        _ if difference.recorded_copy.is_some() => None,
        ("passed", "false", "true") => Some(" (now passes)"),
        ("passed", "true", "false") => Some(" (now fails)"),
        _ => None,
    }
}

fn block(result: &StageResult, difference: &Difference, flag_change: Option<&str>) -> Block {
    let (subject, flag) = (subject(difference), flag_change.unwrap_or_default());
    let (recorded, observed) = (difference.recorded.as_deref(), difference.observed.as_deref());
    let [before, after] = side_names(result);
    let mut sides = match (difference.field.as_str(), difference.recorded_copy.as_deref()) {
        (_, Some(copy)) => {
            let now = differing_part(observed, if observed == recorded { Some(copy) } else { recorded });
            let stdout = ("recorded in stdout", differing_part(recorded, Some(copy)));
            vec![stdout, ("recorded in observations", differing_part(Some(copy), recorded)), ("now", now)]
        }
        ("check", _) if observed.is_none() => return paragraph(format!("{subject} is missing")),
        ("check", _) if recorded.is_none() => return paragraph(format!("{subject} is new")),
        ("sha256", _) => {
            let digest = |side: Option<&str>| name(side.unwrap_or_default().trim_matches('"'));
            vec![("stated", digest(recorded)), ("computed", digest(observed))]
        }
        _ => vec![(&*before, differing_part(recorded, observed)), (&*after, differing_part(observed, recorded))],
    };
    if sides.iter().map(|(_, value)| value.len()).sum::<usize>() <= MAX_INLINE_BYTES {
        let names_pythons = result.reference.as_ref().is_some_and(|reference| *reference != result.interpreter);
        let word = |(side, value): &(&str, String)| match names_pythons {
            true => format!("{value} on {side}"),
            false => format!("{side} {value}"),
        };
        let sides: Vec<String> = sides.iter().map(word).collect();
        return paragraph(format!("{subject}: {}{flag}", sides.join(", ")));
    }
    if difference.recorded_copy.is_none() && difference.field != "sha256" {
        sides.extend(carets(observed, recorded).map(|carets| ("", carets)));
    }
    let table = Table::new(sides.iter().map(|(side, value)| [*side, value]));
    details(format!("{subject}{flag}:"), [Block::Table(table)])
}

/// `value`, cut to the part in which it differs from `other` if it is long.
pub fn differing_part(value: Option<&str>, other: Option<&str>) -> String {
    let cut = |value| ValueDiff::of(value, other.unwrap_or_default(), MAX_VALUE_CHARS).text();
    value.map_or_else(|| "nothing".to_owned(), cut)
}

/// A line to go under the [`differing_part`] of `value`, if the difference is easy to miss.
fn carets(value: Option<&str>, other: Option<&str>) -> Option<String> {
    ValueDiff::of(value?, other?, MAX_VALUE_CHARS).carets()
}

/// The line at which two Pythons start to differ, and the value that each has there.
pub fn origin(change: &Change) -> Block {
    let Some(line) = change.line else {
        return Block::lines(change.unexplained.iter().map(|why| format!("line unknown: {}", sentence(why))));
    };
    let source = sentence(change.source.as_deref().unwrap_or_default().trim());
    let margin = format!("{} |", " ".repeat(line.to_string().len()));
    let test = change.check.as_deref().and_then(|id| id.split_once("::")).map(|(_, it)| format!(", from {}", name(it)));
    let file = change.file.as_deref().map(|file| format!("in {}:{line}{}", sentence(file), test.unwrap_or_default()));
    let mut lines: Vec<String> = file.into_iter().chain([format!("{line} | {source}")]).collect();
    // Carets line up only under ASCII, and add nothing under a whole line.
    if let Some(part) = change.expression.as_deref().filter(|part| source.is_ascii() && *part != source)
        && let [(at, _)] = source.match_indices(part).collect::<Vec<_>>()[..]
    {
        lines.push(format!("{margin} {}{}", " ".repeat(at), "^".repeat(part.len())));
    }
    let (good, bad) = (change.good_value.as_deref(), change.bad_value.as_deref());
    if good.is_none() {
        // This is a crash, and the finding's message has named the exception already.
        return Block::lines(lines);
    }
    let mut rows = Vec::new();
    for (python, value, other) in [(change.good.as_deref(), good, bad), (Some(change.bad.as_str()), bad, good)] {
        // An exception is not compared with a value, so that its start is not cut off.
        let is_exception = |text: &str| text.starts_with("raises ");
        let other = other.filter(|other| is_exception(other) == value.is_some_and(is_exception));
        rows.push([margin.clone(), format!("{}:", name(python.unwrap_or_default())), differing_part(value, other)]);
    }
    if bad.is_some_and(|value| value.len() > MAX_INLINE_BYTES / 2) {
        rows.extend(carets(bad, good).map(|carets| [margin, String::new(), carets]));
    }
    Block::List(vec![Block::lines(lines), Block::Table(Table { gap: 1, ..Table::new(rows) })])
}
