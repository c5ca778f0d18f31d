//! Keeps the bytecode that Python would write beside libraries, which own code may not change.
//!
//! Some installers write no bytecode, so each process would compile its packages again. `PYTHONPYCACHEPREFIX` would
//! make Python ignore the bytecode that does exist. So the supervisor redirects the calls themselves, to a folder
//! that the processes of one interpreter share and that is removed with the run.

use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, Result};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::sandbox::tree::private_folder;
use crate::temporary::Temporary;

pub const FOLDER_NAME: &str = "__pycache__";
const MAX_BYTES: u64 = 1 << 30;
/// What even the smallest file is charged.
const BLOCK_BYTES: u64 = 4096;

pub struct BytecodeCache {
    folder: Temporary<TempDir>,
    bytes: AtomicU64,
}

/// A file in a `__pycache__` folder, with the name under which failmap keeps it.
pub enum BytecodeFile {
    Finished(String),
    /// Python writes to `name.pyc.NUMBER`, and then renames that.
    Unfinished(String),
}

impl BytecodeFile {
    pub fn at(path: &Path) -> Option<Self> {
        let name = path.file_name().filter(|_| path.parent().is_some_and(|folder| folder.ends_with(FOLDER_NAME)))?;
        let key = || hex::encode(Sha256::digest(path.as_os_str().as_bytes()));
        if name.as_bytes().ends_with(b".pyc") {
            return Some(Self::Finished(key()));
        }
        memchr::memmem::find(name.as_bytes(), b".pyc.").map(|_| Self::Unfinished(key()))
    }
}

impl BytecodeCache {
    pub fn new() -> anyhow::Result<Self> {
        Ok(Self { folder: private_folder()?, bytes: AtomicU64::new(0) })
    }

    pub fn open(&self, key: &str) -> Result<OwnedFd> {
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        rustix::fs::open(self.folder.path().join(key), flags, Mode::empty())
    }

    /// Moves a file that has been written into the cache.
    pub fn add(&self, file: &Path, key: &str) -> Result<()> {
        let bytes = (rustix::fs::lstat(file)?.st_size as u64).max(BLOCK_BYTES);
        if self.bytes.fetch_add(bytes, Ordering::Relaxed) > MAX_BYTES {
            return Err(Errno::ROFS);
        }
        rustix::fs::rename(file, self.folder.path().join(key))
    }
}
