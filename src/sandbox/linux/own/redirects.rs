//! Files that own code names in one place and failmap keeps in another: shared memory, and libraries' bytecode.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use super::bytecode::{self, BytecodeCache, BytecodeFile};
use crate::sandbox::incident::SHARED_MEMORY;
use crate::sandbox::os::layout::Layout;
use crate::sandbox::os::listener::Reply;

/// Each method gives `None` for a path that is not redirected.
pub struct Redirects {
    pub layout: Arc<Layout>,
    pub bytecode: Arc<BytecodeCache>,
}

impl Redirects {
    pub fn open(&self, path: &Path, flags: OFlags, mode: Mode) -> Option<Reply> {
        if let Some(BytecodeFile::Finished(key)) = self.bytecode_at(path) {
            let only_reads = !flags.intersects(OFlags::WRONLY | OFlags::RDWR);
            return self.bytecode.open(&key).ok().filter(|_| only_reads).map(|file| Reply::opened(Ok(file), flags));
        }
        let kept = OFlags::RWMODE | OFlags::CREATE | OFlags::EXCL | OFlags::TRUNC | OFlags::APPEND;
        let ours = (flags & kept) | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        match rustix::fs::open(self.private_file(path)?, ours, mode & Mode::from_raw_mode(0o755)) {
            // The host may have shared memory of that name, and Landlock then refuses it.
            Err(Errno::NOENT) => None,
            opened => Some(Reply::opened(opened, flags)),
        }
    }

    pub fn create_folder(&self, path: &Path) -> Option<Reply> {
        (path.ends_with(bytecode::FOLDER_NAME) && self.is_outside(path)).then_some(Reply::Finished(Ok(())))
    }

    pub fn remove(&self, path: &Path) -> Option<Reply> {
        let removed = rustix::fs::unlink(self.private_file(path)?);
        (removed != Err(Errno::NOENT)).then_some(Reply::Finished(removed))
    }

    pub fn rename(&self, from: &Path, to: &Path) -> Option<Reply> {
        let from = self.private_file(from)?;
        Some(Reply::Finished(match self.bytecode_at(to) {
            Some(BytecodeFile::Finished(key)) => self.bytecode.add(&from, &key),
            _ => rustix::fs::rename(from, self.private_file(to)?),
        }))
    }

    /// The C library gives a new semaphore its name this way.
    pub fn link(&self, from: &Path, to: &Path) -> Option<Reply> {
        Some(Reply::Finished(rustix::fs::link(self.private_file(from)?, self.private_file(to)?)))
    }

    /// Where this process's scratch folder has the file.
    fn private_file(&self, path: &Path) -> Option<PathBuf> {
        if let Some(BytecodeFile::Unfinished(key)) = self.bytecode_at(path) {
            return Some(self.layout.redirected.join(key));
        }
        let is_shared_memory = path.as_os_str().as_bytes().starts_with(SHARED_MEMORY.as_bytes())
            && path.parent() == Some(Path::new(SHARED_MEMORY));
        path.file_name().filter(|_| is_shared_memory).map(|name| self.layout.redirected.join(name))
    }

    fn bytecode_at(&self, path: &Path) -> Option<BytecodeFile> {
        BytecodeFile::at(path).filter(|_| self.is_outside(path))
    }

    /// Bytecode of the project's own files is never shared, since a process may have changed them.
    fn is_outside(&self, path: &Path) -> bool {
        path.is_absolute() && !self.layout.is_writable(path)
    }
}
