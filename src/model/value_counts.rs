//! How many calls of the project's own functions were compared beneath its tests, and how many could not be.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ValueCounts {
    /// Functions with a call that was compared. In a merged report, one counts once for each shard that calls it.
    pub functions: u64,
    /// Calls that were made with equal arguments on the reference and on another Python.
    pub calls: u64,
    /// Of `calls`, those with an object that could not be seen into, such as an open file. They count as not compared.
    pub opaque: u64,
    /// Of `calls`, those with a value too large to compare whole.
    pub too_large: u64,
    /// Of `calls`, those whose difference varies from run to run.
    pub unsteady: u64,
    /// Of `calls`, those that differ only in what tells which Python is running.
    pub reflect_python: u64,
    /// Calls on the reference that no other Python made with equal arguments.
    pub unpaired: u64,
    /// Tests that made further calls, which were not recorded.
    pub tests_in_part: u64,
}

impl ValueCounts {
    pub fn add(&mut self, other: &Self) {
        self.functions = self.functions.saturating_add(other.functions);
        self.calls = self.calls.saturating_add(other.calls);
        self.opaque = self.opaque.saturating_add(other.opaque);
        self.too_large = self.too_large.saturating_add(other.too_large);
        self.unsteady = self.unsteady.saturating_add(other.unsteady);
        self.reflect_python = self.reflect_python.saturating_add(other.reflect_python);
        self.unpaired = self.unpaired.saturating_add(other.unpaired);
        self.tests_in_part = self.tests_in_part.saturating_add(other.tests_in_part);
    }
}
