//! Starts the script, passes signals on to it, and keeps its clock.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::process::Command;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::{MissedTickBehavior, interval};

use super::relay::{self, OutputRelay, RelayState};
use crate::case::{Script, Text};
use crate::engine::outcome::Outcome;
use crate::sandbox::{Limit, Limits, Process, ProcessEnd, Role, SCRIPT_NAME, Sandbox, Scratch};
use crate::settings::EngineKind;
use crate::{guest, interrupt};

/// The clock moves in steps of this size, so time during which failmap is suspended does not count.
const TICK: Duration = Duration::from_millis(20);
/// A second Ctrl-C within this time ends a script that caught the first.
const DOUBLE_PRESS: Duration = Duration::from_secs(2);

/// What the person wants of the run.
#[derive(Debug, Clone, Default)]
pub struct Interaction {
    /// Whether an uncaught exception opens the debugger.
    pub post_mortem: bool,
    /// What tracebacks call the script, if it is a file of the user's.
    pub file_name: Option<String>,
}

/// The outcome has no stdout and only the end of stderr, since both have been shown.
pub async fn run(sandbox: &Sandbox, script: &Script, interaction: &Interaction) -> Result<Outcome> {
    let mut signals = Signals::listen().context("cannot listen for signals")?;
    interrupt::hand_over();
    let started = Instant::now();
    let (mut process, streams) = Streams::start(sandbox, script, interaction)?;
    let ending = supervise(&mut process, &streams, sandbox.limits(), &mut signals).await;
    let incidents = process.take_incidents();
    let folder = folder_of(&process.scratch);
    drop(process);
    let cut_short = streams.drain(&mut signals).await;
    let stderr = std::mem::take(&mut *streams.state.end_of_stderr.lock().unwrap_or_else(PoisonError::into_inner));
    let stderr = Text::from_output(String::from_utf8_lossy(&stderr).replace(&folder, "").as_bytes());
    let overflowed = streams.state.bytes_printed.load(SeqCst) > sandbox.limits().output.0;
    streams.finish()?;
    let (exit_code, limit) = match cut_short.map_or(ending, Ok)? {
        ProcessEnd::Exited(code) if !overflowed => (code, None),
        ProcessEnd::Exited(_) => (-i64::from(libc::SIGKILL), Some(Limit::Output)),
        ProcessEnd::Exceeded(limit) => (-i64::from(libc::SIGKILL), Some(limit)),
    };
    let (stdout, elapsed) = (Text::from_output(b""), started.elapsed());
    Ok(Outcome {
        exit_code,
        stdout,
        stderr,
        files: Default::default(),
        limit,
        incidents,
        elapsed,
        engine: EngineKind::Fresh,
        declined: None,
    })
}

/// The time limit holds for each stretch between two waits for input.
async fn supervise(
    process: &mut Process,
    streams: &Streams,
    limits: &Limits,
    signals: &mut Signals,
) -> Result<ProcessEnd> {
    let mut ticks = interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    ticks.reset();
    let (mut used, mut starved_before, mut last_press) = (Duration::ZERO, Duration::ZERO, None::<Instant>);
    let state = &streams.state;
    loop {
        tokio::select! {
            biased;
            number = signals.next() => {
                let is_repeated = last_press.replace(Instant::now()).is_some_and(|last| last.elapsed() < DOUBLE_PRESS);
                if number != libc::SIGINT || is_repeated {
                    return Ok(ProcessEnd::Exited((-number).into()));
                }
                process.interrupt().context("cannot pass Ctrl-C on to the script")?;
            }
            _ = ticks.tick() => {
                if state.bytes_printed.load(SeqCst) > limits.output.0 {
                    return Ok(ProcessEnd::Exceeded(Limit::Output));
                }
                let seems_to_wait = || state.is_prompting.load(SeqCst) && !state.has_input_ended.load(SeqCst);
                if process.awaits_pipe(streams.input_inode).unwrap_or_else(seems_to_wait) {
                    (used, starved_before) = (Duration::ZERO, process.time_starved());
                } else if state.writes.load(SeqCst) == 0 {
                    used += TICK;
                }
                if used > limits.timeout + process.time_starved().saturating_sub(starved_before) {
                    return Ok(ProcessEnd::Exceeded(Limit::Timeout));
                }
            }
            ending = process.wait() => return ending,
        }
    }
}

/// What precedes the script's name in a traceback.
fn folder_of(scratch: &Scratch) -> String {
    scratch.work().join("").display().to_string()
}

