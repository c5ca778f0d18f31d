//! An outcome against its recording: pure comparison, then the policy of confirming runs.

mod abort;
mod checks;
mod compare;
mod confirm;
mod emptiness;
mod observed;
mod result;
mod stage;
mod stderr;
mod survey;
mod test_counts;

pub use compare::Expected;
pub use confirm::OTHER_SEEDS;
pub use emptiness::nothing_checked;
pub use observed::Observed;
pub use result::{CheckSummary, Context, Crash, Difference, Reason, StageResult, Verdict};
pub use stage::{judge_stage, unjudged};
pub use test_counts::TestCounts;
