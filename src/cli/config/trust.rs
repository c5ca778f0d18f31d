//! What a settings file may say when nobody has named it. It may have come with downloaded cases.

use std::path::Path;

use anyhow::{Result, bail};

use super::file::{KeyEntry, SettingsFile};
use crate::output::resolve;
use crate::python::Spec;

/// A key that is in neither list needs `--config`, so a new flag is safe until someone has thought about it.
const HARMLESS: &str = "id stage category group shard expect-records jobs engine strict repeat no-explain \
    timeout memory max-output max-disk max-files max-threads max-descriptors format verbose quiet full \
    variants k split seed";
/// These are allowed inside the file's own folder.
const PLACES: &str = "paths baseline report resume out samples";

pub fn check(file: &SettingsFile, KeyEntry { key, values, .. }: &KeyEntry) -> Result<()> {
    let is_among = |keys: &str| keys.split_whitespace().any(|known| known == key);
    let danger = match key.as_str() {
        _ if file.is_named || is_among(HARMLESS) => None,
        _ if is_among(PLACES) => {
            values.iter().any(|path| !is_inside(file.folder(), path)).then_some("name a place outside its own folder")
        }
        "python" => (!values.iter().all(|spec| is_version(spec))).then_some("name a program to run, only a version"),
        "no-sandbox" => Some("lift the sandbox"),
        "allow-read" | "project" | "tests" | "doctests" => Some("widen what scripts may read"),
        "install-missing" => Some("install anything"),
        _ => Some("set it"),
    };
    let Some(danger) = danger else { return Ok(()) };
    bail!(
        "`{key}`: a settings file that was only found may not {danger}\n\
         help: if you trust the file, name it with `--config {}`; --no-config ignores it",
        file.path.display()
    )
}

fn is_inside(folder: &Path, path: &str) -> bool {
    let folder = Path::new(".").join(folder);
    resolve(&folder.join(path)).is_ok_and(|place| resolve(&folder).is_ok_and(|folder| place.starts_with(folder)))
}

fn is_version(spec: &str) -> bool {
    spec.parse().is_ok_and(|spec: Spec| !matches!(spec, Spec::Command(_)) || spec == Spec::default())
}
