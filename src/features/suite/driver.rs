//! The Python programs that run the user's code inside the sandbox.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::Serialize;

use super::ending::Step;
use crate::case::Script;
use crate::guest::{self, literal};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Framework {
    Pytest,
    Unittest,
    Doctest,
}

impl Framework {
    fn module(self) -> &'static str {
        match self {
            Self::Pytest => "suite.with_pytest",
            Self::Unittest => "suite.with_unittest",
            Self::Doctest => "suite.with_doctest",
        }
    }
}

/// Which tests one process is to run.
#[derive(Debug, Clone, Serialize)]
pub struct TestOrder {
    pub framework: Framework,
    pub root: String,
    /// The files and folders to search, relative to `root`.
    pub paths: Vec<String>,
    /// By file, the tests to run, or an empty set for all of its tests. `None` wants every file.
    pub wanted: Option<BTreeMap<String, BTreeSet<String>>>,
    /// The steps to leave out.
    pub done: Vec<Step>,
    pub only_lists: bool,
    pub is_confined: bool,
}

impl TestOrder {
    pub fn only<'a>(&self, steps: impl IntoIterator<Item = &'a Step>) -> Self {
        let mut wanted = BTreeMap::<String, BTreeSet<String>>::new();
        for Step { file, name } in steps {
            wanted.entry(file.clone()).or_default().insert(name.clone());
        }
        Self { wanted: Some(wanted), ..self.clone() }
    }

    pub fn script(&self) -> Script {
        // Outside the sandbox, `multiprocessing` may import the main script again.
        Script::authored(&format!("if __name__ == '__main__':\n    {}\n", self.call("suite.main", "")))
    }

    /// A line that runs `step` under the tracer named `tracer`, and prints its outcome as a result line.
    /// `always_runs` is false if some Python skips the test or lacks it.
    pub fn traced(&self, step: &Step, always_runs: bool) -> String {
        let (file, name, always_runs) = (literal(&step.file), literal(&step.name), u8::from(always_runs));
        self.only([step]).call("suite.traced", &format!(", {file}, {name}, bool({always_runs}), tracer"))
    }

    /// Calls `main` in the module `entry`.
    fn call(&self, entry: &str, more_arguments: &str) -> String {
        let framework = self.framework.module();
        let prepare = guest::call("suite.import_path.remove_project", &[]);
        let (package, request) = (guest::import(&[framework, entry]), literal(&literal(self)));
        format!("{prepare}; guest = {package}; guest.{entry}.main(guest.{framework}.run, {request}{more_arguments})")
    }
}

/// A script that runs the user's `source`. `home` is the project's root and the script's own path, if it lies there.
pub fn launcher(source: &str, root: Option<&Path>, home: Option<&Path>) -> Script {
    Script::authored(&format!("{}\n", launch("script.run", source, root, home, &[])))
}

/// A statement that runs the user's `source` under the tracer named `tracer`.
pub fn traced_launcher(source: &str, root: Option<&Path>, home: Option<&Path>) -> String {
    launch("script.run_traced", source, root, home, &["tracer"])
}

fn launch(function: &str, source: &str, root: Option<&Path>, home: Option<&Path>, more_arguments: &[&str]) -> String {
    let [root, home] = [root, home].map(|path| literal(path.and_then(Path::to_str).unwrap_or_default()));
    guest::call(function, &[&[&*literal(source), &root, &home], more_arguments].concat())
}
