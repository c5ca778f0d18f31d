//! The Python warnings that tests meet on one Python and not on the reference.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Warning {
    /// The line that caused it. A library's file starts with `<python>/`.
    pub place: Option<(String, u32)>,
    pub category: String,
    /// Its first line.
    pub message: String,
}

/// Each warning of a run, with the test files that met it. Outside any test, the file is empty.
pub type Warnings = BTreeMap<Warning, BTreeSet<String>>;

impl Warning {
    pub fn file(&self) -> Option<&str> {
        self.place.as_ref().map(|(file, _)| file.as_str())
    }

    /// A warning is the same if it has any of these in common, since each Python may word it anew or blame another
    /// line of its statement.
    fn identities(&self) -> [(Option<&str>, &str, Option<u32>, &str); 2] {
        let line = self.place.as_ref().map(|&(_, line)| line);
        let message_without_line = if line.is_some() { "" } else { &self.message };
        [(self.file(), &self.category, None, &self.message), (self.file(), &self.category, line, message_without_line)]
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((file, line)) = &self.place {
            write!(out, "{file}:{line}: ")?;
        }
        write!(out, "{}: {}", self.category, self.message)
    }
}

/// Splits `warnings` into those that `others` has too, and those that it lacks.
pub fn split(warnings: &Warnings, others: &Warnings) -> (Warnings, Warnings) {
    let known: HashSet<_> = others.keys().flat_map(Warning::identities).collect();
    let all = warnings.iter().map(|(warning, files)| (warning.clone(), files.clone()));
    all.partition(|(warning, _)| warning.identities().iter().any(|identity| known.contains(identity)))
}
