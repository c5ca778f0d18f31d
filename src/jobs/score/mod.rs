//! Judges candidate repairs by a case's own checks.
//!
//! Once for each case, `prepare` has `structure` tell the implementation from the fixture, and
//! `template` leave a hole for it. For each sample, `answer` finds the code, `candidate` fills the
//! hole, and `trial` runs the script. `rubric` and `referee` then judge the values that it printed.

mod answer;
mod candidate;
mod card;
mod computed;
mod job;
mod judgement;
mod layout;
mod part;
mod pass_at_k;
mod prepare;
mod probes;
mod referee;
mod rubric;
pub mod samples;
mod sites;
mod structure;
mod task;
mod template;
mod transcript;
mod trial;

pub use card::{Card, Score};
pub use job::Scoring;
pub use judgement::GradedCheck;
pub use pass_at_k::ByK;
pub use rubric::recorded_checks;
