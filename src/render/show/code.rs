//! A stage's code, and how it changes from one stage to the next.

use std::fmt::{self, Write};
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use similar::{ChangeTag, DiffTag, TextDiff};

use crate::features::score::ParsedScript;
use crate::render::contrast::Contrast;
use crate::render::style::{DIM, GOOD};
use crate::render::wording::source_lines;
use crate::text::{count, printable};

const REMOVED: Style = AnsiColor::Red.on_default();
/// Lines that are shown before and after each change.
const CONTEXT: usize = 3;
/// Keeps the work in proportion for a record with thousands of stages.
const MOST_COMPARED_STAGES: usize = 8;
/// After this long, a diff of huge scripts settles for a longer answer.
const DIFF_TIME: Duration = Duration::from_secs(1);
/// In characters. Within a longer line the words that changed are not picked out.
const LONGEST_COMPARED_LINE: usize = 2000;

pub struct Code<'a> {
    source: &'a str,
    /// The part of the source that is under test, if it can be told from the checks around it.
    implementation: Option<String>,
}

impl<'a> Code<'a> {
    /// The stages are read together, since whatever differs between them is implementation.
    pub fn of_stages(sources: &[&'a str]) -> Vec<Self> {
        let scripts = Vec::from_iter(sources.iter().map(|source| ParsedScript::new(source)));
        let structures = Vec::from_iter(scripts.iter().map(|script| script.structure().ok()));
        let compared = Vec::from_iter(structures.iter().flatten().take(MOST_COMPARED_STAGES));
        let implementations =
            structures.iter().map(|structure| Some(structure.as_ref()?.implementation_text(&compared)));
        sources.iter().zip(implementations).map(|(source, implementation)| Self { source, implementation }).collect()
    }

    /// The implementation, or the whole script with its line numbers.
    pub fn write(&self, out: &mut String, is_whole: bool) -> fmt::Result {
        let lines = source_lines(self.source);
        if let Some(implementation) = self.implementation.as_ref().filter(|_| !is_whole) {
            let whole = count(lines.len() as u64, "line");
            writeln!(out, "  {DIM}The implementation; --full shows the script's {whole}:{DIM:#}")?;
            return implementation
                .lines()
                .try_for_each(|line| writeln!(out, "{}", format!("    {}", shown(line)).trim_end()));
        }
        let width = lines.len().to_string().len();
        (1..).zip(lines).try_for_each(|(number, line)| writeln!(out, "  {DIM}{number:width$} |{DIM:#} {}", shown(line)))
    }

    /// A diff of the implementations, or of the whole scripts if anything else changes too.
    pub fn write_changes(&self, out: &mut String, earlier: &Code, earlier_name: &str) -> fmt::Result {
        let whole = changed_lines(earlier.source, self.source);
        let parts = earlier.implementation.as_deref().zip(self.implementation.as_deref());
        let parts = parts.filter(|(old, new)| !whole.is_empty() && changed_lines(old, new) == whole);
        let (old, new) = parts.unwrap_or((earlier.source, self.source));
        let (old, new) = (source_lines(old), source_lines(new));
        if old == new {
            let but = if earlier.source == self.source { "" } else { ", apart from its line ends" };
            return writeln!(out, "  {DIM}The same script as {earlier_name}{but}.{DIM:#}");
        }
        writeln!(out, "  {DIM}Changes from {earlier_name}:{DIM:#}")?;
        let diff = TextDiff::configure().timeout(DIFF_TIME).diff_slices(&old, &new);
        for (index, hunk) in diff.grouped_ops(CONTEXT).iter().enumerate() {
            if index > 0 {
                writeln!(out, "    {DIM}…{DIM:#}")?;
            }
            for operation in hunk {
                let (before, after) = (&old[operation.old_range()], &new[operation.new_range()]);
                if operation.tag() == DiffTag::Equal {
                    before
                        .iter()
                        .try_for_each(|line| writeln!(out, "{}", format!("    {}", shown(line)).trim_end()))?;
                } else {
                    write_side(out, '-', REMOVED, before, after)?;
                    write_side(out, '+', GOOD, after, before)?;
                }
            }
        }
        Ok(())
    }
}

/// The lines that only one of two texts has, apart from empty ones.
fn changed_lines(old: &str, new: &str) -> Vec<(ChangeTag, String)> {
    let diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(old, new);
    let changes = diff.iter_all_changes().map(|change| (change.tag(), change.value().trim_end().to_owned()));
    changes.filter(|(tag, line)| *tag != ChangeTag::Equal && !line.is_empty()).collect()
}

/// Where lines replace as many others, the words that changed stand out.
fn write_side(out: &mut String, sign: char, style: Style, lines: &[&str], others: &[&str]) -> fmt::Result {
    for (index, line) in lines.iter().enumerate() {
        let is_comparable =
            |other: &&&str| lines.len() == others.len() && line.len().max(other.len()) < LONGEST_COMPARED_LINE;
        let text = others.get(index).filter(is_comparable).map_or_else(
            || shown(line),
            |other| {
                let contrast = Contrast::of(&shown(line), &shown(other), usize::MAX);
                contrast.marked(|part| format!("{0}{part}{0:#}{style}", style.invert()))
            },
        );
        writeln!(out, "  {style}{sign} {text}{style:#}")?;
    }
    Ok(())
}

fn shown(line: &str) -> String {
    printable(&line.replace('\t', "    ")).into_owned()
}
