//! What changes from one Python to another. The terminal and the page both count it here.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;

use super::columns::Columns;
use super::vocabulary::Vocabulary;
use crate::model::{Row, Verdict};
use crate::text::number;

/// What becomes of a stage between two Pythons.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum UpgradeEffect {
    Stops,
    Starts,
    DiffersOtherwise,
    Same,
    /// One of the two did not reproduce or drift, or the stage differs even where it was recorded.
    NoClaim,
}

impl UpgradeEffect {
    pub fn name(self, words: Vocabulary) -> &'static str {
        match self {
            Self::Stops => words.choose("no longer reproduced", "newly changed"),
            Self::Starts => words.choose("newly reproduced", "the same again"),
            Self::DiffersOtherwise => words.choose("drifted in another way", "changed in another way"),
            Self::Same => "unchanged",
            Self::NoClaim => "not comparable",
        }
    }
}

/// The part of a stage's result on one Python that is compared with the other Pythons.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
pub struct Cell {
    verdict: Verdict,
    accepted: bool,
    /// Equal in the cells of one stage that have the same outcome.
    outcome: usize,
    /// Whether it passes, if it did the opposite in the recording or on the reference.
    passes: Option<bool>,
}

/// One stage's cell on each Python. Even a large archive has few different profiles.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Profile {
    /// `None` in the column of a Python that it did not run on.
    pub cells: Vec<Option<Cell>>,
    differs_where_recorded: bool,
}

impl Profile {
    pub fn of(row: &Row, columns: &Columns) -> Self {
        let mut cells = vec![None; columns.count()];
        for result in &row.results {
            let outcome = row.results.iter().position(|other| other.has_same_outcome(result)).unwrap_or_default();
            let passes = result.turned_to_passing().filter(|_| result.verdict == Verdict::Drifted);
            let cell = Cell { verdict: result.verdict, accepted: result.accepted, outcome, passes };
            if let Some(column) = columns.of(result) {
                cells[column] = Some(cell);
            }
        }
        let differs_where_recorded =
            row.explanation.as_ref().is_some_and(|finding| finding.differs_on_recorded_version);
        Self { cells, differs_where_recorded }
    }

    pub fn effect(&self, from: usize, to: usize) -> UpgradeEffect {
        let (Some(before), Some(after)) = (self.comparable(from), self.comparable(to)) else {
            return UpgradeEffect::NoClaim;
        };
        match (before.verdict == Verdict::Reproduced, after.verdict == Verdict::Reproduced) {
            (true, true) => UpgradeEffect::Same,
            (true, false) => UpgradeEffect::Stops,
            (false, true) => UpgradeEffect::Starts,
            (false, false) if before.outcome == after.outcome => UpgradeEffect::Same,
            (false, false) => UpgradeEffect::DiffersOtherwise,
        }
    }

    /// The cell in `column`, unless it says nothing about drift.
    fn comparable(&self, column: usize) -> Option<Cell> {
        self.cells[column].filter(|cell| match cell.verdict {
            Verdict::Reproduced | Verdict::Drifted => !self.differs_where_recorded,
            Verdict::Flaky | Verdict::Aborted | Verdict::Corrupt | Verdict::Unrecorded => false,
        })
    }

    /// The neighbours between which it changes. A Python whose result is not comparable is skipped.
    fn steps(&self, columns: &Columns) -> Vec<(usize, usize)> {
        let comparable: Vec<_> = (0..self.cells.len()).filter(|&column| self.comparable(column).is_some()).collect();
        let pairs = comparable.windows(2).map(|pair| (pair[0], pair[1]));
        pairs
            .filter(|&(from, to)| columns.are_same_build(from, to) && self.effect(from, to) != UpgradeEffect::Same)
            .collect()
    }
}

/// How many stages change between two Pythons.
#[derive(Serialize)]
pub struct Upgrade {
    pub from: usize,
    pub to: usize,
    stops: u64,
    starts: u64,
    differs_otherwise: u64,
    /// `5 no longer reproduced, 1 newly reproduced`.
    pub words: String,
}

/// The profiles of a run's stages.
#[derive(Default)]
pub struct Upgrades {
    /// Each profile's number, and how many stages have it.
    profiles: HashMap<Profile, (usize, u64)>,
}

impl Upgrades {
    /// Gives the number of the stage's profile, counted from 0 in the order of their first use.
    pub fn add(&mut self, row: &Row, columns: &Columns) -> usize {
        let next = self.profiles.len();
        let (number, stages) = self.profiles.entry(Profile::of(row, columns)).or_insert((next, 0));
        *stages += 1;
        *number
    }

    /// In the order of their numbers.
    pub fn profiles(&self) -> Vec<&Profile> {
        let mut profiles: Vec<_> = self.profiles.keys().collect();
        profiles.sort_by_key(|profile| self.profiles[profile].0);
        profiles
    }

    /// Each step up in version at which some stage changes.
    pub fn steps(&self, columns: &Columns, words: Vocabulary) -> Vec<Upgrade> {
        let steps: BTreeSet<_> = self.profiles.keys().flat_map(|profile| profile.steps(columns)).collect();
        steps.into_iter().map(|(from, to)| self.between(from, to, words)).collect()
    }

    fn between(&self, from: usize, to: usize, words: Vocabulary) -> Upgrade {
        let total = |effect| {
            let profiles = self.profiles.iter().filter(|(profile, _)| profile.effect(from, to) == effect);
            profiles.map(|(_, (_, stages))| stages).sum()
        };
        let [stops, starts, differs_otherwise] =
            [UpgradeEffect::Stops, UpgradeEffect::Starts, UpgradeEffect::DiffersOtherwise].map(total);
        let parts = [
            (stops, UpgradeEffect::Stops),
            (starts, UpgradeEffect::Starts),
            (differs_otherwise, UpgradeEffect::DiffersOtherwise),
        ];
        let parts = parts.iter().filter(|(stages, _)| *stages > 0);
        let parts = parts.map(|(stages, effect)| format!("{} {}", number(*stages), effect.name(words)));
        Upgrade { from, to, stops, starts, differs_otherwise, words: parts.collect::<Vec<_>>().join(", ") }
    }
}
