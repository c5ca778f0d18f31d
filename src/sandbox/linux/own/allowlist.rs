//! Which system calls of own code go straight to the kernel.
//!
//! A call that waits for the supervisor can be interrupted by a signal. A shell does not expect that of `fork`, so
//! processes start freely and are counted afterwards.

use libc::*;
use seccompiler::{BackendError, SeccompAction, SeccompCmpOp};

use crate::sandbox::os::allowlist::{Allowlist, DUPLICATING, NAMESPACES, NEW_DESCRIPTORS, is};
use crate::sandbox::os::filter::Filter;

/// A smaller request for memory is not worth a look from the supervisor.
const LARGE_MAPPING: u64 = 256 << 20;

/// Libraries try these, and do without them on a kernel that lacks them.
const ABSENT: &[c_long] = &[SYS_io_uring_setup, SYS_sendmmsg];

/// These concern only the caller and what it holds, or tell no more than `ps` does.
#[rustfmt::skip]
const HARMLESS: &[c_long] = &[
    SYS_exit_group, SYS_setsid, SYS_getpgid, SYS_getsid, SYS_getpriority, SYS_ioprio_get, SYS_sched_getaffinity,
    SYS_sched_getparam, SYS_sched_getscheduler, SYS_sched_getattr, SYS_sched_rr_get_interval, SYS_pidfd_open,
    SYS_capget, SYS_capset, SYS_personality, SYS_prctl, SYS_landlock_create_ruleset,
    SYS_landlock_add_rule, SYS_landlock_restrict_self, SYS_mremap, SYS_mincore, SYS_mlock, SYS_mlock2, SYS_munlock,
    SYS_mlockall, SYS_munlockall, SYS_pkey_alloc, SYS_pkey_free, SYS_pkey_mprotect, SYS_memfd_create, SYS_ftruncate,
    SYS_sync, SYS_syncfs, SYS_readahead, SYS_tee, SYS_signalfd4, SYS_timer_create, SYS_timer_settime,
    SYS_timer_gettime, SYS_timer_getoverrun, SYS_timer_delete, SYS_inotify_init1, SYS_inotify_rm_watch, SYS_accept,
    SYS_accept4, SYS_recvmmsg,
    #[cfg(target_arch = "x86_64")] SYS_fork, #[cfg(target_arch = "x86_64")] SYS_vfork,
    #[cfg(target_arch = "x86_64")] SYS_epoll_create, #[cfg(target_arch = "x86_64")] SYS_eventfd,
    #[cfg(target_arch = "x86_64")] SYS_inotify_init, #[cfg(target_arch = "x86_64")] SYS_signalfd,
    #[cfg(target_arch = "x86_64")] SYS_sync_file_range,
];

/// Own code can open no terminal but its own. Typing into one (`TIOCSTI`) is left out all the same.
#[rustfmt::skip]
const TERMINAL_REQUESTS: &[Ioctl] = &[
    TCSETS, TCSETSW, TCSETSF, TCSETS2, TCSETSW2, TCSETSF2, TCSBRK, TCSBRKP, TCXONC, TCFLSH, TIOCEXCL, TIOCNXCL,
    TIOCSCTTY, TIOCNOTTY, TIOCGPGRP, TIOCSPGRP, TIOCGSID, TIOCOUTQ, TIOCSWINSZ, TIOCPKT, TIOCMGET, TIOCGPTN, TIOCSPTLCK,
];

#[rustfmt::skip]
const INTERFACE_QUERIES: &[c_ulong] = &[
    SIOCGIFNAME, SIOCGIFCONF, SIOCGIFFLAGS, SIOCGIFADDR, SIOCGIFNETMASK, SIOCGIFMTU, SIOCGIFHWADDR, SIOCGIFINDEX,
];

pub fn filter(exec_key: [u64; 2]) -> anyhow::Result<Filter> {
    let absent: Vec<_> = ABSENT.iter().map(|&call| (call, SECCOMP_RET_ERRNO | ENOSYS as u32)).collect();
    Ok(allowlist(exec_key)?.compile(SeccompAction::Trace(0))?.preceded_by(&absent))
}

fn allowlist(exec_key: [u64; 2]) -> Result<Allowlist, BackendError> {
    let mut list = Allowlist::for_starting(exec_key)?;
    list.add_calls_on_descriptors()?;
    list.always(HARMLESS);
    list.always(NEW_DESCRIPTORS);
    list.one_of(SYS_fcntl, 1, &DUPLICATING)?;
    list.one_of(SYS_fcntl, 1, &[F_SETPIPE_SZ, F_ADD_SEALS, F_GET_SEALS])?;
    let requests = TERMINAL_REQUESTS.iter().map(|&request| request as c_int);
    let queries = INTERFACE_QUERIES.iter().map(|&query| query as c_int);
    list.one_of(SYS_ioctl, 1, &requests.chain(queries).collect::<Vec<_>>())?;

    list.when(SYS_clone, &[(0, NAMESPACES | CLONE_THREAD, 0)])?;
    // With a listener of its own, a process could answer its calls once failmap is gone.
    list.when(SYS_seccomp, &[(1, SECCOMP_FILTER_FLAG_NEW_LISTENER as c_int, 0)])?;
    list.when(SYS_setpgid, &[is(1, 0)])?;
    list.when_whole(SYS_prlimit64, 2, SeccompCmpOp::Eq, 0)?;

    list.when_whole(SYS_mmap, 1, SeccompCmpOp::Lt, LARGE_MAPPING)?;
    list.when(SYS_mmap, &[(2, PROT_WRITE, 0)])?;
    list.when(SYS_mmap, &[(3, MAP_SHARED, MAP_SHARED)])?;

    // The supervisor has to see each call that may carry an address, or change the mark.
    list.0.remove(&SYS_sendmsg);
    list.with_key(SYS_sendmsg, exec_key)?;
    list.0.remove(&SYS_sendto);
    list.when_whole(SYS_sendto, 4, SeccompCmpOp::Eq, 0)?;
    #[cfg(target_arch = "x86_64")]
    {
        list.0.remove(&SYS_setrlimit);
        let marked = crate::sandbox::os::process_tree::MARKED_LIMIT as c_int;
        let others: Vec<c_int> = (0..=RLIMIT_RTTIME as c_int).filter(|&limit| limit != marked).collect();
        list.one_of(SYS_setrlimit, 0, &others)?;
    }
    Ok(list)
}
