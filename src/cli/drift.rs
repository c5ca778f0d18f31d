//! `failmap drift`: every stage on several Pythons, and where each result changes.

use clap::Args;

use super::verify::JudgingArgs;
use crate::exit::{Exit, Failure};
use crate::jobs::verify::Compare;
use crate::python::Spec;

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
    judging: JudgingArgs,
}

pub fn run(args: DriftArgs) -> Result<Exit, Failure> {
    args.judging.run(args.python, if args.no_explain { Compare::Versions } else { Compare::Lines })
}
