//! A home folder with only the Pythons and installers that a test puts there.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Finish, PYTHON, Run, failmap, passing, python, save};

/// Starts with `cases.jsonl`, which holds one case recorded on 3.12.14.
pub struct Machine(TempDir);

impl Machine {
    pub fn new() -> Self {
        let machine = Self(tempfile::tempdir().unwrap());
        machine.record_on(&["3.12.14"]);
        machine
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn record_on(&self, versions: &[&str]) {
        self.record(&versions.iter().map(|version| (*version, "def solve(): return True")).collect::<Vec<_>>());
    }

    /// Replaces the cases. Each has the version that recorded it, which is also its id, and its `solve`.
    pub fn record(&self, cases: &[(&str, &str)]) {
        let record = |&(version, body): &(&str, &str)| {
            let mut record = passing(version, body);
            record["provenance"] = json!({"python": version});
            record
        };
        save(&self.0, "cases.jsonl", &cases.iter().map(record).collect::<Vec<_>>());
    }

    pub fn install(&self, version: &str, prefix: &str) -> Option<()> {
        self.link(python(version)?.ancestors().nth(2)?, prefix);
        Some(())
    }

    /// Makes a virtual environment of [`PYTHON`], and gives its `site-packages`.
    pub fn venv(&self, name: &str) -> PathBuf {
        Command::new(&*PYTHON).args(["-m", "venv", "--without-pip"]).arg(self.path(name)).run().exits(0);
        fs::read_dir(self.path(name).join("lib")).unwrap().next().unwrap().unwrap().path().join("site-packages")
    }

    pub fn link(&self, target: &Path, name: &str) {
        let link = self.path(name);
        fs::create_dir_all(link.parent().unwrap()).unwrap();
        symlink(target, link).unwrap();
    }

    pub fn shell_script(&self, name: &str, body: &str) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, format!("#!/bin/sh\n{body}\n")).unwrap();
        fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
    }

    /// The binary with one subcommand, in this home folder.
    pub fn failmap(&self, subcommand: &str) -> Command {
        let (mut command, home) = (failmap(subcommand), self.0.path());
        command.env_clear().env("HOME", home).env("PATH", home.join("bin")).current_dir(home);
        command
    }

    pub fn command(&self, subcommand: &str, pythons: &[&str]) -> Command {
        let mut command = self.failmap(subcommand);
        command.args(["cases.jsonl", "--format", "json"]).args(pythons.iter().flat_map(|spec| ["--python", spec]));
        command
    }

    /// The labels of the interpreters that ran, but for any that the whole system has, as in /opt/conda.
    pub fn labels(&self, run: &Run) -> Vec<String> {
        let report = run.report();
        let is_ours = |one: &&Value| !one["path"].as_str().unwrap().starts_with("/opt/conda");
        let ours = report["interpreters"].as_array().unwrap().iter().filter(is_ours);
        ours.map(|one| one["label"].as_str().unwrap().to_owned()).collect()
    }
}
