//! Refuses an output that would replace an input, a bundle or another output.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::anyhow;
use rustix::stdio;
use walkdir::WalkDir;

use super::atomic::Destination;
use super::place::{FileId, resolve};
use crate::exit::{Failure, usage};
use crate::input::Contents;

/// Whether an output may take the place of a file of cases.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Replaces {
    NoCases,
    /// Only a file that this run does not read.
    OtherCases,
    /// Also an input, because every record that is read is written back.
    OwnInput,
}

/// Knows what one command reads, and what it has been allowed to write so far.
#[derive(Default)]
pub struct Guard {
    inputs: Vec<PathBuf>,
    /// The files under the folders among the inputs. Listed only if an output exists already.
    found: OnceCell<HashSet<FileId>>,
    /// Each with the flag that named it.
    outputs: Vec<(&'static str, PathBuf)>,
}

impl Guard {
    /// `inputs` are all the files and folders that the command reads. `-` is standard input.
    pub fn new(inputs: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        Self { inputs: inputs.into_iter().map(Into::into).collect(), found: OnceCell::new(), outputs: Vec::new() }
    }

    /// Allows the output that `flag` names, having made sure that it can be written.
    pub fn allow(&mut self, flag: &'static str, path: &Path, replaces: Replaces) -> Result<Destination, Failure> {
        let mut destination = Destination { name: path.to_owned(), file: None };
        if fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir()) {
            return Ok(destination);
        }
        let names_folder = path.as_os_str().as_bytes().ends_with(b"/");
        let file = if names_folder { Err(ErrorKind::IsADirectory.into()) } else { resolve(path) };
        let file = file.map_err(|error| Failure::from(error).context(destination.cannot_write()))?;
        if let Some(why) = self.other_output(&file).or_else(|| self.loss(&file, replaces).map(str::to_owned)) {
            return Err(usage(anyhow!("{flag} cannot write {}: {why}\nhelp: name another file", path.display())));
        }
        self.outputs.push((flag, file.clone()));
        destination.file = Some(file);
        // The draft is dropped at once, so that a `kill -9` in a long run strands nothing.
        destination.create()?;
        Ok(destination)
    }

    /// The files that have been allowed, with links resolved.
    pub fn outputs(&self) -> Vec<PathBuf> {
        self.outputs.iter().map(|(_, file)| file.clone()).collect()
    }

    fn other_output(&self, file: &Path) -> Option<String> {
        let id = FileId::at(file);
        let is_same = |other: Option<FileId>| id.is_some() && id == other;
        if [stdio::stdout(), stdio::stderr()].into_iter().map(FileId::behind).any(is_same) {
            return Some("standard output or standard error goes there".to_owned());
        }
        let clashes = |other: &Path| other.starts_with(file) || file.starts_with(other) || is_same(FileId::at(other));
        let (flag, _) = self.outputs.iter().find(|(_, other)| clashes(other))?;
        Some(format!("{flag} uses it too"))
    }

    /// What would be lost by replacing `file`, if anything.
    pub fn loss(&self, file: &Path, replaces: Replaces) -> Option<&'static str> {
        let id = FileId::of(&fs::metadata(file).ok().filter(|found| found.is_file())?);
        let id_of = |input: &PathBuf| if input == "-" { FileId::behind(stdio::stdin()) } else { FileId::at(input) };
        let is_named = self.inputs.iter().any(|input| id_of(input) == Some(id));
        let is_input = || is_named || self.found().contains(&id);
        match (Contents::of(file), replaces) {
            (Contents::Bundle, _) => Some("it is a bundle or a compressed file"),
            (Contents::Cases, Replaces::NoCases) => Some("it holds cases"),
            (Contents::Cases, Replaces::OwnInput) if is_input() => {
                (!Contents::is_only_records(file)).then_some("it holds more than records, and the rest would be lost")
            }
            (Contents::Cases, Replaces::OtherCases) if is_input() => Some("some of the cases in it could be lost"),
            (Contents::Unreadable, _) if is_input() => Some("it is an input"),
            _ => is_named.then_some("it is an input"),
        }
    }

    fn found(&self) -> &HashSet<FileId> {
        self.found.get_or_init(|| {
            let entries = self.inputs.iter().flat_map(|input| WalkDir::new(input).follow_links(true)).flatten();
            entries.filter_map(|entry| FileId::at(entry.path())).collect()
        })
    }
}
