//! The Python that starts one of the user's scripts inside the sandbox.

use std::path::Path;

use crate::case::Script;
use crate::guest::{self, literal};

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
