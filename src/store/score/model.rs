//! The score of a run. Its serialized form is the JSON report.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::figures::{self, Average, ByK, Counts, TaskScore};
use crate::exit::Exit;
use crate::features::score::{ScoredSample, Status, TaskInfo};
use crate::input::{Problem, Shard};
use crate::model::{CitedFile, InterpreterInfo, Occasion};
use crate::text::{count, number};

pub const SCORE_VERSION: u64 = 1;

/// What the shards of one score have in common, and when and where it ran. A report of failmap 0.1 has none of it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ScoreRun {
    #[serde(flatten)]
    pub occasion: Occasion,
    pub failmap: String,
    pub k: BTreeSet<u32>,
    pub variants: bool,
    /// The implementation and version of the one interpreter. `None` under `--python recorded`.
    pub python: Option<String>,
    pub options_sha256: String,
    pub samples_sha256: String,
    /// `None` if the run was cut short.
    pub input_sha256: Option<String>,
}

/// All that a run observed. The figures follow from it.
#[derive(Debug, Default, Deserialize)]
pub struct Observations {
    #[serde(default)]
    pub run: ScoreRun,
    pub shard: Option<Shard>,
    /// Whether every selected sample was judged, and all input was read.
    pub complete: bool,
    /// In release order. Reports from failmap 0.2 and earlier list none.
    #[serde(default)]
    pub interpreters: Vec<InterpreterInfo>,
    pub sandbox: Vec<String>,
    /// The warnings of the run.
    #[serde(default)]
    pub notes: Vec<String>,
    /// In the order of their lines.
    pub samples: Vec<ScoredSample>,
    /// In the order of their cases.
    pub tasks: Vec<TaskInfo>,
    /// The ids of the selected cases that have no sample. `None` if that was not recorded.
    pub unattempted: Option<BTreeSet<String>>,
    pub problems: Vec<Problem>,
    /// The files of cases.
    #[serde(default)]
    pub inputs: Vec<CitedFile>,
    pub samples_file: Option<CitedFile>,
}

#[derive(Debug, Serialize)]
pub struct Score {
    format_version: u64,
    pub complete: bool,
    pub sandbox: Vec<String>,
    pub notes: Vec<String>,
    pub samples: Vec<ScoredSample>,
    pub pass_at_k: ByK,
    pub pass_at_k_by_group: ByK,
    /// The 95% interval of each figure in `pass_at_k_by_group`.
    pub interval_by_group: BTreeMap<u32, [f64; 2]>,
    /// Each k that has no average, and why.
    pub omitted_k: BTreeMap<u32, String>,
    pub statuses: BTreeMap<Status, u64>,
    pub tasks: Vec<TaskScore>,
    pub categories: BTreeMap<String, Average>,
    pub unattempted: Option<BTreeSet<String>>,
    pub problems: Vec<Problem>,
    pub inputs: Vec<CitedFile>,
    pub samples_file: Option<CitedFile>,
    pub summary: Totals,
    pub interpreters: Vec<InterpreterInfo>,
    pub run: ScoreRun,
    pub shard: Option<Shard>,
}

#[derive(Debug, Serialize)]
pub struct Totals {
    #[serde(flatten)]
    pub counts: Counts,
    pub unattempted: Option<u64>,
}

impl Score {
    /// A sample that was not scored counts in no figure.
    pub fn new(evidence: Observations) -> Self {
        let Observations {
            run,
            shard,
            complete,
            interpreters,
            sandbox,
            notes,
            samples,
            tasks,
            unattempted,
            problems,
            inputs,
            samples_file,
        } = evidence;
        let (mut statuses, mut by_task) = (BTreeMap::new(), BTreeMap::<&str, (u64, u64)>::new());
        for ScoredSample { task_id, judgement, .. } in &samples {
            *statuses.entry(judgement.status).or_default() += 1;
            if judgement.status != Status::NotScored {
                let (judged, passed) = by_task.entry(task_id).or_default();
                (*judged, *passed) = (*judged + 1, *passed + u64::from(judgement.passed));
            }
        }
        let ks = Vec::from_iter(run.k.iter().copied());
        let score = |info: TaskInfo| {
            let (samples, passed) = by_task.remove(info.task_id.as_str())?;
            Some(TaskScore { info, samples, passed, pass_at_k: figures::estimate(samples, passed, &ks) })
        };
        let tasks: Vec<_> = tasks.into_iter().filter_map(score).collect();
        let mut categories: BTreeMap<String, Vec<&TaskScore>> = BTreeMap::new();
        for task in &tasks {
            categories.entry(task.info.category.clone().unwrap_or_default()).or_default().push(task);
        }
        let Average { counts, pass_at_k, pass_at_k_by_group, interval_by_group } = Average::of(&Vec::from_iter(&tasks));
        Self {
            format_version: SCORE_VERSION,
            omitted_k: ks.iter().filter(|k| !pass_at_k.contains_key(k)).map(|&k| (k, why_omitted(k, &tasks))).collect(),
            categories: categories.into_iter().map(|(name, tasks)| (name, Average::of(&tasks))).collect(),
            summary: Totals { counts, unattempted: unattempted.as_ref().map(|ids| ids.len() as u64) },
            complete,
            interpreters,
            sandbox,
            notes,
            samples,
            pass_at_k,
            pass_at_k_by_group,
            interval_by_group,
            statuses,
            tasks,
            unattempted,
            problems,
            inputs,
            samples_file,
            run,
            shard,
        }
    }

    /// The score itself never fails a run.
    pub fn exit(&self) -> Exit {
        if self.complete { Exit::Success } else { Exit::BadInput }
    }
}

fn why_omitted(k: u32, tasks: &[TaskScore]) -> String {
    let short = tasks.iter().filter(|task| task.samples < k.into()).count() as u64;
    let (of, verb) = (count(tasks.len() as u64, "task"), if short == 1 { "has" } else { "have" });
    match short {
        0 => "no task was scored".to_owned(),
        _ => format!("{} of {of} {verb} fewer than {}", number(short), count(k.into(), "sample")),
    }
}
