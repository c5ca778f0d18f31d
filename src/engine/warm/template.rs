//! One template: an interpreter that has made some imports, and runs scripts in forks of itself.

use std::time::Duration;

use anyhow::{Context, Result};
use tokio::time::{Instant, timeout};

use super::root::{ForkRequest, LoadedModules, Root, RunError};
use super::shared::{MemoryShare, SharedPoolState};
use crate::case::Script;
use crate::engine::declined::Declined;
use crate::engine::outcome::Outcome;
use crate::sandbox::{ForkedProcess, Worker};

/// Setting up a worker costs about as much as this many forks, so a template forks that often first.
const FORKS_BEFORE_WORKER: u32 = 4;
/// The pages that have to be put back add up, so a worker slows with age.
const MAX_WORKER_RUNS: u32 = 2000;

/// Estimates of the memory that each adds, beyond what it shares.
const ROOT_KIB: usize = 5 << 10;
const TEMPLATE_KIB: usize = 2 << 10;
const MODULE_KIB: usize = 100;
const WORKER_KIB: usize = 6 << 10;

pub enum WorkerStart {
    Ready,
    /// The process cannot be rewound. The template can still fork.
    Refused(anyhow::Error),
}

pub struct Template {
    /// Dropped before the process that it came from.
    worker: Option<(Worker, MemoryShare)>,
    /// `None` if it is the root.
    process: Option<ForkedProcess>,
    loaded: LoadedModules,
    /// How long its start and its imports took together.
    start_up: Duration,
    /// Scripts run since it last gained or lost a worker.
    runs: u32,
    memory: MemoryShare,
    pub last_used: Instant,
}

impl Template {
    pub fn of_root(loaded: LoadedModules, start_up: Duration, shared: &SharedPoolState) -> Self {
        let memory = shared.reserve_memory(ROOT_KIB);
        Self { worker: None, process: None, loaded, start_up, runs: 0, memory, last_used: Instant::now() }
    }

    pub fn has_loaded(&self, module: &str) -> bool {
        self.loaded.contains(module)
    }

    pub fn kibibytes(&self) -> usize {
        self.memory.kibibytes + self.worker.as_ref().map_or(0, |(_, memory)| memory.kibibytes)
    }

    /// A fork of this template that has imported `module` too, or `None` if that import cannot be made ahead.
    pub async fn derive(
        &self,
        root: &mut Root,
        module: &'static str,
        shared: &SharedPoolState,
    ) -> Result<Option<Self>> {
        let started = Instant::now();
        let process = self.fork(root, ForkRequest::Template(module), shared).await?;
        let ready = timeout(shared.timeout.saturating_sub(self.start_up), root.wait_until_ready(Some(&process))).await;
        let Ok(loaded) = ready.context("its imports take too long for this --timeout")? else {
            drop(process);
            root.discard_output()?;
            shared.note_bad_import(module);
            return Ok(None);
        };
        Ok(Some(Self {
            worker: None,
            process: Some(process),
            memory: shared.reserve_memory(TEMPLATE_KIB + MODULE_KIB * loaded.len().saturating_sub(self.loaded.len())),
            loaded,
            start_up: self.start_up + started.elapsed(),
            runs: 0,
            last_used: Instant::now(),
        }))
    }

    /// Runs the script in the worker, if there is one or it is time for one, and otherwise in a fork.
    pub async fn run(
        &mut self,
        root: &mut Root,
        script: &Script,
        shared: &SharedPoolState,
    ) -> Result<Outcome, RunError> {
        if self.worker.is_none() && self.runs >= FORKS_BEFORE_WORKER && shared.why_not_rewinding().is_none() {
            match self.start_worker(root, shared).await? {
                WorkerStart::Ready => shared.note_worker(None),
                WorkerStart::Refused(cause) => shared.note_worker(Some(&cause)),
            }
        }
        self.runs = self.runs.saturating_add(1);
        let Some((worker, _)) = &self.worker else { return self.run_forked(root, script, shared).await };
        root.place(script)?;
        let started = Instant::now();
        let Some(run) = root.watch(worker.run_script(), shared.timeout).await.transpose() else {
            self.retire_worker();
            root.discard_output()?;
            return self.run_forked(root, script, shared).await;
        };
        // A process that could still run is killed before the pipes are emptied.
        if !run.as_ref().is_ok_and(|run| !run.must_retire) || self.runs >= MAX_WORKER_RUNS {
            self.retire_worker();
        }
        root.conclude(run.map(|run| run.exit_code), started)
    }

    /// Like [`Self::run`], but never in the worker.
    pub async fn run_forked(
        &self,
        root: &mut Root,
        script: &Script,
        shared: &SharedPoolState,
    ) -> Result<Outcome, RunError> {
        root.place(script)?;
        let started = Instant::now();
        let child = self.fork(root, ForkRequest::Child, shared).await?;
        let ended = root.watch(child.exit_code(), shared.timeout).await;
        drop(child);
        root.conclude(ended.and_then(|code| code.map_err(|_| Declined::new("its warm process was lost"))), started)
    }

    fn retire_worker(&mut self) {
        // A worker that paid for itself is replaced at once.
        self.runs = if self.runs > 2 * FORKS_BEFORE_WORKER { FORKS_BEFORE_WORKER } else { 0 };
        self.worker = None;
    }

    /// An error means that the family cannot be used again.
    pub async fn start_worker(&mut self, root: &mut Root, shared: &SharedPoolState) -> Result<WorkerStart> {
        self.runs = 0;
        let process = self.fork(root, ForkRequest::Worker, shared).await?;
        let start = async {
            let self_clearing = root.addresses_from(&process).await.context("it ended as it started")?;
            Worker::start(process, self_clearing).await
        };
        let worker = timeout(shared.timeout, start).await.context("a worker did not start");
        let worker = worker.inspect_err(|error| shared.note_worker(Some(error)))?;
        root.discard_output()?;
        Ok(match worker {
            Ok(worker) => {
                self.worker = Some((worker, shared.reserve_memory(WORKER_KIB)));
                WorkerStart::Ready
            }
            Err(cause) => WorkerStart::Refused(cause),
        })
    }

    async fn fork(&self, root: &mut Root, request: ForkRequest<'_>, shared: &SharedPoolState) -> Result<ForkedProcess> {
        timeout(shared.timeout, root.fork(self.process.as_ref(), request)).await.context("a template hung")?
    }
}
