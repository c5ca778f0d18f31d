//! The comparison for people: the same lines, in a terminal or in Markdown.

use std::io::Write;

use anyhow::Result;

use crate::exit::Exit;
use crate::python::PackageChange;
use crate::render::console::Verbosity;
use crate::render::markdown::{MAX_BYTES, pre};
use crate::render::style::{BAD, BOLD, DIM, GOOD};
use crate::render::wording::{self, name, sentence};
use crate::store::{Comparison, OnPython, Pair, Shift, Status};
use crate::text::number;

/// Worst first, each with its word in the summary and its heading.
const SECTIONS: [(Shift, &str, &str); 7] = [
    (Shift::New, "new", "New findings"),
    (Shift::Changed, "changed", "Changed findings"),
    (Shift::Added, "added", "Added stages"),
    (Shift::Fixed, "fixed", "Fixed findings"),
    (Shift::Removed, "removed", "Removed stages"),
    (Shift::Replaced, "replaced", "Replaced scripts with the same outcome"),
    (Shift::Unselected, "unselected", "Stages that only one run selected"),
];
/// Without `--verbose`: how many entries a section has.
const MOST_ENTRIES: usize = 50;
/// Each section gets an equal part of what GitHub shows, and one part is left for the rest.
const SECTION_BYTES: usize = MAX_BYTES / (SECTIONS.len() + 1);

pub fn terminal(out: &mut dyn Write, comparison: &Comparison, verbosity: Verbosity) -> Result<()> {
    let limit = if verbosity == Verbosity::Verbose { usize::MAX } else { MOST_ENTRIES };
    if verbosity != Verbosity::Quiet {
        for (heading, pairs) in sections(comparison) {
            writeln!(out, "{BOLD}{heading}{BOLD:#}\n")?;
            for pair in pairs.iter().take(limit) {
                entry(pair).iter().try_for_each(|line| writeln!(out, "  {line}"))?;
            }
            if pairs.len() > limit {
                writeln!(out, "  -v lists {} more", number((pairs.len() - limit) as u64))?;
            }
            writeln!(out)?;
        }
        facts(comparison).iter().try_for_each(|(label, text)| writeln!(out, "{DIM}{label:8}{DIM:#}  {text}"))?;
        writeln!(out)?;
    }
    let style = if comparison.exit() == Exit::Success { GOOD.bold() } else { BAD };
    Ok(writeln!(out, "{style}{}{style:#}  {}", status(comparison), totals(comparison))?)
}

pub fn markdown(out: &mut dyn Write, comparison: &Comparison) -> Result<()> {
    write!(out, "## failmap compare: {}\n\n{}\n\n", status(comparison), totals(comparison))?;
    let facts = facts(comparison).into_iter().take(MOST_ENTRIES).map(|(label, text)| format!("{label:8}  {text}"));
    out.write_all(pre(facts).as_bytes())?;
    for (heading, pairs) in sections(comparison) {
        let mut bytes = 0;
        let shown = Vec::from_iter(pairs.iter().take(MOST_ENTRIES).map(|pair| entry(pair)).take_while(|lines| {
            bytes += pre(lines.iter().cloned()).len();
            bytes <= SECTION_BYTES
        }));
        let left = (pairs.len() - shown.len()) as u64;
        let rest = (left > 0).then(|| format!("and {} more, which the JSON format lists", number(left)));
        write!(out, "### {heading}\n\n{}", pre(shown.into_iter().flatten().chain(rest)))?;
    }
    Ok(())
}

/// Those that are not empty. What fails the comparison comes first in each.
fn sections<'a>(comparison: &'a Comparison) -> impl Iterator<Item = (String, Vec<&'a Pair<'a>>)> {
    SECTIONS.iter().filter_map(|&(shift, _, heading)| {
        let mut pairs: Vec<&Pair> = comparison.with(shift).collect();
        pairs.sort_by_key(|pair| !pair.fails());
        (!pairs.is_empty()).then(|| (format!("{heading} ({})", number(pairs.len() as u64)), pairs))
    })
}

