//! Answers each line of standard input as it comes, once the cases have been read.

use std::io::BufRead;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use serde::Serialize;

use super::examiner::{Examiner, Pending};
use super::judgement::{Judgement, Status};
use super::samples::{self, Sample, ScoredSample};
use super::shelf::Shelf;
use crate::case::Case;
use crate::input::{self, Problem};
use crate::runner::{Engines, Job};

pub struct Streaming {
    examiner: Examiner,
    shelf: Mutex<Shelf>,
}

pub enum Request {
    Judge(Sample, Arc<Pending>),
    Pass(Streamed),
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
    /// About the sample's case.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
}

impl Job for Streaming {
    type Task = Request;
    type Output = Streamed;

    const CAN_BE_REDONE: bool = false;

    fn tasks(&self, case: Case, record_index: u64) -> Vec<Request> {
        match self.shelf().put(case, record_index) {
            Ok(problem) => Vec::from_iter(problem.map(|problem| Request::Pass(Streamed::Problem(problem)))),
            Err(fault) => vec![Request::Fail(fault)],
        }
    }

    fn further_tasks(&self, send: &mut dyn FnMut(Request) -> ControlFlow<()>) -> ControlFlow<()> {
        // Without a case the run has failed already, and should say so before anybody sends a sample.
        if self.shelf().is_empty() {
            return ControlFlow::Continue(());
        }
        let unreadable = |error: std::io::Error| {
            Request::Pass(Streamed::Problem(Problem { file: "-".to_owned(), line: None, message: error.to_string() }))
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
                // A line that is too long has an end to go on from.
                Err(error) if text.skip_until(b'\n').is_ok_and(|skipped| skipped > 0) => {
                    line += 1;
                    send(refuse(&Sample { line, ..Sample::default() }, &error.to_string()))?;
                }
                Err(error) => return send(unreadable(error)),
            }
        }
    }

    async fn work(&self, request: Request, engines: &Engines) -> Result<Streamed> {
        let (sample, pending) = match request {
            Request::Judge(sample, pending) => (sample, pending),
            Request::Pass(streamed) => return Ok(streamed),
            Request::Fail(fault) => return Err(fault),
        };
        Ok(match self.examiner.judge(&pending, &sample.completion, engines).await? {
            Ok((judgement, task)) => reply(&sample, judgement, task.notes.clone()),
            Err(problem) => reply(&sample, Judgement::new(Status::NotScored, &problem.message), Vec::new()),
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
    pub fn new(examiner: Examiner) -> Self {
        Self { examiner, shelf: Mutex::default() }
    }

    fn request(&self, bytes: &[u8], line: u64) -> Request {
        let (sample, fault) = samples::parse(bytes, line);
        if let Some(why) = fault {
            return refuse(&sample, &why);
        }
        match self.shelf().get(&sample.task_id) {
            Ok(Some(pending)) => Request::Judge(sample, pending),
            Ok(None) => refuse(&sample, &format!("no selected case has the id `{}`", sample.task_id)),
            Err(fault) => Request::Fail(fault),
        }
    }

    fn shelf(&self) -> MutexGuard<'_, Shelf> {
        self.shelf.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn refuse(sample: &Sample, why: &str) -> Request {
    Request::Pass(reply(sample, Judgement::new(Status::NotScored, why), Vec::new()))
}

fn reply(sample: &Sample, judgement: Judgement, notes: Vec<String>) -> Streamed {
    Streamed::Reply(Box::new(Reply { sample: sample.with(judgement), notes }))
}
