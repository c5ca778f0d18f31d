//! Starts interpreters, confined and limited. All OS-specific and `unsafe` code is here.
//!
//! failmap forks; the child takes a session of its own, resets what it inherited, enters Landlock
//! and a seccomp allowlist, and only then executes Python. A system call outside the allowlist
//! stops the script and comes to failmap, which refuses it, or makes it on the script's behalf if
//! it stays inside the scratch folder. A fault of the sandbox is an `Err`; what the script did is
//! a value.
//!
//! The user's own code also gets a view of its project, child processes and sockets of its own.
#![allow(unsafe_code)]
#![cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports, reason = "only Linux confines"))]

mod deleted;
mod forked;
mod free_space;
pub mod host;
mod incident;
mod inherited;
mod limits;
mod policy;
mod process;
mod project;
mod role;
mod scratch;
mod tree;
mod variables;
mod view;
mod written;

#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "unsupported.rs")]
mod os;

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result};

pub use forked::ForkedProcess;
pub use incident::{BlockedCall, Endpoint, FileOperation, Incidents, MAX_TIMELINE, Refusal};
pub use inherited::prepare_own_process;
pub use limits::{Limit, LimitFlags, Limits, Size};
pub use os::{Support, Worker, child_setup};
pub use policy::{Code, Policy};
pub use process::{Process, ProcessEnd};
pub use project::Project;
pub use role::Role;
pub use scratch::{SCRIPT_NAME, Scratch};
pub use written::written;

use crate::python::Interpreter;
use view::Views;

/// How one interpreter is started.
pub struct Sandbox {
    python: Arc<Interpreter>,
    code: Code,
    runs_scripts: bool,
    limits: Limits,
    confinement: Option<Arc<os::Confinement>>,
    project: Option<Arc<Project>>,
    views: Option<Arc<Views>>,
}

impl Sandbox {
    /// The policy's project stays closed until [`Self::open_project`].
    pub fn confined(python: Arc<Interpreter>, policy: &Policy) -> Result<Self> {
        let policy = Policy { limits: inherited::within_hard_limits(policy.limits), ..policy.clone() };
        let confinement = Some(Arc::new(os::Confinement::new(&python, &policy)?));
        Ok(Self { confinement, ..Self::unconfined(python, &policy) })
    }

    /// Keeps the variables, the scratch folder and the view, and nothing else.
    pub fn unconfined(python: Arc<Interpreter>, policy: &Policy) -> Self {
        Self {
            python,
            code: policy.code,
            runs_scripts: policy.runs_scripts,
            limits: policy.limits,
            confinement: None,
            project: None,
            views: None,
        }
    }

    /// Lets scripts read `project`, and gives own code views of it. No process may have been left running.
    pub fn open_project(&mut self, project: Arc<Project>) -> Result<()> {
        if let Some(confinement) = &mut self.confinement {
            Arc::get_mut(confinement)
                .and_then(|it| it.open_project(Arc::clone(&project)))
                .context("the sandbox is in use")?;
        }
        self.views = self.is_own_code().then(|| Arc::new(Views::new(Arc::clone(&project), self.runs_scripts)));
        self.project = Some(project);
        Ok(())
    }

    pub fn is_own_code(&self) -> bool {
        self.code == Code::Own
    }

    pub fn runs_scripts(&self) -> bool {
        self.runs_scripts
    }

    /// The folders for one process that is to run `source`.
    pub async fn scratch(&self, source: &str) -> Result<Scratch> {
        let scratch = Scratch::with_script(source)?;
        if !self.is_own_code() {
            return Ok(scratch);
        }
        let view = match self.views.clone() {
            Some(views) => Some(tokio::task::spawn_blocking(|| views.lease()).await??),
            None => None,
        };
        scratch.for_own_code(view)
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

    /// The most memory that a process can get. A free-threaded Python has a reserve for its threads.
    pub fn max_memory(&self) -> u64 {
        self.confinement.as_ref().map_or(self.limits.memory.0, |it| it.address_space(self.limits.threads))
    }

    pub fn is_confined(&self) -> bool {
        self.confinement.is_some()
    }

    /// Runs the script in `scratch`. Call it from a thread that outlives the process: the kernel
    /// kills the child when the *thread* that forked it ends.
    pub fn spawn(&self, scratch: Scratch, role: Role, seed: u32, stdin: Stdio) -> Result<Process> {
        let script = if self.is_own_code() { scratch.work().join(SCRIPT_NAME) } else { SCRIPT_NAME.into() };
        self.spawn_with(scratch, role, seed, |command| {
            command.arg(script).stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped());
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
        let tree = if self.is_own_code() { os::ProcessTree::start_with(&mut command)? } else { None };
        let handover = self.confinement.as_ref().map(|it| it.apply(&mut command, &scratch, role, tree));
        let handover = handover.transpose().context("cannot set up the sandbox")?;
        let child = tokio::process::Command::from(command).spawn();
        let child = child.with_context(|| format!("cannot start {}", self.python.path.display()))?;
        let watched_limits = (self.is_confined() && role != Role::Template).then_some(self.limits);
        Process::new(child, tree, scratch, role, handover, watched_limits)
    }

    fn command(&self, scratch: &Scratch, seed: u32) -> Result<Command> {
        let mut command = Command::new(self.python.program());
        command.arg0(self.python.program_name()).env_clear();
        if let Some(wrapped) = &self.python.wrapped {
            command.args(wrapped.arguments.iter().skip(1));
        }
        match self.code {
            Code::Record => variables::set_for_record(&mut command, &self.python, self.project.as_deref())?,
            Code::Own => variables::set_for_own_code(&mut command, &self.python, self.project.as_deref(), scratch)?,
        }
        // No `-I`, which ignores the hash seed, and no `-S`, which removes `exit()`.
        command.current_dir(scratch.working_directory());
        command.env("PYTHONHASHSEED", seed.to_string()).env("HOME", scratch.home()).env("TMPDIR", scratch.home());
        Ok(command)
    }
}
