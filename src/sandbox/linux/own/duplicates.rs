//! Gives failmap a duplicate of a socket that own code holds.
//!
//! `pidfd_getfd` does that, but Docker refuses it by default. There failmap keeps a duplicate of each socket that it
//! makes, for as long as the socket may still be given an address.

use std::collections::{HashMap, HashSet};
use std::os::fd::OwnedFd;

use libc::c_int;
use rustix::io::{Errno, Result, fcntl_dupfd_cloexec};
use rustix::process::{PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

use crate::sandbox::os::process_tree::ProcessTree;
use crate::sandbox::os::procfs;
use crate::sandbox::os::support::can_duplicate_descriptors;
use crate::sandbox::os::target::Caller;

/// After so many new sockets, those that own code has closed are looked for.
const SOCKETS_BETWEEN_SEARCHES: usize = 64;

pub struct Duplicates {
    tree: ProcessTree,
    /// By inode. `None` where `pidfd_getfd` works.
    kept: Option<HashMap<u64, OwnedFd>>,
    made: usize,
}

impl Duplicates {
    pub fn new(tree: ProcessTree) -> Self {
        Self { tree, kept: (!can_duplicate_descriptors()).then(HashMap::new), made: 0 }
    }

    /// Whether any descriptor can be had, and not only a socket that failmap made.
    pub fn reaches_all(&self) -> bool {
        self.kept.is_none()
    }

    /// Fails with `EISCONN` for a socket that has been released.
    pub fn get(&self, caller: Caller, number: c_int) -> Result<OwnedFd> {
        let Some(kept) = &self.kept else {
            let process = pidfd_open(procfs::process_of(caller.thread).ok_or(Errno::SRCH)?, PidfdFlags::empty())?;
            return pidfd_getfd(caller.still_waiting(process)?, number, PidfdGetfdFlags::empty());
        };
        let inode = procfs::socket_at(caller.thread, number).ok_or(Errno::NOTSOCK)?;
        fcntl_dupfd_cloexec(kept.get(&inode).ok_or(Errno::ISCONN)?, 0)
    }

    pub fn keep(&mut self, socket: &OwnedFd) -> Result<()> {
        self.made += 1;
        if self.made.is_multiple_of(SOCKETS_BETWEEN_SEARCHES) {
            self.release_closed();
        }
        if let Some(kept) = &mut self.kept {
            kept.insert(rustix::fs::fstat(socket)?.st_ino, fcntl_dupfd_cloexec(socket, 0)?);
        }
        Ok(())
    }

    /// For a stream that connects or listens. A duplicate would keep its peer from seeing it close.
    pub fn release(&mut self, socket: &OwnedFd) {
        if let (Some(kept), Ok(stat)) = (&mut self.kept, rustix::fs::fstat(socket)) {
            kept.remove(&stat.st_ino);
        }
    }

    /// A duplicate of a socket that own code has closed would keep its port in use.
    pub fn release_closed(&mut self) {
        if let Some(kept) = &mut self.kept {
            let open: HashSet<u64> = self.tree.members().into_iter().flat_map(procfs::sockets).collect();
            kept.retain(|inode, _| open.contains(inode));
        }
    }
}
