//! The lines in which two texts differ.

use std::time::Duration;

use similar::{ChangeTag, DiffTag, TextDiff};

use super::document::Block;
use super::value_diff::ValueDiff;
use crate::case::json;
use crate::model::Difference;
use crate::text::{count, printable, shorten};

/// How many lines are shown before and after each change.
const CONTEXT_LINES: usize = 3;
/// After this long, the diff of two huge texts stops looking for the shortest answer.
pub const DIFF_TIMEOUT: Duration = Duration::from_secs(1);
/// In a longer line, the words that changed are not marked.
const MAX_COMPARED_LINE_BYTES: usize = 2000;
/// How many lines of one output's diff are shown without `-v`.
pub const MAX_DIFF_LINES: usize = 200;
/// A longer line of output is cut to the part that differs.
const MAX_OUTPUT_CHARS: usize = 400;

/// The lines of a [`Block::Diff`], each cut to about `width` characters.
pub fn hunks(old: &[&str], new: &[&str], width: usize) -> Vec<(ChangeTag, Vec<String>)> {
    let (diff, mut lines) = (TextDiff::configure().timeout(DIFF_TIMEOUT).diff_slices(old, new), Vec::new());
    for hunk in diff.grouped_ops(CONTEXT_LINES) {
        if !lines.is_empty() {
            lines.push((ChangeTag::Equal, vec!["…".to_owned()]));
        }
        for operation in hunk {
            let (before, after) = (&old[operation.old_range()], &new[operation.new_range()]);
            if operation.tag() == DiffTag::Equal {
                let context = |line: &&str| vec![shorten(shown(line).trim_end(), width).into_owned()];
                lines.extend(before.iter().map(|line| (ChangeTag::Equal, context(line))));
            } else {
                lines.extend(marked(before, after, width).map(|parts| (ChangeTag::Delete, parts)));
                lines.extend(marked(after, before, width).map(|parts| (ChangeTag::Insert, parts)));
            }
        }
    }
    lines
}

/// The diff of what a script printed or wrote. `None` if the difference is about something else.
pub fn of_output(difference: &Difference, max_lines: usize) -> Option<Block> {
    let is_stream = ["stdout", "stderr", "uncaught", "warnings"].contains(&&*difference.field);
    if difference.check.is_some() || !is_stream && difference.file().is_none() {
        return None;
    }
    let text = |side: &Option<String>| match side {
        Some(side) => Some(json::parse(side.as_bytes()).ok()?.as_text()?.to_display().into_owned()),
        None => Some(String::new()),
    };
    let (old, new) = (text(&difference.recorded)?, text(&difference.observed)?);
    let [mut old_lines, mut new_lines] = [&old, &new].map(|text| text.split_terminator('\n').collect::<Vec<_>>());
    if !old.is_empty() && !new.is_empty() && old.ends_with('\n') != new.ends_with('\n') {
        if old.ends_with('\n') { &mut new_lines } else { &mut old_lines }.push("(no line break at the end)");
    }
    let mut lines = hunks(&old_lines, &new_lines, MAX_OUTPUT_CHARS);
    if let more @ 1.. = lines.len().saturating_sub(max_lines) {
        lines.truncate(max_lines);
        lines.push((ChangeTag::Equal, vec![format!("… and {}, which -v shows", count(more as u64, "more line"))]));
    }
    (!lines.is_empty()).then_some(Block::Diff(lines))
}

/// Each line in parts. Where the lines replace as many others, the words that changed are parts of their own.
fn marked<'a>(lines: &'a [&str], others: &'a [&str], width: usize) -> impl Iterator<Item = Vec<String>> {
    lines.iter().enumerate().map(move |(index, line)| {
        let is_bounded = |other: &&&str| width < usize::MAX || line.len().max(other.len()) < MAX_COMPARED_LINE_BYTES;
        match others.get(index).filter(is_bounded) {
            Some(other) if lines.len() == others.len() => {
                ValueDiff::of(&shown(line), &shown(other), width).into_parts()
            }
            _ => vec![shorten(&shown(line), width).into_owned()],
        }
    })
}

pub fn shown(line: &str) -> String {
    printable(&line.replace('\t', "    ")).into_owned()
}
