//! `failmap record`: new recordings for cases, or a new case from scripts.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use tokio::sync::mpsc;

use super::exit::{Exit, usage};
use super::interrupt::Interrupt;
use super::options::{EngineArgs, SelectionArgs, UNCONFINED_WARNING};
use crate::case::{Case, Origin, Script};
use crate::jobs::record::{self, Event, RecordFile};
use crate::python::Spec;
use crate::report::record::Changes;
use crate::report::{Console, Verbosity};
use crate::runner::{self, Engines, Read, Tally};

const EXAMPLES: &str = "\
Examples:
  failmap record cases/ --python 3.14 --out cases-3.14.jsonl
  failmap record --id OURS-1 --script broken=bug.py --script fixed=repair.py --out OURS-1.json

A corrupt, flaky or aborted stage is refused, and then nothing is written.";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct RecordArgs {
    /// A file, a folder (searched recursively), or - for standard input
    #[arg(value_name = "PATH", required_unless_present = "script")]
    paths: Vec<PathBuf>,

    /// Where the records go: JSON Lines, or JSON if the name ends in .json
    #[arg(long, value_name = "FILE")]
    out: PathBuf,

    /// Make a new case, named by --id, with this script as a stage; repeats
    #[arg(long, value_name = "STAGE=FILE", value_parser = stage_and_file, requires = "id")]
    #[arg(conflicts_with_all = ["paths", "stage", "category", "group", "shard", "expect_records"])]
    script: Vec<(String, PathBuf)>,

    /// Leave out refused cases and write the others; the exit code is still 1
    #[arg(long)]
    skip_refused: bool,

    /// A path, a command, a version such as 3.12, or `recorded` for each record's own
    #[arg(long, value_name = "SPEC", default_value_t)]
    python: Spec,

    #[command(flatten)]
    selection: SelectionArgs,

    #[command(flatten)]
    engine: EngineArgs,

    /// List every stage and every change
    #[arg(short, long, conflicts_with = "quiet", help_heading = "Output")]
    verbose: bool,

    /// Show only refusals and the summary line
    #[arg(short, long, help_heading = "Output")]
    quiet: bool,
}

fn stage_and_file(text: &str) -> Result<(String, PathBuf), &'static str> {
    match text.split_once('=') {
        Some((stage, file)) if !stage.is_empty() && !file.is_empty() => Ok((stage.to_owned(), file.into())),
        _ => Err("expected STAGE=FILE, such as broken=bug.py"),
    }
}

pub fn run(args: RecordArgs) -> Result<Exit> {
    args.refuse_to_lose_input().map_err(usage)?;
    let input = args.input()?;
    let settings = args.engine.settings();
    let verbosity = Verbosity::from_flags(args.quiet, args.verbose);
    let (mut console, mut changes) = (Console::aside(verbosity, "cases"), Changes::new(verbosity));
    if !settings.confined {
        console.warn(UNCONFINED_WARNING);
    }

    let mut has_problems = false;
    let (file, stopped) = runner::runtime(settings.jobs)?.block_on(async {
        // A signal must not strand the draft, so it is made only now.
        let mut interrupt = Interrupt::listen()?;
        let mut file = RecordFile::create(&args.out)?;
        let engines = Engines::start(std::slice::from_ref(&args.python), settings.clone()).await?;
        let consume = |event| {
            match event {
                Event::Recorded { record, stages } => {
                    file.push(record)?;
                    console.show(&changes.recorded(&stages))?;
                }
                Event::Refused(refusal) => console.show(&changes.refused(&refusal))?,
                Event::Problem(problem) => {
                    console.problem(&problem);
                    has_problems = true;
                }
                Event::End => {}
            }
            console.progress(changes.cases + changes.refused, None);
            Ok(())
        };
        let stopped = record::run(input, engines, consume, interrupt.wait()).await?;
        anyhow::Ok((file, stopped))
    })?;

    let is_whole = changes.refused == 0 || args.skip_refused && changes.cases > 0;
    let is_written = is_whole && !has_problems && stopped.is_none();
    if is_written {
        file.commit()?;
    }
    drop(console);
    Console::aside(Verbosity::Quiet, "cases").show(&changes.summary(&args.out, is_written))?;
    Ok(match stopped {
        Some(signal) => signal,
        None if has_problems => Exit::BadInput,
        None if changes.refused > 0 => Exit::Findings,
        None => Exit::Success,
    })
}

impl RecordArgs {
    fn input(&self) -> Result<mpsc::Receiver<Read>> {
        if self.script.is_empty() {
            return self.selection.source(self.paths.clone())?.stream(Some);
        }
        let case = self.new_case().map_err(usage)?;
        let (sender, receiver) = mpsc::channel(2);
        for read in [Read::Case(Box::new(case), 0), Read::End(Tally::default())] {
            sender.try_send(read).map_err(|_| anyhow!("cannot queue the new case"))?;
        }
        Ok(receiver)
    }

    fn new_case(&self) -> Result<Case> {
        let [[id], ..] = self.selection.patterns() else { bail!("a new case takes exactly one --id") };
        let mut stages: Vec<(String, Script)> = Vec::new();
        for (stage, path) in &self.script {
            ensure!(stages.iter().all(|(known, _)| known != stage), "--script names the stage `{stage}` twice");
            let source = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
            stages.push((stage.clone(), Script::authored(&source)));
        }
        let out = self.out.to_string_lossy();
        let origin = Origin { file: out.as_ref().into(), path: std::path::Path::new(out.as_ref()).into(), line: 1 };
        Case::from_record(record::new_record(id, &stages), origin).map_err(|why| anyhow!("cannot make the case: {why}"))
    }

    /// Recording a file in place is fine, as long as all of it is written back.
    fn refuse_to_lose_input(&self) -> Result<()> {
        ensure!(self.out != Path::new("-"), "--out takes a file; the changes go to standard output");
        let Ok(out) = self.out.canonicalize() else { return Ok(()) };
        let is_out = |path: &PathBuf| path.canonicalize().is_ok_and(|path| path == out);
        let is_partial = self.skip_refused
            || self.selection.patterns().iter().any(|globs| !globs.is_empty())
            || self.selection.source(Vec::new())?.selection.shard.is_some();
        let loses = is_partial && self.paths.iter().any(is_out) || self.script.iter().any(|(_, path)| is_out(path));
        ensure!(
            !loses,
            "writing to {} would lose some of the input\nhelp: give --out another file",
            self.out.display()
        );
        Ok(())
    }
}
