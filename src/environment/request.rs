//! Which environments a run needs, and the order in which they take their versions from each other.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::builder::{Builder, Commit, Order};
use super::installed::has_pytest;
use super::manifest::Manifest;
use super::resolve::Preference;
use super::store::{Lock, Slot, Store};
use super::tree::Tree;
use crate::changes::Repository;
use crate::interrupt;
use crate::python::{Built, Interpreter, PackageChange, probe};

/// What `--install-missing` and `--packages-at` ask for.
#[derive(Debug, Clone)]
pub struct Request {
    /// Absolute and free of links.
    project: PathBuf,
    /// `None` if the run has only scripts.
    tests: Option<Vec<PathBuf>>,
    commit: Option<Commit>,
}

/// The interpreters that own code runs on.
pub struct Environments {
    /// In the order in which they were named, after the commit's if there is one.
    pub pythons: Vec<Interpreter>,
    pub passed_over: Vec<String>,
    /// These keep other runs from changing the environments.
    pub leases: Vec<Lock>,
}

impl Request {
    /// An error is one of usage.
    pub fn new(project: &Path, tests: Option<&[PathBuf]>, packages_at: Option<&str>) -> Result<Self> {
        let project =
            project.canonicalize().with_context(|| format!("cannot use the project {}", project.display()))?;
        let commit = packages_at.map(|reference| {
            find_commit(&project, reference).with_context(|| format!("cannot use --packages-at {reference}"))
        });
        let tests = tests.map(|paths| paths.iter().filter_map(|path| path.canonicalize().ok()).collect());
        Ok(Self { commit: commit.transpose()?, project, tests })
    }

    /// Builds or reuses an environment for each of `named` that is not one already, and blocks meanwhile.
    ///
    /// Returns `None` if there is nothing to install. With `may_pass_over`, a Python that cannot have one is left out.
    pub fn fulfil(&self, named: &[Interpreter], may_pass_over: bool) -> Result<Option<Environments>> {
        let Some((builder, store)) = self.begin(named).context("cannot build the project's environments")? else {
            return Ok(None);
        };
        let mut pythons: Vec<Option<Interpreter>> =
            named.iter().map(|it| it.is_environment.then(|| it.clone())).collect();
        let (mut slots, mut leases, mut failures) = (Vec::<Slot>::new(), Vec::new(), Vec::new());
        // The user's own environment sets the versions. Otherwise the oldest Python does, as it has the least choice.
        let mut preferences = pythons.iter().flatten().next().map(Preference::all_in);
        let mut bare: Vec<(usize, &Interpreter)> =
            named.iter().enumerate().filter(|(_, it)| !it.is_environment).collect();
        bare.sort_by_key(|(_, python)| &python.version);
        if !may_pass_over {
            bare.iter().try_for_each(|(_, base)| check_version(&builder.manifest, base))?;
        }
        for (place, base) in bare {
            let slot = store.slot(base, false);
            if slots.contains(&slot) {
                continue;
            }
            let order =
                Order { slot: &slot, base, commit: None, preferences: preferences.as_deref().unwrap_or_default() };
            match check_version(&builder.manifest, base).and_then(|()| obtain(&builder, &order, &mut leases)) {
                Ok(python) => {
                    preferences.get_or_insert_with(|| Preference::all_in(&python));
                    pythons[place] = Some(python);
                }
                Err(error) if may_pass_over && interrupt::received().is_none() => failures.push(error),
                Err(error) => return Err(error),
            }
            slots.push(slot);
        }
        let mut pythons: Vec<Interpreter> = pythons.into_iter().flatten().collect();
        if let Some(error) = failures.pop_if(|_| pythons.is_empty()) {
            return Err(error);
        }
        if let (Some(commit), Some(base), Some(current)) = (&self.commit, named.first(), pythons.first()) {
            let (slot, preferences) = (&store.slot(base, true), &Preference::all_in(current));
            pythons.insert(0, obtain(&builder, &Order { slot, base, commit: Some(commit), preferences }, &mut leases)?);
        }
        let passed_over = failures.iter().map(|error| format!("passed over: {error:#}")).collect();
        Ok(Some(Environments { pythons, passed_over, leases }))
    }

    fn begin(&self, named: &[Interpreter]) -> Result<Option<(Builder, Store)>> {
        if self.commit.is_none() && named.iter().all(|python| python.is_environment) {
            return Ok(None);
        }
        let manifest = Manifest::read(&self.project)?;
        let is_optional = manifest.is_empty() && self.commit.is_none();
        if is_optional && self.tests.is_none() {
            return Ok(None);
        }
        let tree = Tree::survey(&manifest)?;
        let needs_pytest = tree.needs_pytest(&self.project, self.tests.as_deref().unwrap_or_default())?;
        // A project that names no package may count on those that its Pythons have.
        if is_optional && (!needs_pytest || named.iter().all(has_pytest)) {
            return Ok(None);
        }
        let store = Store::open(&self.project)?;
        Ok(Some((Builder { manifest, tree, needs_pytest, build_lock: store.lock()? }, store)))
    }
}

fn find_commit(project: &Path, reference: &str) -> Result<Commit> {
    let Some(id) = Repository::for_folder(project)?.commit(reference) else {
        bail!("git knows no such commit\n  help: fetch it first; a checkout in CI often has only the newest commit");
    };
    Ok(Commit { reference: reference.to_owned(), id })
}

fn check_version(manifest: &Manifest, python: &Interpreter) -> Result<()> {
    ensure!(
        manifest.admits([python.version.major, python.version.minor, python.version.micro]),
        "cannot build an environment for Python {}: the project requires Python {}\n  \
         help: name another Python, or widen the requirement in pyproject.toml to try this one",
        python.release(),
        manifest.requires_python().unwrap_or_default()
    );
    Ok(())
}

fn obtain(builder: &Builder, order: &Order, leases: &mut Vec<Lock>) -> Result<Interpreter> {
    let reference = order.commit.map(|commit| commit.reference.clone());
    let at = reference.as_ref().map(|reference| format!(" with the packages at {reference}")).unwrap_or_default();
    let python = builder.update(order).and_then(|()| probe(&order.slot.python()));
    let python =
        python.with_context(|| format!("cannot build an environment for Python {}{at}", order.base.release()))?;
    leases.push(order.slot.lease()?);
    Ok(Interpreter { built: Some(Built { base: order.base.path.clone(), reference }), ..python })
}

/// Says how the packages of each built environment differ from the reference's, whether or not anything drifts.
pub fn package_notes(reference: &Interpreter, pythons: &[Arc<Interpreter>]) -> Vec<String> {
    let is_bump = reference.built.as_ref().is_some_and(|built| built.reference.is_some());
    let mut notes = Vec::new();
    for python in pythons.iter().filter(|python| python.label != reference.label) {
        let mut changes = reference.packages.changes_to(&python.packages);
        match (&reference.built, &python.built) {
            (None, None) => continue,
            (Some(_), Some(_)) => {}
            // An environment of the user's own holds any number of tools that the tests do not use.
            _ => changes.retain(|change| change.old.is_some() && change.new.is_some()),
        }
        let (old, new) = (&reference.label, &python.label);
        if !changes.is_empty() {
            let changes: Vec<String> = changes.iter().map(PackageChange::to_string).collect();
            notes.push(format!("packages that differ from {old} to {new}: {}", changes.join(", ")));
        } else if is_bump && reference.release() == python.release() {
            notes.push(format!("no package has another version in {old} than in {new}"));
        }
    }
    notes
}
