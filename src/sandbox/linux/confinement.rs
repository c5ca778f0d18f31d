//! The steps between `fork` and `execve` that confine a process.

use std::ffi::{CString, OsStr};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use anyhow::Result;
use rustix::process::{Pid, Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::{CapabilitySet, CapabilitySets};

use super::access::{FileAccess, allow_own_memory_map};
use super::filter::Filter;
use super::listener::{self, Listener};
use super::{Supervisor, Support};
use crate::python::Interpreter;
use crate::sandbox::{Limits, Project, Role, Scratch};

/// All that is the same for every script of one interpreter.
pub struct Confinement {
    pub(super) support: Support,
    pub(super) limits: Limits,
    pub(super) access: FileAccess,
    /// Lets the one `execve` that starts Python through the filter. That call cannot wait for the
    /// supervisor, which waits for it; and it wipes the key from the process.
    exec_key: [u64; 2],
    script_filter: Filter,
    watched_filter: Filter,
    template_filter: Filter,
}

impl Confinement {
    pub fn new(python: &Interpreter, limits: Limits, readable: &[PathBuf]) -> Result<Self> {
        let support = Support::detect()?;
        let exec_key = [random()?, random()?];
        let filter = |role| Filter::for_role(role, support, exec_key);
        Ok(Self {
            support,
            limits,
            access: FileAccess::new(support.abi, python, readable)?,
            exec_key,
            script_filter: filter(Role::Script)?,
            watched_filter: filter(if support.has_listener() { Role::Watched } else { Role::Script })?,
            template_filter: filter(Role::Template)?,
        })
    }

    pub fn open_project(&mut self, project: Arc<Project>) {
        self.access.project = Some(project);
    }

    /// Makes `command` confine itself when spawned. Its arguments and environment must be final.
    pub fn apply(self: &Arc<Self>, command: &mut Command, scratch: &Scratch, role: Role) -> Result<Handover> {
        let ruleset = self.access.ruleset(scratch, role)?;
        let mut filter = match role {
            Role::Script => self.script_filter.clone(),
            Role::Watched => self.watched_filter.clone(),
            Role::Template => self.template_filter.clone(),
        };
        let supervised = self.support.has_listener() && role != Role::Template;
        let (ours, theirs) = supervised.then(UnixStream::pair).transpose()?.unzip();
        let (program, limits, exec_key) = (Program::of(command)?, self.limits, self.exec_key);
        let needs_memory_map = self.access.needs_memory_map;
        let confine = move || {
            if needs_memory_map {
                allow_own_memory_map(&ruleset)?;
            }
            restrict(&ruleset)?;
            filter.bind_to(rustix::process::getpid());
            if let (Some(listener), Some(channel)) = (filter.install(supervised)?, &theirs) {
                listener::send(channel, &listener)?;
            }
            // Last, because the listener needs a descriptor while failmap's own are still open.
            set_limits(&limits)?;
            Err(program.execute(exec_key))
        };
        // SAFETY: the closure only makes system calls; it takes no lock and does not allocate.
        unsafe { command.pre_exec(confine) };
        Ok(Handover { channel: ours, confinement: Arc::clone(self), scratch: [scratch.work(), scratch.home()], role })
    }
}

/// failmap's end of a start: the child sends its seccomp listener here.
pub struct Handover {
    channel: Option<UnixStream>,
    confinement: Arc<Confinement>,
    scratch: [PathBuf; 2],
    role: Role,
}

impl Handover {
    pub fn accept(self, pid: Pid) -> io::Result<Option<Supervisor>> {
        let Some(channel) = self.channel else { return Ok(None) };
        Ok(Some(Supervisor::new(Listener::receive(&channel)?, pid, self.confinement, self.scratch, self.role)))
    }
}

fn random() -> io::Result<u64> {
    let mut bytes = [0; 8];
    rustix::rand::getrandom(&mut bytes, rustix::rand::GetRandomFlags::empty())?;
    Ok(u64::from_ne_bytes(bytes))
}

fn set_limits(limits: &Limits) -> io::Result<()> {
    for (resource, wanted) in [
        (Resource::Core, 0),
        (Resource::As, limits.memory.0),
        // One byte over, so that a file which meets this limit also exceeds the folder's.
        (Resource::Fsize, limits.disk.0 + 1),
        (Resource::Nofile, limits.descriptors),
    ] {
        let value = Some(wanted.min(getrlimit(resource).maximum.unwrap_or(u64::MAX)));
        setrlimit(resource, Rlimit { current: value, maximum: value })?;
    }
    Ok(())
}

fn restrict(ruleset: &OwnedFd) -> io::Result<()> {
    // With no new privileges, root does not get its capabilities back from `execve`.
    rustix::thread::set_no_new_privs(true)?;
    let none = CapabilitySet::empty();
    rustix::thread::set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?;
    // SAFETY: the call takes a descriptor and flags.
    match unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// A command's arguments and environment, laid out for `execve` before the fork.
struct Program {
    arguments: StringArray,
    environment: StringArray,
}

impl Program {
    fn of(command: &Command) -> Result<Self> {
        let arguments = [command.get_program()].into_iter().chain(command.get_args());
        let variables = command.get_envs().filter_map(|(name, value)| Some([name, value?].join(OsStr::new("="))));
        Ok(Self { arguments: StringArray::new(arguments)?, environment: StringArray::new(variables)? })
    }

    /// Returns only on failure.
    fn execute(&self, key: [u64; 2]) -> io::Error {
        let (arguments, environment) = (&self.arguments.addresses, &self.environment.addresses);
        // SAFETY: both arrays end with a null and point to strings that `self` keeps alive.
        unsafe {
            libc::syscall(libc::SYS_execve, arguments[0], arguments.as_ptr(), environment.as_ptr(), key[0], key[1])
        };
        io::Error::last_os_error()
    }
}

struct StringArray {
    /// Numbers rather than pointers, which could not be sent to the forking thread.
    addresses: Vec<usize>,
    _strings: Vec<CString>,
}

impl StringArray {
    fn new(items: impl Iterator<Item = impl AsRef<OsStr>>) -> Result<Self> {
        let strings = items.map(|item| CString::new(item.as_ref().as_bytes())).collect::<Result<Vec<_>, _>>()?;
        let addresses = strings.iter().map(|string| string.as_ptr().expose_provenance()).chain([0]).collect();
        Ok(Self { addresses, _strings: strings })
    }
}
