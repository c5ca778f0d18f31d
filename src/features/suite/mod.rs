//! `drift` on the user's own tests and doctests.
//!
//! The real test runner runs on each Python while the guest's observer reports each test. What a test does on one
//! Python, the reference, takes the place of a recording. A test file is a case, and a test that differs is a
//! result of its own. From there on tests share everything with records: causes, baselines and reports.

mod calls;
mod comparison;
mod confirm;
mod disturbance;
mod ending;
mod journal;
mod named;
mod obstacle;
mod origins;
mod pairing;
mod reader;
mod request;
mod rows;
mod run;
mod runs;
mod session;
mod test_id;
mod traces;
mod values;
mod warnings;

pub use named::Suite;
pub use run::{SuiteRun, TestRow};
