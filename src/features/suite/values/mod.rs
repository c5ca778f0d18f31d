//! Compares what the project's own functions give beneath the tests that end alike.

mod compare;
mod contrast;
mod finding;
mod results;
mod suspect;

pub use finding::ValueChange;
pub use results::Values;
