//! The only way to stdout and stderr: a command's report goes to one; progress, warnings and errors to the other.

use std::io::{self, BufWriter, Write};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};

use super::progress::Progress;
use super::style::{BAD, DIM, WARN};
use super::wording;
use crate::runner::Event;
use crate::text::{SafeJson, printable};

const CANNOT_PRINT: &str = "cannot write to standard output";

/// What stdout carries.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Human,
    Json,
}

/// How much is shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verbosity {
    Quiet,
    Normal,
    Verbose,
}

/// Writes text for people to stdout. Whatever comes from a record must have been made printable.
pub fn print(write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, anstream::stdout().lock());
    write(&mut out).and_then(|()| Ok(out.flush()?)).context(CANNOT_PRINT)
}

/// Writes JSON to stdout, spelled so that no terminal or CI runner acts on it.
pub fn print_json(write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    SafeJson::write(&mut BufWriter::with_capacity(1 << 16, io::stdout().lock()), write).context(CANNOT_PRINT)
}

/// Writes an error to stderr. Lines after the first are its help.
pub fn print_error(error: &anyhow::Error) {
    let text = format!("{error:#}");
    let lines = Vec::from_iter(text.lines().map(str::trim_start).map(printable));
    tell(&format!("{BAD}error:{BAD:#} {}\n", lines.join("\n  ")));
}

/// What stderr cannot take is still in the report and the exit code.
pub(super) fn tell(text: &str) {
    let _ = anstream::stderr().write_all(text.as_bytes());
}

/// Stderr during a run. Its methods take untrusted text.
pub struct Console {
    pub verbosity: Verbosity,
    progress: Progress,
    done: u64,
    /// How many things there are to do, once that is known.
    pub total: Arc<OnceLock<u64>>,
}

impl Console {
    /// Progress counts `things`, a plural noun. With none, no progress is shown.
    pub fn new(verbosity: Verbosity, things: Option<&'static str>) -> Self {
        let progress = things.filter(|_| verbosity != Verbosity::Quiet).map_or(Progress::Hidden, Progress::new);
        Self { verbosity, progress, done: 0, total: Arc::default() }
    }

    /// Says what every command says about an event.
    pub fn announce<Item>(&mut self, event: &Event<Item>) {
        match event {
            Event::Warning(warning) => self.warn(warning),
            Event::Problem(problem) => self.error(&wording::problem(problem)),
            Event::PassedOver { file, why } if self.verbosity == Verbosity::Verbose => {
                self.tell(&format!("{DIM}passed over {}: {}{DIM:#}\n", printable(file), printable(why)));
            }
            Event::Restart => self.done = 0,
            Event::File(_) | Event::PassedOver { .. } | Event::Item(_) | Event::Python(_) | Event::End(_) => {}
        }
    }

    /// Counts one more thing as done.
    pub fn advance(&mut self) {
        self.done += 1;
        self.progress.set(self.done, self.total.get().copied());
    }

    pub fn end_progress(&mut self) {
        self.progress = Progress::Hidden;
    }

    /// Like [`print`], clear of the progress bar.
    pub fn show(&self, text: impl AsRef<[u8]>) -> Result<()> {
        match text.as_ref() {
            [] => Ok(()),
            text => self.progress.suspend(|| print(|out| Ok(out.write_all(text)?))),
        }
    }

    pub fn remark(&self, line: &str) {
        self.tell(&format!("{}\n", printable(line)));
    }

    pub fn warn(&self, warning: &str) {
        self.tell(&format!("{WARN}warning:{WARN:#} {}\n", printable(warning)));
    }

    pub fn error(&self, message: &str) {
        self.tell(&format!("{BAD}error:{BAD:#} {}\n", printable(message)));
    }

    fn tell(&self, line: &str) {
        self.progress.suspend(|| tell(line));
    }
}
