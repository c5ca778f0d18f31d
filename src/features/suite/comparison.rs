//! A suite's runs on several Pythons, test by test.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use anyhow::Result;

use super::confirm::{Confirmation, Confirmer, Subject};
use super::ending::{Comparable, Ending, Status, summary};
use super::obstacle::{Obstacle, Side};
use super::request::Request;
use super::runs::Run;
use super::session::Session;
use super::test_id::TestId;
use super::values::Values;
use super::warnings::{self, Warnings};
use crate::case::Mask;
use crate::engine::Engine;
use crate::guest::literal;
use crate::model::Pattern;

/// One test on one Python, beside the reference.
#[derive(Clone)]
pub enum Standing {
    Same,
    /// The reference skips it, and here it runs and does not fail.
    NowRuns,
    /// What it does on the reference and here, as JSON text. `None` if it was not collected.
    Changed([Option<String>; 2]),
    /// The flag says whether the obstacle holds for the reference too.
    Unchecked(Obstacle, bool),
}

pub struct Comparison {
    pub request: Request,
    /// In release order.
    pub engines: Vec<Arc<Engine>>,
    /// The reference's place in `engines`.
    pub reference: usize,
    /// One for each engine, as are the standings and the new warnings.
    pub sessions: Vec<Session>,
    /// Of every test, and of every holder that has an ending.
    pub standings: BTreeMap<TestId, Vec<Standing>>,
    pub new_warnings: Vec<Warnings>,
    /// What differs beneath the tests that end alike.
    pub values: Values,
    /// Replaces what `--ignore` matches in messages and values.
    pub mask: Mask,
    /// Those of `standings` that are a class, a file, a folder or the whole run.
    holders: BTreeSet<TestId>,
    /// The holders that keep some known test from being collected. Those tests tell what became of them.
    barriers: BTreeSet<TestId>,
    confirmations: BTreeMap<Subject, Confirmation>,
}

impl Comparison {
    /// `sessions` are the first runs.
    pub async fn make(mut sessions: Vec<Session>, reference: usize, confirmer: Confirmer<'_>) -> Result<Self> {
        let mut known = sessions[reference].tests.clone();
        for (_, session) in sessions.iter_mut().enumerate().filter(|(python, _)| *python != reference) {
            session.rename_after(&known);
            let ids: BTreeSet<TestId> = known.iter().map(|test| test.id.clone()).collect();
            known.extend(session.tests.iter().filter(|test| !ids.contains(&test.id)).cloned());
        }
        let ids: BTreeSet<&TestId> = sessions.iter().flat_map(|session| session.endings.keys()).collect();
        let holding: BTreeSet<TestId> = ids.iter().flat_map(|id| id.holders()).collect();
        let is_uncollected =
            |id| sessions.iter().any(|it| it.endings.get(id).is_some_and(|it| it.status == Status::Uncollected));
        let holders = ids.iter().filter(|id| id.name.is_empty() || holding.contains(id) || is_uncollected(**id));
        let fates =
            ids.iter().flat_map(|id| sessions.iter().filter_map(move |it| it.fate(id).filter(|(by, _)| by != id)));
        let mut this = Self {
            request: confirmer.request.clone(),
            engines: confirmer.engines.to_vec(),
            reference,
            standings: ids.iter().map(|&id| (id.clone(), Vec::new())).collect(),
            new_warnings: Vec::new(),
            values: Values::default(),
            mask: Mask { ignored: confirmer.settings.ignored.clone(), ..Mask::default() },
            holders: holders.map(|&id| id.clone()).collect(),
            barriers: fates.map(|(holder, _)| holder.clone()).collect(),
            confirmations: BTreeMap::new(),
            sessions,
        };
        this.judge();
        let changed = this.standings.keys().filter(|id| !id.name.is_empty() && this.has_changed(id));
        confirmer.progress.confirm(changed.map(TestId::to_string).collect());
        let repeat = confirmer.settings.repeat;
        let early = confirmer.undo_disturbance(&this.subjects(repeat), &mut this.sessions).await?;
        this.judge();
        this.confirmations = confirmer.confirm(this.subjects(repeat), &mut this.sessions, early).await?;
        this.judge();
        this.values = Values::compare(&this, &confirmer).await?;
        this.find_new_warnings(&confirmer).await?;
        Ok(this)
    }

