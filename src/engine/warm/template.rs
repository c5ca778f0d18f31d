//! failmap's side of one template; `template.py` gives the protocol.

use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

use crate::case::Script;
use crate::engine::capture::Capture;
use crate::engine::{EngineKind, Outcome};
use crate::sandbox::{self, Incidents, Process, Role, Sandbox, Scratch};

const DECLINED: &[u8] = b"\0declined";

/// Runs one script at a time. Its folder is read-only to its children, so each finds it as new.
/// After an error or a cancelled call it must be dropped, which kills it and any child.
pub struct Template {
    process: Process,
    control: UnixStream,
    capture: Capture,
}

impl Template {
    pub async fn start(sandbox: &Sandbox, seed: u32, modules: &[&str]) -> Result<Self> {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        let mut control = UnixStream::from_std(ours)?;
        let setup = format!("{},{}\n", sandbox::child_setup(sandbox.is_confined())?, modules.join(" "));
        control.write_all(setup.as_bytes()).await?;
        let scratch = Scratch::with_script(include_str!("template.py"))?;
        let mut process = sandbox.spawn(scratch, Role::Template, seed, OwnedFd::from(theirs).into())?;
        let mut capture = Capture::new(&mut process, sandbox.limits().output)?;
        let ready = control.read_u8().await.is_ok();
        capture.drain()?;
        // Output at start-up, such as an import's warning, is part of every script's output.
        let (stdout, stderr) = capture.take(&process.scratch);
        if let Some(complaint) = stderr.to_display().lines().next_back() {
            bail!("{complaint}");
        }
        ensure!(stdout.as_bytes().is_empty(), "it prints at start-up");
        ensure!(ready, "it ended at start-up");
        Ok(Self { process, control, capture })
    }

    /// `None` if the child cannot vouch that a fresh interpreter would have done the same.
    pub async fn run(&mut self, script: &Script) -> Result<Option<Outcome>> {
        self.process.scratch.replace_script(script.source())?;
        let started = Instant::now();
        self.control.write_u8(b'G').await?;
        let status = tokio::select! {
            biased;
            status = self.control.read_i32_le() => ExitStatus::from_raw(status?),
            _ = self.capture.until_overflow() => bail!("too much output"),
        };
        let elapsed = started.elapsed();
        self.capture.drain()?;
        ensure!(!self.capture.overflowed(), "too much output");
        let (stdout, stderr) = self.capture.take(&self.process.scratch);
        // Warnings name frames and depend on what is loaded; a traceback does neither.
        let errors = stderr.as_bytes();
        let exact = errors.is_empty() || errors.starts_with(b"Traceback") && !errors.ends_with(DECLINED);
        Ok(status.code().filter(|_| exact).map(|code| Outcome {
            exit_code: code.into(),
            stdout,
            stderr,
            limit: None,
            incidents: Incidents::default(),
            elapsed,
            engine: EngineKind::Warm,
            declined: None,
        }))
    }
}
