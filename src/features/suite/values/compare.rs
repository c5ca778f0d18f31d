//! Pairs the calls of each test and confirms those that differ.
//!
//! The first run on each Python records the calls. Those that differ are run again, first on the reference alone,
//! which is enough to expose most chance, and then on both sides under other hash seeds and memory layouts. Each
//! rerun comes after the other side's first run, so a clock that ticks only once a second is exposed too.
//!
//! What a test's budget has no room to describe is only digested. If such digests differ, a *deep* run with a far
//! larger budget takes the place of the first, for each test in which anything differs.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::Result;

use super::super::calls::{Calls, Function};
use super::super::comparison::{Comparison, Standing};
use super::super::confirm::Confirmer;
use super::super::test_id::TestId;
use super::contrast::{Contrast, Versions};
use super::finding::ValueChange;
use super::inquiry::{Inquiry, Reruns, calls_in};
use super::results::Values;
use super::rounds::{Rounds, run_watched, sharing_state};
use super::suspect::{Judging, Suspect};
use crate::model::ValueCounts;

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
        let mut rounds = Rounds::new(comparison, confirmer, &judgings, !deep.is_empty());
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

/// For each test that ends alike, the calls of its first run on each Python. Any other has a result already.
fn first_calls(comparison: &Comparison) -> impl Iterator<Item = (&TestId, BTreeMap<usize, &Calls>)> {
    let ends_alike = |it: &Standing| matches!(it, Standing::Same | Standing::NowRuns);
    comparison.standings.iter().filter(move |(_, standings)| standings.iter().all(ends_alike)).map(|(test, _)| {
        let sessions = comparison.sessions.iter().enumerate();
        (test, sessions.filter_map(|(python, it)| Some((python, it.endings.get(test)?.calls.as_deref()?))).collect())
    })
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
    run_watched(tests, true, |_, run| run, comparison, confirmer).await
}
