//! What is said of one stage across interpreters. These are the JSON report's `drift`.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::python::PackageChange;

/// A stage that drifts on some interpreter. Its verdicts are in the results with the same
/// `record_index` and `stage`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Explanation {
    pub id: String,
    pub stage: String,
    pub record_index: u64,
    /// The change nearest to the recorded version.
    #[serde(flatten)]
    pub change: Change,
    /// Every other place where it starts or stops drifting, nearest first. One with the same
    /// `bad` as an earlier one is not explained again.
    #[serde(default)]
    pub other_changes: Vec<Change>,
    /// Whether it also drifts on the version that recorded it, so that no upgrade is to blame.
    #[serde(default)]
    pub differs_on_recorded_version: bool,
    /// What limits the claim: the recording's version was not run, or the stage is flaky elsewhere.
    #[serde(default)]
    pub notes: Vec<String>,
}

/// Two interpreters that disagree, and the expression at which they part. All but the labels is
/// untrusted text.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Change {
    /// The label of the neighbour that reproduces; `None` if no interpreter does.
    pub good: Option<String>,
    /// The label of the interpreter that drifts.
    pub bad: String,
    /// In a test file: the id of the test that was traced.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
    /// The module that `line` is in, relative to the project; `None` for the script itself.
    #[serde(default)]
    pub file: Option<String>,
    /// From 1; `None` if unknown.
    pub line: Option<u32>,
    /// The text of that line.
    pub source: Option<String>,
    /// The part of the script whose value differs.
    pub expression: Option<String>,
    /// As Python shows it, or `raises ValueError: ...`.
    pub good_value: Option<String>,
    pub bad_value: Option<String>,
    /// Why `line` is unknown.
    pub unexplained: Option<String>,
    /// What changed, in words: `statistics.quantiles() does not raise StatisticsError`.
    pub cause: Option<String>,
    /// Equal in the changes that share a cause.
    #[serde(default)]
    pub cause_id: Option<String>,
    /// Whether what the cause names was given equal inputs here on both interpreters, and did something else.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub proved: bool,
    /// In a report, only the first change with each cause has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Evidence>,
}

/// What shows a cause without the script that met it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Evidence {
    /// Untrusted Python source that was run on both interpreters, and steadily printed the two outputs.
    pub reproducer: Option<String>,
    /// The reproducer's stdout on the good interpreter.
    pub good_output: Option<String>,
    /// Its stdout on the bad interpreter.
    pub bad_output: Option<String>,
    /// To Python's documentation, a PEP and the release notes.
    pub links: Vec<String>,
    /// For a standard module that was removed: what to use instead.
    pub replacement: Option<String>,
    /// The installed distribution that the cause lies in, with its versions on the good and the bad interpreter.
    #[serde(default)]
    pub package: Option<PackageChange>,
}

impl Evidence {
    /// Whether `link` is a plain address on one of the sites that failmap links to.
    pub fn is_python_link(link: &str) -> bool {
        let path =
            ["https://docs.python.org/", "https://peps.python.org/"].iter().find_map(|site| link.strip_prefix(site));
        path.is_some_and(|path| path.chars().all(|letter| letter.is_ascii_alphanumeric() || "/.#_-".contains(letter)))
    }
}

impl Explanation {
    /// The nearest change, then the others.
    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        std::iter::once(&self.change).chain(&self.other_changes)
    }

    /// Leaves evidence only for the causes that are not yet `known`, and adds those. Which later
    /// stages sought it too depends on timing, and a report must not.
    pub fn keep_first_evidence(&mut self, known: &mut HashSet<String>) {
        for change in std::iter::once(&mut self.change).chain(&mut self.other_changes) {
            if change.cause_id.as_ref().is_some_and(|id| !known.insert(id.clone())) {
                change.evidence = None;
            }
        }
    }
}
