//! Finds the file that a stopped call names, as the calling thread would, and pins it.

use std::ffi::OsStr;
use std::fs::File;
use std::io::ErrorKind;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Component, Path, PathBuf};

use rustix::fs::{CWD, Mode, OFlags, ResolveFlags};
use rustix::io::{Errno, Result};

use super::call::CallPath;
use super::listener::Ticket;
use super::procfs;

const PIN: OFlags = OFlags::PATH.union(OFlags::CLOEXEC);

/// A file held by descriptor, so that the one that was checked is the one that is changed.
pub struct Pinned {
    pub handle: OwnedFd,
    /// Where the kernel says it is: free of symbolic links.
    pub location: PathBuf,
}

impl Pinned {
    fn new(handle: OwnedFd) -> Result<Self> {
        let location = rustix::fs::readlink(procfs::own_descriptor(&handle), Vec::new()).map_err(|_| Errno::ACCESS)?;
        Ok(Self { handle, location: OsStr::from_bytes(location.as_bytes()).into() })
    }

    /// A path that leads to this very file, even if it is a symbolic link.
    pub fn path(&self) -> String {
        procfs::own_descriptor(&self.handle)
    }
}

/// A [`CallPath`] whose path has been copied out of the script's memory, once.
pub struct CopiedPath {
    caller: Caller,
    place: CallPath,
    pub spelled: PathBuf,
}

/// The thread that made the call.
#[derive(Clone, Copy)]
pub struct Caller {
    pub thread: u32,
    pub ticket: Ticket,
}

impl Caller {
    /// Reads as much of `buffer` as is mapped.
    pub fn read(self, address: u64, buffer: &mut [u8]) -> Result<usize> {
        let ours = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
        let theirs =
            libc::iovec { iov_base: std::ptr::without_provenance_mut(address as usize), iov_len: buffer.len() };
        // SAFETY: the kernel writes only to `buffer`.
        let read = unsafe { libc::process_vm_readv(self.thread as i32, &ours, 1, &theirs, 1, 0) };
        if let Ok(read) = usize::try_from(read) {
            return self.still_waiting(read);
        }
        // Some containers refuse that call, and this slower way then remains.
        let memory = self.still_waiting(self.memory().map_err(|_| Errno::PERM)?)?;
        memory.read_at(buffer, address).map_err(|_| Errno::FAULT)
    }

    pub fn read_exactly(self, address: u64, length: usize) -> Result<Vec<u8>> {
        let mut buffer = vec![0; length];
        if length == 0 || self.read(address, &mut buffer)? == length { Ok(buffer) } else { Err(Errno::FAULT) }
    }

    /// For a path that has been copied already, and starts from the working directory if it is relative.
    pub fn named(self, path: &Path) -> CopiedPath {
        CopiedPath { caller: self, place: CallPath::named(0), spelled: path.to_owned() }
    }

    /// Yama's `ptrace_scope` 2 and 3 close a process's memory even to its parent.
    pub fn has_closed_memory(self) -> bool {
        self.memory().is_err_and(|error| error.kind() == ErrorKind::PermissionDenied)
    }

    fn memory(self) -> std::io::Result<File> {
        File::open(format!("/proc/{}/mem", self.thread))
    }

    /// A thread that has ended leaves its id to another, so what was opened by that id counts only if the call still waits.
    pub fn still_waiting<Opened>(self, opened: Opened) -> Result<Opened> {
        if self.ticket.is_waiting() { Ok(opened) } else { Err(Errno::SRCH) }
    }

    pub fn target(self, place: CallPath) -> Result<CopiedPath> {
        let mut buffer = [0; libc::PATH_MAX as usize];
        let mut length = 0;
        if place.path != 0 {
            let read = self.read(place.path, &mut buffer)?;
            length = memchr::memchr(0, &buffer[..read]).ok_or(Errno::NAMETOOLONG)?;
            if length == 0 && !place.allow_empty {
                return Err(Errno::NOENT);
            }
        }
        Ok(CopiedPath { caller: self, place, spelled: OsStr::from_bytes(&buffer[..length]).into() })
    }

