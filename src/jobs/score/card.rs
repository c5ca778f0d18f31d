//! Collects a run's events into the score. Its serialized form is the JSON report.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde::Serialize;

use super::judgement::{Judgement, Status};
use super::pass_at_k::{self, Average, ByK, Counts, TaskScore};
use super::samples::Sample;
use crate::input::Problem;
use crate::runner::Event;
use crate::text::{count, number};

const FORMAT_VERSION: u32 = 1;

/// What is known of a task apart from its samples. Its strings are untrusted text.
#[derive(Debug, Clone, Default, Serialize)]
pub struct TaskInfo {
    pub task_id: String,
    pub group: String,
    pub category: Option<String>,
    /// The label of the interpreter.
    pub interpreter: String,
    /// The values of `N` that were run besides the recorded one.
    pub variants: Vec<u32>,
    pub notes: Vec<String>,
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
}

#[derive(Debug, Serialize)]
pub struct ScoredSample {
    pub task_id: String,
    /// In the samples file.
    pub line: u64,
    #[serde(flatten)]
    pub judgement: Judgement,
}

#[derive(Debug, Serialize)]
pub struct Score {
    format_version: u32,
    /// Whether every selected sample was judged, and all input was read.
    pub complete: bool,
    pub sandbox: Vec<String>,
    /// The warnings of the run.
    pub notes: Vec<String>,
    pub samples: Vec<ScoredSample>,
    pub pass_at_k: ByK,
    pub pass_at_k_by_group: ByK,
    /// Each k that has no average, and why.
    pub omitted_k: BTreeMap<u32, String>,
    pub tasks: Vec<TaskScore>,
    pub categories: BTreeMap<String, Average>,
    pub problems: Vec<Problem>,
    pub summary: Counts,
}

enum State {
    Waiting,
    Unselected,
    Done(Box<Judgement>),
}

pub struct Card {
    samples: Arc<[Sample]>,
    samples_file: String,
    states: Vec<State>,
    /// In the cases' order, each with how many of its samples were judged and how many passed.
    tasks: Vec<(Arc<TaskInfo>, u64, u64)>,
    problems: Vec<Problem>,
    /// How many of `problems` are with the file of samples, and so outlast a restart.
    unreadable_samples: usize,
    notes: Vec<String>,
    /// Whether any sample is selected, in this shard or another.
    has_selected: bool,
    has_ended: bool,
}

impl Card {
    pub fn new(samples: Arc<[Sample]>, samples_file: String, problems: Vec<Problem>) -> Self {
        let states = samples.iter().map(|_| State::Waiting).collect();
        Self {
            samples,
            samples_file,
            states,
            tasks: Vec::new(),
            unreadable_samples: problems.len(),
            problems,
            notes: Vec::new(),
            has_selected: false,
            has_ended: false,
        }
    }

    /// Returns the problems that scoring has just raised.
    pub fn add(&mut self, event: Event<Scored>) -> &[Problem] {
        let known = self.problems.len();
        match event {
            Event::Item(Scored::Judged { sample, task, judgement }) => {
                let passed = u64::from(judgement.passed);
                match self.tasks.last_mut() {
                    Some((last, judged, passes)) if Arc::ptr_eq(last, &task) => {
                        (*judged, *passes) = (*judged + 1, *passes + passed)
                    }
                    _ => self.tasks.push((task, 1, passed)),
                }
                (self.states[sample], self.has_selected) = (State::Done(judgement), true);
            }
            Event::Item(Scored::Unscorable { sample, problem }) => {
                (self.states[sample], self.has_selected) = (not_scored(&problem.message), true);
                if self.problems.last() != Some(&problem) {
                    self.problems.push(problem);
                }
            }
            Event::Item(Scored::Unselected { sample, in_other_shard }) => {
                self.states[sample] = State::Unselected;
                self.has_selected |= in_other_shard;
            }
            Event::Item(Scored::Ambiguous(problem)) => self.problems.push(problem),
            Event::Problem(problem) => {
                self.problems.push(problem);
                return &[];
            }
            Event::Warning(warning) => self.notes.push(warning),
            Event::Restart => {
                let problems = self.problems[..self.unreadable_samples].to_vec();
                let blank = Self::new(Arc::clone(&self.samples), self.samples_file.clone(), problems);
                *self = Self { notes: std::mem::take(&mut self.notes), ..blank };
            }
            Event::End(_) => self.end(),
            Event::File(_) | Event::PassedOver { .. } | Event::Python(_) => {}
        }
        self.problems.get(known..).unwrap_or_default()
    }

    fn end(&mut self) {
        self.has_ended = true;
        let mut unknown = HashSet::new();
        let waiting = self.samples.iter().zip(&mut self.states).filter(|(_, state)| matches!(state, State::Waiting));
        for (Sample { task_id, line, .. }, state) in waiting {
            let message = format!("no case has the id `{task_id}`");
            *state = not_scored(&message);
            if unknown.insert(task_id) {
                self.problems.push(Problem { file: self.samples_file.clone(), line: Some(*line), message });
            }
        }
        if !self.has_selected && self.problems.is_empty() {
            let message = "nothing to do: no sample is for a selected case".to_owned();
            self.problems.push(Problem { file: String::new(), line: None, message });
        }
    }

    pub fn finish(self, ks: &[u32], sandbox: Vec<String>) -> Score {
        let score = |(info, samples, passed): (Arc<TaskInfo>, u64, u64)| TaskScore {
            info: Arc::unwrap_or_clone(info),
            samples,
            passed,
            pass_at_k: pass_at_k::estimate(samples, passed, ks),
        };
        let tasks: Vec<_> = self.tasks.into_iter().map(score).collect();
        let mut categories: BTreeMap<String, Vec<&TaskScore>> = BTreeMap::new();
        for task in &tasks {
            categories.entry(task.info.category.clone().unwrap_or_default()).or_default().push(task);
        }
        let Average { counts, pass_at_k, pass_at_k_by_group } = Average::of(&Vec::from_iter(&tasks));
        let samples = self.samples.iter().zip(self.states).filter_map(|(sample, state)| {
            let judgement = match state {
                State::Waiting => Judgement::new(Status::NotScored, "the run was interrupted"),
                State::Unselected => return None,
                State::Done(judgement) => *judgement,
            };
            Some(ScoredSample { task_id: sample.task_id.clone(), line: sample.line, judgement })
        });
        Score {
            format_version: FORMAT_VERSION,
            complete: self.has_ended && self.problems.is_empty(),
            sandbox,
            notes: self.notes,
            samples: samples.collect(),
            omitted_k: ks.iter().filter(|k| !pass_at_k.contains_key(k)).map(|&k| (k, why_omitted(k, &tasks))).collect(),
            pass_at_k,
            pass_at_k_by_group,
            categories: categories.into_iter().map(|(name, tasks)| (name, Average::of(&tasks))).collect(),
            tasks,
            problems: self.problems,
            summary: counts,
        }
    }
}

fn not_scored(why: &str) -> State {
    State::Done(Box::new(Judgement::new(Status::NotScored, why)))
}

fn why_omitted(k: u32, tasks: &[TaskScore]) -> String {
    let short = tasks.iter().filter(|task| task.samples < k.into()).count() as u64;
    let (of, verb) = (count(tasks.len() as u64, "task"), if short == 1 { "has" } else { "have" });
    match short {
        0 => "no task was scored".to_owned(),
        _ => format!("{} of {of} {verb} fewer than {}", number(short), count(k.into(), "sample")),
    }
}
