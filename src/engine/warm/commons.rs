//! What the families of one interpreter share: a count of their memory, and what they have learnt.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::sandbox::Sandbox;

/// Set to 0, it keeps failmap from calling `ptrace`, for hosts that kill a process for trying.
const REWIND_VARIABLE: &str = "FAILMAP_REWIND";
/// One failure may be bad luck, such as a process that was killed from outside.
const MOST_FAILED_WORKERS: u32 = 3;

pub struct Commons {
    /// Start-up and run each get this part of the timeout, so a fresh run would have met it too.
    pub patience: Duration,
    kibibytes: Arc<AtomicUsize>,
    lessons: Mutex<Lessons>,
}

#[derive(Default)]
struct Lessons {
    /// They are missing on this version, or warn when imported. A child finds that out for itself.
    bad_imports: HashSet<&'static str>,
    /// In a row.
    failed_workers: u32,
    no_rewinding: Option<String>,
}

/// Memory that counts towards the budget for as long as this lives.
pub struct Charge {
    pub kibibytes: usize,
    total: Arc<AtomicUsize>,
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.total.fetch_sub(self.kibibytes, Ordering::Relaxed);
    }
}

impl Commons {
    pub fn new(sandbox: &Sandbox) -> Self {
        let no_rewinding = if !sandbox.is_confined() {
            Some("only the sandbox can tell what a script has changed".to_owned())
        } else {
            std::env::var_os(REWIND_VARIABLE).filter(|value| value == "0").map(|_| format!("{REWIND_VARIABLE} is 0"))
        };
        let lessons = Mutex::new(Lessons { no_rewinding, ..Lessons::default() });
        Self { patience: sandbox.limits().timeout / 4, kibibytes: Arc::default(), lessons }
    }

    pub fn charge(&self, kibibytes: usize) -> Charge {
        self.kibibytes.fetch_add(kibibytes, Ordering::Relaxed);
        Charge { kibibytes, total: Arc::clone(&self.kibibytes) }
    }

    pub fn kibibytes(&self) -> usize {
        self.kibibytes.load(Ordering::Relaxed)
    }

    pub fn may_preload(&self, module: &str) -> bool {
        !self.lessons().bad_imports.contains(module)
    }

    pub fn note_bad_import(&self, module: &'static str) {
        self.lessons().bad_imports.insert(module);
    }

    /// Why every script gets a fork of its own.
    pub fn no_rewinding(&self) -> Option<String> {
        self.lessons().no_rewinding.clone()
    }

    pub fn note_worker(&self, error: Option<&anyhow::Error>) {
        let mut lessons = self.lessons();
        lessons.failed_workers = if error.is_some() { lessons.failed_workers + 1 } else { 0 };
        if lessons.failed_workers >= MOST_FAILED_WORKERS {
            lessons.no_rewinding = error.map(|error| format!("{error:#}"));
        }
    }

    fn lessons(&self) -> MutexGuard<'_, Lessons> {
        self.lessons.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
