//! The calls of one test that differed on one Python.

use std::collections::{BTreeMap, HashSet};

use super::super::calls::{Call, CallKey, Calls, Reads};
use super::super::comparison::Comparison;
use super::super::session::Session;
use super::super::test_id::TestId;
use super::suspect::{Judging, Suspect};

/// One test on one Python besides the reference, with its calls that differed.
pub struct Inquiry<'a> {
    pub test: &'a TestId,
    pub python: usize,
    /// The first run on the reference.
    pub first: &'a Calls,
    pub suspects: Vec<Suspect>,
    /// Whether it makes those calls only among the other tests.
    pub needs_others: bool,
}

/// A run of some tests on each of some Pythons.
pub type Reruns = BTreeMap<usize, Session>;

impl<'a> Inquiry<'a> {
    pub fn new(test: &'a TestId, python: usize, first: &'a Calls, mut suspects: Vec<Suspect>) -> Self {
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
    pub fn finder<'r>(
        &self,
        side: usize,
        reruns: &'r Reruns,
        comparison: &Comparison,
    ) -> impl Fn(&CallKey) -> Option<(&'r Calls, &'r Call)> + use<'r> {
        let python = [comparison.reference, self.python][side];
        let run = calls_in(reruns, python, self.test, comparison).map(|run| (run, run.finder()));
        move |key| run.as_ref().and_then(|(run, find)| Some((*run, find(key)?)))
    }

    pub fn differing(&self) -> impl Iterator<Item = &Suspect> {
        self.suspects.iter().filter(|suspect| suspect.differs())
    }

    pub fn judge(&mut self, judging: &Judging) {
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

/// `None` if the test was not run again, or ended in another way than at first.
pub fn calls_in<'a>(reruns: &'a Reruns, python: usize, test: &TestId, comparison: &Comparison) -> Option<&'a Calls> {
    let usual = comparison.sessions[python].ending(test)?.status;
    reruns.get(&python)?.endings.get(test).filter(|ending| ending.status == usual)?.calls.as_deref()
}
