//! Makes a call on a script's behalf, on files that the supervisor has pinned and checked.

use std::ffi::OsStr;

use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, RenameFlags, Timespec, Timestamps};
use rustix::io::{Errno, Result};

use super::call::FileChange;
use super::target::{Caller, Pinned};
use crate::sandbox::Limits;

pub type FolderEntry<'a> = (Pinned, &'a OsStr);

pub fn change(file: &Pinned, change: FileChange, caller: Caller, limits: &Limits) -> Result<()> {
    let stat = rustix::fs::fstat(&file.handle)?;
    match change {
        FileChange::Mode(mode) => rustix::fs::chmod(file.path(), Mode::from_raw_mode(mode)),
        FileChange::Times(address) => {
            rustix::fs::utimensat(CWD, file.path(), &times(caller, address)?, AtFlags::empty())
        }
        // failmap may be root, and must not lend that: only keeping the owner succeeds.
        FileChange::Owner(user, group) => {
            let keeps = |wanted, present| wanted == u32::MAX || wanted == present;
            if keeps(user, stat.st_uid) && keeps(group, stat.st_gid) { Ok(()) } else { Err(Errno::PERM) }
        }
        FileChange::Length(length) => match (FileType::from_raw_mode(stat.st_mode), u64::try_from(length)) {
            (FileType::Directory, _) => Err(Errno::ISDIR),
            (FileType::RegularFile, Ok(length)) if length > limits.disk.0 => Err(Errno::FBIG),
            (FileType::RegularFile, Ok(length)) => {
                let writer = rustix::fs::open(file.path(), OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?;
                rustix::fs::ftruncate(writer, length)
            }
            _ => Err(Errno::INVAL),
        },
    }
}

pub fn rename(from: FolderEntry<'_>, to: FolderEntry<'_>, flags: u32) -> Result<()> {
    let permitted = RenameFlags::NOREPLACE | RenameFlags::EXCHANGE;
    let flags = RenameFlags::from_bits(flags).filter(|flags| permitted.contains(*flags)).ok_or(Errno::INVAL)?;
    rustix::fs::renameat_with(&from.0.handle, from.1, &to.0.handle, to.1, flags)
}

pub fn link(file: &Pinned, to: FolderEntry<'_>) -> Result<()> {
    rustix::fs::linkat(CWD, file.path(), &to.0.handle, to.1, AtFlags::SYMLINK_FOLLOW)
}

fn times(caller: Caller, address: u64) -> Result<Timestamps> {
    let mut words = [0, rustix::fs::UTIME_NOW, 0, rustix::fs::UTIME_NOW];
    if address != 0 {
        let mut bytes = [[0; 8]; 4];
        if caller.read(address, bytes.as_flattened_mut())? < size_of_val(&bytes) {
            return Err(Errno::FAULT);
        }
        words = bytes.map(i64::from_ne_bytes);
    }
    Ok(Timestamps {
        last_access: Timespec { tv_sec: words[0], tv_nsec: words[1] },
        last_modification: Timespec { tv_sec: words[2], tv_nsec: words[3] },
    })
}
