//! A running interpreter, with everything that has to end when it does.

use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, kill_process_group, waitid};
use tokio::process::{Child, ChildStderr, ChildStdout};
use tokio::time::Instant;

use super::deleted::Deleted;
use super::{Incidents, Limit, Limits, Role, Scratch, forked, free_space, os};

/// The kernel has no quota for one folder without privileges, so its size is sampled.
const SAMPLE_INTERVAL: Duration = Duration::from_millis(10);
/// Own code's processes are counted this often, and its far larger folders are measured less often.
const COUNT_INTERVAL: Duration = Duration::from_millis(50);
const WALK_INTERVAL: Duration = Duration::from_millis(250);
/// The wait after measuring them is at least this many times what that took.
const IDLE_FACTOR: u32 = 20;
/// After a write that a full disk cut short, less than this is free.
const SPARE_BYTES: u64 = 64 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ProcessEnd {
    /// The exit code, or minus the signal, as Python's `subprocess` reports it.
    Exited(i64),
    /// It is over a limit, and may still be running.
    Exceeded(Limit),
}

impl From<std::process::ExitStatus> for ProcessEnd {
    fn from(status: std::process::ExitStatus) -> Self {
        Self::Exited(status.code().unwrap_or_else(|| -status.signal().unwrap_or_default()).into())
    }
}

/// Dropping it kills its process group and then removes its scratch folder.
pub struct Process {
    child: Child,
    /// For own code this is the reaper, which ends as the interpreter does.
    pid: Pid,
    tree: Option<os::ProcessTree>,
    role: Role,
    supervisor: Option<os::Supervisor>,
    sampled_limits: Option<Limits>,
    next_sample: Instant,
    next_walk: Instant,
    was_killed: bool,
    pub scratch: Scratch,
}

impl Process {
    pub(super) fn new(
        child: Child,
        tree: Option<os::ProcessTree>,
        scratch: Scratch,
        role: Role,
        handover: Option<os::Handover>,
        sampled_limits: Option<Limits>,
    ) -> Result<Self> {
        let pid = child.id().and_then(|id| Pid::from_raw(id as i32)).context("a new process has no id")?;
        let next_sample = Instant::now() + 2 * SAMPLE_INTERVAL;
        let mut process = Self {
            child,
            pid,
            tree,
            role,
            supervisor: None,
            sampled_limits,
            next_sample,
            next_walk: Instant::now() + WALK_INTERVAL,
            was_killed: false,
            scratch,
        };
        if let Some(handover) = handover {
            process.supervisor = os::Supervisor::take_over(handover, pid).context("cannot supervise the script")?;
        }
        Ok(process)
    }

    pub fn take_output(&mut self) -> Result<(ChildStdout, ChildStderr)> {
        self.child.stdout.take().zip(self.child.stderr.take()).context("the output pipes are already taken")
    }

    /// Tells a template that a request is waiting for it.
    pub fn wake(&self) -> std::io::Result<()> {
        Ok(kill_process(self.pid, forked::WAKE)?)
    }

    /// Sends it SIGINT, as Ctrl-C in a terminal would.
    pub fn interrupt(&self) -> std::io::Result<()> {
        Ok(kill_process_group(self.pid, Signal::INT)?)
    }

    /// Whether it is blocked in a read of the pipe with this inode, if the system tells.
    pub fn awaits_pipe(&self, inode: u64) -> Option<bool> {
        os::awaits_pipe(self.pid, inode)
    }

    /// Kills it and all that it has forked.
    pub fn kill_all(&self) {
        let Some(tree) = self.tree else {
            let _ = kill_process_group(self.pid, Signal::KILL);
            return;
        };
        tree.kill();
        // The reaper has to live until it has waited for them all. Something may have stopped it.
        if self.child.id().is_some() {
            let _ = kill_process(self.pid, Signal::TERM).and_then(|()| kill_process(self.pid, Signal::CONT));
        }
    }

    /// Whether it has ended. This is for a process that nothing waits for.
    pub fn has_ended(&self) -> bool {
        forked::has_ended(self.pid).unwrap_or(true)
    }

