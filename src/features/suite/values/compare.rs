//! Pairs the calls of each test and confirms those that differ.
//!
//! The first run on each Python records the calls. Those that differ are run again, first on the reference alone,
//! which is enough to expose most chance, and then on both sides under other hash seeds and memory layouts. Each
//! rerun comes after the other side's first run, so a clock that ticks only once a second is exposed too.
//!
//! A rerun leaves out the other tests. If a call then strays from what it did at first, a run of the whole suite tells
//! chance from what those tests prepared.
//!
//! What a test's budget has no room to describe is only digested. If such digests differ, a *deep* run with a far
//! larger budget takes the place of the first, for each test in which anything differs.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::Result;

use super::super::calls::{Call, CallKey, Calls, Function, Reads};
use super::super::comparison::{Comparison, Standing};
use super::super::confirm::Confirmer;
use super::super::request::Watch;
use super::super::runs::Run;
use super::super::session::Session;
use super::super::test_id::TestId;
use super::contrast::{Contrast, Versions};
use super::finding::ValueChange;
use super::results::Values;
use super::suspect::{Judging, Suspect};
use crate::model::ValueCounts;

/// One test on one Python besides the reference, with its calls that differed.
struct Inquiry<'a> {
    test: &'a TestId,
    python: usize,
    /// The first run on the reference.
    first: &'a Calls,
    suspects: Vec<Suspect>,
    /// Whether it makes those calls only among the other tests.
    needs_others: bool,
}

/// A run of some tests on each of some Pythons.
type Reruns = BTreeMap<usize, Session>;

impl Values {
    pub async fn compare(comparison: &Comparison, confirmer: &Confirmer<'_>) -> Result<Self> {
        if comparison.request.watch.is_none() {
            return Ok(Self::default());
        }
        let (mut this, mut counts) = (Self::default(), ValueCounts::default());
        let deep = run_deep(comparison, confirmer).await?;
        let mut inquiries = this.pair_calls(comparison, &deep, &mut counts);
        let python = |at: usize| &**comparison.engines[at].python();
        let versions: Vec<Versions> =
            (0..comparison.engines.len()).map(|at| Versions::new([python(comparison.reference), python(at)])).collect();
        let (tolerance, mask) = (confirmer.settings.tolerance, &comparison.mask);
        let judgings: Vec<Judging> = versions.iter().map(|versions| Judging { versions, tolerance, mask }).collect();
        let mut rounds = Rounds {
            comparison,
            confirmer,
            judgings: &judgings,
            is_deep: !deep.is_empty(),
            is_whole: false,
            sizes: BTreeMap::new(),
        };
        for round in 0.. {
            for inquiry in &mut inquiries {
                inquiry.judge(&judgings[inquiry.python]);
            }
            let suspects = inquiries.iter().flat_map(|inquiry| &inquiry.suspects);
            let unsteady = suspects.filter(|it| it.contrast == Some(Contrast::Unsteady));
            let unsteady: HashSet<Function> = unsteady.map(|it| it.key.function.clone()).collect();
            let is_open = |it: &Suspect| it.differs() && round <= it.rounds_needed(unsteady.contains(&it.key.function));
            let open: Vec<_> = inquiries.iter_mut().filter(|inquiry| inquiry.suspects.iter().any(is_open)).collect();
            if open.is_empty() {
                break;
            }
            rounds.rerun(open, round).await?;
        }
        for inquiry in &inquiries {
            this.conclude(inquiry, &mut counts);
        }
        Ok(Self { counts: Some(counts), ..this })
    }

