//! The files that an environment is built from, and the copy of them that uv works in.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use regex_lite::Regex;
use sha2::{Digest, Sha256};
use walkdir::{DirEntry, WalkDir};

use super::manifest::{Manifest, OTHER_LOCKS, PYPROJECT, SETUP_FILES, UV_LOCK, text_of};
use crate::changes::Repository;
use crate::interrupt;
use crate::output::is_report;

/// The file by which a folder says that it is a cache.
pub const CACHE_TAG: &str = "CACHEDIR.TAG";

pub struct Tree {
    /// The project's folder or workspace, and what its manifests name outside that. None holds another.
    tops: Vec<PathBuf>,
    /// Absolute. Links are among them.
    pub files: BTreeSet<PathBuf>,
    /// The text of every file that may name a package.
    pub manifests: String,
    repository: Option<Repository>,
}

impl Tree {
    pub fn survey(manifest: &Manifest) -> Result<Self> {
        let repository = Repository::for_folder(&manifest.folder).ok();
        let mut tree = Self { tops: Vec::new(), files: BTreeSet::new(), manifests: String::new(), repository };
        let outside = Regex::new(r"(\.\./)+[\w./-]*\w")?;
        let mut waiting = vec![manifest.workspace.clone()];
        while let Some(top) = waiting.pop() {
            if tree.tops.iter().any(|known| top.starts_with(known) || known.starts_with(&top)) {
                continue;
            }
            tree.add(&top)?;
            // Only these are certain to be read by uv. A path in any other manifest may lead anywhere.
            let own = manifest.requirements_files().into_iter().map(|name| manifest.folder.join(name));
            let pyprojects = [&top, &manifest.folder].map(|folder| folder.join(PYPROJECT));
            for file in with_includes(own.chain(pyprojects).chain([top.join("uv.toml"), top.join("setup.py")])) {
                for path in outside.find_iter(&text_of(&file)) {
                    let bases = file.parent().into_iter().chain([manifest.folder.as_path()]);
                    waiting.extend(bases.filter_map(|base| base.join(path.as_str()).canonicalize().ok()));
                }
            }
            tree.tops.push(top);
        }
        tree.manifests = manifests_among(&tree.files);
        Ok(tree)
    }

    fn add(&mut self, top: &Path) -> Result<()> {
        let ignored = self.repository.as_ref().and_then(|repository| repository.ignored(top).ok()).unwrap_or_default();
        let is_wanted = |entry: &DirEntry| entry.depth() == 0 || !is_left_out(entry, &ignored);
        for entry in WalkDir::new(top).into_iter().filter_entry(is_wanted).flatten() {
            ensure!(interrupt::received().is_none(), "the run was interrupted");
            if entry.file_type().is_file() || entry.file_type().is_symlink() {
                self.files.insert(entry.into_path());
            }
        }
        Ok(())
    }

    /// Changes whenever the project has to be built again. If its build only copies files, that is only for metadata.
    pub fn digest(&self, only_metadata: bool) -> String {
        let mut digest = Sha256::new();
        for file in self.files.iter().filter(|file| if only_metadata { holds_metadata(file) } else { is_source(file) })
        {
            let state = file.metadata().ok().map(|state| (state.len(), state.ctime(), state.ctime_nsec()));
            digest.update(format!("{file:?}{state:?}"));
        }
        hex::encode(digest.finalize())
    }

    /// Whether the tests need pytest. `named` are the paths that the user gave for them.
    pub fn needs_pytest(&self, project: &Path, named: &[PathBuf]) -> Result<bool> {
        let in_settings = Regex::new(r"(?m)^\[(tool[.:])?pytest")?;
        let in_tests = Regex::new(r"(?m)^\s*(import|from) pytest\b|^(async )?def test|^class Test\w*(\(object\))?:")?;
        Ok(self.files.iter().filter(|file| file.starts_with(project)).any(|file| match name_of(file) {
            "conftest.py" | "pytest.ini" | ".pytest.ini" | "pytest.toml" | ".pytest.toml" => true,
            PYPROJECT | "setup.cfg" | "tox.ini" => in_settings.is_match(&text_of(file)),
            name if name.ends_with(".py") => {
                let is_test = name.starts_with("test") || name.ends_with("_test.py") || named.contains(file);
                is_test && in_tests.is_match(&text_of(file))
            }
            _ => false,
        }))
    }

    /// Fills `copy` with the working tree.
    pub fn copy_to(&self, copy: &TreeCopy) -> Result<()> {
        self.start(copy, "HEAD")?;
        self.files.iter().try_for_each(|file| self.copy_file(file, copy))
    }

    /// Fills `copy` with what `commit` has. What lies outside the repository is taken as it is now.
    pub fn export_to(&self, commit: &str, copy: &TreeCopy) -> Result<()> {
        let repository = self.repository.as_ref().context("the project is not in a git repository")?;
        self.start(copy, commit)?;
        for wanted in self.tops.iter().filter_map(|top| top.strip_prefix(&repository.root).ok()) {
            repository.export(commit, wanted, &copy.place_of(&repository.root), &copy.0.join("index"))?;
        }
        let mut outside = self.files.iter().filter(|file| !file.starts_with(&repository.root));
        outside.try_for_each(|file| self.copy_file(file, copy))
    }

