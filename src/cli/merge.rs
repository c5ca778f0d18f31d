//! `failmap merge`: the reports of shards, as one run.

use std::path::PathBuf;

use clap::Args;

use super::outputs::{OutputArgs, Outputs};
use crate::exit::{Exit, Failure};
use crate::report::Console;
use crate::results::Shards;

const EXAMPLES: &str = "\
Examples:
  failmap merge shard-*.json --report all.html
  failmap merge shard-*.json --baseline baseline.json --update-baseline
  failmap merge run.json --report junit.xml";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct MergeArgs {
    /// The JSON report of every shard, or of one run without --shard
    #[arg(value_name = "REPORT", required = true)]
    reports: Vec<PathBuf>,

    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: MergeArgs) -> Result<Exit, Failure> {
    let shards = Shards::read(&args.reports)?;
    let mut outputs = Outputs::open(&args.output, &args.reports, None, shards.head())?;
    let mut console = Console::new(args.output.verbosity.get(), None);
    shards.replay(|event| {
        console.announce(&event);
        outputs.take(event, &mut console)
    })?;
    Ok(outputs.conclude(&console)?)
}
