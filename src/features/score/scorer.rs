//! Judges samples from a file or a stream. A case is prepared once, by the first sample that needs it.

use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

use super::judgement::Judgement;
use super::prepare::{PrepareError, prepare};
use super::prepared::{Detail, PreparedCase};
use crate::case::Case;
use crate::input::Problem;
use crate::runner::Engines;

/// How samples are judged.
#[derive(Debug, Clone, Copy)]
pub struct Scorer {
    pub with_variants: bool,
    pub detail: Detail,
}

/// What is known of a task apart from its samples. Its strings are untrusted text.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct TaskInfo {
    pub task_id: String,
    pub group: String,
    pub category: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub contract: Option<String>,
    /// The label of the interpreter.
    pub interpreter: String,
    /// The values of `N` that were run besides the recorded one.
    pub variants: Vec<u32>,
    pub notes: Vec<String>,
    /// The case's place among all the records, from 0.
    #[serde(default)]
    pub record_index: u64,
}

/// A case that is prepared when a sample first needs it.
pub struct LazyCase {
    case: Case,
    record_index: u64,
    preparation: OnceCell<Preparation>,
}

enum Preparation {
    Ready(Box<PreparedCase>, Arc<TaskInfo>),
    Unscorable(String),
}

/// What came of trying to judge a sample.
pub enum Attempt {
    Judged(Box<Judgement>, Arc<TaskInfo>),
    /// The case cannot judge any sample.
    Unscorable(Problem),
}

impl LazyCase {
    pub fn new(case: Case, record_index: u64) -> Arc<Self> {
        Arc::new(Self { case, record_index, preparation: OnceCell::new() })
    }
}

impl Scorer {
    pub async fn judge(self, lazy_case: &LazyCase, completion: &str, engines: &Engines) -> Result<Attempt> {
        Ok(match lazy_case.preparation.get_or_try_init(|| self.prepare(lazy_case, engines)).await? {
            Preparation::Ready(prepared, info) => {
                Attempt::Judged(Box::new(prepared.judge(completion).await?), Arc::clone(info))
            }
            Preparation::Unscorable(why) => Attempt::Unscorable(problem(&lazy_case.case, why)),
        })
    }

    async fn prepare(self, lazy_case: &LazyCase, engines: &Engines) -> Result<Preparation> {
        let case = &lazy_case.case;
        let (engine, substitute_note) = engines.one_for_case(case).await?;
        let python = engine.python().label.clone();
        let prepared = match prepare(case, engine, self.with_variants, self.detail).await {
            Ok(prepared) => prepared,
            Err(PrepareError::Unscorable(why)) => return Ok(Preparation::Unscorable(why)),
            Err(PrepareError::Internal(fault)) => return Err(fault),
        };
        let info = TaskInfo {
            task_id: case.id.clone(),
            group: case.group().to_owned(),
            category: case.field("category").map(str::to_owned),
            title: case.field("title").map(str::to_owned),
            contract: case.field("contract").map(str::to_owned),
            interpreter: python,
            variants: prepared.variants(),
            notes: prepared.notes.iter().chain(&case.notes).chain(&substitute_note).cloned().collect(),
            record_index: lazy_case.record_index,
        };
        Ok(Preparation::Ready(Box::new(prepared), Arc::new(info)))
    }
}

pub fn problem(case: &Case, why: &str) -> Problem {
    let message = format!("task `{}`: {why}", case.id);
    Problem { file: case.origin.file.to_string(), line: Some(case.origin.line), message }
}

/// Tells apart two cases with the same id. It does not depend on whether a case was read from a page or a record.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Fingerprint([u8; 32]);

impl Fingerprint {
    pub fn of(case: &Case) -> Self {
        let first_script = case.stages.first().and_then(|stage| stage.script.as_ref().ok());
        Self(first_script.map_or([0; 32], |script| *script.digest()))
    }

    /// Returns a problem if a later case with the same id has another script.
    pub fn conflict_with(self, later: &Case) -> Option<Problem> {
        let why = "an earlier case has this id and another script, and only that one is used";
        (self != Self::of(later)).then(|| problem(later, why))
    }
}
