//! Runs script after script in one process, the *worker*, and puts it back from outside after each.
//!
//! The worker forks once before its first script. That child, the *keeper*, is stopped before its
//! first instruction and never runs. To rewind the worker is to give it the keeper's memory and
//! registers, so that it comes out of that same fork again. The worker's seccomp filter reports
//! every call that could change anything else, and a worker that has made one is retired.
//!
//! Nothing here trusts what a script may have changed. One block of unused heap is not put back: the
//! rewound worker, which is again running only the template's code, wipes it before it reads a script.
//! The `rseq` fields that the kernel owns are left alone too.

mod filter;
mod memory;
mod pages;
mod tracee;
mod tracer;
mod worker;

pub(super) use filter::worker_filter;
pub use worker::Worker;
