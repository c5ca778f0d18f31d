//! A stopped system call, decoded from its registers into what it would do.

use libc::*;

use super::allowlist::{ABOUT_A_TASK, DUPLICATING, NEW_DESCRIPTORS, SYS_RENAMEAT, THREAD_FLAGS, THREAD_MASK};
use crate::sandbox::{BlockedCall, FileOperation};

/// `fchmodat2`, the newest call that is decoded here. Its number is the same everywhere.
const SYS_FCHMODAT2: c_long = 452;
const FICLONE_REQUEST: u32 = 0x4004_9409;

/// A file, as a call names it.
#[derive(Debug, Clone, Copy)]
pub struct CallPath {
    pub directory: c_int,
    /// The address of a path in the script's memory; 0 for the descriptor itself.
    pub path: u64,
    pub follow: bool,
    pub allow_empty: bool,
}

impl CallPath {
    pub fn at(directory: u64, path: u64, flags: u64) -> Self {
        let has = |flag| flags as c_int & flag != 0;
        Self { directory: directory as c_int, path, follow: !has(AT_SYMLINK_NOFOLLOW), allow_empty: has(AT_EMPTY_PATH) }
    }

    pub fn named(path: u64) -> Self {
        Self::at(AT_FDCWD as u64, path, 0)
    }

    pub fn following(self, follow: bool) -> Self {
        Self { follow, ..self }
    }
}

/// A change that Landlock does not govern, or not in every version.
#[derive(Debug, Clone, Copy)]
pub enum FileChange {
    Mode(u32),
    Owner(u32, u32),
    /// The address of two timespecs; 0 for now.
    Times(u64),
    Length(i64),
}

#[derive(Debug, Clone, Copy)]
pub enum Syscall {
    Open(CallPath, c_int),
    /// Creates or removes a directory entry.
    Entry(CallPath, FileOperation),
    Rename(CallPath, CallPath, u32),
    Link(CallPath, CallPath),
    Change(CallPath, FileChange),
    Execute(CallPath),
    NewThread,
    NewDescriptor,
    /// Asks for this many more bytes of address space.
    Map(u64),
    /// Sets the length of a file that is open.
    Resize(u64),
    /// Sends a signal to the process or thread with this id, or to its own group if 0.
    Signal {
        task: c_int,
        signal: c_int,
    },
    Exit,
    /// Concerns the process or thread with this id. It is blocked unless the id is the script's own.
    OnTask(c_int, BlockedCall),
    /// Sets a resource limit of this process, or of its own if 0, to the two numbers at `address`.
    SetLimit {
        task: c_int,
        resource: u32,
        address: u64,
    },
    /// Copying tries these. They get the answer of a file system without the feature.
    ListAttributes,
    CloneFile,
    Forbidden(BlockedCall),
    Unknown(c_long),
    /// A call that is newer than this list. The C library falls back on an older call only if it seems absent.
    TooNew(c_long),
}

