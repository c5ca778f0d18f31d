//! Brings one environment up to date: first its packages, then the project itself.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use sha2::{Digest, Sha256};

use super::installed::Distribution;
use super::link;
use super::manifest::{Manifest, Packaging};
use super::resolve::{Preference, install_packages};
use super::store::{Lock, Slot, Stamp};
use super::tree::{Tree, TreeCopy, manifests_under};
use super::uv::Uv;
use crate::interrupt;
use crate::python::{Interpreter, install, normalised, probe};

/// The variables that change which versions uv chooses.
const RESOLVER_VARIABLES: [&str; 5] =
    ["UV_CONSTRAINT", "UV_OVERRIDE", "UV_RESOLUTION", "UV_PRERELEASE", "UV_EXCLUDE_NEWER"];
const OWN_ENVIRONMENT: &str = "or make an environment yourself and pass it to --python";

#[derive(Debug, Clone)]
pub struct Commit {
    /// As the user named it.
    pub reference: String,
    pub id: String,
}

pub struct Builder {
    pub manifest: Manifest,
    pub tree: Tree,
    pub needs_pytest: bool,
    pub build_lock: Lock,
}

/// One environment to be had.
pub struct Order<'a> {
    pub slot: &'a Slot,
    pub base: &'a Interpreter,
    /// Where the packages are named, if not in the working tree.
    pub commit: Option<&'a Commit>,
    pub preferences: &'a [Preference],
}

impl Builder {
    /// Runs uv only if something that the environment was built from has changed.
    pub fn update(&self, order: &Order) -> Result<()> {
        let Order { slot, base, commit, preferences } = *order;
        let variables = RESOLVER_VARIABLES.map(std::env::var_os);
        let inputs = (&base.build, commit.map(|commit| &commit.id), preferences, self.needs_pytest, variables);
        let inputs = format!("{} {inputs:?} {}", env!("CARGO_PKG_VERSION"), self.tree.manifests);
        let packages = hex::encode(Sha256::digest(inputs));
        let stamp = slot.stamp().filter(|stamp| stamp.packages == packages);
        if stamp.as_ref().is_some_and(|stamp| stamp.project == self.tree.digest(stamp.only_copied)) {
            return Ok(());
        }

        let copy = TreeCopy(slot.copy_folder());
        let uv = Uv::new(slot, copy.place_of(&self.manifest.folder), &self.build_lock)?;
        slot.begin_change()?;
        // Taken before the copy is, so that an edit during the build makes the next run build again.
        let [of_sources, of_metadata] = [false, true].map(|only_metadata| self.tree.digest(only_metadata));
        let python = if stamp.is_some() {
            install::announce(&format!("building the project again for Python {}", base.release()));
            probe(&slot.python())?
        } else {
            self.install_packages(order, &uv, &copy)?
        };
        let is_copy_current = stamp.is_none() && commit.is_none();
        if !is_copy_current {
            self.copy_working_tree(&uv, &copy)?;
        }
        let only_copied = self.install_project(&python, &uv, &copy, is_copy_current)?;
        slot.set_stamp(&Stamp { packages, project: if only_copied { of_metadata } else { of_sources }, only_copied })
    }

    fn copy_working_tree(&self, uv: &Uv, copy: &TreeCopy) -> Result<()> {
        self.tree.copy_to(copy)?;
        Ok(fs::create_dir_all(&uv.folder)?)
    }

    /// Makes the environment anew, and returns its interpreter.
    fn install_packages(&self, order: &Order, uv: &Uv, copy: &TreeCopy) -> Result<Interpreter> {
        let mut preferences = order.preferences.to_vec();
        match order.commit {
            Some(commit) => {
                self.tree.export_to(&commit.id, copy)?;
                // Where the two name a package differently, the working tree's choice must not hide the commit's.
                let changed = changed_words(&self.tree.manifests, &manifests_under(&copy.0));
                preferences.retain(|preference| !changed.contains(&preference.name));
            }
            None => self.copy_working_tree(uv, copy)?,
        }
        let manifest = Manifest::read(&uv.folder)?;
        let mut sources = manifest.sources().join(", ");
        if let Some(Commit { reference, .. }) = order.commit {
            ensure!(!manifest.is_empty(), "the project names no packages at that commit");
            sources += &format!(" at {reference}");
        }
        let what = if sources.is_empty() { "with pytest".to_owned() } else { format!("from {sources}") };
        install::announce(&format!("building an environment for Python {} {what}", order.base.release()));

        let environment = order.slot.environment();
        if environment.exists() {
            fs::remove_dir_all(&environment).with_context(|| format!("cannot remove {}", environment.display()))?;
        }
        uv.create_environment(&order.base.path)
            .map_err(|error| anyhow!("{error:#}\n  help: update uv, {OWN_ENVIRONMENT}"))?;
        let python = probe(&order.slot.python())?;
        install_packages(uv, &python, &manifest, self.needs_pytest, &preferences).map_err(|error| {
            anyhow!("{error:#}\n  help: mend what uv names, in the project or in uv's settings, {OWN_ENVIRONMENT}")
        })?;
        Ok(python)
    }

    /// Installs the working tree's own distributions, and links them to it. Returns whether their builds only copied.
    fn install_project(&self, python: &Interpreter, uv: &Uv, copy: &TreeCopy, is_current: bool) -> Result<bool> {
        let is_site = |folder: &&PathBuf| folder.starts_with(&python.prefix) && folder.ends_with("site-packages");
        let site = python.import_path.iter().find(is_site).context("it has no site-packages")?;
        link::unlink(site);
        let own = || -> Vec<Distribution> {
            let is_own = |it: &Distribution| it.source().is_some_and(|folder| folder.starts_with(&copy.0));
            Distribution::all(python).into_iter().filter(is_own).collect()
        };
        let installed = own();
        let outdated = installed.iter().filter(|it| !is_current || it.is_editable()).filter_map(Distribution::source);
        let mut folders: Vec<PathBuf> = outdated.filter(|folder| folder.is_dir()).collect();
        let is_installed = installed.iter().any(|it| it.source().as_ref() == Some(&uv.folder));
        let reinstall =
            |folders: &[PathBuf]| uv.on_environment(&["pip", "install", "--no-deps", "--reinstall"], folders);
        match self.manifest.packaging() {
            Packaging::Declared if !is_installed => folders.push(uv.folder.clone()),
            Packaging::Possible if !is_installed => {
                if let Err(error) = reinstall(std::slice::from_ref(&uv.folder)) {
                    ensure!(interrupt::received().is_none(), error);
                    install::announce(
                        "  The project is not installed: it has no [build-system], and setuptools failed",
                    );
                }
            }
            _ => {}
        }
        if !folders.is_empty() {
            reinstall(&folders)
                .map_err(|error| anyhow!("{error:#}\n  help: mend the project's build, {OWN_ENVIRONMENT}"))?;
        }
        link::link(&own(), site, &self.manifest.folder, &self.tree)
    }
}

/// The words, as package names, of the lines that only one of the two texts has.
fn changed_words(new: &str, old: &str) -> BTreeSet<String> {
    let [new, old] = [new, old].map(|text| text.lines().collect::<BTreeSet<_>>());
    let is_separator = |c: char| !c.is_alphanumeric() && !"-_.".contains(c);
    new.symmetric_difference(&old).flat_map(|line| line.split(is_separator)).map(normalised).collect()
}
