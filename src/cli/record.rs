//! `failmap record`: snapshots of scripts, new recordings for cases, or a new case from scripts.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;

use super::drive;
use super::environments::with_environments;
use super::options::{EngineArgs, OwnCodeArgs, PythonArg, SelectionArgs, StdinArg, VerbosityArgs};
use crate::case::{Case, Origin, Script};
use crate::exit::{Exit, Failure, usage};
use crate::features::record::{Record, RecordFile, RecordFolder, RecordedStage};
use crate::input::{FileId, is_script, read_source};
use crate::output::{Guard, Replaces};
use crate::render::Console;
use crate::render::record::Changes;
use crate::runner::{Cases, Event};
use crate::settings::Settings;

const EXAMPLES: &str = "\
Examples:
  failmap record examples/*.py --out snapshots/
  failmap record job.py --stdin rows.csv --ignore '[\\d.]+ s$' --out snapshots/ -- --total
  failmap record cases/ --python 3.14 --out cases-3.14.jsonl
  failmap record --id OURS-1 --script broken=bug.py --script fixed=repair.py --out OURS-1.json

A named .py file becomes a snapshot, which `failmap verify --project .` compares with the file as it is then.
A corrupt, flaky or aborted stage is refused, and then nothing is written.";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct RecordArgs {
    /// A file, a folder (searched recursively), or - for standard input
    #[arg(value_name = "PATH", required_unless_present = "script")]
    paths: Vec<PathBuf>,

    /// Where the records go: a file for each script in DIR/, JSON if the name ends in .json, or else JSON Lines
    #[arg(long, value_name = "FILE")]
    out: PathBuf,

    /// Make a new case, named by --id, with this script as a stage; repeats
    #[arg(long, value_name = "STAGE=FILE", value_parser = stage_and_file, requires = "id")]
    #[arg(conflicts_with_all = ["paths", "stage", "category", "group", "shard", "expect_records"])]
    script: Vec<(String, PathBuf)>,

    /// Leave out refused cases and write the others; the exit code is still 1
    #[arg(long)]
    skip_refused: bool,

    #[command(flatten)]
    python: PythonArg,

    #[command(flatten)]
    selection: SelectionArgs,

    #[command(flatten)]
    verbosity: VerbosityArgs,

    #[command(flatten)]
    engine: EngineArgs,

    #[command(flatten)]
    own_code: OwnCodeArgs,

    #[command(flatten)]
    stdin: StdinArg,

    /// Arguments for the named scripts
    #[arg(last = true, value_name = "WORD", help_heading = "Arguments")]
    words: Vec<String>,
}

fn stage_and_file(text: &str) -> Result<(String, PathBuf), &'static str> {
    match text.split_once('=') {
        Some((stage, file)) if !stage.is_empty() && !file.is_empty() => Ok((stage.to_owned(), file.into())),
        _ => Err("expected STAGE=FILE, such as broken=bug.py"),
    }
}

pub fn run(args: RecordArgs) -> Result<Exit, Failure> {
    if args.out == Path::new("-") {
        return Err(usage(anyhow!("--out takes a file; the changes go to standard output")));
    }
    let mut settings = args.settings()?;
    let selection = &settings.selection;
    let selects = args.script.is_empty() && (selection.shard.is_some() || !selection.patterns().concat().is_empty());
    let is_partial = args.skip_refused || selects;
    // The records in a file that scripts may read are not written back.
    let is_data =
        FileId::at(&args.out).is_some_and(|out| settings.also_readable.iter().any(|it| FileId::at(it) == Some(out)));
    let mut made = Vec::new();
    if !args.script.is_empty() {
        // Here `--id` names the new case, and selects nothing.
        made.push(args.new_case(std::mem::take(&mut settings.selection).patterns()[0]).map_err(usage)?);
    }

    let replaces = if is_partial || is_data { Replaces::UnreadRecords } else { Replaces::Records };
    let is_folder = RecordFolder::at(&args.out).is_some();
    let out = (!is_folder).then(|| Guard::default().allow("--out", &args.out, replaces)).transpose()?;
    if is_script(&args.out) {
        return Err(usage(anyhow!("--out cannot write records to a .py file\nhelp: end its name in .json or .jsonl")));
    }
    let job = Record::new(&settings, args.out.clone()).map_err(usage)?;

    let verbosity = args.verbosity.get();
    let mut console = Console::new(verbosity, Some("cases"));
    let blank = || {
        let (file, folder) = (out.as_ref().map(RecordFile::new), RecordFolder::at(&args.out));
        (file, folder, Changes::new(verbosity), HashMap::<_, u64>::new(), false)
    };
    let (mut file, mut folder, mut changes, mut written, mut has_problems) = blank();
    let cases = Cases::new(&settings).with_made(made.into_iter().map(|case| job.revising(case)).collect());
    let cut_short = drive::run(
        &settings,
        &cases,
        || job.clone(),
        &mut console,
        |event, console| {
            match event {
                Event::Item(Ok(recorded)) => {
                    for RecordedStage { result, emptiness, .. } in &recorded.stages {
                        *written.entry((result.id.clone(), result.stage.clone())).or_default() += 1;
                        let warning =
                            |why| format!("the recording of {} {} checks nothing: {why}", result.id, result.stage);
                        if let Some(why) = emptiness {
                            console.warn(&warning(why));
                        }
                    }
                    console.show(changes.recorded(&recorded.stages))?;
                    if let Some(file) = &mut file {
                        file.push(recorded.record)?;
                    } else if let Some(folder) = &mut folder {
                        folder.push(recorded);
                    }
                    console.advance();
                }
                Event::Item(Err(refusal)) => {
                    console.show(changes.refused(&refusal))?;
                    console.advance();
                }
                Event::Problem(_) => has_problems = true,
                Event::Restart => (file, folder, changes, written, has_problems) = blank(),
                Event::File(_)
                | Event::PassedOver { .. }
                | Event::Warning(_)
                | Event::Python(_)
                | Event::Progress(_)
                | Event::End(_) => {}
            }
            Ok(())
        },
    )?;

    let is_whole = changes.refused == 0 || args.skip_refused && changes.cases > 0;
    let is_written = is_whole && !has_problems && cut_short.is_none();
    if let Some(folder) = folder.filter(|_| is_written) {
        folder.commit()?;
    } else if let Some((file, out)) = file.zip(out.as_ref()).filter(|_| is_written) {
        // Ids can repeat, so each stage that was written stands in for only one in the old file.
        Guard::require_kept("--out", out, |id, stage| {
            let unclaimed = written.get_mut(&(id.to_owned(), stage.to_owned())).filter(|count| **count > 0);
            unclaimed.map(|count| *count -= 1).is_some()
        })?;
        file.commit()?;
    }
    console.show(changes.summary(&args.out, is_written))?;
    Ok(match cut_short {
        Some(exit) => exit,
        None if has_problems => Exit::BadInput,
        None if changes.refused > 0 => Exit::Findings,
        None => Exit::Success,
    })
}

impl RecordArgs {
    fn settings(&self) -> Result<Settings, Failure> {
        let (pythons, words, stdin) = (vec![self.python.python.clone()], self.words.clone(), self.stdin.stdin.clone());
        let settings = Settings { pythons, words, stdin, ..self.selection.settings(self.paths.clone())? };
        let settings = self.own_code.apply(self.engine.apply(settings));
        let makes_snapshots = settings.names_scripts() && !settings.isolated;
        let feeds_script = !settings.words.is_empty() || settings.stdin.is_some();
        let makes_records = !self.script.is_empty() || settings.names_scripts() && settings.isolated;
        if feeds_script && !makes_snapshots || makes_records && !settings.ignored.is_empty() {
            return Err(usage(anyhow!(
                "only a snapshot can keep arguments, --stdin or --ignore\n\
                 help: name the .py file, without --isolated or --script"
            )));
        }
        with_environments(settings, None).map_err(usage)
    }

    fn new_case(&self, ids: &[String]) -> Result<Case> {
        let [id] = ids else { bail!("a new case takes exactly one --id") };
        let mut stages: Vec<(String, Script)> = Vec::new();
        for (stage, path) in &self.script {
            ensure!(stages.iter().all(|(known, _)| known != stage), "--script names the stage `{stage}` twice");
            let source = read_source(path).with_context(|| format!("cannot read {}", path.display()))?;
            stages.push((stage.clone(), Script::authored(&source)));
        }
        let out = self.out.to_string_lossy();
        let origin = Origin { file: out.as_ref().into(), path: std::path::Path::new(out.as_ref()).into(), line: 1 };
        ensure!(!id.is_empty(), "a new case needs an --id that is not empty");
        Ok(Case::authored(id, stages, origin))
    }
}
