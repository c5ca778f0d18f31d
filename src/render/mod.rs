//! Everything that people and CI systems read.
//!
//! Each command builds its report once, as a [`document`], and the terminal, Markdown and HTML draw that.
//! JSON, JUnit and GitHub's annotations have writers of their own, and take their sentences from the same code.

mod causes;
mod citation;
mod columns;
mod comparison;
pub mod console;
mod differences;
pub mod document;
mod finding;
mod format;
mod github;
mod html;
mod json;
mod junit;
mod line_diff;
mod listing;
mod matrix;
mod medium;
mod messages;
mod progress;
pub mod record;
pub mod replay;
mod report;
mod run;
#[cfg(test)]
mod schema;
mod score;
mod screen;
pub mod show;
mod suites;
mod test_groups;
mod totals;
mod upgrades;
mod urgency;
mod value_diff;
mod vocabulary;
mod wording;

pub use console::Console;
pub use format::{Format, Render, ReportFile};
pub use medium::Verbosity;
pub use score::Solution;
pub use screen::Screen;
