//! What the thread that traces one worker does.

use std::fs;
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use rustix::fs::Dir;
use rustix::process::{Pid, kill_process};

use super::memory::Memory;
use super::tracee::{Registers, Stop, Tracee};
use crate::sandbox::forked::{ForkedProcess, WAKE, WorkerRun};

pub struct Tracer {
    worker: Tracee,
    registers: Registers,
    memory: Memory,
    descriptors: Dir,
    _keeper: ForkedProcess,
}

impl Tracer {
    /// The process must be waiting for [`WAKE`], then fork, add the worker's filter and exit.
    /// It is rewound before its first script too, so a host where that fails runs no script this way.
    pub fn attach(pid: Pid, self_clearing: Range<usize>) -> Result<Self> {
        let worker = Tracee::seize(pid).context("the system refuses ptrace")?;
        kill_process(pid, WAKE)?;
        let Stop::Forked(child) = worker.wait()? else { bail!("it did not fork") };
        let keeper = ForkedProcess::adopt(child)?;
        ensure!(Tracee(keeper.pid).wait()? == Stop::Born, "its fork did not stop");
        worker.resume()?;
        ensure!(worker.wait()? == Stop::Exit(0), "it did not take its filter");
        let kernel_owned = worker.kernel_rseq_fields().context("cannot find its rseq area")?;
        let mut tracer = Self {
            worker,
            registers: Tracee(keeper.pid).registers().context("cannot read its registers")?,
            memory: Memory::new(pid, keeper.pid, self_clearing, kernel_owned)?,
            descriptors: Dir::new(fs::File::open(format!("/proc/{pid}/fd"))?)?,
            _keeper: keeper,
        };
        tracer.rewind()?;
        Ok(tracer)
    }

    /// Lets the worker run one script.
    pub fn run_script(&mut self) -> WorkerRun {
        let mut must_retire = false;
        loop {
            match self.worker.resume().and_then(|()| self.worker.wait()) {
                Ok(Stop::LastingCall) => must_retire = true,
                Ok(Stop::Exit(code)) => {
                    return WorkerRun { exit_code: Some(code), must_retire };
                }
                _ => return WorkerRun { exit_code: None, must_retire: true },
            }
        }
    }

    /// For a worker that has had no script for a while.
    pub fn rest(&mut self) {
        self.memory.rest();
    }

    /// After an error the worker must not run again.
    pub fn rewind(&mut self) -> Result<()> {
        self.descriptors.rewind();
        for entry in &mut self.descriptors {
            let is_standard = matches!(entry?.file_name().to_bytes(), b"." | b".." | b"0" | b"1" | b"2");
            ensure!(is_standard, "it holds a file open");
        }
        self.memory.restore()?;
        self.worker.set_registers(&self.registers).context("cannot set its registers")
    }
}
