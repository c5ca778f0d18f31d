//! What the sandbox blocked during a run. The script may have caught the error.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Limit;

/// How many refusals of one process are kept with their times.
pub const MAX_TIMELINE: usize = 50_000;
pub const SHARED_MEMORY: &str = "/dev/shm";
const NAME_SERVER_PORT: u16 = 53;

/// An operation that the sandbox blocked. Its text completes "the sandbox refused to".
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Refusal {
    /// A record's path is as it spelled it. Own code's is absolute, free of links, and never in the view.
    File(FileOperation, PathBuf),
    Call(BlockedCall),
    /// A system call that the sandbox knows only by its number.
    UnknownCall(libc::c_long),
    /// Own code tried to connect or send to a socket that the run did not open.
    Connect(Endpoint),
    /// Own code got a free port in place of this one, which a run beside it holds.
    BusyPort(u16),
}

/// The address of a socket.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Endpoint {
    Internet(SocketAddr),
    Path(PathBuf),
    /// The name of a Unix socket that has no file.
    Abstract(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileOperation {
    Read,
    List,
    Write,
    Run,
    Watch,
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
    OpenUnusualSocket,
    ServeNetwork,
    /// The file is made, but only opening it finds it.
    KeepFileInSharedMemory,
    UseSystemV,
    RaiseLimit,
    /// A limit that no flag sets.
    RaiseFixedLimit,
    OverrideMode,
    LimitLocks,
    /// failmap may not read the caller's memory, so any call of own code may have been refused.
    Unseen,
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
            Self::Watch => "watch",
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
            Self::OpenUnusualSocket => "open an unusual kind of socket",
            Self::ServeNetwork => "bind a link-local or multicast IPv6 address",
            Self::KeepFileInSharedMemory => "keep an ordinary file in /dev/shm",
            Self::UseSystemV => "use System V shared memory, semaphores or queues",
            Self::RaiseLimit => "raise a resource limit",
            Self::RaiseFixedLimit => "raise the limit on core files or processes",
            Self::OverrideMode => "let root use a file that its mode closes",
            Self::Unseen => "do something that this host keeps failmap from seeing",
            Self::LimitLocks => "change the limit on file locks",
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

/// The C library asks these services about users and hosts, and then reads the files in `/etc`.
const NAME_SERVICES: [&str; 6] =
    ["/run/nscd", "/var/run/nscd", "/run/systemd/userdb", "/run/systemd/resolve", "/run/userdb", "/var/lib/sss"];

impl Refusal {
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::File(_, path) | Self::Connect(Endpoint::Path(path)) => Some(path),
            Self::Call(_) | Self::UnknownCall(_) | Self::Connect(_) | Self::BusyPort(_) => None,
        }
    }

    /// Whether libraries often try this file and cope without it. Only an error that names the file can blame it.
    pub fn is_routine(&self) -> bool {
        let Some(path) = self.path() else { return false };
        let text = path.to_string_lossy();
        let is_write = matches!(self, Self::File(FileOperation::Create | FileOperation::Write, _));
        ROUTINE.iter().chain(&NAME_SERVICES).any(|routine| path.starts_with(routine))
            // Compilers such as numba's keep a cache beside a library if they can.
            || is_write && path.iter().any(|part| part == "__pycache__")
            // joblib then uses the temporary folder.
            || text.starts_with("/dev/shm/joblib_")
    }

    /// The `.git` folder, if git was kept from finding it or from refreshing its index. It does without either.
    pub fn repository(&self) -> Option<&Path> {
        let path = match self {
            Self::File(FileOperation::Read, path) if path.ends_with("HEAD") || path.ends_with(".git") => path,
            Self::File(FileOperation::Create, path) if path.ends_with("index.lock") => path,
            _ => return None,
        };
        path.ancestors().find(|folder| folder.ends_with(".git"))
    }

    /// What lets the user's own code do it. The text follows a semicolon.
    pub fn remedy(&self) -> String {
        use {BlockedCall as Call, FileOperation as File};
        match self {
            Self::File(File::Read | File::List | File::Run | File::Watch, path) if !is_about_a_process(path) => {
                let path = self.repository().unwrap_or(path).to_string_lossy();
                format!("--allow-read {} allows it", shlex::try_quote(&path).unwrap_or_else(|_| path.clone()))
            }
            Self::Connect(Endpoint::Internet(to))
                if (to.ip().is_loopback() || to.ip().is_unspecified()) && to.port() != NAME_SERVER_PORT =>
            {
                format!("--allow-port {} allows it", to.port())
            }
            Self::BusyPort(_) => "--jobs 1 runs one Python at a time".to_owned(),
            Self::Call(Call::RaiseLimit) => "raise --memory, --max-disk or --max-descriptors".to_owned(),
            // Only code that is treated as a record is refused these.
            Self::File(File::CreateSharedMemory, _)
            | Self::Call(
                Call::OpenSocket
                | Call::StartProcess
                | Call::ExecuteFromThread
                | Call::LeaveProcessGroup
                | Call::CreateSharedMemory
                | Call::WatchFiles,
            ) => "dropping --isolated allows it".to_owned(),
            Self::File(..) | Self::Call(_) | Self::UnknownCall(_) | Self::Connect(_) => {
                "--no-sandbox allows it".to_owned()
            }
        }
    }
}

/// Such a path is another in each run, so it cannot be allowed beforehand.
fn is_about_a_process(path: &Path) -> bool {
    let folder = path.strip_prefix("/proc").ok().and_then(|rest| rest.iter().next()?.to_str());
    folder.is_some_and(|name| name == "self" || name.parse::<u32>().is_ok())
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::File(operation, path) => write!(out, "{} {}", operation.verb(), path.display()),
            Self::Call(call) => out.write_str(call.phrase()),
            Self::UnknownCall(number) => write!(out, "make system call {number}"),
            Self::Connect(Endpoint::Internet(to)) if to.port() == NAME_SERVER_PORT => {
                write!(out, "ask the name server at {}", to.ip())
            }
            Self::Connect(Endpoint::Internet(to)) => write!(out, "connect to {to}"),
            Self::Connect(Endpoint::Path(path)) => write!(out, "connect to {}", path.display()),
            Self::Connect(Endpoint::Abstract(name)) => write!(out, "connect to @{}", name.escape_debug()),
            Self::BusyPort(port) => write!(out, "share port {port} with the run on another Python"),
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
    /// It sent itself a signal, or set a limit that ends in one. Known only of a watched run.
    pub may_have_signalled_itself: bool,
}
