//! Runs a suite on one Python.
//!
//! All of its tests run in one process, as they do without failmap. When a test takes the process down, another
//! process goes on with the tests that are left.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use super::ending::{Ending, Status};
use super::journal::FileJournal;
use super::reader::Reader;
use super::request::Request;
use super::session::Session;
use super::test_id::{Collected, TestId};
use crate::engine::{Engine, Outcome};
use crate::judge::Observed;
use crate::runner::Progress;
use crate::sandbox::{Incidents, Limit, Refusal};

/// The exit code of pytest and unittest if there was no test to run.
const NO_TESTS: i64 = 5;

/// One run of a suite, or of some of its tests.
pub struct Run {
    pub engine: Arc<Engine>,
    pub request: Request,
    pub seed: u32,
    /// Another memory layout, counted from 1.
    pub layout: Option<u32>,
    /// The names that the tests are to get, from an earlier run on this Python.
    pub known: Vec<Collected>,
    pub journal: Option<FileJournal>,
}

impl Run {
    pub fn first(engine: &Arc<Engine>, request: &Request) -> Self {
        let (engine, request) = (Arc::clone(engine), request.clone());
        Self { engine, request, seed: 0, layout: None, known: Vec::new(), journal: None }
    }

    /// Does `runs`, `jobs` at a time, and gives their sessions in order.
    pub async fn all(runs: Vec<Self>, jobs: usize, progress: &Progress) -> Result<Vec<Session>> {
        let spares: Vec<Self> = runs.iter().map(Self::without_journal).collect();
        let mut sessions = Self::side_by_side(runs, jobs, progress).await?;
        // Tests that listen on a fixed port get in each other's way.
        for (session, spare) in sessions.iter_mut().zip(spares).filter(|(session, _)| session.met_busy_port) {
            *session = spare.finish(progress).await?;
        }
        Ok(sessions)
    }

    fn without_journal(&self) -> Self {
        Self {
            seed: self.seed,
            layout: self.layout,
            known: self.known.clone(),
            ..Self::first(&self.engine, &self.request)
        }
    }

    async fn side_by_side(runs: Vec<Self>, jobs: usize, progress: &Progress) -> Result<Vec<Session>> {
        let (turns, mut running) = (Arc::new(Semaphore::new(jobs)), JoinSet::new());
        for (index, run) in runs.into_iter().enumerate() {
            let (turns, progress) = (Arc::clone(&turns), progress.clone());
            running.spawn(async move {
                let _turn = turns.acquire().await?;
                anyhow::Ok((index, run.finish(&progress).await?))
            });
        }
        let mut sessions = Vec::new();
        while let Some(ended) = running.join_next().await {
            sessions.push(ended.context("a worker failed")??);
        }
        sessions.sort_by_key(|(index, _)| *index);
        Ok(sessions.into_iter().map(|(_, session)| session).collect())
    }

    async fn finish(mut self, progress: &Progress) -> Result<Session> {
        let mut session = Session::default();
        if let Some(journal) = &mut self.journal {
            self.request.done.extend(journal.restore(&mut session));
        }
        let left_out = self.request.done.clone();
        loop {
            let mut reader = Reader::new(&mut session, &self.known, progress);
            let (script, journal) = (self.request.script(), &mut self.journal);
            let mut listen = |stdout: &[u8], timeline: &[_]| {
                reader.read(stdout, timeline)?;
                journal.as_mut().map_or(Ok(()), |journal| journal.save_finished_files(&reader))
            };
            let outcome = self.engine.run_suite(&script, self.seed, self.layout, &mut listen).await?;
            reader.take_refusals(&outcome.incidents.timeline, Duration::MAX);
            let Incidents { timeline, supervised, .. } = &outcome.incidents;
            reader.session.met_busy_port |= timeline.iter().any(|(_, it)| matches!(it, Refusal::BusyPort(_)));
            reader.session.has_unseen_refusals |= self.engine.is_confined() && !supervised;
            reader.session.elapsed += outcome.elapsed;
            if !self.conclude(&mut reader, outcome) {
                return Ok(session);
            }
            let is_done = |(id, ending): &(&TestId, &Ending)| match ending.status {
                Status::Passed => !id.name.is_empty(),
                _ => **id != TestId::SESSION,
            };
            let done = session.locate(session.endings.iter().filter(is_done).map(|(id, _)| id));
            self.request.done = [left_out.clone(), done].concat();
            if let Some(journal) = &mut self.journal {
                journal.start_process();
            }
        }
    }

    /// Accounts for how a process ended, and says whether another has to go on with the tests that are left.
    fn conclude(&self, reader: &mut Reader, outcome: Outcome) -> bool {
        let has_progressed = !reader.ended.is_empty();
        let mut goes_on = reader.is_interrupted;
        if !reader.is_finished || outcome.limit.is_some() || outcome.exit_code < 0 {
            let step = reader.running.last().cloned().unwrap_or_default();
            // Earlier tests may have used up the room, so the one that met the limit gets a process of its own.
            if has_progressed && step != TestId::SESSION && outcome.limit.is_some_and(|limit| limit != Limit::Timeout) {
                return true;
            }
            let is_new = reader.session.endings.get(&step).is_none_or(|ending| ending.status == Status::Passed);
            goes_on = if step == TestId::SESSION { has_progressed } else { is_new && reader.pending.is_none() };
            let ending = Ending { failed_in_set_up: reader.pending.is_none(), ..self.death(outcome) };
            reader.end(step, ending);
            goes_on |= !reader.ended.is_empty();
        } else if !reader.is_interrupted {
            let is_explained = match outcome.exit_code {
                0 | NO_TESTS => true,
                1 => reader.has_failures,
                _ => false,
            };
            if !is_explained {
                let exception = Some(format!("exit code {}", outcome.exit_code));
                let message = format!("{} ended with it, although no test explains that", self.request.runner);
                reader.end(TestId::SESSION, Ending { status: Status::Failed, exception, message, ..Ending::default() });
            }
        }
        reader.keep_refusals(TestId::SESSION);
        if goes_on && reader.pending.as_ref().is_none_or(|pending| !pending.is_empty()) {
            return true;
        }
        self.end_unrun_tests(reader);
        false
    }

    /// No test that was to run may go unmentioned, whatever stopped the runner.
    fn end_unrun_tests(&self, reader: &mut Reader) {
        let session = &mut *reader.session;
        let message = session.endings.get(&TestId::SESSION).map(Ending::cause).unwrap_or_default();
        // A later process may have failed before it collected anything.
        let all = || session.tests.iter().map(|test| test.id.clone()).collect();
        for id in reader.pending.take().unwrap_or_else(all) {
            let unrun = || Ending { status: Status::NotRun, message: message.clone(), ..Ending::default() };
            session.endings.entry(id).or_insert_with(unrun);
        }
    }

    fn death(&self, outcome: Outcome) -> Ending {
        let Observed { crash, outcome, .. } = Observed::new(&self.engine, outcome);
        let exit = || (format!("exit code {}", outcome.exit_code), "the interpreter ended".to_owned());
        let (exception, message) = crash.map_or_else(exit, |crash| (crash.exception, crash.message));
        Ending {
            status: Status::Crashed,
            exception: Some(exception),
            message,
            limit: outcome.limit,
            ..Ending::default()
        }
    }
}
