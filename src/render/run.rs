//! The document of a run of `verify` or `drift`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use anyhow::Result;

use super::causes::{self, CauseReport};
use super::columns::Columns;
use super::document::{Align, Block, Headline, Style, Table, paragraph, section};
use super::matrix::Matrix;
use super::medium::Medium;
use super::messages::{self, Messages};
use super::test_groups::TestGroups;
use super::totals::Counted;
use super::urgency::{MostUrgent, Urgency};
use super::vocabulary::Vocabulary;
use super::wording::{self, sentence};
use super::{citation, finding, suites, totals};
use crate::model::{Command, Row, VERDICTS, Verdict};
use crate::store::Report;
use crate::text::{count, number};

/// Without `-v`, this many causes are shown in full, and this many stages of each section.
const MAX_IN_FULL: usize = 200;
/// A list with one line for each item has this many without `-v`, and this many in a file.
const MAX_LINES: usize = 20;
const MAX_LINES_IN_FILE: usize = 200;

pub fn headline(report: &Report, medium: Medium) -> Headline {
    let counted = if medium == Medium::Html { Counted::Stages } else { Counted::Runs };
    let legend = if medium.is_file() || medium.is_verbose() { totals::legend(report, counted) } else { Vec::new() };
    let (status, totals) = (wording::status(report.status()), totals::counting(report, counted));
    Headline { title: "failmap", status, totals, legend: legend.join(" ") }
}

pub fn body(report: &Report, medium: Medium) -> Result<Vec<Block>> {
    let mut blocks = Vec::new();
    // A terminal has had the input errors on stderr, and the results of `verify` as they came.
    if medium.is_file() {
        blocks.extend([verdict_counts(report), problems(report, medium)?]);
    }
    if medium.is_file() || report.head.command == Command::Drift {
        blocks.extend(results(report, medium)?);
    } else {
        blocks.push(messages::warnings(report, medium)?);
    }
    if medium.is_verbose() {
        blocks.push(engine_reasons(report)?);
    }
    blocks.push(stale_entries(report, medium));
    blocks.extend(citation::blocks(report, medium)?);
    Ok(blocks)
}

fn verdict_counts(report: &Report) -> Block {
    // The summary line has the counts of the user's own code, where a test counts once for all Pythons.
    if !Vocabulary::of_report(report).is_of_records() {
        return Block::List(Vec::new());
    }
    let summary = &report.head.summary;
    let counts = VERDICTS.into_iter().map(|verdict| (verdict.to_string(), number(summary.of(verdict))));
    let (header, row): (Vec<_>, Vec<_>) = counts.chain([("withheld".to_owned(), number(summary.withheld))]).unzip();
    Block::Table(Table::new([row]).with_header(header).aligned(&[Align::Right]))
}

pub fn problems(report: &Report, medium: Medium) -> Result<Block> {
    let first = report.problems.iter().take(MAX_LINES_IN_FILE).collect::<Result<Vec<_>>>()?;
    let lines = first.iter().map(wording::problem).map(paragraph);
    Ok(section("Input errors", [medium.list(lines, report.problems.count(), "error")]))
}

pub fn stale_entries(report: &Report, medium: Medium) -> Block {
    let stale = report.head.baseline.as_ref().map_or(&[][..], |baseline| &baseline.stale);
    let first = stale.iter().take(medium.limit(MAX_LINES, MAX_LINES_IN_FILE));
    let words = Vocabulary::of_report(report);
    let lines = first.map(|entry| paragraph(Style::Warning.text("stale") + "  " + wording::stale(entry, words)));
    medium.titled("Stale in the baseline", medium.list(lines, stale.len() as u64, "stale entry"))
}

/// The causes with their stages, the findings that have no cause, the warnings and notes, and the matrix.
fn results(report: &Report, medium: Medium) -> Result<Vec<Block>> {
    let columns = Columns::new(&report.head.interpreters);
    let is_drift = report.head.command == Command::Drift;
    let mut causes = report.causes()?;
    causes.retain(|cause| cause.unaccepted() > 0);
    let ranks: HashMap<&str, usize> = causes.iter().map(|cause| cause.id.as_str()).zip(0..).collect();
    let stages_in_full = medium.limit(1, (MAX_IN_FULL / causes.len().max(1)).max(1));
    let shown_causes = causes.iter().take(medium.limit(MAX_IN_FULL, MAX_IN_FULL));
    let (words, has_baseline) = (Vocabulary::of_report(report), report.head.baseline.is_some());
    let mut shown_causes: Vec<_> =
        shown_causes.map(|cause| CauseReport::new(cause, stages_in_full, has_baseline, &columns, medium)).collect();
    let mut sections = BTreeMap::new();
    let (mut notes, mut matrix) = (Messages::new(medium), Matrix::new(&columns, words, medium));

    for row in report.rows() {
        let row = row?;
        let mut has_cause = false;
        for change in row.changes() {
            let Some(&rank) = change.cause_id.as_deref().and_then(|id| ranks.get(id)) else { continue };
            has_cause = true;
            if let Some(cause) = shown_causes.get_mut(rank) {
                cause.add(&row, change, &columns);
            }
        }
        let urgency = Urgency::of(&row);
        if !has_cause && urgency != Urgency::Reproduced {
            let section = sections.entry((urgency, Vocabulary::of(&row.results[0])));
            let section = section.or_insert_with_key(|&(_, words)| Findings::new(urgency, words, &columns, medium));
            section.add(&row, is_drift);
        }
        // A finding shows its own notes, and a note that only quotes a warning adds nothing to it.
        notes.add(&row, |result| {
            let quotes_warning = |note: &String| result.warnings.iter().any(|warning| note.contains(warning));
            result.notes.iter().filter(move |note| result.verdict == Verdict::Reproduced && !quotes_warning(note))
        });
        if is_drift {
            matrix.add(&row);
        }
    }

    let mut blocks = vec![causes::table(&causes, words, medium)];
    let more_causes = medium.left_out((causes.len() - shown_causes.len()) as u64, "cause");
    blocks.extend(shown_causes.into_iter().zip(1..).flat_map(|(cause, rank)| cause.blocks(rank)));
    blocks.extend(more_causes.map(paragraph));
    blocks.extend(sections.into_values().map(Findings::section));
    if medium.is_verbose() {
        blocks.push(suites::tests(report)?);
    }
    blocks.push(messages::warnings(report, medium)?);
    blocks.push(notes.section(words.choose("Notes on stages that reproduced", "Notes"), "note", &columns));
    blocks.extend(suites::values(report));
    blocks.extend(matrix.blocks());
    Ok(blocks)
}

