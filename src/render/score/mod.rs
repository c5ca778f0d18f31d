//! The report of `score`. `content` says what there is to tell, and each format draws it.

mod content;
mod documents;
mod file;
mod solution;
mod terminal;

pub use file::ScoreFile;
pub use solution::write_solution;
pub use terminal::write_samples;