    fn judge(&mut self) {
        self.standings = self.standings.keys().map(|id| (id.clone(), self.standings_of(id))).collect();
    }

    /// What has to be run again, and whether it differs.
    fn subjects(&self, repeat: u32) -> BTreeMap<Subject, bool> {
        let mut subjects = BTreeMap::new();
        for (id, standings) in &self.standings {
            for python in self.others() {
                let differs = match standings[python] {
                    Standing::Changed(_) => true,
                    Standing::Same | Standing::NowRuns if repeat > 1 => false,
                    Standing::Same | Standing::NowRuns | Standing::Unchecked(..) => continue,
                };
                for side in [self.reference, python] {
                    *subjects.entry((id.clone(), side)).or_default() |= differs;
                }
            }
        }
        subjects
    }

    /// Under `--strict` a new warning is a finding, so a second run has to show it too.
    async fn find_new_warnings(&mut self, confirmer: &Confirmer<'_>) -> Result<()> {
        let known = &self.sessions[self.reference].warnings;
        self.new_warnings = self.sessions.iter().map(|session| warnings::split(&session.warnings, known).1).collect();
        if confirmer.settings.strict && self.new_warnings.iter().any(|new| !new.is_empty()) {
            let again = |(python, first)| Run { seed: 1, ..confirmer.whole_suite(python, first) };
            let runs = self.sessions.iter().enumerate().map(again).collect();
            let again = Run::all(runs, confirmer.settings.jobs, confirmer.progress).await?;
            for (new, session) in self.new_warnings.iter_mut().zip(&again) {
                *new = warnings::split(&warnings::split(new, &session.warnings).0, &again[self.reference].warnings).1;
            }
        }
        Ok(())
    }

    fn standings_of(&self, id: &TestId) -> Vec<Standing> {
        let of = |python| if python == self.reference { Standing::Same } else { self.standing(id, python) };
        let mut standings: Vec<Standing> = (0..self.engines.len()).map(of).collect();
        if self.others().all(|python| matches!(standings[python], Standing::Unchecked(_, true)))
            && let Some(python) = self.others().next()
        {
            standings[self.reference] = standings[python].clone();
        }
        standings
    }

    fn standing(&self, id: &TestId, python: usize) -> Standing {
        let sides = [self.reference, python];
        let flaky = |side| self.confirmations.get(&(id.clone(), side))?.flaky.as_ref().map(|(why, _)| (side, *why));
        if let Some((side, reason)) = sides.into_iter().find_map(flaky) {
            let outcomes = sides.into_iter().flat_map(|side| self.summaries(id, side)).collect();
            return Standing::Unchecked(
                Obstacle::flaky(id, reason, &self.engines[side].python().label, outcomes),
                true,
            );
        }
        let [before, after] = sides.map(|side| self.ending(id, side));
        for (side, counterpart) in [(self.reference, after), (python, before)] {
            let is_reference = side == self.reference;
            let (engine, session) = (&*self.engines[side], &self.sessions[side]);
            if let Some(obstacle) =
                (Side { engine, session, runner: self.request.runner, is_reference }).obstacle(id, counterpart)
            {
                return Standing::Unchecked(obstacle, is_reference);
            }
        }
        if self.barriers.contains(id) {
            return Standing::Same;
        }
        let comparable = self.comparable(sides, [before, after]);
        let texts = sides.map(|side| self.texts(id, side, comparable));
        match (before, after) {
            (Some(before), _) if are_same(&texts) && before.status != Status::Skipped && before.failed_in_set_up => {
                Standing::Unchecked(Obstacle::failed_set_up(id, before), true)
            }
            _ if are_same(&texts) => Standing::Same,
            (Some(before), Some(after))
                if before.status == Status::Skipped && (after.passes() || after.status == Status::Xfailed) =>
            {
                Standing::NowRuns
            }
            _ => Standing::Changed([shown(&texts[0], before), shown(&texts[1], after)]),
        }
    }

