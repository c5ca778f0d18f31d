//! The reruns that stand between a first outcome and a verdict.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;

use super::compare::Expected;
use super::observed::Observed;
use super::survey::{Departure, Survey, Variation};
use crate::case::Script;
use crate::engine::{Declined, Engine, EngineKind, Outcome};
use crate::model::{Difference, Reason};
use crate::sandbox::Limit;
use crate::syntax::Chance;

/// How many hash seeds besides 0 must agree before a difference is drift.
pub const OTHER_SEEDS: u32 = 8;
/// The same for memory layouts.
const OTHER_LAYOUTS: u32 = 8;
/// How many of both must agree if a value only changed its order. Under eight, one set of two
/// members in 256 keeps its order by luck.
const SEEDS_FOR_REORDERING: u32 = 32;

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

    fn departure(&self) -> Departure {
        Departure { differences: self.differences.clone(), new_crash: self.new_crash.clone() }
    }

    /// Whether some value has the characters of its recording in another order.
    fn reorders(&self) -> bool {
        let sorted = |text: &String| {
            let mut bytes = text.clone().into_bytes();
            bytes.sort_unstable();
            bytes
        };
        let mut pairs = self.differences.iter().filter_map(|one| one.recorded.as_ref().zip(one.observed.as_ref()));
        pairs.any(|(recorded, observed)| recorded.len() == observed.len() && sorted(recorded) == sorted(observed))
    }

    fn is_warm(&self) -> bool {
        self.observed.outcome.engine == EngineKind::Warm
    }
}

/// One script on one interpreter.
pub struct Trial<'a> {
    engine: &'a Engine,
    script: &'a Script,
    expected: &'a Expected<'a>,
    chance: OnceLock<Chance>,
    /// A limit that only some runs meet makes them vary, however calm the script is.
    has_met_limit: AtomicBool,
}

impl<'a> Trial<'a> {
    pub fn new(engine: &'a Engine, script: &'a Script, expected: &'a Expected<'a>) -> Self {
        Self { engine, script, expected, chance: OnceLock::new(), has_met_limit: AtomicBool::new(false) }
    }

    pub async fn first_run(&self) -> Result<Run> {
        Ok(self.read(self.engine.run(self.script, 0).await?))
    }

    /// The run to report, and the variation if there is any.
    pub async fn settle(&self, first: Run, repeat: u32) -> Result<(Run, Option<Variation>)> {
        if first.observed.outcome.limit.is_some() || first.reproduces() && repeat <= 1 {
            return Ok((first, None));
        }
        if first.reproduces() {
            let variation = self.survey(Survey::of(first.departure()), repeat, first.is_warm()).await?;
            return Ok((first, variation));
        }

        let mut confirmed = self.read(self.engine.run_watched(self.script, 0).await?);
        if confirmed.observed.outcome.limit == Some(Limit::Timeout) {
            // Being watched slows a script down.
            confirmed = self.fresh_run(0).await?;
        }
        let confirming = first.is_warm().then(|| Declined::new("a difference is confirmed on the fresh engine"));
        confirmed.observed.outcome.declined = confirming.or_else(|| first.observed.outcome.declined.clone());
        // An unexplained permission error that the recording has too is the script's own.
        confirmed.observed.abort.take_if(|abort| !abort.certain && confirmed.differences.is_empty());
        if confirmed.observed.abort.is_some() {
            return Ok((confirmed, None));
        }
        // The warm engine finishes only a run that can see neither addresses nor the collector.
        let ignores_layout = first.is_warm() && first.differences == confirmed.differences;
        let cannot_vary = ignores_layout && !self.engine.may_show_hashes(self.script) && self.chance().is_calm;
        let seeds = if cannot_vary { 1 } else { repeat.max(OTHER_SEEDS + 1) };
        let mut survey = Survey::of(confirmed.departure());
        survey.add(0, self.trusted(first, 0, &survey).await?);
        let mut variation = self.survey(survey, seeds, ignores_layout).await?;
        if variation.is_none() && !cannot_vary && seeds < SEEDS_FOR_REORDERING && confirmed.reorders() {
            variation = self.survey(Survey::of(confirmed.departure()), SEEDS_FOR_REORDERING, ignores_layout).await?;
        }
        Ok((confirmed, variation))
    }

    pub fn chance(&self) -> &Chance {
        self.chance.get_or_init(|| Chance::of(self.script.source()))
    }

