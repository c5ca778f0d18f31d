//! Calls that aim at a process. They may reach only the run's own.

use libc::*;
use rustix::io::Errno;
use rustix::process::{Pid, getegid, geteuid, getpgid, test_kill_process, test_kill_process_group};

use super::request::Request;
use crate::sandbox::os::listener::Reply;
use crate::sandbox::os::process_tree::{MARKED_LIMIT, ProcessTree};
use crate::sandbox::os::procfs;
use crate::sandbox::{BlockedCall, Refusal};

pub struct Processes {
    pub tree: ProcessTree,
    pub reaper: Pid,
    pub interpreter: Pid,
    /// Whether a member has sent SIGKILL to the interpreter.
    pub has_killed_interpreter: bool,
}

impl Processes {
    /// `None` if the call is of another kind.
    #[allow(non_upper_case_globals, reason = "libc's names")]
    pub fn decide(&mut self, request: &mut Request) -> Option<Reply> {
        let [first, second, third] = [0, 1, 2].map(|index| request.int(index));
        Some(match request.number {
            SYS_kill if first <= 0 => self.signal_group(request, first, second),
            SYS_kill | SYS_tkill | SYS_rt_sigqueueinfo => self.signal(request, first, second),
            SYS_tgkill | SYS_rt_tgsigqueueinfo => self.signal(request, first, third),
            SYS_pidfd_send_signal => self.signal_by_descriptor(request, first, second),
            SYS_setpgid if second == self.reaper.as_raw_pid() => Reply::Finished(Err(Errno::PERM)),
            SYS_setpgid => Reply::Continue,
            SYS_sched_setaffinity | SYS_sched_setparam | SYS_sched_setscheduler | SYS_sched_setattr => {
                self.on_member(request, first, BlockedCall::ChangeProcess)
            }
            SYS_setpriority if first == PRIO_PROCESS as c_int => {
                self.on_member(request, second, BlockedCall::ChangeProcess)
            }
            SYS_prlimit64 if second == MARKED_LIMIT as c_int => request.refuse(Refusal::Call(BlockedCall::LimitLocks)),
            SYS_prlimit64 if self.tree.has(first) => Reply::Continue,
            SYS_setuid => change_ids(request, 1, geteuid().as_raw()),
            SYS_setreuid => change_ids(request, 2, geteuid().as_raw()),
            SYS_setresuid => change_ids(request, 3, geteuid().as_raw()),
            SYS_setgid => change_ids(request, 1, getegid().as_raw()),
            SYS_setregid => change_ids(request, 2, getegid().as_raw()),
            SYS_setresgid => change_ids(request, 3, getegid().as_raw()),
            // These only ask, unless the caller has privileges.
            SYS_setfsuid | SYS_setfsgid => Reply::Continue,
            _ => return None,
        })
    }

    fn on_member(&self, request: &mut Request, task: c_int, call: BlockedCall) -> Reply {
        if task == 0 || self.tree.has(task) {
            return Reply::Continue;
        }
        match Pid::from_raw(task.max(0)).map(test_kill_process) {
            None | Some(Err(Errno::SRCH)) => Reply::Finished(Err(Errno::SRCH)),
            Some(_) => request.refuse(Refusal::Call(call)),
        }
    }

    fn signal(&mut self, request: &mut Request, task: c_int, signal: c_int) -> Reply {
        self.has_killed_interpreter |= signal == SIGKILL && procfs::has_thread(self.interpreter, task);
        self.on_member(request, task, BlockedCall::SignalProcess)
    }

    /// A group never spans sessions, and no member can join the reaper's. So one member vouches for its whole group.
    fn signal_group(&mut self, request: &mut Request, target: c_int, signal: c_int) -> Reply {
        let group = match target {
            0 => getpgid(Pid::from_raw(request.caller.thread as i32)).ok(),
            -1 => return request.refuse(Refusal::Call(BlockedCall::SignalProcess)),
            _ => target.checked_neg().and_then(Pid::from_raw),
        };
        let Some(group) = group else { return Reply::Finished(Err(Errno::SRCH)) };
        let is_in_group = |pid: Pid| getpgid(Some(pid)) == Ok(group);
        if self.tree.members().into_iter().any(is_in_group) {
            self.has_killed_interpreter |= signal == SIGKILL && is_in_group(self.interpreter);
            return Reply::Continue;
        }
        match test_kill_process_group(group) {
            Err(Errno::SRCH) => Reply::Finished(Err(Errno::SRCH)),
            _ => request.refuse(Refusal::Call(BlockedCall::SignalProcess)),
        }
    }

    /// The descriptor could be replaced after the check, so failmap sends the signal.
    fn signal_by_descriptor(&mut self, request: &mut Request, descriptor: c_int, signal: c_int) -> Reply {
        let Some(pid) = procfs::process_behind(request.caller.thread, descriptor) else {
            return Reply::Finished(Err(Errno::SRCH));
        };
        match self.signal(request, pid.as_raw_pid(), signal) {
            // SAFETY: the call takes no pointer, and the id is that of one member.
            Reply::Continue if unsafe { kill(pid.as_raw_pid(), signal) } == 0 => Reply::Finished(Ok(())),
            Reply::Continue => Reply::Finished(Err(Errno::SRCH)),
            refused => refused,
        }
    }
}

/// The kernel decides. Its refusal is the sandbox's doing only for root, whose privileges were dropped.
fn change_ids(request: &mut Request, count: usize, current: u32) -> Reply {
    let changes = request.arguments[..count].iter().any(|&id| ![current, u32::MAX].contains(&(id as u32)));
    if changes && geteuid().is_root() {
        request.refusal = Some(Refusal::Call(BlockedCall::ChangeUser));
    }
    Reply::Continue
}
