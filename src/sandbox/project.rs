//! The user's project, and the part of it that scripts may read.
//!
//! Landlock can only add rights, and a right on a folder holds for all that is under it. So a folder
//! with something hidden in it, however deep, is opened entry by entry. Links get no right of their
//! own: one can be followed only to a file that is readable anyway.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};
use walkdir::os::unix::DirEntryExt;
use walkdir::{DirEntry, WalkDir};

use crate::input::reads::{self, Links};

/// The hidden files that pytest takes its settings from.
const PYTEST_SETTINGS: [&str; 2] = [".pytest.ini", ".pytest.toml"];
const MAX_ENTRIES: usize = 500_000;

#[derive(Debug)]
pub struct Project {
    /// As the user wrote it.
    pub named: PathBuf,
    /// Absolute, free of symbolic links, and valid UTF-8.
    pub root: PathBuf,
    /// Every readable file, in order.
    files: Vec<PathBuf>,
    /// The fewest files and whole folders that cover `files`, in order.
    readable: Vec<PathBuf>,
}

impl Project {
    pub fn open(named: &Path) -> Result<Self> {
        Self::survey(named).with_context(|| format!("cannot use the project {}", named.display()))
    }

    fn survey(named: &Path) -> Result<Self> {
        let root = named.canonicalize()?;
        ensure!(root.is_dir(), "it is not a folder");
        reads::note(&root, Links::NotFollowed);
        ensure!(root.to_str().is_some_and(|path| !path.contains(':')), "its path holds a colon or is not UTF-8");
        let temp = std::env::temp_dir().canonicalize().unwrap_or_default();
        // The root is never granted whole, so that a hidden file which appears there later stays closed.
        let (mut mixed, mut hidden_files, mut open) = (HashSet::from([root.clone()]), HashSet::new(), Vec::new());
        let mut hide = |path: &Path| mixed.extend(path.ancestors().skip(1).map(Path::to_owned));
        let mut walk = WalkDir::new(&root).min_depth(1).sort_by_file_name().into_iter();
        while let Some(entry) = walk.next() {
            ensure!(open.len() < MAX_ENTRIES, "it holds more than {MAX_ENTRIES} files; name a smaller folder");
            match entry {
                Ok(entry) if is_hidden(&entry) || entry.path() == temp => {
                    hide(entry.path());
                    if entry.file_type().is_dir() {
                        walk.skip_current_dir();
                    } else {
                        hidden_files.insert(entry.ino());
                    }
                }
                Ok(entry) if entry.file_type().is_symlink() => {}
                Ok(entry) => open.push(entry),
                // A folder that cannot be listed may hold anything.
                Err(error) => hide(&error.path().unwrap_or(&root).join("*")),
            }
        }
        // A right on a hard link holds under each of the file's names.
        open.extract_if(.., |entry| entry.file_type().is_file() && hidden_files.contains(&entry.ino()))
            .for_each(|entry| hide(entry.path()));
        let is_topmost = |path: &&Path| !mixed.contains(*path) && path.parent().is_some_and(|it| mixed.contains(it));
        let readable = open.iter().map(DirEntry::path).filter(is_topmost).map(Path::to_owned).collect();
        let files = open.into_iter().filter(|entry| entry.file_type().is_file()).map(DirEntry::into_path).collect();
        Ok(Self { named: named.to_owned(), root, files, readable })
    }

    /// Every file that scripts may read.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// The files and whole folders that scripts may read.
    pub fn readable(&self) -> &[PathBuf] {
        &self.readable
    }

    /// Whether scripts may read the file at `path`, which must be free of symbolic links.
    pub fn may_read(&self, path: &Path) -> bool {
        path.ancestors().any(|tree| self.readable.binary_search_by(|one| one.as_path().cmp(tree)).is_ok())
    }

    /// Whether `path`, which must be free of symbolic links, is or holds something readable.
    pub fn reaches(&self, path: &Path) -> bool {
        path == self.root || self.may_read(path) || self.readable.iter().any(|one| one.starts_with(path))
    }

    /// The folders that the project's packages are imported from: `src`, if it is no package itself, and the root.
    pub fn import_path(&self) -> Vec<PathBuf> {
        let source = Some(self.root.join("src")).filter(|src| src.is_dir() && !src.join("__init__.py").exists());
        source.into_iter().chain([self.root.clone()]).collect()
    }

    /// A digest of its Python files, which is the same in every copy of the project.
    pub fn code_sha256(&self) -> String {
        let mut digest = Sha256::new();
        for file in self.files.iter().filter(|file| file.extension() == Some(OsStr::new("py"))) {
            digest.update(file.strip_prefix(&self.root).unwrap_or(file).as_os_str().as_bytes());
            digest.update(Sha256::digest(std::fs::read(file).unwrap_or_default()));
        }
        hex::encode(digest.finalize())
    }
}

/// A virtual environment counts as hidden whatever its name. The one in use is readable as part of its Python.
fn is_hidden(entry: &DirEntry) -> bool {
    let (name, kind) = (entry.file_name(), entry.file_type());
    if kind.is_file() && PYTEST_SETTINGS.iter().any(|settings| name == *settings) {
        return false;
    }
    let is_special = !(kind.is_file() || kind.is_dir() || kind.is_symlink());
    name.as_bytes().starts_with(b".") || is_special || kind.is_dir() && entry.path().join("pyvenv.cfg").exists()
}
