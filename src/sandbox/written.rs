//! Finds the files that a process has written or removed, once it has ended.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex_lite::Regex;

use super::scratch::{SCRIPT_NAME, Scratch};
use super::view::is_cache;

/// The file beside the script in which the guest's `script.py` keeps standard input.
const STDIN_NAME: &str = ".failmap-stdin";

/// Each file or link by its path from the working directory, with the place where it lies, or `None` if it was removed.
///
/// A file counts even if it was written with what it held before: the project may lack it on another machine.
pub fn written(scratch: &Scratch) -> io::Result<BTreeMap<PathBuf, Option<PathBuf>>> {
    let (start, mut written) = (scratch.working_directory(), BTreeMap::new());
    let top = scratch.view().map_or_else(|| scratch.work(), |view| view.writable());
    let mut untouched = scratch.view().map(|view| view.stamps()).unwrap_or_default();
    let is_ours = |name: &OsStr| scratch.view().is_none() && (name == SCRIPT_NAME || name == STDIN_NAME);
    for place in files_under(&top, |name| is_cache(name) || is_ours(name))? {
        let found = place.symlink_metadata()?;
        if !untouched.remove(&place).is_some_and(|stamp| stamp.fits(&found)) {
            written.insert(relative(&place, &start), Some(place));
        }
    }
    written.extend(untouched.into_keys().map(|place| (relative(&place, &start), None)));

    // The home folder is the temporary one too. Libraries keep their caches in its hidden folders.
    let is_passing = |name: &OsStr| name.as_bytes().starts_with(b".") || has_random_name(name);
    for place in files_under(&scratch.home(), |name| is_cache(name) || is_passing(name))? {
        written.insert(Path::new("~").join(relative(&place, &scratch.home())), Some(place));
    }
    Ok(written)
}

/// Whether `mktemp`, or `tempfile` in a child process, made up the name. The script's own `tempfile` counts instead.
fn has_random_name(name: &OsStr) -> bool {
    static RANDOM: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^tmp(?:\w{8}(?:\.|$)|\.\w{10}$)").expect("it is a valid pattern"));
    name.to_str().is_some_and(|name| RANDOM.is_match(name) && !name.starts_with("tmp_fm"))
}

/// Follows no link, and unlocks what the process locked.
fn files_under(top: &Path, is_left_out: impl Fn(&OsStr) -> bool) -> io::Result<Vec<PathBuf>> {
    let (mut files, mut pending) = (Vec::new(), vec![top.to_owned()]);
    while let Some(folder) = pending.pop() {
        if !folder.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            continue;
        }
        fs::set_permissions(&folder, Permissions::from_mode(0o700))?;
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let kind = entry.file_type()?;
            if is_left_out(&entry.file_name()) {
                continue;
            }
            if kind.is_dir() {
                pending.push(entry.path());
            } else if kind.is_file() || kind.is_symlink() {
                files.push(entry.path());
            }
        }
    }
    Ok(files)
}

fn relative(place: &Path, start: &Path) -> PathBuf {
    let below =
        |(steps, above): (usize, &Path)| Some(Path::new(&"../".repeat(steps)).join(place.strip_prefix(above).ok()?));
    start.ancestors().enumerate().find_map(below).unwrap_or_else(|| place.to_owned())
}
