//! Matches a list of samples with the cases that stream by.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;

use super::examiner::{Examiner, Fingerprint, Pending, TaskInfo};
use super::judgement::Judgement;
use super::samples::Sample;
use crate::case::Case;
use crate::input::Problem;
use crate::runner::{Engines, Job};

pub struct Scoring {
    samples: Arc<[Sample]>,
    examiner: Examiner,
    claims: Mutex<Claims>,
}

#[derive(Default)]
struct Claims {
    /// The samples of each task whose case has yet to come.
    waiting: HashMap<String, Vec<usize>>,
    /// Each case that has had its samples.
    taken: HashMap<String, Fingerprint>,
}

pub enum Work {
    Sample(usize, Arc<Pending>),
    Pass(Scored),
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
    /// A second case claims samples that another has judged.
    Ambiguous(Problem),
    /// The id of a selected case that has no sample.
    Unattempted(String),
}

impl Job for Scoring {
    type Task = Work;
    type Output = Scored;

    fn tasks(&self, case: Case, record_index: u64) -> Vec<Work> {
        let mut claims = self.claims();
        let Some(samples) = claims.waiting.remove(&case.id) else {
            let scored = match claims.taken.get(&case.id) {
                Some(taken) => taken.clash(&case).map(Scored::Ambiguous),
                None => Some(Scored::Unattempted(case.id)),
            };
            return Vec::from_iter(scored.map(Work::Pass));
        };
        claims.taken.insert(case.id.clone(), Fingerprint::of(&case));
        let pending = Pending::new(case, record_index);
        samples.into_iter().map(|index| Work::Sample(index, Arc::clone(&pending))).collect()
    }

    /// Without this, an unselected task would look like an unknown one.
    fn unselected(&self, case: &Case, in_other_shard: bool) -> Vec<Work> {
        let samples = self.claims().waiting.remove(&case.id).unwrap_or_default();
        samples.into_iter().map(|sample| Work::Pass(Scored::Unselected { sample, in_other_shard })).collect()
    }

    async fn work(&self, work: Work, engines: &Engines) -> Result<Scored> {
        let (sample, pending) = match work {
            Work::Sample(sample, pending) => (sample, pending),
            Work::Pass(scored) => return Ok(scored),
        };
        Ok(match self.examiner.judge(&pending, &self.samples[sample].completion, engines).await? {
            Ok((judgement, task)) => Scored::Judged { sample, task, judgement: Box::new(judgement) },
            Err(problem) => Scored::Unscorable { sample, problem },
        })
    }

    fn weigh(scored: &Scored) -> usize {
        if let Scored::Judged { judgement, .. } = scored { judgement.weight() } else { 0 }
    }
}

impl Scoring {
    pub fn new(samples: Arc<[Sample]>, examiner: Examiner) -> Self {
        let mut claims = Claims::default();
        for (index, sample) in samples.iter().enumerate() {
            claims.waiting.entry(sample.task_id.clone()).or_default().push(index);
        }
        Self { samples, examiner, claims: claims.into() }
    }

    fn claims(&self) -> MutexGuard<'_, Claims> {
        self.claims.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
