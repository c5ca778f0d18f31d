//! Confinement on Linux: Landlock, a seccomp allowlist with a supervisor, and resource limits.

mod access;
mod allowlist;
mod call;
mod confinement;
mod filter;
mod forking;
mod listener;
mod procfs;
mod proxy;
mod rewind;
mod supervisor;
mod support;
mod target;

use std::ffi::CStr;
use std::io;
use std::os::fd::BorrowedFd;

use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, Signal};

pub use confinement::{Confinement, Handover};
pub use forking::child_setup;
pub use procfs::{awaits_pipe, bytes_unmapped, bytes_written, deleted_files, thread_count, time_starved};
pub use rewind::Worker;
pub use supervisor::Supervisor;
pub use support::Support;

/// Has the kernel kill the calling process when the thread that forked it ends.
pub fn die_with(parent: Pid) -> io::Result<()> {
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
    // The parent may have died before the request.
    if rustix::process::getppid() == Some(parent) { Ok(()) } else { Err(rustix::io::Errno::SRCH.into()) }
}

/// Whether the kernel could mark every descriptor from `first` up in one call.
pub fn close_all_on_exec(first: u32) -> bool {
    // SAFETY: the call takes no pointers and only sets a flag.
    unsafe { libc::syscall(libc::SYS_close_range, first, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) == 0 }
}

/// Gives the owner full access. The directory is pinned first, in case it is swapped for a link.
pub fn unlock_directory(parent: BorrowedFd<'_>, name: &CStr) -> io::Result<()> {
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let pinned = rustix::fs::openat(parent, name, flags, Mode::empty())?;
    Ok(rustix::fs::chmod(procfs::own_descriptor(&pinned), Mode::RWXU)?)
}
