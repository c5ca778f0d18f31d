//! Runs each stage and writes what it printed as the case's new recording. It never prints.

mod file;
mod rewrite;

use anyhow::{Context, Result};

use crate::case::{Case, Recording, Script, Stage, Value, json};
use crate::engine::Engine;
use crate::input::MAX_RECORD_BYTES;
use crate::judge::{Expected, OTHER_SEEDS, Observed, Source, judge_stage, nothing_checked};
use crate::model::{Difference, StageResult, Verdict};
use crate::runner::{Engines, Job};
use crate::sandbox::Limit;
use crate::settings::Settings;
pub use file::RecordFile;

pub struct Record;

pub struct Recorded {
    /// JSON on one line.
    pub record: String,
    pub stages: Vec<RecordedStage>,
}

pub struct RecordedStage {
    /// The new recording's verdict, but with its `differences` from the old one.
    pub result: StageResult,
    pub is_new: bool,
    /// Why comparing with this recording would check nothing.
    pub emptiness: Option<String>,
}

/// Why a case was not recorded. Its strings are untrusted text.
pub struct NotRecorded {
    pub id: String,
    /// `None` if it is about the record as a whole.
    pub stage: Option<String>,
    pub why: String,
    /// The text that varied, or the checks that did.
    pub evidence: Vec<Difference>,
}

impl Job for Record {
    type Task = Case;
    type Output = Result<Recorded, NotRecorded>;

    fn tasks(&self, case: Case, _: u64) -> Vec<Case> {
        if case.stages.is_empty() { Vec::new() } else { vec![case] }
    }

    async fn work(&self, old: Case, engines: &Engines) -> Result<Self::Output> {
        let (engine, substitute_note) = engines.one_for_case(&old).await?;
        let refuse = |stage: Option<&Stage>, why, evidence| {
            Ok(Err(NotRecorded { id: old.id.clone(), stage: stage.map(|stage| stage.name.clone()), why, evidence }))
        };
        let mut runs = Vec::new();
        for stage in &old.stages {
            match observe(&engine, stage).await {
                Ok(run) => runs.push(run),
                Err(StageError::Refused { why, evidence }) => return refuse(Some(stage), why, evidence),
                Err(StageError::Failed(error)) => return Err(error),
            }
        }
        let blocks = old.stages.iter().zip(&runs).map(|(stage, run)| (stage.name.clone(), block(&run.first))).collect();
        let record = format!("{:#}", rewrite::rerecorded(old.record.clone(), &blocks, engine.python()));

        // The proof is made on the very text that is written.
        let new = match read_back(&record, &old) {
            Ok(new) => new,
            Err(why) => return refuse(None, format!("it could not be read again: {why}"), Vec::new()),
        };
        let mut stages = Vec::new();
        for ((before, after), run) in old.stages.iter().zip(&new.stages).zip(runs) {
            let proved = match prove(&engine, &new, after, &run.second).await {
                Ok(proved) => proved,
                Err(StageError::Refused { why, evidence }) => return refuse(Some(after), why, evidence),
                Err(StageError::Failed(error)) => return Err(error),
            };
            let source = after.script.as_ref().map_or("", Script::source);
            let changes = before
                .recording
                .as_ref()
                .map(|it| Expected::new(it, Source::on(&engine, source), true).differences(&run.first));
            let notes = recording_notes(&run).chain(old.notes.iter().chain(&substitute_note).cloned()).collect();
            let result = StageResult { differences: changes.unwrap_or_default(), notes, ..proved };
            let emptiness = nothing_checked(&run.first, source);
            stages.push(RecordedStage { result, is_new: before.recording.is_none(), emptiness });
        }
        Ok(Ok(Recorded { record, stages }))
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

/// Why a stage has no new recording.
enum StageError {
    /// The stage is at fault. The fields are those of [`NotRecorded`].
    Refused { why: String, evidence: Vec<Difference> },
    /// A fault of failmap's.
    Failed(anyhow::Error),
}

impl StageError {
    fn refused(why: impl Into<String>) -> Self {
        Self::Refused { why: why.into(), evidence: Vec::new() }
    }
}

impl From<anyhow::Error> for StageError {
    fn from(error: anyhow::Error) -> Self {
        Self::Failed(error)
    }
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

/// The new recording has to hold in a second run as under `--strict`, and in its checks under other hash seeds.
async fn prove(engine: &Engine, case: &Case, stage: &Stage, second: &Observed) -> Result<StageResult, StageError> {
    let recording = stage.recording.as_ref().context("the new record lacks a recording")?;
    let source = stage.script.as_ref().map_or("", Script::source);
    let expected = Expected::new(recording, Source::on(engine, source), true);
    let varied = expected.differences(second);
    if !varied.is_empty() {
        let why = "flaky (unstable): its output changes from run to run, even with the same hash seed";
        return Err(StageError::Refused { why: why.to_owned(), evidence: varied });
    }
    let result =
        judge_stage(engine, &Settings { repeat: OTHER_SEEDS + 1, ..Settings::default() }, case, stage, None).await?;
    let Some(reason) = result.reason.filter(|_| result.verdict != Verdict::Reproduced) else { return Ok(result) };
    let message = result.message.as_deref().unwrap_or("it does not repeat its new recording");
    let checks: Vec<_> = result.varying.iter().map(|label| format!("\"{label}\"")).collect();
    let varying = if checks.is_empty() { String::new() } else { format!("; it varies in {}", checks.join(", ")) };
    let mut varied = Vec::new();
    for (script, seed) in stage.script.iter().flat_map(|script| (1..=OTHER_SEEDS).map(move |seed| (script, seed))) {
        if varied.is_empty() && result.verdict == Verdict::Flaky {
            varied = expected.differences(&Observed::new(engine, engine.run_fresh(script, seed).await?));
        }
    }
    Err(StageError::Refused { why: format!("{} ({reason}): {message}{varying}", result.verdict), evidence: varied })
}

fn block(Observed { outcome, .. }: &Observed) -> Value {
    rewrite::block(outcome.exit_code, &outcome.stdout, &outcome.stderr, outcome.elapsed.as_secs_f64() * 1000.0)
}

fn read_back(record: &str, old: &Case) -> Result<Case, String> {
    if record.len() > MAX_RECORD_BYTES {
        return Err("it is larger than 64 MiB".to_owned());
    }
    Case::from_record(json::parse(record.as_bytes()).map_err(|error| error.to_string())?, old.origin.clone())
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
