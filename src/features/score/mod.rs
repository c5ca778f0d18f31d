//! Judges candidate repairs by a case's own checks.
//!
//! Once for each case, `prepare` uses `structure` and `division` to part the implementation from the fixture, and
//! makes a script of each. For each sample, `answer` finds the code, `candidate` fits it into the sample's script,
//! and `sample_run` runs the two scripts in separate processes, of which only the fixture's can give a result.
//! `control` then makes sure that the sample has not changed what the checks expect.
//! The samples come from a list (`job`) or from standard input (`stream`).

mod answer;
mod candidate;
mod case_store;
mod control;
mod demonstration;
mod division;
mod expected;
mod fixture_script;
mod job;
mod judgement;
mod layout;
mod marks;
mod origins;
mod part;
mod patches;
mod prepare;
mod prepared;
mod readings;
mod sample_run;
mod sample_script;
pub mod samples;
mod scorer;
mod stream;
mod structure;
mod surroundings;
mod tallies;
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
