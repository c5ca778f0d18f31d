//! Which system calls go straight to the kernel. Together with Landlock version 1, this list has
//! to hold by itself whatever later versions add.

use std::collections::BTreeMap;

use libc::*;
use seccompiler::{BackendError, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompRule};

use super::filter::{Filter, OWN_GROUP, OWN_PID};
use super::support::Support;
use crate::sandbox::Role;

/// The libc crate leaves this one out for aarch64.
pub const SYS_RENAMEAT: c_long = if cfg!(target_arch = "x86_64") { 264 } else { 38 };

/// Answered in the filter with an error that makes a library use an older call, or do without.
const SUPERSEDED: [(c_long, c_int); 6] = [
    // A filter cannot read the flags of these two, which lie in memory.
    (SYS_clone3, ENOSYS),
    (SYS_openat2, ENOSYS),
    // It could fill a disk between two samples of the scratch folder.
    (SYS_fallocate, EOPNOTSUPP),
    // BLAS places its buffers with these, and a kernel without NUMA gives the same answer.
    (SYS_mbind, ENOSYS),
    (SYS_get_mempolicy, ENOSYS),
    (SYS_set_mempolicy, ENOSYS),
];

/// Starting Python, importing, computing and printing.
#[rustfmt::skip]
const BASIC: &[c_long] = &[
    SYS_read, SYS_readv, SYS_pread64, SYS_write, SYS_writev, SYS_lseek, SYS_close, SYS_dup3, SYS_getdents64,
    SYS_fstat, SYS_newfstatat, SYS_statx, SYS_statfs, SYS_fstatfs, SYS_readlinkat, SYS_faccessat, SYS_faccessat2,
    SYS_getcwd, SYS_brk, SYS_munmap, SYS_mprotect, SYS_madvise, SYS_futex, SYS_membarrier, SYS_rseq,
    SYS_set_robust_list, SYS_set_tid_address, SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn,
    SYS_sigaltstack, SYS_restart_syscall, SYS_clock_gettime, SYS_clock_getres, SYS_clock_nanosleep, SYS_nanosleep,
    SYS_gettimeofday, SYS_pselect6, SYS_ppoll, SYS_sched_yield, SYS_getcpu, SYS_getrandom, SYS_getpid, SYS_gettid,
    SYS_getppid, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid, SYS_getrusage, SYS_uname, SYS_sysinfo,
    SYS_wait4, SYS_exit,
    #[cfg(target_arch = "x86_64")] SYS_access, #[cfg(target_arch = "x86_64")] SYS_arch_prctl,
    #[cfg(target_arch = "x86_64")] SYS_dup2, #[cfg(target_arch = "x86_64")] SYS_lstat,
    #[cfg(target_arch = "x86_64")] SYS_poll, #[cfg(target_arch = "x86_64")] SYS_readlink,
    #[cfg(target_arch = "x86_64")] SYS_select, #[cfg(target_arch = "x86_64")] SYS_stat,
    #[cfg(target_arch = "x86_64")] SYS_time,
];

/// Files already open, timers, and event loops with their socket pair.
#[rustfmt::skip]
const GENERAL: &[c_long] = &[
    SYS_pwrite64, SYS_preadv, SYS_pwritev, SYS_preadv2, SYS_pwritev2, SYS_sendfile, SYS_copy_file_range, SYS_splice,
    SYS_fsync, SYS_fdatasync, SYS_fadvise64, SYS_flock, SYS_close_range, SYS_msync, SYS_chdir,
    SYS_fchdir, SYS_umask, SYS_getgroups, SYS_getresuid, SYS_getresgid, SYS_times, SYS_waitid, SYS_getitimer,
    SYS_setitimer, SYS_timerfd_create, SYS_timerfd_settime, SYS_timerfd_gettime, SYS_rt_sigpending,
    SYS_rt_sigsuspend, SYS_rt_sigtimedwait, SYS_epoll_ctl, SYS_epoll_pwait, SYS_epoll_pwait2, SYS_sendto,
    SYS_sendmsg, SYS_recvfrom, SYS_recvmsg, SYS_shutdown, SYS_getsockname, SYS_getpeername, SYS_getsockopt,
    SYS_setsockopt, SYS_sched_get_priority_min, SYS_sched_get_priority_max,
    #[cfg(target_arch = "x86_64")] SYS_alarm, #[cfg(target_arch = "x86_64")] SYS_epoll_wait,
    #[cfg(target_arch = "x86_64")] SYS_getpgrp, #[cfg(target_arch = "x86_64")] SYS_pause,
    #[cfg(target_arch = "x86_64")] SYS_getrlimit,
];

