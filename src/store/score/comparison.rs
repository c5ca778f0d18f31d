//! Two scores, task by task. Its serialized form is the JSON of `compare`.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::figures::{TaskScore, paired_interval};
use super::model::Score;
use super::stored;
use crate::exit::Exit;
use crate::store::COMPARISON_VERSION;
use crate::text::count;

#[derive(Debug, Serialize)]
pub struct ScoreComparison {
    format_version: u64,
    command: &'static str,
    pub old_report: String,
    pub new_report: String,
    /// Whether every sample of both was judged.
    pub complete: bool,
    pub notes: Vec<String>,
    /// The ids of the tasks whose pass@1 rose.
    pub won: Vec<String>,
    pub lost: Vec<String>,
    pub unchanged: u64,
    /// Those won and those lost, with their counts.
    pub changes: Vec<TaskChange>,
    only_old: Vec<String>,
    only_new: Vec<String>,
    /// The figures below are means over these groups, and over the tasks that both scores have.
    pub groups: u64,
    pub old_pass_at_1: f64,
    pub new_pass_at_1: f64,
    pub difference: f64,
    pub difference_interval: [f64; 2],
}

#[derive(Debug, Serialize)]
pub struct TaskChange {
    pub task_id: String,
    pub old: Passes,
    pub new: Passes,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Passes {
    pub samples: u64,
    pub passed: u64,
}

impl Passes {
    fn of(task: &TaskScore) -> Self {
        Self { samples: task.samples, passed: task.passed }
    }

    fn share(self) -> f64 {
        self.passed as f64 / self.samples as f64
    }
}

impl TaskChange {
    pub fn is_won(&self) -> bool {
        self.new.share() > self.old.share()
    }
}

impl ScoreComparison {
    pub fn read(old_path: &Path, new_path: &Path) -> Result<Self> {
        let read = |path: &Path| {
            stored::read(path).map(Score::new).with_context(|| format!("cannot compare {}", path.display()))
        };
        let (old, new) = (read(old_path)?, read(new_path)?);
        let (old_report, new_report) = (old_path.display().to_string(), new_path.display().to_string());
        let before: HashMap<&str, &TaskScore> =
            old.tasks.iter().map(|task| (task.info.task_id.as_str(), task)).collect();
        let (mut groups, mut changes, mut paired) =
            (BTreeMap::<&str, Vec<[f64; 2]>>::new(), Vec::new(), HashSet::new());
        for task in &new.tasks {
            let Some(earlier) = before.get(task.info.task_id.as_str()) else { continue };
            let (old, new) = (Passes::of(earlier), Passes::of(task));
            groups.entry(&task.info.group).or_default().push([old.share(), new.share()]);
            paired.insert(task.info.task_id.as_str());
            if old.share() != new.share() {
                changes.push(TaskChange { task_id: task.info.task_id.clone(), old, new });
            }
        }
        ensure!(!paired.is_empty(), "cannot compare {old_report} with {new_report}: no task was scored in both");
        let means: Vec<[f64; 2]> = groups.values().map(|tasks| mean(tasks)).collect();
        let [old_pass_at_1, new_pass_at_1] = mean(&means);
        let [only_old, only_new] = [&old, &new].map(|score| {
            let ids = score.tasks.iter().map(|task| &task.info.task_id);
            ids.filter(|id| !paired.contains(id.as_str())).cloned().collect::<Vec<_>>()
        });
        let [won, lost] = [true, false].map(|is_won| {
            changes.iter().filter(|task| task.is_won() == is_won).map(|task| task.task_id.clone()).collect()
        });
        Ok(Self {
            format_version: COMPARISON_VERSION,
            command: "compare",
            old_report,
            new_report,
            complete: old.complete && new.complete,
            notes: notes(&old, &new, (only_old.len() + only_new.len()) as u64),
            won,
            lost,
            unchanged: (paired.len() - changes.len()) as u64,
            changes,
            only_old,
            only_new,
            groups: means.len() as u64,
            old_pass_at_1,
            new_pass_at_1,
            difference: new_pass_at_1 - old_pass_at_1,
            difference_interval: paired_interval(&means.iter().map(|[old, new]| new - old).collect::<Vec<_>>()),
        })
    }

    /// A lower score does not fail a run, any more than a low one does.
    pub fn exit(&self) -> Exit {
        if self.complete { Exit::Success } else { Exit::BadInput }
    }
}

fn mean(pairs: &[[f64; 2]]) -> [f64; 2] {
    [0, 1].map(|side| pairs.iter().map(|pair| pair[side]).sum::<f64>() / pairs.len() as f64)
}

/// What, apart from the samples, could explain a difference.
fn notes(old: &Score, new: &Score, unpaired: u64) -> Vec<String> {
    let (a, b) = (&old.run, &new.run);
    let mut environments = old.interpreters.iter().zip(&new.interpreters);
    let has_other_packages = environments.any(|(old, new)| !old.package_changes_to(new).is_empty());
    let differences = [
        (a.failmap != b.failmap, "versions of failmap"),
        (a.input_sha256 != b.input_sha256, "cases"),
        (a.variants != b.variants, "settings of --variants"),
        (a.options_sha256 != b.options_sha256, "limits or selections"),
        (a.python != b.python, "Pythons"),
        (has_other_packages, "packages"),
    ];
    let differing = differences.into_iter().filter(|(differs, _)| *differs);
    let mut notes: Vec<String> = differing.map(|(_, what)| format!("the scores are from different {what}")).collect();
    notes.extend(
        (unpaired > 0).then(|| format!("the figures leave out {} that only one score has", count(unpaired, "task"))),
    );
    for (which, score) in [("old", old), ("new", new)] {
        notes.extend(
            (!score.complete).then(|| format!("the {which} score lacks samples that could not be read or scored")),
        );
        notes.extend(score.notes.iter().map(|note| format!("in the {which} score: {note}")));
    }
    notes
}
