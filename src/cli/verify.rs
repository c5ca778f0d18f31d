//! `failmap verify`: every stage on one Python, against its recording.

use anyhow::Result;
use clap::Args;

use super::exit::Exit;
use super::job::{self, JobArgs};
use crate::jobs::drift::Finding;
use crate::judge::Verdict;
use crate::python::Spec;
use crate::report::Command;
use crate::runner::Judged;

const EXAMPLES: &str = "\
Examples:
  failmap verify cases/
  failmap verify archive.jsonl.gz --python 3.14 --report report.html
  failmap verify archive.jsonl --id 'FA-1002*' --stage broken -v
  failmap verify cases/ --baseline baseline.json --report junit.xml

A script that fails exactly as recorded has reproduced.";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct VerifyArgs {
    /// A path, a command, a version such as 3.12, or `recorded` for each record's own
    #[arg(long, value_name = "SPEC", default_value_t)]
    python: Spec,

    #[command(flatten)]
    job: JobArgs,
}

pub fn run(args: VerifyArgs) -> Result<Exit> {
    job::run(&args.job, Command::Verify, &[args.python], note_unrun_version)
}

/// Drift on one Python does not show that the recording holds on its own.
async fn note_unrun_version(mut judged: Judged) -> Result<(Judged, Option<Finding>)> {
    for (result, engine) in judged.results.iter_mut().zip(&judged.engines) {
        if result.verdict == Verdict::Drifted
            && let Some(version) = judged.case.recorded_python().filter(|version| !engine.python().is_version(version))
        {
            result
                .notes
                .push(format!("the recording's Python, {version}, was not run; `failmap drift` compares versions"));
        }
    }
    Ok((judged, None))
}
