//! Starts an interpreter once, in the user's directory and environment, to learn what it is.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::interpreter::Interpreter;
use crate::child;
use crate::guest;
use crate::text::shorten;

/// Generous, because a shim on a cold, loaded machine is slow.
const TIMEOUT: Duration = Duration::from_secs(20);
const KEPT_OUTPUT: u64 = 1 << 20;
/// In characters. Python's account of a failed start takes about a thousand.
const MAX_COMPLAINT_LENGTH: usize = 8000;

/// Describes the Python that `command` starts, through any shim. Blocks.
pub fn probe(command: &Path) -> Result<Interpreter> {
    let cannot = |command: &Path| format!("cannot use the Python `{}`", command.display());
    // `-E` because scripts get none of the user's variables.
    let python = describe(Command::new(command).arg("-E")).with_context(|| cannot(command))?;
    if python.wrapped.is_none() {
        return Ok(python);
    }
    // Started with no variables, the wrapper shows exactly which ones it sets.
    let mut wrapper = Command::new(&python.path);
    let needed = ["PATH", "LD_LIBRARY_PATH"].into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
    let mut python = describe(wrapper.env_clear().envs(needed)).with_context(|| cannot(&python.path))?;
    if let Some(wrapped) = &mut python.wrapped {
        wrapped.environment.retain(|name, _| name != "PATH" && name != "LD_LIBRARY_PATH");
    }
    Ok(python)
}

fn describe(python: &mut Command) -> Result<Interpreter> {
    // Files, not pipes: nothing drains a pipe during the wait.
    let capture = || tempfile::tempfile().context("cannot create a temporary file (check TMPDIR)");
    let (stdout, stderr) = (capture()?, capture()?);
    let program = [guest::source("probe.prelude"), &guest::call("probe.describe.main", &[])].concat();
    python.args(["-s", "-B", "-c", &program]).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let status = child::finish(python, TIMEOUT)?;
    ensure!(
        status.success(),
        "{}",
        complaint(status, &[read_end(stderr)?.trim(), read_end(stdout)?.trim()].join("\n"))
    );
    let answer = read_end(stdout)?;
    let reply = guest::replies(answer.as_bytes()).last().context("it does not answer as a Python does")?;
    let mut python: Interpreter = reply.context("cannot read its description")?;
    ensure!(python.path.is_absolute(), "it does not know where its executable is");
    python.label = python.release();
    Ok(python)
}

/// How a Python that failed came to its end, and all that it said. The cause is seldom on the last line.
pub fn complaint(ending: impl std::fmt::Display, said: &str) -> String {
    let said = shorten(said.trim(), MAX_COMPLAINT_LENGTH);
    match said.lines().count() {
        0 => format!("it ended with {ending}, and said nothing"),
        1 => said.into_owned(),
        _ => said.lines().fold(format!("it ended with {ending}, and said:"), |text, line| text + "\n  | " + line),
    }
}

fn read_end(mut file: File) -> Result<String> {
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(KEPT_OUTPUT)))?;
    let mut bytes = Vec::new();
    file.take(KEPT_OUTPUT).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
