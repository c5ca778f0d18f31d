//! The human report of `failmap drift`: findings by urgency and cause, then the overview.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Result;

use super::columns::Columns;
use super::drift_matrix::Overview;
use super::drift_urgency::{Urgency, is_alike};
use super::style::{BAD, BOLD, DIM, WARN};
use super::wording::{self, name, sentence};
use crate::jobs::drift::{Change, Finding};
use crate::jobs::verify::Row;
use crate::judge::{StageResult, Verdict};
use crate::results::Report;
use crate::text::{count, printable};

/// Without `--verbose`: how many causes each section shows, and how many stages each cause lists.
const MOST_CAUSES: usize = 200;
const MOST_STAGES: usize = 20;

impl Row {
    /// The results that did not reproduce, alike ones together. Each group starts with the result
    /// to show for it, and the group with the nearest change comes first.
    fn outcomes(&self) -> Vec<Vec<&StageResult>> {
        let rank = |result: &StageResult| self.changes().position(|change| change.bad == result.interpreter);
        let mut results: Vec<_> = self.results.iter().filter(|result| result.verdict != Verdict::Reproduced).collect();
        results.sort_by_key(|result| (result.accepted, result.verdict, rank(result).unwrap_or(usize::MAX)));
        let mut groups = Vec::<Vec<&StageResult>>::new();
        for result in results {
            match groups.iter_mut().find(|group| is_alike(group[0], result) && group[0].accepted == result.accepted) {
                Some(group) => group.push(result),
                None => groups.push(vec![result]),
            }
        }
        groups
    }

    fn changes(&self) -> impl Iterator<Item = &Change> {
        self.finding.iter().flat_map(Finding::changes)
    }

    fn change_to(&self, result: &StageResult) -> Option<&Change> {
        self.changes().find(|change| change.bad == result.interpreter)
    }

    /// `same on 3.12.1-3.15.1, differs on 3.8.20-3.11.17`.
    fn versions(&self, columns: &Columns) -> String {
        let parts = crate::results::VERDICTS.into_iter().filter_map(|verdict| {
            let results: Vec<_> = self.results.iter().filter(|result| result.verdict == verdict).collect();
            let word = match verdict {
                Verdict::Reproduced => "same".to_owned(),
                Verdict::Drifted => "differs".to_owned(),
                other => other.to_string(),
            };
            (!results.is_empty()).then(|| format!("{word} on {}", columns.ranges(&results)))
        });
        parts.collect::<Vec<_>>().join("; ")
    }
}

/// The stages that share a cause: the first in full, and a line or two for each of the rest.
struct Group {
    block: String,
    cause: String,
    others: Vec<String>,
    size: u64,
}

#[derive(Default)]
struct Section {
    groups: Vec<Group>,
    by_cause: BTreeMap<(String, String), usize>,
    stages: u64,
    left_out: u64,
}

impl Section {
    fn add(&mut self, row: &Row, columns: &Columns, verbose: bool) {
        self.stages += 1;
        let outcomes = row.outcomes();
        let Some(&shown) = outcomes.first().and_then(|outcome| outcome.first()) else { return };
        if shown.accepted && !verbose {
            self.left_out += 1;
            return;
        }
        let change = row.change_to(shown);
        // Two stages share a cause only if they also part on the same versions.
        let key = change.and_then(|change| Some((change.cause.clone()?, row.versions(columns))));
        let key = key.filter(|_| !verbose);
        if let Some(&known) = key.as_ref().and_then(|key| self.by_cause.get(key)) {
            let group = &mut self.groups[known];
            group.size += 1;
            if group.others.len() < MOST_STAGES {
                group.others.push(brief(row, shown, change));
            }
        } else if verbose || self.groups.len() < MOST_CAUSES {
            let cause = key.as_ref().map(|(cause, _)| sentence(cause)).unwrap_or_default();
            self.by_cause.extend(key.map(|key| (key, self.groups.len())));
            self.groups.push(Group {
                block: block(row, &outcomes, columns, verbose),
                cause,
                others: Vec::new(),
                size: 1,
            });
        } else {
            self.left_out += 1;
        }
    }

