//! Runs the tests again whose calls differed.
//!
//! A rerun leaves out the other tests. If a call then strays from what it did at first, a run of the whole suite tells
//! chance from what those tests prepared.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::Result;

use super::super::comparison::Comparison;
use super::super::confirm::Confirmer;
use super::super::request::Watch;
use super::super::runs::Run;
use super::super::test_id::TestId;
use super::inquiry::{Inquiry, Reruns};
use super::suspect::{Judging, Suspect};

/// The tests in question on each Python.
pub type Plan<'a> = BTreeMap<usize, BTreeSet<&'a TestId>>;

pub struct Rounds<'a> {
    comparison: &'a Comparison,
    confirmer: &'a Confirmer<'a>,
    /// One for each Python.
    judgings: &'a [Judging<'a>],
    is_deep: bool,
    /// How many tests the last round ran on each Python, if it left some out. Fewer may lack what those prepared.
    sizes: BTreeMap<usize, usize>,
}

impl<'a> Rounds<'a> {
    pub fn new(
        comparison: &'a Comparison,
        confirmer: &'a Confirmer<'a>,
        judgings: &'a [Judging<'a>],
        is_deep: bool,
    ) -> Self {
        Self { comparison, confirmer, judgings, is_deep, sizes: BTreeMap::new() }
    }

    pub async fn rerun(&mut self, mut inquiries: Vec<&mut Inquiry<'_>>, round: u32) -> Result<()> {
        let (comparison, sides) = (self.comparison, 0..=usize::from(round > 0));
        let is_whole = inquiries.iter().any(|inquiry| inquiry.needs_others);
        let plan = self.plan(&inquiries, round);
        let sizes = plan.iter().filter(|_| !is_whole).map(|(&python, tests)| (python, tests.len())).collect();
        let mut again = self.run(plan, round, is_whole).await?;
        if !is_whole && sizes != self.sizes {
            for side in sides.clone() {
                self.add_whole_runs(&mut inquiries, side, round, &mut again).await?;
            }
        }
        self.sizes = sizes;
        for inquiry in &mut inquiries {
            for side in sides.clone() {
                let find = inquiry.finder(side, &again, comparison);
                for suspect in inquiry.suspects.iter_mut().filter(|suspect| suspect.differs()) {
                    suspect.add_rerun(side, find(&suspect.key));
                }
            }
        }
        Ok(())
    }

    /// Puts a run of the whole suite in the place of each of `again` in which a call strays.
    async fn add_whole_runs(
        &self,
        inquiries: &mut [&mut Inquiry<'_>],
        side: usize,
        round: u32,
        again: &mut Reruns,
    ) -> Result<()> {
        let comparison = self.comparison;
        let strays = |inquiry: &Inquiry| {
            let find = inquiry.finder(side, again, comparison);
            inquiry.differing().any(|suspect| suspect.strays(side, find(&suspect.key)))
        };
        let straying: Vec<usize> = (0..inquiries.len()).filter(|&at| strays(inquiries[at])).collect();
        let pythons: HashSet<usize> =
            straying.iter().map(|&at| [comparison.reference, inquiries[at].python][side]).collect();
        let mut plan = self.plan(inquiries, round);
        plan.retain(|python, tests| pythons.contains(python) && tests.len() < comparison.sessions[*python].tests.len());
        let whole = self.run(plan, round, true).await?;
        for at in straying {
            let inquiry = &mut *inquiries[at];
            let finders = [&*again, &whole].map(|reruns| inquiry.finder(side, reruns, comparison));
            let needs_others = |suspect: &Suspect| {
                let found = finders.each_ref().map(|find| find(&suspect.key));
                suspect.needs_others(side, found, &self.judgings[inquiry.python])
            };
            let needs_others = inquiry.differing().any(needs_others);
            inquiry.needs_others |= needs_others;
        }
        again.extend(whole);
        Ok(())
    }

    fn plan<'t>(&'t self, inquiries: &'t [&mut Inquiry<'_>], round: u32) -> Plan<'t> {
        let stateful = inquiries.iter().filter(|it| it.suspects.iter().any(Suspect::changes_shared_state));
        let preparing = sharing_state(&stateful.map(|it| it.test).collect::<Vec<_>>(), self.comparison);
        let mut plan = Plan::new();
        for inquiry in inquiries {
            for python in [self.comparison.reference].into_iter().chain((round > 0).then_some(inquiry.python)) {
                plan.entry(python).or_insert_with(|| preparing.iter().copied().collect()).insert(inquiry.test);
            }
        }
        plan
    }

    /// Each round has a hash seed and a memory layout of its own. With `is_whole` the other tests run too. They are
    /// watched as well, since before Python 3.12 a thread that an unwatched test starts stays unseen.
    async fn run(&self, plan: Plan<'_>, round: u32, is_whole: bool) -> Result<Reruns> {
        let comparison = self.comparison;
        let adapt = |python: usize, mut run: Run| {
            if is_whole {
                run.request.only = Some(comparison.sessions[python].tests.clone());
            }
            let layout = (round > 0 && comparison.engines[python].can_rearrange()).then_some(round);
            Run { seed: round + 1, layout, ..run }
        };
        run_watched(plan, self.is_deep, adapt, comparison, self.confirmer).await
    }
}

/// All the tests share one run on each Python.
pub async fn run_watched(
    plan: Plan<'_>,
    is_deep: bool,
    adapt: impl Fn(usize, Run) -> Run,
    comparison: &Comparison,
    confirmer: &Confirmer<'_>,
) -> Result<Reruns> {
    let run = |(&python, tests): (&usize, &BTreeSet<&TestId>)| {
        let first = &comparison.sessions[python];
        let (mut run, mut watch) = (confirmer.whole_suite(python, first), Watch::again(first));
        watch.is_deep = is_deep;
        (run.request.only, run.request.watch) = (Some(first.locate(tests.iter().copied())), Some(watch));
        adapt(python, run)
    };
    let runs = plan.iter().map(run).collect();
    let again = Run::all(runs, confirmer.settings.jobs, confirmer.progress).await?;
    Ok(plan.into_keys().zip(again).collect())
}

/// The tests that changed the same variables of modules and classes as `tests`, and so prepared what those found.
pub fn sharing_state<'a>(tests: &[&'a TestId], comparison: &'a Comparison) -> Vec<&'a TestId> {
    let endings = &comparison.sessions[comparison.reference].endings;
    let shared =
        |test: &TestId| endings.get(test).and_then(|it| it.calls.as_deref()).into_iter().flat_map(|it| &it.shared);
    let names: HashSet<&String> = tests.iter().flat_map(|test| shared(test)).collect();
    endings.keys().filter(|test| shared(test).any(|name| names.contains(name))).collect()
}
