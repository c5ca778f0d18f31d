//! `failmap merge`: the reports of shards, as one run.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use clap::Args;

use super::config::Configured;
use super::outputs::{OutputArgs, Outputs, Shows};
use super::score_outputs::ScoreOutputs;
use crate::exit::{Exit, Failure, usage};
use crate::render::{Console, Render, ReportFile};
use crate::runner::Event;
use crate::store::{Shards, score};

const EXAMPLES: &str = "\
Examples:
  failmap merge shard-*.json --report all.html
  failmap merge shard-*.json --baseline baseline.json --update-baseline
  failmap merge run.json --report junit.xml
  failmap merge score-*.json --report score.md";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES, mut_arg("prune", |flag| flag.hide(true)))]
pub struct MergeArgs {
    /// The JSON report of every shard, or of one run without --shard
    #[arg(value_name = "REPORT", required = true)]
    reports: Vec<PathBuf>,

    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: MergeArgs, configured: &Configured) -> Result<Exit, Failure> {
    if args.output.prune {
        return Err(usage(anyhow!(
            "--prune has to see every case, which reports do not list\nhelp: use it with verify"
        )));
    }
    if args.reports.iter().any(|path| score::is_score(path)) {
        return merge_scores(&args, configured);
    }
    let shards = Shards::read(&args.reports)?;
    let mut outputs = Outputs::open(&args.output, None, shards.head(), Shows::Results)?;
    let mut console = Console::new(args.output.verbosity.get(), None);
    shards.replay(|event| {
        console.announce(&event);
        outputs.take(event, &mut console)
    })?;
    Ok(outputs.conclude(&console)?)
}

fn merge_scores(MergeArgs { reports, output }: &MergeArgs, configured: &Configured) -> Result<Exit, Failure> {
    // The baseline of a settings file is for the project's other runs.
    if output.baseline.is_some() && !configured.taken.iter().any(|key| key == "baseline") {
        return Err(usage(anyhow!("--baseline accepts findings, and a score has none")));
    }
    let for_score = |path: &PathBuf| {
        ReportFile::new(path.clone(), score::Score::FILE_FORMATS)
            .with_context(|| format!("--report cannot write {}", path.display()))
    };
    let files = output.report.iter().map(|file| for_score(&file.path)).collect::<Result<Vec<_>>>().map_err(usage)?;
    let verbosity = output.verbosity.get();
    let outputs = ScoreOutputs::open(output.format, verbosity, &files)?;
    let (score, mut console) = (score::merge(reports)?, Console::new(verbosity, None));
    score.notes.iter().for_each(|note| console.warn(note));
    score.problems.iter().for_each(|problem| console.announce(&Event::<()>::Problem(problem.clone())));
    Ok(outputs.conclude(&score, None)?)
}
