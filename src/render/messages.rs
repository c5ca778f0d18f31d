//! Warnings and notes grouped by their text, since one of them often comes in thousands of stages.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::columns::Columns;
use super::document::{Block, Style, details, paragraph, section};
use super::medium::Medium;
use super::wording::{self, sentence};
use crate::model::{Row, StageResult};
use crate::store::Report;
use crate::text::count;

/// Without `-v`, this many different texts are kept, and each names this many of its stages.
const MAX_TEXTS: usize = 20;
const MAX_NAMED_STAGES: usize = 3;

/// Where one warning or note appears.
#[derive(Default)]
struct Occurrences {
    pythons: BTreeSet<String>,
    stages: u64,
    named: Vec<String>,
    /// What the stages are counted as, if they are all of one kind.
    noun: Option<&'static str>,
}

pub struct Messages {
    medium: Medium,
    /// A warning from a library's file sorts after those of the project.
    by_text: BTreeMap<(bool, String), Occurrences>,
    /// How often a text came for which there was no room.
    left_out: u64,
}

impl Messages {
    pub fn new(medium: Medium) -> Self {
        Self { medium, by_text: BTreeMap::new(), left_out: 0 }
    }

    /// Adds the texts that `texts_of` picks from each of the stage's results.
    pub fn add<'r, Texts: Iterator<Item = &'r String>>(
        &mut self,
        row: &'r Row,
        texts_of: impl Fn(&'r StageResult) -> Texts,
    ) {
        let mut pythons_by_text = BTreeMap::<&str, Vec<String>>::new();
        for result in &row.results {
            for text in texts_of(result) {
                pythons_by_text.entry(text).or_default().push(result.interpreter.clone());
            }
        }
        for (text, pythons) in pythons_by_text {
            let key = (text.starts_with("<python>"), sentence(text));
            if self.by_text.len() >= self.medium.limit(MAX_TEXTS, MAX_TEXTS) && !self.by_text.contains_key(&key) {
                self.left_out += 1;
                match self.by_text.last_entry() {
                    Some(last) if last.key().0 && !key.0 => last.remove(),
                    _ => continue,
                };
            }
            let occurrences = self.by_text.entry(key).or_default();
            occurrences.pythons.extend(pythons);
            occurrences.stages += 1;
            let noun = wording::noun(&row.results[0]);
            occurrences.noun = Some(if occurrences.noun.is_none_or(|known| known == noun) { noun } else { "place" });
            if occurrences.named.len() < self.medium.limit(MAX_NAMED_STAGES, MAX_NAMED_STAGES) {
                occurrences.named.push(wording::stage_name(&row.results[0]));
            }
        }
    }

    /// Each text, and under it `on 3.12.14 in FX-1 broken and 2 more stages`.
    pub fn section(&self, heading: &str, noun: &str, columns: &Columns) -> Block {
        let items = self.by_text.iter().map(|((_, text), Occurrences { pythons, stages, named, noun })| {
            let mut place = format!("on {} in {}", columns.ranges(pythons), named.join(", "));
            if let more @ 1.. = stages - named.len() as u64 {
                place += &format!(" and {}", count(more, &format!("more {}", noun.unwrap_or_default())));
            }
            details(Style::Quoted.text(text), [paragraph(place)])
        });
        section(heading, [self.medium.list(items, self.by_text.len() as u64 + self.left_out, noun)])
    }
}

/// The Python warnings that the recordings lack.
pub fn warnings(report: &Report, medium: Medium) -> Result<Block> {
    let mut warnings = Messages::new(medium);
    if report.has_warnings {
        for row in report.rows() {
            warnings.add(&row?, |result| result.warnings.iter());
        }
    }
    let columns = Columns::new(&report.head.interpreters);
    Ok(warnings.section("New warnings, which may be errors in a later Python", "warning", &columns))
}
