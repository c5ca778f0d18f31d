//! Flags to settings, one file per command, and the exit code.

mod accept;
mod compare;
mod completions;
mod config;
mod doctor;
mod drift;
mod drive;
mod environments;
mod extract;
mod init;
mod judging;
mod list;
mod man;
mod merge;
mod named;
mod options;
mod outputs;
mod record;
mod replay;
mod run;
mod score;
mod score_outputs;
mod show;
mod tasks;
mod verify;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::exit::{Failure, usage};
use crate::render::console;
use crate::{interrupt, sandbox, temporary};
use config::{ConfigArgs, Configured};

const EXAMPLES: &str = "\
Examples:
  failmap verify cases/                          Do the recordings reproduce on python3?
  failmap drift cases/                           Which Python changes them, and at which line?
  failmap score cases/ --samples repairs.jsonl   Do these repairs pass the checks?

Exit codes:
  0  everything reproduced, or the baseline accepts it
  1  a finding
  2  bad usage, unreadable input, or nothing to verify
  3  failmap could not do the job";

/// Reproduce recorded Python bug cases in a sandbox, and find where they drift
#[derive(Debug, Parser)]
#[command(name = "failmap", version, after_help = EXAMPLES, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Action,

    #[command(flatten)]
    config: ConfigArgs,
}

#[derive(Debug, Subcommand)]
enum Action {
    /// Run every stage on one Python and compare it with its recording
    Verify(verify::VerifyArgs),
    /// Run every stage on several Pythons: which version changes it, and at which line
    Drift(drift::DriftArgs),
    /// Judge candidate repairs by a case's checks
    Score(score::ScoreArgs),
    /// Write a repair prompt for each case, and divide the cases into splits; runs nothing
    Tasks(tasks::TasksArgs),
    /// Write cases with new recordings, or make a case from scripts
    Record(record::RecordArgs),
    /// Show the cases and check their digests, or write them as JSON Lines; runs nothing
    List(list::ListArgs),
    /// Read a case: its contract, its code from stage to stage, and its checks; runs nothing
    Show(show::ShowArgs),
    /// Run one stage or .py file in the sandbox, with its output and a debugger
    Run(run::RunArgs),
    /// Write each script to DIR/ID/STAGE.py; runs nothing
    Extract(extract::ExtractArgs),
    /// Join the JSON reports of shards into one report and one exit code
    Merge(merge::MergeArgs),
    /// Show what changed between two JSON reports
    Compare(compare::CompareArgs),
    /// Write a settings file and a GitHub workflow
    Init(init::InitArgs),
    /// Show the settings and the Pythons found, and prove each sandbox layer
    Doctor(doctor::DoctorArgs),
    /// Print a shell's completion script
    Completions(completions::CompletionsArgs),
    /// Write the manual pages
    Man(man::ManArgs),
}

/// The `failmap` command.
pub fn main() -> ExitCode {
    sandbox::prepare_own_process();
    let ran = Configured::new(std::env::args_os().collect(), Cli::command()).map_err(usage).and_then(dispatch);
    let code = ran.unwrap_or_else(|failure| {
        console::print_error(&failure.error);
        failure.exit as u8
    });
    // A thread that still waits for input never drops what it holds.
    temporary::remove_all();
    ExitCode::from(interrupt::cut_output().map_or(code, |exit| exit as u8))
}

/// Gives the exit code, which is a script's own for `run` and an [`Exit`](crate::exit::Exit) for the rest.
fn dispatch(configured: Configured) -> Result<u8, Failure> {
    configured.announce();
    let mut cli = Cli::command();
    let matches = cli.try_get_matches_from_mut(&configured.words).unwrap_or_else(|error| error.exit());
    named::note_inputs(&cli, &matches);
    interrupt::install(!sandbox::host::ignores_hangup())?;
    let exit = match Cli::from_arg_matches(&matches).map_err(usage)?.command {
        Action::Run(args) => return run::run(args),
        Action::Verify(args) => verify::run(args),
        Action::Drift(args) => drift::run(args),
        Action::Score(args) => score::run(args),
        Action::Tasks(args) => tasks::run(args),
        Action::Record(args) => record::run(args),
        Action::List(args) => list::run(args),
        Action::Show(args) => show::run(args),
        Action::Extract(args) => extract::run(args),
        Action::Merge(args) => merge::run(args, &configured),
        Action::Compare(args) => compare::run(args),
        Action::Doctor(args) => doctor::run(args, &configured, &Cli::command()),
        Action::Init(args) => init::run(args, &Cli::command()),
        Action::Man(args) => man::run(args, Cli::command()),
        Action::Completions(args) => completions::run(args, Cli::command()),
    };
    Ok(exit? as u8)
}