    fn comparable(&self, sides: [usize; 2], endings: [Option<&Ending>; 2]) -> Comparable {
        let [ours, theirs] = sides.map(|side| self.sessions[side].runner.as_ref());
        let statements = endings.map(|ending| ending.map(|it| &it.statements).filter(|it| !it.is_empty()));
        let subtests = ours.zip(theirs).is_none_or(|(ours, theirs)| ours.has_subtests == theirs.has_subtests);
        let alike = endings[0].zip(endings[1]).filter(|(ours, theirs)| ours.summary() == theirs.summary());
        let total = |ending: &Ending| ending.subtests.saturating_add(ending.skipped_subtests);
        Comparable {
            subtests,
            cause: alike.is_some_and(|(ours, theirs)| ours.cause != theirs.cause),
            subtest_count: subtests && alike.is_some_and(|(ours, theirs)| total(ours) != total(theirs)),
            runner_wording: ours.zip(theirs).is_none_or(|(ours, theirs)| ours.version == theirs.version),
            statements: statements[0].zip(statements[1]).is_some_and(|(ours, theirs)| ours != theirs),
        }
    }

    /// Each way in which its runs on `python` describe the test, as JSON text.
    fn texts(&self, id: &TestId, python: usize, comparable: Comparable) -> BTreeSet<String> {
        let later = self.confirmations.get(&(id.clone(), python)).into_iter().flat_map(|it| &it.endings);
        let describe = |ending: &Ending| {
            let (text, summary) = (ending.describe(comparable), ending.summary());
            // No pattern can hide how a test ends.
            let (outcome, details) = text.split_at(if text.starts_with(&summary) { summary.len() } else { text.len() });
            literal(&details.split_inclusive('\n').fold(outcome.to_owned(), |text, line| text + &self.mask.line(line)))
        };
        self.ending(id, python).into_iter().chain(later).map(describe).collect()
    }

    fn summaries(&self, id: &TestId, python: usize) -> BTreeSet<String> {
        let flaky = self.confirmations.get(&(id.clone(), python)).and_then(|it| it.flaky.as_ref());
        flaky.map_or_else(|| [summary(self.ending(id, python))].into(), |(_, seen)| seen.clone())
    }

    /// A holder with no ending was collected.
    pub fn ending(&self, id: &TestId, python: usize) -> Option<&Ending> {
        static COLLECTED: LazyLock<Ending> = LazyLock::new(Ending::default);
        self.sessions[python].ending(id).or_else(|| self.is_holder(id).then_some(&*COLLECTED))
    }

    /// Whether the test ends in another way on some Python, or a value beneath it differs.
    pub fn has_changed(&self, id: &TestId) -> bool {
        let mut standings = self.standings.get(id).into_iter().flatten();
        self.values.changes.contains_key(id) || standings.any(|it| matches!(it, Standing::Changed(_)))
    }

    pub fn is_holder(&self, id: &TestId) -> bool {
        self.holders.contains(id)
    }

    pub fn is_barrier(&self, id: &TestId) -> bool {
        self.barriers.contains(id)
    }

    pub fn needs_whole_suite(&self, id: &TestId) -> bool {
        let needs_on = |python| self.confirmations.get(&(id.clone(), python)).is_some_and(|it| it.needs_whole_suite);
        self.values.needing_others.contains(id) || (0..self.engines.len()).any(needs_on)
    }

    /// The Pythons besides the reference.
    pub fn others(&self) -> impl Iterator<Item = usize> + use<> {
        let reference = self.reference;
        (0..self.engines.len()).filter(move |&python| python != reference)
    }
}

/// The forms that a varying text took. There are none if it did not vary.
fn patterns(texts: &BTreeSet<String>) -> Vec<Pattern> {
    if texts.len() < 2 {
        return Vec::new();
    }
    Pattern::summarize(None, "actual", &texts.iter().map(String::as_str).collect())
}

/// What varies between runs is no difference, and does not excuse the text around it.
fn are_same([ours, theirs]: &[BTreeSet<String>; 2]) -> bool {
    let fits =
        |ours, theirs: &BTreeSet<String>| patterns(ours).iter().any(|it| theirs.iter().any(|text| it.matches(text)));
    ours == theirs || !ours.is_disjoint(theirs) || fits(ours, theirs) || fits(theirs, ours)
}

/// One text for all the runs, in which the parts that varied are left open.
fn shown(texts: &BTreeSet<String>, first: Option<&Ending>) -> Option<String> {
    match (&patterns(texts)[..], first) {
        ([], _) | (_, None) => texts.first().cloned(),
        ([only], _) => Some(only.text.clone()),
        (_, Some(first)) => Some(literal(&format!("{}: {}", first.summary(), Pattern::ANY_TEXT))),
    }
}
