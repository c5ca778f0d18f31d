//! Which engines a case runs on.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, anyhow};

use crate::case::Case;
use crate::engine::Engine;
use crate::environment::{Environments, Lock, package_notes};
use crate::input::is_script;
use crate::python::{Finder, Interpreter, Spec, VersionRequest};
use crate::settings::{Settings, Target};

const ONLY_ONE: &str = "only one Python was found, so no versions are compared; `uv python install` adds more";

/// Engines for the interpreters that the user named, and for `--python recorded`.
pub struct Engines {
    settings: Settings,
    /// Whether the run is being redone because the warm engine proved wrong.
    is_redo: bool,
    /// Those that every case runs on, in release order.
    fixed: Vec<Arc<Engine>>,
    /// Those that own code runs on, in release order. They are those of `fixed`, unless environments were built.
    own: Vec<Arc<Interpreter>>,
    /// The place in `own` of the first Python that was named, or else of the oldest.
    reference: usize,
    _leases: Vec<Lock>,
    /// Also those that only some records asked for.
    started: Mutex<Vec<Arc<Engine>>>,
    finder: Arc<Mutex<Finder>>,
    /// What `--python recorded` chose for each version. The lock keeps two workers from starting the same engine.
    for_version: tokio::sync::Mutex<HashMap<Option<VersionRequest>, Choice>>,
    /// The Pythons for own code, under the policy of each other target that the run has.
    for_target: tokio::sync::Mutex<HashMap<Target, Lineup>>,
    start_up_warnings: Vec<String>,
}

/// The engines on which code without a record is compared.
#[derive(Clone)]
pub struct Lineup {
    /// In release order.
    pub engines: Vec<Arc<Engine>>,
    /// The place of the one whose run stands for the recording.
    pub reference: usize,
}

/// The Pythons of a run, in the order in which they were named.
struct Chosen {
    for_cases: Vec<Arc<Interpreter>>,
    /// Present if records run on the Pythons as they are, and own code in their environments.
    for_own_code: Option<Vec<Arc<Interpreter>>>,
    warnings: Vec<String>,
    leases: Vec<Lock>,
}

/// An engine, and a note if it is not the version that was wanted.
type Choice = (Arc<Engine>, Option<String>);

