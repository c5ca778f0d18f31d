//! What the supervisor does for own code beyond what it does for a record.

mod address;
mod allowlist;
mod bytecode;
mod duplicates;
mod files;
mod message;
mod ports;
mod processes;
mod redirects;
mod request;
mod servers;
mod sockets;
mod terminals;

use std::sync::Arc;

use libc::*;
use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, Result};
use rustix::process::Pid;

pub use allowlist::filter;
pub use bytecode::BytecodeCache;
pub use request::Request;

use super::access::FileAccess;
use super::allowlist::is_usual_open;
use super::call::{CallPath, Syscall};
use super::layout::Layout;
use super::listener::Reply;
use super::process_tree::ProcessTree;
use super::support::Support;
use crate::sandbox::{BlockedCall, Refusal};
use files::Files;
use processes::Processes;
use redirects::Redirects;
use sockets::Sockets;
use terminals::Terminals;

/// What all runs of own code on one interpreter share.
pub struct Shared {
    pub allowed_ports: Vec<u16>,
    pub bytecode: Arc<BytecodeCache>,
}

pub struct OwnCodeRules {
    support: Support,
    files: Files,
    sockets: Sockets,
    processes: Processes,
}

impl OwnCodeRules {
    pub fn new(
        shared: &Shared,
        support: Support,
        access: Arc<FileAccess>,
        layout: Arc<Layout>,
        tree: ProcessTree,
        [reaper, interpreter]: [Pid; 2],
    ) -> Self {
        let redirects = Redirects { layout: Arc::clone(&layout), bytecode: Arc::clone(&shared.bytecode) };
        Self {
            support,
            sockets: Sockets::new(Arc::clone(&layout), tree, shared.allowed_ports.clone()),
            files: Files { access, layout, tree, redirects, terminals: Terminals::default() },
            processes: Processes { tree, reaper, interpreter, has_killed_interpreter: false },
        }
    }

    /// `None` leaves the call to the rules for records.
    pub fn decide(&mut self, request: &mut Request, call: Syscall) -> Option<Reply> {
        let on_files = self.decide_on_files(request, call);
        let was_denied = matches!(on_files, Err(Errno::PERM));
        // If a path cannot be read or leads nowhere, the kernel has the right error.
        let reply = on_files
            .unwrap_or(Some(Reply::Continue))
            .or_else(|| self.sockets.decide(request))
            .or_else(|| self.processes.decide(request))
            .or_else(|| answer_as_unsupported(request, call));
        let was_denied = was_denied || matches!(reply, Some(Reply::Finished(Err(Errno::PERM))));
        if was_denied && request.refusal.is_none() && request.caller.has_closed_memory() {
            request.refusal = Some(Refusal::Call(BlockedCall::Unseen));
        }
        reply
    }

    pub fn has_killed_interpreter(&self) -> bool {
        self.processes.has_killed_interpreter
    }

    pub fn has_terminal(&self, location: &std::path::Path) -> bool {
        self.files.terminals.has(location)
    }

    #[allow(non_upper_case_globals, reason = "libc's names")]
    fn decide_on_files(&mut self, request: &mut Request, call: Syscall) -> Result<Option<Reply>> {
        let [first, second, third, fourth, fifth, _] = request.arguments;
        let mut open = |request: &mut Request, place, flags: c_int, mode: u64| {
            self.files.open(request, place, OFlags::from_bits_retain(flags as u32), Mode::from_raw_mode(mode as u32))
        };
        Ok(Some(match (call, request.number) {
            (Syscall::Open(place, flags), number) if is_usual_open(flags, self.support) => {
                open(request, place, flags, if number == SYS_openat { fourth } else { third })?
            }
            #[cfg(target_arch = "x86_64")]
            (_, SYS_creat) => open(request, CallPath::named(first), O_CREAT | O_WRONLY | O_TRUNC, second)?,
            (Syscall::Entry(place, operation), _) => self.files.entry(request, place, operation)?,
            (Syscall::Rename(from, to, _), _) => return self.files.relocate(request, from, to, false),
            (Syscall::Link(from, to), _) => return self.files.relocate(request, from, to, true),
            (Syscall::Execute(place), _) => self.files.execute(request, place)?,
            (_, SYS_execveat) => self.files.execute(request, CallPath::at(first, second, fifth))?,
            (_, SYS_inotify_add_watch) => {
                let watched = self.files.watch(request, CallPath::named(second));
                watched.unwrap_or_else(|errno| Reply::Finished(Err(errno)))
            }
            _ => return Ok(None),
        }))
    }
}

/// Programs try these calls in passing. They get the answer of a system without the feature, which they expect.
#[allow(non_upper_case_globals, reason = "libc's names")]
fn answer_as_unsupported(request: &mut Request, call: Syscall) -> Option<Reply> {
    let errno = match (call, request.number) {
        (Syscall::TooNew(_), _) => Errno::NOSYS,
        // The C library then opens the terminal by its name.
        (_, SYS_ioctl) if request.int(1) == TIOCGPTPEER as c_int => Errno::NOSYS,
        (_, SYS_getxattr | SYS_lgetxattr | SYS_fgetxattr) => Errno::NODATA,
        (Syscall::Forbidden(BlockedCall::UseExtendedAttributes), _) => {
            // Copying tools set the system's attributes unasked. One of the user's is what the code came for.
            if request.caller.read_exactly(request.arguments[1], 5).is_ok_and(|name| name == b"user.") {
                request.refusal = Some(Refusal::Call(BlockedCall::UseExtendedAttributes));
            }
            Errno::OPNOTSUPP
        }
        (_, SYS_clone) if matches!(call, Syscall::Forbidden(_)) => {
            return Some(request.refuse(Refusal::Call(BlockedCall::ChangeNamespaces)));
        }
        (_, SYS_shmget | SYS_semget | SYS_msgget) => {
            return Some(request.refuse(Refusal::Call(BlockedCall::UseSystemV)));
        }
        _ => return None,
    };
    Some(Reply::Finished(Err(errno)))
}
