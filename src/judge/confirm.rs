//! The reruns that stand between a difference and a verdict. Scripts and tests go through the same ones.

use anyhow::Result;

use crate::model::Reason;

/// How many hash seeds besides 0 must agree before a difference is drift.
pub const OTHER_SEEDS: u32 = 8;
/// The same for memory layouts.
const OTHER_LAYOUTS: u32 = 8;

/// Why an outcome varies from run to run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flakiness {
    HashOrder,
    MemoryLayout,
    Unstable,
}

impl From<Flakiness> for Reason {
    fn from(flakiness: Flakiness) -> Self {
        match flakiness {
            Flakiness::HashOrder => Self::HashOrder,
            Flakiness::MemoryLayout => Self::MemoryLayout,
            Flakiness::Unstable => Self::Unstable,
        }
    }
}

/// A script or a test that can be run again under other conditions.
pub trait Repeatable: Sync {
    type Outcome: Clone + PartialEq + Send + Sync;

    /// Whether runs go on once the reason is known, to learn the forms that the outcome takes.
    const COLLECTS_OUTCOMES: bool;

    /// One more run on a fresh interpreter.
    fn run(&self, seed: u32) -> impl Future<Output = Result<Self::Outcome>> + Send;

    /// The same, but a cheaper run will do if it comes out as `usual`.
    fn run_expecting(&self, seed: u32, _usual: &Self::Outcome) -> impl Future<Output = Result<Self::Outcome>> + Send {
        self.run(seed)
    }

    /// One more run in another memory layout, counted from 1. `None` if that run says nothing.
    fn run_rearranged(&self, seed: u32, layout: u32) -> impl Future<Output = Result<Option<Self::Outcome>>> + Send;

    /// Whether it is known that nothing but hashes, addresses and the collector can make two runs differ.
    fn is_deterministic(&self) -> bool {
        false
    }

    /// Whether the part that varies holds a default `repr`.
    fn shows_address(_outcomes: &[Self::Outcome]) -> bool {
        false
    }
}

/// The distinct outcomes of one subject's runs so far.
pub struct Survey<'a, R: Repeatable> {
    subject: &'a R,
    outcomes: Vec<R::Outcome>,
    /// For each seed, the place in `outcomes` of its first one.
    by_seed: Vec<usize>,
    /// Whether some seed has given two outcomes.
    is_unstable: bool,
}

impl<'a, R: Repeatable> Survey<'a, R> {
    /// Starts with the outcomes of one or more runs under seed 0.
    pub fn new(subject: &'a R, first: R::Outcome, repeats: impl IntoIterator<Item = R::Outcome>) -> Self {
        let mut survey = Self { subject, outcomes: vec![first], by_seed: vec![0], is_unstable: false };
        for outcome in repeats {
            survey.add(0, outcome);
        }
        survey
    }

    /// Runs under the first `seeds` hash seeds, and under more if the outcome varies. If it does, this gives
    /// the reason and the outcomes.
    pub async fn conclude(mut self, seeds: u32, ignores_layout: bool) -> Result<Option<(Flakiness, Vec<R::Outcome>)>> {
        // Most subjects depend on neither seed nor layout, and varying both at once shows that in half the runs.
        let mut differing = None;
        if !ignores_layout && !self.varies() {
            let mut agreeing = 1;
            while agreeing < seeds && differing.is_none() {
                let Some(outcome) = self.subject.run_rearranged(agreeing, agreeing).await? else { break };
                if outcome == self.outcomes[0] { agreeing += 1 } else { differing = Some(outcome) }
            }
            if agreeing == seeds {
                return Ok(None);
            }
        }
        self.vary_seed(if differing.is_some() { seeds.max(OTHER_SEEDS + 1) } else { seeds }).await?;
        let reason = if self.is_unstable {
            // The kernel puts each process at other addresses.
            let is_layout = self.subject.is_deterministic() || R::shows_address(&self.outcomes);
            if is_layout { Flakiness::MemoryLayout } else { Flakiness::Unstable }
        } else if !ignores_layout && let Some(reason) = self.vary_layout(differing).await? {
            reason
        } else {
            Flakiness::HashOrder
        };
        Ok(self.varies().then_some((reason, self.outcomes)))
    }

    async fn vary_seed(&mut self, seeds: u32) -> Result<()> {
        let mut seed = 1;
        while (seed < seeds || seed <= OTHER_SEEDS && self.varies()) && (R::COLLECTS_OUTCOMES || !self.is_unstable) {
            let outcome = self.subject.run_expecting(seed, &self.outcomes[0]).await?;
            self.add(seed, outcome);
            seed += 1;
        }
        // Chance looks like hash order until some seed gives two outcomes.
        for seed in 0..seed {
            if self.varies() && !self.is_unstable {
                let outcome = self.subject.run(seed).await?;
                self.add(seed, outcome);
            }
        }
        Ok(())
    }

    /// The reason, if runs in other layouts differ from each other. The `earlier` one had another seed too.
    async fn vary_layout(&mut self, earlier: Option<R::Outcome>) -> Result<Option<Flakiness>> {
        let by_layout = self.each_layout().await?;
        let outcomes: Vec<_> = by_layout.iter().flatten().cloned().chain(earlier.filter(|_| !self.varies())).collect();
        if outcomes.iter().all(|outcome| *outcome == outcomes[0]) {
            return Ok(None);
        }
        for outcome in outcomes {
            self.include(outcome);
        }
        // Chance looks like layout too, but it does not come out the same way twice.
        let repeats = by_layout.iter().any(|outcome| *outcome != by_layout[0]);
        let is_layout = self.subject.is_deterministic() || repeats && self.each_layout().await? == by_layout;
        Ok(Some(if is_layout { Flakiness::MemoryLayout } else { Flakiness::Unstable }))
    }

    async fn each_layout(&self) -> Result<Vec<Option<R::Outcome>>> {
        let mut outcomes = Vec::new();
        for layout in 1..=OTHER_LAYOUTS {
            outcomes.push(self.subject.run_rearranged(0, layout).await?);
        }
        Ok(outcomes)
    }

    /// New seeds must come in order.
    fn add(&mut self, seed: u32, outcome: R::Outcome) {
        let place = self.include(outcome);
        match self.by_seed.get(seed as usize) {
            Some(&earlier) => self.is_unstable |= earlier != place,
            None => self.by_seed.push(place),
        }
    }

    /// Adds an outcome that belongs to no seed, and gives its place.
    fn include(&mut self, outcome: R::Outcome) -> usize {
        self.outcomes.iter().position(|known| *known == outcome).unwrap_or_else(|| {
            self.outcomes.push(outcome);
            self.outcomes.len() - 1
        })
    }

    fn varies(&self) -> bool {
        self.outcomes.len() > 1
    }
}
