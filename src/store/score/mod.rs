//! What `score` found: the model, the figures, and the two ways to it, from a run and from the reports of shards.

mod collector;
mod figures;
mod merge;
mod model;

pub use collector::ScoreCollector;
pub use figures::ByK;
pub use merge::{is_score, merge};
pub use model::Score;
