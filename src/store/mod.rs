//! What a run found, apart from how it is drawn: the report, the baseline, the journal, merging, and the exit code.
//!
//! Results are spooled to disk as they come, and every format is drawn from the spool.

mod baseline;
mod baseline_entry;
mod causes;
mod comparison;
mod gate;
mod journal;
mod merge;
mod migration;
mod pairing;
mod replay;
mod report;
mod review;
mod rows;
pub mod score;
mod shard_set;
mod spool;
mod stored;

pub use baseline::{Baseline, Update};
pub use comparison::{
    COMPARISON_VERSION, ComparedRun, Comparison, JudgedStage, OnPython, Pair, PythonPair, Transition,
};
pub use gate::Gate;
pub use journal::JournalFile;
pub use merge::Shards;
pub use replay::{CitedRun, Replay};
pub use report::{Report, Status};
pub use review::{Date, Review};
pub use rows::Agreement;
pub use spool::SpoolFault;
pub use stored::REPORT_VERSION;
#[cfg(test)]
pub use stored::read_report;
