//! One view on disk, and how it is brought back to its plan after a process has used it.

use std::collections::HashMap;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::plan::{Entry, Plan};
use crate::sandbox::tree::{self, Usage, private_folder};
use crate::temporary::Temporary;

const BYTECODE_FOLDER: &str = "__pycache__";

/// Differs after any change to a file. A copy keeps the original's older time, so even a coarse clock shows a write.
#[derive(Debug, PartialEq, Eq)]
pub struct Stamp {
    inode: u64,
    mode: u32,
    bytes: u64,
    times: [i64; 4],
}

impl Stamp {
    fn of(found: &Metadata) -> Self {
        let times = [found.mtime(), found.mtime_nsec(), found.ctime(), found.ctime_nsec()];
        Self { inode: found.ino(), mode: found.mode(), bytes: found.len(), times }
    }

    pub fn fits(&self, found: &Metadata) -> bool {
        *self == Self::of(found)
    }
}

/// A temporary folder that stands for `/`. Everything in it has its original's path.
#[derive(Debug)]
pub struct View {
    base: Temporary<TempDir>,
    plan: Arc<Plan>,
    /// One for each entry of the plan that has been made.
    stamps: Vec<Option<Stamp>>,
}

impl View {
    pub(super) fn new(plan: Arc<Plan>) -> Result<Self> {
        let stamps = plan.entries.iter().map(|_| None).collect();
        let mut view = Self { base: private_folder()?, plan, stamps };
        view.restore()?;
        Ok(view)
    }

    /// What a path in the view has in front of the original's path.
    pub fn base(&self) -> &Path {
        self.base.path()
    }

    /// Where the view has the absolute path `original`.
    pub fn place_of(&self, original: &Path) -> PathBuf {
        self.base().join(original.strip_prefix("/").unwrap_or(original))
    }

    /// The copy of the project's root.
    pub fn root(&self) -> PathBuf {
        self.place_of(&self.plan.root)
    }

    /// The folder that own code may change.
    pub fn writable(&self) -> PathBuf {
        self.place_of(&self.plan.top)
    }

    /// The originals of the folders above the writable part.
    pub fn folders_above(&self) -> impl Iterator<Item = &Path> {
        self.plan.top.ancestors().skip(1)
    }

    /// The originals of the settings files that were copied into those folders.
    pub fn settings_above(&self) -> impl Iterator<Item = &Path> {
        let copies = self.plan.entries.iter().filter(|(_, entry)| **entry == Entry::Copy);
        copies.map(|(path, _)| path.as_path()).filter(|path| !path.starts_with(&self.plan.top))
    }

    /// Each file and link that failmap put in the writable part, by its place.
    pub fn stamps(&self) -> HashMap<PathBuf, &Stamp> {
        let made = self.plan.entries.keys().zip(&self.stamps).filter(|(path, _)| path.starts_with(&self.plan.top));
        made.filter_map(|(path, stamp)| Some((self.place_of(path), stamp.as_ref()?))).collect()
    }

    /// What failmap itself put in the writable part.
    pub fn initial_usage(&self) -> Usage {
        let made = self.plan.entries.iter().zip(&self.stamps).filter(|((path, _), _)| path.starts_with(&self.plan.top));
        let mut usage = Usage::default();
        for ((_, entry), stamp) in made {
            usage.entries += 1;
            usage.bytes += stamp.as_ref().filter(|_| *entry == Entry::Copy).map_or(0, |stamp| stamp.bytes);
        }
        usage
    }

    /// Makes what is missing or changed, and removes what was added. No process may be using the view.
    ///
    /// A folder is checked before its contents, so a link that a process left in its place is never followed.
    pub(super) fn restore(&mut self) -> Result<()> {
        let plan = Arc::clone(&self.plan);
        for (index, (original, entry)) in plan.entries.iter().enumerate() {
            let restored = self.restore_entry(index, original, entry);
            restored.with_context(|| format!("cannot copy {} to {}", original.display(), self.base().display()))?;
        }
        Ok(())
    }

    fn restore_entry(&mut self, index: usize, original: &Path, entry: &Entry) -> io::Result<()> {
        let place = self.place_of(original);
        let found = place.symlink_metadata().ok();
        if found.is_some() && found.as_ref().map(Stamp::of) == self.stamps[index] && *entry != Entry::Folder {
            return Ok(());
        }
        let is_kept = *entry == Entry::Folder && found.as_ref().is_some_and(Metadata::is_dir);
        if found.is_some() && !is_kept {
            remove(&place)?;
        }
        // Bytecode may have been made from the file as a process had changed it.
        let bytecode = place.with_file_name(BYTECODE_FOLDER);
        if !is_kept && self.stamps[index].is_some() && bytecode.symlink_metadata().is_ok() {
            remove(&bytecode)?;
        }
        match entry {
            Entry::Folder => return self.restore_folder(original, &place, is_kept),
            Entry::Copy => copy(original, &place)?,
            Entry::LinkToOriginal => symlink(original, &place)?,
            Entry::Link(target) if target.starts_with(&self.plan.root) => symlink(self.place_of(target), &place)?,
            Entry::Link(target) => symlink(target, &place)?,
        }
        self.stamps[index] = Some(Stamp::of(&place.symlink_metadata()?));
        Ok(())
    }

    fn restore_folder(&self, original: &Path, place: &Path, exists: bool) -> io::Result<()> {
        if !exists {
            fs::create_dir(place)?;
        }
        let is_base = original.parent().is_none();
        fs::set_permissions(place, Permissions::from_mode(if is_base { 0o700 } else { 0o755 }))?;
        for entry in fs::read_dir(place)? {
            let entry = entry?;
            // Bytecode stays, or each process would compile the project and rewrite its tests again.
            let is_bytecode = entry.file_name() == BYTECODE_FOLDER && entry.file_type()?.is_dir();
            if !is_bytecode && !self.plan.entries.contains_key(&original.join(entry.file_name())) {
                remove(&entry.path())?;
            }
        }
        Ok(())
    }
}

impl Drop for View {
    fn drop(&mut self) {
        // `TempDir` then removes the base; by itself it fails on locked or very deep trees.
        let _ = tree::empty(self.base());
    }
}

/// The standard library shares the file's blocks where the file system can.
fn copy(original: &Path, place: &Path) -> io::Result<()> {
    match fs::copy(original, place) {
        Ok(_) => File::open(place)?.set_modified(original.metadata()?.modified()?),
        // Through a link, the code meets the error that it would meet in the project.
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) => {
            symlink(original, place)
        }
        Err(error) => Err(error),
    }
}

fn remove(path: &Path) -> io::Result<()> {
    if !path.symlink_metadata()?.is_dir() {
        return fs::remove_file(path);
    }
    fs::set_permissions(path, Permissions::from_mode(0o700))?;
    tree::empty(path)?;
    fs::remove_dir(path)
}
