//! Starts an interpreter once, in the user's directory and environment, to learn what it is.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process_group};
use wait_timeout::ChildExt;

use super::Interpreter;
use crate::interrupt;

const PROBE: &str = include_str!("probe.py");
/// Generous, because a shim on a cold, loaded machine is slow.
const PATIENCE: Duration = Duration::from_secs(20);
/// How soon a signal is noticed.
const TICK: Duration = Duration::from_millis(100);
const KEPT_OUTPUT: u64 = 1 << 20;

/// Describes the Python that `command` starts, through any shim. Blocks.
pub fn probe(command: &Path) -> Result<Interpreter> {
    describe(command).with_context(|| format!("cannot use the Python `{}`", command.display()))
}

fn describe(command: &Path) -> Result<Interpreter> {
    ensure!(interrupt::received().is_none(), "the run was interrupted");
    // Files, not pipes: nothing drains a pipe during the wait.
    let capture = || tempfile::tempfile().context("cannot create a temporary file (check TMPDIR)");
    let (stdout, stderr) = (capture()?, capture()?);
    let mut child = Command::new(command)
        .args(["-E", "-s", "-B", "-c", PROBE])
        .stdin(Stdio::null())
        .stdout(stdout.try_clone()?)
        .stderr(stderr.try_clone()?)
        // A shim may hang in a child of its own, which has to be ended too.
        .process_group(0)
        .spawn()?;
    let started = Instant::now();
    let status = loop {
        if let Some(status) = child.wait_timeout(TICK)? {
            break status;
        }
        if started.elapsed() > PATIENCE || interrupt::received().is_some() {
            kill_process_group(Pid::from_child(&child), Signal::KILL)?;
            child.wait()?;
            bail!("it did not answer within {} seconds", PATIENCE.as_secs());
        }
    };
    if !status.success() {
        let complaint = read_end(stderr)?;
        bail!("{}", complaint.lines().next_back().map_or_else(|| format!("it ended with {status}"), str::to_owned));
    }
    let answer = read_end(stdout)?;
    let mut python: Interpreter = answer
        .lines()
        .rev()
        .find_map(|line| serde_json::from_str(line).ok())
        .context("it does not answer as a Python does")?;
    ensure!(python.path.is_absolute(), "it does not know where its executable is");
    let family = if python.is_cpython() { String::new() } else { python.implementation.to_lowercase() };
    python.label = format!("{family}{}", python.version);
    Ok(python)
}

fn read_end(mut file: File) -> Result<String> {
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(KEPT_OUTPUT)))?;
    let mut bytes = Vec::new();
    file.take(KEPT_OUTPUT).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).trim().to_owned())
}
