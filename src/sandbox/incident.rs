//! What the sandbox blocked during a run. The script may have caught the error.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Limit;

/// How many refusals of one process are kept with their times.
pub const MAX_TIMELINE: usize = 50_000;

/// An operation that the sandbox blocked. Its text completes "the sandbox refused to".
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Refusal {
    /// The path is spelled as the script spelled it.
    File(FileOperation, PathBuf),
    Call(BlockedCall),
    /// A system call that the sandbox knows only by its number.
    UnknownCall(libc::c_long),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileOperation {
    Read,
    List,
    Write,
    Run,
    Create,
    CreateSharedMemory,
    Remove,
    Move,
    Link,
    Truncate,
    ChangeMode,
    ChangeOwner,
    ChangeTimes,
}

/// A blocked system call that names no file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BlockedCall {
    OpenSocket,
    StartProcess,
    ExecuteFromThread,
    SignalProcess,
    ChangeProcess,
    LimitProcess,
    InspectProcess,
    LeaveProcessGroup,
    ChangeUser,
    ChangeNamespaces,
    CreateSharedMemory,
    UseExtendedAttributes,
    WatchFiles,
    OpenWithUnusualFlags,
    UnusualDescriptorRequest,
}

impl FileOperation {
    /// Whether it changes a file's mode, owner or times. Landlock does not govern these, so the supervisor makes them.
    pub fn changes_metadata(self) -> bool {
        matches!(self, Self::ChangeMode | Self::ChangeOwner | Self::ChangeTimes)
    }

    fn verb(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::List => "list",
            Self::Write => "write to",
            Self::Run => "run",
            Self::Create => "create",
            Self::CreateSharedMemory => "create a semaphore or shared memory in",
            Self::Remove => "remove",
            Self::Move => "move",
            Self::Link => "link to",
            Self::Truncate => "truncate",
            Self::ChangeMode => "change the mode of",
            Self::ChangeOwner => "change the owner of",
            Self::ChangeTimes => "change the times of",
        }
    }
}

impl BlockedCall {
    fn phrase(self) -> &'static str {
        match self {
            Self::OpenSocket => "open a socket",
            Self::StartProcess => "start a process",
            Self::ExecuteFromThread => "run a program from a thread",
            Self::SignalProcess => "signal another process",
            Self::ChangeProcess => "change another process",
            Self::LimitProcess => "inspect or limit another process",
            Self::InspectProcess => "inspect or change another process",
            Self::LeaveProcessGroup => "leave its process group",
            Self::ChangeUser => "change its user or group",
            Self::ChangeNamespaces => "change its root or namespaces",
            Self::CreateSharedMemory => "create shared memory",
            Self::UseExtendedAttributes => "use extended attributes",
            Self::WatchFiles => "watch files",
            Self::OpenWithUnusualFlags => "open a file with unusual flags",
            Self::UnusualDescriptorRequest => "make an unusual request on a descriptor",
        }
    }
}

/// Python, its allocators, readline, BLAS and Ubuntu's crash reporter try to read these, and work without them.
#[rustfmt::skip]
const ROUTINE: [&str; 15] = [
    "/proc/self/stat", "/proc/self/status", "/proc/self/smaps_rollup", "/proc/stat",
    "/proc/sys/vm", "/proc/sys/crypto", "/sys/devices/system/cpu", "/sys/devices/system/node", "/sys/kernel/mm",
    "/etc/inputrc", "/etc/default/apport", "/etc/apport", "/etc/apt", "/usr/share/dpkg", "/var/lib/dpkg",
];

impl Refusal {
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::File(_, path) => Some(path),
            Self::Call(_) | Self::UnknownCall(_) => None,
        }
    }

    /// Whether libraries often try this file and cope without it. Only an error that names the file can blame it.
    pub fn is_routine(&self) -> bool {
        self.path().is_some_and(|path| ROUTINE.iter().any(|routine| path.starts_with(routine)))
    }
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::File(operation, path) => write!(out, "{} {}", operation.verb(), path.display()),
            Self::Call(call) => out.write_str(call.phrase()),
            Self::UnknownCall(number) => write!(out, "make system call {number}"),
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Incidents {
    /// The last few refusals, oldest first, without repeats.
    pub refusals: Vec<Refusal>,
    /// Refusals from before the script began. Python remembers a folder that it could not list.
    pub refusals_at_start: Vec<Refusal>,
    /// For a test runner, every refusal with its time on `CLOCK_MONOTONIC`, up to [`MAX_TIMELINE`].
    pub timeline: Vec<(Duration, Refusal)>,
    pub limits: BTreeSet<Limit>,
    /// A limit that the script tried to set higher than failmap had. Known only of a watched run.
    pub tried_to_raise: Option<Limit>,
    /// Whether a call on the script's own files failed because failmap may not read the script's memory.
    pub supervisor_read_failed: bool,
    /// Whether refused system calls came to failmap at all. If not, `refusals` proves nothing.
    pub supervised: bool,
    /// Neither the script nor failmap sent the SIGKILL that ended it. Known only of a watched run.
    pub killed_from_outside: bool,
}
