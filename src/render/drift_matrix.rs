//! The overview in the human report of `failmap drift`: new warnings, the table of stages by
//! interpreter, and what changes at each step from one version to the next.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use anstyle::Style;

use super::columns::Columns;
use super::drift_urgency::Urgency;
use super::remarks::{Remarks, WARNINGS_HEADING};
use super::style::{BAD, BOLD, DIM, WARN};
use super::upgrades::{Upgrade, Upgrades};
use crate::model::{Row, StageResult, Verdict};
use crate::text::{count, printable, shorten};

/// How many rows the table has without `--verbose`.
const MOST_ROWS: usize = 100;
const NAME_WIDTH: usize = 40;

/// A cell of the table.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mark {
    Same,
    Warns,
    Drifted,
    Flaky,
    Aborted,
    NotJudged,
    Accepted,
}

impl Mark {
    fn of(result: &StageResult) -> Self {
        match result.verdict {
            Verdict::Reproduced if result.warnings.is_empty() => Self::Same,
            Verdict::Reproduced => Self::Warns,
            _ if result.accepted => Self::Accepted,
            Verdict::Drifted => Self::Drifted,
            Verdict::Flaky => Self::Flaky,
            Verdict::Aborted => Self::Aborted,
            Verdict::Corrupt | Verdict::Unrecorded => Self::NotJudged,
        }
    }

    fn looks(self) -> (char, Style, &'static str) {
        match self {
            Self::Same => ('.', DIM, "reproduced"),
            Self::Warns => ('w', WARN, "reproduced with a new warning"),
            Self::Drifted => ('X', BAD, "drifted"),
            Self::Flaky => ('~', WARN, "flaky"),
            Self::Aborted => ('!', WARN, "aborted"),
            Self::NotJudged => ('?', BAD, "corrupt or unrecorded"),
            Self::Accepted => ('a', WARN, "accepted by the baseline"),
        }
    }
}

/// A stage's name, and its mark in each column.
type TableRow = (String, Vec<Option<Mark>>);

pub struct Overview<'a> {
    columns: &'a Columns<'a>,
    verbose: bool,
    /// The most urgent rows, each kind in input order.
    table: BTreeMap<(Urgency, u64), TableRow>,
    rows: u64,
    upgrades: Upgrades,
    warnings: Remarks,
    notes: Remarks,
}

impl<'a> Overview<'a> {
    pub fn new(columns: &'a Columns<'a>, verbose: bool) -> Self {
        let (upgrades, warnings, notes) = Default::default();
        Self { columns, verbose, table: BTreeMap::new(), rows: 0, upgrades, warnings, notes }
    }

    pub fn add(&mut self, row: &Row) {
        self.warnings.add(row, self.columns, self.verbose, |result| &result.warnings);
        // A finding shows its own notes, and a warning says more than the note that stderr changed.
        self.notes.add(row, self.columns, self.verbose, |result| match Mark::of(result) {
            Mark::Same => &result.notes,
            _ => &[],
        });
        if !self.verbose && row.results.iter().all(|result| Mark::of(result) == Mark::Same) {
            return;
        }
        let placed = row.results.iter().filter_map(|result| Some((self.columns.of(result)?, result)));
        let mut marks = vec![None; self.columns.count()];
        placed.for_each(|(column, result)| marks[column] = Some(Mark::of(result)));
        self.upgrades.add(row, self.columns);
        self.rows += 1;
        self.table
            .insert((row.urgency(), self.rows), (printable(&shorten(&row.name(), NAME_WIDTH)).into_owned(), marks));
        if !self.verbose && self.table.len() > MOST_ROWS {
            self.table.pop_last();
        }
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        self.warnings.write(out, WARNINGS_HEADING, self.columns)?;
        self.notes.write(out, "Notes on stages that reproduced", self.columns)?;
        self.write_table(out)?;
        self.write_steps(out)
    }

    fn write_table(&self, out: &mut dyn Write) -> io::Result<()> {
        let Some(width) = self.table.values().map(|(name, _)| name.chars().count()).max() else { return Ok(()) };
        let labels: Vec<String> = (0..self.columns.count()).map(|column| self.columns.label(column)).collect();
        writeln!(out, "{BOLD}Results by Python{BOLD:#}\n\n  {:width$}  {}", "", labels.join("  "))?;
        for (name, marks) in self.table.values() {
            let (mut line, mut gap) = (format!("  {name:width$}"), 0);
            for (mark, label) in marks.iter().zip(&labels) {
                let half = label.len().saturating_sub(1) / 2;
                let (symbol, style, _) = mark.map_or((' ', Style::new(), ""), Mark::looks);
                line += &format!("{:1$}{style}{symbol}{style:#}", "", gap + 2 + half);
                gap = label.len().saturating_sub(1) - half;
            }
            writeln!(out, "{line}")?;
        }
        if let more @ 1.. = self.rows - self.table.len() as u64 {
            writeln!(out, "  -v lists {}", count(more, "more stage"))?;
        }
        let used: BTreeSet<Mark> = self.table.values().flat_map(|(_, marks)| marks).flatten().copied().collect();
        let legend: Vec<String> = used.iter().map(|mark| format!("{} {}", mark.looks().0, mark.looks().2)).collect();
        writeln!(out, "\n  {DIM}{}{DIM:#}\n", legend.join("   "))
    }

    fn write_steps(&self, out: &mut dyn Write) -> io::Result<()> {
        let steps = self.upgrades.steps(self.columns);
        let span = |step: &Upgrade| format!("{} to {}", self.columns.label(step.from), self.columns.label(step.to));
        let Some(width) = steps.iter().map(|step| span(step).len()).max() else { return Ok(()) };
        writeln!(out, "{BOLD}Stages that change at each upgrade{BOLD:#}\n")?;
        steps.iter().try_for_each(|step| writeln!(out, "  {:width$}  {}", span(step), step.words))?;
        writeln!(out)
    }
}
