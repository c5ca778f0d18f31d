//! Starts interpreters, confined and limited. All OS-specific and `unsafe` code is here.
//!
//! failmap forks; the child takes a session of its own, resets what it inherited, enters Landlock
//! and a seccomp allowlist, and only then executes Python. A system call outside the allowlist
//! stops the script and comes to failmap, which refuses it, or makes it on the script's behalf if
//! it stays inside the scratch folder. A fault of the sandbox is an `Err`; what the script did is
//! a value.
#![allow(unsafe_code)]

mod deleted;
pub mod host;
mod incident;
mod inherited;
mod limits;
mod offspring;
mod policy;
mod process;
mod project;
mod role;
mod room;
mod scratch;
mod tree;

#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "unsupported.rs")]
mod os;

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result};

pub use incident::{BlockedCall, FileOperation, Incidents, MAX_TIMELINE, Refusal};
pub use inherited::prepare_own_process;
pub use limits::{Limit, LimitFlags, Limits, Size};
pub use offspring::Offspring;
pub use os::{Support, Worker, child_setup};
pub use policy::Policy;
pub use process::{Process, ProcessEnd};
pub use project::Project;
pub use role::Role;
pub use scratch::{SCRIPT_NAME, Scratch};

use crate::python::Interpreter;

/// How one interpreter is started.
pub struct Sandbox {
    python: Arc<Interpreter>,
    limits: Limits,
    confinement: Option<Arc<os::Confinement>>,
    project: Option<Arc<Project>>,
}

impl Sandbox {
    /// The policy's project stays closed until [`Self::open_project`].
    pub fn confined(python: Arc<Interpreter>, policy: &Policy) -> Result<Self> {
        let limits = inherited::within_hard_limits(policy.limits);
        let readable = [&policy.also_readable[..], &python.readable].concat();
        let confinement = os::Confinement::new(&python, limits, &readable)?;
        Ok(Self { python, limits, confinement: Some(Arc::new(confinement)), project: None })
    }

    /// Keeps the fixed environment and the scratch folder, and nothing else.
    pub fn unconfined(python: Arc<Interpreter>, policy: &Policy) -> Self {
        Self { python, limits: policy.limits, confinement: None, project: None }
    }

    /// Lets scripts import from `project` and read it. No process may have been left running.
    pub fn open_project(&mut self, project: Arc<Project>) -> Result<()> {
        if let Some(confinement) = &mut self.confinement {
            Arc::get_mut(confinement).context("the sandbox is in use")?.open_project(Arc::clone(&project));
        }
        self.project = Some(project);
        Ok(())
    }

    pub fn project(&self) -> Option<&Arc<Project>> {
        self.project.as_ref()
    }

    pub fn python(&self) -> &Arc<Interpreter> {
        &self.python
    }

    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    pub fn is_confined(&self) -> bool {
        self.confinement.is_some()
    }

    /// Runs the script in `scratch`. Call it from a thread that outlives the process: the kernel
    /// kills the child when the *thread* that forked it ends.
    pub fn spawn(&self, scratch: Scratch, role: Role, seed: u32, stdin: Stdio) -> Result<Process> {
        self.spawn_with(scratch, role, seed, |command| {
            command.arg(SCRIPT_NAME).stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped());
        })
    }

    /// Like [`Self::spawn`], but `connect` gives the interpreter its arguments and all three streams.
    pub fn spawn_with(
        &self,
        scratch: Scratch,
        role: Role,
        seed: u32,
        connect: impl FnOnce(&mut Command),
    ) -> Result<Process> {
        let mut command = self.command(&scratch, seed)?;
        connect(&mut command);
        inherited::reset_in_child(&mut command);
        let handover = self.confinement.as_ref().map(|walls| walls.apply(&mut command, &scratch, role));
        let handover = handover.transpose().context("cannot set up the sandbox")?;
        let child = tokio::process::Command::from(command).spawn();
        let child = child.with_context(|| format!("cannot start {}", self.python.path.display()))?;
        let watched_limits = (self.is_confined() && role != Role::Template).then_some(self.limits);
        Process::new(child, scratch, role, handover, watched_limits)
    }

    fn command(&self, scratch: &Scratch, seed: u32) -> Result<Command> {
        let mut command = Command::new(self.python.program());
        command.arg0(self.python.program_name()).env_clear();
        if let Some(wrapped) = &self.python.wrapped {
            command.args(wrapped.arguments.iter().skip(1)).envs(&wrapped.environment);
        }
        // No `-I`, which ignores the hash seed, and no `-S`, which removes `exit()`.
        command.current_dir(scratch.work());
        command.env("PYTHONHASHSEED", seed.to_string()).env("HOME", scratch.home()).env("TMPDIR", scratch.home());
        command.envs([
            ("PYTHONUTF8", "1"),
            ("PYTHONDONTWRITEBYTECODE", "1"),
            ("TZ", "UTC"),
            ("LC_ALL", "C.UTF-8"),
            // glibc would reserve 64 MiB of the memory limit for each thread.
            ("MALLOC_ARENA_MAX", "1"),
        ]);
        if let Some(project) = &self.project {
            command.env("PYTHONPATH", std::env::join_paths(project.import_path())?);
        }
        if !self.python.library_path.is_empty() {
            command.env("LD_LIBRARY_PATH", std::env::join_paths(&self.python.library_path)?);
        }
        Ok(command)
    }
}
