//! Decides which family of templates runs a script, when to start another, and what to retire.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Result, bail};

use super::clearance::{COMMON_MODULES, Clearance};
use super::family::Family;
use super::root::RunError;
use super::shared::SharedPoolState;
use crate::case::Script;
use crate::engine::declined::Declined;
use crate::engine::outcome::Outcome;
use crate::engine::port::Port;
use crate::sandbox::{Sandbox, Size};

/// Below this, the few megabytes that a template adds could decide whether a script fits.
const MIN_MEMORY: Size = Size(64 << 20);
/// What the templates and workers of one job may take, by their own estimate.
const KIB_PER_JOB: usize = 200 << 10;
/// A family costs more than a fresh run, so a hash seed has to come up this often to get one...
const WANTED_WITH_ROOM: u32 = 3;
/// ...and this often to displace another, which keeps a large `--repeat` from thrashing.
const WANTED_WHEN_FULL: u32 = 48;
/// Enough for the seeds under which a difference is confirmed.
const SEEDS_WITH_ROOM: u32 = 16;
const MAX_SEEDS_COUNTED: usize = 4096;
const MAX_FAILED_STARTS: u32 = 3;
/// A run with no more lists of imports than this is spared the import of all the common modules.
const MAX_EXACT_LISTS: usize = 3;

#[derive(Default)]
struct PoolState {
    /// Most recently used last.
    idle: Vec<Family>,
    /// For each hash seed, how many scripts have found no family since one was last started.
    misses: HashMap<u32, u32>,
    /// The first lists of imports that came, which get templates of their own.
    exact_lists: Vec<Vec<&'static str>>,
    has_started: bool,
    failed_starts: u32,
    unusable_reason: Option<String>,
}

pub struct Pool {
    state: Mutex<PoolState>,
    shared: SharedPoolState,
    max_kibibytes: usize,
}

impl Pool {
    pub fn new(sandbox: &Sandbox, jobs: usize) -> Self {
        let python = sandbox.python();
        let unusable_reason = if !python.is_cpython() {
            Some("only CPython can be a template")
        } else if !python.has_ctypes {
            Some("it has no ctypes, which a template needs")
        } else {
            (sandbox.limits().memory < MIN_MEMORY).then_some("templates need a --memory of 64M or more")
        };
        let state =
            Mutex::new(PoolState { unusable_reason: unusable_reason.map(str::to_owned), ..PoolState::default() });
        Self { state, shared: SharedPoolState::new(sandbox), max_kibibytes: jobs.saturating_mul(KIB_PER_JOB) }
    }

    /// Makes it a pool for one side of pairs. Each template evaluates `link` as it starts.
    pub fn linked(mut self, link: String) -> Self {
        self.shared.link = Some(link);
        self
    }

    pub fn unusable_reason(&self) -> Option<String> {
        self.state().unusable_reason.clone()
    }

    /// Starts a worker to see whether it can be rewound. Fails with the reason why scripts get a fork each.
    pub async fn try_rewinding(&self, sandbox: &Sandbox) -> Result<()> {
        if let Some(reason) = self.shared.why_not_rewinding() {
            bail!(reason);
        }
        Family::start(sandbox, 0, &self.shared).await?.try_rewinding(&self.shared).await
    }