/// The relays of a running script.
struct Streams {
    state: Arc<RelayState>,
    input_inode: u64,
    outputs: Vec<JoinHandle<io::Result<()>>>,
}

impl Streams {
    fn start(sandbox: &Sandbox, script: &Script, interaction: &Interaction) -> Result<(Process, Self)> {
        let scratch = Scratch::with_script(script.source())?;
        let [stdout, stderr] = [io::stdout().as_fd().try_clone_to_owned()?, io::stderr().as_fd().try_clone_to_owned()?];
        let [stdout, stderr] = [stdout, stderr].map(File::from);
        let identity = |file: &File| file.metadata().map(|found| (found.dev(), found.ino()));
        // Only one pipe keeps prints and a traceback in their order.
        let is_shared = identity(&stdout)? == identity(&stderr)?;

        let folder = (folder_of(&scratch), String::new());
        let in_traceback = |name: &str| format!("File \"{name}\", line");
        let file_name = interaction.file_name.iter().map(|name| (in_traceback(SCRIPT_NAME), in_traceback(name)));
        let renames: Vec<_> = [folder].into_iter().chain(file_name).collect();
        // A program that reads stdout alone gets the script's own bytes.
        let stdout_renames = if is_shared || stdout.is_terminal() { renames.clone() } else { Vec::new() };

        let state = Arc::<RelayState>::default();
        let mut outputs = Vec::new();
        let mut open = |output: OutputRelay| {
            let (reader, writer) = io::pipe()?;
            outputs.push(output.open(reader, Arc::clone(&state), sandbox.limits().output.0)?);
            io::Result::Ok(writer)
        };
        let out = open(OutputRelay { file: stdout, renames: stdout_renames, carries_stderr: is_shared })?;
        let err = if is_shared {
            out.try_clone()?
        } else {
            open(OutputRelay { file: stderr, renames, carries_stderr: true })?
        };
        let (input, feeder) = io::pipe()?;
        let input_inode = rustix::fs::fstat(&input)?.st_ino;

        // The call has a line of its own, since the debugger shows that line in a stack.
        let debugged = format!("guest = {}\nguest.post_mortem.run(globals())", guest::import(&["post_mortem"]));
        let program = if interaction.post_mortem { &["-c", &debugged][..] } else { &[SCRIPT_NAME] };
        let connect = |command: &mut Command| {
            command.arg("-u").args(program).stdin(input).stdout(out).stderr(err);
        };
        let process = sandbox.spawn_with(scratch, Role::Watched, 0, connect)?;
        relay::feed(feeder, Arc::clone(&state))?;
        Ok((process, Self { state, input_inode, outputs }))
    }

    /// Waits until what the script printed has been written. Gives an ending if a signal came first.
    async fn drain(&self, signals: &mut Signals) -> Option<ProcessEnd> {
        self.state.is_over.store(true, SeqCst);
        // A Ctrl-C that the script outlived long ago was not meant for failmap.
        signals.latest = signals.latest.filter(|(_, at)| at.elapsed() < DOUBLE_PRESS / 2);
        while !self.outputs.iter().all(JoinHandle::is_finished) {
            // After a signal, a reader that takes nothing must not keep failmap from ending.
            let is_stuck = signals.latest.filter(|(_, at)| at.elapsed() > DOUBLE_PRESS / 2);
            if let Some((number, _)) = is_stuck.filter(|_| self.state.writes.load(SeqCst) > 0) {
                return Some(ProcessEnd::Exited((-number).into()));
            }
            let _ = tokio::time::timeout(TICK / 10, signals.next()).await;
        }
        None
    }

    fn finish(self) -> Result<()> {
        let mut finished = self.outputs.into_iter().filter(JoinHandle::is_finished);
        finished.try_for_each(|output| {
            let written = output.join().map_err(|_| anyhow!("the relay of the script's output failed"))?;
            written.context("cannot write the script's output")
        })
    }
}

/// The terminal sends its signals to failmap alone, since the script has a session of its own.
struct Signals {
    interrupt: Signal,
    terminate: Signal,
    hangup: Signal,
    latest: Option<(i32, Instant)>,
}

impl Signals {
    fn listen() -> io::Result<Self> {
        let (interrupt, terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        Ok(Self { interrupt, terminate, hangup: signal(SignalKind::hangup())?, latest: None })
    }

    async fn next(&mut self) -> i32 {
        let number = tokio::select! {
            _ = self.interrupt.recv() => libc::SIGINT,
            _ = self.terminate.recv() => libc::SIGTERM,
            _ = self.hangup.recv() => libc::SIGHUP,
        };
        self.latest = Some((number, Instant::now()));
        number
    }
}
