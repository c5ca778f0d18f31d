//! The reference engine: a new interpreter for each script.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use memchr::memmem;
use tokio::time::{Instant, sleep_until};

use super::capture::Capture;
use super::outcome::Outcome;
use super::{editable, files};
use crate::case::{Files, Script};
use crate::sandbox::{Limit, Limits, ProcessEnd, Refusal, Role, Sandbox, Size};
use crate::settings::EngineKind;

/// A script counts as starved if it waited for a CPU for more than this part of its time.
const STARVED_FRACTION: u32 = 10;
/// The most timeouts' worth of waiting that a retry is excused.
const MAX_EXCUSED: u32 = 30;
/// A watched script waits for failmap at every file that it opens. If it timed out, what it was refused would
/// stay unknown and pass for drift.
const WATCHED_SLOWDOWN: u32 = 5;
/// A timer fires this late on an idle machine.
const TIMER_SLACK: Duration = Duration::from_millis(20);
/// How Python and SQLite report a full disk or quota.
const OUT_OF_ROOM: [&str; 3] = ["No space left on device", "Disk quota exceeded", "database or disk is full"];
/// Room for what is printed about a million steps.
const REPORT_OF_STEPS: Size = Size(256 << 20);
/// How often a listener hears of a run.
const NEWS_INTERVAL: Duration = Duration::from_millis(100);
const KILLED: i64 = -(libc::SIGKILL as i64);

/// The limits that failmap enforces from outside.
#[derive(Clone, Copy)]
pub struct Allowance {
    pub timeout: Duration,
    pub output: Size,
    /// How much time spent waiting for a CPU does not count towards the timeout.
    pub excused: Duration,
}

impl Allowance {
    pub fn new(limits: &Limits) -> Self {
        Self { timeout: limits.timeout, output: limits.output, excused: Duration::ZERO }
    }

    /// For a second run, whose waiting for a CPU is not counted.
    pub fn patient(self, limits: &Limits) -> Self {
        Self { excused: limits.timeout * MAX_EXCUSED, ..self }
    }
}

pub fn timed_out_starved(outcome: &Outcome, starved: Duration, limits: &Limits) -> bool {
    outcome.limit == Some(Limit::Timeout) && starved >= limits.timeout / STARVED_FRACTION
}

/// A loaded machine must change no verdict. So a script that timed out while starved, or that the
/// system killed, is run again, and this time its waiting is not counted.
pub async fn run(sandbox: &Sandbox, script: &Script, seed: u32, role: Role) -> Result<Outcome> {
    let limits = sandbox.limits();
    let timeout = limits.timeout * if role == Role::Watched { WATCHED_SLOWDOWN } else { 1 };
    let allowance = Allowance { timeout, ..Allowance::new(limits) };
    let (outcome, starved) = attempt(sandbox, script, seed, role, allowance).await?;
    let killed_by_another = outcome.limit.is_none() && outcome.exit_code == KILLED;
    if !killed_by_another && !timed_out_starved(&outcome, starved, limits) {
        return Ok(outcome);
    }
    Ok(attempt(sandbox, script, seed, role, allowance.patient(limits)).await?.0)
}

/// Runs a script of ours that prints after each step of its work. The time limit is for each step.
pub async fn run_in_steps(sandbox: &Sandbox, script: &Script, seed: u32, listen: Listener<'_>) -> Result<Outcome> {
    let Limits { timeout, output, .. } = *sandbox.limits();
    let allowance = Allowance { timeout, output: output.max(REPORT_OF_STEPS), excused: timeout * MAX_EXCUSED };
    Ok(supervise(sandbox, script, seed, Role::Suite, allowance, Stdio::null(), Some(listen)).await?.0)
}

/// Is given all of stdout and of the sandbox's timeline so far, now and then and at the end.
pub type Listener<'a> = &'a mut (dyn FnMut(&[u8], &[(Duration, Refusal)]) -> Result<()> + Send);

