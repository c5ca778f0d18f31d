//! Carries bytes between a script's pipes and failmap's own standard streams.
//!
//! Each direction has a thread, since a write to a terminal or a pager may block for any length of time.

use std::fs::File;
use std::io::{self, IsTerminal, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::text::{CiCommandEscaper, printable_block};

/// The CI systems that obey commands in a log set one of these: GitHub Actions, Azure Pipelines and TeamCity.
const CI_VARIABLES: [&str; 3] = ["GITHUB_ACTIONS", "TF_BUILD", "TEAMCITY_VERSION"];
const CHUNK_BYTES: usize = 64 << 10;
/// How much of the end of stderr is kept, to tell why the script ended.
const KEPT_STDERR_BYTES: usize = 64 << 10;
/// How soon a thread that has nothing to do notices that the script is over.
const POLL_INTERVAL: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };

/// What the threads and the supervisor tell each other.
#[derive(Default)]
pub struct RelayState {
    pub is_over: AtomicBool,
    pub has_input_ended: AtomicBool,
    /// Whether the output so far ends in the middle of a line, as a prompt does.
    pub is_prompting: AtomicBool,
    /// How many writes are under way. While one is, the script may be held up by a slow reader.
    pub writes: AtomicU64,
    pub bytes_printed: AtomicU64,
    pub end_of_stderr: Mutex<Vec<u8>>,
}

/// Passes on failmap's standard input until either side ends.
pub fn feed(mut script: PipeWriter, state: Arc<RelayState>) -> io::Result<()> {
    let mut input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let copy = move || {
        let mut chunk = vec![0; CHUNK_BYTES];
        // Reading a terminal before a line is there would stop a failmap that runs in the background.
        while let Ok(length @ 1..) = read_while_running(&mut input, &mut chunk, &state)
            && !state.is_over.load(SeqCst)
            && script.write_all(&chunk[..length]).is_ok()
        {
            state.is_prompting.store(false, SeqCst);
        }
        state.has_input_ended.store(true, SeqCst);
    };
    std::thread::Builder::new().spawn(copy).map(drop)
}

/// One of failmap's output streams, and what is done to the bytes on their way there.
pub struct OutputRelay {
    pub file: File,
    /// Each of these texts is replaced by its partner.
    pub renames: Vec<(String, String)>,
    pub carries_stderr: bool,
}

impl OutputRelay {
    /// Passes on what the script prints, until it is over or has printed more than `max_bytes` in all.
    pub fn open(
        self,
        script: PipeReader,
        state: Arc<RelayState>,
        max_bytes: u64,
    ) -> io::Result<JoinHandle<io::Result<()>>> {
        std::thread::Builder::new().spawn(move || self.copy(script, &state, max_bytes))
    }

    fn copy(mut self, mut script: PipeReader, state: &RelayState, max_bytes: u64) -> io::Result<()> {
        let (mut chunk, mut escaper) = (vec![0; CHUNK_BYTES], Escaper::for_stream(&self.file));
        loop {
            let length = read_while_running(&mut script, &mut chunk, state)?;
            let room = max_bytes.saturating_sub(state.bytes_printed.fetch_add(length as u64, SeqCst));
            let printed = &chunk[..room.min(length as u64) as usize];
            let is_last = length == 0 || printed.len() < length;
            let rename =
                |text: &str| self.renames.iter().fold(text.to_owned(), |text, (old, new)| text.replace(old, new));
            let mut bytes = str::from_utf8(printed).map_or_else(|_| printed.to_vec(), |text| rename(text).into_bytes());
            if self.carries_stderr {
                let mut kept = state.end_of_stderr.lock().unwrap_or_else(PoisonError::into_inner);
                kept.extend_from_slice(printed);
                let excess = kept.len().saturating_sub(KEPT_STDERR_BYTES);
                kept.drain(..excess);
            }
            if let Some(&last) = printed.last() {
                state.is_prompting.store(last != b'\n', SeqCst);
            }
            if let Some(escaper) = &mut escaper {
                bytes = escaper.escape(&bytes, is_last).into_bytes();
            }
            state.writes.fetch_add(1, SeqCst);
            let written = self.file.write_all(&bytes);
            state.writes.fetch_sub(1, SeqCst);
            if written.is_err() || is_last {
                return written;
            }
        }
    }
}

/// Reads as usual, but gives 0 once the script is over and nothing is waiting. End of file may never
/// come: a terminal has none, and a process that an unconfined script started may hold its pipes.
fn read_while_running(source: &mut (impl Read + AsFd), chunk: &mut [u8], state: &RelayState) -> io::Result<usize> {
    loop {
        let was_over = state.is_over.load(SeqCst);
        if rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(source, PollFlags::IN)], Some(&POLL_INTERVAL)))? > 0 {
            return source.read(chunk);
        } else if was_over {
            return Ok(0);
        }
    }
}

/// Makes a stream of bytes safe for a terminal or a CI log. A character may be split between two chunks.
#[derive(Default)]
struct Escaper {
    unfinished: Vec<u8>,
    ci_commands: Option<CiCommandEscaper>,
}

impl Escaper {
    /// Returns `None` for a stream that gets the script's own bytes. In CI, any pipe may lead to the log.
    fn for_stream(stream: &File) -> Option<Self> {
        let is_ci = CI_VARIABLES.iter().any(|name| std::env::var_os(name).is_some());
        let may_be_log = is_ci && !stream.metadata().is_ok_and(|found| found.is_file());
        let escaper = Self { ci_commands: may_be_log.then(CiCommandEscaper::default), ..Self::default() };
        (may_be_log || stream.is_terminal()).then_some(escaper)
    }

    fn escape(&mut self, chunk: &[u8], is_last: bool) -> String {
        let bytes = [&std::mem::take(&mut self.unfinished), chunk].concat();
        let (mut text, mut parts) = (String::new(), bytes.utf8_chunks().peekable());
        while let Some(part) = parts.next() {
            text += &printable_block(part.valid());
            let may_go_on = str::from_utf8(part.invalid()).is_err_and(|error| error.error_len().is_none());
            if may_go_on && !is_last && parts.peek().is_none() {
                self.unfinished = part.invalid().to_vec();
            } else {
                text.extend(part.invalid().iter().map(|byte| format!("\\x{byte:02x}")));
            }
        }
        match &mut self.ci_commands {
            Some(escaper) => escaper.escape(&text),
            None => text,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Escaper;

    #[test]
    fn a_stream_is_escaped_alike_wherever_it_is_split() {
        let stream = ["é\x1b[2J\u{9b}🙂\n".as_bytes(), b"\x9b\xff\t\xe2\x80"].concat();
        for split in 0..=stream.len() {
            let mut escaper = Escaper::default();
            let text = escaper.escape(&stream[..split], false) + &escaper.escape(&stream[split..], true);
            assert_eq!(text, "é\\x1b[2J\\x9b🙂\n\\x9b\\xff\t\\xe2\\x80");
        }
    }
}
