//! Calls of own code on files. Landlock decides most of them, and this finds out beforehand what it will refuse.
//!
//! A call that would fail without the sandbox too is no refusal.

use std::ffi::OsStr;
use std::io::Read;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use landlock::AccessFs;
use rustix::fs::{Access, AtFlags, FileType, Mode, OFlags};
use rustix::io::{Errno, Result};
use rustix::process::{getegid, geteuid};

use super::redirects::Redirects;
use super::request::Request;
use super::terminals::Terminals;
use crate::sandbox::incident::SHARED_MEMORY;
use crate::sandbox::os::access::FileAccess;
use crate::sandbox::os::call::CallPath;
use crate::sandbox::os::layout::Layout;
use crate::sandbox::os::listener::Reply;
use crate::sandbox::os::process_tree::ProcessTree;
use crate::sandbox::os::target::{CopiedPath, Pinned};
use crate::sandbox::{BlockedCall, FileOperation, Refusal};

/// What own code may read in the `/proc` folders of its own processes.
#[rustfmt::skip]
const ABOUT_A_PROCESS: &[&str] = &[
    "auxv", "cgroup", "children", "cmdline", "comm", "cpuset", "environ", "fd", "fdinfo", "gid_map", "io", "limits",
    "loginuid", "maps", "mountinfo", "mounts", "oom_score", "oom_score_adj", "schedstat", "smaps", "smaps_rollup",
    "stat", "statm", "status", "task", "uid_map",
];
/// The kernel reads no more of a script's first line.
const SHEBANG_BYTES: u64 = 256;

pub struct Files {
    pub access: Arc<FileAccess>,
    pub layout: Arc<Layout>,
    pub tree: ProcessTree,
    pub redirects: Redirects,
    pub terminals: Terminals,
}

impl Files {
    pub fn open(&mut self, request: &mut Request, place: CallPath, flags: OFlags, mode: Mode) -> Result<Reply> {
        if flags.contains(OFlags::PATH) {
            return Ok(Reply::Continue);
        }
        let is_exclusive = flags.contains(OFlags::CREATE | OFlags::EXCL);
        let target = request.caller.target(place.following(!flags.contains(OFlags::NOFOLLOW) && !is_exclusive))?;
        if let Some(reply) = self.redirects.open(&target.spelled, flags, mode) {
            if is_ordinary_file_in_shared_memory(&target.spelled, flags) {
                request.refusal = Some(Refusal::Call(BlockedCall::KeepFileInSharedMemory));
            }
            return Ok(reply);
        }
        let file = match target.find() {
            Err(Errno::NOENT) if flags.contains(OFlags::CREATE) => {
                request.refusal = self.refusal_to_create(&target);
                return Ok(Reply::Continue);
            }
            found => found?,
        };
        let writes = flags.intersects(OFlags::WRONLY | OFlags::RDWR | OFlags::TRUNC);
        if is_exclusive {
            return Ok(Reply::Continue);
        }
        request.refusal = refusal_of_privilege(&file, writes);
        if self.layout.is_writable(&file.location) {
            return Ok(Reply::Continue);
        }
        let (right, operation) = match (file_type(&file)?, writes) {
            (FileType::Directory, true) if flags.contains(OFlags::TMPFILE) => {
                (AccessFs::MakeReg, FileOperation::Create)
            }
            (FileType::Directory, false) => (AccessFs::ReadDir, FileOperation::List),
            (FileType::Directory | FileType::Symlink | FileType::Socket, _) => return Ok(Reply::Continue),
            _ if flags.contains(OFlags::DIRECTORY) => return Ok(Reply::Continue),
            (_, true) => (AccessFs::WriteFile, FileOperation::Write),
            (_, false) => (AccessFs::ReadFile, FileOperation::Read),
        };
        if self.permits(&file.location, right) {
            return Ok(Reply::Continue);
        }
        if let Some(reply) = self.terminals.open(&file.location, flags) {
            return Ok(reply);
        }
        if file.location == Path::new("/proc") {
            return Ok(Reply::opened(self.list_of_members(), flags));
        }
        if !writes && self.describes_member(&file.location) {
            request.refusal = None;
            let opened = rustix::fs::open(file.path(), OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty());
            return Ok(Reply::opened(opened, flags));
        }
        if is_possible(&file, if writes { Access::WRITE_OK } else { Access::READ_OK }) {
            // The id of a process differs from run to run, where `self` does not.
            let is_about_self = target.spelled.starts_with("/proc/self");
            request.refusal =
                Some(self.refusal(operation, if is_about_self { &target.spelled } else { &file.location }));
        }
        Ok(Reply::Continue)
    }

