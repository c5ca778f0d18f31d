//! Script in, outcome out. Knows nothing of recordings.
//!
//! The fresh engine starts an interpreter per script and is the reference. The warm engine forks
//! plain scripts from a template, and hands over anything that it might not run identically.

mod audit;
mod capture;
mod declined;
mod editable;
mod files;
mod fresh;
mod interactive;
mod outcome;
mod pair;
mod port;
mod precompiled;
mod prelude;
mod processor;
mod proof;
mod rearrange;
mod replay;
#[cfg(all(test, target_os = "linux"))]
mod tests;
mod warm;

use std::sync::Arc;

use anyhow::{Result, anyhow};

pub use crate::settings::EngineKind;
pub use audit::Author;
pub use declined::Declined;
pub use fresh::Listener;
pub use interactive::Interaction;
pub use outcome::Outcome;
pub use pair::{LinkedScript, PairOutcome};
pub use port::MAX_MESSAGE;
pub use processor::answer_platform;
pub use proof::{assess, probe_layers};

use crate::case::Script;
use crate::python::Interpreter;
use crate::sandbox::{Limits, Project, Role, Sandbox};
use crate::settings::Settings;

/// Runs scripts on one interpreter. An `Err` from any method is a fault of ours, never a script's.
///
/// Use it from the runtime's workers or its `block_on` thread, never from the blocking pool: a
/// script dies with the thread that started it.
pub struct Engine {
    sandbox: Sandbox,
    templates: Option<warm::Pool>,
    pairs: pair::Pairs,
    audit: audit::Audit,
    /// Whether the engines disagreed in an earlier pass over the input.
    distrusts_warm: bool,
    host_note: Option<String>,
}

impl Engine {
    /// Proves that the interpreter starts and, if confinement is wanted, that it is enforced.
    pub async fn start(python: Arc<Interpreter>, settings: &Settings) -> Result<Self> {
        let policy = settings.policy();
        let (mut sandbox, host_note) = if settings.confined {
            let confined = async {
                let sandbox = Sandbox::confined(Arc::clone(&python), &policy)?;
                assess(&probe_layers(&sandbox).await?).map(|host_note| (sandbox, host_note))
            };
            confined.await.map_err(|cause| {
                anyhow!(
                    "cannot confine Python {}: {cause:#}\n\
                     help: `failmap doctor` shows each layer; --no-sandbox runs scripts that you trust unconfined",
                    python.label
                )
            })?
        } else {
            let sandbox = Sandbox::unconfined(python, &policy);
            proof::require_start(&sandbox).await.map(|()| (sandbox, None))?
        };
        // Only now, so that no module of the project has a part in the proof.
        if let Some(project) = policy.project {
            sandbox.open_project(project)?;
        }
        let templates = (settings.engine == EngineKind::Warm).then(|| warm::Pool::new(&sandbox, settings.jobs));
        let pairs = pair::Pairs::new(settings);
        Ok(Self { sandbox, templates, pairs, audit: audit::Audit::default(), distrusts_warm: false, host_note })
    }

    /// Has every script run fresh, and give a disagreement as the reason.
    pub fn distrusting_warm(self) -> Self {
        Self { distrusts_warm: true, ..self }
    }

    pub fn python(&self) -> &Arc<Interpreter> {
        self.sandbox.python()
    }

    pub fn limits(&self) -> &Limits {
        self.sandbox.limits()
    }

    pub fn project(&self) -> Option<&Arc<Project>> {
        self.sandbox.project()
    }

    pub fn is_confined(&self) -> bool {
        self.sandbox.is_confined()
    }

    /// Whether scripts run as the user's own code: with the caller's variables, in a view of the project.
    pub fn is_own_code(&self) -> bool {
        self.sandbox.is_own_code()
    }

    /// Runs warm where that is exact, and fresh otherwise.
    pub async fn run(&self, script: &Script, seed: u32) -> Result<Outcome> {
        let Some(templates) = &self.templates else { return self.run_fresh(script, seed).await };
        let (run_fresh, run_warm) = (|| self.run_fresh(script, seed), || self.run_warm(templates, script, seed));
        match run_warm().await {
            Ok(warm) if self.audit.selects(script, Author::Case) => {
                self.audit.check(script, warm, run_fresh, run_warm).await
            }
            Ok(warm) => Ok(warm),
            Err(declined) => Ok(Outcome { declined: Some(declined), ..run_fresh().await? }),
        }
    }

    /// Runs a sample and a fixture that call each other, each in a process of its own.
    pub async fn run_pair(&self, author: Author, sample: &LinkedScript, fixture: &LinkedScript) -> Result<PairOutcome> {
        self.pairs.run((&self.sandbox, &self.audit), self.why_only_fresh(), author, [sample, fixture]).await
    }

    /// The files and folders that the user opened to scripts.
    pub fn also_readable(&self) -> &[std::path::PathBuf] {
        &self.pairs.also_readable
    }

    /// Whether a confined script has been allowed to read a file.
    pub fn may_read(&self, path: &std::path::Path) -> bool {
        self.pairs.may_read(&self.sandbox, path)
    }

