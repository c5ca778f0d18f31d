//! The only way to stdout and stderr: a command's report goes to one; progress, warnings and errors to the other.

use std::io::{self, BufWriter, Write};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};

use super::document::{Style, Text, details, paragraph, terminal};
use super::format::{Format, Render};
use super::medium::Verbosity;
use super::progress::Progress;
use super::wording;
use crate::runner::{Event, TestProgress, TestRuns};
use crate::text::{SafeJson, count};

/// How many changed tests are named before they are explained.
const MAX_ANNOUNCED: usize = 5;
const CANNOT_PRINT: &str = "cannot write to standard output";

/// Writes text for people to stdout. Whatever comes from a record must have been made printable.
pub fn print(write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, anstream::stdout().lock());
    write(&mut out).and_then(|()| Ok(out.flush()?)).context(CANNOT_PRINT)
}

/// Writes JSON to stdout, escaped so that no terminal or CI runner acts on it.
pub fn print_json(write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    SafeJson::write(&mut BufWriter::with_capacity(1 << 16, io::stdout().lock()), write).context(CANNOT_PRINT)
}

pub fn print_report(report: &impl Render, format: Format, verbosity: Verbosity) -> Result<()> {
    // JSON can be huge and has no colours, so it skips the stream that strips them.
    if format == Format::Json {
        return print_json(|out| report.write_json(out));
    }
    print(|out| report.write(out, format, verbosity))
}

/// Writes an error to stderr. Lines after the first are its help.
pub fn print_error(error: &anyhow::Error) {
    let text = format!("{error:#}");
    let mut lines = text.lines().map(str::trim_start);
    let first = Style::Bad.text("error:") + " " + lines.next().unwrap_or_default();
    print_stderr(&terminal::block(&details(first, lines.map(paragraph))));
}

/// A failure to write is ignored, since the report and the exit code say the same.
pub(super) fn print_stderr(text: &str) {
    let _ = anstream::stderr().write_all(text.as_bytes());
}

/// What the progress is about.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    FirstRuns,
    Confirming,
    Tracing,
    Things,
}

/// Stderr during a run. Its methods take untrusted text.
pub struct Console {
    pub verbosity: Verbosity,
    progress: Progress,
    /// What the progress counts, unless it is hidden.
    things: Option<&'static str>,
    phase: Phase,
    done: u64,
    /// How many things there are to do, once that is known.
    pub total: Arc<OnceLock<u64>>,
}

impl Console {
    /// Progress counts `things`, a plural noun. With none, no progress is shown.
    pub fn new(verbosity: Verbosity, things: Option<&'static str>) -> Self {
        let things = things.filter(|_| verbosity != Verbosity::Quiet);
        let progress = things.map_or(Progress::Hidden, Progress::new);
        Self { verbosity, progress, things, phase: Phase::Things, done: 0, total: Arc::default() }
    }

    /// Prints the warning or the error that an event carries, in the same way for every command.
    pub fn announce<Item>(&mut self, event: &Event<Item>) {
        match event {
            Event::Warning(warning) => self.warn(warning),
            Event::Problem(problem) => self.error(&wording::problem(problem)),
            Event::PassedOver { file, why } if self.verbosity == Verbosity::Verbose => {
                self.print_line(Style::Dim.text(format!("passed over {file}: {why}")));
            }
            Event::Progress(TestProgress::Running(runs)) => self.count_runs(runs),
            Event::Progress(TestProgress::Explaining { changed, results }) => self.announce_changes(changed, *results),
            Event::Restart => self.done = 0,
            Event::File(_) | Event::PassedOver { .. } | Event::Item(_) | Event::Python(_) | Event::End(_) => {}
        }
    }

    fn count_runs(&mut self, TestRuns { done, expected, to_confirm }: &TestRuns) {
        let Some(tests) = to_confirm else {
            self.enter(Phase::FirstRuns);
            return self.progress.set(*done, Some(*expected));
        };
        if self.enter(Phase::Confirming) && !tests.is_empty() {
            self.progress.add_remark(&format!("confirming {}", first_names(tests)));
        }
        self.progress.set(*done, None);
    }

    /// Tracing takes a while, and a person can start on the changed tests meanwhile.
    fn announce_changes(&mut self, changed: &[String], results: u64) {
        if self.enter(Phase::Tracing) {
            self.total.get_or_init(|| results);
            let tests = count(changed.len() as u64, "changed test");
            self.print_line(Style::Dim.text(format!("tracing {tests}: {}", first_names(changed))));
        }
    }

    /// Counts one more thing as done.
    pub fn advance(&mut self) {
        self.enter(Phase::Things);
        self.done += 1;
        self.progress.set(self.done, self.total.get().copied());
    }

    /// Says whether the phase is new, and is shown.
    fn enter(&mut self, phase: Phase) -> bool {
        let Some(things) = self.things.filter(|_| phase != self.phase) else { return false };
        self.phase = phase;
        self.end_progress();
        self.progress = match phase {
            Phase::FirstRuns | Phase::Confirming => Progress::new("test runs"),
            Phase::Tracing => Progress::waiting("tracing"),
            Phase::Things => Progress::new(things),
        };
        true
    }

    pub fn end_progress(&mut self) {
        self.progress = Progress::Hidden;
    }

    /// Like [`print`], and takes the progress bar off the screen meanwhile.
    pub fn show(&self, text: impl AsRef<[u8]>) -> Result<()> {
        match text.as_ref() {
            [] => Ok(()),
            text => self.progress.suspend(|| print(|out| Ok(out.write_all(text)?))),
        }
    }

    pub fn remark(&self, line: &str) {
        self.print_line(line.into());
    }

    pub fn warn(&self, warning: &str) {
        self.print_line(Style::Warning.text("warning:") + " " + warning);
    }

    pub fn error(&self, message: &str) {
        self.print_line(Style::Bad.text("error:") + " " + message);
    }

    fn print_line(&self, line: Text) {
        self.progress.suspend(|| print_stderr(&terminal::line(&line)));
    }
}

fn first_names(tests: &[String]) -> String {
    let mut names: Vec<String> = tests.iter().take(MAX_ANNOUNCED).map(|id| wording::name(id)).collect();
    names.extend((tests.len() > MAX_ANNOUNCED).then(|| "…".to_owned()));
    names.join(", ")
}
