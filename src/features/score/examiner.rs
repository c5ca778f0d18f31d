//! What a file of samples and a stream of them share: a case is prepared once, by the first sample that needs it.

use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

use super::judgement::Judgement;
use super::prepare::{NoTask, prepare};
use super::task::{Detail, Task};
use crate::case::Case;
use crate::input::Problem;
use crate::runner::Engines;

/// How samples are judged.
#[derive(Debug, Clone, Copy)]
pub struct Examiner {
    pub with_variants: bool,
    pub detail: Detail,
}

/// What is known of a task apart from its samples. Its strings are untrusted text.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct TaskInfo {
    pub task_id: String,
    pub group: String,
    pub category: Option<String>,
    /// The label of the interpreter.
    pub interpreter: String,
    /// The values of `N` that were run besides the recorded one.
    pub variants: Vec<u32>,
    pub notes: Vec<String>,
    /// The case's place among all the records, from 0.
    #[serde(default)]
    pub record_index: u64,
}

/// A case that samples are waiting for.
pub struct Pending {
    case: Case,
    record_index: u64,
    task: OnceCell<Result<(Task, Arc<TaskInfo>), String>>,
}

impl Pending {
    pub fn new(case: Case, record_index: u64) -> Arc<Self> {
        Arc::new(Self { case, record_index, task: OnceCell::new() })
    }
}

impl Examiner {
    /// The inner error says why the case cannot judge any sample.
    pub async fn judge(
        self,
        pending: &Pending,
        completion: &str,
        engines: &Engines,
    ) -> Result<Result<(Judgement, Arc<TaskInfo>), Problem>> {
        Ok(match pending.task.get_or_try_init(|| self.prepare(pending, engines)).await? {
            Ok((task, info)) => Ok((task.judge(completion).await?, Arc::clone(info))),
            Err(why) => Err(problem(&pending.case, why)),
        })
    }

    async fn prepare(self, pending: &Pending, engines: &Engines) -> Result<Result<(Task, Arc<TaskInfo>), String>> {
        let case = &pending.case;
        let (engine, substitute_note) = engines.one_for_case(case).await?;
        let python = engine.python().label.clone();
        let task = match prepare(case, engine, self.with_variants, self.detail).await {
            Ok(task) => task,
            Err(NoTask::Unscorable(why)) => return Ok(Err(why)),
            Err(NoTask::Fault(fault)) => return Err(fault),
        };
        let info = TaskInfo {
            task_id: case.id.clone(),
            group: case.group().to_owned(),
            category: case.field("category").map(str::to_owned),
            interpreter: python,
            variants: task.variants(),
            notes: task.notes.iter().chain(&case.notes).chain(&substitute_note).cloned().collect(),
            record_index: pending.record_index,
        };
        Ok(Ok((task, Arc::new(info))))
    }
}

pub fn problem(case: &Case, why: &str) -> Problem {
    let message = format!("task `{}`: {why}", case.id);
    Problem { file: case.origin.file.to_string(), line: Some(case.origin.line), message }
}

/// What tells two cases of one id apart. One case as a page and as a record has the same.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Fingerprint([u8; 32]);

impl Fingerprint {
    pub fn of(case: &Case) -> Self {
        let first_script = case.stages.first().and_then(|stage| stage.script.as_ref().ok());
        Self(first_script.map_or([0; 32], |script| *script.digest()))
    }

    /// The problem with a later case of the same id, if it is another case.
    pub fn clash(self, later: &Case) -> Option<Problem> {
        let why = "an earlier case has this id and another script, and only that one is used";
        (self != Self::of(later)).then(|| problem(later, why))
    }
}