    /// Creates or removes an entry of a folder.
    pub fn entry(&self, request: &mut Request, place: CallPath, operation: FileOperation) -> Result<Reply> {
        let target = request.caller.target(place)?;
        let redirected = match operation {
            FileOperation::Remove => self.redirects.remove(&target.spelled),
            _ => self.redirects.create_folder(&target.spelled),
        };
        if redirected.is_none() {
            request.refusal = self.refusal_in_folder(&target, operation, Some(operation == FileOperation::Remove));
        }
        Ok(redirected.unwrap_or(Reply::Continue))
    }

    /// Renames or links. `None` leaves the call to the rules that records have too.
    pub fn relocate(&self, request: &Request, from: CallPath, to: CallPath, is_link: bool) -> Result<Option<Reply>> {
        let (from, to) = (request.caller.target(from)?, request.caller.target(to)?);
        let redirect = if is_link { Redirects::link } else { Redirects::rename };
        let is_missing = || !is_link && from.pin_parent().is_ok_and(|(folder, name)| !exists(&folder, name));
        Ok(redirect(&self.redirects, &from.spelled, &to.spelled).or_else(|| is_missing().then_some(Reply::Continue)))
    }

    pub fn execute(&self, request: &mut Request, place: CallPath) -> Result<Reply> {
        let program = request.caller.target(place)?.find()?;
        if file_type(&program)? == FileType::RegularFile && is_possible(&program, Access::EXEC_OK) {
            let programs = [Some(program.location.clone()), interpreter_of(&program)];
            let refused = programs.into_iter().flatten().find(|path| !self.permits(path, AccessFs::Execute));
            request.refusal = refused.map(|path| self.refusal(FileOperation::Run, &path));
        }
        Ok(Reply::Continue)
    }

    /// Watching a folder tells the names in it, and Landlock does not govern that.
    pub fn watch(&self, request: &mut Request, place: CallPath) -> Result<Reply> {
        let file = request.caller.target(place)?.find()?;
        let is_folder = file_type(&file)? == FileType::Directory;
        if self.permits(&file.location, if is_folder { AccessFs::ReadDir } else { AccessFs::ReadFile }) {
            return Ok(Reply::Continue);
        }
        request.refusal = Some(self.refusal(FileOperation::Watch, &file.location));
        Ok(Reply::Finished(Err(Errno::ACCESS)))
    }

    fn permits(&self, location: &Path, right: AccessFs) -> bool {
        // Pipes and files in memory have no place in the file system, and Landlock lets them be.
        let has_no_place = !location.is_absolute() || location.as_os_str().as_bytes().starts_with(b"/memfd:");
        has_no_place || self.layout.permits(location, right) || self.access.permits(location, right)
    }

    /// A folder that stands in for `/proc`. Libraries read every process that they find there to find their children.
    fn list_of_members(&self) -> Result<OwnedFd> {
        let folder = self.layout.redirected.with_file_name("processes");
        let _ = std::fs::remove_dir_all(&folder);
        rustix::fs::mkdir(&folder, Mode::RWXU)?;
        for pid in self.tree.members() {
            rustix::fs::symlink(format!("/proc/{pid}"), folder.join(pid.to_string()))?;
        }
        rustix::fs::open(folder, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())
    }

    /// Whether `location` is a harmless file about one of the run's own processes.
    fn describes_member(&self, location: &Path) -> bool {
        let Some(rest) = location.strip_prefix("/proc").ok().and_then(Path::to_str) else { return false };
        let parts: Vec<&str> = rest.split_terminator('/').collect();
        let is_member = |id: &str| id.parse().is_ok_and(|id| self.tree.has(id));
        match parts[..] {
            [] => false,
            // `/proc/mounts` is a link, which leads failmap to its own folder.
            [id, "mounts"] if id.parse() == Ok(std::process::id()) => true,
            [id] | [id, "task", _] => is_member(id),
            [id, "task", _, name, ..] | [id, name, ..] => is_member(id) && ABOUT_A_PROCESS.contains(&name),
        }
    }

