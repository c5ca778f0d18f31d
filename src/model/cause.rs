//! A cause, with the stages that it changes.

use serde::Serialize;

use super::explanation::Evidence;
use crate::settings::Target;

/// One thing that changed between two interpreters. All but `id`, the labels and the links is
/// untrusted text.
#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Cause {
    /// The `cause_id` of its changes.
    pub id: String,
    /// What the bad interpreter does, in words that may change between releases.
    pub title: String,
    /// Whether what it names was given equal inputs on both interpreters, and did something else. If not, the title
    /// says only where the difference was first seen.
    #[serde(default)]
    pub proved: bool,
    /// The label of the interpreter that reproduces its stages; `None` if no interpreter does.
    pub good: Option<String>,
    /// The label of the interpreter on which its stages drift.
    pub bad: String,
    #[serde(flatten)]
    pub evidence: Evidence,
    /// In input order, and never empty.
    pub stages: Vec<Touched>,
}

/// A stage that a cause changes.
#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Touched {
    pub id: String,
    pub stage: String,
    pub record_index: u64,
    /// Whether it passed as recorded, and fails on the bad interpreter.
    pub now_fails: bool,
    /// Whether the baseline accepts the change.
    pub accepted: bool,
    #[serde(skip)]
    pub target: Target,
}

impl Cause {
    /// How many of its stages the baseline does not accept.
    pub fn unaccepted(&self) -> usize {
        self.stages.iter().filter(|stage| !stage.accepted).count()
    }
}
