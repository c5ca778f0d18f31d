//! The records that a git commit has at the paths of a run, for `--changed-since`.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io::{Seek, Write};
use std::ops::ControlFlow;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};

use super::event::Event;
use super::inputs::Inputs;
use crate::case::Case;

#[derive(Debug, Default)]
pub struct Committed {
    /// As the user named it.
    pub reference: String,
    /// What it stands for in the repository of each path. Empty before a first commit.
    pub commits: Vec<String>,
    digests: HashSet<[u8; 32]>,
}

impl Committed {
    pub fn read(reference: &str, paths: &[PathBuf]) -> Result<Self> {
        let mut committed = Self { reference: reference.to_owned(), ..Self::default() };
        for path in paths {
            let cannot = || format!("cannot compare {} with `{reference}`", path.display());
            committed.add(path).with_context(cannot)?;
        }
        Ok(committed)
    }

    /// Whether the commit has this very record, in whichever file and however it is indented.
    pub fn has(&self, case: &Case) -> bool {
        self.digests.contains(&digest(case))
    }

    fn add(&mut self, path: &Path) -> Result<()> {
        ensure!(path != "-", "standard input is in no repository");
        let (path, copy) = (path.canonicalize()?, tempfile::tempdir()?);
        let (folder, name) = match path.parent().zip(path.file_name()) {
            Some(parts) if !path.is_dir() => parts,
            _ => (path.as_path(), OsStr::new(".")),
        };
        let git = Git { folder, index: copy.path().join("index") };
        let prefix = git.run(&["rev-parse", "--show-prefix"], &[])?;
        let wanted = format!("{}^{{commit}}", self.reference);
        let commit = match git.run(&["rev-parse", "--verify", "--quiet", "--end-of-options", &wanted], &[]) {
            Ok(commit) => String::from_utf8_lossy(&commit).trim().to_owned(),
            // Before the first commit, every record is new.
            Err(_) if self.reference == "HEAD" => return Ok(()),
            Err(_) => bail!("its repository has no such commit\nhelp: in a shallow clone, fetch it first"),
        };
        git.run(&["read-tree", &commit], &[])?;
        let files = git.run(&[OsStr::new("ls-files"), "-z".as_ref(), "--".as_ref(), name], &[])?;
        let tree = copy.path().join("tree/");
        let checkout = ["checkout-index", "-z", "--stdin", "--prefix"].map(OsStr::new);
        git.run(&[&checkout[..], &[tree.as_os_str()]].concat(), &files)?;
        self.commits.push(commit);

        let inside = tree.join(OsStr::from_bytes(prefix.strip_suffix(b"\n").unwrap_or(&prefix))).join(name);
        // What could not be read then counts as new now, which is the safe side.
        Inputs::new(vec![inside]).read(&mut |event| {
            if let Event::Case(case) = event {
                self.digests.insert(digest(&case));
            }
            ControlFlow::Continue(())
        });
        Ok(())
    }
}

fn digest(case: &Case) -> [u8; 32] {
    // A bundle's own copy of a script can spoil a stage without a change to the record.
    let spoilt = Vec::from_iter(case.stages.iter().map(|stage| stage.script.as_ref().err().map(|it| &it.computed)));
    Sha256::digest(format!("{}{spoilt:?}", case.record)).into()
}

/// Git with an index of its own, so that nothing in the repository changes.
struct Git<'a> {
    folder: &'a Path,
    index: PathBuf,
}

impl Git<'_> {
    fn run(&self, words: &[impl AsRef<OsStr>], input: &[u8]) -> Result<Vec<u8>> {
        let mut stdin = tempfile::tempfile()?;
        stdin.write_all(input).and_then(|()| stdin.rewind())?;
        let mut git = Command::new("git");
        git.arg("-C").arg(self.folder).arg("--literal-pathspecs").env("GIT_INDEX_FILE", &self.index).stdin(stdin);
        // A link could lead from the old copy to today's file, which would then seem unchanged.
        git.args(
            ["core.symlinks", "core.fsmonitor", "core.splitIndex"]
                .map(|off| ["-c".to_owned(), format!("{off}=false")])
                .concat(),
        );
        // A hook inherits these, and they hold only at the top of its own repository.
        git.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE");
        let output = git.args(words).output().context("cannot run git")?;
        ensure!(output.status.success(), "git said: {}", String::from_utf8_lossy(&output.stderr).trim());
        Ok(output.stdout)
    }
}
