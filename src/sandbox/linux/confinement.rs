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
use landlock::AccessFs;
use rustix::process::Resource;
use rustix::thread::{CapabilitySet, CapabilitySets};

use super::access::{FileAccess, allow_own_memory_map};
use super::allowlist::filter_for;
use super::filter::Filter;
use super::layout::Layout;
use super::process_tree::ProcessTree;
use super::random::random;
use super::support::Support;
use super::{listener, own};
use crate::python::Interpreter;
use crate::sandbox::host::hard_limit;
use crate::sandbox::{Code, Limits, Policy, Project, Role, Scratch};

/// What a free-threaded Python reserves for each thread's heap, and mostly never touches.
const THREAD_HEAP: u64 = 32 << 20;
/// How many more threads than the machine has now the user may have while own code runs, beyond its own limits.
const SPARE_TASKS: u64 = 4096;

/// The parts of the sandbox that are the same for every script of one interpreter.
pub struct Confinement {
    pub(super) support: Support,
    pub(super) limits: Limits,
    pub(super) access: Arc<FileAccess>,
    /// `None` for a record. Without a listener own code has none either, and gets no process or socket.
    pub(super) own: Option<own::Shared>,
    /// The resource that `--memory` limits. Programs such as Node.js reserve far more address space than they use.
    pub(super) memory: Resource,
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
    pub fn new(python: &Interpreter, policy: &Policy) -> Result<Self> {
        let support = Support::detect()?;
        let exec_key = [random()?, random()?];
        let own = if policy.code == Code::Own && support.has_listener() {
            Some(own::Shared {
                allowed_ports: policy.allowed_ports.clone(),
                bytecode: Arc::new(own::BytecodeCache::new()?),
            })
        } else {
            None
        };
        let is_own = own.is_some();
        let filter = |role| if is_own { own::filter(exec_key) } else { filter_for(role, support, exec_key) };
        Ok(Self {
            support,
            limits: policy.limits,
            access: Arc::new(FileAccess::new(support.abi, python, policy)?),
            own,
            memory: if policy.code == Code::Own { Resource::Data } else { Resource::As },
            thread_reserve: if python.free_threaded { THREAD_HEAP } else { 0 },
            program_name: python.program_name().to_owned(),
            exec_key,
            script_filter: filter(Role::Script)?,
            watched_filter: filter(if support.has_listener() { Role::Watched } else { Role::Script })?,
            template_filter: filter_for(Role::Template, support, exec_key)?,
        })
    }

    /// `None` if a process is still running.
    pub fn open_project(&mut self, project: Arc<Project>) -> Option<()> {
        Arc::get_mut(&mut self.access)?.project = Some(project);
        Some(())
    }

    /// How much a script with this many threads besides the main one may have.
    pub fn address_space(&self, threads: u64) -> u64 {
        self.limits.memory.0.saturating_add(self.thread_reserve.saturating_mul(threads)).min(hard_limit(self.memory))
    }

    /// Makes `command` confine itself when spawned. Its arguments and environment must be final.
    pub fn apply(
        self: &Arc<Self>,
        command: &mut Command,
        scratch: &Scratch,
        role: Role,
        tree: Option<ProcessTree>,
    ) -> Result<Handover> {
        let layout = Arc::new(Layout::of(scratch, |folder| self.access.permits(folder, AccessFs::ReadDir)));
        let ruleset = self.access.ruleset(&layout, role)?;
        let mut filter = match role {
            Role::Script => self.script_filter.clone(),
            Role::Watched | Role::Suite => self.watched_filter.clone(),
            Role::Template => self.template_filter.clone(),
        };
        let supervised = self.support.has_listener() && role != Role::Template;
        let (ours, theirs) = supervised.then(UnixStream::pair).transpose()?.unzip();
        let (program, exec_key) = (Program::of(command, &self.program_name)?, self.exec_key);
        let limits = self.resource_limits(supervised);
        let needs_memory_map = self.access.needs_memory_map;
        let confine = move || {
            if needs_memory_map {
                allow_own_memory_map(&ruleset)?;
            }
            restrict(&ruleset)?;
            filter.bind_to(rustix::process::getpid());
            if let (Some(listener), Some(channel)) = (filter.install(supervised)?, &theirs) {
                listener::send(channel, &listener, exec_key)?;
            }
            // Last, because the listener needs a descriptor while failmap's own are still open.
            set_limits(&limits, exec_key)?;
            Err(program.execute(exec_key))
        };
        // SAFETY: the closure only makes system calls; it takes no lock and does not allocate.
        unsafe { command.pre_exec(confine) };
        Ok(Handover { channel: ours, confinement: Arc::clone(self), layout, role, tree })
    }

    /// Each resource with its soft and its hard limit.
    fn resource_limits(&self, supervised: bool) -> Vec<(Resource, [u64; 2])> {
        let Limits { memory, disk, threads, descriptors, processes, .. } = self.limits;
        let max_memory = self.address_space(if supervised { threads } else { 0 });
        let mut limits = vec![
            // Too small for a file, and the one value at which the kernel also skips a piped `core_pattern`.
            (Resource::Core, [1; 2]),
            (self.memory, [if self.own.is_some() { max_memory } else { memory.0 }, max_memory]),
            // One byte over, so that a file which meets this limit also exceeds the folder's.
            (Resource::Fsize, [disk.0 + 1; 2]),
            (Resource::Nofile, [descriptors; 2]),
        ];
        if self.own.is_some() {
            // This stops a runaway between two counts of the processes. It is for all of the user's threads together.
            let tasks = [rustix::system::sysinfo().procs.into(), processes, threads, SPARE_TASKS];
            limits.push((Resource::Nproc, [tasks.into_iter().fold(0, u64::saturating_add); 2]));
        }
        limits
    }
}

/// failmap's end of a start: the child sends its seccomp listener here.
pub struct Handover {
    pub(super) channel: Option<UnixStream>,
    pub(super) confinement: Arc<Confinement>,
    pub(super) layout: Arc<Layout>,
    pub(super) tree: Option<ProcessTree>,
    pub(super) role: Role,
}

fn set_limits(limits: &[(Resource, [u64; 2])], key: [u64; 2]) -> io::Result<()> {
    for &(resource, soft_and_hard) in limits {
        let values = soft_and_hard.map(|wanted| wanted.min(hard_limit(resource)));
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
