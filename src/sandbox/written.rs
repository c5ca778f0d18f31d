//! Finds the files that a process has written or removed, once it has ended.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::scratch::{SCRIPT_NAME, Scratch};
use super::view::is_cache;

/// The file beside the script in which the guest's `script.py` keeps standard input.
const STDIN_NAME: &str = ".failmap-stdin";
/// What the names that `tempfile` makes up there have in common.
const TEMPORARY_MARK: &[u8] = b"_fm";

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
    let is_passing = |name: &OsStr| {
        let name = name.as_bytes();
        name.starts_with(b".") || name.starts_with(b"tmp") || memchr::memmem::find(name, TEMPORARY_MARK).is_some()
    };
    for place in files_under(&scratch.home(), |name| is_cache(name) || is_passing(name))? {
        written.insert(Path::new("~").join(relative(&place, &scratch.home())), Some(place));
    }
    Ok(written)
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
