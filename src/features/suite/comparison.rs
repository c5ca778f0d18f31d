//! A suite's runs on several Pythons, test by test, and the reruns that stand between a difference and drift.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;

use super::driver::TestOrder;
use super::ending::{Detail, Step, TestEnding};
use super::obstacle::Obstacle;
use super::session::Session;
use crate::engine::Engine;
use crate::model::Reason;
use crate::settings::Settings;

/// Under how many hash seeds a changed test must do the same again, on the reference and where it changed.
const CONFIRMING_SEEDS: u32 = 5;
/// Stands for the outcome of a test that was not collected.
pub const MISSING: &str = "missing";

/// One test on one Python, beside the reference.
pub enum Standing {
    Same,
    Changed,
    /// The step is the test itself, or the class, file or folder that the obstacle is about.
    Unchecked(Step, Obstacle),
}

pub struct TestComparison {
    pub order: TestOrder,
    /// In release order.
    pub engines: Vec<Arc<Engine>>,
    /// The reference's place in `engines`.
    pub reference: usize,
    /// One for each engine.
    pub sessions: Vec<Session>,
    /// Every test, and every class, file or folder that has an ending and no known test.
    pub steps: BTreeSet<Step>,
    flaky: BTreeMap<Step, Obstacle>,
    /// The details that vary by themselves, and are therefore not compared.
    unsteady: BTreeSet<(Step, Detail)>,
    /// The tests that change only in a run of the whole suite.
    pub entangled: BTreeSet<Step>,
}

/// The seed under which a test first did something else, the Python, and both outcomes.
type Dissent = (u32, usize, [String; 2]);

impl TestComparison {
    pub async fn make(
        order: TestOrder,
        engines: &[Arc<Engine>],
        reference: usize,
        settings: &Settings,
    ) -> Result<Self> {
        let sessions = Session::on_each(engines, &order, 0, settings.jobs).await?;
        let mut this = Self {
            steps: steps_of(&sessions),
            order,
            engines: engines.to_vec(),
            reference,
            sessions,
            flaky: BTreeMap::new(),
            unsteady: BTreeSet::new(),
            entangled: BTreeSet::new(),
        };
        this.confirm(settings).await?;
        Ok(this)
    }

    /// Runs the changed tests again by themselves. One that then does something else may be flaky, or may
    /// depend on other tests, and only further runs of the whole suite can tell.
    async fn confirm(&mut self, settings: &Settings) -> Result<()> {
        let mut changed: BTreeSet<Step> = self.steps.iter().filter(|step| self.has_changed(step)).cloned().collect();
        let is_involved = |&python: &usize| {
            let differs = |step| matches!(self.standing(step, python), Standing::Changed);
            python == self.reference || settings.repeat > 1 || changed.iter().any(differs)
        };
        let pythons: Vec<usize> = (0..self.engines.len()).filter(is_involved).collect();
        let mut doubtful = BTreeMap::new();
        for seed in 0..CONFIRMING_SEEDS {
            if !changed.is_empty() {
                doubtful.extend(self.rerun(&self.order.only(&changed), &changed, &pythons, seed, settings).await?);
                changed.retain(|step| !doubtful.contains_key(step) && self.has_changed(step));
            }
        }

        let endings = self.sessions.iter().flat_map(|session| &session.endings);
        let done = endings.filter(|(_, ending)| ending.limit.is_some()).map(|(step, _)| step.clone()).collect();
        let whole = TestOrder { done, ..self.order.clone() };
        for seed in 0..CONFIRMING_SEEDS.max(settings.repeat) {
            let is_repeat = (1..settings.repeat).contains(&seed);
            let is_watched = |step: &&Step| {
                let is_left_out = step.holders().chain([(*step).clone()]).any(|it| whole.done.contains(&it));
                (is_repeat || doubtful.contains_key(*step)) && !is_left_out && !self.flaky.contains_key(*step)
            };
            let watched: BTreeSet<Step> = self.steps.iter().filter(is_watched).cloned().collect();
            if watched.is_empty() {
                continue;
            }
            for (step, (seed, python, outcomes)) in self.rerun(&whole, &watched, &pythons, seed, settings).await? {
                // Chance would hardly pick the same seed twice.
                let is_by_seed = seed > 0 && doubtful.get(&step).is_some_and(|(alone, ..)| *alone == seed);
                let reason = if is_by_seed { Reason::HashOrder } else { Reason::Unstable };
                self.flaky.insert(step, Obstacle::flaky(reason, &self.engines[python].python().label, outcomes));
            }
        }
        self.entangled = doubtful.into_keys().collect();
        Ok(())
    }

