//! Gating a pipeline: what is printed, baselines, reports, shards and resuming.

mod baseline;
mod citation;
mod console;
mod html;
mod merge;
mod recipes;
mod reports;
mod resume;

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Finish, PYTHON, failmap, passing};

const HOSTILE: &str =
    "<script>alert(1)</script> <img src=x> \x1b[2J \0 \u{ffff} ]]> | ``` [a](b) 5%0A\n::error::x ##[error]x";

/// Recorded as `True`; it now gives `value`.
fn giving(id: &str, value: &str) -> Value {
    passing(id, &format!("def solve(): return {value}"))
}

/// A finding with markup and commands in every text that a record controls.
fn hostile(id: &str) -> Value {
    let mut record = giving(&format!("{id} {HOSTILE}"), &json!(HOSTILE).to_string());
    for field in ["title", "category", "contract"] {
        record[field] = json!(HOSTILE);
    }
    record
}

/// `failmap verify PATH` with the output for people.
fn verify_for_people(path: &Path) -> Command {
    let mut command = failmap("verify");
    command.arg(path).arg("--python").arg(&*PYTHON);
    command
}

fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(path).unwrap()
}

fn read_json(path: impl AsRef<Path>) -> Value {
    serde_json::from_str(&read(path)).unwrap()
}

/// What a Python program prints.
fn python_says(program: &str, arguments: &[&Path]) -> String {
    Command::new(&*PYTHON).args(["-c", program]).args(arguments).run().exits(0).out
}
