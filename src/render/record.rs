//! The report of `record`: what changed, what was refused, and what was written.

use std::path::Path;

use super::differences::{self, MAX_DIFFERENCES, differing_part};
use super::document::{Block, Style, Table, details, paragraph, terminal};
use super::line_diff;
use super::medium::{Medium, Verbosity};
use super::wording::{name, sentence, stage_name};
use crate::features::record::{NotRecorded, RecordedStage};
use crate::model::{Difference, Unit};
use crate::text::{count, number, printable};

/// After this many stages, only those that changed are listed.
const MAX_LISTED: u64 = 40;
/// How many lines show the text that varied between two runs.
const MAX_VARIED_LINES: usize = 30;
/// The width of the word that starts a line, with the space after it.
const STATE_WIDTH: usize = "unchanged  ".len();

/// Counts the stages as they are recorded, and returns the terminal's text for each.
pub struct Changes {
    verbosity: Verbosity,
    pub cases: u64,
    pub refused: u64,
    new: u64,
    changed: u64,
    unchanged: u64,
    pythons: Vec<String>,
    /// How many of the cases are snapshots.
    snapshots: u64,
}

impl Changes {
    pub fn new(verbosity: Verbosity) -> Self {
        Self { verbosity, cases: 0, refused: 0, new: 0, changed: 0, unchanged: 0, pythons: Vec::new(), snapshots: 0 }
    }

    pub fn recorded(&mut self, stages: &[RecordedStage]) -> String {
        self.cases += 1;
        let list = Block::List(stages.iter().filter_map(|stage| self.stage(stage)).collect());
        if self.verbosity == Verbosity::Quiet { String::new() } else { terminal::block(&list) }
    }

    fn stage(&mut self, RecordedStage { result, is_new, files, .. }: &RecordedStage) -> Option<Block> {
        self.snapshots += u64::from(result.unit == Unit::Script);
        if !self.pythons.contains(&result.interpreter) {
            self.pythons.push(result.interpreter.clone());
        }
        let (total, state) = match (is_new, result.differences.is_empty()) {
            (true, _) => (&mut self.new, Style::Good.text("new")),
            (false, true) => (&mut self.unchanged, Style::Dim.text("unchanged")),
            (false, false) => (&mut self.changed, Style::Warning.text("CHANGED")),
        };
        *total += 1;
        let medium = Medium::Terminal(self.verbosity);
        if result.differences.is_empty()
            && !medium.is_verbose()
            && self.new + self.changed + self.unchanged > MAX_LISTED
        {
            return None;
        }
        let subject = if result.unit == Unit::Script { name(&result.id) } else { stage_name(result) };
        let mut outcome = format!("{subject}  exit {}", result.exit_code.unwrap_or_default());
        if result.checks_run > 0 {
            outcome += &format!(", fails {} of {}", result.checks_failed, count(result.checks_run as u64, "check"));
        }
        if *files > 0 {
            outcome += &format!(", {}", count(*files as u64, "file"));
        }
        let changes = differences::blocks(result, medium.limit(MAX_DIFFERENCES, MAX_DIFFERENCES));
        let notes = result.notes.iter().map(|note| paragraph(Style::Dim.text(format!("note: {}", sentence(note)))));
        Some(details(state.padded(STATE_WIDTH) + outcome, changes.into_iter().chain(notes)))
    }

    /// This is shown even under `--quiet`, since it says why nothing is written.
    pub fn refused(&mut self, NotRecorded { id, stage, why, evidence, patterns }: &NotRecorded) -> String {
        self.refused += 1;
        let stage = stage.as_deref().map(|stage| format!(" {}", name(stage))).unwrap_or_default();
        let heading = Style::Bad.text("REFUSED").padded(STATE_WIDTH) + Style::Name.text(name(id) + &stage);
        let evidence = evidence.iter().take(MAX_DIFFERENCES).map(varied);
        let flags: Vec<_> = patterns.iter().map(|it| format!("--ignore='{}'", it.replace('\'', r"\x27"))).collect();
        let help =
            (!flags.is_empty()).then(|| format!("help: if that does not matter, add {}", printable(&flags.join(" "))));
        terminal::block(&details(
            heading,
            [paragraph(sentence(why))].into_iter().chain(evidence).chain(help.map(paragraph)),
        ))
    }

    /// The line that ends what `verify --accept` did. It is empty if no snapshot had drifted.
    pub fn accepted(&self) -> String {
        if self.cases + self.refused == 0 {
            return String::new();
        }
        let refused = if self.refused > 0 { format!("; {} refused", number(self.refused)) } else { String::new() };
        let line = Style::Warning.text("ACCEPTED") + format!("  {} rewritten{refused}", count(self.cases, "snapshot"));
        terminal::line(&line) + "\n"
    }

    pub fn summary(&self, path: &Path, is_written: bool) -> String {
        let gap = if self.verbosity == Verbosity::Quiet || self.cases + self.refused == 0 { "" } else { "\n" };
        let path = sentence(&path.to_string_lossy());
        let refused =
            format!("{} refused", if self.snapshots > 0 { number(self.refused) } else { count(self.refused, "case") });
        let are_snapshots = self.snapshots == self.cases;
        let line = if is_written {
            let totals = [(self.changed, "changed"), (self.unchanged, "unchanged"), (self.new, "new")];
            let totals = totals.iter().filter(|(stages, _)| *stages > 0).enumerate().map(|(index, &(stages, word))| {
                format!("{} {word}", if index == 0 && !are_snapshots { count(stages, "stage") } else { number(stages) })
            });
            let totals: Vec<_> = totals.chain((self.refused > 0).then_some(refused)).collect();
            let style = if self.refused == 0 { Style::Success } else { Style::Warning };
            let (cases, pythons) =
                (count(self.cases, if are_snapshots { "snapshot" } else { "case" }), name(&self.pythons.join(", ")));
            style.text("WROTE") + format!("  {path}: {cases} on Python {pythons}; {}", totals.join(", "))
        } else {
            let help = if self.cases > 0 { "; --skip-refused writes the others" } else { "" };
            let cause = if self.refused > 0 { format!(": {refused}{help}") } else { String::new() };
            Style::Bad.text("NOT WRITTEN") + format!("  {path}{cause}")
        };
        gap.to_owned() + &terminal::line(&line)
    }
}

/// The two values that two runs of one script gave.
fn varied(difference: &Difference) -> Block {
    if let Some(diff) = line_diff::of_output(difference, MAX_VARIED_LINES) {
        return details(format!("{} varied:", differences::subject(difference)), [diff]);
    }
    let (first, second) = (difference.recorded.as_deref(), difference.observed.as_deref());
    let rows = [["one run:", &differing_part(first, second)], ["another:", &differing_part(second, first)]];
    details(format!("{} varied:", differences::subject(difference)), [Block::Table(Table::new(rows))])
}
