//! `failmap compare`: what changed between two JSON reports.

use std::path::PathBuf;

use clap::Args;
use clap::builder::{PathBufValueParser, TypedValueParser};

use super::options::VerbosityArgs;
use crate::exit::{Exit, Failure};
use crate::output::{Guard, Replaces};
use crate::render::comparison::ComparisonFormat;
use crate::store::{ComparedRun, Comparison};

const EXAMPLES: &str = "\
Examples:
  failmap compare last-week.json today.json
  failmap compare main.json branch.json --report comment.md

Exits with 1 if the new report has a finding that is new, changed, or in an added stage.";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct CompareArgs {
    /// The earlier JSON report of verify, drift or merge; - is standard input
    old: PathBuf,

    /// The later one
    new: PathBuf,

    /// What goes to stdout
    #[arg(long, value_enum, default_value = "human", help_heading = "Output")]
    format: ComparisonFormat,

    /// Also write the comparison: .json or .md; repeats
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    #[arg(value_parser = PathBufValueParser::new().try_map(|path| ComparisonFormat::of_file(&path).map(|it| (path, it))))]
    report: Vec<(PathBuf, ComparisonFormat)>,

    #[command(flatten)]
    verbosity: VerbosityArgs,
}

pub fn run(args: CompareArgs) -> Result<Exit, Failure> {
    let mut guard = Guard::default();
    let files = args.report.iter().map(|(path, format)| Ok((guard.allow("--report", path, Replaces::Report)?, format)));
    let files = files.collect::<Result<Vec<_>, Failure>>()?;
    let (old, new) = (ComparedRun::read(&args.old)?, ComparedRun::read(&args.new)?);
    let (comparison, verbosity) = (Comparison::new(&old, &new)?, args.verbosity.get());
    for (destination, format) in files {
        destination.write(|out| format.write(out, &comparison, verbosity))?;
    }
    args.format.print(&comparison, verbosity)?;
    Ok(comparison.exit())
}
