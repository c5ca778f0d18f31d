//! What `score` found: the model, the figures, and the two ways to it, from a run and from the reports of shards.

mod collector;
mod comparison;
mod figures;
mod merge;
mod model;
mod stored;

pub use collector::ScoreCollector;
pub use comparison::{ScoreComparison, TaskChange};
pub use figures::ByK;
pub use merge::merge;
pub use model::Score;
pub use stored::is_score;
