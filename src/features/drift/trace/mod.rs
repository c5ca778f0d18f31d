//! Tracing Python code and comparing two traces. No verdict ever comes from a traced run.
//!
//! The tracer itself is the guest's package `trace`.

mod diff;
mod locate;
mod log;
mod origin;
mod program;
mod subject;

pub use locate::{Locator, Origin, PrintCandidate};
pub use log::{Key, Log, kind};
pub use origin::Goal;
pub use program::{IMPORTS, Programs};
pub use subject::{Form, LibraryCode};
