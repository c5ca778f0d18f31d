//! `drift` on the user's own scripts, tests and doctests.

mod gating;
mod origins;
mod project;
mod pytest;
mod released;
mod reports;
mod scripts;
mod secrets;
mod unittest;
mod values;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Run, failmap, python};

const OLD: &str = "3.12.14";
const NEW: &str = "3.14.8";

/// A library whose `kind("a.")` is `misc` before Python 3.14, and empty from then on.
const LIBRARY: [(&str, &str); 2] =
    [("src/shop/__init__.py", ""), ("src/shop/files.py", include_str!("../../../fixtures/shop/src/shop/files.py"))];
/// The line of the library at which they part.
const ORIGIN: &str = "src/shop/files.py:12";

/// A folder with the library and `files`.
fn project(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in LIBRARY.iter().chain(files) {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    folder
}

fn old_and_new() -> Option<[PathBuf; 2]> {
    Some([python(OLD)?, python(NEW)?])
}

/// `failmap drift` in `folder`, with `arguments` split at spaces.
fn drift(folder: impl AsRef<Path>, pythons: &[PathBuf], arguments: &str) -> Command {
    let mut command = failmap("drift");
    command.current_dir(folder).args(arguments.split(' '));
    for python in pythons {
        command.arg("--python").arg(python);
    }
    command
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or("null").to_owned()
}

/// Each changed test by its id, as `before -> after`.
fn changed(run: &Run) -> BTreeMap<String, String> {
    let side = |value: &Value| value.as_str().map_or("missing".to_owned(), |json| serde_json::from_str(json).unwrap());
    let differences = run.results().into_iter().flat_map(|result| result["differences"].as_array().unwrap().clone());
    differences
        .map(|one| (text(&one["check"]), format!("{} -> {}", side(&one["recorded"]), side(&one["observed"]))))
        .collect()
}

/// What was not checked, by case and stage, as `verdict/reason: message`.
fn unchecked(run: &Run) -> BTreeMap<String, String> {
    let results = run.results().into_iter().zip(run.verdicts());
    let results = results.filter(|(_, verdict)| verdict != "reproduced" && !verdict.starts_with("drifted"));
    let name = |result: &Value| format!("{} {}", text(&result["id"]), text(&result["stage"]));
    results.map(|(result, verdict)| (name(&result), format!("{verdict}: {}", text(&result["message"])))).collect()
}

/// Each origin as `file:line`.
fn origins(run: &Run) -> Vec<String> {
    let findings = run.report()["drift"].as_array().unwrap().clone();
    let changes = findings.iter().flat_map(|it| [it].into_iter().chain(it["other_changes"].as_array().unwrap()));
    changes.map(|change| format!("{}:{}", text(&change["file"]), change["line"])).collect()
}

/// Asserts that `found` has exactly the expected keys, and that each value holds the expected words.
#[track_caller]
fn assert_tells(found: &BTreeMap<String, String>, expected: &[(&str, &str)]) {
    let tells = |(key, words): &(&str, &str)| found.get(*key).is_some_and(|value| value.contains(words));
    assert!(found.len() == expected.len() && expected.iter().all(tells), "{found:#?}");
}
