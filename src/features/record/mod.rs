//! Runs each stage and writes what it printed as the case's new recording. It never prints.

mod accept;
mod file;
mod folder;
mod outcome;
mod proof;
mod rewrite;
mod snapshot;
mod suggestion;

use std::path::PathBuf;

use anyhow::Result;

use super::script;
use crate::case::{Case, Recording, Script, Snapshot, Stage, Value};
use crate::engine::Engine;
use crate::input::Contents;
use crate::judge::{Expected, Observed, Source, nothing_checked};
use crate::model::StageResult;
use crate::runner::{Engines, Job};
use crate::sandbox::Limit;
use crate::settings::{Settings, Target};
pub use accept::{Accept, Drifted, replace};
pub use file::RecordFile;
pub use folder::RecordFolder;
pub use outcome::{NotRecorded, Recorded, RecordedStage};
use proof::{StageError, prove, read_back};

#[derive(Clone)]
pub struct Record {
    settings: Settings,
    for_scripts: Settings,
    out: PathBuf,
    /// The records of scripts that `out` holds, if it is a file.
    earlier: Vec<Case>,
}

impl Record {
    pub fn new(settings: &Settings, out: PathBuf) -> Result<Self> {
        let is_of_script = |case: &Case| matches!(&case.stages[..], [only] if only.name == Snapshot::STAGE);
        let earlier = if settings.names_scripts() { Contents::cases(&out, is_of_script) } else { Vec::new() };
        Ok(Self { settings: settings.clone(), for_scripts: settings.for_target(Target::Script)?, out, earlier })
    }

    /// A case that was made from scripts, with the other fields of the record that it is to replace.
    pub fn revising(&self, new: Case) -> Case {
        let file = RecordFolder::at(&self.out).and_then(|folder| folder.file_for(&new.id));
        let is_its_record = |old: &Case| old.id == new.id && old.snapshot.is_none();
        match Contents::cases(file.as_ref().unwrap_or(&self.out), is_its_record).pop() {
            Some(old) => Case { record: rewrite::with_scripts_of(old.record, &new.record), ..new },
            None => new,
        }
    }

    /// The snapshot that a named script becomes, with the recording that it is to replace. `None` for any other case.
    fn snapshot_of(&self, case: &Case) -> Result<Option<Case>, String> {
        if self.settings.isolated || !script::is_named(case) {
            return Ok(None);
        }
        let named = snapshot::for_named(&case.origin.path, &self.for_scripts)?;
        let file = RecordFolder::at(&self.out).and_then(|folder| folder.file_for(&named.path));
        let in_folder = file.map(|file| Contents::cases(&file, |_| true)).unwrap_or_default();
        let earlier = self.earlier.iter().chain(&in_folder).find(|earlier| earlier.id == named.path);
        let kept = earlier.and_then(|earlier| earlier.snapshot.clone()).unwrap_or_default();
        let is_given =
            |pattern: &regex_lite::Regex| self.settings.ignored.iter().any(|it| it.as_str() == pattern.as_str());
        let takes_from_it = named.arguments.is_empty() && !kept.arguments.is_empty()
            || named.stdin.is_none() && kept.stdin.is_some()
            || !kept.ignored.iter().all(is_given);
        if takes_from_it && self.settings.project.is_none() {
            let remedy = "pass `--project .` to keep them, or delete the snapshot to drop them";
            return Err(format!("its snapshot has arguments, input or patterns that this command lacks; {remedy}"));
        }
        let snapshot = Snapshot {
            arguments: if named.arguments.is_empty() { kept.arguments } else { named.arguments },
            stdin: named.stdin.or(kept.stdin),
            ignored: kept.ignored,
            path: named.path,
        };
        let (id, origin, notes) = (snapshot.path.clone(), case.origin.clone(), case.notes.clone());
        let new = Case { id, origin, notes, snapshot: Some(snapshot), ..earlier.unwrap_or(case).clone() };
        script::objection(&new, self.for_scripts.project.as_deref()).map_or(Ok(Some(new)), Err)
    }
}

impl Job for Record {
    type Task = Case;
    type Output = Result<Recorded, NotRecorded>;

    fn objection(&self, case: &Case) -> Option<String> {
        script::objection(case, self.settings.project.as_deref()).or_else(|| self.snapshot_of(case).err())
    }

    fn tasks(&self, case: Case, _: u64) -> Vec<Case> {
        if case.stages.is_empty() { Vec::new() } else { vec![self.snapshot_of(&case).ok().flatten().unwrap_or(case)] }
    }

