//! Refuses an output that would replace an input, a bundle or another output.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::anyhow;
use walkdir::WalkDir;

use super::atomic::Destination;
use super::place::resolve;
use crate::exit::{Failure, usage};
use crate::input::{Contents, FileId};

/// An input of whichever command runs.
static SETTINGS_FILE: OnceLock<PathBuf> = OnceLock::new();

/// Whether an output may take the place of a file of cases, or of a baseline.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Replaces {
    NoCases,
    /// No cases either, but a baseline, which is what is being written.
    Baseline,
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
        let inputs = inputs.into_iter().map(Into::into).chain(SETTINGS_FILE.get().cloned()).collect();
        Self { inputs, found: OnceCell::new(), outputs: Vec::new() }
    }

    /// Makes the settings file an input of every guard from now on.
    pub fn note_settings_file(path: &Path) {
        SETTINGS_FILE.get_or_init(|| path.to_owned());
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
            return Err(refusal(flag, path, &why));
        }
        self.outputs.push((flag, file.clone()));
        destination.file = Some(file);
        // The draft is dropped at once, so that a `kill -9` in a long run strands nothing.
        destination.create()?;
        Ok(destination)
    }

    /// Whether some input comes through a pipe, which may have been filled from any file.
    pub fn reads_a_pipe(&self) -> bool {
        self.inputs.iter().any(|input| !input.is_dir() && FileId::of_input_file(input).is_none())
    }

    /// Refuses a file that holds a stage for which `is_kept(id, stage)` is false.
    pub fn require_kept(flag: &str, to: &Destination, is_kept: impl Fn(&str, &str) -> bool) -> Result<(), Failure> {
        let lost = to.file.as_ref().and_then(|file| {
            Contents::find_in_cases(file, |case| {
                let stage = case.stages.iter().find(|stage| !is_kept(&case.id, &stage.name))?;
                Some(format!("it holds {} {}, which would be lost", case.id, stage.name))
            })
        });
        lost.map_or(Ok(()), |why| Err(refusal(flag, &to.name, &why)))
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

    /// What would be lost by replacing `file`, if anything.
    pub fn loss(&self, file: &Path, replaces: Replaces) -> Option<&'static str> {
        let id = FileId::of(&fs::metadata(file).ok().filter(|found| found.is_file())?);
        let is_named = self.inputs.iter().any(|input| FileId::of_input_file(input) == Some(id));
        let is_input = || is_named || self.found().contains(&id);
        match (Contents::of(file), replaces) {
            (Contents::Bundle, _) => Some("it is a bundle or a compressed file"),
            (Contents::Cases, Replaces::NoCases | Replaces::Baseline) => Some("it holds cases"),
            (Contents::Cases, Replaces::OwnInput) if is_input() => {
                (!Contents::is_only_records(file)).then_some("it holds more than records, and the rest would be lost")
            }
            (Contents::Cases, Replaces::OtherCases) if is_input() => Some("some of the cases in it could be lost"),
            (Contents::Unreadable, _) if is_input() => Some("it is an input"),
            (Contents::Baseline, _) if !is_named && replaces != Replaces::Baseline => Some("it is a baseline"),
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

fn refusal(flag: &str, path: &Path, why: &str) -> Failure {
    usage(anyhow!("{flag} cannot write {}: {why}\nhelp: name another file", path.display()))
}
