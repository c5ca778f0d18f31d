//! An outcome against its recording: pure comparison, then the policy of confirming runs.

mod abort;
mod checks;
mod compare;
mod confirm;
mod emptiness;
mod observed;
mod stage;
mod stderr;
mod survey;

pub use compare::Expected;
pub use confirm::OTHER_SEEDS;
pub use emptiness::nothing_checked;
pub use observed::Observed;
pub use stage::{judge_stage, unjudged};
