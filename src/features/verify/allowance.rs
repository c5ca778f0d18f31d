//! How many stages a report describes in full even though they reproduce.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::case::{Case, Stage};

/// A number of bytes that stages use up in input order, so that `--jobs` has no effect on it.
#[derive(Default)]
pub struct TextAllowance(AtomicUsize);

impl TextAllowance {
    /// Some 1,500 stages of the published size, which add little to the time a page takes to open.
    const BYTES: usize = 6_000_000;
    /// For the rerun command, and for checks that were recorded without stdout.
    const OVERHEAD: usize = 1000;

    pub fn full() -> Self {
        Self(Self::BYTES.into())
    }

    /// Whether there was room for the stage.
    pub fn admit(&self, case: &Case, stage: &Stage) -> bool {
        let source = stage.script.as_ref().map_or(0, |script| script.source().len());
        let recorded = stage.recording.as_ref().and_then(|recording| recording.stdout.as_ref());
        let contract = case.field("contract").map_or(0, str::len);
        let bytes = source + recorded.map_or(0, |stdout| stdout.as_bytes().len()) + contract + Self::OVERHEAD;
        self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(bytes)).is_ok()
    }
}

impl Clone for TextAllowance {
    fn clone(&self) -> Self {
        Self(self.0.load(Ordering::Relaxed).into())
    }
}
