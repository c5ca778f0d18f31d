//! Puts each test that differs through the judge's reruns.
//!
//! Starting a test runner is slow, so all tests that need a rerun under the same conditions share one. The judge is
//! asked about each test in rounds. A question that it cannot settle yet names the run that it needs, those runs are
//! made, and it is asked again.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;

use super::disturbance::failed_while_watched;
use super::ending::{Comparable, Ending, Status, summary};
use super::request::{Request, Watch};
use super::runs::Run;
use super::session::Session;
use super::test_id::TestId;
use crate::engine::Engine;
use crate::judge::{Flakiness, Repeatable, Survey};
use crate::runner::Progress;
use crate::settings::Settings;

/// Whether each further run is watched. A test that is flaky or needs other tests is unlikely to follow this pattern.
const CROSS_CHECKS: [bool; 5] = [true, false, true, false, true];

/// Under how many hash seeds and memory layouts a changed test must do the same again.
const CONFIRMING_RUNS: u32 = 5;

/// A test on one Python.
pub type Subject = (TestId, usize);

/// What the reruns of a test on one Python showed.
#[derive(Default)]
pub struct Confirmation {
    /// The reason, and each summary that it had.
    pub flaky: Option<(Flakiness, BTreeSet<String>)>,
    /// The endings that have the first one's summary. Their details may vary.
    pub endings: Vec<Ending>,
    /// Whether it does something else without the other tests.
    pub needs_whole_suite: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, thiserror::Error)]
#[error("a rerun is needed")]
struct Conditions {
    python: usize,
    is_whole_suite: bool,
    seed: u32,
    layout: Option<u32>,
    /// Tells apart the runs whose other conditions are equal.
    repetition: u32,
}

/// For each test in each rerun so far, its ending. `None` if it was not collected.
type Endings = HashMap<Conditions, HashMap<TestId, Option<Ending>>>;

/// The reruns that were made before the judge asked for them.
pub struct EarlyReruns(Endings);

pub struct Confirmer<'a> {
    pub request: &'a Request,
    pub engines: &'a [Arc<Engine>],
    pub settings: &'a Settings,
    pub progress: &'a Progress,
}

