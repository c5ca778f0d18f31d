//! Installs what a manifest names, in the versions of another environment where those fit.

use std::collections::BTreeSet;

use anyhow::Result;

use super::installed::{Distribution, has_pytest};
use super::manifest::{Manifest, PYPROJECT, Packaging, text_of};
use super::uv::Uv;
use crate::interrupt;
use crate::python::{Interpreter, install, normalised};

/// A version that another environment has.
#[derive(Debug, Clone)]
pub struct Preference {
    pub name: String,
    version: String,
    is_pure: bool,
    is_prebuilt: bool,
}

impl Preference {
    pub fn all_in(python: &Interpreter) -> Vec<Self> {
        let published = Distribution::all(python).into_iter().filter(Distribution::is_from_index);
        published
            .map(|it| Self { is_pure: it.is_pure(), is_prebuilt: it.is_prebuilt(), name: it.name, version: it.version })
            .collect()
    }

    fn pin(&self) -> String {
        format!("{}=={}", self.name, self.version)
    }
}

/// What uv is asked to install.
#[derive(Default)]
struct Requirements {
    files: Vec<String>,
    flags: Vec<String>,
    /// Versions from the project's lock file, which come before any preference.
    locked: Vec<(String, String)>,
}

/// Fills an empty environment. `python` is its interpreter.
pub fn install_packages(
    uv: &Uv,
    python: &Interpreter,
    manifest: &Manifest,
    needs_pytest: bool,
    preferences: &[Preference],
) -> Result<()> {
    let groups = manifest.tests.groups.iter().map(|group| format!("--group={group}"));
    let extras = manifest.tests.extras.iter().map(|extra| format!("--extra={extra}"));
    if manifest.is_locked() {
        let mut words: Vec<String> = groups.chain(extras).collect();
        words.extend(manifest.is_workspace_root().then(|| "--all-packages".to_owned()));
        // The default groups are often full of linters, which may not run on a new Python at all.
        words.extend(manifest.has_test_group().then(|| "--no-default-groups".to_owned()));
        uv.on_environment(&["sync", "--no-editable"], &words)?;
        let installed = Preference::all_in(python);
        if !needs_pytest || has_pytest(python) {
            return Ok(());
        }
        let kept = uv.write("locked", &installed.iter().map(Preference::pin).collect::<Vec<_>>())?;
        let (files, flags) = (vec![uv.write("requirements", &["pytest".to_owned()])?], vec!["-c".to_owned(), kept]);
        return install(uv, &Requirements { files, flags, ..Requirements::default() }, preferences);
    }

    let mut others = manifest.other_requirements();
    others.extend(needs_pytest.then(|| "pytest".to_owned()));
    let (files, locked) = (manifest.requirements_files(), manifest.locked_versions()?);
    let mut requirements = Requirements { files, flags: groups.collect(), locked };
    requirements.files.push(uv.write("requirements", &others)?);
    if manifest.packaging() != Packaging::Declared && manifest.has_project_table() {
        requirements.files.push(PYPROJECT.to_owned());
        requirements.flags.extend(extras);
    }
    install(uv, &requirements, preferences)
}

/// An old release of a compiled package seldom builds on a new Python. So where the other environment had a wheel,
/// only a version with a wheel will do. If that fails, compiled packages are chosen freely.
fn install(uv: &Uv, requirements: &Requirements, preferences: &[Preference]) -> Result<()> {
    let prebuilt = preferences.iter().filter(|it| it.is_prebuilt).map(|it| format!("--only-binary={}", it.name));
    let first = attempt(uv, requirements, preferences, &prebuilt.collect::<Vec<_>>());
    let pure: Vec<Preference> = preferences.iter().filter(|it| it.is_pure).cloned().collect();
    if first.is_ok() || pure.len() == preferences.len() || interrupt::received().is_some() {
        return first;
    }
    install::announce("  Trying other versions of the compiled packages");
    attempt(uv, requirements, &pure, &[])
}

fn attempt(uv: &Uv, requirements: &Requirements, preferences: &[Preference], flags: &[String]) -> Result<()> {
    let Requirements { files, locked, .. } = requirements;
    let locked_names: BTreeSet<String> = locked.iter().map(|(name, _)| normalised(name)).collect();
    let unlocked = preferences.iter().filter(|it| !locked_names.contains(&it.name)).map(Preference::pin);
    let wished: Vec<String> =
        locked.iter().map(|(name, version)| format!("{name}=={version}")).chain(unlocked).collect();
    let mut words = [&requirements.flags, flags].concat();
    if !wished.is_empty() {
        // Only `compile` takes preferences: the versions in the file that it is about to write. Its result is used as
        // constraints, since by itself it lacks the indexes and hashes that the project's files name.
        let chosen = uv.write("versions", &wished)?;
        let compile = ["pip", "compile", "--no-header", "--no-annotate", "--output-file", &chosen];
        uv.on_environment(&compile, &[&words[..], files].concat())?;
        let text = text_of(&uv.folder.join(&chosen));
        let pins = text.lines().filter_map(|line| line.split_whitespace().next()).filter(|word| word.contains("=="));
        words.extend(["-c".to_owned(), uv.write("versions", &pins.map(str::to_owned).collect::<Vec<_>>())?]);
    }
    words.extend(files.iter().flat_map(|file| ["-r".to_owned(), file.clone()]));
    uv.on_environment(&["pip", "install"], &words)
}