/// Landlock decides these. They are absent from a watched run, where the supervisor looks first.
#[rustfmt::skip]
const ENTRIES: &[c_long] = &[
    SYS_mkdirat, SYS_mknodat, SYS_unlinkat, SYS_symlinkat,
    #[cfg(target_arch = "x86_64")] SYS_mkdir, #[cfg(target_arch = "x86_64")] SYS_mknod,
    #[cfg(target_arch = "x86_64")] SYS_rmdir, #[cfg(target_arch = "x86_64")] SYS_symlink,
    #[cfg(target_arch = "x86_64")] SYS_unlink,
];

#[rustfmt::skip]
const MOVES: &[c_long] = &[
    SYS_RENAMEAT, SYS_renameat2, SYS_linkat,
    #[cfg(target_arch = "x86_64")] SYS_link, #[cfg(target_arch = "x86_64")] SYS_rename,
];

#[rustfmt::skip]
pub const NEW_DESCRIPTORS: &[c_long] = &[
    SYS_dup, SYS_pipe2, SYS_eventfd2, SYS_epoll_create1, #[cfg(target_arch = "x86_64")] SYS_pipe,
];
/// The requests of `fcntl` that make a descriptor.
pub const DUPLICATING: [c_int; 2] = [F_DUPFD, F_DUPFD_CLOEXEC];

/// Queries whose first argument is a process or thread.
pub const ABOUT_A_TASK: &[c_long] =
    &[SYS_prlimit64, SYS_sched_getaffinity, SYS_sched_getparam, SYS_sched_getscheduler, SYS_getpgid, SYS_getsid];

/// Each open call, and which of its arguments holds the flags.
const OPENS: &[(c_long, u8)] = &[
    (SYS_openat, 2),
    #[cfg(target_arch = "x86_64")]
    (SYS_open, 1),
];

const TCGETS2: c_int = 0x802C_542A_u32 as c_int;
pub const TERMINAL_QUERIES: [c_int; 4] = [TCGETS as c_int, TCGETS2, TIOCGWINSZ as c_int, FIONREAD as c_int];
/// How a template forks: the new process is failmap's child, as the template is.
pub const FORK_FLAGS: c_int = CLONE_PARENT | SIGCHLD;
pub const SOCKET_KIND: c_int = 0xF;
/// A thread shares all of these with its process; the rest of the mask would make a namespace.
pub const THREAD_FLAGS: c_int = CLONE_THREAD | CLONE_VM | CLONE_FILES | CLONE_FS | CLONE_SIGHAND;
pub const THREAD_MASK: c_int = THREAD_FLAGS | NAMESPACES;
#[rustfmt::skip]
pub const NAMESPACES: c_int =
    CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET;

/// `(argument, mask, value)`: the low 32 bits of the argument, masked, equal the value.
pub type ArgumentTest = (u8, c_int, c_int);

pub const fn is(argument: u8, value: c_int) -> ArgumentTest {
    (argument, -1, value)
}

/// The values of `flags & mask` with which a file may be opened, as `(mask, value)`. Landlock
/// checks nothing for the fourth access mode, and no truncation by a reader before version 3.
fn open_modes(support: Support) -> [(c_int, c_int); 3] {
    let reader = if support.covers_truncation() { O_RDWR | O_WRONLY } else { O_RDWR | O_WRONLY | O_TRUNC };
    [(reader, O_RDONLY), (O_RDWR | O_WRONLY, O_WRONLY), (O_RDWR | O_WRONLY, O_RDWR)]
}

/// Whether Landlock governs an open call with these flags.
pub fn is_usual_open(flags: c_int, support: Support) -> bool {
    open_modes(support).iter().any(|(mask, mode)| flags & mask == *mode)
}

