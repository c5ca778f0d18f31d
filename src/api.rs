//! The library's interface: verifying cases from Rust. Everything else in the crate may change.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::features::verify::Verify;
use crate::input;
use crate::model::{self, Output, Verdict};
use crate::python::Spec;
use crate::runner::{self, Cases, Ending, Event};
use crate::sandbox::Limits;
use crate::settings::Settings;

/// Runs cases and compares them with their recordings, as `failmap verify` does.
///
/// Scripts are confined, with the command's default limits.
#[derive(Debug, Clone, Default)]
pub struct Verifier {
    python: Option<String>,
    settings: Settings,
}

impl Verifier {
    /// A verifier that uses the `python3` on `PATH` and every core.
    pub fn new() -> Self {
        Self::default()
    }

    /// Chooses the interpreter: a path, a command, a version such as `3.12`, or `recorded` for each record's own.
    #[must_use]
    pub fn python(mut self, spec: impl Into<String>) -> Self {
        self.python = Some(spec.into());
        self
    }

    /// Sets the wall time for each script, up to a year. The default is 10 seconds.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.settings.limit_flags.timeout = Some(timeout.min(Limits::MAX_TIMEOUT));
        self
    }

    /// Sets how many scripts run at a time, from 1 to 4,096. It never changes a result.
    #[must_use]
    pub fn jobs(mut self, jobs: usize) -> Self {
        self.settings.jobs = jobs.clamp(1, 4096);
        self
    }

    /// Counts a difference in raw stdout or stderr as drift.
    #[must_use]
    pub fn strict(mut self, strict: bool) -> Self {
        self.settings.strict = strict;
        self
    }

    /// Runs scripts unconfined, with all the rights of this process. Only time and output stay limited.
    #[must_use]
    pub fn without_sandbox(mut self) -> Self {
        self.settings.confined = false;
        self
    }

    /// Verifies every case in a file, a bundle or a folder.
    ///
    /// It blocks until the run is over, and prints nothing. In async code, call it as you would any
    /// blocking function.
    ///
    /// # Errors
    ///
    /// When the job cannot be done: the Python is missing, or the sandbox cannot be enforced. Unreadable
    /// input is not an error, since the rest still runs; see [`Report::problems`].
    pub fn verify(&self, path: impl AsRef<Path>) -> Result<Report, Error> {
        let path = path.as_ref().to_owned();
        // The caller's thread may be inside another runtime, or have too small a stack for nested values.
        let worker = std::thread::Builder::new().stack_size(runner::STACK_BYTES);
        let report = std::thread::scope(|scope| {
            let running = worker.spawn_scoped(scope, || self.verify_here(path))?;
            running.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        report.map_err(Error)
    }

    fn verify_here(&self, path: PathBuf) -> anyhow::Result<Report> {
        let spec = self.python.as_deref().map_or(Ok(Spec::default()), str::parse).map_err(anyhow::Error::msg)?;
        let settings = Settings { paths: vec![path], pythons: vec![spec], ..self.settings.clone() };
        let mut report = Report { results: Vec::new(), problems: Vec::new(), warnings: Vec::new() };
        let consume = |event| {
            match event {
                Event::Item(Output::Row(row)) => {
                    report.results.extend(row.results.into_iter().map(StageResult::from_judged))
                }
                Event::Problem(problem) => report.problems.push(Problem(problem)),
                Event::Warning(warning) => report.warnings.push(warning),
                Event::Restart => (report.results, report.problems) = Default::default(),
                Event::Item(_)
                | Event::File(_)
                | Event::PassedOver { .. }
                | Event::Python(_)
                | Event::Progress(_)
                | Event::End(_) => {}
            }
            Ok(())
        };
        let new_job = || Verify { settings: settings.clone(), ..Verify::default() };
        match runner::run(&settings, &Cases::new(&settings), new_job, consume)? {
            Ending::Complete => Ok(report),
            Ending::Interrupted(_) => anyhow::bail!("the run was interrupted"),
            Ending::Failed(error) => Err(error),
        }
    }
}

/// What a run found. Text in it comes from the records, so treat it as untrusted.
#[derive(Debug, Clone)]
pub struct Report {
    results: Vec<StageResult>,
    problems: Vec<Problem>,
    warnings: Vec<String>,
}

impl Report {
    /// Whether all input was read, there was something to verify, and every stage reproduced.
    pub fn passed(&self) -> bool {
        let reproduced = |result: &StageResult| result.verdict == Verdict::Reproduced;
        self.problems.is_empty() && !self.results.is_empty() && self.results.iter().all(reproduced)
    }

    /// One result for each stage, in input order. Withheld stages have none.
    pub fn results(&self) -> &[StageResult] {
        &self.results
    }

    /// The input that could not be read.
    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }

    /// What the command would have warned of, such as running without the sandbox. The wording may change.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

/// The verdict on one stage of one case.
#[derive(Debug, Clone)]
pub struct StageResult {
    id: String,
    stage: String,
    verdict: Verdict,
    message: Option<String>,
    differences: Vec<Difference>,
}

impl StageResult {
    fn from_judged(model::StageResult { id, stage, verdict, message, differences, .. }: model::StageResult) -> Self {
        Self { id, stage, verdict, message, differences: differences.into_iter().map(Difference).collect() }
    }

    /// The case's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The stage's name, such as `broken`.
    pub fn stage(&self) -> &str {
        &self.stage
    }

    /// The conclusion. A script that fails exactly as recorded has reproduced.
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    /// A sentence for people on what differences do not show, such as a crash or a limit.
    pub fn message(&self) -> Option<&str> {
        self.message.as_deref()
    }

    /// How the run differs from the recording.
    pub fn differences(&self) -> &[Difference] {
        &self.differences
    }
}

/// One way in which a run differs from its recording.
#[derive(Debug, Clone)]
pub struct Difference(model::Difference);

impl Difference {
    /// The check's label, or `None` if the difference is in the script as a whole.
    pub fn check(&self) -> Option<&str> {
        self.0.check.as_deref()
    }

    /// What differs, named as in the JSON report: `actual`, `exit_code` and so on.
    pub fn field(&self) -> &str {
        &self.0.field
    }

    /// The recorded value as Python's JSON text, if there is one.
    pub fn recorded(&self) -> Option<&str> {
        self.0.recorded.as_deref()
    }

    /// The observed value as Python's JSON text, if there is one.
    pub fn observed(&self) -> Option<&str> {
        self.0.observed.as_deref()
    }
}

/// Input that cannot be read, or that holds nothing to verify. It displays with file, line and cause.
#[derive(Debug, Clone)]
pub struct Problem(input::Problem);

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

/// failmap could not do the job. It displays with the cause and, where there is one, the remedy.
#[derive(Debug)]
pub struct Error(anyhow::Error);

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:#}", self.0)
    }
}

impl std::error::Error for Error {}
