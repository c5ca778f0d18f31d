//! Copies files out of a git commit and its submodules, without changing anything in the repository.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::child;

/// A checkout may have to download large files.
const TIMEOUT: Duration = Duration::from_secs(60 * 60);
/// The mode that marks a submodule's entry in the index.
const SUBMODULE_MODE: &str = "160000";

pub struct Repository {
    /// The top of its working tree.
    pub root: PathBuf,
    /// A temporary index that stands in for the repository's own. Without it, git reads the real one.
    index: Option<PathBuf>,
}

impl Repository {
    /// The repository whose commits the user means when naming `folder`.
    ///
    /// For a folder in a submodule that is the superproject, unless the user is working inside the submodule.
    pub fn for_folder(folder: &Path) -> Result<Self> {
        let here = std::env::current_dir()?;
        let mut repository = Self::at(&Self::at(folder).path("--show-toplevel")?);
        while !here.starts_with(&repository.root) {
            let superproject = repository.path("--show-superproject-working-tree")?;
            if superproject.as_os_str().is_empty() {
                break;
            }
            repository = Self::at(&superproject);
        }
        Ok(repository)
    }

    fn at(root: &Path) -> Self {
        Self { root: root.to_owned(), index: None }
    }

    fn path(&self, question: &str) -> Result<PathBuf> {
        let answer = self.run(&["rev-parse", question], &[])?;
        Ok(OsStr::from_bytes(answer.strip_suffix(b"\n").unwrap_or(&answer)).into())
    }

    /// The id of the commit that `reference` names, if there is one.
    pub fn commit(&self, reference: &str) -> Option<String> {
        let wanted = format!("{reference}^{{commit}}");
        let id = self.run(&["rev-parse", "--verify", "--quiet", "--end-of-options", &wanted], &[]).ok()?;
        Some(String::from_utf8_lossy(&id).trim().to_owned())
    }

    /// Copies what `commit` has at the relative path `wanted` to the same path under `target`. `index` is a free
    /// file name. Returns the submodules that are left out because their commit is not on this machine.
    pub fn export(&self, commit: &str, wanted: &Path, target: &Path, index: &Path) -> Result<Vec<PathBuf>> {
        let git = Self { root: self.root.clone(), index: Some(index.to_owned()) };
        git.run(&["read-tree", commit], &[])?;
        let listing = git.run(&["ls-files", "-z", "--stage"], &[])?;
        let (mut files, mut submodules) = (Vec::new(), Vec::new());
        for (mode, object, path) in listing.split(|&byte| byte == 0).filter_map(parse_entry) {
            if mode == SUBMODULE_MODE && (path.starts_with(wanted) || wanted.starts_with(path)) {
                submodules.push((path, object));
            } else if path.starts_with(wanted) {
                files.extend([path.as_os_str().as_bytes(), b"\0"].concat());
            }
        }
        let checkout = ["checkout-index", "-z", "--stdin", "--prefix"].map(OsStr::new);
        git.run(&[&checkout[..], &[target.join("").as_os_str()]].concat(), &files)?;
        fs::remove_file(index)?;

        let mut missing = Vec::new();
        for (path, commit) in submodules {
            let submodule = Self::at(&self.root.join(path));
            // In a submodule that is not checked out, git would answer for the superproject.
            if submodule.root.join(".git").exists() && submodule.commit(commit).is_some() {
                let inside = wanted.strip_prefix(path).unwrap_or(Path::new(""));
                missing.extend(submodule.export(commit, inside, &target.join(path), index)?);
            } else {
                missing.push(submodule.root);
            }
        }
        Ok(missing)
    }

    /// The files and topmost folders under `folder` that git ignores, as absolute paths.
    pub fn ignored(&self, folder: &Path) -> Result<HashSet<PathBuf>> {
        let words = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
        let listing = Self::at(folder).run(&words, &[])?;
        Ok(listing.split(|&byte| byte == 0).map(|path| folder.join(OsStr::from_bytes(path))).collect())
    }

    /// The files under `folder` that are not as `commit` has them, untracked ones included.
    pub fn changed(folder: &Path, commit: &str) -> Result<Vec<PathBuf>> {
        let git = Self::at(folder);
        // Unlike a list of names, the counts compare contents, so the index need not be refreshed.
        let flags = ["--numstat", "-z", "--relative", "--no-renames", "--no-ext-diff", "--no-textconv"];
        let tracked =
            git.run(&[&["-c", "diff.autoRefreshIndex=false", "diff"], &flags[..], &[commit, "--"]].concat(), &[])?;
        let tracked = tracked.split(|&byte| byte == 0).filter_map(|line| line.splitn(3, |&byte| byte == b'\t').nth(2));
        let untracked = git.run(&["ls-files", "-z", "--others", "--exclude-standard"], &[])?;
        let names = tracked.chain(untracked.split(|&byte| byte == 0)).filter(|name| !name.is_empty());
        Ok(names.map(|name| folder.join(OsStr::from_bytes(name))).collect())
    }

    /// Makes `target` a repository at `commit` that borrows this one's objects, and checks out no file.
    pub fn share_history(&self, commit: &str, target: &Path) -> Result<()> {
        let clone = ["clone", "--quiet", "--shared", "--no-checkout", "."].map(OsStr::new);
        self.run(&[&clone[..], &[target.as_os_str()]].concat(), &[])?;
        Self::at(target).run(&["reset", "--quiet", commit, "--"], &[]).map(drop)
    }

    fn run(&self, words: &[impl AsRef<OsStr>], input: &[u8]) -> Result<Vec<u8>> {
        let (mut stdin, stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?);
        stdin.write_all(input)?;
        stdin.rewind()?;
        let mut git = Command::new("git");
        git.arg("-C").arg(&self.root).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
        // A link could lead from the old copy to today's file, which would then seem unchanged.
        for setting in ["core.symlinks", "core.fsmonitor", "core.splitIndex", "submodule.recurse"] {
            git.args(["-c", &format!("{setting}=false")]);
        }
        // A hook inherits these variables, and they are only valid at the top of its own repository.
        git.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
        if let Some(index) = &self.index {
            git.env("GIT_INDEX_FILE", index);
        }
        let status = child::finish_with_input(git.args(words), stdin.into(), TIMEOUT).context("cannot run git")?;
        ensure!(status.success(), "git said: {}", String::from_utf8_lossy(&contents(stderr)?).trim());
        contents(stdout)
    }
}

/// The topmost files and folders under `folder` that git ignores. There are none without git or a repository.
pub fn ignored_by_git(folder: &Path) -> Vec<PathBuf> {
    if !folder.ancestors().any(|above| above.join(".git").exists()) {
        return Vec::new();
    }
    let words = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
    let listing = Repository::at(folder).run(&words, &[]).unwrap_or_default();
    listing
        .split(|&byte| byte == 0)
        .filter(|name| !name.is_empty())
        .map(|name| folder.join(OsStr::from_bytes(name)))
        .collect()
}

/// Splits a line of `ls-files --stage` into its mode, object id and path.
fn parse_entry(line: &[u8]) -> Option<(&str, &str, &Path)> {
    let tab = memchr::memchr(b'\t', line)?;
    let mut fields = str::from_utf8(&line[..tab]).ok()?.split(' ');
    Some((fields.next()?, fields.next()?, Path::new(OsStr::from_bytes(&line[tab + 1..]))))
}

fn contents(mut file: File) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}
