//! Waits for a program that failmap starts for its own purposes, and ends it on a signal.

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process_group};

use crate::interrupt;

/// How soon a signal is noticed.
const TICK: Duration = Duration::from_millis(100);
/// The command resets the signal for itself. The library must not, in a program that is not its own.
const SIGCHLD_IGNORED: &str = "this program ignores SIGCHLD or reaps every child itself, so exit codes are lost\n\
                               help: set SIGCHLD to SIG_DFL before calling failmap, or run the `failmap` command";

/// Runs `command` to its end, with nothing on its standard input. Blocks.
pub fn finish(command: &mut Command, patience: Duration) -> Result<ExitStatus> {
    ensure!(interrupt::received().is_none(), "the run was interrupted");
    // A shim may hang in a child of its own, which has to be ended too.
    let mut child = command.stdin(Stdio::null()).process_group(0).spawn()?;
    let (group, started, (sender, ended)) = (Pid::from_child(&child), Instant::now(), mpsc::channel());
    // A thread waits, because a timed wait would need a SIGCHLD handler in a process that may not be ours.
    std::thread::Builder::new().spawn(move || sender.send(child.wait()))?;
    while started.elapsed() < patience && interrupt::received().is_none() {
        if let Ok(status) = ended.recv_timeout(TICK) {
            let is_discarded = status.as_ref().is_err_and(|error| Errno::from_io_error(error) == Some(Errno::CHILD));
            ensure!(!is_discarded, SIGCHLD_IGNORED);
            return Ok(status?);
        }
    }
    let _ = kill_process_group(group, Signal::KILL);
    let _ = ended.recv();
    ensure!(interrupt::received().is_none(), "the run was interrupted");
    bail!("it did not finish within {} seconds", patience.as_secs())
}
