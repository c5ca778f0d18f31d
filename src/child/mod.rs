//! Runs a program for failmap's own purposes, such as git or an installer, and ends it on a signal.

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod continue_timer;
#[allow(unsafe_code)]
mod session;

use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process_group};
use wait_timeout::ChildExt;

pub use session::start_in_own_session;

use crate::interrupt;

/// How soon a signal is noticed.
const TICK: Duration = Duration::from_millis(100);

/// Runs `command` with nothing on its standard input, and blocks until it ends.
///
/// SIGCHLD must not be ignored, which `runner::runtime` sees to: the timed wait would call `SIG_IGN` as a handler.
pub fn finish(command: &mut Command, timeout: Duration) -> Result<ExitStatus> {
    finish_with_input(command, Stdio::null(), timeout)
}

/// Like [`finish`], with `input` as the standard input.
pub fn finish_with_input(command: &mut Command, input: Stdio, timeout: Duration) -> Result<ExitStatus> {
    ensure!(interrupt::received().is_none(), "the run was interrupted");
    // A shim may hang in a child of its own, which has to be ended too.
    start_in_own_session(command);
    let mut child = command.stdin(input).spawn()?;
    // Ticks are counted instead of the clock, so that time for which failmap was stopped does not count.
    let mut waited = Duration::ZERO;
    while waited < timeout && interrupt::received().is_none() {
        if let Some(status) = child.wait_timeout(TICK)? {
            return Ok(status);
        }
        waited += TICK;
    }
    let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
    let _ = child.wait();
    ensure!(interrupt::received().is_none(), "the run was interrupted");
    bail!("it did not finish within {} seconds", timeout.as_secs())
}