    fn write(mut self, out: &mut dyn Write, urgency: Urgency) -> Result<()> {
        writeln!(out, "{BOLD}{}{BOLD:#} ({})\n", urgency.heading(), count(self.stages, "stage"))?;
        self.groups.sort_by_key(|group| std::cmp::Reverse(group.size));
        for Group { block, cause, others, size } in &self.groups {
            write!(out, "{block}")?;
            if *size > 1 {
                writeln!(out, "  {BOLD}same cause in {}:{BOLD:#} {cause}", count(size - 1, "more stage"))?;
                others.iter().try_for_each(|other| write!(out, "{other}"))?;
            }
            if let unlisted @ 1.. = size - 1 - others.len() as u64 {
                writeln!(out, "    -v lists {}", count(unlisted, "more stage"))?;
            }
            writeln!(out)?;
        }
        if self.left_out > 0 {
            let noun = if self.groups.is_empty() { "stage" } else { "more stage" };
            writeln!(out, "  -v lists {}\n", count(self.left_out, noun))?;
        }
        Ok(())
    }
}

/// Everything but the summary, in one pass over the results.
pub fn write(out: &mut dyn Write, report: &Report, verbose: bool) -> Result<()> {
    let columns = Columns::new(&report.head.interpreters);
    let mut overview = Overview::new(&columns, verbose);
    let mut sections = BTreeMap::<Urgency, Section>::new();
    for row in report.rows() {
        let row = row?;
        overview.add(&row);
        if row.urgency() != Urgency::Reproduced {
            sections.entry(row.urgency()).or_default().add(&row, &columns, verbose);
        }
    }
    sections.into_iter().try_for_each(|(urgency, section)| section.write(out, urgency))?;
    Ok(overview.write(out)?)
}

fn block(row: &Row, outcomes: &[Vec<&StageResult>], columns: &Columns, verbose: bool) -> String {
    let first = outcomes[0][0];
    let style = if first.accepted || matches!(first.verdict, Verdict::Flaky | Verdict::Aborted) { WARN } else { BAD };
    let title = first.title.as_deref().map(|title| format!("  {}", name(title))).unwrap_or_default();
    let verdict = first.verdict.to_string().to_uppercase();
    let mut text = format!("{style}{verdict}{style:#}  {BOLD}{}{BOLD:#}{title}\n", row.name());
    let recorded = first.recorded_python.as_deref().map(|version| format!(", recorded on {}", name(version)));
    text += &format!("  {DIM}at {}:{}{}{DIM:#}\n", sentence(&first.file), first.line, recorded.unwrap_or_default());
    if row.results.iter().any(|result| result.engine.is_some()) {
        text += &format!("  {}\n", row.versions(columns));
    }
    let indent = if outcomes.len() > 1 { "    " } else { "  " };
    for (index, outcome) in outcomes.iter().enumerate() {
        let mut shown = outcome[0].clone();
        if outcomes.len() > 1 {
            let accepted = if shown.accepted { ", accepted by the baseline" } else { "" };
            text += &format!("  on {}, {}{accepted}:\n", columns.ranges(outcome), wording::verdict(&shown));
        }
        if let Some(finding) = &row.finding {
            shown.notes.retain(|note| !finding.notes.contains(note));
            shown.notes.extend(finding.notes.iter().filter(|_| index == 0).cloned());
        }
        let change = row.change_to(&shown).map(std::slice::from_ref).unwrap_or_default();
        let differences = if verbose { usize::MAX } else { wording::SOME_DIFFERENCES };
        for line in wording::finding_with(&shown, change, wording::origin, differences) {
            text += &format!("{indent}{line}\n");
        }
    }
    text
}

fn brief(row: &Row, shown: &StageResult, change: Option<&Change>) -> String {
    let line = change.and_then(|change| change.line).map(|line| format!(", line {line}")).unwrap_or_default();
    let rerun =
        shown.context.as_ref().map(|context| format!("      {DIM}rerun: {}{DIM:#}\n", printable(&context.rerun)));
    format!("    {}{line}\n{}", row.name(), rerun.unwrap_or_default())
}
