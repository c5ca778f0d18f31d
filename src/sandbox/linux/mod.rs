//! Confinement on Linux: Landlock, a seccomp allowlist with a supervisor, and resource limits.

mod access;
mod allowlist;
mod call;
mod confinement;
mod filter;
mod forking;
mod layout;
mod listener;
mod own;
mod process_tree;
mod procfs;
mod proxy;
mod random;
mod rewind;
mod supervisor;
mod support;
mod system_files;
mod target;

use std::io;

use rustix::process::{Pid, Signal};

pub use confinement::{Confinement, Handover};
pub use forking::child_setup;
pub use process_tree::ProcessTree;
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
