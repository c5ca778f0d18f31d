//! What `score` found: the model, the figures, and the two ways to it, from a run and from the reports of shards.

mod card;
mod figures;
mod merge;
mod model;

pub use card::Card;
pub use figures::ByK;
pub use merge::{is_score, merge};
pub use model::Score;
