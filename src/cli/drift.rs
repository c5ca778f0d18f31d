//! `failmap drift`: every stage on several Pythons, and where each result changes.

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use clap::{Arg, Args};

use super::environments::with_environments;
use super::judging::JudgingArgs;
use super::options::{OwnCodeArgs, StdinArg};
use crate::exit::{Exit, Failure, usage};
use crate::features::drift::Drift;
use crate::features::suite::Suite;
use crate::features::verify::Compare;
use crate::python::Spec;
use crate::settings::{Settings, Target};

const EXAMPLES: &str = "\
Examples:
  failmap drift --tests tests --python .venv-old/bin/python --python .venv-new/bin/python
  failmap drift --tests tests --packages-at origin/main --install-missing
  failmap drift --tests --python 3.12 --python 3.14 --install-missing -- -k 'not slow'
  failmap drift --doctests src/shop
  failmap drift job.py --python 3.12 --python 3.14 -- --rows 10
  failmap drift cases/
  failmap drift cases/ --python recorded --python 3.14
  failmap drift archive.jsonl.gz --python 3.12 --python 3.13 --python pypy3 --report drift.html

A named .py file is a script. Scripts and tests are compared with their run on the reference: the
first Python named, or else the oldest found. `failmap doctor` lists the Pythons that are found.";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_args(with_optional_paths))]
pub struct DriftArgs {
    /// A path, a command, a version such as 3.12, or `recorded`; repeats [default: all that are found]
    #[arg(long, value_name = "SPEC")]
    python: Vec<Spec>,

    /// Run the project's tests with pytest, or else unittest; PATH is a file, a folder or a test's id, and repeats
    #[arg(long, value_name = "PATH", num_args = 0..=1)]
    tests: Option<Vec<PathBuf>>,

    /// Run the doctests in this file or folder; repeats
    #[arg(long, value_name = "PATH")]
    doctests: Vec<PathBuf>,

    /// Make the reference the first Python with the packages that the project named at this git commit
    #[arg(long, value_name = "REF", requires = "install_missing", conflicts_with = "isolated")]
    packages_at: Option<String>,

    /// Compare how tests end, and not the values that the project's functions give beneath them
    #[arg(long)]
    outcomes_only: bool,

    /// The fraction by which floats among those values may differ, such as 1e-9
    #[arg(long, value_name = "REL", default_value_t = 0.0, value_parser = fraction)]
    tolerance: f64,

    /// Name the versions only, without tracing scripts to find the line
    #[arg(long)]
    no_explain: bool,

    #[command(flatten)]
    judging: JudgingArgs,

    #[command(flatten)]
    own_code: OwnCodeArgs,

    #[command(flatten)]
    stdin: StdinArg,

    /// Arguments for the named scripts, or for the test runner, such as -k WORD
    #[arg(last = true, value_name = "WORD", help_heading = "Arguments")]
    words: Vec<String>,
}

fn fraction(text: &str) -> Result<f64> {
    let number: f64 = text.parse()?;
    ensure!((0.0..=1.0).contains(&number), "it must be a number from 0 to 1");
    Ok(number)
}

fn with_optional_paths(arg: Arg) -> Arg {
    if arg.get_id() == "paths" { arg.required(false).required_unless_present_any(["tests", "doctests"]) } else { arg }
}

pub fn run(args: DriftArgs) -> Result<Exit, Failure> {
    let DriftArgs {
        python: pythons, tests, doctests, packages_at, no_explain, words, judging, own_code, stdin, ..
    } = args;
    let settings = judging.settings(Settings { pythons, tests, doctests, words, ..Settings::default() })?;
    let settings = Settings { outcomes_only: args.outcomes_only, tolerance: args.tolerance, ..settings };
    let settings =
        with_environments(own_code.apply(Settings { stdin: stdin.stdin, ..settings }), packages_at.as_deref())
            .map_err(usage)?;
    if !settings.words.is_empty() && settings.has_tests() == settings.names_scripts() {
        let found =
            if settings.has_tests() { "both; compare them in two commands" } else { "no --tests and no script" };
        return Err(usage(anyhow!("the words after `--` are for a test runner or for a script, and there is {found}")));
    }
    if settings.stdin.is_some() && !settings.names_scripts() {
        return Err(usage(anyhow!("--stdin is for a named .py file, and there is none")));
    }
    let for_suites = settings.has_tests().then(|| settings.for_target(Target::Suite)).transpose().map_err(usage)?;
    let suites = for_suites.as_ref().map(Suite::all).transpose().map_err(usage)?.unwrap_or_default();
    let compare = if no_explain { Compare::Versions } else { Compare::Lines };
    judging.run(settings, for_suites.as_ref(), compare, |records| Drift::new(records, suites.clone()))
}
