//! SIGINT, SIGTERM and SIGHUP.
//!
//! By default a signal removes the temporary files and ends failmap. A command that has more to do, such as ending
//! scripts or writing a partial report, calls [`listen`] and stops by itself. The library installs no handler, so in
//! a program that uses it no signal is ever seen.

use std::fs::File;
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Signal, getpid, kill_process};
use rustix::stdio;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::SetOnce;

use crate::exit::Exit;
use crate::temporary;

/// How long the readers of our output may hold up the end of an interrupted run.
const GRACE: Duration = Duration::from_millis(700);
const TICK: Duration = Duration::from_millis(50);

static RECEIVED: SetOnce<Exit> = SetOnce::const_new();
static HAS_CUT_OUTPUT: AtomicBool = AtomicBool::new(false);
/// Whether the code that is running now stops by itself after a signal.
static IS_LISTENING: AtomicBool = AtomicBool::new(false);
static IS_HANDED_OVER: AtomicBool = AtomicBool::new(false);

/// Installs the handlers. SIGHUP is treated as SIGTERM if `handles_hangup` is set.
pub fn install(handles_hangup: bool) -> Result<()> {
    let start = || {
        // The handlers get a thread of their own, because the main one may be stuck in a write.
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
        let _inside = runtime.enter();
        let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        let mut hangup = signal(if handles_hangup { SignalKind::hangup() } else { SignalKind::terminate() })?;
        let next = async move {
            loop {
                let exit = tokio::select! {
                    _ = interrupt.recv() => Exit::Interrupted,
                    _ = terminate.recv() => Exit::Terminated,
                    _ = hangup.recv() => Exit::Terminated,
                };
                if !IS_HANDED_OVER.load(Ordering::SeqCst) {
                    return exit;
                }
            }
        };
        std::thread::Builder::new().spawn(move || enforce(runtime.block_on(next)))
    };
    start().map(drop).context("cannot listen for signals")
}

/// Promises that from here on the command checks [`received`] or awaits [`wait`], and stops by itself.
pub fn listen() {
    IS_LISTENING.store(true, Ordering::SeqCst);
}

/// Leaves all further signals to a caller that has installed handlers of its own.
pub fn hand_over() {
    IS_HANDED_OVER.store(true, Ordering::SeqCst);
}

/// The exit code for the signal, once one has come.
pub fn received() -> Option<Exit> {
    RECEIVED.get().copied()
}

pub async fn wait() -> Exit {
    *RECEIVED.wait().await
}

/// Like [`received`], but only if some of what was printed has been thrown away because of it.
pub fn cut_output() -> Option<Exit> {
    received().filter(|_| HAS_CUT_OUTPUT.load(Ordering::SeqCst))
}

/// Runs a step that can wait for ever on another program. A signal may end failmap in the middle of it.
pub fn abortable<T>(step: impl FnOnce() -> T) -> T {
    with_listening(false, step)
}

/// Runs a step that stops by itself after a signal. If one came, failmap ends as soon as the step has returned.
pub fn deferred<T>(step: impl FnOnce() -> T) -> T {
    let outcome = with_listening(true, step);
    received().map_or(outcome, |exit| end(exit))
}

fn with_listening<T>(is_listening: bool, step: impl FnOnce() -> T) -> T {
    let before = IS_LISTENING.swap(is_listening, Ordering::SeqCst);
    let outcome = step();
    IS_LISTENING.store(before, Ordering::SeqCst);
    outcome
}

fn end(exit: Exit) -> ! {
    temporary::remove_all();
    std::process::exit(exit as i32)
}

fn enforce(exit: Exit) -> ! {
    let _ = RECEIVED.set(exit);
    if IS_LISTENING.load(Ordering::SeqCst) {
        std::thread::sleep(GRACE);
    }
    loop {
        if !IS_LISTENING.load(Ordering::SeqCst) {
            end(exit);
        }
        cut_if_blocked(stdio::stdout(), stdio::dup2_stdout);
        cut_if_blocked(stdio::stderr(), stdio::dup2_stderr);
        std::thread::sleep(TICK);
    }
}

/// Points a stream that nobody reads at `/dev/null`, so that the report files still get written.
fn cut_if_blocked(stream: impl AsFd, replace: fn(File) -> rustix::io::Result<()>) {
    let timeout = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };
    if poll(&mut [PollFd::new(&stream, PollFlags::OUT)], Some(&timeout)) == Ok(0)
        && let Ok(null) = File::options().write(true).open("/dev/null")
    {
        HAS_CUT_OUTPUT.store(true, Ordering::SeqCst);
        // A write that is already waiting starts over after a signal, and then finds the new file.
        let _ = replace(null).and_then(|()| kill_process(getpid(), Signal::TERM));
    }
}
