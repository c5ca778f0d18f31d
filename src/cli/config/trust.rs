//! What a settings file may say when nobody has named it. It may have come with downloaded cases.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Result, bail};
use rustix::process::geteuid;

use super::file::{KeyEntry, SettingsFile};
use crate::output::{is_report, resolve};
use crate::python::Spec;

/// A key that is in neither list needs `--config`, so a new flag is safe until someone has thought about it.
const HARMLESS: &str = "id stage category group expect-records jobs engine strict repeat no-explain \
    timeout memory max-output max-disk max-files max-threads max-descriptors format verbose quiet full \
    outcomes-only tolerance variants k split seed ignore isolated max-processes";
/// These are allowed inside the file's own folder.
const PLACES: &str = "paths baseline report resume samples";

pub fn check(file: &SettingsFile, KeyEntry { key, values, .. }: &KeyEntry) -> Result<()> {
    let is_among = |keys: &str| keys.split_whitespace().any(|known| known == key);
    let danger = match key.as_str() {
        _ if file.is_named => None,
        _ if is_planted(&file.path) => Some("count if it belongs to another user"),
        _ if is_among(HARMLESS) => None,
        _ if is_among(PLACES) && !values.iter().all(|path| is_inside(file.folder(), path)) => {
            Some("name a place outside its own folder")
        }
        // A baseline and a journal are read before they are written, and any other file is refused then.
        "report" if values.iter().any(|path| holds_something_else(&file.folder().join(path))) => {
            Some("replace a file that is not one of failmap's reports")
        }
        _ if is_among(PLACES) => None,
        "python" => (!values.iter().all(|spec| is_version(spec))).then_some("name a program to run, only a version"),
        "no-sandbox" => Some("lift the sandbox"),
        "replay" => Some("replay a report in place of the run that was asked for"),
        "stdin" => Some("give scripts a file to read"),
        "accept" => Some("rewrite snapshots"),
        "allow-port" => Some("let tests reach a port"),
        "allow-read" | "project" | "tests" | "doctests" => Some("widen what scripts may read"),
        "install-missing" | "packages-at" => Some("install anything"),
        _ => Some("set it"),
    };
    let Some(danger) = danger else { return Ok(()) };
    bail!(
        "`{key}`: a settings file that was only found may not {danger}\n\
         help: if you trust the file, name it with `--config {}`; --no-config ignores it",
        file.path.display()
    )
}

/// Anyone can leave a file in a shared folder such as /tmp. In a container, a whole checkout may be another user's.
fn is_planted(file: &Path) -> bool {
    let owner = |path: &Path| path.symlink_metadata().map(|found| found.uid()).ok();
    ![Some(0), Some(geteuid().as_raw()), owner(Path::new("."))].contains(&owner(file))
}

fn holds_something_else(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| !found.is_file() || found.len() > 0 && !is_report(path))
}

fn is_inside(folder: &Path, path: &str) -> bool {
    let folder = Path::new(".").join(folder);
    resolve(&folder.join(path)).is_ok_and(|place| resolve(&folder).is_ok_and(|folder| place.starts_with(folder)))
}

fn is_version(spec: &str) -> bool {
    spec.parse().is_ok_and(|spec: Spec| !matches!(spec, Spec::Command(_)) || spec == Spec::default())
}
