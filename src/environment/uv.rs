//! Runs uv, shows its progress, and quotes its failures.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::store::{Lock, Slot};
use crate::child;
use crate::python::{complaint, install};

/// A package may have to be compiled.
const TIMEOUT: Duration = Duration::from_secs(2 * 60 * 60);
const TICK: Duration = Duration::from_millis(200);
/// How the lines start that tell of uv's progress.
const STEPS: [&str; 6] = ["Resolved ", "Downloading ", "Updating ", "Building ", "Installed ", "Bytecode compiled "];
const MAX_QUOTED_LINES: usize = 40;
/// These would turn uv or a build to another project, environment or repository.
const UNSET: [&str; 11] = [
    "VIRTUAL_ENV",
    "UV_PROJECT",
    "UV_WORKING_DIR",
    "UV_PYTHON",
    "UV_SYSTEM_PYTHON",
    "UV_MANAGED_PYTHON",
    "PYTHONPATH",
    "PYTHONPYCACHEPREFIX",
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
];

/// uv, at work on one environment.
pub struct Uv<'a> {
    program: PathBuf,
    pub slot: &'a Slot,
    /// The copy of the project.
    pub folder: PathBuf,
    build_lock: &'a Lock,
}

impl<'a> Uv<'a> {
    pub fn new(slot: &'a Slot, folder: PathBuf, build_lock: &'a Lock) -> Result<Self> {
        let program = install::uv().context(
            "uv is not on PATH\n  help: install it, as with `pipx install uv`, or pass --python an environment",
        )?;
        Ok(Self { program, slot, folder, build_lock })
    }

    pub fn create_environment(&self, base: &Path) -> Result<()> {
        self.run(self.command(&["venv", "--no-project"]).arg("--python").arg(base).arg(self.slot.environment()))
    }

    /// Runs a subcommand on the environment.
    pub fn on_environment(&self, subcommand: &[&str], words: &[impl AsRef<OsStr>]) -> Result<()> {
        self.run(self.command(subcommand).arg("--python").arg(self.slot.python()).args(words))
    }

    /// Writes a file for uv to read, and returns its path from the project's copy.
    pub fn write(&self, name: &str, lines: &[String]) -> Result<String> {
        // uv splits some of its paths at spaces, so this one must not hold the name of any folder.
        let name = format!(".failmap-{name}.txt");
        fs::write(self.folder.join(&name), lines.join("\n") + "\n")?;
        Ok(name)
    }

    fn command(&self, subcommand: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command.args(subcommand).args(["--color", "never"]).current_dir(&self.folder).env("PWD", &self.folder);
        for name in UNSET {
            command.env_remove(name);
        }
        // A confined Python cannot write bytecode, and would compile every import anew in each run.
        command.env("UV_COMPILE_BYTECODE", "1").env("UV_PROJECT_ENVIRONMENT", self.slot.environment());
        command
    }

    fn run(&self, command: &mut Command) -> Result<()> {
        install::keep_folders(command)?;
        let log = self.slot.log();
        command.stderr(File::create(&log)?).stdout(std::process::Stdio::null());
        let (reader, (running, ended)) = (File::open(&log)?, mpsc::channel());
        // With the lock as its input, a uv that outlives a killed failmap still keeps the next run out.
        let input = self.build_lock.share()?;
        let status = std::thread::scope(|scope| {
            // Without this thread only the progress is missing.
            let _ = std::thread::Builder::new().spawn_scoped(scope, move || show_progress(reader, &ended));
            let status = child::finish_with_input(command, input.into(), TIMEOUT);
            drop(running);
            status
        });
        let status = status.context("cannot run uv")?;
        let said = String::from_utf8_lossy(&fs::read(&log)?).into_owned();
        ensure!(status.success(), "uv failed: {}", complaint(status, &self.quote(&said)));
        Ok(())
    }

    /// What uv said of the failure, with the project's own paths in place of the copy's.
    fn quote(&self, said: &str) -> String {
        let said = said.replace(&*self.slot.copy_folder().to_string_lossy(), "");
        let mut lines: Vec<&str> = said.lines().filter(|line| !is_step(line) && !line.trim().is_empty()).collect();
        let gap = format!("... (all of it is in {})", self.slot.log().display());
        if lines.len() > MAX_QUOTED_LINES {
            lines.splice(MAX_QUOTED_LINES / 4..lines.len() - MAX_QUOTED_LINES * 3 / 4, [gap.as_str()]);
        }
        lines.join("\n")
    }
}

fn is_step(line: &str) -> bool {
    STEPS.iter().any(|step| line.trim_start().starts_with(step))
}

/// Follows a file and not a pipe, which a daemon that a build started could hold open for ever.
fn show_progress(log: File, ended: &Receiver<()>) {
    let (mut log, mut line) = (BufReader::new(log), Vec::new());
    loop {
        let is_over = ended.recv_timeout(TICK) != Err(RecvTimeoutError::Timeout);
        while log.read_until(b'\n', &mut line).is_ok() && line.ends_with(b"\n") {
            let text = String::from_utf8_lossy(&line);
            if is_step(&text) {
                install::announce(&format!("  {}", text.split(" @ ").next().unwrap_or_default().trim()));
            }
            line.clear();
        }
        if is_over {
            return;
        }
    }
}
