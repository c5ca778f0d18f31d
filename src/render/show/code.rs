//! A stage's code, and how it changes from one stage to the next.

use std::time::Duration;

use similar::{ChangeTag, DiffTag, TextDiff};

use crate::features::score::ParsedScript;
use crate::render::document::{Block, Style, paragraph};
use crate::render::value_diff::ValueDiff;
use crate::render::wording::source_lines;
use crate::text::{count, printable};

/// How many lines are shown before and after each change.
const CONTEXT_LINES: usize = 3;
/// This bounds the work for a record with thousands of stages.
const MAX_COMPARED_STAGES: usize = 8;
/// After this long, the diff of two huge scripts stops looking for the shortest answer.
const DIFF_TIMEOUT: Duration = Duration::from_secs(1);
/// In a longer line, the words that changed are not marked.
const MAX_COMPARED_LINE_BYTES: usize = 2000;

pub struct Code<'a> {
    source: &'a str,
    /// The part of the source that is under test, if it can be told from the checks around it.
    implementation: Option<String>,
}

impl<'a> Code<'a> {
    /// The stages are read together, since whatever differs between them is implementation.
    pub fn of_stages(sources: &[&'a str]) -> Vec<Self> {
        let scripts: Vec<_> = sources.iter().map(|source| ParsedScript::new(source)).collect();
        let structures: Vec<_> = scripts.iter().map(|script| script.structure().ok()).collect();
        let compared: Vec<_> = structures.iter().flatten().take(MAX_COMPARED_STAGES).collect();
        let implementations =
            structures.iter().map(|structure| Some(structure.as_ref()?.implementation_text(&compared)));
        sources.iter().zip(implementations).map(|(source, implementation)| Self { source, implementation }).collect()
    }

    /// The implementation, or the whole script with its line numbers.
    pub fn block(&self, is_whole: bool) -> Block {
        let lines = source_lines(self.source);
        if let Some(implementation) = self.implementation.as_ref().filter(|_| !is_whole) {
            let caption =
                format!("The implementation; --full shows the script's {}:", count(lines.len() as u64, "line"));
            let code = Block::code(implementation.lines().map(|line| shown(line).trim_end().to_owned()));
            return Block::List(vec![paragraph(Style::Dim.text(caption)), code]);
        }
        let digits = lines.len().to_string().len();
        Block::lines(
            (1..).zip(lines).map(|(number, line)| Style::Dim.text(format!("{number:digits$} | ")) + shown(line)),
        )
    }

    /// A diff of the implementations, or of the whole scripts if anything else changes too.
    pub fn changes_from(&self, earlier: &Code, earlier_name: &str) -> Block {
        let whole = changed_lines(earlier.source, self.source);
        let parts = earlier.implementation.as_deref().zip(self.implementation.as_deref());
        let parts = parts.filter(|(old, new)| !whole.is_empty() && changed_lines(old, new) == whole);
        let (old, new) = parts.unwrap_or((earlier.source, self.source));
        let (old, new) = (source_lines(old), source_lines(new));
        if old == new {
            let but = if earlier.source == self.source { "" } else { ", apart from its line ends" };
            return paragraph(Style::Dim.text(format!("The same script as {earlier_name}{but}.")));
        }
        let (diff, mut lines) = (TextDiff::configure().timeout(DIFF_TIMEOUT).diff_slices(&old, &new), Vec::new());
        for hunk in diff.grouped_ops(CONTEXT_LINES) {
            if !lines.is_empty() {
                lines.push((ChangeTag::Equal, vec!["…".to_owned()]));
            }
            for operation in hunk {
                let (before, after) = (&old[operation.old_range()], &new[operation.new_range()]);
                if operation.tag() == DiffTag::Equal {
                    lines.extend(before.iter().map(|line| (ChangeTag::Equal, vec![shown(line).trim_end().to_owned()])));
                } else {
                    lines.extend(marked(before, after).map(|parts| (ChangeTag::Delete, parts)));
                    lines.extend(marked(after, before).map(|parts| (ChangeTag::Insert, parts)));
                }
            }
        }
        Block::List(vec![paragraph(Style::Dim.text(format!("Changes from {earlier_name}:"))), Block::Diff(lines)])
    }
}

/// The lines that only one of two texts has, apart from empty ones.
fn changed_lines(old: &str, new: &str) -> Vec<(ChangeTag, String)> {
    let diff = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_lines(old, new);
    let changes = diff.iter_all_changes().map(|change| (change.tag(), change.value().trim_end().to_owned()));
    changes.filter(|(tag, line)| *tag != ChangeTag::Equal && !line.is_empty()).collect()
}

/// Each line in parts. Where the lines replace as many others, the words that changed are parts of their own.
fn marked<'a>(lines: &'a [&str], others: &'a [&str]) -> impl Iterator<Item = Vec<String>> {
    lines.iter().enumerate().map(|(index, line)| match others.get(index) {
        Some(other) if lines.len() == others.len() && line.len().max(other.len()) < MAX_COMPARED_LINE_BYTES => {
            ValueDiff::of(&shown(line), &shown(other), usize::MAX).into_parts()
        }
        _ => vec![shown(line)],
    })
}

fn shown(line: &str) -> String {
    printable(&line.replace('\t', "    ")).into_owned()
}
