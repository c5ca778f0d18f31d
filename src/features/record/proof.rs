//! Proves that a new recording holds, before it is written.

use anyhow::{Context, Result};

use super::outcome::NotRecorded;
use super::suggestion;
use crate::case::{Case, Script, Stage, json};
use crate::engine::Engine;
use crate::input::MAX_RECORD_BYTES;
use crate::judge::{Expected, OTHER_SEEDS, Observed, Source, judge_stage};
use crate::model::{Difference, Reason, StageResult, Verdict};
use crate::settings::Settings;

/// Why a stage has no new recording.
pub enum StageError {
    /// The stage is at fault. The fields are those of [`NotRecorded`].
    Refused { why: String, evidence: Vec<Difference>, patterns: Vec<String> },
    /// A fault of failmap's.
    Failed(anyhow::Error),
}

impl StageError {
    pub fn refused(why: impl Into<String>) -> Self {
        Self::Refused { why: why.into(), evidence: Vec::new(), patterns: Vec::new() }
    }

    /// A refusal is an outcome, and only a fault of failmap's is an error.
    pub fn into_refusal(self, case: &Case, stage: Option<&Stage>) -> Result<NotRecorded> {
        match self {
            Self::Refused { why, evidence, patterns } => {
                Ok(NotRecorded { id: case.id.clone(), stage: stage.map(|it| it.name.clone()), why, evidence, patterns })
            }
            Self::Failed(error) => Err(error),
        }
    }
}

impl From<anyhow::Error> for StageError {
    fn from(error: anyhow::Error) -> Self {
        Self::Failed(error)
    }
}

/// The new recording has to hold in a second run as under `--strict`, and in its checks under other hash seeds.
///
/// One of the user's scripts has a `launcher`.
pub async fn prove(
    engine: &Engine,
    case: &Case,
    stage: &Stage,
    second: &Observed,
    launcher: Option<&Script>,
) -> Result<StageResult, StageError> {
    let recording = stage.recording.as_ref().context("the new record lacks a recording")?;
    let script = stage.script.as_ref().ok().context("the new record lacks a source")?;
    let expected = Expected::new(recording, Source::on(engine, script.source()), true);
    let refuse = |why, evidence: Vec<Difference>, can_be_ignored: bool| {
        let patterns = if can_be_ignored && launcher.is_some() { suggestion::patterns(&evidence) } else { Vec::new() };
        Err(StageError::Refused { why, evidence, patterns })
    };
    let varied = expected.differences(second);
    if !varied.is_empty() {
        let why = "flaky (unstable): its output changes from run to run, even with the same hash seed";
        return refuse(why.to_owned(), varied, true);
    }
    let settings = Settings { repeat: OTHER_SEEDS + 1, ..Settings::default() };
    let result = judge_stage(engine, &settings, case, stage, launcher).await?;
    if result.verdict == Verdict::Reproduced {
        return Ok(result);
    }
    let reason = result.reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
    let message = result.message.as_deref().unwrap_or("it does not repeat its new recording");
    let checks: Vec<_> = result.varying.iter().map(|label| format!("\"{label}\"")).collect();
    let varying = if checks.is_empty() { String::new() } else { format!("; it varies in {}", checks.join(", ")) };
    let mut varied = if result.verdict == Verdict::Drifted { result.differences.clone() } else { Vec::new() };
    for seed in 1..=OTHER_SEEDS {
        if varied.is_empty() && result.verdict == Verdict::Flaky {
            let outcome = engine.run_fresh(launcher.unwrap_or(script), seed).await?;
            varied = expected.differences(&expected.observe(engine, outcome));
        }
    }
    refuse(format!("{}{reason}: {message}{varying}", result.verdict), varied, result.reason != Some(Reason::HashOrder))
}

pub fn read_back(record: &str, old: &Case) -> Result<Case, String> {
    let read = || {
        if record.len() > MAX_RECORD_BYTES {
            return Err("it is larger than 64 MiB".to_owned());
        }
        Case::from_record(json::parse(record.as_bytes()).map_err(|error| error.to_string())?, old.origin.clone())
    };
    read().map_err(|why| format!("it could not be read again: {why}"))
}
