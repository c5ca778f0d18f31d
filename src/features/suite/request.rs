//! What one process of a test runner is asked to do, and the Python that starts it.

use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;

use super::session::Session;
use super::test_id::Collected;
use crate::case::Script;
use crate::engine::answer_platform;
use crate::guest::{self, literal};

/// A test to trace. traced.py reads it.
#[derive(Clone, Serialize)]
pub struct Wanted {
    /// Names it in the log, and seeds the keys of its events.
    pub id: usize,
    pub test: Collected,
    /// False if one of the Pythons skips the test or lacks it, so that its collection is what differs.
    pub always_runs: bool,
    /// The file, name and first line of the function whose values differ, if the test itself ends alike.
    pub function: Option<(String, String, u32)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Runner {
    Pytest,
    Unittest,
    Doctest,
}

impl fmt::Display for Runner {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(out)
    }
}

/// reporter.py reads it.
#[derive(Debug, Clone, Serialize)]
pub struct Request {
    pub runner: Runner,
    /// The project's folder, unless the process starts in a view of it.
    pub root: Option<String>,
    /// The files, folders and test ids that the user named, relative to the project.
    pub paths: Vec<String>,
    /// The user's arguments for the runner.
    pub words: Vec<String>,
    pub only_doctests: bool,
    /// The files that `--id` and `--shard` select. `None` selects all.
    pub files: Option<BTreeSet<String>>,
    /// The tests that a rerun is for. `None` runs all.
    pub only: Option<Vec<Collected>>,
    /// The tests to leave out, and the classes, files and folders not to collect.
    pub done: Vec<Collected>,
    pub only_lists: bool,
    /// Whether bytecode goes to the sandbox's own cache, and not into the user's folders.
    pub keeps_bytecode: bool,
    /// Present if the values beneath the tests are recorded.
    pub watch: Option<Watch>,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Watch {
    /// How many tests the first run had. That decides how many calls are recorded of each.
    suite_size: Option<usize>,
    /// Whether the text of every value is wanted, and not only its digest.
    in_full: bool,
    /// Whether the tests' own calls get a far larger budget.
    pub is_deep: bool,
}

impl Watch {
    /// Records the same calls as `first` did.
    pub fn again(first: &Session) -> Self {
        Self { suite_size: Some(first.tests.len()), in_full: true, is_deep: false }
    }
}

impl Request {
    pub fn script(&self) -> Script {
        let entry = if self.watch.is_some() && !self.only_lists { "suite.watched" } else { "suite.main" };
        Script::authored(&format!("{}\n", self.call(entry, "")))
    }

    /// A line that runs the tests under the tracer named `tracer`, and sends its reply.
    pub fn traced(&self, wanted: &[Wanted]) -> String {
        self.call("suite.traced", &format!(", {}, tracer", literal(&literal(wanted))))
    }

    /// Calls `main` in the module `entry`.
    fn call(&self, entry: &str, more_arguments: &str) -> String {
        let runner = format!("suite.with_{}", self.runner);
        let prepare = self
            .root
            .as_ref()
            .map(|_| format!("{}; {}; ", guest::call("suite.import_path.remove_project", &[]), answer_platform()));
        let (package, request) = (guest::import(&[&runner, entry]), literal(&literal(self)));
        let start = format!("guest.{entry}.main(guest.{runner}.run, {request}{more_arguments})");
        format!("{}guest = {package}; {start}", prepare.unwrap_or_default())
    }
}
