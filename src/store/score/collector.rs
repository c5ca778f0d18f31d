//! Collects a run's events into its score.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::model::{Observations, Score, ScoreRun};
use crate::features::score::{Judgement, Sample, Scored, Status, TaskInfo};
use crate::input::Problem;
use crate::model::{CitedFile, InterpreterInfo, Occasion};
use crate::python::Spec;
use crate::runner::Event;
use crate::settings::Settings;

enum SampleState {
    Waiting,
    Unselected,
    Done(Box<Judgement>),
}

pub struct ScoreCollector {
    samples: Arc<[Sample]>,
    samples_file: CitedFile,
    /// The problems with the file of samples, which outlast a restart.
    unreadable_samples: Vec<Problem>,
    notes: Vec<String>,
    interpreters: Vec<InterpreterInfo>,
    occasion: Occasion,
    pass: Pass,
}

/// What one pass over the cases has found.
struct Pass {
    states: Vec<SampleState>,
    tasks: Vec<Arc<TaskInfo>>,
    unattempted: BTreeSet<String>,
    problems: Vec<Problem>,
    inputs: Vec<CitedFile>,
    /// Whether any sample is selected, in this shard or another.
    has_selected: bool,
    /// Known once all the cases have come by.
    input_sha256: Option<String>,
}

impl Pass {
    fn new(samples: &[Sample], problems: &[Problem]) -> Self {
        Self {
            states: samples.iter().map(|_| SampleState::Waiting).collect(),
            tasks: Vec::new(),
            unattempted: BTreeSet::new(),
            problems: problems.to_vec(),
            inputs: Vec::new(),
            has_selected: false,
            input_sha256: None,
        }
    }
}

impl ScoreCollector {
    pub fn new(samples: Arc<[Sample]>, samples_file: CitedFile, problems: Vec<Problem>) -> Self {
        let pass = Pass::new(&samples, &problems);
        Self {
            samples,
            samples_file,
            unreadable_samples: problems,
            notes: Vec::new(),
            interpreters: Vec::new(),
            occasion: Occasion::now(),
            pass,
        }
    }

    /// Returns the problems that scoring has just raised.
    pub fn add(&mut self, event: Event<Scored>) -> &[Problem] {
        let mut known = self.pass.problems.len();
        match event {
            Event::Item(scored) => self.note(scored),
            Event::Problem(problem) => {
                self.pass.problems.push(problem);
                known += 1;
            }
            Event::Warning(warning) => self.notes.push(warning),
            Event::Python(python) => InterpreterInfo::of(&python).add_to(&mut self.interpreters),
            Event::Restart => self.pass = Pass::new(&self.samples, &self.unreadable_samples),
            Event::End(tally) => self.end(tally.input_sha256()),
            Event::File(file) => self.pass.inputs.push(file.into()),
            Event::PassedOver { .. } | Event::Progress(_) => {}
        }
        self.pass.problems.get(known..).unwrap_or_default()
    }

    fn note(&mut self, scored: Scored) {
        let pass = &mut self.pass;
        match scored {
            Scored::Judged { sample, task, judgement } => {
                if !pass.tasks.last().is_some_and(|last| Arc::ptr_eq(last, &task)) {
                    pass.tasks.push(task);
                }
                if judgement.status == Status::NotScored {
                    let (file, line) = (self.samples_file.file.clone(), Some(self.samples[sample].line));
                    pass.problems.push(Problem { file, line, message: judgement.cause().to_owned() });
                }
                (pass.states[sample], pass.has_selected) = (SampleState::Done(judgement), true);
            }
            Scored::Unscorable { sample, problem } => {
                (pass.states[sample], pass.has_selected) = (not_scored(&problem.message), true);
                if pass.problems.last() != Some(&problem) {
                    pass.problems.push(problem);
                }
            }
            Scored::Unselected { sample, in_other_shard } => {
                pass.states[sample] = SampleState::Unselected;
                pass.has_selected |= in_other_shard;
            }
            Scored::Ambiguous(problem) => pass.problems.push(problem),
            Scored::Unattempted(id) => drop(pass.unattempted.insert(id)),
        }
    }

    fn end(&mut self, input_sha256: String) {
        let (pass, mut unknown) = (&mut self.pass, HashSet::new());
        pass.input_sha256 = Some(input_sha256);
        let waiting =
            self.samples.iter().zip(&mut pass.states).filter(|(_, state)| matches!(state, SampleState::Waiting));
        for (Sample { task_id, line, .. }, state) in waiting {
            let message = format!("no case has the id `{task_id}`");
            *state = not_scored(&message);
            if unknown.insert(task_id) {
                pass.problems.push(Problem { file: self.samples_file.file.clone(), line: Some(*line), message });
            }
        }
        if !pass.has_selected && pass.problems.is_empty() {
            let message = "nothing to do: no sample is for a selected case".to_owned();
            pass.problems.push(Problem { file: String::new(), line: None, message });
        }
    }

    pub fn finish(self, settings: &Settings, ks: &[u32], variants: bool) -> Score {
        let Pass { states, tasks, unattempted, problems, inputs, input_sha256, .. } = self.pass;
        let samples = self.samples.iter().zip(states).filter_map(|(sample, state)| match state {
            SampleState::Waiting => Some(sample.with(Judgement::new(Status::NotScored, "the run was interrupted"))),
            SampleState::Unselected => None,
            SampleState::Done(judgement) => Some(sample.with(*judgement)),
        });
        let python = self.interpreters.first().filter(|_| !settings.pythons.contains(&Spec::Recorded));
        Score::new(Observations {
            complete: input_sha256.is_some() && problems.is_empty(),
            run: ScoreRun {
                occasion: self.occasion,
                failmap: env!("CARGO_PKG_VERSION").to_owned(),
                k: ks.iter().copied().collect(),
                variants,
                python: python.map(|python| format!("{} {}", python.implementation, python.version)),
                options_sha256: Settings::options_sha256(&[settings]),
                samples_sha256: digest(&self.samples),
                input_sha256,
            },
            shard: settings.selection.shard,
            interpreters: self.interpreters,
            sandbox: settings.layers(),
            notes: self.notes,
            samples: samples.collect(),
            tasks: tasks.into_iter().map(Arc::unwrap_or_clone).collect(),
            unattempted: Some(unattempted),
            problems,
            inputs,
            samples_file: Some(self.samples_file),
        })
    }
}

fn not_scored(why: &str) -> SampleState {
    SampleState::Done(Box::new(Judgement::new(Status::NotScored, why)))
}

fn digest(samples: &[Sample]) -> String {
    let mut digest = Sha256::new();
    for Sample { task_id, completion, line, .. } in samples {
        digest.update(format!("{line} {} {} {task_id}", task_id.len(), completion.len()));
        digest.update(completion);
    }
    hex::encode(digest.finalize())
}
