//! One stage across several interpreters: where its outcome changes, and at which expression.

mod diagnosis;
mod explain;
mod grammar;
mod job;
mod links;
mod matrix;
mod removed;
mod reproducer;
mod runs;
mod trace;

use std::sync::Arc;

use anyhow::Result;

pub use diagnosis::Neighbours;
pub use explain::{Diagnosed, Explainer, Symptom};
pub use job::{Drift, NEEDS_TWO};
pub use matrix::{Boundary, PythonResult, boundaries};
pub use reproducer::{Proposal, add_first_confirmed, slicer};
pub use runs::{OwnCode, start_tracer};
pub use trace::{Goal, Key, Locator, Log, Origin};

use crate::case::{Case, Stage};
use crate::engine::Engine;
use crate::model::{Change, Explanation, Reason, StageResult, Verdict};
use explain::Disagreement;

/// The finding for a stage that drifts somewhere. With an `explainer` it also has the cause of each change.
pub async fn examine(
    case: &Case,
    stage: &Stage,
    engines: &[Arc<Engine>],
    results: &[StageResult],
    explainer: Option<&Explainer>,
    own: Option<&OwnCode<'_>>,
) -> Result<Option<Explanation>> {
    let (Ok(script), Some(recording)) = (&stage.script, &stage.recording) else { return Ok(None) };
    let cells: Vec<PythonResult> =
        engines.iter().zip(results).map(|(engine, result)| PythonResult { python: engine.python(), result }).collect();

    let mut changes = Vec::<Change>::new();
    for Boundary { good, bad } in boundaries(&cells) {
        let result = &results[bad];
        let mut change = Change {
            good: good.map(|good| results[good].interpreter.clone()),
            bad: result.interpreter.clone(),
            ..Change::default()
        };
        if let Some(explainer) = explainer
            && changes.iter().all(|earlier| earlier.bad != change.bad)
        {
            let (good, bad) = (good.map(|good| &*engines[good]), &*engines[bad]);
            let stage_index = case.stages.iter().position(|one| std::ptr::eq(one, stage)).unwrap_or_default();
            let place = (result.record_index, stage_index);
            let crash = result.crash.clone().filter(|_| result.reason == Some(Reason::Crash));
            let symptom = Symptom { script, good, bad, crash, name: format!("{} {}", result.id, result.stage), place };
            let disagreement = Disagreement { symptom, own, recording, differences: &result.differences };
            explainer.explain(&disagreement, &mut change).await?;
            if change.line.is_some() && change.file.is_none() {
                change.file = own.map(|own| own.file.to_owned());
            }
        }
        changes.push(change);
    }
    if changes.is_empty() {
        return Ok(None);
    }

    let version = case.recorded_python();
    let where_recorded = || cells.iter().filter(|cell| version.is_some_and(|it| cell.python.is_version(it)));
    let is_where_recorded = |verdict| where_recorded().any(|cell| cell.result.verdict == verdict);
    let note = match version {
        None => Some("the record does not say which Python made the recording".to_owned()),
        Some(version) if where_recorded().next().is_none() => {
            Some(format!("the recording's Python, {version}, was not run"))
        }
        Some(_) => None,
    };
    let flaky = results.iter().find(|result| result.verdict == Verdict::Flaky);
    let by_chance = if own.is_some() { "it may agree elsewhere by chance" } else { "the recording may hold by chance" };
    let flaky_note = flaky.map(|result| format!("it is flaky on {}, so {by_chance}", result.interpreter));
    Ok(Some(Explanation {
        id: case.id.clone(),
        stage: stage.name.clone(),
        record_index: results[0].record_index,
        change: changes.remove(0),
        other_changes: changes,
        // If another environment on that version reproduces it, the change of environment is to blame.
        differs_on_recorded_version: is_where_recorded(Verdict::Drifted) && !is_where_recorded(Verdict::Reproduced),
        notes: note.into_iter().chain(flaky_note).collect(),
    }))
}
