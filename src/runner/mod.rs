//! The one pipeline under every command: start-up, warnings, parallel work in input order,
//! cancelling, and the redo after the engines disagree. It emits events and never prints.

mod engines;
mod event;
mod job;
mod ordered;
mod pipeline;
mod progress;
mod queue;
mod reading;

pub use engines::{Engines, Lineup};
pub use event::Event;
pub use job::Job;
pub use pipeline::{Ending, STACK_BYTES, run, runtime};
pub use progress::{Progress, TestProgress, TestRuns};
pub use reading::{Cases, Found, Made};
