//! An outcome against its recording: pure comparison, then the policy of confirming runs.

mod abort;
mod checks;
mod compare;
mod confirm;
mod emptiness;
mod masking;
mod observed;
mod presentation;
mod stage;
mod stderr;
mod traceback;
mod trial;
mod variation;

pub use compare::Expected;
pub use confirm::{Flakiness, OTHER_SEEDS, Repeatable, Survey};
pub use emptiness::{Unchecked, nothing_checked};
pub use masking::{from_snapshot, stderr_for_snapshot};
pub use observed::Observed;
pub use stage::{judge_stage, unjudged};
pub use stderr::Source;