    fn pair_calls<'a>(
        &mut self,
        comparison: &'a Comparison,
        deep: &'a Reruns,
        counts: &mut ValueCounts,
    ) -> Vec<Inquiry<'a>> {
        let (mut inquiries, mut functions) = (Vec::new(), BTreeSet::new());
        for (test, mut runs) in first_calls(comparison) {
            let deeper = runs.keys().map(|&python| Some((python, calls_in(deep, python, test, comparison)?)));
            runs = deeper.collect::<Option<_>>().unwrap_or(runs);
            let Some(first) = runs.remove(&comparison.reference) else { continue };
            let (mut paired, mut opaque, mut is_partial) = (BTreeSet::new(), BTreeSet::new(), first.is_partial);
            let mut skimmed = 0;
            for (python, other) in runs {
                let pairing = first.pair_with(other);
                opaque.extend(pairing.opaque);
                paired.extend(pairing.paired);
                let unpaired = pairing.unpaired.iter().filter_map(|&at| Some(first.definition(at)?.function.clone()));
                for function in unpaired {
                    self.unpaired.entry(test.file.clone()).or_default().insert(function);
                }
                let has_same_digests = first.has_digests_of(other);
                is_partial |= other.is_partial || !has_same_digests;
                if has_same_digests {
                    skimmed = skimmed.max(first.skimmed.min(other.skimmed));
                }
                let suspect = |(key, places)| Suspect::new(key, places, [first, other]);
                let suspects: Vec<Suspect> = pairing.differing.into_iter().map(suspect).collect();
                inquiries.extend((!suspects.is_empty()).then(|| Inquiry::new(test, python, first, suspects)));
            }
            for definition in paired.iter().filter(|&&at| first.calls[at].is_cut).filter_map(|&at| first.definition(at))
            {
                self.too_large.entry(test.file.clone()).or_default().insert(definition.function.clone());
                counts.too_large += 1;
            }
            functions.extend(paired.difference(&opaque).filter_map(|&at| first.definition(at)).map(|it| &it.function));
            counts.opaque += opaque.len() as u64;
            counts.calls = counts.calls.saturating_add(skimmed).saturating_add(paired.len() as u64);
            counts.unpaired += (first.calls.len() - paired.len()) as u64;
            counts.tests_in_part += u64::from(is_partial);
        }
        counts.functions = functions.len() as u64;
        inquiries
    }

    fn conclude(&mut self, inquiry: &Inquiry, counts: &mut ValueCounts) {
        for suspect in &inquiry.suspects {
            let (list, count) = match suspect.contrast {
                None | Some(Contrast::TooLarge) => (&mut self.too_large, &mut counts.too_large),
                Some(Contrast::Unsteady) => (&mut self.unsteady, &mut counts.unsteady),
                Some(Contrast::ReflectsPython) => (&mut self.reflecting, &mut counts.reflect_python),
                Some(Contrast::OtherArguments) => {
                    counts.calls = counts.calls.saturating_sub(1);
                    (&mut self.unpaired, &mut counts.unpaired)
                }
                Some(Contrast::Alike | Contrast::Differs { .. }) => continue,
            };
            list.entry(inquiry.test.file.clone()).or_default().insert(suspect.key.function.clone());
            *count += 1;
        }
        let changes = ValueChange::all(inquiry.python, inquiry.first, &inquiry.suspects);
        if !changes.is_empty() {
            self.needing_others.extend(inquiry.needs_others.then(|| inquiry.test.clone()));
            self.changes.entry(inquiry.test.clone()).or_default().extend(changes);
        }
    }
}

impl<'a> Inquiry<'a> {
    fn new(test: &'a TestId, python: usize, first: &'a Calls, mut suspects: Vec<Suspect>) -> Self {
        let mut inherited = BTreeMap::new();
        for suspect in suspects.iter().filter(|it| matches!(it.reads, Reads::Stack | Reads::Interpreter)) {
            for caller in first.callers(suspect.place) {
                let reads = inherited.entry(caller).or_insert(suspect.reads);
                *reads = suspect.reads.max(*reads);
            }
        }
        for suspect in &mut suspects {
            suspect.reads = inherited.get(&suspect.place).map_or(suspect.reads, |reads| suspect.reads.max(*reads));
        }
        Self { test, python, first, suspects, needs_others: false }
    }

