//! Compares what the project's own functions give beneath the tests that end alike.

mod compare;
mod contrast;
mod finding;
mod inquiry;
mod results;
mod rounds;
mod suspect;

pub use finding::ValueChange;
pub use results::Values;
