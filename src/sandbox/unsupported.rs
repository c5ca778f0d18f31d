//! Systems without Landlock and seccomp: scripts run only unconfined, with timeouts and output caps.

use std::io;
use std::ops::Range;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, bail};
use rustix::process::Pid;

use super::deleted::Deleted;
use super::forked::{ForkedProcess, WorkerRun};
use super::{Incidents, Limit, Policy, Role, Scratch};
use crate::python::Interpreter;

pub enum Support {}
pub enum Confinement {}
pub enum Handover {}
pub enum Supervisor {}
pub enum Worker {}
#[derive(Clone, Copy)]
pub enum ProcessTree {}

impl ProcessTree {
    /// Here only the interpreter's process group can be ended.
    pub fn start_with(_: &mut Command) -> io::Result<Option<Self>> {
        Ok(None)
    }

    pub fn members(self) -> Vec<Pid> {
        match self {}
    }

    pub fn kill(self) {
        match self {}
    }
}

impl Support {
    pub fn detect() -> Result<Self> {
        bail!("the sandbox needs Linux, and this is {}", std::env::consts::OS)
    }

    pub fn describe(&self) -> String {
        match *self {}
    }

    pub fn has_listener(&self) -> bool {
        match *self {}
    }
}

impl Confinement {
    pub fn new(_: &Interpreter, _: &Policy) -> Result<Self> {
        match Support::detect()? {}
    }

    pub fn open_project(&mut self, _: std::sync::Arc<super::Project>) -> Option<()> {
        match *self {}
    }

    pub fn address_space(&self, _threads: u64) -> u64 {
        match *self {}
    }

    pub fn apply(&self, _: &mut Command, _: &Scratch, _: Role, _: Option<ProcessTree>) -> Result<Handover> {
        match *self {}
    }
}

impl Supervisor {
    pub fn take_over(handover: Handover, _: Pid) -> io::Result<Option<Self>> {
        match handover {}
    }

    pub async fn serve(&mut self) -> io::Result<Limit> {
        match *self {}
    }

    pub fn timeline(&self) -> &[(std::time::Duration, super::Refusal)] {
        match *self {}
    }

    pub fn bytes_written(&self) -> u64 {
        match *self {}
    }

    pub fn into_incidents(self, _was_killed: bool) -> Incidents {
        match self {}
    }
}

impl Worker {
    pub async fn start(_: ForkedProcess, _self_clearing: Range<usize>) -> Result<Self> {
        bail!("rewinding needs Linux")
    }

    pub async fn run_script(&self) -> Option<WorkerRun> {
        match *self {}
    }
}

pub fn child_setup(_confined: bool) -> Result<String> {
    bail!("templates need Linux")
}

pub fn die_with(_parent: Pid) -> io::Result<()> {
    Ok(())
}

pub fn close_all_on_exec(_first: u32) -> bool {
    false
}

pub fn deleted_files(_: Pid, _scratch: &Path) -> Deleted {
    Deleted::default()
}

pub fn bytes_written(_: Pid) -> u64 {
    0
}

pub fn bytes_unmapped(_: Pid) -> u64 {
    0
}

pub fn thread_count(_: Pid) -> u64 {
    1
}

pub fn awaits_pipe(_: Pid, _: u64) -> Option<bool> {
    None
}

pub fn time_starved(_: Pid) -> Duration {
    Duration::ZERO
}
