//! Decides what a view holds: which files are copied, and which are links to the originals.
//!
//! Whatever is not copied is a link, so that nothing looks absent. Using a closed file is then a refusal that names
//! the original, and `--allow-read` opens it. For the same reason the folders above the project are there too.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::changes::ignored_by_git;
use crate::input::is_snapshot_file;
use crate::sandbox::project::Project;
use crate::sandbox::tree::FOLDER_PREFIX;

/// A hidden or ignored folder with more entries than this becomes a single link.
const MAX_ENTRIES: usize = 2000;
/// An ignored file or folder of more bytes than this is not copied.
const MAX_IGNORED_BYTES: u64 = 64 << 20;
/// Hidden files that tools take their settings from, and that hold no secrets by custom.
#[rustfmt::skip]
const HIDDEN_SETTINGS: &[&str] = &[
    ".coveragerc", ".editorconfig", ".flake8", ".gitattributes", ".gitignore", ".isort.cfg", ".mypy.ini",
    ".gitkeep", ".keep", ".pycodestyle", ".pydocstyle", ".pylintrc", ".python-version", ".ruff.toml", ".style.yapf",
];
/// What earlier runs left behind. Tools write these anew, and old contents must not change a result.
const CACHES: &[&str] =
    &["__pycache__", ".pytest_cache", ".hypothesis", ".mypy_cache", ".ruff_cache", ".benchmarks", ".coverage"];
/// Each file that can configure pytest, and the text by which it does.
#[rustfmt::skip]
const PYTEST_SETTINGS: &[(&str, &str)] = &[
    ("pytest.toml", ""), (".pytest.toml", ""), ("pytest.ini", ""), (".pytest.ini", ""),
    ("pyproject.toml", "[tool.pytest"), ("tox.ini", "[pytest]"), ("setup.cfg", "[tool:pytest]"),
];
/// What pytest imports from the folders between its root folder and the project.
const PYTEST_MODULES: &[&str] = &["conftest.py", "__init__.py"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Entry {
    Folder,
    Copy,
    LinkToOriginal,
    /// One of the project's own symbolic links, with its target.
    Link(PathBuf),
}

#[derive(Debug)]
pub struct Plan {
    /// The project's root.
    pub root: PathBuf,
    /// The top of the writable part: the project's root, or pytest's root folder if that lies above it.
    pub top: PathBuf,
    /// By the original's path, so a folder comes before its contents.
    pub entries: BTreeMap<PathBuf, Entry>,
}

impl Plan {
    pub fn of(project: &Project, hides_snapshots: bool) -> Self {
        let root = &project.root;
        let configured = root.ancestors().find(|folder| configures_pytest(folder));
        let nearest_with = |name| root.ancestors().find(|folder| folder.join(name).is_file());
        let top = configured.or_else(|| nearest_with("pyproject.toml")).or_else(|| nearest_with("setup.py"));
        let mut plan = Self { root: root.clone(), top: top.unwrap_or(root).to_owned(), entries: BTreeMap::new() };
        for folder in root.ancestors().skip(1) {
            plan.add_ancestor(folder, configured.is_none_or(|last| folder.starts_with(last)));
        }
        plan.add_project(project);
        if hides_snapshots {
            plan.leave_out_snapshots();
        }
        plan.entries.extend(root.ancestors().map(|folder| (folder.to_owned(), Entry::Folder)));
        plan
    }

    /// A script that lists the project must find the same files before and after it is recorded.
    fn leave_out_snapshots(&mut self) {
        let is_snapshot = |path: &PathBuf, entry: &mut Entry| *entry == Entry::Copy && is_snapshot_file(path);
        let snapshots: Vec<_> = self.entries.extract_if(.., is_snapshot).collect();
        for (snapshot, _) in snapshots {
            for folder in snapshot.ancestors().skip(1).take_while(|folder| *folder != self.root) {
                let next = self.entries.range(folder.to_owned()..).nth(1);
                if !next.is_some_and(|(path, _)| path.starts_with(folder)) && self.entries.remove(folder).is_none() {
                    break;
                }
            }
        }
    }

    /// `is_searched` says whether pytest gets as far as this folder when it looks for its settings.
    fn add_ancestor(&mut self, folder: &Path, is_searched: bool) {
        let is_writable = folder.starts_with(&self.top);
        let is_temp = std::env::temp_dir().canonicalize().is_ok_and(|temp| temp == folder);
        for (path, name) in children(folder) {
            if is_writable && is_cache(&name) || is_temp && is_scratch(&name) {
                continue;
            }
            let is_needed = is_searched && PYTEST_SETTINGS.iter().any(|(settings, _)| name == *settings)
                || is_writable && (is_among(&name, PYTEST_MODULES) || is_among(&name, HIDDEN_SETTINGS));
            let is_copied = is_needed && path.symlink_metadata().is_ok_and(|found| found.is_file());
            self.entries.insert(path, if is_copied { Entry::Copy } else { Entry::LinkToOriginal });
        }
    }

    fn add_project(&mut self, project: &Project) {
        let ignored: HashSet<PathBuf> = ignored_by_git(&project.root).into_iter().collect();
        let temp = std::env::temp_dir().canonicalize().unwrap_or_default();
        // Each folder that is left to do, and whether its files may be copied.
        let mut pending = vec![(project.root.clone(), true)];
        while let Some((folder, may_copy)) = pending.pop() {
            for (path, name) in children(&folder).filter(|(_, name)| !is_cache(name)) {
                let Ok(found) = path.symlink_metadata() else { continue };
                let is_hidden = name.as_bytes().starts_with(b".");
                let is_ignored = ignored.contains(&path) || found.is_dir() && is_generated(&path);
                let (entries, bytes) = if is_hidden || is_ignored { measure(&path) } else { (0, 0) };
                let may_copy = may_copy && bytes <= MAX_IGNORED_BYTES;
                let entry = if found.is_symlink() {
                    fs::read_link(&path).map_or(Entry::LinkToOriginal, Entry::Link)
                } else if found.is_dir() && entries <= MAX_ENTRIES && path != temp && !is_opaque(&path) {
                    pending.push((path.clone(), may_copy && !is_hidden));
                    Entry::Folder
                } else if may_copy && is_open(project, &path, &found) {
                    Entry::Copy
                } else {
                    Entry::LinkToOriginal
                };
                self.entries.insert(path, entry);
            }
        }
    }
}

fn children(folder: &Path) -> impl Iterator<Item = (PathBuf, std::ffi::OsString)> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| (entry.path(), entry.file_name()))
}