    /// Finds its calls in the rerun on the reference, which is side 0, or on its own Python.
    fn finder<'r>(
        &self,
        side: usize,
        reruns: &'r Reruns,
        comparison: &Comparison,
    ) -> impl Fn(&CallKey) -> Option<(&'r Calls, &'r Call)> + use<'r> {
        let python = [comparison.reference, self.python][side];
        let run = calls_in(reruns, python, self.test, comparison).map(|run| (run, run.finder()));
        move |key| run.as_ref().and_then(|(run, find)| Some((*run, find(key)?)))
    }

    fn differing(&self) -> impl Iterator<Item = &Suspect> {
        self.suspects.iter().filter(|suspect| suspect.differs())
    }

    fn judge(&mut self, judging: &Judging) {
        for suspect in &mut self.suspects {
            suspect.judge(judging);
        }
        let differing: HashSet<usize> = self.differing().map(|it| it.place).collect();
        let first = self.first;
        // What a call leaves in a module or a class outlasts its caller.
        let is_lasting = |it: &Suspect| it.contrast.is_some() && it.changes_shared_state();
        let is_absorbed = |it: &Suspect| first.is_absorbed(it.place, |call| differing.contains(&call));
        self.suspects.retain(|it| !it.differs() || is_lasting(it) || !is_absorbed(it));
    }
}

/// For each test that ends alike, the calls of its first run on each Python. Any other has a result already.
fn first_calls(comparison: &Comparison) -> impl Iterator<Item = (&TestId, BTreeMap<usize, &Calls>)> {
    let ends_alike = |it: &Standing| matches!(it, Standing::Same | Standing::NowRuns);
    comparison.standings.iter().filter(move |(_, standings)| standings.iter().all(ends_alike)).map(|(test, _)| {
        let sessions = comparison.sessions.iter().enumerate();
        (test, sessions.filter_map(|(python, it)| Some((python, it.endings.get(test)?.calls.as_deref()?))).collect())
    })
}

/// `None` if the test was not run again, or ended in another way than at first.
fn calls_in<'a>(reruns: &'a Reruns, python: usize, test: &TestId, comparison: &Comparison) -> Option<&'a Calls> {
    let usual = comparison.sessions[python].ending(test)?.status;
    reruns.get(&python)?.endings.get(test).filter(|ending| ending.status == usual)?.calls.as_deref()
}

/// The tests that changed the same variables of modules and classes as `tests`, and so prepared what those found.
fn sharing_state<'a>(tests: &[&'a TestId], comparison: &'a Comparison) -> Vec<&'a TestId> {
    let endings = &comparison.sessions[comparison.reference].endings;
    let shared =
        |test: &TestId| endings.get(test).and_then(|it| it.calls.as_deref()).into_iter().flat_map(|it| &it.shared);
    let names: HashSet<&String> = tests.iter().flat_map(|test| shared(test)).collect();
    endings.keys().filter(|test| shared(test).any(|name| names.contains(name))).collect()
}

/// Runs nothing unless some digests differ.
async fn run_deep(comparison: &Comparison, confirmer: &Confirmer<'_>) -> Result<Reruns> {
    let differing = |differ: fn(&Calls, &Calls) -> bool| {
        let differs = move |(_, runs): &(_, BTreeMap<usize, &Calls>)| {
            let first = runs.get(&comparison.reference);
            first.is_some_and(|first| comparison.others().filter_map(|it| runs.get(&it)).any(|it| differ(first, it)))
        };
        first_calls(comparison).filter(differs).map(|(test, _)| test)
    };
    if differing(|first, other| !first.has_digests_of(other)).next().is_none() {
        return Ok(Reruns::new());
    }
    let mut tests: Vec<&TestId> =
        differing(|first, other| !first.has_digests_of(other) || !first.pair_with(other).differing.is_empty())
            .collect();
    tests.extend(sharing_state(&tests, comparison));
    let tests = (0..comparison.engines.len()).map(|python| (python, tests.iter().copied().collect())).collect();
    run_watched(tests, None, true, comparison, confirmer).await
}

struct Rounds<'a> {
    comparison: &'a Comparison,
    confirmer: &'a Confirmer<'a>,
    /// One for each Python.
    judgings: &'a [Judging<'a>],
    is_deep: bool,
    /// Whether some test has been found to need the others.
    is_whole: bool,
    /// How many tests the last round had on each Python. Any that are left out since may have prepared something.
    sizes: BTreeMap<usize, usize>,
}

