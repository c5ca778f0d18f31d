//! Matches samples with the cases that stream by, and judges them in parallel. It never prints.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use tokio::sync::OnceCell;

use super::card::{Scored, TaskInfo};
use super::prepare::{Refusal, prepare};
use super::samples::Sample;
use super::task::{Detail, Task};
use crate::case::Case;
use crate::input::Problem;
use crate::runner::{Engines, Job};

pub struct Scoring {
    samples: Arc<[Sample]>,
    with_variants: bool,
    /// Whether judgements keep each check.
    list_checks: bool,
    claims: Mutex<Claims>,
}

#[derive(Default)]
struct Claims {
    /// The samples of each task whose case has yet to come.
    waiting: HashMap<String, Vec<usize>>,
    /// A digest of the scripts of each case that has had its samples.
    taken: HashMap<String, [u8; 32]>,
}

pub enum Work {
    Sample(usize, Arc<Pending>),
    Pass(Scored),
}

/// A case that the first of its samples to be taken up prepares for all of them.
pub struct Pending {
    case: Case,
    task: OnceCell<Result<(Task, Arc<TaskInfo>), String>>,
}

impl Job for Scoring {
    type Task = Work;
    type Output = Scored;

    fn tasks(&self, case: Case, _: u64) -> Vec<Work> {
        let first_script = case.stages.first().and_then(|stage| stage.script.as_ref().ok());
        let digest = first_script.map_or([0; 32], |script| *script.digest());
        let mut claims = self.claims();
        let Some(samples) = claims.waiting.remove(&case.id) else {
            // One case as a page and as a record is no ambiguity.
            let is_another = claims.taken.get(&case.id).is_some_and(|taken| *taken != digest);
            let why = "an earlier case has this id and another script; the samples were judged by that one";
            return Vec::from_iter(is_another.then(|| Work::Pass(Scored::Ambiguous(problem(&case, why)))));
        };
        claims.taken.insert(case.id.clone(), digest);
        let pending = Arc::new(Pending { case, task: OnceCell::new() });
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
        match pending.task.get_or_try_init(|| self.prepare(&pending.case, engines)).await? {
            Ok((task, info)) => {
                let judgement = task.judge(&self.samples[sample].completion).await?;
                Ok(Scored::Judged { sample, task: Arc::clone(info), judgement: Box::new(judgement) })
            }
            Err(why) => Ok(Scored::Unscorable { sample, problem: problem(&pending.case, why) }),
        }
    }

    fn weigh(scored: &Scored) -> usize {
        size_of_val(scored)
    }
}

impl Scoring {
    pub fn new(samples: Arc<[Sample]>, with_variants: bool, list_checks: bool) -> Self {
        let mut claims = Claims::default();
        for (index, sample) in samples.iter().enumerate() {
            claims.waiting.entry(sample.task_id.clone()).or_default().push(index);
        }
        Self { samples, with_variants, list_checks, claims: claims.into() }
    }

    fn claims(&self) -> MutexGuard<'_, Claims> {
        self.claims.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn prepare(&self, case: &Case, engines: &Engines) -> Result<Result<(Task, Arc<TaskInfo>), String>> {
        let (engine, substitute_note) = engines.one_for_case(case).await?;
        let python = engine.python().label.clone();
        let task = match prepare(
            case,
            engine,
            self.with_variants,
            if self.list_checks { Detail::Transcript } else { Detail::Counts },
        )
        .await
        {
            Ok(task) => task,
            Err(Refusal::Unscorable(why)) => return Ok(Err(why)),
            Err(Refusal::Fault(fault)) => return Err(fault),
        };
        let info = TaskInfo {
            task_id: case.id.clone(),
            group: case.group().to_owned(),
            category: case.field("category").map(str::to_owned),
            interpreter: python,
            variants: task.variants(),
            notes: task.notes.iter().chain(&case.notes).chain(&substitute_note).cloned().collect(),
        };
        Ok(Ok((task, Arc::new(info))))
    }
}

fn problem(case: &Case, why: &str) -> Problem {
    let message = format!("task `{}`: {why}", case.id);
    Problem { file: case.origin.file.to_string(), line: Some(case.origin.line), message }
}
