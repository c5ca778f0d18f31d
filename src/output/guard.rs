//! Refuses an output that would replace an input, a bundle or another output.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::anyhow;

use super::atomic::Destination;
use super::loss::{Replaces, loss};
use super::place::resolve;
use crate::exit::{Failure, usage};
use crate::input::{Contents, FileId};

/// The outputs that one command has been allowed to write so far. Its inputs are in [`crate::input::reads`].
#[derive(Default)]
pub struct Guard {
    /// Each file with the flag that named it.
    outputs: Vec<(&'static str, PathBuf)>,
}

impl Guard {
    /// Allows the output that `flag` names, having made sure that it can be written.
    pub fn allow(&mut self, flag: &'static str, path: &Path, replaces: Replaces) -> Result<Destination, Failure> {
        let mut destination = Destination { name: path.to_owned(), file: None, replaces };
        if fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir()) {
            return Ok(destination);
        }
        let names_folder = path.as_os_str().as_bytes().ends_with(b"/");
        let file = if names_folder { Err(ErrorKind::IsADirectory.into()) } else { resolve(path) };
        let file = file.map_err(|error| Failure::from(error).context(destination.cannot_write()))?;
        if let Some(why) = self.other_output(&file).or_else(|| loss(&file, replaces).map(str::to_owned)) {
            return Err(refusal(flag, path, &why));
        }
        self.outputs.push((flag, file.clone()));
        destination.file = Some(file);
        // The draft is dropped at once, so that a `kill -9` in a long run leaves no temporary file.
        destination.create()?;
        Ok(destination)
    }

    /// Refuses a file that holds a stage for which `keep(id, stage)` is false.
    pub fn require_kept(flag: &str, to: &Destination, keep: impl FnMut(&str, &str) -> bool) -> Result<(), Failure> {
        let existing = to.file.as_ref().filter(|file| file.exists());
        let Some(lost) = existing.and_then(|file| Contents::first_loss(file, keep)) else { return Ok(()) };
        Err(usage(anyhow!(
            "{flag} cannot write {}: it holds {lost}, which would be lost\n\
             help: record that too, name another file, or remove this one first",
            to.name.display()
        )))
    }

    /// The files that have been allowed, with links resolved.
    pub fn outputs(&self) -> Vec<PathBuf> {
        self.outputs.iter().map(|(_, file)| file.clone()).collect()
    }

    fn other_output(&self, file: &Path) -> Option<String> {
        let id = FileId::at(file);
        let is_same = |other: Option<FileId>| id.is_some() && id == other;
        if FileId::of_outputs().into_iter().map(Some).any(is_same) {
            return Some("standard output or standard error goes there".to_owned());
        }
        let clashes = |other: &Path| other.starts_with(file) || file.starts_with(other) || is_same(FileId::at(other));
        let (flag, _) = self.outputs.iter().find(|(_, other)| clashes(other))?;
        Some(format!("{flag} uses it too"))
    }
}

fn refusal(flag: &str, path: &Path, why: &str) -> Failure {
    usage(anyhow!("{flag} cannot write {}: {why}\nhelp: name another file", path.display()))
}
