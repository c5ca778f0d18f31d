//! The human report of `failmap drift`: the causes, the findings that have none, and then the overview.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;

use anyhow::Result;

use super::causes;
use super::columns::Columns;
use super::drift_matrix::Overview;
use super::drift_urgency::Urgency;
use super::style::{BAD, BOLD, DIM, WARN};
use super::suites;
use super::wording::{self, name, sentence};
use crate::features::drift::is_alike;
use crate::model::{Cause, Change, Explanation, Row, StageResult, Verdict};
use crate::store::Report;
use crate::text::{count, number};

/// Without `--verbose`: how many causes, or stages of a section, are shown in full, and how many
/// further stages a cause lists.
const MOST_BLOCKS: usize = 200;
const MOST_STAGES: usize = 10;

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
        self.explanation.iter().flat_map(Explanation::changes)
    }

    /// A test file may have several, one for each origin. Under a cause, only that cause's are shown.
    fn changes_to(&self, result: &StageResult, under: Option<&Change>) -> Vec<Change> {
        let leading_here = self.changes().filter(|change| change.bad == result.interpreter);
        let is_shown = |&(index, change): &(usize, &Change)| match change.check {
            Some(_) => under.is_none_or(|under| under.cause_id == change.cause_id),
            None => index == 0,
        };
        leading_here.enumerate().filter(is_shown).map(|(_, change)| change.clone()).collect()
    }

    /// `same on 3.12.1-3.15.1, differs on 3.8.20-3.11.17`.
    fn versions(&self, columns: &Columns) -> String {
        let parts = crate::model::VERDICTS.into_iter().filter_map(|verdict| {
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

/// What is shown of one cause's stages: the most urgent in full, and a line for each of the next few.
#[derive(Default)]
struct Examples {
    /// With `--verbose`, all of them.
    blocks: Vec<String>,
    /// The urgency of the one that is shown in full, and its place among `lines`.
    shown: Option<(Urgency, usize)>,
    lines: Vec<String>,
    now_passing: u64,
}

impl Examples {
    fn add(&mut self, row: &Row, change: &Change, columns: &Columns, verbose: bool) {
        let Some(result) = row.results.iter().find(|result| result.interpreter == change.bad) else { return };
        self.now_passing += u64::from(result.turned_to_passing() == Some(true));
        if verbose {
            return self.blocks.push(block(row, Some(change), columns, verbose));
        }
        if self.shown.is_none_or(|(urgency, _)| row.urgency() < urgency) {
            (self.blocks, self.shown) =
                (vec![block(row, Some(change), columns, verbose)], Some((row.urgency(), self.lines.len())));
        }
        if self.lines.len() <= MOST_STAGES {
            let file = change.file.as_deref().map(|file| format!(" of {}", name(file))).unwrap_or_default();
            let line = change.line.map(|line| format!(", line {line}{file}")).unwrap_or_default();
            self.lines.push(format!("{}{line}{}", row.name(), if result.accepted { " (accepted)" } else { "" }));
        }
    }

    fn write(&self, out: &mut dyn Write, rank: usize, cause: &Cause) -> Result<()> {
        writeln!(out, "{BAD}CAUSE {rank}{BAD:#}  {BOLD}{}{BOLD:#}", sentence(&cause.title))?;
        let now_failing = cause.stages.iter().filter(|stage| stage.now_fails).count() as u64;
        let mut facts = vec![causes::versions(cause), count(cause.stages.len() as u64, "stage")];
        for (stages, before, now) in [(now_failing, "passed", "fail"), (self.now_passing, "failed", "pass")] {
            let ending = if stages > 1 {
                ""
            } else if now == "pass" {
                "es"
            } else {
                "s"
            };
            facts
                .extend((stages > 0).then(|| format!("{} {before} as recorded and now {now}{ending}", number(stages))));
        }
        writeln!(out, "  {}", facts.join("; "))?;
        causes::evidence(cause).iter().try_for_each(|line| writeln!(out, "  {line}"))?;
        causes::links(cause).try_for_each(|line| writeln!(out, "  {DIM}{line}{DIM:#}"))?;
        self.blocks.iter().try_for_each(|block| write!(out, "\n{block}"))?;
        let others = self.lines.iter().enumerate().filter(|&(place, _)| self.shown.is_none_or(|(_, it)| it != place));
        let mut listed = self.blocks.len();
        for (index, (_, line)) in others.take(MOST_STAGES).enumerate() {
            writeln!(out, "  {} {line}", if index == 0 { "also:" } else { "     " })?;
            listed += 1;
        }
        if let unlisted @ 1.. = cause.stages.len().saturating_sub(listed) {
            writeln!(out, "        -v lists {}", count(unlisted as u64, "more stage"))?;
        }
        Ok(writeln!(out)?)
    }
}

/// The stages of one urgency that are not shown under a cause.
#[derive(Default)]
struct Section {
    blocks: Vec<String>,
    stages: u64,
}

impl Section {
    fn add(&mut self, row: &Row, columns: &Columns, verbose: bool) {
        self.stages += 1;
        if verbose || (row.urgency() != Urgency::Accepted && self.blocks.len() < MOST_BLOCKS) {
            self.blocks.push(block(row, None, columns, verbose));
        }
    }

    fn write(&self, out: &mut dyn Write, urgency: Urgency) -> Result<()> {
        writeln!(out, "{BOLD}{}{BOLD:#} ({})\n", urgency.heading(), count(self.stages, "stage"))?;
        self.blocks.iter().try_for_each(|block| writeln!(out, "{block}"))?;
        if let left_out @ 1.. = self.stages - self.blocks.len() as u64 {
            let noun = if self.blocks.is_empty() { "stage" } else { "more stage" };
            writeln!(out, "  -v lists {}\n", count(left_out, noun))?;
        }
        Ok(())
    }
}

/// Everything but the summary.
pub fn write(out: &mut dyn Write, report: &Report, verbose: bool) -> Result<()> {
    let columns = Columns::new(&report.head.interpreters);
    let mut causes = report.causes()?;
    causes.retain(|cause| cause.unaccepted() > 0);
    let in_full = &causes[..if verbose { causes.len() } else { causes.len().min(MOST_BLOCKS) }];
    let ranks: HashMap<&str, usize> = causes.iter().enumerate().map(|(rank, cause)| (&*cause.id, rank)).collect();
    let mut examples: Vec<Examples> = in_full.iter().map(|_| Examples::default()).collect();
    let mut overview = Overview::new(&columns, verbose);
    let mut sections = BTreeMap::<Urgency, Section>::new();
    for row in report.rows() {
        let row = row?;
        overview.add(&row);
        let mut has_cause = false;
        for (&rank, change) in row.changes().filter_map(|it| Some((ranks.get(it.cause_id.as_deref()?)?, it))) {
            has_cause = true;
            examples.get_mut(rank).into_iter().for_each(|examples| examples.add(&row, change, &columns, verbose));
        }
        if !has_cause && row.urgency() != Urgency::Reproduced {
            sections.entry(row.urgency()).or_default().add(&row, &columns, verbose);
        }
    }
    if !causes.is_empty() {
        writeln!(out, "{BOLD}Causes, worst first{BOLD:#}\n")?;
        let table = causes::table(&causes, if verbose { usize::MAX } else { causes::SOME_CAUSES });
        table.iter().try_for_each(|line| writeln!(out, "  {line}"))?;
        writeln!(out)?;
    }
    for (index, (examples, cause)) in examples.iter().zip(in_full).enumerate() {
        examples.write(out, index + 1, cause)?;
    }
    if causes.len() > in_full.len() {
        writeln!(out, "-v lists {}\n", count((causes.len() - in_full.len()) as u64, "more cause"))?;
    }
    sections.into_iter().try_for_each(|(urgency, section)| section.write(out, urgency))?;
    if verbose {
        suites::list_tests(out, report)?;
    }
    Ok(overview.write(out)?)
}

fn block(row: &Row, under: Option<&Change>, columns: &Columns, verbose: bool) -> String {
    let outcomes = row.outcomes();
    let Some(first) = outcomes.first().map(|outcome| outcome[0]) else { return String::new() };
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
        if let Some(finding) = &row.explanation {
            shown.notes.retain(|note| !finding.notes.contains(note));
            shown.notes.extend(finding.notes.iter().filter(|_| index == 0).cloned());
        }
        let changes = row.changes_to(&shown, under);
        let differences = if verbose { usize::MAX } else { wording::SOME_DIFFERENCES };
        for line in wording::finding_with(&shown, &changes, wording::origin, differences) {
            text += &format!("{indent}{line}\n");
        }
    }
    text
}
