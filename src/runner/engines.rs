//! Which engines a case runs on.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, anyhow};

use crate::case::Case;
use crate::engine::Engine;
use crate::python::{Finder, Interpreter, Spec};
use crate::settings::Settings;

const ONLY_ONE: &str = "only one Python was found, so no versions are compared; `uv python install` adds more";

/// Engines for the interpreters that the user named, and for `--python recorded`.
pub struct Engines {
    settings: Settings,
    /// Those that every case runs on, in release order.
    fixed: Vec<Arc<Engine>>,
    /// Also those that only some records asked for.
    started: Mutex<Vec<Arc<Engine>>>,
    /// Present under `--python recorded`. Its lock keeps two workers from starting the same engine.
    finder: Option<tokio::sync::Mutex<Finder>>,
    start_up_warnings: Vec<String>,
}

impl Engines {
    /// Fails if a Python that was named is missing or cannot be confined. Naming one twice runs it once.
    pub(super) async fn start(settings: Settings) -> Result<Self> {
        let (mut finder, takes_all) = (Finder::default(), settings.pythons.is_empty());
        let (mut pythons, mut warnings) = if takes_all { finder.all() } else { Default::default() };
        for spec in settings.pythons.iter().filter(|spec| **spec != Spec::Recorded) {
            pythons.push(finder.resolve(spec)?);
        }
        pythons.sort_by(|a, b| a.release_order(b).then_with(|| a.label.cmp(&b.label)));
        pythons.dedup_by(|a, b| a.label == b.label);

        let (mut fixed, mut failures) = (Vec::new(), Vec::new());
        for python in pythons {
            match Engine::start(python, &settings).await {
                Ok(engine) => fixed.push(Arc::new(engine)),
                Err(error) if takes_all => failures.push(error),
                Err(error) => return Err(error),
            }
        }
        if takes_all && fixed.is_empty() {
            return Err(failures
                .pop()
                .unwrap_or_else(|| anyhow!("no Python 3.8 or later found; pass one to --python")));
        }
        let first_line = |error: &anyhow::Error| error.to_string().lines().next().unwrap_or_default().to_owned();
        warnings.extend(failures.iter().map(|error| format!("passed over: {}", first_line(error))));
        warnings.extend((takes_all && fixed.len() == 1).then(|| ONLY_ONE.to_owned()));
        let finder = settings.pythons.contains(&Spec::Recorded).then(|| finder.into());
        Ok(Self { started: fixed.clone().into(), fixed, finder, settings, start_up_warnings: warnings })
    }

    /// In release order, with a note if the recording's own version was wanted and is not among them.
    pub async fn for_case(&self, case: &Case) -> Result<(Vec<Arc<Engine>>, Option<String>)> {
        let mut engines = self.fixed.clone();
        let Some(finder) = &self.finder else { return Ok((engines, None)) };
        let mut finder = finder.lock().await;
        // Only the first call searches, and no script runs before it.
        let (python, note) = finder.for_recording(case.recorded_python())?;
        let is_wanted = |engine: &Arc<Engine>| engine.python().label == python.label;
        if !engines.iter().any(is_wanted) {
            engines.push(match self.started().into_iter().find(is_wanted) {
                Some(engine) => engine,
                None => {
                    let engine = Arc::new(Engine::start(Arc::clone(&python), &self.settings).await?);
                    self.lock().push(Arc::clone(&engine));
                    engine
                }
            });
            engines.sort_by(|a, b| Interpreter::release_order(a.python(), b.python()));
        }
        Ok((engines, note))
    }

    /// Like [`Self::for_case`], for a job that takes one Python.
    pub async fn one_for_case(&self, case: &Case) -> Result<(Arc<Engine>, Option<String>)> {
        let (mut engines, note) = self.for_case(case).await?;
        Ok((engines.pop().context("there is no Python to run on")?, note))
    }

    pub(super) fn jobs(&self) -> usize {
        self.settings.jobs
    }

    pub(super) fn started(&self) -> Vec<Arc<Engine>> {
        self.lock().clone()
    }

    /// All so far. An engine may find out only in mid-run that it cannot be warm.
    pub(super) fn warnings(&self) -> Vec<String> {
        let fallbacks = self.started().into_iter().filter_map(|engine| engine.fallback_note());
        self.start_up_warnings.iter().cloned().chain(fallbacks).collect()
    }

    /// The digest of a script for which the warm engine proved wrong.
    pub(super) fn disagreement(&self) -> Option<String> {
        self.lock().iter().find_map(|engine| engine.disagreement().map(str::to_owned))
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Arc<Engine>>> {
        self.started.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