    /// Serves the script's system calls until it ends or exceeds a limit. Safe to cancel.
    pub async fn wait(&mut self) -> Result<ProcessEnd> {
        loop {
            let served = async {
                match &mut self.supervisor {
                    Some(supervisor) => supervisor.serve().await,
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                biased;
                status = self.child.wait() => {
                    let ending = status.context("cannot wait for the script")?.into();
                    self.was_killed = ending == ProcessEnd::Exited(-i64::from(libc::SIGKILL));
                    let excess = self.sampled_limits.and_then(|limits| self.scratch.excess(&limits, &[]));
                    return Ok(excess.map_or(ending, ProcessEnd::Exceeded));
                }
                () = tokio::time::sleep_until(self.next_sample), if self.sampled_limits.is_some() => {
                    if let Some(limit) = self.sample() {
                        return Ok(ProcessEnd::Exceeded(limit));
                    }
                }
                limit = served => return Ok(ProcessEnd::Exceeded(limit.context("cannot supervise the script")?)),
            }
        }
    }

    fn sample(&mut self) -> Option<Limit> {
        let (limits, started) = (self.sampled_limits?, Instant::now());
        if let Some(tree) = self.tree {
            return self.sample_tree(tree, &limits);
        }
        let deleted = os::deleted_files(self.pid, self.scratch.root());
        let excess = self.scratch.excess(&limits, &deleted.open).or_else(|| self.hidden_excess(&limits, &deleted));
        // A large tree is walked less often, so that sampling takes a small share of one core.
        self.next_sample = Instant::now() + SAMPLE_INTERVAL.max(4 * started.elapsed());
        // With a supervisor the thread over the limit is never started.
        let unsupervised = self.supervisor.is_none();
        excess.or_else(|| (unsupervised && os::thread_count(self.pid) - 1 > limits.threads).then_some(Limit::Threads))
    }

    fn sample_tree(&mut self, tree: os::ProcessTree, limits: &Limits) -> Option<Limit> {
        let started = Instant::now();
        let members = tree.members();
        self.next_sample = Instant::now() + COUNT_INTERVAL;
        if members.len().saturating_sub(1) as u64 > limits.processes {
            return Some(Limit::Processes);
        }
        if started < self.next_walk {
            return None;
        }
        let deleted: Vec<_> =
            members.into_iter().flat_map(|pid| os::deleted_files(pid, self.scratch.root()).open).collect();
        let excess = self.scratch.excess(limits, &deleted);
        self.next_walk = Instant::now() + WALK_INTERVAL.max(IDLE_FACTOR * started.elapsed());
        excess
    }

    /// A script that hides a file is charged for everything that it has ever written.
    fn hidden_excess(&self, limits: &Limits, deleted: &Deleted) -> Option<Limit> {
        if deleted.hidden > limits.files {
            return Some(Limit::Files);
        }
        let written = || os::bytes_written(self.pid).max(os::bytes_unmapped(self.pid));
        (deleted.hidden > 0 && written() > limits.disk.0).then_some(Limit::Disk)
    }

    /// Fails if the disk could not have held what an ended script wrote, or `at_least` bytes. The
    /// script may have caught the error and cleaned up, so free space alone would not tell.
    pub fn require_free_space(&self, at_least: u64) -> Result<()> {
        let written = self.supervisor.as_ref().map_or(0, os::Supervisor::bytes_written);
        let allowed = self.sampled_limits.map_or(u64::MAX, |limits| limits.disk.0);
        free_space::require(self.scratch.root(), at_least.max(written + SPARE_BYTES).min(allowed))
    }

    /// How long it has been ready to run but kept off the CPU.
    pub fn time_starved(&self) -> Duration {
        let processes = self.tree.map_or_else(|| vec![self.pid], os::ProcessTree::members);
        processes.into_iter().map(os::time_starved).max().unwrap_or_default()
    }

    /// The refusals so far, for [`Role::Suite`].
    pub fn timeline(&self) -> &[(Duration, super::Refusal)] {
        self.supervisor.as_ref().map_or(&[], os::Supervisor::timeline)
    }

    pub fn take_incidents(&mut self) -> Incidents {
        // Without the supervisor, the calls of a process that is still running would fail.
        if let Some(tree) = self.tree {
            tree.kill();
        }
        self.supervisor.take().map(|supervisor| supervisor.into_incidents(self.was_killed)).unwrap_or_default()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Unless a script could start processes, the id of a reaped one may already be another's.
        if self.child.id().is_some() || self.sampled_limits.is_none() || self.tree.is_some() {
            self.kill_all();
        }
        if self.child.id().is_some() {
            // A process that is still dying could refill the folder that is removed next.
            let _ = waitid(WaitId::Pid(self.pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT);
            let _ = self.child.try_wait();
        }
        if self.role == Role::Template {
            forked::reap_group(self.pid);
        }
    }
}
