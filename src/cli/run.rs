//! `failmap run`: one stage, or one `.py` file, in the sandbox and in front of the user.

use std::path::PathBuf;

use anyhow::anyhow;
use clap::Args;

use super::drive;
use super::options::{EngineArgs, PythonArg, SelectionArgs};
use crate::case::{Case, Stage};
use crate::engine::Interaction;
use crate::exit::{Exit, Failure, usage};
use crate::features::run::{Interactive, Ran};
use crate::input::is_script;
use crate::interrupt;
use crate::render::{Console, Verbosity};
use crate::runner::{self, Cases, Ending, Event};
use crate::settings::{EngineKind, Settings};
use crate::text::{count, printable, shorten};

const EXAMPLES: &str = "\
Examples:
  failmap run archive.jsonl --id FA-59461 --stage broken
  failmap run archive.jsonl --id FA-59461 --stage broken --python 3.14 --pdb
  failmap run edited.py

breakpoint() opens the debugger. The time limit stands still while the script waits for input.
The exit code is the script's own, or 128 plus the signal that ended it.";

/// How many stages are named when the selection leaves more than one.
const NAMED_STAGES: usize = 6;

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("jobs", |flag| flag.hide(true)), mut_arg("engine", |flag| flag.hide(true)))]
pub struct RunArgs {
    /// A .py file, or a file or folder of cases from which --id and --stage pick one stage
    #[arg(value_name = "PATH")]
    path: PathBuf,

    /// Open the debugger where an uncaught exception was raised
    #[arg(long)]
    pdb: bool,

    #[command(flatten)]
    python: PythonArg,

    #[command(flatten)]
    selection: SelectionArgs,

    #[command(flatten)]
    engine: EngineArgs,
}

/// Gives the script's exit code.
pub fn run(args: RunArgs) -> Result<u8, Failure> {
    let settings = args.engine.apply(args.selection.settings(vec![args.path.clone()])?);
    let mut console = Console::new(Verbosity::Normal, None);
    let case = only_stage(&settings, &mut console)?;
    let file_name = is_script(&args.path).then(|| args.path.display().to_string());
    let job = Interactive(Interaction { post_mortem: args.pdb, file_name });

    let cases = Cases::read_once(&Settings::default()).with_made(vec![case]);
    let settings = Settings { pythons: vec![args.python.python], engine: EngineKind::Fresh, jobs: 1, ..settings };
    let mut exit_code = Exit::Failed as u8;
    let consume = |event: Event<Ran>| {
        console.announce(&event);
        if let Event::Item(ran) = event {
            for warning in &ran.warnings {
                console.warn(warning);
            }
            if let Some(why) = &ran.ended_because {
                console.error(&format!("the script was ended: {why}"));
            }
            exit_code = ran.exit_code;
        }
        Ok(())
    };
    interrupt::listen();
    match runner::run(&settings, &cases, || job.clone(), consume)? {
        Ending::Complete => Ok(exit_code),
        Ending::Interrupted(signal) => Ok(signal as u8),
        Ending::Failed(error) => Err(error.into()),
    }
}

/// The case that has the one selected stage. Whatever is wrong with the input has been shown by the time this fails.
fn only_stage(settings: &Settings, console: &mut Console) -> Result<Case, Failure> {
    let (mut chosen, mut names, mut stages) = (None, Vec::new(), 0);
    let survey = drive::read(settings, console, |case, _| {
        stages += case.stages.len() as u64;
        let name = |stage: &Stage| format!("{} {}", shorten(&case.id, 60), shorten(&stage.name, 60));
        names.extend(case.stages.iter().take(NAMED_STAGES - names.len()).map(name));
        chosen = chosen.take().or_else(|| (!case.stages.is_empty()).then(|| case.clone()));
        Ok(())
    })?;
    let is_miscounted = settings.expected_records.is_some_and(|expected| expected != survey.records);
    match chosen {
        Some(_) if stages > 1 => {
            let (names, more) = (names.join(", "), if stages > NAMED_STAGES as u64 { ", …" } else { "" });
            let flags = if survey.selected > 1 { "--id and --stage" } else { "--stage" };
            let stages = count(stages, "stage");
            let names = printable(&names);
            Err(usage(anyhow!("cannot run {stages} at once: {names}{more}\nhelp: pick one with {flags}")))
        }
        Some(_) if survey.corrupt > 0 => {
            let error = anyhow!("a source that does not match its digest is never run");
            Err(Failure { exit: Exit::Findings, error })
        }
        Some(case) if let Some(why) = case.lacks_source() => {
            Err(usage(anyhow!("cannot run {}: {why}", case.origin.file)))
        }
        Some(case) if !is_miscounted => Ok(case),
        _ => Err(usage(anyhow!("nothing was run"))),
    }
}
