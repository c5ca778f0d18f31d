//! What a drifted stage's Pythons do and do not show: whether an upgrade can be the cause, and which packages differ.

use std::sync::Arc;

use anyhow::Result;

use super::rerun;
use crate::case::{Case, Stage};
use crate::engine::Engine;
use crate::model::{StageResult, Verdict};
use crate::python::{Interpreter, PackageChange, VersionRequest, normalised};
use crate::runner::Engines;
use crate::settings::{Settings, Target};

/// Adds a note to each drifted result that needs one. `results` are those of one stage, and `engines` ran them.
pub fn add(engines: &[Arc<Engine>], results: &mut [StageResult]) {
    add_blaming(engines, results, &[]);
}

/// The same, with the packages that hold a cause ahead of those that merely moved.
pub fn add_blaming(engines: &[Arc<Engine>], results: &mut [StageResult], blamed: &[&str]) {
    let python_of = |result: &StageResult| {
        engines.iter().map(|engine| &**engine.python()).find(|python| python.label == result.interpreter)
    };
    let reproducing = results.iter().filter(|result| result.verdict == Verdict::Reproduced);
    let good: Vec<&Interpreter> = reproducing.filter_map(python_of).collect();
    for result in results.iter_mut().filter(|result| result.verdict == Verdict::Drifted) {
        let Some(bad) = python_of(result) else { continue };
        let source = result.context.as_ref().and_then(|context| context.source.as_deref()).unwrap_or_default();
        let twin = good.iter().find(|good| good.release() == bad.release());
        if twin.is_none() && result.recorded_python.as_deref().is_some_and(|version| bad.is_version(version)) {
            // A snapshot follows its file, so an edit is the likely cause.
            result.notes.extend((result.target() != Target::Script).then(|| on_recorded_version(bad)));
        }
        let nearest = good
            .iter()
            .min_by_key(|good| (!good.is_same_kind_of_build(bad), good.version.minor.abs_diff(bad.version.minor)));
        result.notes.extend(twin.or(nearest).and_then(|good| differing_packages(good, bad, source, blamed)));
    }
}

fn on_recorded_version(bad: &Interpreter) -> String {
    let conclusion = match &bad.environment {
        Some(name) if bad.is_environment => format!("so the cause may be among the packages of {name}"),
        _ => "so no upgrade is to blame".to_owned(),
    };
    format!("it differs on {}, the very version that recorded it, {conclusion}", bad.release())
}

fn differing_packages(good: &Interpreter, bad: &Interpreter, source: &str, blamed: &[&str]) -> Option<String> {
    let is_twin = good.release() == bad.release();
    let changes = good.packages.changes_to(&bad.packages).into_iter();
    let is_blamed = |change: &PackageChange| blamed.iter().any(|name| normalised(name) == normalised(&change.name));
    let (mut changes, others): (Vec<_>, Vec<_>) = changes.partition(|it| is_blamed(it) || it.is_named_in(source));
    changes.sort_by_key(|change| !is_blamed(change));
    // Two plain installations of different versions always differ in pip and the like, which says nothing.
    if is_twin || good.is_environment || bad.is_environment {
        changes.extend(others);
    }
    let (good, bad) = (&good.label, &bad.label);
    if changes.is_empty() {
        return is_twin.then(|| format!("it is the same on {good}, which lists the same packages as {bad}"));
    }
    Some(format!("packages that differ from {good} to {bad}: {}", PackageChange::list(&changes)))
}

/// For drift on one Python, which does not show that the recording holds on its own: how to find out.
pub async fn unrun_recording(
    case: &Case,
    stage: &Stage,
    python: &Interpreter,
    engines: &Engines,
    settings: &Settings,
) -> Result<Option<String>> {
    let Some(version) = case.recorded_python().filter(|version| !python.is_version(version)) else { return Ok(None) };
    let installed = match VersionRequest::from_provenance(version) {
        Some(request) if !request.matches(python) => engines.installed(request).await?,
        _ => None,
    };
    let hint = match installed {
        Some(recorder) => {
            format!("to compare: {}", rerun::on("drift", case, stage, &[&recorder, &python.path], settings))
        }
        None => "`failmap drift` compares versions".to_owned(),
    };
    Ok(Some(format!("the recording's Python, {version}, was not run; {hint}")))
}
