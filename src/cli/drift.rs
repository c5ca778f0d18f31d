//! `failmap drift`: every stage on several Pythons, and where each result changes.

use anyhow::Result;
use clap::Args;

use super::exit::Exit;
use super::job::{self, JobArgs};
use crate::jobs::drift::{self, Finding};
use crate::python::Spec;
use crate::report::Command;
use crate::runner::Judged;

const EXAMPLES: &str = "\
Examples:
  failmap drift cases/
  failmap drift cases/ --python recorded --python 3.14
  failmap drift archive.jsonl.gz --python 3.12 --python 3.13 --python pypy3 --report drift.html

`failmap doctor` lists the Pythons that are found.";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct DriftArgs {
    /// A path, a command, a version such as 3.12, or `recorded`; repeats [default: all that are found]
    #[arg(long, value_name = "SPEC")]
    python: Vec<Spec>,

    /// Name the versions only, without tracing scripts to find the line
    #[arg(long)]
    no_explain: bool,

    #[command(flatten)]
    job: JobArgs,
}

pub fn run(args: DriftArgs) -> Result<Exit> {
    if args.no_explain {
        job::run(&args.job, Command::Drift, &args.python, |judged| examine(judged, false))
    } else {
        job::run(&args.job, Command::Drift, &args.python, |judged| examine(judged, true))
    }
}

async fn examine(judged: Judged, explain: bool) -> Result<(Judged, Option<Finding>)> {
    let finding = drift::examine(&judged, explain).await?;
    Ok((judged, finding))
}
