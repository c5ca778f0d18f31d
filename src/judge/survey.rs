//! The outcomes of one script's runs, and what varies among them.

use std::collections::{BTreeSet, HashSet};

use crate::model::{Difference, Reason};

/// How a script's outcome varies from run to run.
pub struct Variation {
    pub reason: Reason,
    /// The labels of the checks that vary.
    pub varying: Vec<String>,
    /// The differences that are the same in every run.
    pub steady: Vec<Difference>,
    /// How runs ended that the recorded one did not: exceptions, signals and unusual exit codes.
    pub crashes: Vec<String>,
}

/// What a survey keeps of one run. Two are equal if they differ from the recording in the same way.
#[derive(Clone)]
pub struct Departure {
    pub differences: Vec<Difference>,
    pub new_crash: Option<String>,
}

impl PartialEq for Departure {
    fn eq(&self, other: &Self) -> bool {
        self.differences == other.differences
    }
}

/// The distinct outcomes so far, each as its differences from the recording.
pub struct Survey {
    outcomes: Vec<Vec<Difference>>,
    /// For each seed, the place in `outcomes` of its first one.
    by_seed: Vec<usize>,
    /// Whether some seed has given two outcomes.
    pub is_unstable: bool,
    crashes: BTreeSet<String>,
}

impl Survey {
    /// Starts with the outcome for seed 0.
    pub fn of(first: Departure) -> Self {
        let crashes = first.new_crash.into_iter().collect();
        Self { outcomes: vec![first.differences], by_seed: vec![0], is_unstable: false, crashes }
    }

    pub fn first(&self) -> &[Difference] {
        &self.outcomes[0]
    }

    /// New seeds must come in order.
    pub fn add(&mut self, seed: u32, outcome: Departure) {
        let place = self.include(outcome);
        match self.by_seed.get(seed as usize) {
            Some(&earlier) => self.is_unstable |= earlier != place,
            None => self.by_seed.push(place),
        }
    }

    /// Adds an outcome that belongs to no seed, and gives its place.
    pub fn include(&mut self, Departure { differences: outcome, new_crash }: Departure) -> usize {
        self.crashes.extend(new_crash);
        self.outcomes.iter().position(|known| *known == outcome).unwrap_or_else(|| {
            self.outcomes.push(outcome);
            self.outcomes.len() - 1
        })
    }

    pub fn varies(&self) -> bool {
        self.outcomes.len() > 1
    }

    /// Whether a value that varies holds a default `repr`.
    pub fn shows_address(&self) -> bool {
        let later = self.outcomes[1..].iter().flatten().filter(|difference| !self.first().contains(difference));
        later.filter_map(|difference| difference.observed.as_ref()).any(|value| value.contains(" at 0x"))
    }

    pub fn into_variation(self, reason: Reason) -> Variation {
        let sets: Vec<HashSet<&Difference>> = self.outcomes.iter().map(|outcome| outcome.iter().collect()).collect();
        let is_steady = |difference: &&Difference| sets.iter().all(|set| set.contains(difference));
        let unsteady = self.outcomes.iter().flatten().filter(|difference| !is_steady(difference));
        let mut varying: Vec<String> = unsteady.filter_map(|difference| difference.check.clone()).collect();
        varying.sort();
        varying.dedup();
        // A varying check's pass flag may well fail every time; that is part of its varying.
        let is_apart = |one: &&Difference| {
            one.field != "passed" || one.check.as_ref().is_none_or(|label| varying.binary_search(label).is_err())
        };
        let steady = self.outcomes[0].iter().filter(is_steady).filter(is_apart).cloned().collect();
        Variation { reason, varying, steady, crashes: self.crashes.into_iter().collect() }
    }
}
