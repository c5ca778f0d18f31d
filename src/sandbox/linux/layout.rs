//! The folders that belong to one process, and what it may do in them.

use std::path::{Path, PathBuf};

use landlock::AccessFs;

use crate::sandbox::Scratch;

/// All paths are free of symbolic links.
pub struct Layout {
    pub writable: Vec<PathBuf>,
    /// What it may read or list in the part of its view that lies above the project.
    pub readable: Vec<(PathBuf, AccessFs)>,
    /// Where failmap keeps files for own code. Only failmap opens them.
    pub redirected: PathBuf,
    view_base: Option<PathBuf>,
}

impl Layout {
    /// `may_list` says whether a real folder may be listed, and its stand-in in the view then may be too.
    pub fn of(scratch: &Scratch, may_list: impl Fn(&Path) -> bool) -> Self {
        let (mut writable, mut readable) = (vec![scratch.work(), scratch.home()], Vec::new());
        if let Some(view) = scratch.view() {
            writable.push(view.writable());
            let folders = view.folders_above().filter(|folder| may_list(folder));
            readable.extend(folders.map(|folder| (view.place_of(folder), AccessFs::ReadDir)));
            readable.extend(view.settings_above().map(|file| (view.place_of(file), AccessFs::ReadFile)));
        }
        let view_base = scratch.view().map(|view| view.base().to_owned());
        Self { writable, readable, redirected: scratch.redirected(), view_base }
    }

    /// Nothing can be moved or linked into or out of these folders, so the answer stays true.
    pub fn is_writable(&self, location: &Path) -> bool {
        self.writable.iter().any(|folder| is_within(location, folder))
    }

    pub fn permits(&self, location: &Path, right: AccessFs) -> bool {
        let is_granted = |(path, granted): &(PathBuf, AccessFs)| *granted == right && is_within(location, path);
        self.is_writable(location) || self.readable.iter().any(is_granted)
    }

    /// The path that `location` stands for, if it lies in the view.
    pub fn original(&self, location: &Path) -> PathBuf {
        let in_view = self.view_base.as_ref().and_then(|base| location.strip_prefix(base).ok());
        Path::new("/").join(in_view.unwrap_or(location)).components().collect()
    }
}

/// Like `Path::starts_with`, which is many times slower, for paths without `.`, `..` or doubled slashes.
pub fn is_within(path: &Path, folder: &Path) -> bool {
    let folder = folder.as_os_str().as_encoded_bytes();
    let rest = path.as_os_str().as_encoded_bytes().strip_prefix(folder);
    rest.is_some_and(|rest| matches!(rest, [] | [b'/', ..]) || folder.ends_with(b"/"))
}