fn is_among(name: &OsStr, names: &[&str]) -> bool {
    names.iter().any(|known| name == *known)
}

pub fn is_cache(name: &OsStr) -> bool {
    is_among(name, CACHES) || name.as_bytes().starts_with(b".coverage.")
}

/// Whether it is named like a temporary folder of failmap's.
fn is_scratch(name: &OsStr) -> bool {
    name.as_bytes().strip_prefix(FOLDER_PREFIX.as_bytes()).is_some_and(|random| random.len() == 6)
}

fn configures_pytest(folder: &Path) -> bool {
    PYTEST_SETTINGS.iter().any(|(name, section)| {
        let file = folder.join(name);
        file.is_file() && fs::read(file).is_ok_and(|text| String::from_utf8_lossy(&text).contains(section))
    })
}

/// Whether a tool made the folder, which can be told without git.
fn is_generated(folder: &Path) -> bool {
    folder.ends_with("node_modules") || folder.join("CACHEDIR.TAG").exists()
}

/// Whether the folder works only in its own place, or cannot be listed.
fn is_opaque(folder: &Path) -> bool {
    let is_environment = ["pyvenv.cfg", "conda-meta"].iter().any(|mark| folder.join(mark).exists());
    is_environment || folder.ends_with(".git") || fs::read_dir(folder).is_err()
}

/// Whether own code may see the file's contents without `--allow-read`.
fn is_open(project: &Project, file: &Path, found: &Metadata) -> bool {
    let is_settings = || file.file_name().is_some_and(|name| is_among(name, HIDDEN_SETTINGS));
    found.is_file() && (project.may_read(file) || is_settings())
}

/// The number of entries and bytes at `path`. It stops counting soon after [`MAX_ENTRIES`].
fn measure(path: &Path) -> (usize, u64) {
    let Ok(found) = path.symlink_metadata() else { return (0, 0) };
    if !found.is_dir() || is_opaque(path) {
        return (1, found.len());
    }
    let entries = WalkDir::new(path).into_iter().flatten().take(MAX_ENTRIES + 1);
    let sizes = entries.map(|entry| entry.metadata().map_or(0, |found| found.len()));
    sizes.fold((0, 0), |(count, bytes), size| (count + 1, bytes + size))
}