impl Confirmer<'_> {
    /// `subjects` says of each whether it differs. The others are there for `--repeat`.
    pub async fn confirm(
        &self,
        mut subjects: BTreeMap<Subject, bool>,
        sessions: &mut [Session],
        EarlyReruns(mut endings): EarlyReruns,
    ) -> Result<BTreeMap<Subject, Confirmation>> {
        let mut confirmed = BTreeMap::new();
        while !subjects.is_empty() {
            let mut needed = BTreeMap::<Conditions, Vec<TestId>>::new();
            for (subject, differs) in std::mem::take(&mut subjects) {
                let first = sessions[subject.1].ending(&subject.0);
                match self.settle(&subject, differs, first, &endings).await {
                    Ok(confirmation) => _ = confirmed.insert(subject, confirmation),
                    Err(error) => {
                        needed.entry(error.downcast()?).or_default().push(subject.0.clone());
                        subjects.insert(subject, differs);
                    }
                }
            }
            let runs = needed.iter().map(|(at, tests)| self.rerun(*at, tests, &sessions[at.python])).collect();
            for ((at, tests), again) in needed.into_iter().zip(Run::all(runs, self.settings.jobs, self.progress).await?)
            {
                // A run of the whole suite also serves the tests that come to need it later.
                let others = subjects.keys().filter(|(_, python)| at.is_whole_suite && *python == at.python);
                let served = tests.iter().chain(others.map(|(id, _)| id));
                endings.entry(at).or_default().extend(served.map(|id| (id.clone(), again.ending(id).cloned())));
                sessions[at.python].varying_ids.extend(again.varying_ids);
            }
        }
        Ok(confirmed)
    }

    /// Runs the tests that failed once more, unwatched, and corrects those that failed only because they were watched.
    /// The `subjects` that differ need just such a run, so they share it.
    pub async fn undo_disturbance(
        &self,
        subjects: &BTreeMap<Subject, bool>,
        sessions: &mut [Session],
    ) -> Result<EarlyReruns> {
        let mut needed = BTreeMap::<Conditions, BTreeSet<TestId>>::new();
        let alone = |python| Conditions { python, is_whole_suite: false, seed: 0, layout: None, repetition: 0 };
        for (python, first) in sessions.iter().enumerate().filter(|_| self.request.watch.is_some()) {
            for id in failed_while_watched(first, &self.engines[python]) {
                needed.entry(alone(python)).or_default().insert(id.clone());
            }
        }
        for ((id, python), _) in subjects.iter().filter(|((id, _), differs)| **differs && is_separable(id)) {
            needed.entry(alone(*python)).or_default().insert(id.clone());
        }
        let run = |(at, tests): (&Conditions, &BTreeSet<TestId>)| {
            let mut run = self.rerun(*at, &tests.iter().cloned().collect::<Vec<_>>(), &sessions[at.python]);
            run.request.done.clone_from(&self.request.done);
            run
        };
        let again = Run::all(needed.iter().map(run).collect(), self.settings.jobs, self.progress).await?;
        let mut endings = Endings::new();
        for ((at, tests), again) in needed.into_iter().zip(again) {
            if self.request.watch.is_some() {
                prefer_unwatched(at.python, &mut sessions[at.python], &again, self).await?;
            }
            endings.insert(at, tests.into_iter().map(|id| (id.clone(), again.ending(&id).cloned())).collect());
            sessions[at.python].varying_ids.extend(again.varying_ids);
        }
        Ok(EarlyReruns(endings))
    }

    /// The whole suite once more on `python`, unwatched, and apart from the tests that met a limit.
    pub fn whole_suite(&self, python: usize, first: &Session) -> Run {
        let stopped = first.endings.iter().filter(|(id, it)| it.limit.is_some() && **id != TestId::SESSION);
        let request = Request { done: first.locate(stopped.map(|(id, _)| id)), watch: None, ..self.request.clone() };
        Run { known: first.tests.clone(), ..Run::first(&self.engines[python], &request) }
    }

    fn rerun(&self, conditions: Conditions, tests: &[TestId], first: &Session) -> Run {
        let mut run = self.whole_suite(conditions.python, first);
        run.request.only = (!conditions.is_whole_suite).then(|| first.locate(tests));
        Run { seed: conditions.seed, layout: conditions.layout, ..run }
    }

    /// Fails with the [`Conditions`] of the next rerun that it needs.
    async fn settle(
        &self,
        (id, python): &Subject,
        differs: bool,
        first: Option<&Ending>,
        endings: &Endings,
    ) -> Result<Confirmation> {
        let can_rearrange = self.engines[*python].can_rearrange();
        let reruns = |is_whole_suite| Reruns {
            id,
            python: *python,
            is_whole_suite,
            can_rearrange,
            endings,
            used: Mutex::default(),
        };
        let mut confirmation = Confirmation::default();
        let is_separable = is_separable(id);
        if differs && is_separable {
            let alone = reruns(false);
            let again = alone.run(0).await?;
            let variation = Survey::new(&alone, again.clone(), []).conclude(CONFIRMING_RUNS, false).await?;
            confirmation = alone.conclude(variation, first);
            let texts: BTreeSet<_> = confirmation.endings.iter().map(|it| it.describe(Comparable::ALL)).collect();
            let has_other_text =
                texts.len() == 1 && first.is_some_and(|it| !texts.contains(&it.describe(Comparable::ALL)));
            confirmation.needs_whole_suite = again != alone.summary(first) || has_other_text;
            if confirmation.flaky.is_some() || !confirmation.needs_whole_suite && self.settings.repeat <= 1 {
                return Ok(confirmation);
            }
        }
        let whole = reruns(true);
        let is_unconfirmed = differs && (confirmation.needs_whole_suite || !is_separable);
        // One plain repetition is the cheapest way to expose chance.
        let repeats = if is_unconfirmed { vec![whole.run(0).await?] } else { Vec::new() };
        let seeds = self.settings.repeat.max(if is_unconfirmed { CONFIRMING_RUNS } else { 1 });
        let variation = Survey::new(&whole, whole.summary(first), repeats).conclude(seeds, !is_unconfirmed).await?;
        Ok(Confirmation { needs_whole_suite: confirmation.needs_whole_suite, ..whole.conclude(variation, first) })
    }
}

