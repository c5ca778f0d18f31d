//! Matches samples with the cases that stream by, and judges them in parallel. It never prints.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use tokio::sync::OnceCell;

use super::card::TaskInfo;
use super::samples::Sample;
use super::task::{Task, Unscorable};
use super::trial::Judgement;
use crate::case::Case;
use crate::input::{Problem, Selected, Selection};
use crate::runner::{Engines, Read, Source, ordered};

/// How samples are judged.
pub struct Plan {
    pub engines: Engines,
    pub with_variants: bool,
    /// Whether judgements keep each check.
    pub list_checks: bool,
}

/// What a run emits. A sample is named by its place in the list.
pub enum Event {
    Judged {
        sample: usize,
        task: Arc<TaskInfo>,
        judgement: Judgement,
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
    Problem(Problem),
    /// The last event of a complete run. A sample that has had no event by now has no case.
    End,
}

enum Item {
    Sample(usize, Arc<Pending>),
    Pass(Event),
}

/// A case that the first of its samples to be taken up prepares for all of them.
struct Pending {
    case: Box<Case>,
    task: OnceCell<Result<(Task, Arc<TaskInfo>), Unscorable>>,
}

/// Returns the value of `stop` if that came before the end.
pub async fn run<Stop>(
    mut source: Source,
    samples: Arc<[Sample]>,
    plan: Plan,
    mut consume: impl FnMut(Event) -> Result<()>,
    stop: impl Future<Output = Stop>,
) -> Result<Option<Stop>> {
    // Every case has to come by, or an unselected task would look like an unknown one.
    let mut matcher = Matcher::new(&samples, std::mem::take(&mut source.selection));
    let items = source.stream(move |read| matcher.items(read))?;
    let (jobs, plan) = (plan.engines.jobs(), Arc::new(plan));
    let work = move |item| {
        let (plan, samples) = (Arc::clone(&plan), Arc::clone(&samples));
        async move {
            match item {
                Item::Sample(index, pending) => plan.judge(index, &samples[index], &pending).await,
                Item::Pass(event) => Ok(event),
            }
        }
    };
    let mut ended = false;
    let watch_for_end = |event| {
        ended |= matches!(event, Event::End);
        consume(event)
    };
    let stopped = ordered(items, jobs, work, size_of_val, watch_for_end, stop).await?;
    ensure!(ended || stopped.is_some(), "reading the input stopped before its end");
    Ok(stopped)
}

impl Plan {
    async fn judge(&self, index: usize, sample: &Sample, pending: &Pending) -> Result<Event> {
        match pending.task.get_or_try_init(|| self.prepare(&pending.case)).await? {
            Ok((task, info)) => {
                let mut judgement = task.judge(&sample.completion).await?;
                if !self.list_checks {
                    judgement.checks = Vec::new();
                }
                Ok(Event::Judged { sample: index, task: Arc::clone(info), judgement })
            }
            Err(Unscorable(why)) => Ok(Event::Unscorable { sample: index, problem: problem(&pending.case, why) }),
        }
    }

    async fn prepare(&self, case: &Case) -> Result<Result<(Task, Arc<TaskInfo>), Unscorable>> {
        let (mut engines, substitute_note) = self.engines.for_case(case).await?;
        let engine = engines.pop().context("there is no Python to run on")?;
        let python = engine.python().label.clone();
        let task = match Task::prepare(case, engine, self.with_variants).await {
            Ok(task) => task,
            Err(error) => return error.downcast().map(Err),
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

struct Matcher {
    selection: Selection,
    /// The samples of each task whose case has yet to come.
    waiting: HashMap<String, Vec<usize>>,
    /// A digest of the scripts of each case that has had its samples.
    taken: HashMap<String, [u8; 32]>,
}

impl Matcher {
    fn new(samples: &[Sample], selection: Selection) -> Self {
        let mut waiting: HashMap<String, Vec<usize>> = HashMap::new();
        for (index, sample) in samples.iter().enumerate() {
            waiting.entry(sample.task_id.clone()).or_default().push(index);
        }
        Self { selection, waiting, taken: HashMap::new() }
    }

    fn items(&mut self, read: Read) -> Vec<Item> {
        match read {
            Read::Case(case, _) => self.claim(case),
            Read::Problem(problem) => vec![Item::Pass(Event::Problem(problem))],
            Read::PassedOver { .. } => Vec::new(),
            Read::End(_) => vec![Item::Pass(Event::End)],
        }
    }

    fn claim(&mut self, mut case: Box<Case>) -> Vec<Item> {
        let selected = self.selection.apply(&mut case);
        let first_script = case.stages.first().and_then(|stage| stage.script.as_ref().ok());
        let digest = first_script.map_or([0; 32], |script| *script.digest());
        let Some(samples) = self.waiting.remove(&case.id) else {
            // One case as a page and as a record is no ambiguity.
            let is_another =
                selected == Selected::Yes && self.taken.get(&case.id).is_some_and(|taken| *taken != digest);
            let why = "an earlier case has this id and another script; the samples were judged by that one";
            return Vec::from_iter(is_another.then(|| Item::Pass(Event::Problem(problem(&case, why)))));
        };
        if selected != Selected::Yes {
            let in_other_shard = selected == Selected::OtherShard;
            return samples
                .into_iter()
                .map(|sample| Item::Pass(Event::Unselected { sample, in_other_shard }))
                .collect();
        }
        self.taken.insert(case.id.clone(), digest);
        let pending = Arc::new(Pending { case, task: OnceCell::new() });
        samples.into_iter().map(|index| Item::Sample(index, Arc::clone(&pending))).collect()
    }
}