    fn start(&self, copy: &TreeCopy, commit: &str) -> Result<()> {
        copy.remove();
        fs::create_dir_all(&copy.0)?;
        if let Some(repository) = &self.repository {
            // Only a build that takes its version from git needs the history, and it will say so itself.
            let _ = repository.share_history(commit, &copy.place_of(&repository.root));
        }
        Ok(())
    }

    fn copy_file(&self, file: &Path, copy: &TreeCopy) -> Result<()> {
        ensure!(interrupt::received().is_none(), "the run was interrupted");
        let target = copy.place_of(file);
        if let Some(folder) = target.parent() {
            fs::create_dir_all(folder)?;
        }
        let copied = match file.canonicalize() {
            Ok(real) if real.is_file() => fs::copy(real, target).map(drop),
            Ok(real) if self.tops.iter().any(|top| real.starts_with(top)) => symlink(copy.place_of(&real), target),
            Ok(real) => symlink(real, target),
            Err(_) => Ok(()),
        };
        match copied {
            // A build that needs the file will say so.
            Err(_) if fs::File::open(file).is_err() => Ok(()),
            copied => copied.with_context(|| format!("cannot copy {}", file.display())),
        }
    }
}

/// A folder that holds each file under its whole path, so that relative paths between them still hold.
pub struct TreeCopy(pub PathBuf);

impl TreeCopy {
    pub fn place_of(&self, original: &Path) -> PathBuf {
        self.0.join(original.strip_prefix("/").unwrap_or(original))
    }

    fn remove(&self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

impl Drop for TreeCopy {
    fn drop(&mut self) {
        self.remove();
    }
}

/// The text of the manifests under `folder`.
pub fn manifests_under(folder: &Path) -> String {
    let walk = WalkDir::new(folder).into_iter().filter_entry(|entry| !is_left_out(entry, &HashSet::new()));
    manifests_among(&walk.flatten().map(DirEntry::into_path).collect())
}

fn manifests_among(files: &BTreeSet<PathBuf>) -> String {
    let is_manifest = |file: &&PathBuf| {
        let name = name_of(file);
        let is_list = |path: &Path| ["requirements", "constraints"].iter().any(|word| name_of(path).contains(word));
        [PYPROJECT, UV_LOCK, "uv.toml"].iter().chain(&OTHER_LOCKS).chain(&SETUP_FILES).any(|known| *known == name)
            || (name.ends_with(".txt") || name.ends_with(".in")) && file.ancestors().take(2).any(is_list)
    };
    let manifests = with_includes(files.iter().filter(is_manifest).cloned());
    manifests.iter().map(|file| format!("{}\n{}\n", name_of(file), text_of(file))).collect()
}

/// Adds the files that `-r` and `-c` lines name.
fn with_includes(files: impl Iterator<Item = PathBuf>) -> BTreeSet<PathBuf> {
    let (mut all, mut waiting): (_, Vec<PathBuf>) = (BTreeSet::new(), files.collect());
    while let Some(file) = waiting.pop() {
        if !all.insert(file.clone()) {
            continue;
        }
        for line in text_of(&file).lines().map(str::trim) {
            let rest = ["--requirement", "--constraint", "-r", "-c"].iter().find_map(|flag| line.strip_prefix(flag));
            let name = rest.and_then(|rest| rest.trim_start_matches('=').split_whitespace().next());
            waiting.extend(name.and_then(|name| file.parent()?.join(name).canonicalize().ok()));
        }
    }
    all
}

/// Leaves out environments, caches and what earlier builds left, which could put old code into the new one.
fn is_left_out(entry: &DirEntry, ignored: &HashSet<PathBuf>) -> bool {
    let (path, name) = (entry.path(), name_of(entry.path()));
    if entry.depth() == 0 || !entry.file_type().is_dir() {
        return name == ".git";
    }
    let parent = path.parent().unwrap_or(path);
    let is_package_data = parent.join("__init__.py").exists();
    let is_wheel = |file: fs::DirEntry| file.path().extension() == Some(OsStr::new("whl"));
    let is_build_output = name == "lib" || ["lib.", "temp.", "bdist."].iter().any(|start| name.starts_with(start));
    name.starts_with('.') && !is_package_data && name != ".cargo"
        || ["__pycache__", "node_modules", ".git"].contains(&name)
        || name.ends_with(".egg-info")
        || name_of(parent) == "build" && is_build_output && !is_package_data
        || ["pyvenv.cfg", "conda-meta", CACHE_TAG].iter().any(|mark| path.join(mark).exists())
        || ignored.contains(path)
            && !is_package_data
            && !fs::read_dir(path).into_iter().flatten().flatten().any(is_wheel)
}

/// Whether a build may read the project's version from it.
fn holds_metadata(file: &Path) -> bool {
    let name = name_of(file).to_lowercase();
    name == "__init__.py" || name.contains("version") || name.starts_with("__about__")
}

/// A run's own reports must not make the next run build again.
fn is_source(file: &Path) -> bool {
    let name = name_of(file);
    let may_be_report = [".json", ".html", ".xml", ".md"].iter().any(|ending| name.ends_with(ending));
    !(name.starts_with('.') || may_be_report && file.is_file() && is_report(file))
}

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(OsStr::to_str).unwrap_or_default()
}
