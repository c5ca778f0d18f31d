//! The report for a terminal or a log.

use std::collections::BTreeMap;
use std::io::{self, Write};

use anyhow::Result;

use super::citation;
use super::columns::Columns;
use super::console::Verbosity;
use super::engines;
use super::remarks::{Remarks, WARNINGS_HEADING};
use super::style::{BAD, BOLD, DIM, GOOD, WARN};
use super::wording::{self, name, sentence};
use crate::model::{Command, StageResult, Verdict};
use crate::store::{Report, Status};
use crate::text::{count, number};

/// A run with more results than this lists only its findings.
const SMALL_RUN: usize = 40;
/// How many stale entries, and how many kinds of note on unlisted stages, are shown.
const MAX_LISTED: usize = 20;
/// How many input files are named without `--verbose`.
const NAMED_INPUTS: usize = 5;

/// Lists results as they come, but holds the first ones back until it knows that the run is large.
pub struct Listing {
    verbose: bool,
    /// `None` once the run has proved large.
    held: Option<Vec<StageResult>>,
    /// The notes on stages that are not listed: how often each came, and where first.
    notes: BTreeMap<String, (u64, String)>,
    other_notes: u64,
    /// Whether the last thing written was a one-line result, which a block must stand apart from.
    after_line: bool,
}

impl Listing {
    pub fn new(verbose: bool) -> Self {
        Self { verbose, held: Some(Vec::new()), notes: BTreeMap::new(), other_notes: 0, after_line: false }
    }

    pub fn add(&mut self, out: &mut dyn Write, result: StageResult) -> io::Result<()> {
        match &mut self.held {
            _ if self.verbose => self.list(out, &result, 0),
            Some(held) if held.len() < SMALL_RUN => {
                held.push(result);
                Ok(())
            }
            held => held.take().into_iter().flatten().chain([result]).try_for_each(|one| self.list_finding(out, &one)),
        }
    }

    pub fn finish(mut self, out: &mut dyn Write) -> io::Result<()> {
        let held = self.held.take().unwrap_or_default();
        let width = held.iter().map(|result| stage_name(result).chars().count()).max().unwrap_or(0).min(40);
        held.iter().try_for_each(|result| self.list(out, result, width))?;
        for (note, (times, first)) in &self.notes {
            let others = if *times > 1 { format!(" and {}", count(times - 1, "other stage")) } else { String::new() };
            writeln!(out, "{WARN}note:{WARN:#} {first}{others}: {note}")?;
        }
        if self.other_notes > 0 {
            writeln!(out, "{WARN}note:{WARN:#} -v shows {}", count(self.other_notes, "more note"))?;
        }
        if self.after_line || !self.notes.is_empty() { writeln!(out) } else { Ok(()) }
    }

    fn list_finding(&mut self, out: &mut dyn Write, result: &StageResult) -> io::Result<()> {
        if result.fails_run() {
            return self.list(out, result, 0);
        }
        let own_notes = result.notes.iter().filter(|_| !result.accepted).map(|note| sentence(note));
        for note in own_notes.chain(wording::baseline_entry(result)) {
            if self.notes.len() < MAX_LISTED || self.notes.contains_key(&note) {
                self.notes.entry(note).or_insert_with(|| (0, stage_name(result))).0 += 1;
            } else {
                self.other_notes += 1;
            }
        }
        Ok(())
    }

    fn list(&mut self, out: &mut dyn Write, result: &StageResult, width: usize) -> io::Result<()> {
        let is_block = result.fails_run() || (result.accepted && self.verbose);
        if std::mem::replace(&mut self.after_line, !is_block) && is_block {
            writeln!(out)?;
        }
        if is_block {
            return block(out, result, self.verbose);
        }
        let stage = stage_name(result);
        if result.accepted {
            return writeln!(
                out,
                "{WARN}accepted{WARN:#}    {stage:width$}  {}, as {}",
                wording::verdict(result),
                wording::acceptance(result)
            );
        }
        write!(out, "{GOOD}reproduced{GOOD:#}  {stage:width$}  {}", wording::as_recorded(result))?;
        if self.verbose {
            let recorded = result.recorded_elapsed_ms.map(|ms| format!(", recorded {ms:.1} ms")).unwrap_or_default();
            write!(out, "  {DIM}{:.1} ms on {}{recorded}{DIM:#}", result.elapsed_ms, name(&result.interpreter))?;
        }
        writeln!(out)?;
        if self.verbose {
            checks(out, result)?;
        }
        result.notes.iter().try_for_each(|note| writeln!(out, "  {DIM}note: {}{DIM:#}", sentence(note)))
    }
}

