//! Keeps runs that go on side by side from competing for a fixed port.
//!
//! A suite that serves on port 8000 would fail on every Python but the first. So the first run to ask for a port has it
//! until it ends. Any other gets a free port instead, and its connections to the fixed one are led there.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};

static CLAIMED: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
/// The ports of runs that have ended. Their closed connections may still linger there.
static RELEASED: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());

#[derive(Default)]
pub struct Ports {
    claimed: BTreeSet<u16>,
    substitutes: HashMap<u16, u16>,
}

impl Ports {
    /// The port to bind in place of `wanted`. If it is 0, pass the kernel's choice to [`Self::substitute`].
    pub fn claim(&mut self, wanted: u16) -> u16 {
        if let Some(&substitute) = self.substitutes.get(&wanted) {
            return substitute;
        }
        if wanted != 0 && lock(&CLAIMED).insert(wanted) {
            self.claimed.insert(wanted);
        }
        if self.claimed.contains(&wanted) { wanted } else { 0 }
    }

    pub fn substitute(&mut self, wanted: u16, given: u16) {
        self.substitutes.insert(wanted, given);
    }

    /// The port that this run means by `port`.
    pub fn actual(&self, port: u16) -> u16 {
        self.substitutes.get(&port).copied().unwrap_or(port)
    }

    pub fn is_claimed(&self, port: u16) -> bool {
        self.claimed.contains(&port)
    }

    /// Whether an earlier run had `port`, and this one is the first to ask since.
    pub fn take_over(&self, port: u16) -> bool {
        lock(&RELEASED).remove(&port)
    }

    pub fn is_of_another_run(&self, port: u16) -> bool {
        !self.claimed.contains(&port) && lock(&CLAIMED).contains(&port)
    }

    /// For a port that turned out to be in use by something other than a run.
    pub fn give_up(&mut self, port: u16) {
        if self.claimed.remove(&port) {
            lock(&CLAIMED).remove(&port);
        }
    }
}

impl Drop for Ports {
    fn drop(&mut self) {
        lock(&RELEASED).extend(&self.claimed);
        lock(&CLAIMED).retain(|port| !self.claimed.contains(port));
    }
}

fn lock(ports: &Mutex<BTreeSet<u16>>) -> MutexGuard<'_, BTreeSet<u16>> {
    ports.lock().unwrap_or_else(PoisonError::into_inner)
}
