//! The temp directory of one script.

use std::collections::HashSet;
use std::fs::{DirBuilder, File, Permissions};
use std::ops::ControlFlow;
use std::os::unix::fs::{DirBuilderExt, FileExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::fs::{FileType, Stat};
use tempfile::TempDir;

use super::tree::{self, Usage};
use super::view::{Lease, View};
use super::{Limit, Limits};
use crate::temporary::Temporary;

pub const SCRIPT_NAME: &str = "case.py";
/// The script, its folder and the home directory, which are not the script's doing.
const OWN_ENTRIES: u64 = 3;

/// Holds the script's folder and a home directory. The script can use those two but not the folder around them, so
/// that folder stays private and removable. It is removed when dropped.
#[derive(Debug)]
pub struct Scratch {
    root: Temporary<TempDir>,
    script: File,
    script_bytes: u64,
    /// The view of the project that own code runs in, and what that held at the start.
    view: Option<(Lease, Usage)>,
}

impl Scratch {
    pub fn with_script(source: &str) -> Result<Self> {
        let cannot = || format!("cannot create a scratch folder in {}", std::env::temp_dir().display());
        Self::fill(tree::private_folder()?, source).with_context(cannot)
    }

    /// Adds what own code needs.
    pub(super) fn for_own_code(mut self, view: Option<Lease>) -> Result<Self> {
        DirBuilder::new().mode(0o700).create(self.redirected()).context("cannot create a scratch folder")?;
        self.view = view.map(|view| {
            let usage = view.initial_usage();
            (view, usage)
        });
        Ok(self)
    }

    fn fill(root: Temporary<TempDir>, source: &str) -> std::io::Result<Self> {
        for name in ["work", "home"] {
            DirBuilder::new().mode(0o700).create(root.path().join(name))?;
        }
        let script = File::create_new(root.path().join("work").join(SCRIPT_NAME))?;
        script.set_permissions(Permissions::from_mode(0o644))?;
        let mut scratch = Self { root, script, script_bytes: 0, view: None };
        scratch.replace_script(source)?;
        Ok(scratch)
    }

    /// Overwrites the script. No process may have been able to write to the folder.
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

    pub fn view(&self) -> Option<&View> {
        self.view.as_ref().map(|(view, _)| &**view)
    }

    pub fn working_directory(&self) -> PathBuf {
        self.view().map_or_else(|| self.work(), View::root)
    }

    /// The folder for the files that own code names elsewhere, such as its shared memory.
    pub(super) fn redirected(&self) -> PathBuf {
        self.root().join("redirected")
    }

    /// The script's folder.
    pub fn work(&self) -> PathBuf {
        self.root().join("work")
    }

    pub fn home(&self) -> PathBuf {
        self.root().join("home")
    }

    /// The limit that the folder is over, counting `unlinked` files that are still held open.
    pub fn excess(&self, limits: &Limits, unlinked: &[Stat]) -> Option<Limit> {
        let (mut entries, mut bytes, mut seen, mut excess) = (0, 0u64, HashSet::new(), None);
        let copied = self.view.as_ref().map(|(_, usage)| *usage).unwrap_or_default();
        let mut count = |stat: &Stat| {
            entries += 1;
            if FileType::from_raw_mode(stat.st_mode) == FileType::RegularFile && seen.insert(stat.st_ino) {
                // Neither the holes of a sparse file nor the slack of a last block is charged.
                bytes = bytes.saturating_add(stat.st_size.min(stat.st_blocks.saturating_mul(512)) as u64);
            }
            if bytes.saturating_sub(self.script_bytes + copied.bytes) > limits.disk.0 {
                excess = Some(Limit::Disk);
            } else if entries > limits.files.saturating_add(OWN_ENTRIES + copied.entries) {
                excess = Some(Limit::Files);
            }
            if excess.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        if unlinked.iter().try_for_each(&mut count).is_continue() {
            // A walk that the running script upsets is simply repeated at the next check.
            for folder in [self.root().to_owned()].into_iter().chain(self.view().map(View::writable)) {
                let _ = tree::inspect(&folder, &mut count);
            }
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
