//! Undoes what a process inherits, so that the caller's state never reaches a verdict.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::fs::Mode;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::host::{STACK_BYTES, disposition, hard_limit, loses_exit_codes};
use super::limits::{Limits, Size};
use super::os;
use crate::child::start_in_own_session;

/// The limits that could change what a script does, apart from its stack and descriptors.
const RAISED_TO_HARD_LIMIT: [Resource; 6] =
    [Resource::Cpu, Resource::As, Resource::Data, Resource::Fsize, Resource::Nproc, Resource::Memlock];
const LAST_SIGNAL: libc::c_int = 64;

/// Readies failmap itself for having children. Call it before any thread or child is started.
pub fn prepare_own_process() {
    extern "C" fn do_nothing(_: libc::c_int) {}
    // SAFETY: the only handler does nothing.
    unsafe {
        if loses_exit_codes() {
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        }
        // A write past a file-size limit then fails with an error, instead of killing failmap.
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        // A stop that arrives during a fork is queued for the child too. Linux lets SIGCONT cancel that only if
        // SIGCONT has a handler. Otherwise the child would start stopped, and failmap would wait for it forever.
        if matches!(disposition(libc::SIGCONT).sa_sigaction, libc::SIG_DFL | libc::SIG_IGN) {
            libc::signal(libc::SIGCONT, do_nothing as extern "C" fn(libc::c_int) as libc::sighandler_t);
        }
    }
    unblock_signals();
    // Each job holds several descriptors. If the limit stays low, the error comes with their use.
    let _ = set_soft_limit(Resource::Nofile, 1 << 16);
}

/// A child cannot be given more than failmap may have, and a verdict should name what held.
pub fn within_hard_limits(limits: Limits) -> Limits {
    Limits {
        memory: Size(limits.memory.0.min(hard_limit(Resource::As))),
        descriptors: limits.descriptors.min(hard_limit(Resource::Nofile)),
        ..limits
    }
}

pub fn reset_in_child(command: &mut Command) {
    start_in_own_session(command);
    let parent = rustix::process::getpid();
    let reset = move || {
        os::die_with(parent)?;
        rustix::process::umask(Mode::from_raw_mode(0o022));
        set_soft_limit(Resource::Stack, STACK_BYTES)?;
        for resource in RAISED_TO_HARD_LIMIT {
            let maximum = getrlimit(resource).maximum;
            // Some systems refuse their own maximum.
            let _ = setrlimit(resource, Rlimit { current: maximum, maximum });
        }
        for signal in 1..=LAST_SIGNAL {
            // SAFETY: the default disposition has no handler. Numbers that are not signals fail.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
        unblock_signals();
        close_descriptors_on_exec();
        Ok(())
    };
    // SAFETY: the closure only makes system calls; it takes no lock and does not allocate.
    unsafe { command.pre_exec(reset) };
}

fn set_soft_limit(resource: Resource, wanted: u64) -> io::Result<()> {
    let maximum = getrlimit(resource).maximum;
    Ok(setrlimit(resource, Rlimit { current: Some(wanted.min(maximum.unwrap_or(u64::MAX))), maximum })?)
}

fn unblock_signals() {
    // SAFETY: the set is initialised before it is read.
    unsafe {
        let mut none: libc::sigset_t = std::mem::zeroed();
        libc::sigemptyset(&mut none);
        libc::pthread_sigmask(libc::SIG_SETMASK, &none, std::ptr::null_mut());
    }
}

/// Marks rather than closes: `Command` reports a failed start through one of them.
fn close_descriptors_on_exec() {
    if os::close_all_on_exec(3) {
        return;
    }
    for descriptor in 3..getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX).min(1 << 20) {
        // SAFETY: setting a flag on a descriptor that is not open only fails.
        unsafe { libc::fcntl(descriptor as libc::c_int, libc::F_SETFD, libc::FD_CLOEXEC) };
    }
}
