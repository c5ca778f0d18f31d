//! `failmap verify`: every stage on one Python, against its recording.

use std::path::PathBuf;

use clap::{Arg, Args};

use super::environments::with_environments;
use super::judging::JudgingArgs;
use super::options::OwnCodeArgs;
use super::{accept, replay};
use crate::exit::{Exit, Failure, usage};
use crate::features::verify::Compare;
use crate::python::Spec;
use crate::render::Format;
use crate::settings::Settings;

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
