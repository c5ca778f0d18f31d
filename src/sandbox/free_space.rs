//! Tells a full disk, which is the machine's fault, from a script that fails by itself.

use std::io;
use std::path::Path;

use anyhow::{Result, bail};
use rustix::fs::FallocateFlags;

use super::tree;

/// Fails if the file system or quota behind `scratch` is full, or could not take `bytes` there.
/// Empties the folder.
pub fn require(scratch: &Path, bytes: u64) -> Result<()> {
    try_reserving(scratch, 1)?;
    let _ = tree::empty(scratch);
    try_reserving(scratch, bytes)
}

fn try_reserving(scratch: &Path, bytes: u64) -> Result<()> {
    let reserve = |file| Ok(rustix::fs::fallocate(&file, FallocateFlags::empty(), 0, bytes)?);
    match tempfile::tempfile_in(scratch).and_then(reserve) {
        Err(error) if matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded) => bail!(
            "a script ran out of room in {} before it met its own limit: {error}\n\
             help: free some space, point TMPDIR elsewhere, or lower --max-disk or --jobs",
            scratch.parent().unwrap_or(scratch).display()
        ),
        // Not every file system can reserve space.
        _ => Ok(()),
    }
}
