//! `failmap verify`: every stage on one Python, against its recording. `drift` runs the same way.

use std::io::IsTerminal;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::{Arg, Args, value_parser};

use super::environments::with_environments;
use super::options::{EngineArgs, InputArgs, OwnCodeArgs};
use super::outputs::{OutputArgs, Outputs, Shows};
use super::{accept, drive, replay};
use crate::changes::Committed;
use crate::exit::{Exit, Failure, usage};
use crate::features::verify::{Compare, TextAllowance, Verify};
use crate::input::Selected;
use crate::model::{Command, Head, Output};
use crate::python::Spec;
use crate::render::{Console, Format};
use crate::runner::{Cases, Event, Found, Job, STACK_BYTES};
use crate::settings::{Settings, Target};

const EXAMPLES: &str = "\
Examples:
  failmap verify cases/
  failmap verify snapshots --project .
  failmap verify archive.jsonl.gz --python 3.14 --report report.html
  failmap verify archive.jsonl --id 'FA-1002*' --stage broken -v
  failmap verify cases/ --baseline baseline.json --report junit.xml
  failmap verify --replay published.json

A script that fails exactly as recorded has reproduced.";

const DECIDED_BY_A_REPORT: [&str; 9] =
    ["id", "stage", "category", "group", "shard", "expect_records", "changed_since", "baseline", "resume"];

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES, mut_args(with_optional_paths))]
pub struct VerifyArgs {
    /// A path, a command, a version such as 3.12, or `recorded` for each record's own [default: python3]
    #[arg(long, value_name = "SPEC")]
    python: Option<Spec>,

    /// Run again what this JSON report describes, and exit with 0 if every result is the same; PATH is then where
    /// its inputs are now
    #[arg(long, value_name = "REPORT", conflicts_with_all = DECIDED_BY_A_REPORT)]
    replay: Option<PathBuf>,

    #[command(flatten)]
    judging: JudgingArgs,

    #[command(flatten)]
    own_code: OwnCodeArgs,

    /// Rewrite the snapshots that differ, and then verify
    #[arg(long, requires = "project", conflicts_with = "replay", help_heading = "Gating")]
    accept: bool,
}

/// The flags that `verify` and `drift` share.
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

fn with_optional_paths(arg: Arg) -> Arg {
    if arg.get_id() == "paths" { arg.required(false).required_unless_present("replay") } else { arg }
}

pub fn run(args: VerifyArgs) -> Result<Exit, Failure> {
    if let Some(report) = &args.replay {
        return replay::run(report, args.python, &args.judging, &args.own_code);
    }
    let settings =
        args.judging.settings(Settings { pythons: vec![args.python.unwrap_or_default()], ..Settings::default() })?;
    let settings = with_environments(args.own_code.apply(settings), None).map_err(usage)?;
    let output = &args.judging.output;
    if args.accept
        && let Some(signal) = accept::run(&settings, output.verbosity.get(), output.format == Format::Human)?
    {
        return Ok(signal);
    }
    args.judging.run(settings, None, Compare::Nothing, |records| records)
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