impl Engines {
    /// Fails if a Python that was named is missing or cannot be confined. Naming one twice runs it once.
    pub(super) async fn start(settings: Settings, is_redo: bool) -> Result<Self> {
        let finder = Arc::new(Mutex::new(Finder::new(settings.install_missing)));
        let (wanted, takes_all) = (settings.clone(), settings.pythons.is_empty());
        let Chosen { for_cases: mut pythons, for_own_code, mut warnings, leases } =
            ask(&finder, move |finder| named_or_all(finder, &wanted)).await??;
        let first_named = for_own_code.as_ref().unwrap_or(&pythons).first().filter(|_| !takes_all).cloned();
        // Environments of one version stay in the order in which they were named.
        pythons.sort_by(|a, b| a.release_order(b));

        let (mut fixed, mut failures) = (Vec::new(), Vec::new());
        for python in pythons {
            match start_engine(python, &settings, is_redo).await {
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
        warnings.extend(failures.iter().map(|error| format!("passed over: {error:#}")));
        // Where a warning quotes what a Python said, the quotation has to fit on its one line.
        warnings.iter_mut().for_each(|warning| *warning = on_one_line(warning));
        warnings.extend((takes_all && fixed.len() == 1).then(|| ONLY_ONE.to_owned()));
        let (started, for_version, for_target) = (fixed.clone().into(), Default::default(), Default::default());
        let mut own = for_own_code.unwrap_or_else(|| fixed.iter().map(|engine| Arc::clone(engine.python())).collect());
        own.sort_by(|a, b| a.release_order(b));
        let is_first_named = |python| first_named.as_ref().is_some_and(|first| Arc::ptr_eq(first, python));
        let reference = own.iter().position(is_first_named).unwrap_or_default();
        if let Some(python) = own.get(reference) {
            warnings.extend(package_notes(python, &own));
        }
        Ok(Self {
            own,
            reference,
            _leases: leases,
            started,
            fixed,
            finder,
            for_version,
            for_target,
            settings,
            is_redo,
            start_up_warnings: warnings,
        })
    }

    /// In release order, with a note if the recording's own version was wanted and is not among them.
    pub async fn for_case(&self, case: &Case) -> Result<(Vec<Arc<Engine>>, Option<String>)> {
        let mut engines = self.fixed.clone();
        if !self.settings.pythons.contains(&Spec::Recorded) {
            return Ok((engines, None));
        }
        let (engine, note) =
            self.for_recording(case.recorded_python().and_then(VersionRequest::from_provenance)).await?;
        if !engines.iter().any(|known| Arc::ptr_eq(known, &engine)) {
            engines.push(engine);
            engines.sort_by(|a, b| Interpreter::release_order(a.python(), b.python()));
        }
        Ok((engines, note))
    }

    async fn for_recording(&self, request: Option<VersionRequest>) -> Result<Choice> {
        let mut for_version = self.for_version.lock().await;
        if let Some(choice) = for_version.get(&request) {
            return Ok(choice.clone());
        }
        let wanted = request.clone();
        let (python, note) = ask(&self.finder, move |finder| finder.for_recording(wanted.as_ref())).await??;
        let engine = match self.started().into_iter().find(|engine| Arc::ptr_eq(engine.python(), &python)) {
            Some(engine) => engine,
            None => {
                let engine = Arc::new(start_engine(python, &self.settings, self.is_redo).await?);
                self.lock().push(Arc::clone(&engine));
                engine
            }
        };
        Ok(for_version.entry(request).or_insert((engine, note)).clone())
    }

    /// The executable of an installed Python that matches, for a hint. It does not join the run.
    pub async fn installed(&self, request: VersionRequest) -> Result<Option<PathBuf>> {
        ask(&self.finder, move |finder| finder.newest(&request).map(|python| python.path.clone())).await
    }

    /// The named Pythons under the policy of `settings`. They are started when a target of its kind first needs them.
    pub async fn for_target(&self, settings: &Settings) -> Result<Lineup> {
        let mut for_target = self.for_target.lock().await;
        if let Some(lineup) = for_target.get(&settings.target) {
            return Ok(lineup.clone());
        }
        let mut engines = Vec::new();
        for python in &self.own {
            engines.push(Arc::new(start_engine(Arc::clone(python), settings, self.is_redo).await?));
        }
        self.lock().extend(engines.iter().cloned());
        Ok(for_target.entry(settings.target).or_insert(Lineup { engines, reference: self.reference }).clone())
    }

    /// Like [`Self::for_target`], with the Python of a snapshot's recording if that is asked for. It is never empty.
    pub async fn for_script(&self, case: &Case, settings: &Settings) -> Result<Lineup> {
        let mut lineup = self.for_target(settings).await?;
        if lineup.engines.is_empty() || case.snapshot.is_some() && self.settings.pythons.contains(&Spec::Recorded) {
            let request = case.recorded_python().and_then(VersionRequest::from_provenance);
            let python = Arc::clone(self.for_recording(request).await?.0.python());
            if lineup.engines.iter().all(|engine| !Arc::ptr_eq(engine.python(), &python)) {
                lineup.engines.push(Arc::new(start_engine(python, settings, self.is_redo).await?));
                lineup.engines.sort_by(|a, b| Interpreter::release_order(a.python(), b.python()));
            }
        }
        Ok(lineup)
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
        let fallbacks =
            self.started().into_iter().flat_map(|engine| [engine.host_note(), engine.fallback_note()]).flatten();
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

async fn start_engine(python: Arc<Interpreter>, settings: &Settings, is_redo: bool) -> Result<Engine> {
    let engine = Engine::start(python, settings).await?;
    Ok(if is_redo { engine.distrusting_warm() } else { engine })
}

/// Searching and installing block, and a blocked worker would let the clocks of running scripts run out.
async fn ask<T: Send + 'static>(
    finder: &Arc<Mutex<Finder>>,
    question: impl FnOnce(&mut Finder) -> T + Send + 'static,
) -> Result<T> {
    let finder = Arc::clone(finder);
    let answer = move || question(&mut finder.lock().unwrap_or_else(PoisonError::into_inner));
    tokio::task::spawn_blocking(answer).await.context("the search for Pythons failed")
}

fn named_or_all(finder: &mut Finder, settings: &Settings) -> Result<Chosen> {
    let specs = &settings.pythons;
    let (mut found, mut warnings) = if specs.is_empty() { finder.all() } else { Default::default() };
    for spec in specs.iter().filter(|spec| **spec != Spec::Recorded) {
        found.push(finder.locate(spec)?);
    }
    let built = settings.environments.as_ref().map(|request| request.fulfil(&found, specs.is_empty()));
    let more_may_come = specs.contains(&Spec::Recorded);
    let Some(Environments { pythons, passed_over, leases }) = built.transpose()?.flatten() else {
        let for_cases = distinct(&finder.choose(found, more_may_come));
        return Ok(Chosen { for_cases, for_own_code: None, warnings, leases: Vec::new() });
    };
    warnings.extend(passed_over);
    if settings.paths.iter().all(|path| is_script(path)) {
        let for_cases = distinct(&finder.choose(pythons, more_may_come));
        return Ok(Chosen { for_cases, for_own_code: None, warnings, leases });
    }
    // They are chosen together, so that their labels tell them apart.
    let bare_count = found.len();
    let all = finder.choose([found, pythons].concat(), more_may_come);
    let (bare, built) = all.split_at(bare_count);
    Ok(Chosen { for_cases: distinct(bare), for_own_code: Some(distinct(built)), warnings, leases })
}

fn distinct(pythons: &[Arc<Interpreter>]) -> Vec<Arc<Interpreter>> {
    let mut distinct = Vec::new();
    for python in pythons {
        if !distinct.iter().any(|known| Arc::ptr_eq(known, python)) {
            distinct.push(Arc::clone(python));
        }
    }
    distinct
}

fn on_one_line(error: &str) -> String {
    error.lines().map(str::trim).filter(|line| !line.starts_with("help:")).collect::<Vec<_>>().join(" ")
}
