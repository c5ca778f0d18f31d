//! Makes an installed project run from the working tree.
//!
//! An editable install would do that, but its build writes into the project. So the project is installed from a copy,
//! and each installed file that the working tree has too is then removed. A `.pth` file leads to the working tree, and
//! a finder to the modules that only the build has.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::installed::Distribution;
use super::tree::Tree;

const PATH_FILE: &str = "_failmap_project.pth";
const FINDER: &str = "_failmap_built_modules";
/// How many of a distribution's modules are looked for in the tree, to find the folder that it is imported from.
const MAX_SOUGHT: usize = 8;

/// Returns whether the builds only copied files, so that an edit to the code calls for no new build.
pub fn link(own: &[Distribution], site: &Path, project: &Path, tree: &Tree) -> Result<bool> {
    let (mut folders, mut built, mut only_copied) = (BTreeSet::new(), BTreeMap::new(), true);
    for mut files in own.iter().map(Distribution::files) {
        files.retain(|file| site.join(file).exists());
        let Some(folder) = import_folder(&files, site, project, tree) else {
            only_copied &= files.is_empty();
            continue;
        };
        let (copies, made): (Vec<_>, Vec<_>) = files.iter().partition(|file| is_copy(file, site, &folder));
        only_copied &= made.is_empty();
        built.extend(made.iter().filter_map(|file| Some((module_name(file)?, file.to_str()?.to_owned()))));
        // A package looks for its data beside itself, so one whose build makes data has to stay where that is.
        let is_in_package = |file: &Path| copies.iter().any(|copy| copy.iter().next() == file.iter().next());
        if !made.iter().any(|file| module_name(file).is_none() && is_in_package(file) && !is_for_tools(file)) {
            remove(&copies, site)?;
            folders.insert(folder);
        }
    }
    let source = project.join("src");
    if own.is_empty() && source.is_dir() && !source.join("__init__.py").exists() {
        folders.insert(source);
    }

    let mut lines: Vec<Vec<u8>> = folders.iter().map(|folder| folder.as_os_str().as_bytes().to_vec()).collect();
    if !built.is_empty() {
        fs::write(site.join(FINDER).with_extension("py"), include_str!("built_modules.py"))?;
        lines.push(format!("import {FINDER}; {FINDER}.install({})", serde_json::to_string(&built)?).into());
    }
    fs::write(site.join(PATH_FILE), lines.join(&b'\n'))?;
    Ok(only_copied)
}

/// Undoes the `.pth` file, so that uv's own runs of the interpreter see nothing of the working tree.
pub fn unlink(site: &Path) {
    let _ = fs::remove_file(site.join(PATH_FILE));
}

/// The folder of the project that holds most of `files`.
fn import_folder(files: &[PathBuf], site: &Path, project: &Path, tree: &Tree) -> Option<PathBuf> {
    let mut folders = BTreeSet::new();
    for module in files.iter().filter(|file| file.extension().is_some_and(|it| it == "py")).take(MAX_SOUGHT) {
        let alike = tree.files.iter().filter(|file| file.ends_with(module));
        folders.extend(alike.filter_map(|file| file.ancestors().nth(module.iter().count())));
    }
    let copies = |folder: &Path| files.iter().filter(|file| is_copy(file, site, folder)).count();
    let counted = folders.into_iter().filter(|folder| folder.starts_with(project)).map(|it| (copies(it), it));
    let best = counted
        .filter(|(copies, _)| *copies > 0)
        .min_by_key(|&(copies, folder)| (std::cmp::Reverse(copies), folder.iter().count()));
    best.map(|(_, folder)| folder.to_owned())
}

/// A compiled module is never a copy: one in the working tree would not follow its sources.
fn is_copy(file: &Path, site: &Path, folder: &Path) -> bool {
    let original = folder.join(file);
    !file.starts_with("..")
        && file.extension().is_none_or(|extension| extension != "so" && extension != "pth")
        && original.is_file()
        && fs::read(original).is_ok_and(|original| fs::read(site.join(file)).is_ok_and(|copy| copy == original))
}

/// `shop.fast` for `shop/fast.abi3.so`. A package's `__init__` has none, since it decides where the rest is found.
fn module_name(file: &Path) -> Option<String> {
    let path = file.to_str().filter(|path| path.ends_with(".py") || path.ends_with(".so"))?;
    let stem = path.split('.').next().filter(|stem| !stem.is_empty() && !stem.ends_with("__init__"))?;
    Some(stem.replace('/', "."))
}

/// Whether only compilers and type checkers read it.
fn is_for_tools(file: &Path) -> bool {
    file.extension().is_some_and(|extension| ["c", "cpp", "h", "pyi", "typed"].iter().any(|known| extension == *known))
}

fn remove(files: &[&PathBuf], site: &Path) -> Result<()> {
    files.iter().try_for_each(|file| fs::remove_file(site.join(file)))?;
    // An empty folder would still be importable after the working tree has lost that package.
    let folders: BTreeSet<&Path> = files.iter().flat_map(|file| file.ancestors().skip(1)).collect();
    for folder in folders.into_iter().rev().map(|folder| site.join(folder)) {
        if fs::read_dir(&folder)?.flatten().all(|entry| entry.file_name() == "__pycache__") {
            fs::remove_dir_all(folder)?;
        }
    }
    Ok(())
}
