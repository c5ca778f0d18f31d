//! The files and folders that this process reads, so that no output replaces one.
//!
//! A path is noted where it is opened or resolved, and no command keeps a list of its own.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use walkdir::WalkDir;

use super::file_id::FileId;

static PATHS: Mutex<BTreeSet<(PathBuf, Links)>> = Mutex::new(BTreeSet::new());

/// Whether the reader of a folder follows symbolic links that lead out of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Links {
    Followed,
    NotFollowed,
}

/// Notes that a file, or any file in a folder, is read. `-` is standard input.
pub fn note(path: &Path, links: Links) {
    PATHS.lock().unwrap_or_else(PoisonError::into_inner).insert((path.to_owned(), links));
}

fn noted() -> BTreeSet<(PathBuf, Links)> {
    PATHS.lock().unwrap_or_else(PoisonError::into_inner).clone()
}

/// Whether the existing `file` has itself been noted, under any of its names.
pub fn has_file(file: &Path) -> bool {
    FileId::at(file).is_some_and(|id| noted().iter().any(|(path, _)| FileId::of_input_file(path) == Some(id)))
}

/// Whether the existing `file` is in a folder that has been noted. Its path must be absolute and free of links.
pub fn has_folder_with(file: &Path) -> bool {
    let Some(id) = FileId::at(file) else { return false };
    let ancestors: Vec<FileId> = file.ancestors().skip(1).filter_map(FileId::at).collect();
    let folders: Vec<_> = noted().into_iter().filter(|(path, _)| path.is_dir()).collect();
    let links_to_it = |folder: &Path| {
        WalkDir::new(folder).follow_links(true).into_iter().flatten().any(|entry| FileId::at(entry.path()) == Some(id))
    };
    folders.iter().filter_map(|(folder, _)| FileId::at(folder)).any(|folder| ancestors.contains(&folder))
        || folders.iter().any(|(folder, links)| *links == Links::Followed && links_to_it(folder))
}