/// The allowlist of `role` as a program, with what becomes of every other call.
pub fn filter_for(role: Role, support: Support, exec_key: [u64; 2]) -> anyhow::Result<Filter> {
    let otherwise = match role {
        Role::Template => SeccompAction::KillProcess,
        _ if support.has_listener() => SeccompAction::Trace(0),
        _ => SeccompAction::Errno(EPERM as u32),
    };
    Allowlist::for_role(role, support, exec_key)?.compile(otherwise)
}

#[derive(Default)]
pub struct Allowlist(pub BTreeMap<c_long, Vec<SeccompRule>>);

impl Allowlist {
    pub fn compile(self, otherwise: SeccompAction) -> anyhow::Result<Filter> {
        let errors = SUPERSEDED.map(|(call, errno)| (call, SECCOMP_RET_ERRNO | errno as u32));
        Ok(Filter::compile(self.0, otherwise)?.with_listener_for_tracer().preceded_by(&errors))
    }

    /// What every process needs. `exec_key` is passed in the spare arguments of the one `execve` that starts Python.
    pub fn for_starting(exec_key: [u64; 2]) -> Result<Self, BackendError> {
        let mut list = Self::default();
        list.always(BASIC);
        let key = |argument, half| SeccompCondition::new(argument, SeccompCmpArgLen::Qword, SeccompCmpOp::Eq, half);
        list.0.insert(SYS_execve, vec![SeccompRule::new(vec![key(3, exec_key[0])?, key(4, exec_key[1])?])?]);
        list.one_of(SYS_fcntl, 1, &[F_GETFD, F_SETFD, F_GETFL])?;
        list.one_of(SYS_ioctl, 1, &TERMINAL_QUERIES)?;
        list.one_of(SYS_ioctl, 1, &[FIOCLEX as c_int, FIONCLEX as c_int])?;
        list.one_of(SYS_prctl, 0, &[PR_SET_NAME, PR_GET_NAME, PR_SET_VMA, PR_GET_THP_DISABLE, PR_CAPBSET_READ])?;
        // Setting the limits comes just before it, and cannot wait for the supervisor either.
        list.with_key(SYS_prlimit64, exec_key)?;
        Ok(list)
    }

    fn for_role(role: Role, support: Support, exec_key: [u64; 2]) -> Result<Self, BackendError> {
        let mut list = Self::for_starting(exec_key)?;
        list.about_task(0, role)?;
        if !role.is_watched() {
            list.always(&[SYS_mmap, SYS_mremap, SYS_exit_group]);
            list.one_of(SYS_fcntl, 1, &DUPLICATING)?;
            for &(call, flags) in OPENS {
                for (mask, value) in open_modes(support) {
                    list.when(call, &[(flags, mask, value)])?;
                }
            }
        }
        match role {
            Role::Template => list.add_template_calls()?,
            Role::Script | Role::Watched | Role::Suite => list.add_script_calls(role, support)?,
        }
        Ok(list)
    }

    /// A child's own filter takes these away again.
    fn add_template_calls(&mut self) -> Result<(), BackendError> {
        self.one_of(SYS_clone, 0, &[FORK_FLAGS])?;
        self.always(&[SYS_rt_sigtimedwait]);
        self.one_of(SYS_prctl, 0, &[PR_SET_PDEATHSIG, PR_SET_THP_DISABLE])?;
        self.when(SYS_seccomp, &[is(0, SECCOMP_SET_MODE_FILTER as c_int), is(1, 0)])?;
        // `pthread_getattr_np` asks by thread id, and each child has a new one.
        self.always(&[SYS_sched_getaffinity]);
        // Before 3.11, Python tests its standard streams at start-up by duplicating them.
        self.always(&[SYS_dup]);
        Ok(())
    }

