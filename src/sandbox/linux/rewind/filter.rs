//! The filter that a worker adds to its template's. It sorts calls by whether rewinding undoes them.

use anyhow::Result;
use libc::*;
use seccompiler::{SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompRule, sock_filter};

use crate::sandbox::os::allowlist::{Allowlist, TERMINAL_QUERIES};
use crate::sandbox::os::filter::{Filter, step};

/// These change nothing of the process but its memory, or make a descriptor, which is looked for
/// after each script. The standard streams are a null device and two pipes, so they have no offset.
#[rustfmt::skip]
const UNDONE: &[c_long] = &[
    SYS_read, SYS_readv, SYS_pread64, SYS_write, SYS_writev, SYS_lseek, SYS_getdents64, SYS_openat, SYS_fstat,
    SYS_newfstatat, SYS_statx, SYS_readlinkat, SYS_faccessat, SYS_faccessat2, SYS_getcwd, SYS_clock_gettime,
    SYS_clock_getres, SYS_clock_nanosleep, SYS_nanosleep, SYS_gettimeofday, SYS_sched_yield, SYS_getrandom,
    SYS_getpid, SYS_gettid, SYS_getppid, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid, SYS_uname,
    #[cfg(target_arch = "x86_64")] SYS_access, #[cfg(target_arch = "x86_64")] SYS_lstat,
    #[cfg(target_arch = "x86_64")] SYS_open, #[cfg(target_arch = "x86_64")] SYS_readlink,
    #[cfg(target_arch = "x86_64")] SYS_stat, #[cfg(target_arch = "x86_64")] SYS_time,
];

/// The kernel's table of descriptors starts with 64 places, and never shrinks. Even an `open` that fails makes a full
/// one grow, so closing a descriptor well short of that already retires the worker.
const FEW_DESCRIPTORS: u64 = 32;
/// Where `seccomp_data` holds the low half of the first argument, on a little-endian processor.
const FIRST_ARGUMENT: u32 = 16;
const LOAD: u32 = BPF_LD | BPF_W | BPF_ABS;
const IF_EQUAL: u32 = BPF_JMP | BPF_JEQ | BPF_K;

/// Any call that is not undone stops the worker for its tracer, which lets the script go on.
pub fn worker_filter() -> Result<Filter> {
    let mut undone = Allowlist::default();
    undone.always(UNDONE);
    undone.one_of(SYS_fcntl, 1, &[F_GETFD, F_GETFL])?;
    undone.one_of(SYS_ioctl, 1, &TERMINAL_QUERIES)?;
    undone.one_of(SYS_futex, 1, &[FUTEX_WAKE | FUTEX_PRIVATE_FLAG])?;
    undone.0.entry(SYS_close).or_default().push(on_own_descriptor(None)?);
    undone.0.entry(SYS_ioctl).or_default().push(on_own_descriptor(Some(FIOCLEX as c_int))?);
    undone.0.entry(SYS_fcntl).or_default().push(on_own_descriptor(Some(F_SETFD))?);
    Ok(Filter::compile(undone.0, SeccompAction::Trace(0))?
        .after(&exit_becomes_a_signal())
        .after(&processor_time_is_fatal(SYS_clock_gettime))
        .after(&processor_time_is_fatal(SYS_clock_nanosleep))
        .preceded_by(&[(SYS_getrusage, SECCOMP_RET_KILL_PROCESS)]))
}

/// A call on a descriptor that the script opened itself, with `request` as its second argument.
fn on_own_descriptor(request: Option<c_int>) -> Result<SeccompRule> {
    let test = |argument, compare, value| SeccompCondition::new(argument, SeccompCmpArgLen::Dword, compare, value);
    let mut tests = vec![test(0, SeccompCmpOp::Gt, 2)?, test(0, SeccompCmpOp::Lt, FEW_DESCRIPTORS)?];
    tests.extend(request.map(|request| test(1, SeccompCmpOp::Eq, request as u64)).transpose()?);
    Ok(SeccompRule::new(tests)?)
}

/// The worker does not exit but gets a SIGSYS, which carries the exit code to the tracer.
fn exit_becomes_a_signal() -> [sock_filter; 6] {
    [
        step(LOAD, 0, 0, 0),
        step(IF_EQUAL, SYS_exit_group as u32, 0, 4),
        step(LOAD, FIRST_ARGUMENT, 0, 0),
        step(BPF_ALU | BPF_AND | BPF_K, 0xFF, 0, 0),
        step(BPF_ALU | BPF_OR | BPF_K, SECCOMP_RET_TRAP, 0, 0),
        step(BPF_RET | BPF_A, 0, 0, 0),
    ]
}

/// A worker's processor time cannot be put back, and would tell a script about earlier ones.
/// A negative clock is that of some process or thread.
fn processor_time_is_fatal(call: c_long) -> [sock_filter; 7] {
    [
        step(LOAD, 0, 0, 0),
        step(IF_EQUAL, call as u32, 0, 5),
        step(LOAD, FIRST_ARGUMENT, 0, 0),
        step(IF_EQUAL, CLOCK_PROCESS_CPUTIME_ID as u32, 2, 0),
        step(IF_EQUAL, CLOCK_THREAD_CPUTIME_ID as u32, 1, 0),
        step(BPF_JMP | BPF_JSET | BPF_K, 1 << 31, 0, 1),
        step(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS, 0, 0),
    ]
}