    /// What to import ahead of a script. A template for each list would cost more than most lists ever save.
    pub fn imports_for(&self, clearance: &Clearance) -> Vec<&'static str> {
        let lists = &mut self.state().exact_lists;
        if lists.len() < MAX_EXACT_LISTS && !lists.contains(&clearance.imports) {
            lists.push(clearance.imports.clone());
        }
        let is_exact = clearance.notices_other_modules || lists.contains(&clearance.imports);
        let common = (!is_exact && self.shared.may_preload(COMMON_MODULES)).then_some(COMMON_MODULES);
        common.into_iter().chain(clearance.imports.iter().copied()).collect()
    }

    /// `imports` are the modules that the script imports, in order, before it does anything else.
    pub async fn run(
        &self,
        sandbox: &Sandbox,
        script: &Script,
        seed: u32,
        imports: &[&'static str],
    ) -> Result<Outcome, Declined> {
        self.run_with(sandbox, script, seed, imports, &mut None).await
    }

    /// The same for a script that exchanges messages through `port`.
    pub async fn run_with(
        &self,
        sandbox: &Sandbox,
        script: &Script,
        seed: u32,
        imports: &[&'static str],
        port: &mut Option<Port>,
    ) -> Result<Outcome, Declined> {
        let mut family = match self.take(seed, imports)? {
            Some(family) => family,
            None => self.start(sandbox, seed).await?,
        };
        family.root.port = port.take();
        let ran = family.run(script, imports, &self.shared).await;
        *port = family.root.port.take();
        let outcome = match ran {
            Ok(outcome) => Ok(outcome),
            Err(RunError::Declined(declined)) => Err(declined),
            Err(RunError::Broken(error)) => return Err(Declined::new(error.to_string())),
        };
        family.last_user = tokio::task::try_id();
        self.state().idle.push(family);
        while self.shared.kibibytes() > self.max_kibibytes && self.retire_least_recently_used() {}
        outcome
    }

    /// The family that this task used last, since the runner gives a task scripts with the same imports. Otherwise the
    /// idle one that lacks the fewest imports, or `None` if it is time to start one.
    fn take(&self, seed: u32, imports: &[&'static str]) -> Result<Option<Family>, Declined> {
        let mut state = self.state();
        if let Some(cause) = &state.unusable_reason {
            return Err(Declined::new(cause.clone()));
        }
        let serving = state.idle.iter().enumerate().rev().filter(|(_, family)| family.seed == seed);
        let cost = |family: &Family| (family.last_user != tokio::task::try_id(), family.distance(imports));
        if let Some((index, _)) = serving.min_by_key(|(_, family)| cost(family)) {
            return Ok(Some(state.idle.remove(index)));
        }
        if state.misses.len() >= MAX_SEEDS_COUNTED {
            state.misses.clear();
        }
        let has_room = seed < SEEDS_WITH_ROOM || self.shared.kibibytes() < self.max_kibibytes / 2;
        let misses = state.misses.entry(seed).or_default();
        *misses += 1;
        // Nearly all runs use seed 0, so that one does not wait.
        if seed != 0 && *misses < if has_room { WANTED_WITH_ROOM } else { WANTED_WHEN_FULL } {
            return Err(Declined::new("its hash seed has no template yet"));
        }
        *misses = 0;
        Ok(None)
    }

    async fn start(&self, sandbox: &Sandbox, seed: u32) -> Result<Family, Declined> {
        let started = Family::start(sandbox, seed, &self.shared).await;
        let mut state = self.state();
        state.has_started |= started.is_ok();
        started.map_err(|error| {
            let cause = format!("it cannot be a template: {error:#}");
            state.failed_starts += 1;
            // If templates have worked before, the fault will pass.
            if state.failed_starts >= MAX_FAILED_STARTS && !state.has_started {
                state.unusable_reason = Some(cause);
            }
            Declined::new("no template could be started")
        })
    }

    /// Ends the least recently used idle template, and tells whether there was one to end.
    fn retire_least_recently_used(&self) -> bool {
        let mut state = self.state();
        // Busy families may hold the excess memory, and the idle ones should not all be ended for that.
        if state.idle.iter().map(Family::kibibytes).sum::<usize>() <= KIB_PER_JOB {
            return false;
        }
        let Some(index) = (0..state.idle.len()).min_by_key(|&index| state.idle[index].oldest_use()) else {
            return false;
        };
        // A template must be gone before its family is dropped, so the family leaves the pool meanwhile.
        let mut family = state.idle.remove(index);
        // Ending a process waits for it, which must not hold up the other jobs.
        drop(state);
        if family.remove_least_recently_used().is_some() {
            self.state().idle.insert(0, family);
        }
        true
    }

    #[cfg(test)]
    pub fn timeout(&mut self) -> &mut std::time::Duration {
        &mut self.shared.timeout
    }

    fn state(&self) -> MutexGuard<'_, PoolState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
