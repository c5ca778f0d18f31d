//! Judges candidate repairs by a case's own checks.
//!
//! Once for each case, `prepare` uses `structure` to separate the implementation from the fixture, and
//! `template` to leave a hole for it. For each sample, `answer` finds the code, `candidate` fills the
//! hole, and `sample_run` runs the script. `expected` and `referee` then judge the values that it printed.
//! The samples come from a list (`job`) or from standard input (`stream`).

mod answer;
mod candidate;
mod case_store;
mod computed;
mod expected;
mod job;
mod judgement;
mod layout;
mod part;
mod prepare;
mod prepared;
mod probes;
mod referee;
mod sample_run;
pub mod samples;
mod scorer;
mod sites;
mod stream;
mod structure;
mod template;
mod transcript;

pub use expected::recorded_checks;
pub use job::{Scored, Scoring};
pub use judgement::{Call, GradedCheck, Judgement, Status};
pub use prepare::FIXED;
pub use prepared::Detail;
pub use samples::{Sample, ScoredSample};
pub use scorer::{Fingerprint, Scorer, TaskInfo, problem};
pub use stream::{Streamed, Streaming};
pub use structure::ParsedScript;