/// The findings of one urgency and one kind that no cause explains.
struct Findings<'a> {
    urgency: Urgency,
    words: Vocabulary,
    columns: &'a Columns<'a>,
    medium: Medium,
    /// How many tests, scripts or stages they stand for.
    total: u64,
    each: MostUrgent<Block>,
    tests: TestGroups<'a>,
}

impl<'a> Findings<'a> {
    fn new(urgency: Urgency, words: Vocabulary, columns: &'a Columns<'a>, medium: Medium) -> Self {
        let limit = medium.limit(if urgency == Urgency::Accepted { MAX_LINES } else { MAX_IN_FULL }, MAX_IN_FULL);
        let (each, tests) = (MostUrgent::new(limit), TestGroups::new(columns, medium));
        Self { urgency, words, columns, medium, total: 0, each, tests }
    }

    fn is_brief(&self) -> bool {
        self.urgency == Urgency::Accepted && !self.medium.is_verbose()
    }

    fn add(&mut self, row: &Row, is_drift: bool) {
        let (columns, medium, counts) = (self.columns, self.medium, row.counts());
        self.total = self.total.saturating_add(counts.changed).saturating_add(counts.not_checked);
        if self.is_brief() {
            self.each.add(self.urgency, || accepted(row, columns));
        } else if self.words == Vocabulary::Tests {
            self.tests.add_by_outcome(row);
        } else {
            self.each.add(self.urgency, || finding::block(row, is_drift.then_some(columns), None, medium));
        }
    }

    fn section(self) -> Block {
        let is_brief = self.is_brief();
        let (rows, mut body) = (self.each.total, self.each.into_items());
        body.extend(self.medium.left_out(rows - body.len() as u64, self.words.noun()).map(paragraph));
        body.extend(self.tests.findings(self.medium.limit(MAX_LINES, MAX_IN_FULL)));
        let size = if self.total > 0 { format!(" ({})", self.words.count(self.total)) } else { String::new() };
        let heading = format!("{}{size}", self.urgency.heading(self.words));
        section(heading, if is_brief { vec![Block::List(body)] } else { body })
    }
}

/// `FX-1 broken: drifted (crash) on 3.14.8, in the baseline: a known change`, for each outcome.
fn accepted(row: &Row, columns: &Columns) -> Block {
    Block::lines(finding::outcomes(row).iter().map(|outcome| {
        let (result, pythons) = (&outcome.result, columns.ranges(&outcome.interpreters));
        let entry = wording::baseline_entry(result).map(|entry| format!(", {entry}")).unwrap_or_default();
        format!("{}: {} on {pythons}{entry}", wording::stage_name(result), wording::verdict(result))
    }))
}

/// Why scripts ran on the fresh engine. It is empty under `--engine fresh`, where no result has a reason.
fn engine_reasons(report: &Report) -> Result<Block> {
    let (mut by_reason, mut runs) = (BTreeMap::<String, u64>::new(), 0);
    for result in report.results() {
        let result = result?;
        runs += u64::from(result.engine.is_some() && Vocabulary::of(&result).is_of_records());
        if let Some(reason) = result.engine_reason {
            *by_reason.entry(reason).or_default() += 1;
        }
    }
    let heading =
        format!("Why {} of {} ran on the fresh engine", number(by_reason.values().sum()), count(runs, "script"));
    let mut totals: Vec<_> = by_reason.into_iter().collect();
    totals.sort_by_key(|(_, total)| Reverse(*total));
    let table = Table::new(totals.iter().map(|(reason, total)| [number(*total), sentence(reason)]));
    Ok(section(heading, [Block::Table(table.aligned(&[Align::Right, Align::Left]))]))
}
