//! Drawing only: one file or folder for each format, all from the model in `results`.

mod causes;
mod citation;
mod columns;
pub mod comparison;
pub mod console;
mod contrast;
mod drift;
mod drift_matrix;
mod drift_urgency;
mod engines;
mod file;
mod github;
mod html;
mod human;
mod json;
mod junit;
mod markdown;
mod markup;
mod progress;
pub mod record;
mod remarks;
pub mod score;
mod screen;
pub mod show;
mod style;
mod suites;
mod upgrades;
mod wording;

pub use console::{Console, Format, Verbosity};
pub use file::ReportFile;
pub use screen::Screen;
