//! Reproduce recorded Python bug cases in a sandbox, and find where they drift.
//!
//! A case holds small Python scripts, their SHA-256 and what each printed. [`Verifier`] checks each
//! digest, runs each script confined, and compares the run with its recording:
//!
//! ```
//! # fn main() -> Result<(), failmap::Error> {
//! # if cfg!(not(target_os = "linux")) { return Ok(()); }
//! let report = failmap::Verifier::new().python("python3").verify("fixtures/cases/EX-1.json")?;
//!
//! for result in report.results() {
//!     println!("{} {}: {}", result.id(), result.stage(), result.verdict());
//!     for difference in result.differences() {
//!         println!("  recorded {:?}, now {:?}", difference.recorded(), difference.observed());
//!     }
//! }
//! for problem in report.problems() {
//!     eprintln!("{problem}");
//! }
//! assert!(report.passed());
//! # Ok(())
//! # }
//! ```
//!
//! The items on this page are the whole interface. For drift, scoring and reports, run the `failmap`
//! command with `--format json`.

mod api;
mod case;
mod changes;
mod child;
mod cli;
mod engine;
mod environment;
mod exit;
mod features;
mod guest;
mod input;
mod interrupt;
mod judge;
mod model;
mod output;
mod python;
mod render;
mod runner;
mod sandbox;
mod settings;
mod store;
mod syntax;
mod temporary;
mod text;

pub use api::{Difference, Error, Problem, Report, StageResult, Verifier};
pub use model::Verdict;

/// The binary's entry point, and no part of the library's interface.
#[doc(hidden)]
pub use cli::main as run_command_line;
