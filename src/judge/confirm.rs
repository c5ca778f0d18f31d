//! The reruns that stand between a first outcome and a verdict.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;

use super::compare::Expected;
use super::{Difference, Observed, Reason};
use crate::case::Script;
use crate::engine::{Engine, EngineKind, Outcome};
use crate::sandbox::Limit;

/// How many hash seeds besides 0 must agree before a difference is drift.
pub const OTHER_SEEDS: u32 = 8;

/// One run and how it differs from the recording.
pub struct Run {
    pub observed: Observed,
    pub differences: Vec<Difference>,
    new_crash: Option<String>,
}

impl Run {
    pub fn reproduces(&self) -> bool {
        self.differences.is_empty() && self.observed.abort.is_none()
    }

    fn is_warm(&self) -> bool {
        self.observed.outcome.engine == EngineKind::Warm
    }
}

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

/// One script on one interpreter.
pub struct Trial<'a> {
    pub engine: &'a Engine,
    pub script: &'a Script,
    pub expected: &'a Expected<'a>,
}

impl Trial<'_> {
    pub async fn first_run(&self) -> Result<Run> {
        Ok(self.read(self.engine.run(self.script, 0).await?))
    }

    /// The run to report, and the variation if there is any.
    pub async fn settle(&self, first: Run, repeat: u32) -> Result<(Run, Option<Variation>)> {
        if first.observed.outcome.limit.is_some() {
            return Ok((first, None));
        }
        if first.reproduces() {
            let survey = Survey::of(&first);
            return Ok((first, self.survey(survey, repeat, false).await?));
        }

        let mut confirmed = self.read(self.engine.run_watched(self.script, 0).await?);
        if confirmed.observed.outcome.limit == Some(Limit::Timeout) {
            // Being watched slows a script down.
            confirmed = self.fresh_run(0).await?;
        }
        // An unexplained permission error that the recording has too is the script's own.
        confirmed.observed.abort.take_if(|abort| !abort.certain && confirmed.differences.is_empty());
        if confirmed.observed.abort.is_some() {
            return Ok((confirmed, None));
        }
        let mut survey = Survey::of(&confirmed);
        survey.add(0, self.trusted(first, 0, &survey).await?);
        let variation = self.survey(survey, repeat, true).await?;
        Ok((confirmed, variation))
    }

    async fn survey(&self, mut survey: Survey, repeat: u32, in_doubt: bool) -> Result<Option<Variation>> {
        let mut seeds = 1;
        while seeds < repeat || seeds <= OTHER_SEEDS && (in_doubt || survey.varies()) {
            let run = self.read(self.engine.run(self.script, seeds).await?);
            survey.add(seeds, self.trusted(run, seeds, &survey).await?);
            seeds += 1;
        }
        if !survey.varies() {
            return Ok(None);
        }
        // Chance looks like hash order until some seed gives two outcomes.
        for seed in 0..=OTHER_SEEDS {
            if !survey.is_unstable {
                survey.add(seed, self.fresh_run(seed).await?);
            }
        }
        Ok(Some(survey.into_variation()))
    }

    /// A warm run may add to the agreement, but only a fresh one may break it.
    async fn trusted(&self, run: Run, seed: u32, survey: &Survey) -> Result<Run> {
        let dissents = run.is_warm() && run.differences != survey.outcomes[0];
        if dissents { self.fresh_run(seed).await } else { Ok(run) }
    }

    async fn fresh_run(&self, seed: u32) -> Result<Run> {
        Ok(self.read(self.engine.run_fresh(self.script, seed).await?))
    }

    fn read(&self, outcome: Outcome) -> Run {
        let observed = Observed::new(self.engine, outcome);
        Run {
            differences: self.expected.differences(&observed),
            new_crash: self.expected.new_crash(&observed),
            observed,
        }
    }
}

/// The distinct outcomes so far, each as its differences from the recording.
struct Survey {
    outcomes: Vec<Vec<Difference>>,
    /// For each seed, the place in `outcomes` of its first one.
    by_seed: Vec<usize>,
    is_unstable: bool,
    crashes: BTreeSet<String>,
}

impl Survey {
    fn of(run: &Run) -> Self {
        let crashes = run.new_crash.iter().cloned().collect();
        Self { outcomes: vec![run.differences.clone()], by_seed: vec![0], is_unstable: false, crashes }
    }

    /// New seeds must come in order.
    fn add(&mut self, seed: u32, Run { differences: outcome, new_crash, .. }: Run) {
        self.crashes.extend(new_crash);
        let place = self.outcomes.iter().position(|known| *known == outcome).unwrap_or_else(|| {
            self.outcomes.push(outcome);
            self.outcomes.len() - 1
        });
        match self.by_seed.get(seed as usize) {
            Some(&earlier) => self.is_unstable |= earlier != place,
            None => self.by_seed.push(place),
        }
    }

    fn varies(&self) -> bool {
        self.outcomes.len() > 1
    }

    fn into_variation(self) -> Variation {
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
        let reason = if self.is_unstable { Reason::Unstable } else { Reason::HashOrder };
        Variation { reason, varying, steady, crashes: self.crashes.into_iter().collect() }
    }
}
