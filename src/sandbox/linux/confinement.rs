//! The steps between `fork` and `execve` that confine a process.

use std::ffi::{CString, OsStr};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::Result;
use rustix::process::Resource;
use rustix::thread::{CapabilitySet, CapabilitySets};

use super::access::{FileAccess, allow_own_memory_map};
use super::allowlist::filter_for;
use super::filter::Filter;
use super::listener;
use super::support::Support;
use crate::python::Interpreter;
use crate::sandbox::host::ceiling;
use crate::sandbox::{Limits, Project, Role, Scratch};

/// What a free-threaded Python reserves for each thread's heap, and mostly never touches.
const THREAD_HEAP: u64 = 32 << 20;

/// All that is the same for every script of one interpreter.
pub struct Confinement {
    pub(super) support: Support,
    pub(super) limits: Limits,
    pub(super) access: FileAccess,
    /// The address space that each thread gets beyond the memory limit.
    pub(super) thread_reserve: u64,
    program_name: PathBuf,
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
        let filter = |role| filter_for(role, support, exec_key);
        Ok(Self {
            support,
            limits,
            access: FileAccess::new(support.abi, python, readable)?,
            thread_reserve: if python.free_threaded { THREAD_HEAP } else { 0 },
            program_name: python.program_name().to_owned(),
            exec_key,
            script_filter: filter(Role::Script)?,
            watched_filter: filter(if support.has_listener() { Role::Watched } else { Role::Script })?,
            template_filter: filter(Role::Template)?,
        })
    }

    pub fn open_project(&mut self, project: Arc<Project>) {
        self.access.project = Some(project);
    }

    /// How much a script with this many threads besides the main one may have.
    pub(super) fn address_space(&self, threads: u64) -> u64 {
        self.limits.memory.0.saturating_add(self.thread_reserve.saturating_mul(threads)).min(ceiling(Resource::As))
    }

    /// Makes `command` confine itself when spawned. Its arguments and environment must be final.
    pub fn apply(self: &Arc<Self>, command: &mut Command, scratch: &Scratch, role: Role) -> Result<Handover> {
        let ruleset = self.access.ruleset(scratch, role)?;
        let mut filter = match role {
            Role::Script => self.script_filter.clone(),
            Role::Watched | Role::Suite => self.watched_filter.clone(),
            Role::Template => self.template_filter.clone(),
        };
        let supervised = self.support.has_listener() && role != Role::Template;
        let (ours, theirs) = supervised.then(UnixStream::pair).transpose()?.unzip();
        let (program, limits, exec_key) = (Program::of(command, &self.program_name)?, self.limits, self.exec_key);
        let most_address_space = self.address_space(if supervised { limits.threads } else { 0 });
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
            set_limits(&limits, most_address_space, exec_key)?;
            Err(program.execute(exec_key))
        };
        // SAFETY: the closure only makes system calls; it takes no lock and does not allocate.
        unsafe { command.pre_exec(confine) };
        Ok(Handover { channel: ours, confinement: Arc::clone(self), scratch: [scratch.work(), scratch.home()], role })
    }
}

/// failmap's end of a start: the child sends its seccomp listener here.
pub struct Handover {
    pub(super) channel: Option<UnixStream>,
    pub(super) confinement: Arc<Confinement>,
    pub(super) scratch: [PathBuf; 2],
    pub(super) role: Role,
}

fn random() -> io::Result<u64> {
    let mut bytes = [0; 8];
    rustix::rand::getrandom(&mut bytes, rustix::rand::GetRandomFlags::empty())?;
    Ok(u64::from_ne_bytes(bytes))
}

fn set_limits(limits: &Limits, most_address_space: u64, key: [u64; 2]) -> io::Result<()> {
    for (resource, soft_and_hard) in [
        // Too small for a file, and the one value at which the kernel also skips a piped `core_pattern`.
        (Resource::Core, [1; 2]),
        (Resource::As, [limits.memory.0, most_address_space]),
        // One byte over, so that a file which meets this limit also exceeds the folder's.
        (Resource::Fsize, [limits.disk.0 + 1; 2]),
        (Resource::Nofile, [limits.descriptors; 2]),
    ] {
        let values = soft_and_hard.map(|wanted| wanted.min(ceiling(resource)));
        // SAFETY: two numbers are the kernel's `rlimit64`, and the old values are not asked for.
        if unsafe { libc::syscall(libc::SYS_prlimit64, 0usize, resource as usize, &values, 0usize, key[0], key[1]) }
            != 0
        {
            return Err(io::Error::last_os_error());
        }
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
    file: CString,
    arguments: StringArray,
    environment: StringArray,
}

impl Program {
    fn of(command: &Command, name: &Path) -> Result<Self> {
        let arguments = [name.as_os_str()].into_iter().chain(command.get_args());
        let variables = command.get_envs().filter_map(|(name, value)| Some([name, value?].join(OsStr::new("="))));
        let file = CString::new(command.get_program().as_bytes())?;
        Ok(Self { file, arguments: StringArray::new(arguments)?, environment: StringArray::new(variables)? })
    }

    /// Returns only on failure.
    fn execute(&self, key: [u64; 2]) -> io::Error {
        let (arguments, environment) = (&self.arguments.addresses, &self.environment.addresses);
        // SAFETY: both arrays end with a null and point to strings that `self` keeps alive.
        unsafe {
            libc::syscall(
                libc::SYS_execve,
                self.file.as_ptr(),
                arguments.as_ptr(),
                environment.as_ptr(),
                key[0],
                key[1],
            )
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