impl Syscall {
    #[allow(non_upper_case_globals, reason = "libc's names")]
    pub fn decode(call: &seccomp_data) -> Self {
        let (number, [a, b, c, d, e, _]) = (c_long::from(call.nr), call.args);
        match number {
            SYS_openat => Self::Open(CallPath::at(a, b, 0), c as c_int),
            SYS_mkdirat | SYS_mknodat => Self::Entry(CallPath::at(a, b, 0), FileOperation::Create),
            SYS_symlinkat => Self::Entry(CallPath::at(b, c, 0), FileOperation::Create),
            SYS_unlinkat => Self::Entry(CallPath::at(a, b, 0), FileOperation::Remove),
            SYS_RENAMEAT => Self::Rename(CallPath::at(a, b, 0), CallPath::at(c, d, 0), 0),
            SYS_renameat2 => Self::Rename(CallPath::at(a, b, 0), CallPath::at(c, d, 0), e as u32),
            SYS_linkat => {
                Self::Link(CallPath::at(a, b, e).following(e as c_int & AT_SYMLINK_FOLLOW != 0), CallPath::at(c, d, 0))
            }
            SYS_fchmod => Self::Change(CallPath::at(a, 0, 0), FileChange::Mode(b as u32)),
            SYS_fchmodat => Self::Change(CallPath::at(a, b, 0), FileChange::Mode(c as u32)),
            SYS_FCHMODAT2 => Self::Change(CallPath::at(a, b, d), FileChange::Mode(c as u32)),
            SYS_fchown => Self::Change(CallPath::at(a, 0, 0), FileChange::Owner(b as u32, c as u32)),
            SYS_fchownat => Self::Change(CallPath::at(a, b, e), FileChange::Owner(c as u32, d as u32)),
            SYS_utimensat => Self::Change(CallPath::at(a, b, d), FileChange::Times(c)),
            SYS_truncate => Self::Change(CallPath::named(a), FileChange::Length(b as i64)),
            SYS_execve => Self::Execute(CallPath::named(a)),
            SYS_clone if a as c_int & THREAD_MASK == THREAD_FLAGS => Self::NewThread,
            SYS_mmap => Self::Map(if d as c_int & MAP_FIXED == 0 { b } else { 0 }),
            SYS_mremap => Self::Map(c.saturating_sub(b)),
            SYS_listxattr | SYS_llistxattr | SYS_flistxattr => Self::ListAttributes,
            SYS_ioctl if b as u32 == FICLONE_REQUEST => Self::CloneFile,
            SYS_ftruncate => Self::Resize((b as i64).max(0) as u64),
            SYS_exit_group => Self::Exit,
            SYS_kill | SYS_tkill => Self::Signal { task: a as c_int, signal: b as c_int },
            SYS_tgkill => Self::Signal { task: a as c_int, signal: c as c_int },
            SYS_sched_setaffinity => Self::OnTask(a as c_int, BlockedCall::ChangeProcess),
            SYS_prlimit64 if c != 0 => Self::SetLimit { task: a as c_int, resource: b as u32, address: c },
            _ if ABOUT_A_TASK.contains(&number) => Self::OnTask(a as c_int, BlockedCall::LimitProcess),
            _ if NEW_DESCRIPTORS.contains(&number) => Self::NewDescriptor,
            SYS_fcntl if DUPLICATING.contains(&(b as c_int)) => Self::NewDescriptor,
            SYS_clone | SYS_execveat => Self::Forbidden(BlockedCall::StartProcess),
            SYS_socket | SYS_socketpair | SYS_connect | SYS_bind | SYS_listen => {
                Self::Forbidden(BlockedCall::OpenSocket)
            }
            SYS_ptrace
            | SYS_process_vm_readv
            | SYS_process_vm_writev
            | SYS_pidfd_open
            | SYS_getpriority
            | SYS_setpriority => Self::Forbidden(BlockedCall::InspectProcess),
            SYS_setxattr..=SYS_fremovexattr => Self::Forbidden(BlockedCall::UseExtendedAttributes),
            SYS_setsid | SYS_setpgid => Self::Forbidden(BlockedCall::LeaveProcessGroup),
            SYS_memfd_create | SYS_shmget => Self::Forbidden(BlockedCall::CreateSharedMemory),
            SYS_setuid | SYS_setgid | SYS_setreuid | SYS_setregid | SYS_setresuid | SYS_setresgid | SYS_setgroups => {
                Self::Forbidden(BlockedCall::ChangeUser)
            }
            SYS_chroot | SYS_mount | SYS_unshare | SYS_setns => Self::Forbidden(BlockedCall::ChangeNamespaces),
            SYS_inotify_init1 => Self::Forbidden(BlockedCall::WatchFiles),
            _ if number > SYS_FCHMODAT2 => Self::TooNew(number),
            SYS_fcntl | SYS_ioctl => Self::Forbidden(BlockedCall::UnusualDescriptorRequest),
            _ => Self::decode_legacy(number, call.args).unwrap_or(Self::Unknown(number)),
        }
    }

    /// The older forms that only x86-64 has.
    #[cfg(target_arch = "x86_64")]
    #[allow(non_upper_case_globals, reason = "libc's names")]
    fn decode_legacy(number: c_long, [a, b, c, ..]: [u64; 6]) -> Option<Self> {
        Some(match number {
            SYS_open => Self::Open(CallPath::named(a), b as c_int),
            SYS_mkdir | SYS_mknod => Self::Entry(CallPath::named(a), FileOperation::Create),
            SYS_symlink => Self::Entry(CallPath::named(b), FileOperation::Create),
            SYS_unlink | SYS_rmdir => Self::Entry(CallPath::named(a), FileOperation::Remove),
            SYS_rename => Self::Rename(CallPath::named(a), CallPath::named(b), 0),
            SYS_link => Self::Link(CallPath::named(a).following(false), CallPath::named(b)),
            SYS_chmod => Self::Change(CallPath::named(a), FileChange::Mode(b as u32)),
            SYS_chown | SYS_lchown => {
                Self::Change(CallPath::named(a).following(number == SYS_chown), FileChange::Owner(b as u32, c as u32))
            }
            SYS_fork | SYS_vfork => Self::Forbidden(BlockedCall::StartProcess),
            _ => return None,
        })
    }

    #[cfg(not(target_arch = "x86_64"))]
    fn decode_legacy(_: c_long, _: [u64; 6]) -> Option<Self> {
        None
    }
}
