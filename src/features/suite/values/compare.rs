//! Pairs the calls of each test and confirms those that differ.
//!
//! The first run on each Python records the calls. Those that differ are run again, first on the reference alone,
//! which is enough to expose most chance, and then on both sides under other hash seeds and memory layouts. Each
//! rerun comes after the other side's first run, so a clock that ticks only once a second is exposed too.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::Result;

use super::super::calls::{Calls, Function, Reads};
use super::super::comparison::{Comparison, Standing};
use super::super::confirm::Confirmer;
use super::super::request::Watch;
use super::super::runs::Run;
use super::super::test_id::TestId;
use super::contrast::{Contrast, Versions};
use super::finding::ValueChange;
use super::results::Values;
use super::suspect::Suspect;
use crate::case::Mask;
use crate::model::ValueCounts;

/// One test on one Python besides the reference, with its calls that differed.
struct Inquiry<'a> {
    test: &'a TestId,
    python: usize,
    /// The first run on the reference.
    first: &'a Calls,
    suspects: Vec<Suspect>,
}

impl Values {
    pub async fn compare(comparison: &Comparison, confirmer: &Confirmer<'_>) -> Result<Self> {
        if comparison.request.watch.is_none() {
            return Ok(Self::default());
        }
        let (mut this, mut counts) = (Self::default(), ValueCounts::default());
        let mut inquiries = this.pair_calls(comparison, &mut counts);
        let python = |at: usize| &**comparison.engines[at].python();
        let versions: Vec<Versions> =
            (0..comparison.engines.len()).map(|at| Versions::new([python(comparison.reference), python(at)])).collect();
        for round in 0.. {
            for inquiry in &mut inquiries {
                inquiry.judge(&versions[inquiry.python], confirmer.settings.tolerance, &comparison.mask);
            }
            let suspects = inquiries.iter().flat_map(|inquiry| &inquiry.suspects);
            let unsteady = suspects.filter(|it| it.contrast == Some(Contrast::Unsteady));
            let unsteady: HashSet<Function> = unsteady.map(|it| it.key.function.clone()).collect();
            let is_open = |it: &Suspect| it.differs() && round <= it.rounds_needed(unsteady.contains(&it.key.function));
            let open: Vec<_> = inquiries.iter_mut().filter(|inquiry| inquiry.suspects.iter().any(is_open)).collect();
            if open.is_empty() {
                break;
            }
            rerun(open, round, comparison, confirmer).await?;
        }
        for inquiry in &inquiries {
            this.conclude(inquiry, &mut counts);
        }
        Ok(Self { counts: Some(counts), ..this })
    }

    fn pair_calls<'a>(&mut self, comparison: &'a Comparison, counts: &mut ValueCounts) -> Vec<Inquiry<'a>> {
        let (mut inquiries, mut functions) = (Vec::new(), BTreeSet::new());
        for (test, standings) in &comparison.standings {
            let calls = |python: usize| comparison.sessions[python].endings.get(test)?.calls.as_deref();
            // A test that ends in another way somewhere has a result already.
            let ends_alike = standings.iter().all(|it| matches!(it, Standing::Same | Standing::NowRuns));
            let Some(first) = calls(comparison.reference).filter(|_| ends_alike) else { continue };
            let (mut paired, mut opaque, mut is_partial) = (BTreeSet::new(), BTreeSet::new(), first.is_partial);
            for python in comparison.others() {
                let Some(other) = calls(python) else { continue };
                let pairing = first.pair_with(other);
                opaque.extend(pairing.opaque);
                paired.extend(pairing.paired);
                is_partial |= other.is_partial;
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
            counts.calls += paired.len() as u64;
            counts.unpaired += (first.calls.len() - paired.len()) as u64;
            counts.tests_in_part += u64::from(is_partial);
        }
        counts.functions = functions.len() as u64;
        inquiries
    }

    fn conclude(&mut self, inquiry: &Inquiry, counts: &mut ValueCounts) {
        for suspect in &inquiry.suspects {
            let (list, count) = match suspect.contrast {
                None => (&mut self.too_large, &mut counts.too_large),
                Some(Contrast::Unsteady) => (&mut self.unsteady, &mut counts.unsteady),
                Some(Contrast::ReflectsPython) => (&mut self.reflecting, &mut counts.reflect_python),
                Some(Contrast::Alike | Contrast::Differs { .. }) => continue,
            };
            list.entry(inquiry.test.file.clone()).or_default().insert(suspect.key.function.clone());
            *count += 1;
        }
        let changes = ValueChange::all(inquiry.python, inquiry.first, &inquiry.suspects);
        if !changes.is_empty() {
            self.changes.entry(inquiry.test.clone()).or_default().extend(changes);
        }
    }
}

impl<'a> Inquiry<'a> {
    fn new(test: &'a TestId, python: usize, first: &'a Calls, mut suspects: Vec<Suspect>) -> Self {
        let mut inherited = BTreeMap::new();
        for suspect in suspects.iter().filter(|it| it.reads == Reads::Interpreter) {
            inherited.extend(first.callers(suspect.place).map(|caller| (caller, suspect.reads)));
        }
        for suspect in &mut suspects {
            suspect.reads = inherited.get(&suspect.place).copied().unwrap_or(suspect.reads);
        }
        Self { test, python, first, suspects }
    }

    fn judge(&mut self, versions: &Versions, tolerance: f64, mask: &Mask) {
        for suspect in &mut self.suspects {
            suspect.judge(versions, tolerance, mask);
        }
        let differing: HashSet<usize> = self.suspects.iter().filter(|it| it.differs()).map(|it| it.place).collect();
        let first = self.first;
        self.suspects.retain(|it| !(it.differs() && first.is_absorbed(it.place, |call| differing.contains(&call))));
    }
}

/// All the tests share one run on each Python.
async fn rerun(
    mut inquiries: Vec<&mut Inquiry<'_>>,
    round: u32,
    comparison: &Comparison,
    confirmer: &Confirmer<'_>,
) -> Result<()> {
    let (reference, sessions) = (comparison.reference, &comparison.sessions);
    let mut tests = BTreeMap::<usize, BTreeSet<&TestId>>::new();
    for inquiry in &inquiries {
        for python in [reference].into_iter().chain((round > 0).then_some(inquiry.python)) {
            tests.entry(python).or_default().insert(inquiry.test);
        }
    }
    let run = |(&python, tests): (&usize, &BTreeSet<&TestId>)| {
        let mut run = confirmer.whole_suite(python, &sessions[python]);
        run.request.only = Some(sessions[python].locate(tests.iter().copied()));
        run.request.watch = Some(Watch::again(&sessions[python]));
        let layout = (round > 0 && comparison.engines[python].can_rearrange()).then_some(round);
        Run { seed: round + 1, layout, ..run }
    };
    let again = Run::all(tests.iter().map(run).collect(), confirmer.settings.jobs, confirmer.progress).await?;
    let again: BTreeMap<usize, _> = tests.into_keys().zip(again).collect();
    for inquiry in &mut inquiries {
        for (side, python) in [reference, inquiry.python].into_iter().enumerate() {
            let Some(session) = again.get(&python) else { continue };
            let usual = sessions[python].ending(inquiry.test).map(|ending| ending.status);
            let ending = session.endings.get(inquiry.test).filter(|ending| Some(ending.status) == usual);
            for suspect in inquiry.suspects.iter_mut().filter(|suspect| suspect.differs()) {
                suspect.add_rerun(side, ending.and_then(|ending| ending.calls.as_deref()));
            }
        }
    }
    Ok(())
}
