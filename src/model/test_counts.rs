//! How many of the user's own tests fared in each way.

use serde::{Deserialize, Serialize};

use super::value_counts::ValueCounts;

/// Each test counts once, however many Pythons ran it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TestCounts {
    /// Tests that ran, and did the same on every Python.
    pub same: u64,
    /// Tests that did something else on some Python.
    pub changed: u64,
    /// Of `same`, those that fail.
    pub fail_alike: u64,
    /// Tests that were skipped on every Python.
    pub skipped: u64,
    /// Tests that were refused, stopped, flaky or never run on some Python.
    pub not_checked: u64,
    /// For a whole suite, on its first result. Absent under `--outcomes-only`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub values: Option<ValueCounts>,
}

impl TestCounts {
    /// The counts may come from a report that is being merged, and so may be anything.
    pub fn add(&mut self, other: &Self) {
        self.same = self.same.saturating_add(other.same);
        self.changed = self.changed.saturating_add(other.changed);
        self.fail_alike = self.fail_alike.saturating_add(other.fail_alike);
        self.skipped = self.skipped.saturating_add(other.skipped);
        self.not_checked = self.not_checked.saturating_add(other.not_checked);
        if let Some(values) = &other.values {
            self.values.get_or_insert_default().add(values);
        }
    }
}