/// A folder or the run as a whole cannot be run by itself.
fn is_separable(id: &TestId) -> bool {
    !id.name.is_empty() || id.file.ends_with(".py")
}

/// The reruns of one test on one Python, as far as they have been made.
struct Reruns<'a> {
    id: &'a TestId,
    python: usize,
    is_whole_suite: bool,
    can_rearrange: bool,
    endings: &'a Endings,
    used: Mutex<Vec<Conditions>>,
}

impl<'a> Reruns<'a> {
    fn next(&self, seed: u32, layout: Option<u32>) -> Result<Option<&'a Ending>> {
        let mut used = self.used.lock().unwrap_or_else(PoisonError::into_inner);
        let repetition = used.iter().filter(|earlier| (earlier.seed, earlier.layout) == (seed, layout)).count() as u32;
        let conditions =
            Conditions { python: self.python, is_whole_suite: self.is_whole_suite, seed, layout, repetition };
        used.push(conditions);
        Ok(self.endings.get(&conditions).and_then(|endings| endings.get(self.id)).ok_or(conditions)?.as_ref())
    }

    /// A holder with no ending was collected.
    fn summary(&self, ending: Option<&Ending>) -> String {
        if ending.is_none() && self.id.name.is_empty() { Status::Passed.to_string() } else { summary(ending) }
    }

    fn conclude(&self, variation: Option<(Flakiness, Vec<String>)>, first: Option<&Ending>) -> Confirmation {
        let (used, usual) = (self.used.lock().unwrap_or_else(PoisonError::into_inner), self.summary(first));
        let endings = used.iter().filter_map(|conditions| self.endings.get(conditions)?.get(self.id)?.as_ref());
        Confirmation {
            endings: endings.filter(|ending| ending.summary() == usual).cloned().collect(),
            flaky: variation.map(|(reason, seen)| (reason, seen.into_iter().chain([usual]).collect())),
            needs_whole_suite: false,
        }
    }
}

impl Repeatable for Reruns<'_> {
    type Outcome = String;

    const COLLECTS_OUTCOMES: bool = false;

    async fn run(&self, seed: u32) -> Result<String> {
        Ok(self.summary(self.next(seed, None)?))
    }

    /// Another layout costs time and memory, so a limit that such a run meets may be our doing.
    async fn run_rearranged(&self, seed: u32, layout: u32) -> Result<Option<String>> {
        if !self.can_rearrange {
            return Ok(None);
        }
        let ending = self.next(seed, Some(layout))?;
        Ok(ending.is_none_or(|ending| ending.limit.is_none()).then(|| self.summary(ending)))
    }
}

/// Gives a test its ending from `unwatched` if it ends in one way whenever it is watched, and in another when not.
async fn prefer_unwatched(
    python: usize,
    first: &mut Session,
    unwatched: &Session,
    confirmer: &Confirmer<'_>,
) -> Result<()> {
    let failed = failed_while_watched(first, &confirmer.engines[python]);
    let mut suspects: Vec<TestId> = failed.filter(|id| unwatched.endings.contains_key(id)).cloned().collect();
    let ends_alike = |id: &TestId, a: &Session, b: &Session| summary(a.ending(id)) == summary(b.ending(id));
    suspects.retain(|id| !ends_alike(id, first, unwatched));
    // A timeout is too slow to try again and again.
    let (mut disturbed, mut suspects): (Vec<_>, Vec<_>) =
        suspects.into_iter().partition(|id| first.endings[id].limit.is_some());
    for is_watched in CROSS_CHECKS {
        if suspects.is_empty() {
            break;
        }
        let mut run = confirmer.whole_suite(python, first);
        run.request.only = Some(first.locate(&suspects));
        run.request.watch = is_watched.then(|| Watch::again(first));
        let again = Run::all(vec![run], 1, confirmer.progress).await?;
        suspects.retain(|id| ends_alike(id, &again[0], if is_watched { first } else { unwatched }));
    }
    disturbed.append(&mut suspects);
    for id in disturbed {
        first.endings.insert(id.clone(), unwatched.endings[&id].clone());
    }
    Ok(())
}
