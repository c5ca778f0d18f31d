//! The interpreter from which a family of templates descends, and what they all share: a folder,
//! two output pipes and a socket for requests. `template.py` gives the protocol.

use std::collections::HashSet;
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::time::{Instant, sleep, timeout};

use crate::case::Script;
use crate::engine::capture::Capture;
use crate::engine::declined::Declined;
use crate::engine::outcome::Outcome;
use crate::engine::port::{self, Port};
use crate::guest;
use crate::sandbox::{self, ForkedProcess, Incidents, Process, Role, Sandbox, Scratch};
use crate::settings::EngineKind;

/// Comes before the reason at the end of stderr, when a child's run may differ from a fresh one.
const DECLINED: &[u8] = b"\0declined:";
/// Other templates hold the socket open too, so the death of one gives no end of file and has to be polled for.
const LIVENESS_CHECK_INTERVAL: Duration = Duration::from_millis(25);

/// What a template is to fork.
#[derive(Clone, Copy)]
pub enum ForkRequest<'a> {
    /// A child that runs the script and ends.
    Child,
    Worker,
    /// A template that has imported these modules too. Spaces part their names.
    Template(&'a str),
}

/// Why a warm run has no outcome.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    /// The script has to run fresh. The family can go on.
    #[error(transparent)]
    Declined(#[from] Declined),
    /// The family cannot be used again.
    #[error(transparent)]
    Broken(#[from] anyhow::Error),
}

/// The names in a template's `sys.modules`.
pub type LoadedModules = HashSet<Box<str>>;

/// Its folder is read-only to the family, so each script finds it as new. After an error or a
/// cancelled call it must be dropped, which kills the whole family.
pub struct Root {
    process: Process,
    control: UnixStream,
    capture: Capture,
    /// The family's end of the socket, if its scripts talk through it. failmap empties it after each.
    far_end: Option<OwnedFd>,
    /// Where the script that is to run sends its messages.
    pub port: Option<Port>,
}

impl Root {
    /// `link` is an expression that prepares a template for the scripts of pairs.
    pub async fn start(sandbox: &Sandbox, seed: u32, link: Option<&str>) -> Result<(Self, LoadedModules)> {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        let mut control = UnixStream::from_std(ours)?;
        control.write_all(sandbox::child_setup(sandbox.is_confined())?.as_bytes()).await?;
        let prepare = link.map_or("None".to_owned(), |link| format!("lambda: {link}"));
        let serve = guest::call("warm.template.main", &["globals()", "loaded", &prepare]);
        let far_end = link.map(|_| theirs.try_clone()).transpose()?.map(OwnedFd::from);
        let scratch = Scratch::with_script(&format!("import sys\nloaded = set(sys.modules)\n{serve}\n"))?;
        let mut process = sandbox.spawn(scratch, Role::Template, seed, OwnedFd::from(theirs).into())?;
        let capture = Capture::new(&mut process, sandbox.limits().output)?;
        let mut root = Self { process, control, capture, far_end, port: None };
        let loaded = root.wait_until_ready(None).await?;
        Ok((root, loaded))
    }

    /// Has `template` fork, or else the root itself.
    pub async fn fork(&mut self, template: Option<&ForkedProcess>, request: ForkRequest<'_>) -> Result<ForkedProcess> {
        let request = match request {
            ForkRequest::Child => "child".to_owned(),
            ForkRequest::Worker => "worker".to_owned(),
            ForkRequest::Template(module) => format!("template {module}"),
        };
        self.control.write_all(request.as_bytes()).await?;
        template.map_or_else(|| self.process.wake(), ForkedProcess::wake)?;
        Ok(ForkedProcess::adopt(self.next_number(template).await?.try_into()?)?)
    }

    /// Waits until a new template is ready. It fails if that one ends or prints, and the family can go on.
    pub async fn wait_until_ready(&mut self, template: Option<&ForkedProcess>) -> Result<LoadedModules> {
        let length = self.next_number(template).await;
        let mut names = vec![0; length.as_ref().map_or(0, |&length| length.max(0) as usize)];
        self.control.read_exact(&mut names).await?;
        // Output at start-up, such as an import's warning, is part of every script's output.
        self.capture.drain()?;
        let (stdout, stderr) = self.capture.take(&self.process.scratch);
        if let Some(complaint) = stderr.to_display().lines().next_back() {
            bail!("{complaint}");
        }
        ensure!(stdout.as_bytes().is_empty(), "it prints at start-up");
        ensure!(length.is_ok(), "it ended at start-up");
        Ok(String::from_utf8_lossy(&names).split(' ').map(Box::from).collect())
    }

    /// The part of its memory that a new worker promises to clear before each script.
    pub async fn addresses_from(&mut self, worker: &ForkedProcess) -> Result<Range<usize>> {
        let start = self.next_number(Some(worker)).await?.try_into()?;
        Ok(start..self.next_number(Some(worker)).await?.try_into()?)
    }

    async fn next_number(&mut self, sender: Option<&ForkedProcess>) -> Result<i64> {
        let mut number = std::pin::pin!(self.control.read_i64_le());
        loop {
            tokio::select! {
                biased;
                number = &mut number => return Ok(number?),
                () = sleep(LIVENESS_CHECK_INTERVAL) => {
                    ensure!(!sender.map_or_else(|| self.process.has_ended(), ForkedProcess::has_ended), "a template died");
                }
            }
        }
    }

    /// Empties the pipes after a process failed to start.
    pub fn discard_output(&mut self) -> Result<()> {
        loop {
            self.capture.drain()?;
            let may_hold_more = self.capture.overflowed();
            self.capture.take(&self.process.scratch);
            if !may_hold_more {
                return Ok(());
            }
        }
    }

    /// Kills every process of the family, without waiting for any.
    pub fn kill_family(&self) {
        self.process.kill_all();
    }

    pub fn place(&mut self, script: &Script) -> Result<()> {
        Ok(self.process.scratch.replace_script(script.source())?)
    }

    /// Collects output until the script has `ended`. If it is declined it may still be running.
    pub async fn watch<End>(&mut self, ended: impl Future<Output = End>, limit: Duration) -> Result<End, Declined> {
        let relay = async {
            match &mut self.port {
                Some(port) => port.relay(&mut self.control).await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            ended = timeout(limit, ended) => {
                ended.map_err(|_| Declined::new("it takes more than a quarter of the timeout"))
            }
            _ = self.capture.until_overflow() => Err(Declined::new("it prints too much")),
            never = relay => match never {},
        }
    }

    /// The outcome of a script that can no longer run. The pipes are left empty for the next one.
    pub fn conclude(
        &mut self,
        exit_code: Result<Option<i32>, Declined>,
        started: Instant,
    ) -> Result<Outcome, RunError> {
        let elapsed = started.elapsed();
        if let (Some(port), Some(far_end)) = (&mut self.port, &self.far_end) {
            port.finish(&self.control);
            port::read_ready(far_end, &mut Vec::new());
        }
        self.capture.drain().map_err(anyhow::Error::from)?;
        if self.capture.overflowed() {
            // The output past the limit is still in the pipes, where the next script would find it.
            return Err(RunError::Broken(anyhow!("it prints too much")));
        }
        let (stdout, stderr) = self.capture.take(&self.process.scratch);
        Ok(Outcome {
            exit_code: trusted_exit_code(exit_code?, stderr.as_bytes())?.into(),
            stdout,
            stderr,
            files: Default::default(),
            limit: None,
            incidents: Incidents::default(),
            elapsed,
            engine: EngineKind::Warm,
            declined: None,
        })
    }
}

/// The exit code, if a fresh interpreter is sure to have ended in the same way.
fn trusted_exit_code(exit_code: Option<i32>, stderr: &[u8]) -> Result<i32, Declined> {
    if let Some(start) = memchr::memmem::rfind(stderr, DECLINED) {
        let reason = String::from_utf8_lossy(&stderr[start + DECLINED.len()..]);
        return Err(Declined::new(reason.chars().filter(|one| !one.is_control()).take(100).collect::<String>()));
    }
    // Warnings name frames and depend on what is loaded; a traceback does neither.
    if !stderr.is_empty() && !stderr.starts_with(b"Traceback") {
        return Err(Declined::new("it writes to stderr"));
    }
    exit_code.ok_or_else(|| Declined::new("a signal or an unusual system call ended it"))
}