/// Also returns how long a script that timed out had waited for a CPU.
pub async fn attempt(
    sandbox: &Sandbox,
    script: &Script,
    seed: u32,
    role: Role,
    allowance: Allowance,
) -> Result<(Outcome, Duration)> {
    supervise(sandbox, script, seed, role, allowance, Stdio::null(), None).await
}

/// The same under hash seed 0, for a script that has a standard input.
pub async fn attempt_with(
    sandbox: &Sandbox,
    script: &Script,
    role: Role,
    allowance: Allowance,
    input: Stdio,
) -> Result<(Outcome, Duration)> {
    supervise(sandbox, script, 0, role, allowance, input, None).await
}

async fn supervise(
    sandbox: &Sandbox,
    script: &Script,
    seed: u32,
    role: Role,
    allowance: Allowance,
    input: Stdio,
    mut listen: Option<Listener<'_>>,
) -> Result<(Outcome, Duration)> {
    let mut scratch = sandbox.scratch(script.source()).await?;
    if let Some(redirected) = editable::redirected(script, sandbox, &scratch) {
        scratch.replace_script(redirected.source()).context("cannot write the script")?;
    }
    let mut process = sandbox.spawn(scratch, role, seed, input)?;
    let mut capture = Capture::new(&mut process, allowance.output)?;
    let (started, mut starved) = (Instant::now(), Duration::ZERO);
    let (mut counted_from, mut next_news) = (started, started + NEWS_INTERVAL);
    let ending = loop {
        let deadline = move |starved: Duration| counted_from + allowance.timeout + starved.min(allowance.excused);
        tokio::select! {
            // A script that ended while failmap itself was held up did not time out.
            biased;
            ending = process.wait() => break ending?,
            () = sleep_until(deadline(starved)) => {
                if listen.is_some() && capture.last_printed() > counted_from {
                    counted_from = capture.last_printed();
                    continue;
                }
                // While failmap itself is stopped or starved, a script waits for it.
                starved = process.time_starved().max(starved + deadline(starved).elapsed().saturating_sub(TIMER_SLACK));
                if Instant::now() >= deadline(starved) {
                    break ProcessEnd::Exceeded(Limit::Timeout);
                }
            }
            () = sleep_until(next_news), if listen.is_some() => {
                next_news = Instant::now() + NEWS_INTERVAL;
                listen.as_mut().map_or(Ok(()), |listen| listen(capture.stdout(), process.timeline()))?;
            }
            overflow = capture.until_overflow() => {
                overflow.context("cannot read the script's output")?;
                break ProcessEnd::Exceeded(Limit::Output);
            }
        }
    };
    let elapsed = started.elapsed();
    capture.drain().context("cannot read the script's output")?;
    listen.map_or(Ok(()), |listen| listen(capture.stdout(), process.timeline()))?;
    let (exit_code, limit) = match ending {
        ProcessEnd::Exited(code) => (code, capture.overflowed().then_some(Limit::Output)),
        ProcessEnd::Exceeded(limit) => (KILLED, Some(limit)),
    };
    if sandbox.runs_scripts() && !sandbox.is_own_code() {
        capture.hide_scratch(&process.scratch);
    }
    let (stdout, stderr) = capture.take(&process.scratch);
    if limit.is_none() {
        // A full disk must not pass for drift, and whatever differs is run watched.
        let complains = OUT_OF_ROOM.iter().any(|words| memmem::find(stderr.as_bytes(), words.as_bytes()).is_some());
        if complains || role == Role::Watched {
            process.require_free_space(if complains { sandbox.limits().disk.0 } else { 0 })?;
        }
    }
    let incidents = process.take_incidents();
    let files = if sandbox.runs_scripts() && limit.is_none() {
        let collected = tokio::task::spawn_blocking(move || {
            // The closure must own the whole process, whose end removes the folder.
            let process = process;
            files::collect(&process.scratch)
        });
        collected.await?.context("cannot read the files that the script wrote")?
    } else {
        Files::new()
    };
    Ok((
        Outcome {
            exit_code,
            stdout,
            stderr,
            files,
            limit,
            incidents,
            elapsed,
            engine: EngineKind::Fresh,
            declined: None,
        },
        starved,
    ))
}