    /// Runs `order` on `pythons`, and returns those of the `watched` tests that do not do what they first did.
    async fn rerun(
        &mut self,
        order: &TestOrder,
        watched: &BTreeSet<Step>,
        pythons: &[usize],
        seed: u32,
        settings: &Settings,
    ) -> Result<BTreeMap<Step, Dissent>> {
        let engines: Vec<_> = pythons.iter().map(|&python| Arc::clone(&self.engines[python])).collect();
        let mut dissents = BTreeMap::new();
        for (&python, again) in pythons.iter().zip(Session::on_each(&engines, order, seed, settings.jobs).await?) {
            for step in watched {
                let both = [&self.sessions[python], &again].map(|session| session.fate(step).map(|(_, it)| it));
                let gists = both.map(gist);
                if gists[0] != gists[1] {
                    dissents.entry(step.clone()).or_insert((seed, python, gists));
                } else if let [Some(first), Some(again)] = both {
                    let varied = Detail::ALL.into_iter().filter(|&it| first.detail(it) != again.detail(it));
                    self.unsteady.extend(varied.map(|detail| (step.clone(), detail)));
                }
            }
        }
        Ok(dissents)
    }

    pub fn ending(&self, step: &Step, python: usize) -> Option<&TestEnding> {
        self.sessions[python].fate(step).map(|(_, ending)| ending)
    }

    /// All that is compared of a test. `None` if it was not collected.
    pub fn outcome(&self, step: &Step, python: usize) -> Option<String> {
        let ending = self.ending(step, python)?;
        let details = Detail::ALL.into_iter().filter_map(|detail| {
            let words = ending.detail(detail).filter(|_| !self.unsteady.contains(&(step.clone(), detail)))?;
            (detail != Detail::Lines || self.fails_at_several_lines(step)).then_some(words)
        });
        Some(details.fold(ending.gist(), |outcome, words| outcome + &words))
    }

    /// Otherwise the lines would say nothing, and only lengthen every outcome.
    fn fails_at_several_lines(&self, step: &Step) -> bool {
        let lines = (0..self.engines.len()).filter_map(|python| self.ending(step, python)?.detail(Detail::Lines));
        BTreeSet::from_iter(lines).len() > 1
    }

    /// The Pythons besides the reference.
    pub fn others(&self) -> impl Iterator<Item = usize> {
        (0..self.engines.len()).filter(|&python| python != self.reference)
    }

    pub fn has_changed(&self, step: &Step) -> bool {
        self.others().any(|python| matches!(self.standing(step, python), Standing::Changed))
    }

    pub fn is_compared(&self, step: &Step) -> bool {
        self.others().any(|python| !matches!(self.standing(step, python), Standing::Unchecked(..)))
    }

    /// The reference stands as the same, unless something kept the test from running there.
    pub fn standing(&self, step: &Step, python: usize) -> Standing {
        if let Some(obstacle) = self.flaky.get(step) {
            return Standing::Unchecked(step.clone(), obstacle.clone());
        }
        let (reference, limits) = (self.reference, self.engines[python].limits());
        let passing = (0..self.engines.len()).filter_map(|other| self.ending(step, other)).min_by_key(|it| it.status);
        let obstacle_on = |side: usize| {
            let (source, ending) = self.sessions[side].fate(step)?;
            let label = &self.engines[side].python().label;
            let own = || Obstacle::of_reference(source, ending, label).filter(|_| side == reference);
            Some(Standing::Unchecked(source.clone(), Obstacle::of(source, ending, passing, limits).or_else(own)?))
        };
        let is_same = || self.outcome(step, reference) == self.outcome(step, python);
        obstacle_on(reference)
            .or_else(|| obstacle_on(python))
            .unwrap_or_else(|| if is_same() { Standing::Same } else { Standing::Changed })
    }

    pub fn steps_in<'a>(&'a self, file: &'a str) -> impl Iterator<Item = &'a Step> {
        self.steps.range(Step::whole(file)..).take_while(move |step| step.file == file)
    }
}

pub fn gist(ending: Option<&TestEnding>) -> String {
    ending.map_or_else(|| MISSING.to_owned(), TestEnding::gist)
}

/// What became of a file with known tests is told by those tests.
pub fn steps_of(sessions: &[Session]) -> BTreeSet<Step> {
    let all: BTreeSet<&Step> = sessions.iter().flat_map(|session| session.endings.keys()).collect();
    let holders: BTreeSet<Step> = all.iter().flat_map(|step| step.holders()).collect();
    all.into_iter().filter(|step| !holders.contains(step)).cloned().collect()
}