    /// Runs under the first `seeds` hash seeds, and under more if the outcome varies.
    async fn survey(&self, mut survey: Survey, seeds: u32, ignores_layout: bool) -> Result<Option<Variation>> {
        // Most scripts depend on neither seed nor layout, and varying both at once shows that in half the runs.
        let mut rearranged = Vec::new();
        if !ignores_layout && !survey.varies() {
            let mut agreeing = 1;
            while agreeing < seeds && rearranged.is_empty() {
                let Some(outcome) = self.rearranged(agreeing, agreeing).await? else { break };
                if outcome.differences == survey.first() { agreeing += 1 } else { rearranged.push(outcome) }
            }
            if agreeing == seeds {
                return Ok(None);
            }
        }
        self.vary_seed(&mut survey, if rearranged.is_empty() { seeds } else { seeds.max(OTHER_SEEDS + 1) }).await?;
        let reason = if survey.is_unstable {
            // The kernel puts each process at other addresses.
            let is_calm = self.chance().is_calm && !self.has_met_limit.load(Ordering::Relaxed);
            if is_calm || survey.shows_address() { Reason::MemoryLayout } else { Reason::Unstable }
        } else if !ignores_layout && let Some(reason) = self.vary_layout(&mut survey, rearranged).await? {
            reason
        } else {
            Reason::HashOrder
        };
        Ok(survey.varies().then(|| survey.into_variation(reason)))
    }

    async fn vary_seed(&self, survey: &mut Survey, seeds: u32) -> Result<()> {
        let mut seed = 1;
        while seed < seeds || seed <= OTHER_SEEDS && survey.varies() {
            let run = self.read(self.engine.run(self.script, seed).await?);
            survey.add(seed, self.trusted(run, seed, survey).await?);
            seed += 1;
        }
        // Chance looks like hash order until some seed gives two outcomes.
        for seed in 0..seed {
            if survey.varies() && !survey.is_unstable {
                survey.add(seed, self.fresh_run(seed).await?.departure());
            }
        }
        Ok(())
    }

    /// The reason, if runs in other layouts differ from each other. `earlier` ones had other seeds too.
    async fn vary_layout(&self, survey: &mut Survey, earlier: Vec<Departure>) -> Result<Option<Reason>> {
        let by_layout = self.each_layout().await?;
        let earlier = earlier.into_iter().filter(|_| !survey.varies());
        let outcomes: Vec<_> = by_layout.iter().flatten().cloned().chain(earlier).collect();
        if outcomes.iter().all(|outcome| *outcome == outcomes[0]) {
            return Ok(None);
        }
        for outcome in outcomes {
            survey.include(outcome);
        }
        // Chance looks like layout too, but it does not come out the same way twice.
        let repeats = by_layout.iter().any(|outcome| *outcome != by_layout[0]);
        let is_layout = self.chance().is_calm || repeats && self.each_layout().await? == by_layout;
        Ok(Some(if is_layout { Reason::MemoryLayout } else { Reason::Unstable }))
    }

    async fn each_layout(&self) -> Result<Vec<Option<Departure>>> {
        let mut outcomes = Vec::new();
        for layout in 1..=OTHER_LAYOUTS {
            outcomes.push(self.rearranged(0, layout).await?);
        }
        Ok(outcomes)
    }

    /// `None` if the run says nothing: another layout costs time and memory, so a limit may be our doing.
    async fn rearranged(&self, seed: u32, layout: u32) -> Result<Option<Departure>> {
        let run = self.engine.run_rearranged(self.script, seed, layout).await?.map(|outcome| self.read(outcome));
        let is_cut_short = |run: &Run| run.observed.abort.as_ref().is_some_and(|abort| abort.certain);
        Ok(run.filter(|run| !is_cut_short(run)).map(|run| run.departure()))
    }

    /// A warm run may add to the agreement, but only a fresh one may break it.
    async fn trusted(&self, run: Run, seed: u32, survey: &Survey) -> Result<Departure> {
        let dissents = run.is_warm() && run.differences != survey.first();
        Ok(if dissents { self.fresh_run(seed).await? } else { run }.departure())
    }

    async fn fresh_run(&self, seed: u32) -> Result<Run> {
        Ok(self.read(self.engine.run_fresh(self.script, seed).await?))
    }

    fn read(&self, outcome: Outcome) -> Run {
        let observed = Observed::new(self.engine, outcome);
        self.has_met_limit.fetch_or(observed.abort.is_some(), Ordering::Relaxed);
        Run {
            differences: self.expected.differences(&observed),
            new_crash: self.expected.new_crash(&observed),
            observed,
        }
    }
}