/// A line that names the stage and its verdicts, and below it any finding that the old report lacks.
fn entry(pair: &Pair) -> Vec<String> {
    let verdicts: Vec<String> = pair.old.into_iter().chain(pair.new).map(verdict).collect();
    let (id, stage) = (name(&pair.stage.id), name(&pair.stage.stage));
    let replaced = if pair.is_script_replaced { " with another script" } else { "" };
    let mut lines = vec![format!("{id} {stage}: {}{replaced}", verdicts.join(", now "))];
    let Some(now) = pair.new.and_then(|new| new.finding.as_deref()).filter(|_| pair.fails()) else { return lines };
    let title = pair.stage.title.as_deref().map(|title| format!("  {}", name(title))).unwrap_or_default();
    lines.push(format!("  at {}:{}{title}", sentence(&pair.stage.file), pair.stage.line));
    let mut body = wording::finding(now, &[], wording::SOME_DIFFERENCES);
    if let Some(before) = pair.old.and_then(|old| old.finding.as_deref()) {
        let earlier = before.message.as_deref().map(sentence).into_iter().chain(wording::varying(before));
        let earlier = earlier.chain(wording::differences(before, wording::SOME_DIFFERENCES));
        let sides = [("in the old report:", earlier.collect()), ("in the new report:", body)];
        let side = |(heading, lines): (&str, Vec<String>)| {
            [heading.to_owned()].into_iter().chain(lines.into_iter().map(|line| format!("  {line}")))
        };
        body = sides.into_iter().flat_map(side).collect();
    }
    lines.extend(body.iter().map(|line| format!("  {line}")));
    lines
}

fn verdict(result: &OnPython) -> String {
    let finding = result.finding.as_deref();
    let accepted = if finding.is_some_and(|finding| finding.accepted) { " (accepted by its baseline)" } else { "" };
    let verdict = finding.map_or_else(|| "reproduced".to_owned(), wording::verdict);
    format!("{verdict} on {}{accepted}", name(&result.python.label))
}

fn facts(comparison: &Comparison) -> Vec<(&'static str, String)> {
    let mut facts = vec![("old", comparison.old.file.clone()), ("new", comparison.new.file.clone())];
    for pair in &comparison.pythons {
        facts.push(("Python", format!("{} against {}", pair.old, pair.new)));
        facts.extend((!pair.packages.is_empty()).then(|| ("packages", PackageChange::list(&pair.packages))));
    }
    facts.extend(comparison.notes().into_iter().map(|note| ("note", note)));
    facts.into_iter().map(|(label, text)| (label, sentence(&text))).collect()
}

fn status(comparison: &Comparison) -> &'static str {
    wording::status(match comparison.exit() {
        Exit::Success => Status::Passed,
        Exit::Findings => Status::Findings,
        _ => Status::BadInput,
    })
}

/// `1 new, 0 changed, 2 added (1 with a finding), 0 fixed, 0 removed, 7 unchanged (2 with a finding)`.
fn totals(comparison: &Comparison) -> String {
    let words = SECTIONS.iter().map(|&(shift, word, _)| (shift, word)).chain([(Shift::Unchanged, "unchanged")]);
    let is_shown = |&(shift, _): &(Shift, &str)| {
        !matches!(shift, Shift::Replaced | Shift::Unselected) || comparison.with(shift).next().is_some()
    };
    let total = |(shift, word)| {
        let total = format!("{} {word}", number(comparison.with(shift).count() as u64));
        match comparison.with(shift).filter(|pair| pair.new.is_some_and(|new| new.finding.is_some())).count() {
            findings @ 1.. if !matches!(shift, Shift::New | Shift::Changed) => {
                format!("{total} ({} with a finding)", number(findings as u64))
            }
            _ => total,
        }
    };
    words.filter(is_shown).map(total).collect::<Vec<_>>().join(", ")
}
