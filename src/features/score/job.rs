//! Matches a list of samples with the cases that stream by.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;

use super::judgement::Judgement;
use super::samples::Sample;
use super::scorer::{Attempt, Fingerprint, LazyCase, Scorer, TaskInfo};
use crate::case::Case;
use crate::input::Problem;
use crate::runner::{Engines, Job};

pub struct Scoring {
    samples: Arc<[Sample]>,
    scorer: Scorer,
    matching: Mutex<Matching>,
}

#[derive(Default)]
struct Matching {
    /// The samples of each task whose case has yet to come.
    waiting: HashMap<String, Vec<usize>>,
    /// The cases that have already been matched with their samples.
    taken: HashMap<String, Fingerprint>,
}

pub enum Work {
    Sample(usize, Arc<LazyCase>),
    Done(Scored),
}

/// What became of a sample, which is named by its place in the list. One that gets none of these has no case.
pub enum Scored {
    Judged {
        sample: usize,
        task: Arc<TaskInfo>,
        judgement: Box<Judgement>,
    },
    /// The sample's case cannot judge it. The problem is the same for all the samples of a task.
    Unscorable {
        sample: usize,
        problem: Problem,
    },
    /// The sample's case is outside the selection.
    Unselected {
        sample: usize,
        in_other_shard: bool,
    },
    /// A later case has the id of one that has already judged these samples.
    Ambiguous(Problem),
    /// The id of a selected case that has no sample.
    Unattempted(String),
}

impl Job for Scoring {
    type Task = Work;
    type Output = Scored;

    fn tasks(&self, case: Case, record_index: u64) -> Vec<Work> {
        let mut matching = self.matching();
        let Some(samples) = matching.waiting.remove(&case.id) else {
            let scored = match matching.taken.get(&case.id) {
                Some(taken) => taken.conflict_with(&case).map(Scored::Ambiguous),
                None => Some(Scored::Unattempted(case.id)),
            };
            return scored.map(Work::Done).into_iter().collect::<Vec<_>>();
        };
        matching.taken.insert(case.id.clone(), Fingerprint::of(&case));
        let lazy_case = LazyCase::new(case, record_index);
        samples.into_iter().map(|index| Work::Sample(index, Arc::clone(&lazy_case))).collect()
    }

    /// Without this, an unselected task would look like an unknown one.
    fn unselected(&self, case: &Case, in_other_shard: bool) -> Vec<Work> {
        let samples = self.matching().waiting.remove(&case.id).unwrap_or_default();
        samples.into_iter().map(|sample| Work::Done(Scored::Unselected { sample, in_other_shard })).collect()
    }

    async fn work(&self, work: Work, engines: &Engines) -> Result<Scored> {
        let (sample, lazy_case) = match work {
            Work::Sample(sample, lazy_case) => (sample, lazy_case),
            Work::Done(scored) => return Ok(scored),
        };
        Ok(match self.scorer.judge(&lazy_case, &self.samples[sample].completion, engines).await? {
            Attempt::Judged(judgement, task) => Scored::Judged { sample, task, judgement },
            Attempt::Unscorable(problem) => Scored::Unscorable { sample, problem },
        })
    }

    fn weigh(scored: &Scored) -> usize {
        if let Scored::Judged { judgement, .. } = scored { judgement.weight() } else { 0 }
    }
}

impl Scoring {
    pub fn new(samples: Arc<[Sample]>, scorer: Scorer) -> Self {
        let mut matching = Matching::default();
        for (index, sample) in samples.iter().enumerate() {
            matching.waiting.entry(sample.task_id.clone()).or_default().push(index);
        }
        Self { samples, scorer, matching: matching.into() }
    }

    fn matching(&self) -> MutexGuard<'_, Matching> {
        self.matching.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
