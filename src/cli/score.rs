//! `failmap score`: candidate repairs against a case's checks.

use std::io::{BufWriter, Write};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use clap::{ArgGroup, Args, value_parser};

use super::exit::{Exit, usage};
use super::interrupt::Interrupt;
use super::options::{EngineArgs, InputArgs, UNCONFINED_WARNING};
use super::output::Format;
use crate::case::Case;
use crate::input::Problem;
use crate::jobs::score::samples::{self, Sample};
use crate::jobs::score::{self, Card, Event, Plan, Score};
use crate::python::Spec;
use crate::report::{self, Console, Verbosity};
use crate::runner::{self, Engines, Read, Source};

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

    /// A path, a command, a version such as 3.12, or `recorded` for each record's own
    #[arg(long, value_name = "SPEC", default_value_t)]
    python: Spec,

    #[command(flatten)]
    input: InputArgs,

    #[command(flatten)]
    engine: EngineArgs,

    /// What goes to stdout; progress and warnings go to stderr
    #[arg(long, value_enum, default_value = "human", help_heading = "Output")]
    format: Format,

    /// List every sample and task; in JSON, every check too
    #[arg(short, long, conflicts_with = "quiet", help_heading = "Output")]
    verbose: bool,

    /// Show only the summary line
    #[arg(short, long, help_heading = "Output")]
    quiet: bool,
}

/// What is to be judged.
struct Repairs {
    samples: Vec<Sample>,
    problems: Vec<Problem>,
    file: String,
    /// The case that a solution is for.
    case: Option<Box<Case>>,
}

pub fn run(args: ScoreArgs) -> Result<Exit> {
    let mut source = args.input.source()?;
    let Repairs { samples, problems, file, case } = match (&args.samples, &args.solution) {
        (Some(path), _) => read_samples(path, &args.input.paths)?,
        (None, solution) => {
            source = source.replayable();
            read_solution(solution.as_deref().context("give --samples or --solution")?, &source)?
        }
    };
    let verbosity = Verbosity::from_flags(args.quiet, args.verbose);
    let settings = args.engine.settings();
    let mut console = Console::aside(verbosity, "samples");
    if !settings.confined {
        console.warn(UNCONFINED_WARNING);
    }

    let samples: Arc<[Sample]> = samples.into();
    let (mut card, mut done, total) = (Card::new(Arc::clone(&samples), file), 0, samples.len() as u64);
    let stopped = runner::runtime(settings.jobs)?.block_on(async {
        let mut interrupt = Interrupt::listen()?;
        let engines = Engines::start(std::slice::from_ref(&args.python), settings.clone()).await?;
        engines.fixed().iter().filter_map(|engine| engine.fallback_note()).for_each(|note| console.warn(&note));
        let mut consume = |event| {
            done += u64::from(!matches!(event, Event::Problem(_) | Event::End));
            console.progress(done, Some(total));
            let is_unreadable = matches!(event, Event::Problem(_));
            for problem in card.add(event) {
                match problem {
                    Problem { file, line: Some(line), message } if !is_unreadable => {
                        console.error(&format!("cannot score {file}, line {line}: {message}"));
                    }
                    _ => console.problem(problem),
                }
            }
            Ok(())
        };
        problems.into_iter().map(Event::Problem).try_for_each(&mut consume)?;
        let plan = Plan { engines, with_variants: args.variants, list_checks: args.verbose || case.is_some() };
        score::run(source, samples, plan, consume, interrupt.wait()).await
    })?;
    drop(console);

    let score = card.finish(&args.k, settings.layers());
    print(&score, case.as_deref(), args.format, verbosity).context("cannot write to standard output")?;
    Ok(stopped.unwrap_or(if score.complete { Exit::Success } else { Exit::BadInput }))
}

fn print(score: &Score, case: Option<&Case>, format: Format, verbosity: Verbosity) -> Result<()> {
    if format == Format::Json {
        let mut out = BufWriter::new(std::io::stdout().lock());
        report::score::write_json(&mut out, score)?;
        return Ok(out.flush()?);
    }
    let mut out = BufWriter::new(anstream::stdout().lock());
    match case.filter(|_| score.summary.samples > 0) {
        Some(case) => report::score::write_solution(&mut out, score, case, verbosity)?,
        None => report::score::write_samples(&mut out, score, verbosity)?,
    }
    Ok(out.flush()?)
}

fn read_samples(path: &Path, cases: &[PathBuf]) -> Result<Repairs> {
    if path == Path::new("-") && cases.iter().any(|case| case == path) {
        return Err(usage(anyhow!("standard input cannot give both the cases and the samples")));
    }
    let (samples, problems) = samples::read(path);
    match (samples.is_empty(), problems.first()) {
        (true, Some(problem)) => Err(usage(anyhow!("{problem}"))),
        (true, None) => Err(usage(anyhow!("nothing to do: {} holds no samples", path.display()))),
        (false, _) => Ok(Repairs { samples, problems, file: path.display().to_string(), case: None }),
    }
}

fn read_solution(path: &Path, source: &Source) -> Result<Repairs> {
    let file = path.display().to_string();
    let completion = std::fs::read_to_string(path).with_context(|| format!("cannot read {file}")).map_err(usage)?;
    let case = only_case(source).map_err(usage)?;
    let samples = vec![Sample { task_id: case.id.clone(), completion, line: 1 }];
    Ok(Repairs { samples, problems: Vec::new(), file, case: Some(case) })
}

fn only_case(source: &Source) -> Result<Box<Case>> {
    let (mut first, mut other, mut problem) = (None::<Box<Case>>, None, None);
    source.read(|read| {
        match read {
            Read::Case(case, _) if first.is_none() => first = Some(case),
            Read::Case(case, _) if first.as_ref().is_some_and(|first| first.id != case.id) => other = Some(case.id),
            Read::Problem(found) => problem = problem.take().or(Some(found)),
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
