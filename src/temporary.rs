//! Temporary files and folders that are removed even if failmap ends without running their destructors.

use std::collections::BTreeSet;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fs, io};

static PATHS: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// Wraps a `TempDir` or `NamedTempFile`, and keeps its path on the list of [`remove_all`] while it lives.
#[derive(Debug)]
pub struct Temporary<T> {
    // Fields drop in order, so the path stays listed until it has been removed.
    inner: T,
    _registration: Registration,
}

#[derive(Debug)]
struct Registration(PathBuf);

impl<T: AsRef<Path>> Temporary<T> {
    pub fn new(create: impl FnOnce() -> io::Result<T>) -> io::Result<Self> {
        // The lock is held throughout, so that a signal cannot come between creating the path and listing it.
        let mut paths = paths();
        let inner = create()?;
        let path = inner.as_ref().to_owned();
        paths.insert(path.clone());
        Ok(Self { inner, _registration: Registration(path) })
    }

    /// Gives the value to a last step, such as a rename, and then takes its path off the list.
    pub fn finish<R>(self, step: impl FnOnce(T) -> R) -> R {
        step(self.inner)
    }
}

impl<T> Deref for Temporary<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.inner
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        paths().remove(&self.0);
    }
}

/// Removes whatever is still listed. The process must end next: from here on, making or dropping a [`Temporary`] blocks.
pub fn remove_all() {
    let paths = paths();
    for path in paths.iter() {
        let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
    }
    std::mem::forget(paths);
}

fn paths() -> MutexGuard<'static, BTreeSet<PathBuf>> {
    PATHS.lock().unwrap_or_else(PoisonError::into_inner)
}
