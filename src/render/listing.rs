//! The results of `verify` in a terminal, drawn as they come.

use std::collections::BTreeMap;

use super::document::{Block, Style, Text, details, paragraph, terminal};
use super::finding;
use super::medium::Medium;
use super::vocabulary::Vocabulary;
use super::wording::{self, name, sentence, stage_name};
use crate::model::{Row, StageResult};
use crate::text::count;

/// A run with more results than this lists only its findings.
const MAX_SMALL_RUN: usize = 40;
/// How many different notes on unlisted stages are shown.
const MAX_NOTES: usize = 20;
/// A longer name pushes only its own line out of line.
const MAX_NAME_WIDTH: usize = 40;

/// It holds the first results back until it knows whether the run is large.
pub struct Listing {
    medium: Medium,
    /// `None` once the run has proved large.
    held: Option<Vec<StageResult>>,
    /// For each note on a stage that is not listed, how often it came and where it came first.
    notes: BTreeMap<String, (u64, String, Vocabulary)>,
    other_notes: u64,
    /// Whether the last result took one line. A finding needs an empty line after that.
    after_line: bool,
}

impl Listing {
    pub fn new(medium: Medium) -> Self {
        Self { medium, held: Some(Vec::new()), notes: BTreeMap::new(), other_notes: 0, after_line: false }
    }

    /// Returns what is to be printed now.
    pub fn add(&mut self, result: StageResult) -> String {
        match &mut self.held {
            _ if self.medium.is_verbose() => self.draw(result, 0),
            Some(held) if held.len() < MAX_SMALL_RUN => {
                held.push(result);
                String::new()
            }
            held => held.take().into_iter().flatten().chain([result]).map(|one| self.draw_if_failing(one)).collect(),
        }
    }

    /// Returns the rest.
    pub fn finish(mut self) -> String {
        let held = self.held.take().unwrap_or_default();
        let width = held.iter().map(|result| Text::from(stage_name(result)).width()).max().unwrap_or(0);
        let mut text: String = held.into_iter().map(|result| self.draw(result, width.min(MAX_NAME_WIDTH))).collect();
        let notes = self.notes.iter().map(|(note, (times, first, words))| match times - 1 {
            0 => format!("{first}: {note}"),
            others => format!("{first} and {}: {note}", count(others, &format!("other {}", words.noun()))),
        });
        let notes = notes.chain(self.medium.left_out(self.other_notes, "note"));
        text.extend(notes.map(|note| terminal::line(&(Style::Warning.text("note:") + " " + note))));
        if self.after_line || !self.notes.is_empty() { text + "\n" } else { text }
    }

    fn draw_if_failing(&mut self, result: StageResult) -> String {
        if result.fails_run() {
            return self.draw(result, 0);
        }
        let own_notes = result.notes.iter().filter(|_| !result.accepted).map(|note| sentence(note));
        for note in own_notes.chain(wording::baseline_entry(&result)) {
            if self.notes.len() < MAX_NOTES || self.notes.contains_key(&note) {
                self.notes.entry(note).or_insert_with(|| (0, stage_name(&result), Vocabulary::of(&result))).0 += 1;
            } else {
                self.other_notes += 1;
            }
        }
        String::new()
    }

    fn draw(&mut self, result: StageResult, name_width: usize) -> String {
        let is_verbose = self.medium.is_verbose();
        let checks = is_verbose.then(|| checks(&result));
        let is_in_full = result.fails_run() || (result.accepted && is_verbose);
        let after_line = std::mem::replace(&mut self.after_line, !is_in_full);
        if is_in_full {
            let row = Row { results: vec![result], explanation: None };
            let (heading, body) = finding::heading_and_body(&row, None, None, self.medium);
            let gap = if after_line { "\n" } else { "" };
            return gap.to_owned() + &terminal::blocks(&[details(heading, body.into_iter().chain(checks))]);
        }
        let start = |word| {
            let word = wording::verdict_style(&result).text(word).padded("reproduced".len());
            word + "  " + Text::from(stage_name(&result)).padded(name_width) + "  "
        };
        if result.accepted {
            let why = format!("{}, as {}", wording::verdict(&result), wording::acceptance(&result));
            return terminal::line(&(start("accepted") + why));
        }
        let mut line = start(Vocabulary::of(&result).verdict(result.verdict)) + wording::as_recorded(&result);
        if is_verbose {
            let recorded = result.recorded_elapsed_ms.map(|ms| format!(", recorded {ms:.1} ms")).unwrap_or_default();
            line +=
                Style::Dim.text(format!("  {:.1} ms on {}{recorded}", result.elapsed_ms, name(&result.interpreter)));
        }
        let notes = result.notes.iter().map(|note| paragraph(Style::Dim.text(format!("note: {}", sentence(note)))));
        terminal::block(&details(line, checks.into_iter().chain(notes)))
    }
}

/// The digest of the source, and each check.
fn checks(result: &StageResult) -> Block {
    let value = |value: &Option<String>| value.as_deref().map_or_else(|| "nothing".to_owned(), name);
    let checks = result.checks.iter().map(|check| {
        let outcome = format!("  {}: {}", name(&check.check), value(&check.actual));
        if check.passed == Some(true) {
            Style::Dim.text("pass") + outcome
        } else {
            format!("fail{outcome}, expected {}", value(&check.expected)).into()
        }
    });
    Block::code([Style::Dim.text(format!("SHA-256 {}", name(&result.sha256)))].into_iter().chain(checks))
}
