//! One difference between a run and its recording.

use serde::{Deserialize, Serialize};

use crate::case::Value;

/// One way in which a run differs from its recording. Values are JSON text, `None` if absent.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Difference {
    /// The check's label; `None` for the script as a whole.
    pub check: Option<String>,
    /// Of a check: `check` (missing, extra or relabelled), `actual`, `expected` or `passed`.
    /// Of the script: `exit_code`, `passed`, `earlier_results` (the result lines before the last), `exception` (the
    /// type of the one that ended it), `uncaught` (each with its message and lines), `stdout`, `stderr`, `warnings`,
    /// `file:PATH` (a file that it wrote or removed), `sha256`, or `unlisted` (a count and digest of the differing checks after the first 10,000).
    pub field: String,
    pub recorded: Option<String>,
    pub observed: Option<String>,
    /// In a contradiction: what `observations` says, where `recorded` is what `stdout` says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recorded_copy: Option<String>,
}

impl Difference {
    /// What the `field` of a written file has before the file's path.
    pub const FILE_PREFIX: &str = "file:";

    /// The path of the written file that it is about.
    pub fn file(&self) -> Option<&str> {
        self.field.strip_prefix(Self::FILE_PREFIX).filter(|_| self.check.is_none())
    }

    pub fn new(check: Option<String>, field: &str, recorded: Option<&Value>, observed: Option<&Value>) -> Self {
        let (recorded, observed) = (recorded.map(Value::to_string), observed.map(Value::to_string));
        Self { check, field: field.to_owned(), recorded, observed, recorded_copy: None }
    }
}
