//! Answers each line of standard input as it comes, once the cases have been read.

use std::io::BufRead;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use serde::Serialize;

use super::case_store::CaseStore;
use super::judgement::{Judgement, Status};
use super::samples::{self, Sample, ScoredSample};
use super::scorer::{Attempt, LazyCase, Scorer};
use crate::case::Case;
use crate::input::{self, Problem};
use crate::runner::{Engines, Job};

pub struct Streaming {
    scorer: Scorer,
    cases: Mutex<CaseStore>,
}

pub enum Request {
    Judge(Sample, Arc<LazyCase>),
    Done(Streamed),
    Fail(anyhow::Error),
}

pub enum Streamed {
    Reply(Box<Reply>),
    Problem(Problem),
}

/// The line that answers a sample.
#[derive(Serialize)]
pub struct Reply {
    #[serde(flatten)]
    pub sample: ScoredSample,
    /// Notes about the sample's case.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
}

impl Job for Streaming {
    type Task = Request;
    type Output = Streamed;

    const CAN_BE_REDONE: bool = false;

    fn tasks(&self, case: Case, record_index: u64) -> Vec<Request> {
        match self.cases().put(case, record_index) {
            Ok(problem) => {
                problem.map(|problem| Request::Done(Streamed::Problem(problem))).into_iter().collect::<Vec<_>>()
            }
            Err(fault) => vec![Request::Fail(fault)],
        }
    }

    fn further_tasks(&self, send: &mut dyn FnMut(Request) -> ControlFlow<()>) -> ControlFlow<()> {
        // Without a case the run has failed already, and should say so before anybody sends a sample.
        if self.cases().is_empty() {
            return ControlFlow::Continue(());
        }
        let unreadable = |error: std::io::Error| {
            Request::Done(Streamed::Problem(Problem { file: "-".to_owned(), line: None, message: error.to_string() }))
        };
        let mut text = match input::open_text(Path::new("-")) {
            Ok(text) => text,
            Err(error) => return send(unreadable(error)),
        };
        let mut line = 0;
        loop {
            match text.next_line() {
                Ok(Some((number, bytes))) => {
                    line = number;
                    send(self.request(&bytes, line))?;
                }
                Ok(None) => return ControlFlow::Continue(()),
                // After a line that is too long, reading resumes at the next one.
                Err(error) if text.skip_until(b'\n').is_ok_and(|skipped| skipped > 0) => {
                    line += 1;
                    send(refuse(&Sample { line, ..Sample::default() }, &error.to_string()))?;
                }
                Err(error) => return send(unreadable(error)),
            }
        }
    }

    async fn work(&self, request: Request, engines: &Engines) -> Result<Streamed> {
        let (sample, lazy_case) = match request {
            Request::Judge(sample, lazy_case) => (sample, lazy_case),
            Request::Done(streamed) => return Ok(streamed),
            Request::Fail(fault) => return Err(fault),
        };
        Ok(match self.scorer.judge(&lazy_case, &sample.completion, engines).await? {
            Attempt::Judged(judgement, task) => reply(&sample, *judgement, task.notes.clone()),
            Attempt::Unscorable(problem) => {
                reply(&sample, Judgement::new(Status::NotScored, &problem.message), Vec::new())
            }
        })
    }

    fn weigh(streamed: &Streamed) -> usize {
        match streamed {
            Streamed::Reply(reply) => reply.sample.judgement.weight() + reply.sample.extra.get().len(),
            Streamed::Problem(_) => 0,
        }
    }
}

impl Streaming {
    pub fn new(scorer: Scorer) -> Self {
        Self { scorer, cases: Mutex::default() }
    }

    fn request(&self, bytes: &[u8], line: u64) -> Request {
        let (sample, fault) = samples::parse(bytes, line);
        if let Some(why) = fault {
            return refuse(&sample, &why);
        }
        match self.cases().get(&sample.task_id) {
            Ok(Some(lazy_case)) => Request::Judge(sample, lazy_case),
            Ok(None) => refuse(&sample, &format!("no selected case has the id `{}`", sample.task_id)),
            Err(fault) => Request::Fail(fault),
        }
    }

    fn cases(&self) -> MutexGuard<'_, CaseStore> {
        self.cases.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn refuse(sample: &Sample, why: &str) -> Request {
    Request::Done(reply(sample, Judgement::new(Status::NotScored, why), Vec::new()))
}

fn reply(sample: &Sample, judgement: Judgement, notes: Vec<String>) -> Streamed {
    Streamed::Reply(Box::new(Reply { sample: sample.with(judgement), notes }))
}
