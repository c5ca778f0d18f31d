//! The document of a comparison.

use crate::exit::Exit;
use crate::model::Verdict;
use crate::python::PackageChange;
use crate::render::differences::{self, MAX_DIFFERENCES};
use crate::render::document::{Block, Headline, Style, details, paragraph, section};
use crate::render::finding;
use crate::render::medium::Medium;
use crate::render::vocabulary::Vocabulary;
use crate::render::wording::{self, name, sentence};
use crate::store::{Comparison, JudgedStage, OnPython, Pair, Status, Transition};
use crate::text::number;

/// Worst first, each with its word in the summary and its heading.
const SECTIONS: [(Transition, &str, &str); 7] = [
    (Transition::New, "new", "New findings"),
    (Transition::Changed, "changed", "Changed findings"),
    (Transition::Added, "added", "Added results"),
    (Transition::Fixed, "fixed", "Fixed findings"),
    (Transition::Removed, "removed", "Removed results"),
    (Transition::Replaced, "replaced", "Replaced scripts with the same outcome"),
    (Transition::Unselected, "unselected", "Results that only one run selected"),
];
/// How many entries a section has without `-v`.
const MAX_ENTRIES: usize = 50;

pub fn headline(comparison: &Comparison) -> Headline {
    let status = wording::status(match comparison.exit() {
        Exit::Success => Status::Passed,
        Exit::Findings => Status::Findings,
        _ => Status::BadInput,
    });
    Headline { title: "failmap compare", status, totals: totals(comparison), legend: String::new() }
}

pub fn body(comparison: &Comparison, medium: Medium) -> Vec<Block> {
    let sections = SECTIONS.iter().map(|&(transition, _, heading)| {
        let mut pairs: Vec<&Pair> = comparison.with(transition).collect();
        pairs.sort_by_key(|pair| !pair.fails());
        let entries = pairs.iter().take(medium.limit(MAX_ENTRIES, MAX_ENTRIES)).map(|pair| entry(pair));
        let total = pairs.len() as u64;
        section(format!("{heading} ({})", number(total)), [medium.list(entries, total, "result")])
    });
    sections.chain([medium.titled("The two runs", Block::Facts(facts(comparison)))]).collect()
}

/// A line that names the stage and its verdicts, and below it any finding that the old report lacks.
fn entry(pair: &Pair) -> Block {
    let verdicts: Vec<String> =
        pair.old.into_iter().chain(pair.new).map(|it| verdict(it, pair.stage.target.into())).collect();
    let JudgedStage { id, stage, unit, target, .. } = pair.stage;
    let replaced = if pair.is_script_replaced { " with another script" } else { "" };
    let line = format!("{}: {}{replaced}", wording::subject_name(id, stage, *unit, *target), verdicts.join(", now "));
    let Some(now) = pair.new.and_then(|new| new.finding.as_deref()).filter(|_| pair.fails()) else {
        return paragraph(line);
    };
    let title = pair.stage.title.as_deref().map(|title| format!("  {}", name(title))).unwrap_or_default();
    let place = paragraph(Style::Dim.text(format!("at {}:{}", sentence(&pair.stage.file), pair.stage.line)) + title);
    let now = Block::lines(finding::lines(now, &[]));
    let Some(before) = pair.old.and_then(|old| old.finding.as_deref()) else { return details(line, [place, now]) };
    let before =
        [Block::lines(finding::what_happened(before)), Block::List(differences::blocks(before, MAX_DIFFERENCES))];
    details(line, [place, details("in the old report:", before), details("in the new report:", [now])])
}

fn verdict(result: &OnPython, words: Vocabulary) -> String {
    let finding = result.finding.as_deref();
    let accepted = if finding.is_some_and(|finding| finding.accepted) { " (accepted by its baseline)" } else { "" };
    let verdict = finding.map_or_else(|| words.verdict(Verdict::Reproduced).to_owned(), wording::verdict);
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

/// `1 new, 0 changed, 2 added (1 with a finding), 0 fixed, 0 removed, 7 unchanged (2 with a finding)`.
fn totals(comparison: &Comparison) -> String {
    let words =
        SECTIONS.iter().map(|&(transition, word, _)| (transition, word)).chain([(Transition::Unchanged, "unchanged")]);
    let is_shown = |&(transition, _): &(Transition, &str)| {
        !matches!(transition, Transition::Replaced | Transition::Unselected)
            || comparison.with(transition).next().is_some()
    };
    let total = |(transition, word)| {
        let total = format!("{} {word}", number(comparison.with(transition).count() as u64));
        match comparison.with(transition).filter(|pair| pair.new.is_some_and(|new| new.finding.is_some())).count() {
            findings @ 1.. if !matches!(transition, Transition::New | Transition::Changed) => {
                format!("{total} ({} with a finding)", number(findings as u64))
            }
            _ => total,
        }
    };
    words.filter(is_shown).map(total).collect::<Vec<_>>().join(", ")
}
