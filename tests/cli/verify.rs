//! `failmap verify`: verdicts, limits, what is printed, baselines, reports and resuming.

mod baseline;
mod baseline_review;
mod changed_since;
mod citation;
mod console;
mod endings;
pub mod html;
mod limits;
mod memory_layout;
mod replay;
mod reports;
mod resume;
mod verdicts;
mod warm_engine;

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Finish, PYTHON, claimed, failmap, passing, record, script};

const HOSTILE: &str =
    "<script>alert(1)</script> <img src=x> \x1b[2J \0 \u{ffff} ]]> | ``` [a](b) 5%0A\n::error::x ##[error]x";

/// Recorded as `True`; it now gives `value`.
pub fn giving(id: &str, value: &str) -> Value {
    passing(id, &format!("def solve(): return {value}"))
}

/// Recorded as giving the JSON `recorded`; it now gives the Python value `now`.
fn changed(id: &str, recorded: &str, now: &str) -> Value {
    let stdout = claimed(false)["stdout"].as_str().unwrap().replacen("false", recorded, 1);
    record(id, &script(&format!("def solve(): return {now}")), json!({"exit_code": 1, "stdout": stdout}))
}

/// 400 digits, of which one is not 1.
fn long_number(digit: u8) -> String {
    format!("{}{digit}{}", "1".repeat(200), "1".repeat(199))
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

pub fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(path).unwrap()
}

pub fn read_json(path: impl AsRef<Path>) -> Value {
    serde_json::from_str(&read(path)).unwrap()
}

/// What a Python program prints.
fn python_says(program: &str, arguments: &[&Path]) -> String {
    Command::new(&*PYTHON).args(["-c", program]).args(arguments).run().exits(0).out
}