impl Rounds<'_> {
    async fn rerun(&mut self, mut inquiries: Vec<&mut Inquiry<'_>>, round: u32) -> Result<()> {
        let comparison = self.comparison;
        let tests = self.tests_for(&inquiries, round);
        let sizes: BTreeMap<usize, usize> = tests.iter().map(|(&python, tests)| (python, tests.len())).collect();
        let mut again = self.run(tests, round).await?;
        let sides = 0..=usize::from(round > 0);
        if !self.is_whole && sizes != self.sizes {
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
        &mut self,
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
        let mut straying: Vec<_> = inquiries.iter_mut().filter(|inquiry| strays(inquiry)).collect();
        let pythons: BTreeSet<usize> = straying.iter().map(|it| [comparison.reference, it.python][side]).collect();
        // A rerun may have had all the tests anyway.
        let is_part = |python: &usize| again[python].endings.len() < comparison.sessions[*python].endings.len();
        let tests = pythons.into_iter().filter(is_part).map(|python| (python, self.all_tests(python)));
        let whole = self.run(tests.collect(), round).await?;
        for inquiry in &mut straying {
            let finders = [&*again, &whole].map(|reruns| inquiry.finder(side, reruns, comparison));
            let judging = &self.judgings[inquiry.python];
            let needs_others = inquiry
                .differing()
                .any(|it| it.needs_others(side, finders.each_ref().map(|find| find(&it.key)), judging));
            inquiry.needs_others |= needs_others;
            self.is_whole |= needs_others;
        }
        again.extend(whole);
        Ok(())
    }

    /// The tests that a round runs on each Python.
    fn tests_for<'t>(&'t self, inquiries: &'t [&mut Inquiry<'_>], round: u32) -> BTreeMap<usize, BTreeSet<&'t TestId>> {
        let stateful = inquiries.iter().filter(|it| it.suspects.iter().any(Suspect::changes_shared_state));
        let preparing = sharing_state(&stateful.map(|it| it.test).collect::<Vec<_>>(), self.comparison);
        let others = |python| if self.is_whole { self.all_tests(python) } else { preparing.iter().copied().collect() };
        let mut tests = BTreeMap::<usize, BTreeSet<&TestId>>::new();
        for inquiry in inquiries {
            for python in [self.comparison.reference].into_iter().chain((round > 0).then_some(inquiry.python)) {
                tests.entry(python).or_insert_with(|| others(python)).insert(inquiry.test);
            }
        }
        tests
    }

    fn all_tests(&self, python: usize) -> BTreeSet<&TestId> {
        self.comparison.sessions[python].tests.iter().map(|test| &test.id).collect()
    }

    async fn run(&self, tests: BTreeMap<usize, BTreeSet<&TestId>>, round: u32) -> Result<Reruns> {
        run_watched(tests, Some(round), self.is_deep, self.comparison, self.confirmer).await
    }
}

/// All the tests share one run on each Python. Each round has a hash seed and a memory layout of its own.
async fn run_watched(
    tests: BTreeMap<usize, BTreeSet<&TestId>>,
    round: Option<u32>,
    is_deep: bool,
    comparison: &Comparison,
    confirmer: &Confirmer<'_>,
) -> Result<Reruns> {
    let run = |(&python, tests): (&usize, &BTreeSet<&TestId>)| {
        let first = &comparison.sessions[python];
        let (mut run, mut watch) = (confirmer.whole_suite(python, first), Watch::again(first));
        watch.is_deep = is_deep;
        (run.request.only, run.request.watch) = (Some(first.locate(tests.iter().copied())), Some(watch));
        let layout = round.filter(|&round| round > 0 && comparison.engines[python].can_rearrange());
        Run { seed: round.map_or(0, |round| round + 1), layout, ..run }
    };
    let again = Run::all(tests.iter().map(run).collect(), confirmer.settings.jobs, confirmer.progress).await?;
    Ok(tests.into_keys().zip(again).collect())
}
