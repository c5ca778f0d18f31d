//! `failmap score`: candidate repairs against a case's checks.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{ArgGroup, Args, value_parser};

use super::drive;
use super::options::{EngineArgs, InputArgs, PythonArg, VerbosityArgs};
use crate::case::Case;
use crate::exit::{Exit, Failure, usage};
use crate::input::{MAX_RECORD_BYTES, Problem, Selected, read_text};
use crate::jobs::score::samples::{self, Sample};
use crate::jobs::score::{Card, Scoring};
use crate::report::{self, Console, Format, console};
use crate::runner::{Cases, Event, Found};
use crate::settings::Settings;

const EXAMPLES: &str = "\
Examples:
  failmap score cases/ --solution repair.py --id EX-1
  failmap score archive.jsonl --samples samples.jsonl --k 1,5 --variants
  failmap score archive.jsonl --samples samples.jsonl --format json > score.json

It exits with 0 once every sample is judged, whatever the score.";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES, group = ArgGroup::new("repairs").required(true))]
pub struct ScoreArgs {
    /// JSON Lines with `task_id` and `completion`, or - for standard input
    #[arg(long, value_name = "FILE", group = "repairs")]
    samples: Option<PathBuf>,

    /// One repair of the case that --id names, shown check by check
    #[arg(long, value_name = "FILE", group = "repairs")]
    solution: Option<PathBuf>,

    /// Also run the script's other fixtures, N = 2 to 5
    #[arg(long)]
    variants: bool,

    /// The values of k for pass@k
    #[arg(long, value_delimiter = ',', default_value = "1,10,100", value_parser = value_parser!(u32).range(1..))]
    k: Vec<u32>,

    #[command(flatten)]
    python: PythonArg,

    #[command(flatten)]
    input: InputArgs,

    #[command(flatten)]
    engine: EngineArgs,

    /// What goes to stdout; progress and warnings go to stderr
    #[arg(long, value_enum, default_value = "human", help_heading = "Output")]
    format: Format,

    #[command(flatten)]
    verbosity: VerbosityArgs,
}

/// What is to be judged.
struct Repairs {
    samples: Vec<Sample>,
    problems: Vec<Problem>,
    file: String,
    /// The case that a solution is for.
    case: Option<Box<Case>>,
}

pub fn run(args: ScoreArgs) -> Result<Exit, Failure> {
    let settings = args.engine.apply(Settings { pythons: vec![args.python.python], ..args.input.settings()? });
    let cases = Cases::new(&settings);
    let repairs = match (&args.samples, &args.solution) {
        (Some(path), _) => read_samples(path, &settings.paths),
        (None, solution) => read_solution(solution.as_deref().context("give --samples or --solution")?, &cases),
    };
    let Repairs { samples, problems, file, case } = repairs.map_err(usage)?;
    let (samples, verbosity) = (Arc::<[Sample]>::from(samples), args.verbosity.get());
    let mut console = Console::new(verbosity, Some("samples"));
    console.total.get_or_init(|| samples.len() as u64);
    problems.iter().for_each(|problem| console.announce(&Event::<()>::Problem(problem.clone())));

    let mut card = Card::new(Arc::clone(&samples), file, problems);
    let new_job = || Scoring::new(Arc::clone(&samples), args.variants, args.verbosity.verbose || case.is_some());
    let cut_short = drive::run(&settings, &cases, new_job, &mut console, |event, console| {
        if let Event::Item(_) = event {
            console.advance();
        }
        for Problem { file, line, message } in card.add(event) {
            console.error(&line.map_or(message.clone(), |line| format!("cannot score {file}, line {line}: {message}")));
        }
        Ok(())
    })?;

    let score = card.finish(&args.k, settings.layers());
    match (args.format, case.filter(|_| score.summary.samples > 0)) {
        (Format::Json, _) => console::print_json(|out| Ok(serde_json::to_writer(out, &score)?)),
        (_, Some(case)) => console::print(|out| Ok(report::score::write_solution(out, &score, &case, verbosity)?)),
        (_, None) => console::print(|out| Ok(report::score::write_samples(out, &score, verbosity)?)),
    }?;
    Ok(cut_short.unwrap_or(if score.complete { Exit::Success } else { Exit::BadInput }))
}

fn read_samples(path: &Path, cases: &[PathBuf]) -> Result<Repairs> {
    let shares_stdin = path == "-" && cases.iter().any(|case| case == path);
    ensure!(!shares_stdin, "standard input cannot give both the cases and the samples");
    let (samples, problems) = samples::read(path);
    match (samples.is_empty(), problems.first()) {
        (true, Some(problem)) => bail!("{problem}"),
        (true, None) => bail!("nothing to do: {} holds no samples", path.display()),
        (false, _) => Ok(Repairs { samples, problems, file: path.display().to_string(), case: None }),
    }
}

fn read_solution(path: &Path, cases: &Cases) -> Result<Repairs> {
    let file = path.display().to_string();
    let completion = read_text(path, MAX_RECORD_BYTES).with_context(|| format!("cannot read {file}"))?;
    let case = only_case(cases)?;
    let samples = vec![Sample { task_id: case.id.clone(), completion, line: 1 }];
    Ok(Repairs { samples, problems: Vec::new(), file, case: Some(case) })
}

fn only_case(cases: &Cases) -> Result<Box<Case>> {
    let (mut first, mut other, mut problem) = (None::<Box<Case>>, None, None);
    cases.read(|event| {
        match event {
            Event::Item(Found { case, selected: Selected::Yes, .. }) if first.is_none() => first = Some(case),
            Event::Item(Found { case, selected: Selected::Yes, .. })
                if first.as_ref().is_some_and(|first| first.id != case.id) =>
            {
                other = Some(case.id)
            }
            Event::Problem(found) => problem = problem.take().or(Some(found)),
            _ => {}
        }
        if other.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    match (first, other, problem) {
        (Some(case), None, _) => Ok(case),
        (Some(case), Some(other), _) => Err(anyhow!(
            "--solution is for one case, but `{}` and `{other}` are both selected\nhelp: name one with --id",
            case.id
        )),
        (None, _, Some(problem)) => Err(anyhow!("{problem}")),
        (None, _, None) => Err(anyhow!("nothing to do: the case is in another shard")),
    }
}
