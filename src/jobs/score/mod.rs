//! Judges candidate repairs by a case's own checks.
//!
//! Once for each case, `structure` tells the implementation from the fixture and `template` leaves
//! a hole for it. For each sample, `completion` and `candidate` fill the hole, and `trial` runs the
//! script and compares what it printed with `expected`.

mod candidate;
mod card;
mod completion;
mod computed;
mod expected;
mod job;
mod pass_at_k;
pub mod samples;
mod structure;
mod syntax;
mod task;
mod template;
mod trial;

pub use card::{Card, Score};
pub use expected::{GradedCheck, recorded_checks};
pub use job::Scoring;
pub use pass_at_k::ByK;

/// The function that a case's checks call, and that a repair has to define.
const ENTRY_POINT: &str = "solve";
