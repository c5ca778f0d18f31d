//! One template: an interpreter that has made some imports, and runs scripts in forks of itself.

use std::time::Duration;

use anyhow::{Context, Result};
use tokio::time::{Instant, timeout};

use super::commons::{Charge, Commons};
use super::root::{Loaded, Order, Root};
use crate::case::Script;
use crate::engine::declined::Declined;
use crate::engine::outcome::Outcome;
use crate::sandbox::{Offspring, Worker};

/// Setting up a worker costs about as much as this many forks, so a template forks that often first.
const FORKS_BEFORE_WORKER: u32 = 4;
/// The pages that have to be put back add up, so a worker slows with age.
const MOST_TURNS: u32 = 2000;

/// Estimates of the memory that each adds, beyond what it shares.
const ROOT_KIB: usize = 5 << 10;
const TEMPLATE_KIB: usize = 2 << 10;
const MODULE_KIB: usize = 100;
const WORKER_KIB: usize = 6 << 10;

pub struct Template {
    /// Dropped before the process that it came from.
    worker: Option<(Worker, Charge)>,
    /// `None` if it is the root.
    process: Option<Offspring>,
    loaded: Loaded,
    /// How long its start and its imports took together.
    start_up: Duration,
    /// Scripts run since it last gained or lost a worker.
    runs: u32,
    charge: Charge,
    pub last_used: Instant,
}

impl Template {
    pub fn of_root(loaded: Loaded, start_up: Duration, commons: &Commons) -> Self {
        let charge = commons.charge(ROOT_KIB);
        Self { worker: None, process: None, loaded, start_up, runs: 0, charge, last_used: Instant::now() }
    }

    pub fn has_loaded(&self, module: &str) -> bool {
        self.loaded.contains(module)
    }

    pub fn kibibytes(&self) -> usize {
        self.charge.kibibytes + self.worker.as_ref().map_or(0, |(_, charge)| charge.kibibytes)
    }

    /// A fork of this template that has imported `module` too, or `None` if that import cannot be made ahead.
    pub async fn derive(&self, root: &mut Root, module: &'static str, commons: &Commons) -> Result<Option<Self>> {
        let started = Instant::now();
        let process = self.fork(root, Order::Template(module), commons).await?;
        let greeting = timeout(commons.patience.saturating_sub(self.start_up), root.greeting(Some(&process))).await;
        let Ok(loaded) = greeting.context("its imports take too long for this --timeout")? else {
            drop(process);
            root.discard_output()?;
            commons.note_bad_import(module);
            return Ok(None);
        };
        Ok(Some(Self {
            worker: None,
            process: Some(process),
            charge: commons.charge(TEMPLATE_KIB + MODULE_KIB * loaded.len().saturating_sub(self.loaded.len())),
            loaded,
            start_up: self.start_up + started.elapsed(),
            runs: 0,
            last_used: Instant::now(),
        }))
    }

    /// Runs the script in the worker, if there is one or it is time for one, and otherwise in a fork.
    /// The outer error means that the family is broken.
    pub async fn run(
        &mut self,
        root: &mut Root,
        script: &Script,
        commons: &Commons,
    ) -> Result<Result<Outcome, Declined>> {
        if self.worker.is_none() && self.runs >= FORKS_BEFORE_WORKER && commons.no_rewinding().is_none() {
            let started = self.start_worker(root, commons).await?;
            commons.note_worker(started.as_ref().err());
        }
        self.runs = self.runs.saturating_add(1);
        let Some((worker, _)) = &self.worker else { return self.run_forked(root, script, commons).await };
        root.place(script)?;
        let started = Instant::now();
        let Some(turn) = root.watch(worker.take_turn(), commons.patience).await.transpose() else {
            self.retire_worker();
            root.discard_output()?;
            return self.run_forked(root, script, commons).await;
        };
        // A process that could still run is killed before the pipes are emptied.
        if !turn.as_ref().is_ok_and(|turn| !turn.is_spoiled) || self.runs >= MOST_TURNS {
            self.retire_worker();
        }
        root.conclude(turn.map(|turn| turn.exit_code), started)
    }

    /// Like [`Self::run`], but never in the worker.
    pub async fn run_forked(
        &self,
        root: &mut Root,
        script: &Script,
        commons: &Commons,
    ) -> Result<Result<Outcome, Declined>> {
        root.place(script)?;
        let started = Instant::now();
        let child = self.fork(root, Order::Child, commons).await?;
        let ended = root.watch(child.exit_code(), commons.patience).await;
        drop(child);
        root.conclude(ended.and_then(|code| code.map_err(|_| Declined::new("its warm process was lost"))), started)
    }

    fn retire_worker(&mut self) {
        // A worker that paid for itself is replaced at once.
        self.runs = if self.runs > 2 * FORKS_BEFORE_WORKER { FORKS_BEFORE_WORKER } else { 0 };
        self.worker = None;
    }

    /// The inner error says why a process could not be made a worker.
    pub async fn start_worker(&mut self, root: &mut Root, commons: &Commons) -> Result<Result<()>> {
        self.runs = 0;
        let process = self.fork(root, Order::Worker, commons).await?;
        let start = async {
            let self_clearing = root.addresses_from(&process).await.context("it ended as it started")?;
            Worker::start(process, self_clearing).await
        };
        let worker = timeout(commons.patience, start).await.context("a worker did not start");
        let worker = worker.inspect_err(|error| commons.note_worker(Some(error)))?;
        root.discard_output()?;
        Ok(worker.map(|worker| self.worker = Some((worker, commons.charge(WORKER_KIB)))))
    }

    async fn fork(&self, root: &mut Root, order: Order<'_>, commons: &Commons) -> Result<Offspring> {
        timeout(commons.patience, root.fork(self.process.as_ref(), order)).await.context("a template hung")?
    }
}
