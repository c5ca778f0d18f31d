//! `failmap score`: candidate repairs against a case's checks.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use clap::{ArgGroup, Args, value_parser};

use super::drive;
use super::options::{EngineArgs, InputArgs, PythonArg, VerbosityArgs};
use super::score_outputs::ScoreOutputs;
use crate::case::Case;
use crate::exit::{Exit, Failure, usage};
use crate::features::score::{Detail, Sample, Scored, Scorer, Scoring, Status, Streamed, Streaming, samples};
use crate::input::{InputFile, MAX_RECORD_BYTES, Problem, Selected, open_text};
use crate::render::{Console, Format, Render, ReportFile, Verbosity, console};
use crate::runner::{Cases, Event, Found};
use crate::settings::Settings;
use crate::store::score::{Score, ScoreCollector};

const EXAMPLES: &str = "\
Examples:
  failmap score cases/ --solution repair.py --id EX-1
  failmap score archive.jsonl --samples samples.jsonl --k 1,5 --variants
  failmap score archive.jsonl --samples samples.jsonl --report score.html
  trainer | failmap score archive.jsonl --stream

It exits with 0 once every sample is judged, whatever the score.";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES, group = ArgGroup::new("repairs").required(true))]
pub struct ScoreArgs {
    /// JSON Lines with `task_id` and `completion`, or - for standard input
    #[arg(long, value_name = "FILE", group = "repairs")]
    samples: Option<PathBuf>,

    /// One repair of the case that --id names, or - for standard input; shown check by check
    #[arg(long, value_name = "FILE", group = "repairs")]
    solution: Option<PathBuf>,

    /// Read samples from standard input, and answer each at once with a line of JSON
    #[arg(long, group = "repairs", conflicts_with_all = ["report", "k"])]
    stream: bool,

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

    /// What goes to stdout; progress and warnings go to stderr
    #[arg(long, default_value = "human", help_heading = "Output")]
    #[arg(value_parser = Format::parser(&[Format::Human, Format::Json]))]
    format: Format,

    /// Also write a report: .json, .md or .html; repeats
    #[arg(long, value_name = "FILE", help_heading = "Output", value_parser = ReportFile::parser(Score::FILE_FORMATS))]
    report: Vec<ReportFile>,

    #[command(flatten)]
    verbosity: VerbosityArgs,

    #[command(flatten)]
    engine: EngineArgs,
}

/// What is to be judged.
struct Repairs {
    samples: Vec<Sample>,
    problems: Vec<Problem>,
    file: InputFile,
    /// The case that a solution is for.
    case: Option<Box<Case>>,
}

pub fn run(args: ScoreArgs) -> Result<Exit, Failure> {
    let settings = args.engine.apply(Settings { pythons: vec![args.python.python], ..args.input.settings()? });
    let (cases, verbosity) = (Cases::new(&settings), args.verbosity.get());
    let source = args.samples.as_deref().or(args.solution.as_deref()).unwrap_or(Path::new("-"));
    if source == "-" && settings.paths.iter().any(|path| path == source) {
        return Err(usage(anyhow!("standard input cannot give both the cases and the samples")));
    }
    let detail = match (&args.solution, verbosity) {
        (Some(_), _) => Detail::Transcript,
        (None, Verbosity::Verbose) => Detail::Checks,
        (None, _) => Detail::Failures,
    };
    let scorer = Scorer { with_variants: args.variants, detail };
    if args.stream {
        return Ok(stream(&settings, scorer, verbosity)?);
    }
    let outputs = ScoreOutputs::open(args.format, verbosity, &args.report)?;
    let repairs = if args.solution.is_some() { read_solution(source, &cases) } else { read_samples(source) };
    let Repairs { samples, problems, file, case } = repairs.map_err(usage)?;
    let samples = Arc::<[Sample]>::from(samples);
    let mut console = Console::new(verbosity, Some("samples"));
    console.total.get_or_init(|| samples.len() as u64);
    problems.iter().for_each(|problem| console.announce(&Event::<()>::Problem(problem.clone())));

    let mut collector = ScoreCollector::new(Arc::clone(&samples), file.into(), problems);
    if let Some(warning) = samples::mixed_models(&samples) {
        console.warn(&warning);
        collector.add(Event::Warning(warning));
    }
    let new_job = || Scoring::new(Arc::clone(&samples), scorer);
    let cut_short = drive::run(&settings, &cases, new_job, &mut console, |event, console| {
        if let Event::Item(Scored::Judged { .. } | Scored::Unscorable { .. } | Scored::Unselected { .. }) = event {
            console.advance();
        }
        collector.add(event).iter().for_each(|problem| complain(problem, console));
        Ok(())
    })?;
    let exit = outputs.conclude(&collector.finish(&settings, &args.k, args.variants), case.as_deref())?;
    Ok(cut_short.unwrap_or(exit))
}

fn stream(settings: &Settings, scorer: Scorer, verbosity: Verbosity) -> Result<Exit> {
    let (cases, mut console, mut is_complete) = (Cases::read_once(settings), Console::new(verbosity, None), true);
    let cut_short = drive::run(
        settings,
        &cases,
        || Streaming::new(scorer),
        &mut console,
        |event, console| {
            match event {
                Event::Item(Streamed::Reply(reply)) => {
                    is_complete &= reply.sample.judgement.status != Status::NotScored;
                    console::print_json(|out| Ok(serde_json::to_writer(out, &reply)?))?;
                }
                Event::Item(Streamed::Problem(problem)) => {
                    is_complete = false;
                    complain(&problem, console);
                }
                Event::Problem(_) => is_complete = false,
                _ => {}
            }
            Ok(())
        },
    )?;
    Ok(cut_short.unwrap_or(if is_complete { Exit::Success } else { Exit::BadInput }))
}

fn complain(Problem { file, line, message }: &Problem, console: &Console) {
    console.error(&line.map_or(message.clone(), |line| format!("cannot score {file}, line {line}: {message}")));
}

fn read_samples(path: &Path) -> Result<Repairs> {
    let (samples, problems, file) = samples::read(path);
    match (samples.is_empty(), problems.first()) {
        (true, Some(problem)) => bail!("{problem}"),
        (true, None) => bail!("nothing to do: {} holds no samples", path.display()),
        (false, _) => Ok(Repairs { samples, problems, file, case: None }),
    }
}

fn read_solution(path: &Path, cases: &Cases) -> Result<Repairs> {
    let read = open_text(path).and_then(|mut text| Ok((text.read_all(MAX_RECORD_BYTES)?, text.file_sha256())));
    let (completion, sha256) = read.with_context(|| format!("cannot read {}", path.display()))?;
    let case = only_case(cases)?;
    let samples = vec![Sample { task_id: case.id.clone(), completion, line: 1, extra: None }];
    Ok(Repairs { samples, problems: Vec::new(), file: InputFile { path: path.into(), sha256 }, case: Some(case) })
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