fn stage_name(result: &StageResult) -> String {
    format!("{} {}", name(&result.id), name(&result.stage))
}

/// One finding and a blank line.
pub fn block(out: &mut dyn Write, result: &StageResult, verbose: bool) -> io::Result<()> {
    let style = if result.accepted || matches!(result.verdict, Verdict::Flaky | Verdict::Aborted) { WARN } else { BAD };
    write!(out, "{style}{}{style:#}  {BOLD}{}{BOLD:#}", result.verdict.to_string().to_uppercase(), stage_name(result))?;
    if let Some(title) = &result.title {
        write!(out, "  {}", name(title))?;
    }
    write!(out, "\n  {DIM}at {}:{}", sentence(&result.file), result.line)?;
    if result.engine.is_some() {
        write!(out, ", run on {}", name(&result.interpreter))?;
        if let Some(version) = &result.recorded_python {
            write!(out, ", recorded on {}", name(version))?;
        }
    }
    writeln!(out, "{}{DIM:#}", if result.accepted { ", accepted by the baseline" } else { "" })?;
    for line in wording::finding(result, &[], if verbose { usize::MAX } else { wording::SOME_DIFFERENCES }) {
        writeln!(out, "  {line}")?;
    }
    if verbose {
        checks(out, result)?;
    }
    writeln!(out)
}

/// The digest of the source, and each check.
fn checks(out: &mut dyn Write, result: &StageResult) -> io::Result<()> {
    writeln!(out, "    {DIM}SHA-256 {}{DIM:#}", name(&result.sha256))?;
    let value = |value: &Option<String>| value.as_deref().map_or_else(|| "nothing".to_owned(), name);
    for check in &result.checks {
        let (label, actual) = (name(&check.check), value(&check.actual));
        if check.passed == Some(true) {
            writeln!(out, "    {DIM}pass{DIM:#}  {label}: {actual}")?;
        } else {
            writeln!(out, "    fail  {label}: {actual}, expected {}", value(&check.expected))?;
        }
    }
    Ok(())
}

/// The circumstances of the run and the summary line.
pub fn ending(out: &mut dyn Write, report: &Report, verbosity: Verbosity) -> Result<()> {
    let verbose = verbosity == Verbosity::Verbose;
    if verbosity != Verbosity::Quiet {
        // The overview of `drift` has shown them already.
        if report.head.command == Command::Verify {
            let columns = Columns::new(&report.head.interpreters);
            Remarks::warnings(report, verbose)?.write(out, WARNINGS_HEADING, &columns)?;
        }
        if verbose {
            engines::write_reasons(out, report)?;
        }
        let stale = report.head.baseline.as_ref().map_or(&[][..], |baseline| &baseline.stale);
        let shown = if verbose { stale.len() } else { stale.len().min(MAX_LISTED) };
        for entry in &stale[..shown] {
            writeln!(out, "{WARN}stale{WARN:#}  {}", wording::stale(entry))?;
        }
        if shown < stale.len() {
            writeln!(out, "{WARN}stale{WARN:#}  and {} more, which -v lists", number((stale.len() - shown) as u64))?;
        }
        if shown > 0 {
            writeln!(out)?;
        }
        let facts = citation::facts(report, if verbose { usize::MAX } else { NAMED_INPUTS })?;
        let width = facts.iter().map(|(label, _)| label.len()).max().unwrap_or(0);
        for (label, text) in facts {
            writeln!(out, "{DIM}{label:width$}{DIM:#}  {text}")?;
        }
        writeln!(out)?;
        if let legend @ [_, _, ..] = &wording::legend(report)[..] {
            writeln!(out, "{DIM}{}{DIM:#}", legend.join(" "))?;
        }
    }
    let style = if report.status() == Status::Passed { GOOD.bold() } else { BAD };
    Ok(writeln!(out, "{style}{}{style:#}  {}", wording::status(report.status()), wording::totals(report))?)
}
