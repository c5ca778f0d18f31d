//! A stage's code, and how it changes from one stage to the next.

use similar::{ChangeTag, TextDiff};

use crate::features::score::ParsedScript;
use crate::render::document::{Block, Style, paragraph};
use crate::render::line_diff::{DIFF_TIMEOUT, hunks, shown};
use crate::render::wording::source_lines;
use crate::text::count;

/// This bounds the work for a record with thousands of stages.
const MAX_COMPARED_STAGES: usize = 8;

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
        let lines = hunks(&old, &new, usize::MAX);
        Block::List(vec![paragraph(Style::Dim.text(format!("Changes from {earlier_name}:"))), Block::Diff(lines)])
    }
}

/// The lines that only one of two texts has, apart from empty ones.
fn changed_lines(old: &str, new: &str) -> Vec<(ChangeTag, String)> {
    let diff = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_lines(old, new);
    let changes = diff.iter_all_changes().map(|change| (change.tag(), change.value().trim_end().to_owned()));
    changes.filter(|(tag, line)| *tag != ChangeTag::Equal && !line.is_empty()).collect()
}