    async fn work(&self, old: Case, engines: &Engines) -> Result<Self::Output> {
        let refuse = |stage: Option<&Stage>, error: StageError| error.into_refusal(&old, stage).map(Err);
        if old.snapshot.is_some() {
            let lineup = engines.for_script(&old, &self.for_scripts).await?;
            let recorded = snapshot::record(&old, &lineup.engines[lineup.reference], &self.for_scripts).await;
            return recorded.map(Ok).or_else(|error| refuse(None, error));
        }
        let (engine, substitute_note) = engines.one_for_case(&old).await?;
        let mut runs = Vec::new();
        for stage in &old.stages {
            match observe(&engine, stage).await {
                Ok(run) => runs.push(run),
                Err(error) => return refuse(Some(stage), error),
            }
        }
        let blocks = old.stages.iter().zip(&runs).map(|(stage, run)| (stage.name.clone(), block(&run.first))).collect();
        let record = format!("{:#}", rewrite::rerecorded(old.record.clone(), &blocks, engine.python()));

        // The proof is made on the very text that is written.
        let new = match read_back(&record, &old) {
            Ok(new) => new,
            Err(why) => return refuse(None, StageError::refused(why)),
        };
        let mut stages = Vec::new();
        for ((before, after), run) in old.stages.iter().zip(&new.stages).zip(runs) {
            let proved = match prove(&engine, &new, after, &run.second, None).await {
                Ok(proved) => proved,
                Err(error) => return refuse(Some(after), error),
            };
            let source = after.script.as_ref().map_or("", Script::source);
            let changes = before
                .recording
                .as_ref()
                .map(|it| Expected::new(it, Source::on(&engine, source), true).differences(&run.first));
            let notes = recording_notes(&run).chain(old.notes.iter().chain(&substitute_note).cloned()).collect();
            let result = StageResult { differences: changes.unwrap_or_default(), notes, ..proved };
            let emptiness = nothing_checked(&run.first, source);
            stages.push(RecordedStage { result, is_new: before.recording.is_none(), emptiness, files: 0 });
        }
        Ok(Ok(Recorded { id: old.id.clone(), record, stages }))
    }

    fn weigh(output: &Self::Output) -> usize {
        output.as_ref().map_or(0, |recorded| recorded.record.len())
    }
}

/// Two runs of a stage on the fresh engine. The first becomes the recording.
struct TwoRuns {
    first: Observed,
    second: Observed,
}

async fn observe(engine: &Engine, stage: &Stage) -> Result<TwoRuns, StageError> {
    let Ok(script) = &stage.script else {
        return Err(StageError::refused("corrupt (digest): the source does not match its SHA-256"));
    };
    let first = Observed::new(engine, engine.run_fresh(script, 0).await?);
    let contradicts = |recording: &Recording| {
        !Expected::new(recording, Source::new(script.source()), false).contradictions(&first).is_empty()
    };
    if stage.recording.as_ref().is_some_and(contradicts) {
        return Err(StageError::refused("corrupt (contradiction): the recording's stdout and observations disagree"));
    }
    let second = if first.outcome.limit.is_some() { first.clone() } else { run_again(engine, script).await? };
    match second.abort.as_ref().or(first.abort.as_ref()) {
        Some(abort) => Err(StageError::refused(format!("aborted ({}): {}", abort.reason, abort.message))),
        None => Ok(TwoRuns { first, second }),
    }
}

/// A watched run learns what the sandbox refused, but is slower.
async fn run_again(engine: &Engine, script: &Script) -> Result<Observed> {
    let watched = engine.run_watched(script, 0).await?;
    let outcome = if watched.limit == Some(Limit::Timeout) { engine.run_fresh(script, 0).await? } else { watched };
    Ok(Observed::new(engine, outcome))
}

fn block(Observed { outcome, .. }: &Observed) -> Value {
    rewrite::block(outcome.exit_code, &outcome.stdout, &outcome.stderr, outcome.elapsed.as_secs_f64() * 1000.0)
}

/// What the author of a recording would want to know before relying on it.
fn recording_notes(TwoRuns { first, second }: &TwoRuns) -> impl Iterator<Item = String> {
    let no_result = first.result.is_none().then(|| match &first.crash {
        Some(crash) => format!("it ended with {} and printed no result line", crash.exception),
        None => "it printed no result line, so all that it printed is compared".to_owned(),
    });
    let refused = second.outcome.incidents.refusals.last();
    no_result.into_iter().chain(refused.map(|refusal| format!("it went on after the sandbox refused to {refusal}")))
}
