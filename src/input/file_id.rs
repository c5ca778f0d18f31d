//! What tells one file from another, whatever path or descriptor leads to it.

use std::fs::{self, File, Metadata};
use std::os::fd::BorrowedFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::stdio;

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

    /// `-` is standard input. A folder, a pipe or a terminal gives `None`.
    pub fn of_input_file(path: &Path) -> Option<Self> {
        let found = if path == "-" { behind(stdio::stdin()) } else { fs::metadata(path).ok() };
        found.filter(Metadata::is_file).as_ref().map(Self::of)
    }

    /// Where standard output and standard error go.
    pub fn of_outputs() -> Vec<Self> {
        [stdio::stdout(), stdio::stderr()].into_iter().filter_map(behind).map(|found| Self::of(&found)).collect()
    }
}

fn behind(descriptor: BorrowedFd<'_>) -> Option<Metadata> {
    File::from(descriptor.try_clone_to_owned().ok()?).metadata().ok()
}