    fn descriptor(self, number: i32) -> Result<OwnedFd> {
        let link = if number == libc::AT_FDCWD { "cwd".to_owned() } else { format!("fd/{number}") };
        let opened = rustix::fs::open(format!("/proc/{}/{link}", self.thread), PIN, Mode::empty());
        self.still_waiting(opened.map_err(|_| Errno::BADF)?)
    }
}

impl CopiedPath {
    pub fn pin(&self) -> Result<Pinned> {
        // The C library changes a file that it holds open through this path.
        let held = self.spelled.to_str().and_then(|path| path.strip_prefix("/proc/self/fd/")?.parse::<u16>().ok());
        match held {
            Some(number) if self.place.follow => Pinned::new(self.caller.descriptor(number.into())?),
            _ => self.resolve(&self.spelled, if self.place.follow { OFlags::empty() } else { OFlags::NOFOLLOW }),
        }
    }

    /// Like [`Self::pin`], but it follows the links of `/proc` as the caller would, and is quick for most paths.
    pub fn find(&self) -> Result<Pinned> {
        let flags = if self.place.follow { PIN } else { PIN | OFlags::NOFOLLOW };
        if let Some(path) = self.in_proc() {
            return Pinned::new(rustix::fs::open(path, flags, Mode::empty())?);
        }
        if self.spelled.is_absolute() && !self.spelled.components().any(|part| part == Component::ParentDir) {
            // A path without links is its own location, so `/proc` need not be asked.
            match rustix::fs::openat2(CWD, &self.spelled, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
                Ok(handle) => return Ok(Pinned { handle, location: self.spelled.components().collect() }),
                Err(Errno::LOOP) => {}
                Err(errno) => return Err(errno),
            }
        }
        self.pin()
    }

    /// The path by which failmap reaches what the caller names in `/proc`.
    fn in_proc(&self) -> Option<String> {
        let path = self.spelled.to_str().filter(|path| path.starts_with("/proc/") || path.starts_with("/dev/"))?;
        let thread = self.caller.thread;
        let parts: Vec<&str> = path.split('/').skip(1).collect();
        let (start, rest) = match &parts[..] {
            ["proc", "self", rest @ ..] => (format!("/proc/{}", procfs::process_of(thread)?), rest),
            ["proc", "thread-self", rest @ ..] => (format!("/proc/{thread}/task/{thread}"), rest),
            ["proc", rest @ ..] => ("/proc".to_owned(), rest),
            ["dev", "fd", rest @ ..] => (format!("/proc/{thread}/fd"), rest),
            ["dev", name] => {
                let number = ["stdin", "stdout", "stderr"].iter().position(|stream| stream == name)?;
                return Some(format!("/proc/{thread}/fd/{number}"));
            }
            _ => return None,
        };
        Some([&[&*start], rest].concat().join("/"))
    }

    /// The directory that holds the entry, and the entry's name with any trailing slashes.
    pub fn pin_parent(&self) -> Result<(Pinned, &OsStr)> {
        let path = self.spelled.as_os_str().as_bytes();
        let end = path.iter().rposition(|&byte| byte != b'/').ok_or(Errno::BUSY)?;
        let (parent, name) = path.split_at(memchr::memrchr(b'/', &path[..end]).map_or(0, |slash| slash + 1));
        Ok((self.resolve(Path::new(OsStr::from_bytes(parent)), OFlags::DIRECTORY)?, OsStr::from_bytes(name)))
    }

    fn resolve(&self, path: &Path, flags: OFlags) -> Result<Pinned> {
        let start = self.caller.descriptor(if path.is_absolute() { libc::AT_FDCWD } else { self.place.directory })?;
        if path.as_os_str().is_empty() {
            return Pinned::new(start);
        }
        // Links such as `/proc/self/cwd` would lead to failmap's files, not the script's.
        Pinned::new(rustix::fs::openat2(start, path, PIN | flags, Mode::empty(), ResolveFlags::NO_MAGICLINKS)?)
    }
}
