//! What the machine imposes on failmap itself, and no flag can lift.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::process::{Resource, getegid, geteuid, getrlimit};

/// The stack that each script is given, if the host allows it.
pub const STACK_BYTES: u64 = 8 << 20;

/// The hard limit that failmap inherited. A script's soft limits are set anew, so only these reach it.
pub(super) fn hard_limit(resource: Resource) -> u64 {
    getrlimit(resource).maximum.unwrap_or(u64::MAX)
}

/// After how many seconds of CPU time the kernel kills a script.
pub fn cpu_seconds() -> Option<u64> {
    getrlimit(Resource::Cpu).maximum
}

/// The size of a script's stack, if it is less than [`STACK_BYTES`].
pub fn short_stack() -> Option<u64> {
    Some(hard_limit(Resource::Stack)).filter(|bytes| *bytes < STACK_BYTES)
}

/// A folder on the way to `path` that root enters only by its privileges, which a script does not have.
pub fn closed_to_scripts(path: &Path) -> Option<&Path> {
    let is_closed = |folder: &&Path| {
        let Ok(found) = folder.metadata() else { return false };
        let is_our_group = found.gid() == getegid().as_raw();
        let may_enter = if found.uid() == 0 {
            0o100
        } else if is_our_group {
            0o010
        } else {
            0o001
        };
        found.mode() & may_enter == 0
    };
    path.ancestors().skip(1).filter(is_closed).last().filter(|_| geteuid().is_root())
}

/// Whether SIGCHLD is ignored, which makes the kernel discard the exit statuses of children.
pub fn loses_exit_codes() -> bool {
    let current = disposition(libc::SIGCHLD);
    current.sa_sigaction == libc::SIG_IGN || current.sa_flags & libc::SA_NOCLDWAIT != 0
}

/// Whether SIGHUP is ignored, as it is under `nohup`.
pub fn ignores_hangup() -> bool {
    disposition(libc::SIGHUP).sa_sigaction == libc::SIG_IGN
}

pub(super) fn disposition(signal: libc::c_int) -> libc::sigaction {
    // SAFETY: a null action only reads the disposition, into a value for which all zeros are valid.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut current);
        current
    }
}
