//! Runs script after script in one process, the *worker*, and puts it back from outside after each.
//!
//! The worker forks once before its first script. That child, the *keeper*, is stopped before its
//! first instruction and never runs. To rewind the worker is to give it the keeper's memory and
//! registers, so that it comes out of that same fork again. The worker's seccomp filter reports
//! every call that could change anything else, and a worker that has made one is retired.
//!
//! Nothing here trusts code or data inside the worker once it has seen a script.

mod filter;
mod memory;
mod tracee;
mod tracer;
mod worker;

pub(super) use filter::worker_filter;
pub use worker::Worker;
