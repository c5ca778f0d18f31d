//! What one run of a script came to.

use std::time::Duration;

use super::declined::Declined;
use crate::case::{Files, Text};
use crate::sandbox::{Incidents, Limit};
use crate::settings::EngineKind;

#[derive(Debug, Clone)]
pub struct Outcome {
    /// Minus the signal, if one ended it.
    pub exit_code: i64,
    /// Paths in a view read as the original's, here and in `stderr`.
    pub stdout: Text,
    /// Without the path of the scratch folder.
    pub stderr: Text,
    /// Empty unless it is one of the user's scripts.
    pub files: Files,
    /// The limit for which failmap ended it.
    pub limit: Option<Limit>,
    pub incidents: Incidents,
    pub elapsed: Duration,
    pub engine: EngineKind,
    /// Why it ran fresh although the warm engine was asked for.
    pub declined: Option<Declined>,
}

impl Outcome {
    /// Whether the two agree byte for byte.
    pub fn is_identical(&self, other: &Self) -> bool {
        (self.exit_code, &self.stdout, &self.stderr, self.limit)
            == (other.exit_code, &other.stdout, &other.stderr, other.limit)
    }
}
