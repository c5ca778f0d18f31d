//! An outcome against its recording: pure comparison, then the policy of confirming runs.

mod abort;
mod chance;
mod checks;
mod compare;
mod confirm;
mod observed;
mod result;
mod stage;
mod stderr;
mod survey;

pub use compare::Expected;
pub use confirm::OTHER_SEEDS;
pub use observed::Observed;
pub use result::{CheckSummary, Context, Crash, Difference, Reason, StageResult, Verdict};
pub use stage::judge_stage;
