//! The pseudo-terminals that own code has opened. Landlock cannot tell them from the user's, so failmap opens them.

use std::collections::HashMap;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, Result};

use crate::sandbox::os::listener::Reply;
use crate::sandbox::os::procfs;

const MULTIPLEXERS: [&str; 2] = ["/dev/ptmx", "/dev/pts/ptmx"];

/// Each terminal is held by a handle that does not keep it open. Once it is closed the handle leads nowhere, even if
/// another terminal gets its number.
#[derive(Default)]
pub struct Terminals(HashMap<PathBuf, OwnedFd>);

impl Terminals {
    /// `None` unless `location` makes a new terminal, or is one that was made here.
    pub fn open(&mut self, location: &Path, flags: OFlags) -> Option<Reply> {
        let ours = (flags & (OFlags::RWMODE | OFlags::NONBLOCK)) | OFlags::NOCTTY | OFlags::CLOEXEC;
        if MULTIPLEXERS.iter().any(|path| location == Path::new(path)) {
            return Some(Reply::opened(self.create(location, ours), flags));
        }
        let terminal = rustix::fs::open(procfs::own_descriptor(self.0.get(location)?), ours, Mode::empty());
        terminal.ok().map(|terminal| Reply::opened(Ok(terminal), flags))
    }

    /// Whether the terminal at `location` was made here and is still open.
    pub fn has(&self, location: &Path) -> bool {
        self.0.get(location).is_some_and(|handle| rustix::fs::fstat(handle).is_ok_and(|stat| stat.st_nlink > 0))
    }

    fn create(&mut self, multiplexer: &Path, flags: OFlags) -> Result<OwnedFd> {
        let master = rustix::fs::open(multiplexer, flags, Mode::empty())?;
        let mut number: libc::c_uint = 0;
        // SAFETY: this request writes one number.
        if unsafe { libc::ioctl(master.as_raw_fd(), libc::TIOCGPTN, &mut number) } != 0 {
            return Err(Errno::NOTTY);
        }
        let path = PathBuf::from(format!("/dev/pts/{number}"));
        let handle = rustix::fs::open(&path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        self.0.insert(path, handle);
        Ok(master)
    }
}
