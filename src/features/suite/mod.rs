//! `drift` on the user's own scripts, tests and doctests, which have no record.
//!
//! What they do on one Python, the reference, takes the recording's place. A script or a test file
//! is a case, and a test is a check. From there on they share everything with records: results,
//! causes, baselines and reports.

mod comparison;
mod driver;
mod ending;
mod job;
mod obstacle;
mod origins;
mod rows;
mod script;
mod session;
mod sources;
mod suite;

pub use job::Drift;
pub use suite::Suite;
