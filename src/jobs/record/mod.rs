//! Runs each stage and writes what it printed as the case's new recording. It never prints.

mod file;
mod rewrite;

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use tokio::sync::mpsc;

use crate::case::{Case, Recording, Script, Stage, Value, json};
use crate::engine::Engine;
use crate::input::{MAX_RECORD_BYTES, Problem};
use crate::judge::{Expected, OTHER_SEEDS, Observed, StageResult, Verdict, judge_stage};
use crate::runner::{Engines, Read, ordered};
use crate::sandbox::Limit;
use crate::settings::Settings;
pub use file::RecordFile;
pub use rewrite::new_record;

/// What a run emits, in input order.
pub enum Event {
    /// `record` is JSON on one line.
    Recorded {
        record: String,
        stages: Vec<RecordedStage>,
    },
    Refused(Refusal),
    Problem(Problem),
    /// The last event of a complete run.
    End,
}

pub struct RecordedStage {
    /// The new recording's verdict, but with its `differences` from the old one.
    pub result: StageResult,
    pub is_new: bool,
}

/// Why a case was not recorded. Its strings are untrusted text.
#[derive(Debug, thiserror::Error)]
#[error("{why}")]
pub struct Refusal {
    pub id: String,
    /// `None` if it is about the record as a whole.
    pub stage: Option<String>,
    pub why: String,
}

/// Returns the value of `stop` if that came before the end.
pub async fn run<Stop>(
    input: mpsc::Receiver<Read>,
    engines: Engines,
    mut consume: impl FnMut(Event) -> Result<()>,
    stop: impl Future<Output = Stop>,
) -> Result<Option<Stop>> {
    let (jobs, engines) = (engines.jobs(), Arc::new(engines));
    let work = move |read| {
        let engines = Arc::clone(&engines);
        async move {
            Ok(match read {
                Read::Case(case, _) if case.stages.is_empty() => None,
                Read::Case(case, _) => {
                    Some(record(*case, &engines).await.or_else(|error| error.downcast().map(Event::Refused))?)
                }
                Read::Problem(problem) => Some(Event::Problem(problem)),
                Read::PassedOver { .. } => None,
                Read::End(_) => Some(Event::End),
            })
        }
    };
    let weigh =
        |event: &Option<Event>| if let Some(Event::Recorded { record, .. }) = event { record.len() } else { 256 };
    let mut ended = false;
    let watch_for_end = |event: Option<Event>| {
        ended |= matches!(event, Some(Event::End));
        event.map_or(Ok(()), &mut consume)
    };
    let stopped = ordered(input, jobs, work, weigh, watch_for_end, stop).await?;
    ensure!(ended || stopped.is_some(), "reading the input stopped before its end");
    Ok(stopped)
}

/// Fails with a [`Refusal`] if the fault is the case's.
async fn record(old: Case, engines: &Engines) -> Result<Event> {
    let (mut engines, substitute_note) = engines.for_case(&old).await?;
    let engine = engines.pop().context("there is no Python to run on")?;
    let mut runs = Vec::new();
    for stage in &old.stages {
        runs.push(observe(&engine, &old, stage).await?);
    }
    let blocks: Vec<_> =
        old.stages.iter().zip(&runs).map(|(stage, run)| (stage.name.clone(), block(&run.first))).collect();
    let record = format!("{:#}", rewrite::rerecorded(old.record.clone(), &blocks, engine.python()));

    // The proof is made on the very text that is written.
    let new =
        read_back(&record, &old).map_err(|why| refusal(&old, None, format!("it could not be read again: {why}")))?;
    let mut stages = Vec::new();
    for ((before, after), run) in old.stages.iter().zip(&new.stages).zip(runs) {
        let mut result = prove(&engine, &new, after, &run.second).await?;
        let changes = |recording| Expected::new(recording, true).differences(&run.first);
        result.differences = before.recording.as_ref().map(changes).unwrap_or_default();
        result.notes = remarks(&run).chain(old.notes.iter().chain(&substitute_note).cloned()).collect();
        stages.push(RecordedStage { result, is_new: before.recording.is_none() });
    }
    Ok(Event::Recorded { record, stages })
}

/// Two runs of a stage on the fresh engine. The first becomes the recording.
struct Runs {
    first: Observed,
    second: Observed,
}

async fn observe(engine: &Engine, case: &Case, stage: &Stage) -> Result<Runs> {
    let refuse = |why: String| refusal(case, Some(stage), why);
    let script = stage.script.as_ref();
    let script = script.map_err(|_| refuse("corrupt (digest): the source does not match its SHA-256".to_owned()))?;
    let first = Observed::new(engine, engine.run_fresh(script, 0).await?);
    let contradicts = |recording: &Recording| !Expected::new(recording, false).contradictions(&first).is_empty();
    if stage.recording.as_ref().is_some_and(contradicts) {
        return Err(refuse("corrupt (contradiction): the recording's stdout and observations disagree".to_owned()));
    }
    let second = if first.outcome.limit.is_some() { first.clone() } else { run_again(engine, script).await? };
    match second.abort.as_ref().or(first.abort.as_ref()) {
        Some(abort) => Err(refuse(format!("aborted ({}): {}", abort.reason, abort.message))),
        None => Ok(Runs { first, second }),
    }
}

/// A watched run learns what the sandbox refused, but is slower.
async fn run_again(engine: &Engine, script: &Script) -> Result<Observed> {
    let watched = engine.run_watched(script, 0).await?;
    let outcome = if watched.limit == Some(Limit::Timeout) { engine.run_fresh(script, 0).await? } else { watched };
    Ok(Observed::new(engine, outcome))
}

/// The new recording has to hold byte for byte in a second run, and in its checks under other hash seeds.
async fn prove(engine: &Engine, case: &Case, stage: &Stage, second: &Observed) -> Result<StageResult> {
    let recording = stage.recording.as_ref().context("the new record lacks a recording")?;
    if !Expected::new(recording, true).differences(second).is_empty() {
        let why = "flaky (unstable): its output changes from run to run, even with the same hash seed";
        return Err(refusal(case, Some(stage), why.to_owned()));
    }
    let result = judge_stage(engine, &Settings { repeat: OTHER_SEEDS + 1, ..Settings::default() }, case, stage).await?;
    let Some(reason) = result.reason.filter(|_| result.verdict != Verdict::Reproduced) else { return Ok(result) };
    let message = result.message.as_deref().unwrap_or("it does not repeat its new recording");
    let checks: Vec<_> = result.varying.iter().map(|label| format!("\"{label}\"")).collect();
    let varying = if checks.is_empty() { String::new() } else { format!("; it varies in {}", checks.join(", ")) };
    Err(refusal(case, Some(stage), format!("{} ({reason}): {message}{varying}", result.verdict)))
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
fn remarks(Runs { first, second }: &Runs) -> impl Iterator<Item = String> {
    let no_result = first.result.is_none().then(|| match &first.crash {
        Some(crash) => format!("it ended with {} and printed no result line", crash.exception),
        None => "it printed no result line, so its whole stdout is what is compared".to_owned(),
    });
    let refused = second.outcome.incidents.refusals.last();
    no_result.into_iter().chain(refused.map(|refusal| format!("it went on after the sandbox refused to {refusal}")))
}

fn refusal(case: &Case, stage: Option<&Stage>, why: String) -> anyhow::Error {
    Refusal { id: case.id.clone(), stage: stage.map(|stage| stage.name.clone()), why }.into()
}
