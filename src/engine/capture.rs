//! Collects stdout and stderr up to a cap.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;

use anyhow::Result;
use rustix::buffer::spare_capacity;
use rustix::io::Errno;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{ChildStderr, ChildStdout};
use tokio::time::Instant;

use crate::case::Text;
use crate::sandbox::{Process, Scratch, Size};

const READ_SIZE: usize = 16 << 10;
const SCRATCH_PLACEHOLDER: &[u8] = b"<scratch>";

pub struct Capture {
    stdout: Captured<ChildStdout>,
    stderr: Captured<ChildStderr>,
    cap: Size,
}

impl Capture {
    pub fn new(process: &mut Process, cap: Size) -> Result<Self> {
        let (stdout, stderr) = process.take_output()?;
        Ok(Self { stdout: Captured::new(stdout), stderr: Captured::new(stderr), cap })
    }

    pub fn overflowed(&self) -> bool {
        (self.stdout.bytes.len() + self.stderr.bytes.len()) as u64 > self.cap.0
    }

    pub fn stdout(&self) -> &[u8] {
        &self.stdout.bytes
    }

    /// When stdout last grew, or else when the capture began.
    pub fn last_printed(&self) -> Instant {
        self.stdout.last_read
    }

    /// Keeps both pipes empty, and returns only once the cap is passed. Safe to cancel.
    pub async fn until_overflow(&mut self) -> io::Result<()> {
        while !self.overflowed() {
            tokio::select! {
                read = self.stdout.read_some() => read?,
                read = self.stderr.read_some() => read?,
            }
        }
        Ok(())
    }

    /// Reads what an ended script left. It does not wait for end of file: a template keeps its
    /// pipes open, and so may a process that an unconfined script started.
    pub fn drain(&mut self) -> io::Result<()> {
        while !self.overflowed() && self.stdout.read_ready()? {}
        while !self.overflowed() && self.stderr.read_ready()? {}
        Ok(())
    }

    /// Applies [`without_scratch`] to stdout even if there is no view.
    pub fn hide_scratch(&mut self, scratch: &Scratch) {
        self.stdout.bytes = without_scratch(&self.stdout.bytes, scratch);
    }

    /// Hands over stdout and stderr so far.
    pub fn take(&mut self, scratch: &Scratch) -> (Text, Text) {
        let (mut stdout, mut stderr) = (std::mem::take(&mut self.stdout.bytes), std::mem::take(&mut self.stderr.bytes));
        if let Some(view) = scratch.view() {
            stdout = without_scratch(&stdout, scratch);
            stderr = replace(&stderr, view.base().as_os_str().as_bytes(), b"");
        }
        if !stderr.is_empty() {
            stderr = replace(&stderr, scratch.work().join("").as_os_str().as_bytes(), b"");
            stderr = replace(&stderr, scratch.root().as_os_str().as_bytes(), SCRATCH_PLACEHOLDER);
            stderr = without_apport(stderr);
        }
        (Text::from_output(&stdout), Text::from_output(&stderr))
    }
}

/// Makes paths in the view read as the original's, and gives the scratch folder the same name in every run.
pub fn without_scratch(bytes: &[u8], scratch: &Scratch) -> Vec<u8> {
    // Behind the view's base comes the original's whole path.
    let as_original = scratch.view().map(|view| replace(bytes, view.base().as_os_str().as_bytes(), b""));
    replace(as_original.as_deref().unwrap_or(bytes), scratch.root().as_os_str().as_bytes(), SCRATCH_PLACEHOLDER)
}

struct Captured<Pipe> {
    pipe: Pipe,
    bytes: Vec<u8>,
    closed: bool,
    last_read: Instant,
}

impl<Pipe: AsyncRead + AsFd + Unpin> Captured<Pipe> {
    fn new(pipe: Pipe) -> Self {
        Self { pipe, bytes: Vec::new(), closed: false, last_read: Instant::now() }
    }

    async fn read_some(&mut self) -> io::Result<()> {
        if self.closed {
            return std::future::pending().await;
        }
        self.bytes.reserve(READ_SIZE);
        self.closed = self.pipe.read_buf(&mut self.bytes).await? == 0;
        self.last_read = Instant::now();
        Ok(())
    }

    /// Asks the kernel itself, since the runtime may not have seen the last write yet.
    fn read_ready(&mut self) -> io::Result<bool> {
        self.bytes.reserve(READ_SIZE);
        match rustix::io::retry_on_intr(|| rustix::io::read(&self.pipe, spare_capacity(&mut self.bytes))) {
            Err(Errno::AGAIN) => Ok(false),
            read => Ok(read? > 0),
        }
    }
}

/// Ubuntu's Python passes each uncaught exception to its crash reporter, which fails in the sandbox.
/// Python then prints that failure and the exception again. Neither is the script's doing.
fn without_apport(stderr: Vec<u8>) -> Vec<u8> {
    const ORIGINAL: &[u8] = b"\nOriginal exception was:\n";
    let cut = || {
        let (before, rest) = stderr.split_at(memchr::memmem::find(&stderr, b"Error in sys.excepthook:\n")?);
        let (failure, rest) = rest.split_at(memchr::memmem::find(rest, ORIGINAL)?);
        memchr::memmem::find(failure, b"/apport_python_hook.py\"")?;
        // The hook prints the exception itself, unless it fails very early.
        let original = &rest[ORIGINAL.len()..];
        let last_line = original.trim_ascii_end().rsplit(|byte| *byte == b'\n').next()?;
        Some(if before.trim_ascii_end().ends_with(last_line) { before.to_vec() } else { [before, original].concat() })
    };
    cut().unwrap_or(stderr)
}

fn replace(bytes: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let (mut replaced, mut copied) = (Vec::with_capacity(bytes.len()), 0);
    for start in memchr::memmem::find_iter(bytes, old) {
        replaced.extend_from_slice(&bytes[copied..start]);
        replaced.extend_from_slice(new);
        copied = start + old.len();
    }
    replaced.extend_from_slice(&bytes[copied..]);
    replaced
}
