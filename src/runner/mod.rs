//! Judges a stream of cases in parallel and emits the results in input order. It never prints.

mod engines;
mod journal;
mod ordered;
mod reading;
mod rerun;
mod verify;

use anyhow::{Context, Result};
use tokio::runtime::{Builder, Runtime};

pub use engines::Engines;
pub use journal::Journal;
pub use ordered::ordered;
pub use reading::{Read, Source, Tally};
pub use verify::{EnginesDisagree, Event, Judged, Plan, verify};

/// Values nest 1,000 deep, and are compared and dropped by recursion.
pub const STACK_BYTES: usize = 8 << 20;

/// A runtime for `jobs` scripts at a time. Its workers mostly wait, so a few serve many jobs.
pub fn runtime(jobs: usize) -> Result<Runtime> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(jobs.clamp(1, cores)).thread_stack_size(STACK_BYTES).enable_all();
    builder.build().context("cannot start worker threads")
}
