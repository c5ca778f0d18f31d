//! How far the tests have come that run before any case is known.

use tokio::sync::watch;

#[derive(Debug, Clone, Copy, Default)]
pub struct TestProgress {
    /// Each test counts once for each run of it.
    pub done: u64,
    /// It grows as runs collect their tests.
    pub expected: u64,
}

/// A handle on which workers count.
#[derive(Clone, Default)]
pub struct Progress(watch::Sender<TestProgress>);

impl Progress {
    pub fn expect(&self, tests: u64) {
        self.0.send_modify(|progress| progress.expected += tests);
    }

    pub fn advance(&self) {
        self.0.send_modify(|progress| progress.done += 1);
    }

    pub(super) fn subscribe(&self) -> watch::Receiver<TestProgress> {
        self.0.subscribe()
    }
}