    /// Opening a link that leads nowhere creates the file that it names.
    fn refusal_to_create(&self, target: &CopiedPath) -> Option<Refusal> {
        let (folder, name) = target.pin_parent().ok()?;
        let Ok(link) = std::fs::read_link(folder.location.join(name)) else {
            return self.refusal_in_folder(target, FileOperation::Create, None);
        };
        let file = folder.location.join(link);
        let file = file.parent()?.canonicalize().ok()?.join(file.file_name()?);
        (!self.layout.is_writable(&file)).then(|| self.refusal(FileOperation::Create, &file))
    }

    /// The kernel asks Landlock only if the entry exists, or does not, as `must_exist` says.
    fn refusal_in_folder(
        &self,
        target: &CopiedPath,
        operation: FileOperation,
        must_exist: Option<bool>,
    ) -> Option<Refusal> {
        let (folder, name) = target.pin_parent().ok()?;
        let is_refused = !self.layout.is_writable(&folder.location)
            && must_exist.is_none_or(|wanted| exists(&folder, name) == wanted)
            && is_possible(&folder, Access::WRITE_OK);
        is_refused
            .then(|| self.refusal(operation, &folder.location.join(name)))
            .or_else(|| self.layout.is_writable(&folder.location).then(|| refusal_of_privilege(&folder, true))?)
    }

    fn refusal(&self, operation: FileOperation, location: &Path) -> Refusal {
        Refusal::File(operation, self.layout.original(location))
    }
}

/// Such a file can be opened, but `stat` does not find it. Semaphores and shared memory are never looked for that way.
fn is_ordinary_file_in_shared_memory(path: &Path, flags: OFlags) -> bool {
    let Ok(name) = path.strip_prefix(SHARED_MEMORY) else { return false };
    // `tempfile` opens a file with the flags that the C library uses for those.
    let is_temporary = name.as_os_str().as_bytes().starts_with(b"tmp");
    flags.contains(OFlags::CREATE) && (is_temporary || !flags.intersects(OFlags::EXCL | OFlags::NOFOLLOW))
}

fn file_type(file: &Pinned) -> Result<FileType> {
    Ok(FileType::from_raw_mode(rustix::fs::fstat(&file.handle)?.st_mode))
}

fn exists(folder: &Pinned, name: &OsStr) -> bool {
    rustix::fs::statat(&folder.handle, name, AtFlags::SYMLINK_NOFOLLOW).is_ok()
}

/// Whether the user could do it outside the sandbox.
fn is_possible(file: &Pinned, access: Access) -> bool {
    rustix::fs::access(file.path(), access).is_ok()
}

/// In a shell, root may use a file whatever its mode says. Confined, it may not.
fn refusal_of_privilege(file: &Pinned, writes: bool) -> Option<Refusal> {
    let stat = geteuid().is_root().then(|| rustix::fs::fstat(&file.handle))?.ok()?;
    let wanted = match (stat.st_uid, stat.st_gid == getegid().as_raw()) {
        (0, _) => [Mode::RUSR, Mode::WUSR],
        (_, true) => [Mode::RGRP, Mode::WGRP],
        (_, false) => [Mode::ROTH, Mode::WOTH],
    };
    let is_denied = !Mode::from_raw_mode(stat.st_mode).contains(wanted[usize::from(writes)]);
    is_denied.then_some(Refusal::Call(BlockedCall::OverrideMode))
}

/// The program that a script names after `#!`, which the kernel executes too.
fn interpreter_of(script: &Pinned) -> Option<PathBuf> {
    let mut start = Vec::new();
    std::fs::File::open(script.path()).ok()?.take(SHEBANG_BYTES).read_to_end(&mut start).ok()?;
    let name = start.strip_prefix(b"#!")?.split(u8::is_ascii_whitespace).find(|word| !word.is_empty())?;
    Some(Path::new(OsStr::from_bytes(name))).filter(|path| path.is_absolute())?.canonicalize().ok()
}
