//! Every type that a report stores. Nothing here runs a script or touches a file.

mod cause;
mod difference;
mod explanation;
mod head;
mod interpreters;
mod occasion;
mod outcome;
mod pattern;
mod result;
mod row;
mod selectors;
mod test_counts;
mod unit;
mod value_counts;

pub use cause::{Cause, Touched};
pub use difference::Difference;
pub use explanation::{Change, Evidence, Explanation};
pub use head::{BaselineInfo, Command, Head, MAX_LISTED, Subject, Summary, VERDICTS};
pub use interpreters::InterpreterInfo;
pub use occasion::{CitedFile, Occasion};
pub use outcome::{Outcome, OwnFields};
pub use pattern::Pattern;
pub use result::{CheckSummary, Context, Crash, Reason, StageResult, Verdict};
pub use row::{Output, Row};
pub use selectors::{Coverage, Selectors};
pub use test_counts::TestCounts;
pub use unit::Unit;
pub use value_counts::ValueCounts;
