//! A process that a template forked.
//!
//! A template forks with `CLONE_PARENT`, so every process of its family is a child of failmap. Any
//! of them can thus be ended without the others, none is ever orphaned, and an id stays its
//! process's until failmap has waited for it.

use std::io;

use rustix::io::{Errno, retry_on_intr};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};

/// Templates block this signal and sleep until it comes.
pub const WAKE: Signal = Signal::USR1;

/// How one script ended in a worker.
#[derive(Debug, Clone, Copy)]
pub struct WorkerRun {
    /// `None` if a signal ended it.
    pub exit_code: Option<i32>,
    /// Whether the script did something that rewinding does not undo. The worker then never runs again.
    pub must_retire: bool,
}

/// Dropping it kills the process and waits until it is gone.
#[derive(Debug)]
pub struct ForkedProcess {
    pub(super) pid: Pid,
}

impl ForkedProcess {
    /// Fails unless `id` is that of a child of failmap.
    pub fn adopt(id: i32) -> io::Result<Self> {
        let pid = Pid::from_raw(id.max(0)).ok_or_else(|| io::Error::other("the template could not fork"))?;
        has_ended(pid)?;
        Ok(Self { pid })
    }

    pub fn wake(&self) -> io::Result<()> {
        Ok(kill_process(self.pid, WAKE)?)
    }

    pub fn has_ended(&self) -> bool {
        has_ended(self.pid).unwrap_or(true)
    }

    /// Waits for its end. `None` if a signal ended it.
    pub async fn exit_code(&self) -> io::Result<Option<i32>> {
        let pid = self.pid;
        // A thread, because the systems that need `--no-sandbox` tend to lack process descriptors too.
        let wait = move || retry_on_intr(|| waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT));
        Ok(tokio::task::spawn_blocking(move || wait().map(|status| status?.exit_status())).await??)
    }

    pub(super) fn kill(&self) {
        let _ = kill_process(self.pid, Signal::KILL);
    }
}

impl Drop for ForkedProcess {
    fn drop(&mut self) {
        self.kill();
        // A traced process may still have a stop to report.
        while retry_on_intr(|| waitid(WaitId::Pid(self.pid), WaitIdOptions::EXITED))
            .is_ok_and(|status| status.is_some_and(|status| status.trapped()))
        {}
    }
}

pub(super) fn has_ended(pid: Pid) -> io::Result<bool> {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT | WaitIdOptions::NOHANG;
    Ok(waitid(WaitId::Pid(pid), options)?.is_some())
}

/// Waits for what is left of a killed family: those that were forked and not yet adopted.
pub(super) fn reap_group(leader: Pid) {
    while matches!(waitid(WaitId::Pgid(Some(leader)), WaitIdOptions::EXITED), Ok(_) | Err(Errno::INTR)) {}
}
