//! The temp directory of one script.

use std::collections::HashSet;
use std::fs::{DirBuilder, File, Permissions};
use std::ops::ControlFlow;
use std::os::unix::fs::{DirBuilderExt, FileExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::fs::{FileType, Stat};
use tempfile::TempDir;

use super::{Limit, Limits, tree};
use crate::temporary::Temporary;

pub const SCRIPT_NAME: &str = "case.py";
/// The working directory, the home directory and the script, which are not the script's doing.
const OWN_ENTRIES: u64 = 3;

/// Holds a working directory and a home directory. The script can use those two but not the
/// folder around them, so that folder stays private and removable. It is removed when dropped.
#[derive(Debug)]
pub struct Scratch {
    root: Temporary<TempDir>,
    script: File,
    script_bytes: u64,
}

impl Scratch {
    pub fn with_script(source: &str) -> Result<Self> {
        let parent = std::env::temp_dir();
        Self::create(&parent, source).with_context(|| format!("cannot create a scratch folder in {}", parent.display()))
    }

    fn create(parent: &Path, source: &str) -> std::io::Result<Self> {
        let private = Permissions::from_mode(0o700);
        let parent = parent.canonicalize()?;
        let root =
            Temporary::new(|| tempfile::Builder::new().prefix("failmap-").permissions(private).tempdir_in(parent))?;
        for name in ["work", "home"] {
            DirBuilder::new().mode(0o700).create(root.path().join(name))?;
        }
        let script = File::create_new(root.path().join("work").join(SCRIPT_NAME))?;
        script.set_permissions(Permissions::from_mode(0o644))?;
        let mut scratch = Self { root, script, script_bytes: 0 };
        scratch.replace_script(source)?;
        Ok(scratch)
    }

    /// For a folder that nothing could write to, and that can therefore serve the next script.
    pub fn replace_script(&mut self, source: &str) -> std::io::Result<()> {
        let length = source.len() as u64;
        self.script.write_all_at(source.as_bytes(), 0)?;
        if length < self.script_bytes {
            self.script.set_len(length)?;
        }
        self.script_bytes = length;
        Ok(())
    }

    /// Free of symbolic links.
    pub fn root(&self) -> &Path {
        self.root.path()
    }

    pub fn work(&self) -> PathBuf {
        self.root().join("work")
    }

    pub fn home(&self) -> PathBuf {
        self.root().join("home")
    }

    /// The limit that the folder is over, counting `unlinked` files that are still held open.
    pub fn excess(&self, limits: &Limits, unlinked: &[Stat]) -> Option<Limit> {
        let (mut entries, mut bytes, mut seen, mut excess) = (0, 0u64, HashSet::new(), None);
        let mut count = |stat: &Stat| {
            entries += 1;
            if FileType::from_raw_mode(stat.st_mode) == FileType::RegularFile && seen.insert(stat.st_ino) {
                // Neither the holes of a sparse file nor the slack of a last block is charged.
                bytes = bytes.saturating_add(stat.st_size.min(stat.st_blocks.saturating_mul(512)) as u64);
            }
            if bytes.saturating_sub(self.script_bytes) > limits.disk.0 {
                excess = Some(Limit::Disk);
            } else if entries > limits.files.saturating_add(OWN_ENTRIES) {
                excess = Some(Limit::Files);
            }
            if excess.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        if unlinked.iter().try_for_each(&mut count).is_continue() {
            // A walk that the running script upsets is simply repeated at the next check.
            let _ = tree::inspect(self.root(), &mut count);
        }
        excess
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // `TempDir` then removes the root; by itself it fails on locked or very deep trees.
        let _ = tree::empty(self.root());
    }
}
