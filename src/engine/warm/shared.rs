//! What the families of one interpreter share: a count of their memory, and what has failed so far.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::sandbox::Sandbox;

/// Set to 0, it keeps failmap from calling `ptrace`, for hosts that kill a process for trying.
const REWIND_VARIABLE: &str = "FAILMAP_REWIND";
/// One failure may be bad luck, such as a process that was killed from outside.
const MAX_FAILED_WORKERS: u32 = 3;

pub struct SharedPoolState {
    /// Start-up and run each get this part of the timeout, so a fresh run would have met it too.
    pub timeout: Duration,
    /// The expression that prepares a template for the scripts of pairs, if the pool is for those.
    pub link: Option<String>,
    kibibytes: Arc<AtomicUsize>,
    failures: Mutex<KnownFailures>,
}

#[derive(Default)]
struct KnownFailures {
    /// Modules that are missing on this version, or print when imported. A script imports those by itself.
    bad_imports: HashSet<&'static str>,
    /// How many workers in a row have failed to start.
    failed_workers: u32,
    why_not_rewinding: Option<String>,
}

/// Memory that counts towards the budget for as long as this lives.
pub struct MemoryShare {
    pub kibibytes: usize,
    total: Arc<AtomicUsize>,
}

impl Drop for MemoryShare {
    fn drop(&mut self) {
        self.total.fetch_sub(self.kibibytes, Ordering::Relaxed);
    }
}

impl SharedPoolState {
    pub fn new(sandbox: &Sandbox) -> Self {
        let why_not_rewinding = if !sandbox.is_confined() {
            Some("only the sandbox can tell what a script has changed".to_owned())
        } else {
            std::env::var_os(REWIND_VARIABLE).filter(|value| value == "0").map(|_| format!("{REWIND_VARIABLE} is 0"))
        };
        let failures = Mutex::new(KnownFailures { why_not_rewinding, ..KnownFailures::default() });
        Self { timeout: sandbox.limits().timeout / 4, link: None, kibibytes: Arc::default(), failures }
    }

    pub fn reserve_memory(&self, kibibytes: usize) -> MemoryShare {
        self.kibibytes.fetch_add(kibibytes, Ordering::Relaxed);
        MemoryShare { kibibytes, total: Arc::clone(&self.kibibytes) }
    }

    pub fn kibibytes(&self) -> usize {
        self.kibibytes.load(Ordering::Relaxed)
    }

    pub fn may_preload(&self, module: &str) -> bool {
        !self.failures().bad_imports.contains(module)
    }

    pub fn note_bad_import(&self, module: &'static str) {
        self.failures().bad_imports.insert(module);
    }

    /// Why every script gets a fork of its own.
    pub fn why_not_rewinding(&self) -> Option<String> {
        self.failures().why_not_rewinding.clone()
    }

    pub fn note_worker(&self, error: Option<&anyhow::Error>) {
        let mut failures = self.failures();
        failures.failed_workers = if error.is_some() { failures.failed_workers + 1 } else { 0 };
        if failures.failed_workers >= MAX_FAILED_WORKERS {
            failures.why_not_rewinding = error.map(|error| format!("{error:#}"));
        }
    }

    fn failures(&self) -> MutexGuard<'_, KnownFailures> {
        self.failures.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
