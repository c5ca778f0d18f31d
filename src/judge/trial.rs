//! One script on one interpreter: its first run, and what the confirming runs make of it.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use anyhow::Result;

use super::compare::Expected;
use super::confirm::{OTHER_SEEDS, Repeatable, Survey};
use super::observed::Observed;
use super::variation::{RunSummary, Variation};
use crate::case::Script;
use crate::engine::{Declined, Engine, EngineKind, Outcome};
use crate::model::Difference;
use crate::sandbox::Limit;
use crate::syntax::Chance;

/// How many seeds and layouts must agree if a value only changed its order. Under eight, one set of two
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

    fn summary(&self) -> RunSummary {
        RunSummary { differences: self.differences.clone(), new_crash: self.new_crash.clone() }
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
    /// A limit that only some runs meet makes them vary, even if the script is deterministic.
    has_met_limit: AtomicBool,
}

impl<'a> Trial<'a> {
    pub fn new(engine: &'a Engine, script: &'a Script, expected: &'a Expected<'a>) -> Self {
        Self { engine, script, expected, chance: OnceLock::new(), has_met_limit: AtomicBool::new(false) }
    }

    pub async fn first_run(&self) -> Result<Run> {
        if self.expected.is_own_script() {
            return Ok(self.read(self.engine.run_noting_refusals(self.script).await?));
        }
        Ok(self.read(self.engine.run(self.script, 0).await?))
    }

    /// The run to report, and the variation if there is any.
    pub async fn confirm(&self, first: Run, repeat: u32) -> Result<(Run, Option<Variation>)> {
        if first.observed.outcome.limit.is_some() || first.reproduces() && repeat <= 1 {
            return Ok((first, None));
        }
        if first.reproduces() {
            let variation = self.survey(&first, Vec::new(), repeat, first.is_warm()).await?;
            return Ok((first, variation));
        }

        let mut confirmed = match self.expected.is_own_script() {
            true => self.first_run().await?,
            false => self.read(self.engine.run_watched(self.script, 0).await?),
        };
        if confirmed.observed.outcome.limit == Some(Limit::Timeout) {
            // Being watched slows a script down.
            confirmed = self.read(self.engine.run_fresh(self.script, 0).await?);
        }
        let confirming = first.is_warm().then(|| Declined::new("a difference is confirmed on the fresh engine"));
        confirmed.observed.outcome.declined = confirming.or_else(|| first.observed.outcome.declined.clone());
        // An unexplained permission error that the recording has too is the script's own.
        let is_as_recorded = confirmed.differences.is_empty() && !self.expected.is_own_script();
        confirmed.observed.abort.take_if(|abort| !abort.certain && is_as_recorded);
        if confirmed.observed.abort.is_some() {
            return Ok((confirmed, None));
        }
        // The warm engine finishes only a run that can see neither addresses nor the collector.
        let ignores_layout = first.is_warm() && first.differences == confirmed.differences;
        let cannot_vary = ignores_layout && !self.engine.may_show_hashes(self.script) && self.chance().is_deterministic;
        let seeds = if cannot_vary { 1 } else { repeat.max(OTHER_SEEDS + 1) };
        let engines_differ = first.is_warm() && first.differences != confirmed.differences;
        let mut repeats = vec![if engines_differ { self.run(0).await? } else { first.summary() }];
        if self.chance().clock.is_some() {
            // Quick runs agree on a clock in whole seconds.
            let now = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
            tokio::time::sleep(Duration::from_secs(1) - Duration::from_nanos(now.subsec_nanos().into())).await;
            repeats.push(self.run(0).await?);
        }
        let mut variation = self.survey(&confirmed, repeats, seeds, ignores_layout).await?;
        if variation.is_none() && !cannot_vary && seeds < SEEDS_FOR_REORDERING && confirmed.reorders() {
            variation = self.survey(&confirmed, Vec::new(), SEEDS_FOR_REORDERING, ignores_layout).await?;
        }
        Ok((confirmed, variation))
    }

    pub fn chance(&self) -> &Chance {
        self.chance.get_or_init(|| Chance::of(self.expected.source()))
    }

    async fn survey(
        &self,
        first: &Run,
        repeats: Vec<RunSummary>,
        seeds: u32,
        ignores_layout: bool,
    ) -> Result<Option<Variation>> {
        let found = Survey::new(self, first.summary(), repeats).conclude(seeds, ignores_layout).await?;
        Ok(found.map(|(reason, runs)| Variation::of(reason, &runs)))
    }

    fn read(&self, outcome: Outcome) -> Run {
        let observed = self.expected.observe(self.engine, outcome);
        self.has_met_limit.fetch_or(observed.abort.is_some(), Ordering::Relaxed);
        Run {
            differences: self.expected.differences(&observed),
            new_crash: self.expected.new_crash(&observed),
            observed,
        }
    }
}

impl Repeatable for Trial<'_> {
    type Outcome = RunSummary;

    const COLLECTS_OUTCOMES: bool = true;

    async fn run(&self, seed: u32) -> Result<RunSummary> {
        Ok(self.read(self.engine.run_fresh(self.script, seed).await?).summary())
    }

    /// A warm run may add to the agreement, but only a fresh one may break it.
    async fn run_expecting(&self, seed: u32, usual: &RunSummary) -> Result<RunSummary> {
        let run = self.read(self.engine.run(self.script, seed).await?);
        if run.is_warm() && run.differences != usual.differences { self.run(seed).await } else { Ok(run.summary()) }
    }

    /// Another layout costs time and memory, so a limit that such a run meets may be our doing.
    async fn run_rearranged(&self, seed: u32, layout: u32) -> Result<Option<RunSummary>> {
        let run = self.engine.run_rearranged(self.script, seed, layout).await?.map(|outcome| self.read(outcome));
        let is_cut_short = |run: &Run| run.observed.abort.as_ref().is_some_and(|abort| abort.certain);
        Ok(run.filter(|run| !is_cut_short(run)).map(|run| run.summary()))
    }

    fn is_deterministic(&self) -> bool {
        self.chance().is_deterministic && self.engine.project().is_none() && !self.has_met_limit.load(Ordering::Relaxed)
    }

    fn shows_address(runs: &[RunSummary]) -> bool {
        let later = runs[1..].iter().flat_map(|run| &run.differences).filter(|one| !runs[0].differences.contains(one));
        later.filter_map(|difference| difference.observed.as_ref()).any(|value| value.contains(" at 0x"))
    }
}
