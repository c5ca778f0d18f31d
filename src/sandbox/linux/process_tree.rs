//! All the processes of one run of own code: how they are told from others, and how they end.
//!
//! The interpreter's parent is the *reaper*, a fork of failmap that is not confined. It adopts every orphan, and kills
//! what is left once the interpreter or failmap has ended. It then ends as the interpreter did.
//!
//! A process can leave its group, its session and its parent. So the members carry a mark that they inherit and
//! cannot change: a random hard limit on file locks, which Linux has ignored since 2.4.25.

use std::collections::HashSet;
use std::io;
use std::mem::MaybeUninit;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::ptr::{null, null_mut};
use std::time::Duration;

use rustix::fs::{Mode, OFlags, RawDir};
use rustix::io::Errno;
use rustix::process::{
    DumpableBehavior, Pid, Resource, Rlimit, Signal, WaitOptions, WaitStatus, getpid, getppid, getrlimit, kill_process,
    kill_process_group, set_child_subreaper, set_dumpable_behavior, set_parent_process_death_signal, setpgid,
    setrlimit, wait,
};

use super::random::random;
use crate::sandbox::host::hard_limit;

/// The limit that carries the mark.
pub const MARKED_LIMIT: Resource = Resource::Locks;
/// Below this there are too few marks to tell runs apart.
const MIN_HARD_LIMIT: u64 = 1 << 32;
/// The reaper gives up after so many searches in a row that ended no process. Only an unconfined one can resist.
const MAX_IDLE_SEARCHES: u32 = 1000;
const SEARCH_INTERVAL: Duration = Duration::from_millis(1);

#[derive(Debug, Clone, Copy)]
pub struct ProcessTree {
    mark: u64,
}

impl ProcessTree {
    /// Makes `command` start a reaper, whose child goes on to run the program. It is never `None` on Linux.
    pub fn start_with(command: &mut Command) -> io::Result<Option<Self>> {
        let half = hard_limit(MARKED_LIMIT).min(1 << 62) / 2;
        if half < MIN_HARD_LIMIT {
            return Err(io::Error::other("the hard limit on file locks (`ulimit -Hx`) must be `unlimited`"));
        }
        let tree = Self { mark: half + random()? % half };
        // SAFETY: the closure only makes system calls; it takes no lock and does not allocate.
        unsafe { command.pre_exec(move || tree.fork_from_reaper()) };
        Ok(Some(tree))
    }

    /// Whether the process or thread with this id is a member.
    pub fn has(self, task: i32) -> bool {
        hard_limit_of(task, MARKED_LIMIT) == Some(self.mark)
    }

    pub fn members(self) -> Vec<Pid> {
        let mut members = Vec::new();
        self.for_each_member(|pid| members.push(pid));
        members
    }

    /// Kills every member, also if the reaper itself has been killed.
    pub fn kill(self) {
        let mut killed = HashSet::new();
        loop {
            let before = killed.len();
            self.for_each_member(|pid| {
                let _ = kill_process(pid, Signal::KILL);
                killed.insert(pid);
            });
            if killed.len() == before {
                return;
            }
        }
    }

    /// Does not allocate.
    fn for_each_member(self, mut visit: impl FnMut(Pid)) {
        let Ok(folder) = rustix::fs::open(c"/proc", OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()) else { return };
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut entries = RawDir::new(folder, &mut buffer);
        while let Some(Ok(entry)) = entries.next() {
            let id = entry.file_name().to_str().ok().and_then(|name| name.parse().ok());
            if let Some(pid) = id.filter(|id| self.has(*id)).and_then(Pid::from_raw) {
                visit(pid);
            }
        }
    }

