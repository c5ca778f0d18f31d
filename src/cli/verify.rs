//! `failmap verify`: every stage on one Python, against its recording. `drift` runs the same way.

use std::io::IsTerminal;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::{Args, value_parser};

use super::drive;
use super::options::{EngineArgs, InputArgs, PythonArg};
use super::outputs::{OutputArgs, Outputs};
use crate::changes::Committed;
use crate::exit::{Exit, Failure, usage};
use crate::features::verify::{Compare, TextAllowance, Verify};
use crate::input::{Selected, is_script};
use crate::model::{Command, Head, Output};
use crate::render::Console;
use crate::runner::{Cases, Event, Found, Job, STACK_BYTES};
use crate::settings::Settings;

const EXAMPLES: &str = "\
Examples:
  failmap verify cases/
  failmap verify archive.jsonl.gz --python 3.14 --report report.html
  failmap verify archive.jsonl --id 'FA-1002*' --stage broken -v
  failmap verify cases/ --baseline baseline.json --report junit.xml

A script that fails exactly as recorded has reproduced.";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct VerifyArgs {
    #[command(flatten)]
    python: PythonArg,

    #[command(flatten)]
    judging: JudgingArgs,
}

/// The flags that `verify` and `drift` share.
#[derive(Debug, Args)]
pub struct JudgingArgs {
    #[command(flatten)]
    input: InputArgs,

    /// Only records that are new or differ from this git commit; if there are none, the exit code is 0
    #[arg(long, value_name = "REF", help_heading = "Selection")]
    changed_since: Option<String>,

    /// Count a difference in raw stdout or stderr as drift, not as a note
    #[arg(long, help_heading = "Judging")]
    strict: bool,

    /// Run each stage N times, under different hash seeds, to expose flaky ones
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=10_000))]
    #[arg(help_heading = "Judging")]
    repeat: u32,

    #[command(flatten)]
    output: OutputArgs,

    /// Keep a journal in this file, and go on from it after an interruption
    #[arg(long, value_name = "FILE", help_heading = "Gating")]
    resume: Option<PathBuf>,

    #[command(flatten)]
    engine: EngineArgs,

    #[arg(from_global)]
    no_config: bool,
}

pub fn run(args: VerifyArgs) -> Result<Exit, Failure> {
    let settings = args.judging.settings(Settings { pythons: vec![args.python.python], ..Settings::default() })?;
    args.judging.run(settings, None, Compare::Nothing, |records| records)
}

impl JudgingArgs {
    /// Adds these flags to the Pythons and the tests that the command has named.
    pub fn settings(&self, Settings { pythons, tests, doctests, words, .. }: Settings) -> Result<Settings, Failure> {
        let (strict, repeat, list_checks) = (self.strict, self.repeat, self.output.verbosity.verbose);
        let committed = self.changed_since.as_ref().map(|reference| Committed::read(reference, &self.input.paths));
        let committed = committed.transpose().map_err(usage)?.map(Arc::new);
        let input = Settings { committed, ignores_config: self.no_config, ..self.input.settings()? };
        Ok(self.engine.apply(Settings { pythons, tests, doctests, words, strict, repeat, list_checks, ..input }))
    }

    /// `complete` makes the command's job out of the one that judges records.
    pub fn run<J>(
        &self,
        settings: Settings,
        for_suites: Option<&Settings>,
        compare: Compare,
        complete: impl Fn(Verify) -> J,
    ) -> Result<Exit, Failure>
    where
        J: Job<Output = Output>,
    {
        let command = if compare == Compare::Nothing { Command::Verify } else { Command::Drift };
        let head = Head::new(command, &settings, for_suites);
        let mut outputs = Outputs::open(&self.output, self.resume.as_deref(), head)?;
        let has_own_code = settings.has_tests() || settings.paths.iter().any(|path| is_script(path));
        let things = if has_own_code { "results" } else { "stages" };
        let mut console = Console::new(self.output.verbosity.get(), Some(things));
        count_stages_in_background(&settings, &console);

        let allowance = if self.output.describes_stages() { TextAllowance::full() } else { TextAllowance::default() };
        let job = Verify {
            settings: settings.clone(),
            compare,
            resume: outputs.resume.clone(),
            allowance,
            ..Verify::default()
        };
        // A run that starts again looks for the evidence of its causes again.
        let new_job = || complete(Verify { explainer: Default::default(), ..job.clone() });
        let consume = |event, console: &mut Console| outputs.take(event, console);
        let cut_short = drive::run(&settings, &Cases::new(&settings), new_job, &mut console, consume)?;
        let concluded = outputs.conclude(&console);
        cut_short.map_or(concluded, Ok).map_err(Failure::from)
    }
}

/// Counts the selected stages for the progress display, once a run has proved long enough to show it.
fn count_stages_in_background(settings: &Settings, console: &Console) {
    let Some(cases) = Cases::stored(settings).filter(|_| !settings.has_tests()) else { return };
    let (total, delay) = (Arc::clone(&console.total), if std::io::stderr().is_terminal() { 300 } else { 3000 });
    // Without this thread the display only lacks the time left.
    let _ = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
        std::thread::sleep(Duration::from_millis(delay));
        let mut stages = 0;
        cases.read(|event| {
            if let Event::Item(Found { case, selected: Selected::Yes, .. }) = event {
                stages += case.stages.len() as u64;
            }
            ControlFlow::Continue(())
        });
        total.set(stages)
    });
}
