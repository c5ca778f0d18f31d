//! Makes temporary folders, and walks what a script made in one and may still be changing: any depth, any modes, no
//! links followed. Only one directory is held open, so depth costs no descriptors and no stack.

use std::ffi::{CStr, CString};
use std::fs::Permissions;
use std::io;
use std::ops::ControlFlow;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::fs::{
    Access, AtFlags, Dir, FileType, Mode, OFlags, Stat, accessat, fchmod, fstat, openat, statat, unlinkat,
};

use anyhow::Context;
use tempfile::TempDir;

use crate::temporary::Temporary;

pub const FOLDER_PREFIX: &str = "failmap-";
const DIRECTORY: OFlags = OFlags::DIRECTORY.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

/// How much a tree holds.
#[derive(Debug, Clone, Copy, Default)]
pub struct Usage {
    pub entries: u64,
    pub bytes: u64,
}

/// A new temporary folder that only the user can enter. Its path is free of symbolic links.
pub fn private_folder() -> anyhow::Result<Temporary<TempDir>> {
    let parent = std::env::temp_dir();
    let create = || {
        let private = Permissions::from_mode(0o700);
        tempfile::Builder::new().prefix(FOLDER_PREFIX).permissions(private).tempdir_in(parent.canonicalize()?)
    };
    Temporary::new(create).with_context(|| format!("cannot create a scratch folder in {}", parent.display()))
}

/// Shows `visit` everything beneath `root`, until it breaks.
pub fn inspect(root: &Path, mut visit: impl FnMut(&Stat) -> ControlFlow<()>) -> io::Result<()> {
    walk(root, Access::READ_OK | Access::EXEC_OK, |_, _, stat| Ok(visit(stat)))
}

/// Removes everything beneath `root`.
pub fn empty(root: &Path) -> io::Result<()> {
    walk(root, Access::READ_OK | Access::WRITE_OK | Access::EXEC_OK, |parent, name, stat| {
        unlinkat(parent, name, if is_directory(stat) { AtFlags::REMOVEDIR } else { AtFlags::empty() })?;
        Ok(ControlFlow::Continue(()))
    })
}

/// A directory on the way down from the root.
struct Level {
    name: CString,
    stat: Stat,
    /// Whether its mode was widened and has to be put back.
    unlocked: bool,
    unvisited: Vec<CString>,
}

/// Visits each directory after its contents.
fn walk(
    root: &Path,
    needed: Access,
    mut visit: impl FnMut(BorrowedFd<'_>, &CStr, &Stat) -> io::Result<ControlFlow<()>>,
) -> io::Result<()> {
    let mut current = rustix::fs::open(root, DIRECTORY, Mode::empty())?;
    let mut level = Level::read(&current, CString::default(), false)?;
    let mut ancestors: Vec<Level> = Vec::new();
    loop {
        let (name, stat) = if let Some(name) = level.unvisited.pop() {
            let Ok(stat) = statat(&current, &name, AtFlags::SYMLINK_NOFOLLOW) else { continue };
            if is_directory(&stat)
                && let Ok((child, unlocked)) = enter(&current, &name, needed)
            {
                let below = Level { stat, ..Level::read(&child, name, unlocked)? };
                ancestors.push(std::mem::replace(&mut level, below));
                current = child;
                continue;
            }
            (name, stat)
        } else {
            let Some(above) = ancestors.pop() else { return Ok(()) };
            let parent = openat(&current, c"..", DIRECTORY, Mode::empty());
            if level.unlocked {
                fchmod(&current, Mode::from_raw_mode(level.stat.st_mode))?;
            }
            current = parent?;
            let reached = fstat(&current)?;
            if (reached.st_dev, reached.st_ino) != (above.stat.st_dev, above.stat.st_ino) {
                return Err(io::Error::other("a directory was moved during the walk"));
            }
            let left = std::mem::replace(&mut level, above);
            (left.name, left.stat)
        };
        if visit(current.as_fd(), &name, &stat)?.is_break() {
            return Ok(());
        }
    }
}

impl Level {
    fn read(directory: &OwnedFd, name: CString, unlocked: bool) -> io::Result<Self> {
        let names = Dir::read_from(directory)?.map_while(Result::ok).map(|entry| entry.file_name().to_owned());
        let unvisited = names.filter(|name| !matches!(name.to_bytes(), b"." | b"..")).collect();
        Ok(Self { name, stat: fstat(directory)?, unlocked, unvisited })
    }
}

fn enter(parent: &OwnedFd, name: &CStr, needed: Access) -> io::Result<(OwnedFd, bool)> {
    let locked = accessat(parent, name, needed, AtFlags::empty()).is_err();
    if locked {
        unlock_directory(parent.as_fd(), name)?;
    }
    Ok((openat(parent, name, DIRECTORY, Mode::empty())?, locked))
}

/// Gives the owner full access. The directory is pinned first, in case it is swapped for a link.
#[cfg(target_os = "linux")]
fn unlock_directory(parent: BorrowedFd<'_>, name: &CStr) -> io::Result<()> {
    use std::os::fd::AsRawFd;

    let pinned = openat(parent, name, DIRECTORY | OFlags::PATH, Mode::empty())?;
    Ok(rustix::fs::chmod(format!("/proc/self/fd/{}", pinned.as_raw_fd()), Mode::RWXU)?)
}

#[cfg(not(target_os = "linux"))]
fn unlock_directory(parent: BorrowedFd<'_>, name: &CStr) -> io::Result<()> {
    Ok(rustix::fs::chmodat(parent, name, Mode::RWXU, AtFlags::SYMLINK_NOFOLLOW)?)
}

fn is_directory(stat: &Stat) -> bool {
    FileType::from_raw_mode(stat.st_mode) == FileType::Directory
}