    /// Returns only in the new child.
    fn fork_from_reaper(self) -> io::Result<()> {
        let reaper = getpid();
        mask_signals(libc::SIG_BLOCK);
        set_parent_process_death_signal(Some(Signal::TERM))?;
        set_child_subreaper(Some(reaper))?;
        // SAFETY: this process has one thread, and both sides go on to make only system calls.
        let child = unsafe { libc::fork() };
        if child < 0 {
            return Err(io::Error::last_os_error());
        }
        if let Some(child) = Pid::from_raw(child) {
            self.reap(child);
        }
        set_parent_process_death_signal(Some(Signal::KILL))?;
        if getppid() != Some(reaper) {
            return Err(Errno::SRCH.into());
        }
        // As under a shell, it leads a group and no session. A signal to its group thus misses the reaper.
        setpgid(None, None)?;
        setrlimit(MARKED_LIMIT, Rlimit { current: Some(self.mark), maximum: Some(self.mark) })?;
        mask_signals(libc::SIG_UNBLOCK);
        Ok(())
    }

    fn reap(self, child: Pid) -> ! {
        // A command that kills failmap by name must leave the reaper to clean up.
        let _ = rustix::thread::set_name(c"reaper");
        let _ = set_dumpable_behavior(DumpableBehavior::NotDumpable);
        close_all_descriptors();
        let status = wait_for(child);
        let mut idle_searches = 0;
        while idle_searches < MAX_IDLE_SEARCHES {
            match wait(WaitOptions::NOHANG) {
                Ok(Some(_)) => idle_searches = 0,
                Ok(None) => {
                    self.for_each_member(|pid| _ = kill_process(pid, Signal::KILL));
                    std::thread::sleep(SEARCH_INTERVAL);
                    idle_searches += 1;
                }
                Err(_) => break,
            }
        }
        end_with(status)
    }
}

/// The hard limit of the process or thread with this id. Does not allocate.
pub fn hard_limit_of(task: i32, resource: Resource) -> Option<u64> {
    let mut limit = [0u64; 2];
    // SAFETY: two numbers are the kernel's `rlimit64`, and nothing is set.
    let result = unsafe { libc::syscall(libc::SYS_prlimit64, task, resource as usize, null::<u8>(), &mut limit) };
    (task > 0 && result == 0).then_some(limit[1])
}

/// Reaps orphans until `child` ends. `None` if the run is to be ended before that.
fn wait_for(child: Pid) -> Option<WaitStatus> {
    loop {
        while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
            if pid == child {
                return Some(status);
            }
        }
        // SAFETY: the set is initialised, and no details are asked for.
        match unsafe { libc::sigwaitinfo(&all_signals(), null_mut()) } {
            libc::SIGTERM => return None,
            libc::SIGINT => _ = kill_process_group(child, Signal::INT),
            _ => {}
        }
    }
}

fn end_with(status: Option<WaitStatus>) -> ! {
    let exit_code = status.and_then(WaitStatus::exit_status);
    let signal = status.and_then(WaitStatus::terminating_signal).unwrap_or(libc::SIGKILL);
    // SAFETY: the set is initialised before it is read, and the signal has its default disposition.
    unsafe {
        if exit_code.is_none() {
            let mut only: libc::sigset_t = std::mem::zeroed();
            libc::sigaddset(&mut only, signal);
            libc::kill(libc::getpid(), signal);
            libc::sigprocmask(libc::SIG_UNBLOCK, &only, null_mut());
        }
        libc::_exit(exit_code.unwrap_or(128 + signal))
    }
}

fn all_signals() -> libc::sigset_t {
    // SAFETY: all zeros is a valid set, which the call then fills.
    unsafe {
        let mut all = std::mem::zeroed();
        libc::sigfillset(&mut all);
        all
    }
}

fn mask_signals(how: libc::c_int) {
    // SAFETY: the set is initialised, and the old mask is not asked for.
    unsafe { libc::sigprocmask(how, &all_signals(), null_mut()) };
}

/// The reaper executes nothing, so it would otherwise hold every pipe and file of failmap's.
fn close_all_descriptors() {
    // SAFETY: the reaper uses none of them again, and never returns to the code that owns them.
    unsafe {
        if libc::syscall(libc::SYS_close_range, 0, u32::MAX, 0) != 0 {
            for descriptor in 0..getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX).min(1 << 20) {
                libc::close(descriptor as libc::c_int);
            }
        }
    }
}
