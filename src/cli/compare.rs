//! `failmap compare`: what changed between two JSON reports.

use std::path::PathBuf;

use clap::Args;

use super::options::VerbosityArgs;
use crate::exit::{Exit, Failure, usage};
use crate::output::{Destination, Guard, Replaces};
use crate::render::{Format, Render, ReportFile, console};
use crate::store::score::{ScoreComparison, is_score};
use crate::store::{ComparedRun, Comparison};

const EXAMPLES: &str = "\
Examples:
  failmap compare last-week.json today.json
  failmap compare main.json branch.json --report comment.md
  failmap compare old-model.json new-model.json

Exits with 1 if the new report has a finding that is new, changed, or in an added stage.
Two scores are compared task by task, and exit with 0 whichever is higher.";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct CompareArgs {
    /// The earlier JSON report of verify, drift, score or merge; - is standard input
    old: PathBuf,

    /// The later one
    new: PathBuf,

    /// What goes to stdout
    #[arg(long, default_value = "human", help_heading = "Output")]
    #[arg(value_parser = Format::parser(&[Format::Human, Format::Json, Format::Markdown]))]
    format: Format,

    /// Also write the comparison: .json or .md; repeats
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    #[arg(value_parser = ReportFile::parser(Comparison::FILE_FORMATS))]
    report: Vec<ReportFile>,

    #[command(flatten)]
    verbosity: VerbosityArgs,
}

pub fn run(args: CompareArgs) -> Result<Exit, Failure> {
    let mut guard = Guard::default();
    let files = args.report.iter().map(|file| Ok((guard.allow("--report", &file.path, Replaces::Report)?, file)));
    let files = files.collect::<Result<Vec<_>, Failure>>()?;
    if is_score(&args.old) || is_score(&args.new) {
        let comparison = ScoreComparison::read(&args.old, &args.new).map_err(usage)?;
        return show(&comparison, &files, &args).map(|()| comparison.exit());
    }
    let (old, new) = (ComparedRun::read(&args.old)?, ComparedRun::read(&args.new)?);
    let comparison = Comparison::new(&old, &new)?;
    show(&comparison, &files, &args).map(|()| comparison.exit())
}

fn show(comparison: &impl Render, files: &[(Destination, &ReportFile)], args: &CompareArgs) -> Result<(), Failure> {
    for (destination, file) in files {
        destination.write(|out| file.write(out, comparison))?;
    }
    Ok(console::print_report(comparison, args.format, args.verbosity.get())?)
}
