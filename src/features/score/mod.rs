//! Judges candidate repairs by a case's own checks.
//!
//! Once for each case, `prepare` has `structure` tell the implementation from the fixture, and
//! `template` leave a hole for it. For each sample, `answer` finds the code, `candidate` fills the
//! hole, and `trial` runs the script. `rubric` and `referee` then judge the values that it printed.
//! The samples come from a list (`job`) or from standard input (`stream`).

mod answer;
mod candidate;
mod computed;
mod examiner;
mod job;
mod judgement;
mod layout;
mod part;
mod prepare;
mod probes;
mod referee;
mod rubric;
pub mod samples;
mod shelf;
mod sites;
mod stream;
mod structure;
mod task;
mod template;
mod transcript;
mod trial;

pub use examiner::{Examiner, Fingerprint, TaskInfo, problem};
pub use job::{Scored, Scoring};
pub use judgement::{Call, GradedCheck, Judgement, Status};
pub use prepare::FIXED;
pub use rubric::recorded_checks;
pub use samples::{Sample, ScoredSample};
pub use stream::{Streamed, Streaming};
pub use structure::ParsedScript;
pub use task::Detail;
