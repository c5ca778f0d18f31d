//! SIGINT and SIGTERM, as a request to stop that lets a command clean up and write what it has.
//!
//! Only the command listens. In a program that uses the library, no request ever comes.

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

/// How long the readers of our output may hold up the end of an interrupted run.
const GRACE: Duration = Duration::from_millis(700);
const TICK: Duration = Duration::from_millis(50);

static RECEIVED: SetOnce<Exit> = SetOnce::const_new();
static HAS_CUT_OUTPUT: AtomicBool = AtomicBool::new(false);
static IS_EXPENDABLE: AtomicBool = AtomicBool::new(false);

/// From here on neither signal ends failmap by itself.
pub fn listen() -> Result<()> {
    let start = || {
        // A thread of its own, because the main one may be stuck in a write.
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
        let _inside = runtime.enter();
        let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        let next = async move {
            tokio::select! {
                _ = interrupt.recv() => Exit::Interrupted,
                _ = terminate.recv() => Exit::Terminated,
            }
        };
        std::thread::Builder::new().spawn(move || enforce(runtime.block_on(next)))
    };
    start().map(drop).context("cannot listen for signals")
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
pub fn expendable<T>(step: impl FnOnce() -> T) -> T {
    IS_EXPENDABLE.store(true, Ordering::SeqCst);
    let outcome = step();
    IS_EXPENDABLE.store(false, Ordering::SeqCst);
    outcome
}

fn enforce(exit: Exit) -> ! {
    let _ = RECEIVED.set(exit);
    std::thread::sleep(GRACE);
    loop {
        if IS_EXPENDABLE.load(Ordering::SeqCst) {
            std::process::exit(exit as i32);
        }
        cut_if_blocked(stdio::stdout(), stdio::dup2_stdout);
        cut_if_blocked(stdio::stderr(), stdio::dup2_stderr);
        std::thread::sleep(TICK);
    }
}

/// Points a stream that nobody reads at `/dev/null`, so that the report files still get written.
fn cut_if_blocked(stream: impl AsFd, replace: fn(File) -> rustix::io::Result<()>) {
    let patience = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };
    if poll(&mut [PollFd::new(&stream, PollFlags::OUT)], Some(&patience)) == Ok(0)
        && let Ok(null) = File::options().write(true).open("/dev/null")
    {
        HAS_CUT_OUTPUT.store(true, Ordering::SeqCst);
        // A write that is already waiting starts over after a signal, and then finds the new file.
        let _ = replace(null).and_then(|()| kill_process(getpid(), Signal::TERM));
    }
}
