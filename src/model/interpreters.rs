//! An interpreter as a report describes it, and what tells two of them apart in baselines and among shards.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::python::{Built, Interpreter, PackageChange, Packages, endings};

/// What a baseline calls a plain installation, where it has to be told from an environment.
const BASE: &str = "base";
/// The usual names for a project's one environment, which another machine may well do without.
const CUSTOMARY: [&str; 6] = [BASE, Built::WORKING_TREE, ".venv", "venv", ".env", "env"];

/// A Python that the run used.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct InterpreterInfo {
    /// Its name in the results, which is unique within the report.
    pub label: String,
    pub implementation: String,
    pub version: String,
    pub path: String,
    #[serde(default)]
    pub free_threaded: bool,
    /// The end of its folder's path, for an environment and for a second installation of one version.
    #[serde(default)]
    pub environment: Option<String>,
    /// The installed distributions. Reports from before they were listed lack this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub packages: Option<Packages>,
}

impl InterpreterInfo {
    pub fn of(python: &Interpreter) -> Self {
        Self {
            label: python.label.clone(),
            implementation: python.implementation.clone(),
            version: python.version.to_string(),
            path: python.path.to_string_lossy().into_owned(),
            free_threaded: python.free_threaded,
            environment: python.environment.clone(),
            packages: Some(python.packages.clone()),
        }
    }

    /// Adds it to a list that is kept in release order, unless its label is there.
    pub fn add_to(self, all: &mut Vec<Self>) {
        if all.iter().all(|known| known.label != self.label) {
            all.push(self);
            all.sort_by(|a, b| a.release_order().cmp(&b.release_order()));
        }
    }

    /// `CPython 3.14.3t`.
    pub fn release(&self) -> String {
        self.spell(&self.version)
    }

    /// `CPython 3.14t`.
    pub fn minor(&self) -> String {
        self.spell(&self.version.split('.').take(2).collect::<Vec<_>>().join("."))
    }

    fn spell(&self, version: &str) -> String {
        format!("{} {version}{}", self.implementation, if self.free_threaded { "t" } else { "" })
    }

    /// Whether one can be an upgrade of the other.
    pub fn is_same_kind_of_build(&self, other: &Self) -> bool {
        (&self.implementation, self.free_threaded) == (&other.implementation, other.free_threaded)
    }

    /// Sorts CPython by version, then its free-threaded builds, then each other implementation.
    pub fn release_order(&self) -> impl Ord {
        let (release, suffix) =
            self.version.split_at(self.version.find(char::is_alphabetic).unwrap_or(self.version.len()));
        let numbers: Vec<u32> = release.split('.').filter_map(|part| part.parse().ok()).collect();
        (self.implementation != "CPython", &self.implementation, self.free_threaded, numbers, suffix.is_empty(), suffix)
    }

    /// Empty if either report lists no packages.
    pub fn package_changes_to(&self, new: &Self) -> Vec<PackageChange> {
        self.packages.as_ref().zip(new.packages.as_ref()).map(|(old, new)| old.changes_to(new)).unwrap_or_default()
    }

    /// The `environment` of the baseline entries that are written for it, in a run on `all`.
    pub fn name_in_baseline(&self, all: &[Self]) -> Option<String> {
        let name = self.environment.as_deref().unwrap_or(BASE);
        let has_twin = || all.iter().any(|other| other.label != self.label && other.release() == self.release());
        (!CUSTOMARY.contains(&name) || has_twin()).then(|| name.to_owned())
    }

    /// Every `environment` by which a baseline may know it. How much of a path it takes depends on the run.
    pub fn known_as(&self, all: &[Self]) -> Vec<String> {
        let is_shared =
            |name: &String| all.iter().any(|other| other != self && other.environment.as_ref() == Some(name));
        let folders = Path::new(&self.path).ancestors().nth(2).into_iter().flat_map(endings);
        let own = self.environment.clone().unwrap_or_else(|| BASE.to_owned());
        let others: Vec<String> = folders.filter(|name| *name != own && !is_shared(name)).collect();
        [own].into_iter().chain(others).collect()
    }
}
