//! Drawing only: one file or folder for each format, all from the model in `results`.

pub mod console;
mod drift;
mod drift_matrix;
mod drift_urgency;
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
pub mod score;
mod screen;
mod style;
mod wording;

pub use console::{Console, Format, Verbosity};
pub use file::ReportFile;
pub use screen::Screen;
