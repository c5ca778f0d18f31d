//! The guards that every command goes through: OK is earned, and nothing of the user's is destroyed.

#[cfg(target_os = "linux")]
mod cost;
mod outputs;
mod reuse;
mod runner;
mod signals;

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::{PYTHON, failmap, passing};

/// A command that runs scripts on [`PYTHON`], started in `folder`.
fn failmap_in(folder: impl AsRef<Path>, words: &str) -> Command {
    let (subcommand, rest) = words.split_once(' ').unwrap();
    let mut command = failmap(subcommand);
    command.current_dir(folder).args(rest.split(' '));
    if ["verify", "record", "score"].contains(&subcommand) && !rest.contains("--python") {
        command.arg("--python").arg(&*PYTHON);
    }
    command
}

/// Recorded as `True`; it now gives `value`.
fn giving(id: &str, value: &str) -> Value {
    passing(id, &format!("def solve(): return {value}"))
}

fn with(mut record: Value, field: &str, value: &str) -> Value {
    record[field] = value.into();
    record
}
