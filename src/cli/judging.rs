//! What `verify` and `drift` share: their flags, and the run that judges each stage.

use std::io::IsTerminal;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::{Args, value_parser};

use super::drive;
use super::options::{EngineArgs, InputArgs};
use super::outputs::{OutputArgs, Outputs, Shows};
use crate::changes::Committed;
use crate::exit::{Exit, Failure, usage};
use crate::features::verify::{Compare, TextAllowance, Verify};
use crate::input::Selected;
use crate::model::{Command, Head, Output};
use crate::render::Console;
use crate::runner::{Cases, Event, Found, Job, STACK_BYTES};
use crate::settings::{Settings, Target};

#[derive(Debug, Args)]
pub struct JudgingArgs {
    #[command(flatten)]
    input: InputArgs,

    /// Only records that are new or differ from this git commit; if there are none, the exit code is 0
    #[arg(long, value_name = "REF", help_heading = "Selection")]
    changed_since: Option<String>,

    #[command(flatten)]
    rules: RuleArgs,

    #[command(flatten)]
    pub output: OutputArgs,

    /// Keep a journal in this file, and go on from it after an interruption
    #[arg(long, value_name = "FILE", help_heading = "Gating")]
    resume: Option<PathBuf>,

    #[command(flatten)]
    engine: EngineArgs,

    #[arg(from_global)]
    no_config: bool,
}

#[derive(Debug, Args)]
pub struct RuleArgs {
    /// Count a difference in raw stdout or stderr as drift, not as a note
    #[arg(long, help_heading = "Judging")]
    pub strict: bool,

    /// Run each stage N times, under different hash seeds, to expose flaky ones
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=10_000))]
    #[arg(help_heading = "Judging")]
    pub repeat: u32,
}

impl JudgingArgs {
    /// Adds these flags to the Pythons and the tests that the command has named.
    pub fn settings(&self, Settings { pythons, tests, doctests, words, .. }: Settings) -> Result<Settings, Failure> {
        let (strict, repeat, list_checks) = (self.rules.strict, self.rules.repeat, self.output.verbosity.verbose);
        let input = Settings { ignores_config: self.no_config, ..self.input.settings()? };
        let settings =
            self.engine.apply(Settings { pythons, tests, doctests, words, strict, repeat, list_checks, ..input });
        let project = settings.project.as_ref().map(|project| &*project.root);
        let committed =
            self.changed_since.as_ref().map(|reference| Committed::read(reference, &settings.paths, project));
        Ok(Settings { committed: committed.transpose().map_err(usage)?.map(Arc::new), ..settings })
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
        let (outputs, console, cut_short) = self.judge(settings, for_suites, compare, Shows::Results, complete)?;
        let concluded = outputs.conclude(&console);
        cut_short.map_or(concluded, Ok).map_err(Failure::from)
    }

    /// Like [`Self::run`], but leaves the outputs to be concluded. Also gives the exit code of a run that was cut short.
    pub fn judge<J>(
        &self,
        settings: Settings,
        for_suites: Option<&Settings>,
        compare: Compare,
        shows: Shows,
        complete: impl Fn(Verify) -> J,
    ) -> Result<(Outputs<'_>, Console, Option<Exit>), Failure>
    where
        J: Job<Output = Output>,
    {
        let command = if compare == Compare::Nothing { Command::Verify } else { Command::Drift };
        let for_scripts = settings.for_target(Target::Script).map_err(usage)?;
        let head = Head::new(command, &settings, for_suites);
        let mut outputs = Outputs::open(&self.output, self.resume.as_deref(), head, shows)?;
        let has_own_code = settings.has_tests() || settings.names_scripts();
        let things = if has_own_code { "results" } else { "stages" };
        let mut console = Console::new(self.output.verbosity.get(), Some(things));
        count_stages_in_background(&settings, &console);

        let allowance = if self.output.describes_stages() { TextAllowance::full() } else { TextAllowance::default() };
        let job = Verify {
            settings: settings.clone(),
            for_scripts,
            compare,
            resume: outputs.resume.clone(),
            allowance,
            ..Verify::default()
        };
        // A run that starts again looks for the evidence of its causes again.
        let new_job = || complete(Verify { explainer: Default::default(), ..job.clone() });
        let consume = |event, console: &mut Console| outputs.take(event, console);
        let cut_short = drive::run(&settings, &Cases::new(&settings), new_job, &mut console, consume)?;
        Ok((outputs, console, cut_short))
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
