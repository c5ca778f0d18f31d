//! `failmap drift`: every stage on several Pythons, and where each result changes.

use std::path::PathBuf;

use clap::Args;

use super::verify::JudgingArgs;
use crate::exit::{Exit, Failure, usage};
use crate::features::suite::{Drift, Suite};
use crate::features::verify::Compare;
use crate::python::Spec;
use crate::settings::{Settings, Target};

const EXAMPLES: &str = "\
Examples:
  failmap drift --tests tests --python .venv-old/bin/python --python .venv-new/bin/python
  failmap drift --doctests src/shop
  failmap drift job.py --project . --python 3.12 --python 3.14
  failmap drift cases/
  failmap drift cases/ --python recorded --python 3.14
  failmap drift archive.jsonl.gz --python 3.12 --python 3.13 --python pypy3 --report drift.html

A named .py file is a script. Scripts and tests are compared with their run on the reference: the
first Python named, or else the oldest found. `failmap doctor` lists the Pythons that are found.";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("paths", |paths| paths.required(false).required_unless_present_any(["tests", "doctests"])))]
pub struct DriftArgs {
    /// A path, a command, a version such as 3.12, or `recorded`; repeats [default: all that are found]
    #[arg(long, value_name = "SPEC")]
    python: Vec<Spec>,

    /// Run the tests in this file or folder, with pytest or else unittest; repeats
    #[arg(long, value_name = "PATH")]
    tests: Vec<PathBuf>,

    /// Run the doctests in this file or folder; repeats
    #[arg(long, value_name = "PATH")]
    doctests: Vec<PathBuf>,

    /// Name the versions only, without tracing scripts to find the line
    #[arg(long)]
    no_explain: bool,

    #[command(flatten)]
    judging: JudgingArgs,
}

pub fn run(args: DriftArgs) -> Result<Exit, Failure> {
    let DriftArgs { python: pythons, tests, doctests, no_explain, judging } = args;
    let settings = judging.settings(Settings { pythons, tests, doctests, ..Settings::default() })?;
    let for_suites = settings.has_tests().then(|| settings.for_target(Target::Suite)).transpose().map_err(usage)?;
    let suites = for_suites.as_ref().map(Suite::all).transpose().map_err(usage)?.unwrap_or_default();
    let compare = if no_explain { Compare::Versions } else { Compare::Lines };
    judging.run(settings, for_suites.as_ref(), compare, |records| Drift::new(records, suites.clone()))
}
