//! The settings file. Its keys become flags on the command line, so that one parser checks both.

mod arguments;
mod file;
mod sources;
mod trust;

pub use arguments::{ConfigArgs, Configured};
pub use file::{FILE_NAME, SettingsFile};
pub use sources::describe;
