//! The records that a git commit has at the paths of a run.

use std::collections::{BTreeMap, HashSet};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};

use super::git::Repository;
use crate::case::Case;
use crate::input::{Contents, Event, Inputs, is_script};
use crate::interrupt;
use crate::temporary::Temporary;
use crate::text::{count, number, shorten};

/// How many deleted cases a warning names.
const MAX_NAMED: usize = 100;

#[derive(Debug, Default)]
pub struct Committed {
    /// The commit as the user named it.
    pub reference: String,
    /// Its id in the repository of each path. There is none before a first commit.
    pub commits: Vec<String>,
    digests: HashSet<[u8; 32]>,
    /// The id of each committed case, and whether today's input has been seen to hold that id.
    ids: BTreeMap<String, AtomicBool>,
    /// The submodules whose committed records could not be read.
    missing_submodules: Vec<PathBuf>,
    /// The folder that `--project` names.
    project: Option<PathBuf>,
    has_project_changed: OnceLock<bool>,
}

impl Committed {
    pub fn read(reference: &str, paths: &[PathBuf], project: Option<&Path>) -> Result<Self> {
        let mut committed =
            Self { reference: reference.to_owned(), project: project.map(Path::to_owned), ..Self::default() };
        for path in paths {
            // Git must have ended before its copy is removed, or it would write the copy again.
            let added = interrupt::deferred(|| committed.add(path));
            added.with_context(|| format!("cannot compare {} with `{reference}`", path.display()))?;
        }
        Ok(committed)
    }

    /// Whether the commit has this very record, in whichever file and however it is indented, and nothing has
    /// changed in a project that it may read.
    ///
    /// Every case of the input must be passed in, so that [`Self::warnings`] knows which ones are gone.
    pub fn has(&self, case: &Case) -> bool {
        if let Some(is_present) = self.ids.get(&case.id) {
            is_present.store(true, Ordering::Relaxed);
        }
        if !self.digests.contains(&digest(case)) {
            return false;
        }
        let reads_project = self.project.is_some() || case.snapshot.is_some() || is_script(&case.origin.path);
        !(reads_project && self.has_project_changed())
    }

    /// Whatever git cannot tell counts as a change. Cases and baselines are no part of the project.
    fn has_project_changed(&self) -> bool {
        *self.has_project_changed.get_or_init(|| {
            let folder = self.project.as_deref().unwrap_or(Path::new("."));
            let changed = || {
                let commit = Repository::for_folder(&folder.canonicalize().ok()?).ok()?.commit(&self.reference)?;
                Repository::changed(folder, &commit).ok()
            };
            let is_ours = |file: &PathBuf| {
                let may_be_ours = file.is_file() && !is_script(file);
                may_be_ours && matches!(Contents::of(file), Contents::Cases | Contents::Baseline)
            };
            let is_bytecode = |file: &PathBuf| file.iter().any(|name| name == "__pycache__");
            changed().is_none_or(|files| files.iter().any(|file| !is_bytecode(file) && !is_ours(file)))
        })
    }

    /// Describes the changes that select no record, once the whole input has been read.
    pub fn warnings(&self) -> Vec<String> {
        let reference = &self.reference;
        let mut warnings = Vec::new();
        for submodule in &self.missing_submodules {
            warnings.push(format!(
                "the submodule {} is not checked out, or lacks the commit that it had at {reference}; \
                 any record found in it counts as new",
                submodule.display()
            ));
        }
        let deleted = self.ids.iter().filter(|(_, is_present)| !is_present.load(Ordering::Relaxed));
        let deleted: Vec<_> = deleted.map(|(id, _)| shorten(id, 200)).collect();
        if !deleted.is_empty() {
            let (named, rest) = deleted.split_at(deleted.len().min(MAX_NAMED));
            let more = if rest.is_empty() { String::new() } else { format!(" and {} more", number(rest.len() as u64)) };
            let cases = count(deleted.len() as u64, "case");
            warnings.push(format!("{cases} deleted since {reference}: {}{more}", named.join(", ")));
        }
        warnings
    }

    fn add(&mut self, named: &Path) -> Result<()> {
        ensure!(named != "-", "standard input is in no repository");
        let path = named.canonicalize()?;
        let repository = Repository::for_folder(path.parent().filter(|_| !path.is_dir()).unwrap_or(&path))?;
        let commit = match repository.commit(&self.reference) {
            Some(commit) => commit,
            // Before the first commit, every record is new.
            None if self.reference == "HEAD" => return Ok(()),
            None => bail!("its repository has no such commit\nhelp: in a shallow clone, fetch it first"),
        };
        let relative = path.strip_prefix(&repository.root).context("it is outside git's working tree")?;
        let copy = Temporary::new(tempfile::tempdir)?;
        let (tree, index) = (copy.path().join("tree"), copy.path().join("index"));
        self.missing_submodules.extend(repository.export(&commit, relative, &tree, &index)?);
        self.commits.push(commit);

        // A script's id comes from its path, so the copy's id may differ although nothing was deleted.
        let has_stable_ids = !is_script(&path);
        // A record that could not be read then counts as new now, which is the safe side.
        Inputs::new(vec![tree.join(relative).components().collect()]).read(&mut |event| {
            if let Event::Case(case) = event {
                self.digests.insert(digest(&case));
                if has_stable_ids {
                    self.ids.entry(case.id).or_default();
                }
            }
            if interrupt::received().is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        Ok(())
    }
}

fn digest(case: &Case) -> [u8; 32] {
    // A bundle's own copy of a script can make a stage corrupt without a change to the record.
    let mismatches = case.stages.iter().map(|stage| stage.script.as_ref().err().map(|mismatch| &mismatch.computed));
    Sha256::digest(format!("{}{:?}", case.record, mismatches.collect::<Vec<_>>())).into()
}