    pub fn add_calls_on_descriptors(&mut self) -> Result<(), BackendError> {
        self.always(GENERAL);
        // Neither `F_SETOWN`, which aims signals, nor leases, which stall other processes.
        self.one_of(SYS_fcntl, 1, &[F_SETFL, F_GETOWN, F_GETPIPE_SZ, F_GETLK, F_SETLK, F_SETLKW])?;
        self.one_of(SYS_fcntl, 1, &[F_OFD_GETLK, F_OFD_SETLK, F_OFD_SETLKW])?;
        self.one_of(SYS_ioctl, 1, &[FIONBIO as c_int])?;
        // A datagram pair could still send to any address.
        self.when(SYS_socketpair, &[is(0, AF_UNIX), (1, SOCKET_KIND, SOCK_STREAM)])
    }

    fn add_script_calls(&mut self, role: Role, support: Support) -> Result<(), BackendError> {
        let own = OWN_PID as c_int;
        self.add_calls_on_descriptors()?;
        self.about_task(own, role)?;
        self.one_of(SYS_sched_setaffinity, 0, &[0, own])?;
        for call in [SYS_getpriority, SYS_setpriority] {
            for who in [0, own] {
                self.when(call, &[is(0, PRIO_PROCESS as c_int), is(1, who)])?;
            }
        }
        if !support.has_listener() {
            self.when(SYS_clone, &[(0, THREAD_MASK, THREAD_FLAGS)])?;
        }
        if role == Role::Script {
            self.one_of(SYS_kill, 0, &[own, 0, OWN_GROUP as c_int])?;
            self.one_of(SYS_tkill, 0, &[own])?;
            self.one_of(SYS_tgkill, 0, &[own])?;
            self.always(&[SYS_ftruncate]);
            // C libraries use `prlimit64`, which a watched run sees.
            #[cfg(target_arch = "x86_64")]
            self.always(&[SYS_setrlimit]);
            self.always(ENTRIES);
            self.always(NEW_DESCRIPTORS);
            if support.covers_moves() || !support.has_listener() {
                self.always(MOVES);
            }
            if support.covers_truncation() {
                self.always(&[SYS_truncate]);
            }
        }
        Ok(())
    }

    /// In a watched run, setting a limit goes by the supervisor.
    fn about_task(&mut self, task: c_int, role: Role) -> Result<(), BackendError> {
        ABOUT_A_TASK.iter().try_for_each(|&call| {
            let only_asks = (role.is_watched() && call == SYS_prlimit64).then_some(is(2, 0));
            self.when(call, &[is(0, task)].into_iter().chain(only_asks).collect::<Vec<_>>())
        })
    }

    /// Allows the call if its last two arguments are the key.
    pub fn with_key(&mut self, call: c_long, key: [u64; 2]) -> Result<(), BackendError> {
        let half = |argument, half| SeccompCondition::new(argument, SeccompCmpArgLen::Qword, SeccompCmpOp::Eq, half);
        self.0.entry(call).or_default().push(SeccompRule::new(vec![half(4, key[0])?, half(5, key[1])?])?);
        Ok(())
    }

    pub fn always(&mut self, calls: &[c_long]) {
        self.0.extend(calls.iter().map(|&call| (call, Vec::new())));
    }

    pub fn one_of(&mut self, call: c_long, argument: u8, values: &[c_int]) -> Result<(), BackendError> {
        values.iter().try_for_each(|&value| self.when(call, &[is(argument, value)]))
    }

    /// Compares all 64 bits of an argument, as a pointer or a length needs.
    pub fn when_whole(
        &mut self,
        call: c_long,
        argument: u8,
        compare: SeccompCmpOp,
        value: u64,
    ) -> Result<(), BackendError> {
        let condition = SeccompCondition::new(argument, SeccompCmpArgLen::Qword, compare, value)?;
        self.0.entry(call).or_default().push(SeccompRule::new(vec![condition])?);
        Ok(())
    }

    pub fn when(&mut self, call: c_long, tests: &[ArgumentTest]) -> Result<(), BackendError> {
        let condition = |&(argument, mask, value): &ArgumentTest| {
            let compare = SeccompCmpOp::MaskedEq((mask as u32).into());
            SeccompCondition::new(argument, SeccompCmpArgLen::Dword, compare, (value as u32).into())
        };
        let rule = SeccompRule::new(tests.iter().map(condition).collect::<Result<_, _>>()?)?;
        self.0.entry(call).or_default().push(rule);
        Ok(())
    }
}
