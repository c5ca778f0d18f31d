//! Decides which template runs a script, when to start another, and which to retire.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::time::timeout;

use super::template::Template;
use crate::case::Script;
use crate::engine::declined::Declined;
use crate::engine::outcome::Outcome;
use crate::sandbox::{Sandbox, Size};

/// Below this, the few megabytes that a template adds could decide whether a script fits.
const LEAST_MEMORY: Size = Size(64 << 20);
/// A template costs about two fresh runs, so a key has to come up this often to get one...
const WANTED_WITH_ROOM: u32 = 3;
/// ...and this often to displace another, which keeps varied archives from thrashing.
const WANTED_WHEN_FULL: u32 = 48;
const MOST_KEYS_COUNTED: usize = 4096;
const MOST_FAILED_STARTS: u32 = 3;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    seed: u32,
    imports: Vec<&'static str>,
}

impl Key {
    /// The template that nearly every script can fall back on.
    fn basic(&self) -> Self {
        Self { seed: self.seed, imports: self.imports.iter().copied().filter(|&module| module == "json").collect() }
    }

    /// A child imports whatever its template lacks, as a fresh interpreter would.
    fn can_serve(&self, script: &Self) -> bool {
        self.seed == script.seed && self.imports.iter().all(|module| script.imports.contains(module))
    }
}

#[derive(Default)]
struct Demand {
    unmet: u32,
    /// In a row. A module may be missing on this version, or warn when imported.
    failed_starts: u32,
}

#[derive(Default)]
struct State {
    /// Least recently used first.
    idle: Vec<(Key, Template)>,
    demand: HashMap<Key, Demand>,
    has_started: bool,
    unfit: Option<String>,
}

enum Choice {
    Reuse(Key, Box<Template>),
    Start(Key),
}

pub struct Pool {
    state: Mutex<State>,
    most_idle: usize,
}

impl Pool {
    pub fn new(sandbox: &Sandbox, jobs: usize) -> Self {
        let python = sandbox.python();
        let unfit = if !python.is_cpython() {
            Some("only CPython can be a template")
        } else if !python.has_ctypes {
            Some("it has no ctypes, which a template needs")
        } else {
            (sandbox.limits().memory < LEAST_MEMORY).then_some("templates need a --memory of 64M or more")
        };
        let state = State { unfit: unfit.map(str::to_owned), ..State::default() };
        Self { state: Mutex::new(state), most_idle: (11 * jobs).min(2 * jobs + 64) }
    }

    pub fn unfit(&self) -> Option<String> {
        self.state().unfit.clone()
    }

    /// `imports` are the modules that the script imports, in order, before it does anything else.
    pub async fn run(
        &self,
        sandbox: &Sandbox,
        script: &Script,
        seed: u32,
        imports: &[&'static str],
    ) -> Result<Outcome, Declined> {
        let mut wanted = Key { seed, imports: imports.to_vec() };
        wanted.imports.sort_unstable();
        self.run_keyed(sandbox, script, wanted).await.ok_or_else(|| Declined::new("no warm worker finished it"))
    }

    async fn run_keyed(&self, sandbox: &Sandbox, script: &Script, wanted: Key) -> Option<Outcome> {
        let seed = wanted.seed;
        // Start-up and run each get a part of the timeout, so a fresh run would have met it too.
        let patience = sandbox.limits().timeout / 4;
        let (key, mut template) = match self.choose(&wanted)? {
            Choice::Reuse(key, template) => (key, *template),
            Choice::Start(key) => {
                let started = timeout(patience, Template::start(sandbox, seed, &key.imports)).await;
                let started =
                    started.unwrap_or_else(|_| Err(anyhow::anyhow!("it starts too slowly for this --timeout")));
                self.note_start(&key, started.as_ref().err());
                (key, started.ok()?)
            }
        };
        let outcome = timeout(patience, template.run(script)).await.ok()?.ok()?;
        let mut state = self.state();
        state.idle.push((key, template));
        let retired = (state.idle.len() > self.most_idle).then(|| state.idle.remove(0));
        // Ending a template waits for it, which must not hold up the other jobs.
        drop(state);
        drop(retired);
        outcome
    }

    fn choose(&self, wanted: &Key) -> Option<Choice> {
        let mut state = self.state();
        if state.unfit.is_some() {
            return None;
        }
        let serving = state.idle.iter().enumerate().filter(|(_, (key, _))| key.can_serve(wanted));
        let best = serving.max_by_key(|(_, (key, _))| key.imports.len()).map(|(index, _)| index);
        if best.is_none_or(|index| state.idle[index].0 != *wanted) {
            let threshold = if state.idle.len() < self.most_idle { WANTED_WITH_ROOM } else { WANTED_WHEN_FULL };
            let basic = wanted.basic();
            if basic != *wanted && state.is_due(wanted, threshold) {
                return Some(Choice::Start(wanted.clone()));
            }
            // Nearly all runs use seed 0, so that one does not wait.
            let lacks_basic = best.is_none_or(|index| state.idle[index].0.imports.len() < basic.imports.len());
            if lacks_basic && state.is_due(&basic, if basic.seed == 0 { 1 } else { threshold }) {
                return Some(Choice::Start(basic));
            }
        }
        let (key, template) = state.idle.remove(best?);
        Some(Choice::Reuse(key, Box::new(template)))
    }

    fn note_start(&self, key: &Key, error: Option<&anyhow::Error>) {
        let mut state = self.state();
        state.has_started |= error.is_none();
        let demand = state.demand.entry(key.clone()).or_default();
        demand.failed_starts = if error.is_some() { demand.failed_starts + 1 } else { 0 };
        if let Some(error) = error
            && demand.failed_starts >= MOST_FAILED_STARTS
            && *key == key.basic()
        {
            // If templates have worked before, the fault will pass.
            demand.failed_starts = 0;
            state.unfit = (!state.has_started).then(|| format!("it cannot be a template: {error:#}"));
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    /// Counts one more script that lacked this template, and tells whether to start it now.
    fn is_due(&mut self, key: &Key, threshold: u32) -> bool {
        if self.demand.len() >= MOST_KEYS_COUNTED {
            self.demand.clear();
        }
        let demand = self.demand.entry(key.clone()).or_default();
        demand.unmet = demand.unmet.saturating_add(1);
        let due = demand.unmet >= threshold && demand.failed_starts < MOST_FAILED_STARTS;
        if due {
            demand.unmet = 0;
        }
        due
    }
}
