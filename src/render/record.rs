//! The report of `record`: what changed, what was refused, and what was written.

use std::fmt::Write;
use std::path::Path;

use super::console::Verbosity;
use super::contrast::Contrast;
use super::style::{BAD, BOLD, DIM, GOOD, WARN};
use super::wording::{self, name, sentence};
use crate::features::record::{NotRecorded, RecordedStage};
use crate::model::Difference;
use crate::text::{count, number};

/// After this many stages, only those that changed are listed.
const MOST_LISTED: u64 = 40;

/// In characters, of a text that varied.
const VARIED_WIDTH: usize = 96;

/// What two runs of one script made of the same thing.
fn varied(difference: &Difference) -> [String; 3] {
    let [first, second] = [&difference.recorded, &difference.observed].map(|it| it.as_deref().unwrap_or("nothing"));
    [
        format!("{} varied:", wording::subject(difference)),
        format!("  one run:  {}", Contrast::of(first, second, VARIED_WIDTH).text()),
        format!("  another:  {}", Contrast::of(second, first, VARIED_WIDTH).text()),
    ]
}

/// Counts what happened, and words each thing as it does.
pub struct Changes {
    verbosity: Verbosity,
    pub cases: u64,
    pub refused: u64,
    new: u64,
    changed: u64,
    unchanged: u64,
    pythons: Vec<String>,
}

impl Changes {
    pub fn new(verbosity: Verbosity) -> Self {
        Self { verbosity, cases: 0, refused: 0, new: 0, changed: 0, unchanged: 0, pythons: Vec::new() }
    }

    pub fn recorded(&mut self, stages: &[RecordedStage]) -> String {
        self.cases += 1;
        let text = stages.iter().map(|stage| self.stage(stage)).collect();
        if self.verbosity == Verbosity::Quiet { String::new() } else { text }
    }

    fn stage(&mut self, RecordedStage { result, is_new, .. }: &RecordedStage) -> String {
        if !self.pythons.contains(&result.interpreter) {
            self.pythons.push(result.interpreter.clone());
        }
        let (tally, word, style) = match (is_new, result.differences.is_empty()) {
            (true, _) => (&mut self.new, "new", GOOD),
            (false, true) => (&mut self.unchanged, "unchanged", DIM),
            (false, false) => (&mut self.changed, "CHANGED", WARN),
        };
        *tally += 1;
        let is_verbose = self.verbosity == Verbosity::Verbose;
        if result.differences.is_empty() && !is_verbose && self.new + self.changed + self.unchanged > MOST_LISTED {
            return String::new();
        }
        let (failed, checks) = (result.checks_failed, count(result.checks_run as u64, "check"));
        let mut text = format!("{style}{word:9}{style:#}  {} {}", name(&result.id), name(&result.stage));
        let _ = writeln!(text, "  exit {}, fails {failed} of {checks}", result.exit_code.unwrap_or_default());
        let changes = wording::differences(result, if is_verbose { usize::MAX } else { wording::SOME_DIFFERENCES });
        let notes = result.notes.iter().map(|note| format!("{DIM}note: {}{DIM:#}", sentence(note)));
        text.extend(changes.into_iter().chain(notes).map(|line| format!("  {line}\n")));
        text
    }

    /// Shown even when quiet, since it is why nothing is written.
    pub fn refused(&mut self, NotRecorded { id, stage, why, evidence }: &NotRecorded) -> String {
        self.refused += 1;
        let stage = stage.as_deref().map(|stage| format!(" {}", name(stage))).unwrap_or_default();
        let lines = evidence.iter().take(wording::SOME_DIFFERENCES).flat_map(varied);
        let body: String = [sentence(why)].into_iter().chain(lines).map(|line| format!("  {line}\n")).collect();
        format!("{BAD}REFUSED{BAD:#}    {BOLD}{}{stage}{BOLD:#}\n{body}", name(id))
    }

    pub fn summary(&self, path: &Path, is_written: bool) -> String {
        let gap = if self.verbosity == Verbosity::Quiet || self.cases + self.refused == 0 { "" } else { "\n" };
        let path = sentence(&path.to_string_lossy());
        let refused = format!("{} refused", count(self.refused, "case"));
        if !is_written {
            let way_out = if self.cases > 0 { "; --skip-refused writes the others" } else { "" };
            let cause = if self.refused > 0 { format!(": {refused}{way_out}") } else { String::new() };
            return format!("{gap}{BAD}NOT WRITTEN{BAD:#}  {path}{cause}\n");
        }
        let tallies = [(self.changed, "changed"), (self.unchanged, "unchanged"), (self.new, "new")];
        let tallies = tallies.iter().filter(|(stages, _)| *stages > 0).enumerate().map(|(place, &(stages, word))| {
            format!("{} {word}", if place == 0 { count(stages, "stage") } else { number(stages) })
        });
        let tallies: Vec<_> = tallies.chain((self.refused > 0).then_some(refused)).collect();
        let style = if self.refused == 0 { GOOD.bold() } else { WARN };
        let (cases, pythons) = (count(self.cases, "case"), name(&self.pythons.join(", ")));
        format!("{gap}{style}WROTE{style:#}  {path}: {cases} on Python {pythons}; {}\n", tallies.join(", "))
    }
}
