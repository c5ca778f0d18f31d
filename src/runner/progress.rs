//! How far the tests have come that run before any case is known.

use std::sync::Arc;

use tokio::sync::watch;

pub enum TestProgress {
    Running(TestRuns),
    /// These tests have changed, and are about to be traced. `results` is how many rows all the tests have.
    Explaining {
        changed: Vec<String>,
        results: u64,
    },
}

#[derive(Debug, Clone, Default)]
pub struct TestRuns {
    /// Each test counts once for each run of it.
    pub done: u64,
    /// It grows as runs collect their tests.
    pub expected: u64,
    /// The tests that ended in different ways, once the first runs are over. Nobody knows how many runs will follow.
    pub to_confirm: Option<Arc<[String]>>,
}

/// A handle on which workers count.
#[derive(Clone, Default)]
pub struct Progress(watch::Sender<TestRuns>);

impl Progress {
    pub fn expect(&self, tests: u64) {
        self.0.send_modify(|progress| progress.expected += tests);
    }

    pub fn advance(&self) {
        self.0.send_modify(|progress| progress.done += 1);
    }

    pub fn confirm(&self, tests: Arc<[String]>) {
        self.0.send_modify(|progress| progress.to_confirm = Some(tests));
    }

    pub(super) fn subscribe(&self) -> watch::Receiver<TestRuns> {
        self.0.subscribe()
    }
}
