//! Where environments are kept, what each was built from, and the locks on them.
//!
//! One run at a time holds a project's build lock, while it checks and builds. Every run holds a shared lock on each
//! environment that it uses, so none is changed under it. A stamp is written last, and says that the build is whole.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::tree::CACHE_TAG;
use crate::interrupt;
use crate::python::{Interpreter, install};

/// The environments of one project.
pub struct Store(PathBuf);

/// The folder of one environment, which is built anew in place. So a project's environments do not pile up.
#[derive(PartialEq, Eq)]
pub struct Slot(PathBuf);

/// Digests of what an environment was built from.
#[derive(Serialize, Deserialize)]
pub struct Stamp {
    pub packages: String,
    pub project: String,
    /// Whether the project's build only copied files.
    pub only_copied: bool,
}

/// Held until it is dropped.
pub struct Lock(File);

impl Store {
    pub fn open(project: &Path) -> Result<Self> {
        let variable = |name| std::env::var_os(name).map(PathBuf::from).filter(|folder| folder.is_absolute());
        let cache = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
        let all = cache.context("neither HOME nor XDG_CACHE_HOME names a folder for it")?.join("failmap/environments");
        let name = project.file_name().unwrap_or_default().to_string_lossy();
        let name: String = name.chars().filter(|&c| c.is_ascii_alphanumeric() || "-_".contains(c)).take(32).collect();
        let folder = all.join(format!("{name}-{}", short_digest(project)));
        // It holds copies of the project's files while uv works.
        let created = DirBuilder::new().recursive(true).mode(0o700).create(&folder);
        let created =
            created.and_then(|()| fs::write(all.join(CACHE_TAG), "Signature: 8a477f597d28d172789f06886806bc55\n"));
        let created = created.and_then(|()| folder.canonicalize());
        created.map(Self).with_context(|| {
            format!("cannot create {}\n  help: set XDG_CACHE_HOME to a folder that you can write", folder.display())
        })
    }

    pub fn lock(&self) -> Result<Lock> {
        let lock = Lock::open(&self.0.join("lock"))?;
        lock.wait(File::try_lock, "waiting for another run to build the project's environments")?;
        Ok(lock)
    }

    pub fn slot(&self, base: &Interpreter, is_for_commit: bool) -> Slot {
        let program = base.path.canonicalize().unwrap_or_else(|_| base.path.clone());
        let kind = if is_for_commit { "-commit" } else { "" };
        Slot(self.0.join(format!("{}-{}{kind}", base.release(), short_digest(&program))))
    }
}

impl Slot {
    pub fn environment(&self) -> PathBuf {
        self.0.join("venv")
    }

    pub fn python(&self) -> PathBuf {
        self.environment().join("bin/python")
    }

    pub fn copy_folder(&self) -> PathBuf {
        self.0.join("copy")
    }

    pub fn log(&self) -> PathBuf {
        self.0.join("uv.log")
    }

    /// The stamp lies in the environment, so that it goes when someone deletes that.
    fn stamp_file(&self) -> PathBuf {
        self.environment().join("failmap.json")
    }

    /// Half a stamp is no JSON, and counts as none.
    pub fn stamp(&self) -> Option<Stamp> {
        serde_json::from_slice(&fs::read(self.stamp_file()).ok()?).ok().filter(|_| self.python().is_file())
    }

    pub fn set_stamp(&self, stamp: &Stamp) -> Result<()> {
        Ok(fs::write(self.stamp_file(), serde_json::to_vec(stamp)?)?)
    }

    /// Waits until no run uses the environment, and takes its stamp away. The caller must hold the build lock.
    pub fn begin_change(&self) -> Result<()> {
        self.lock_file()?
            .wait(File::try_lock, "waiting for another run to finish with an environment that is out of date")?;
        if self.stamp_file().exists() {
            fs::remove_file(self.stamp_file())?;
        }
        Ok(())
    }

    /// Keeps other runs from changing the environment. The caller must hold the build lock.
    pub fn lease(&self) -> Result<Lock> {
        let lock = self.lock_file()?;
        lock.wait(File::try_lock_shared, "waiting for an environment")?;
        Ok(lock)
    }

    fn lock_file(&self) -> Result<Lock> {
        fs::create_dir_all(&self.0)?;
        Lock::open(&self.0.join("lock"))
    }
}

impl Lock {
    fn open(path: &Path) -> Result<Self> {
        let file = File::options().read(true).append(true).create(true).open(path);
        file.map(Self).with_context(|| format!("cannot open {}", path.display()))
    }

    /// Polls, because a blocking call would not notice a signal.
    fn wait(&self, attempt: fn(&File) -> Result<(), TryLockError>, why: &str) -> Result<()> {
        let mut why = Some(why);
        loop {
            match attempt(&self.0) {
                Ok(()) => return Ok(()),
                Err(TryLockError::Error(error)) => return Err(error).context("cannot lock a file in the cache folder"),
                Err(TryLockError::WouldBlock) => {}
            }
            if let Some(why) = why.take() {
                install::announce(why);
            }
            ensure!(interrupt::received().is_none(), "the run was interrupted");
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    /// An empty file that holds the lock too, for a child.
    pub(super) fn share(&self) -> Result<File> {
        Ok(self.0.try_clone()?)
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing would not do if a daemon that a build started has inherited the file.
        let _ = self.0.unlock();
    }
}

fn short_digest(path: &Path) -> String {
    hex::encode(&Sha256::digest(path.as_os_str().as_bytes())[..4])
}
