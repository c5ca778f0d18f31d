//! `failmap show`: each case, laid out for a person to read. Runs nothing.

use clap::Args;

use super::drive;
use super::options::InputArgs;
use crate::exit::{Exit, Failure};
use crate::render::document::terminal;
use crate::render::{Console, Verbosity, show};
use crate::text::count;

const EXAMPLES: &str = "\
Examples:
  failmap show FA-59461.json
  failmap show archive.jsonl.gz --id FA-59461
  failmap show archive.jsonl.gz --id FA-59461 --stage attempt --full";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct ShowArgs {
    /// Show each script whole, with its line numbers, and cut no value short
    #[arg(long)]
    full: bool,

    #[command(flatten)]
    input: InputArgs,
}

pub fn run(args: ShowArgs) -> Result<Exit, Failure> {
    let mut console = Console::new(Verbosity::Normal, None);
    let input_totals = drive::read(&args.input.settings()?, &mut console, |case, console| {
        console.show(terminal::blocks(&show::describe(case, args.full)))
    })?;
    Ok(input_totals.conclude(count(input_totals.selected, "case"), &console))
}