    fn why_only_fresh(&self) -> Option<Declined> {
        if self.project().is_some() {
            return Some(Declined::new("any import may lead into the project"));
        }
        (!self.trusts_warm()).then(|| Declined::new("the engines disagreed on a script"))
    }

    /// The warm engine's own outcome, before the audit.
    async fn run_warm(&self, templates: &warm::Pool, script: &Script, seed: u32) -> Result<Outcome, Declined> {
        if let Some(declined) = self.why_only_fresh() {
            return Err(declined);
        }
        let clearance = warm::Clearance::of(script, &self.python().version)?;
        let imports = templates.imports_for(&clearance);
        clearance.conclude(templates.run(&self.sandbox, &clearance.script, seed, &imports).await)
    }

    /// Runs `wrapper`, which instruments `script` and needs `modules`, warm if `script` itself may be.
    /// Nothing proves or audits the outcome, so no verdict may rest on it.
    pub async fn run_instrumented(
        &self,
        script: &Script,
        wrapper: &Script,
        modules: &[&'static str],
    ) -> Option<Outcome> {
        let templates = self
            .templates
            .as_ref()
            .filter(|_| self.trusts_warm() && self.project().is_none() && !self.is_own_code())?;
        let clearance = warm::Clearance::of(script, &self.python().version).ok()?;
        templates.run(&self.sandbox, wrapper, 0, &[modules, &clearance.imports].concat()).await.ok()
    }

    /// Whether the script could see a hash or the order of a set, as far as its source shows.
    pub fn may_show_hashes(&self, script: &Script) -> bool {
        warm::Clearance::of(script, &self.python().version).map_or(true, |clearance| clearance.may_show_hashes)
    }

    /// Runs fresh in another memory layout, counted from 1. `None` if the layout cannot be varied.
    pub async fn run_rearranged(&self, script: &Script, seed: u32, layout: u32) -> Result<Option<Outcome>> {
        match self.can_rearrange().then(|| rearrange::rearranged(script, layout)).flatten() {
            Some(rearranged) => self.run_fresh(&rearranged, seed).await.map(Some),
            None => Ok(None),
        }
    }

    pub async fn run_fresh(&self, script: &Script, seed: u32) -> Result<Outcome> {
        fresh::run(&self.sandbox, script, seed, Role::Script).await
    }

    /// Runs a test runner, in another memory layout if one is given and [`Self::can_rearrange`]. The time limit is
    /// counted anew whenever it prints to stdout.
    pub async fn run_suite(
        &self,
        script: &Script,
        seed: u32,
        layout: Option<u32>,
        listen: Listener<'_>,
    ) -> Result<Outcome> {
        let rearranged = layout.and_then(|layout| rearrange::rearranged(script, layout));
        fresh::run_in_steps(&self.sandbox, rearranged.as_ref().unwrap_or(script), seed, listen).await
    }

    pub fn can_rearrange(&self) -> bool {
        self.python().is_cpython() && self.python().has_ctypes
    }

    /// Runs fresh, and also learns of refused files and of limits that the script only brushed.
    pub async fn run_watched(&self, script: &Script, seed: u32) -> Result<Outcome> {
        let outcome = fresh::run(&self.sandbox, script, seed, Role::Watched).await?;
        processor::excuse(&self.sandbox, script, seed, outcome).await
    }

    /// Runs fresh under seed 0 and the usual time limit, and learns all that is refused. Own code is always watched.
    pub async fn run_noting_refusals(&self, script: &Script) -> Result<Outcome> {
        if self.is_own_code() {
            return self.run_fresh(script, 0).await;
        }
        // A watched run is slower, and is given more time.
        let watched = self.run_watched(script, 0).await?;
        if watched.elapsed < self.limits().timeout {
            return Ok(watched);
        }
        Ok(Outcome { incidents: watched.incidents, ..self.run_fresh(script, 0).await? })
    }

    /// Runs fresh, with failmap's own standard streams relayed to and from the script.
    pub async fn run_interactive(&self, script: &Script, interaction: &Interaction) -> Result<Outcome> {
        interactive::run(&self.sandbox, script, interaction).await
    }

    /// The SHA-256 of a script for which the audit found the warm engine wrong. Every later script
    /// runs fresh, and no earlier warm outcome can be trusted.
    pub fn disagreement(&self) -> Option<&str> {
        self.audit.disagreement()
    }

    fn trusts_warm(&self) -> bool {
        !self.distrusts_warm && self.disagreement().is_none()
    }

    /// How warm scripts are kept apart on this host, found by trying it.
    pub async fn describe_isolation(&self) -> Option<String> {
        Some(match self.templates.as_ref()?.try_rewinding(&self.sandbox).await {
            Ok(()) => "rewinding a worker after each script".to_owned(),
            Err(cause) => format!("with a fork for each script, which is slower than rewinding: {cause:#}"),
        })
    }

    /// What scripts cannot do on this host although they should, and why.
    pub fn host_note(&self) -> Option<String> {
        self.host_note.clone()
    }

    /// Why the warm engine was asked for and is not in use.
    pub fn fallback_note(&self) -> Option<String> {
        let cause = self.templates.as_ref()?.unusable_reason()?;
        Some(format!("Python {} runs on the slower fresh engine: {cause}", self.python().label))
    }
}
