//! Which file a path means, however it is spelled and whether or not it exists yet.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

/// As many links as Linux follows in one path.
const MOST_LINKS: u32 = 40;

/// Device and inode.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct FileId(u64, u64);

impl FileId {
    pub fn of(found: &Metadata) -> Self {
        Self(found.dev(), found.ino())
    }

    pub fn at(path: &Path) -> Option<Self> {
        Some(Self::of(&fs::metadata(path).ok()?))
    }

    pub fn behind(descriptor: BorrowedFd<'_>) -> Option<Self> {
        Some(Self::of(&File::from(descriptor.try_clone_to_owned().ok()?).metadata().ok()?))
    }
}

/// The absolute path with no link, `.` or `..` in it. Unlike `canonicalize`, it allows missing parts.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    follow(PathBuf::new(), &std::path::absolute(path)?, &mut 0)
}

fn follow(mut resolved: PathBuf, rest: &Path, links: &mut u32) -> io::Result<PathBuf> {
    for part in rest.components() {
        match part {
            Component::ParentDir => drop(resolved.pop()),
            Component::CurDir => {}
            name => resolved.push(name),
        }
        if let Ok(target) = fs::read_link(&resolved) {
            *links += 1;
            if *links > MOST_LINKS {
                return Err(io::Error::from_raw_os_error(libc::ELOOP));
            }
            resolved.pop();
            resolved = follow(resolved, &target, links)?;
        }
    }
    Ok(resolved)
}
