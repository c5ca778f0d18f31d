//! Why a stage differs between two interpreters: where they part, what changed there, and evidence of it.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use serde_json::json;

use super::diagnosis::{Diagnosis, Neighbours, leading_words};
use super::grammar;
use super::reproducer::{self, Proposal};
use super::runs::{OwnCode, TraceError, TracedRuns};
use super::trace::{Origin, Programs};
use crate::case::{Recording, Script};
use crate::engine::Engine;
use crate::model::{Change, Crash, Reason, StageResult};
use crate::syntax;
use crate::text::shorten;

/// In characters, of what is quoted from a script.
const MAX_QUOTE_LENGTH: usize = 400;

/// One stage on two neighbouring interpreters.
pub struct Disagreement<'a> {
    pub script: &'a Script,
    pub own: Option<&'a OwnCode<'a>>,
    pub recording: &'a Recording,
    pub good: Option<&'a Engine>,
    pub bad: &'a Engine,
    /// On `bad`.
    pub result: &'a StageResult,
    /// Orders the stages of a run as its reports do.
    pub place: StagePosition,
}

/// A record's index and a stage's index in it.
pub type StagePosition = (u64, usize);

/// Where a reproducer might come from.
enum ReproducerSource {
    Proposals(Vec<Proposal>),
    Origin(Box<Origin>),
}

/// What the stages of one run share while they are explained.
#[derive(Default)]
pub struct Explainer {
    programs: Programs,
    /// For each cause, the earliest stage that has looked for its evidence.
    first_stage_by_cause: Mutex<HashMap<String, StagePosition>>,
}

impl Explainer {
    /// Fills in where the drift comes from.
    pub async fn explain(&self, stage: &Disagreement<'_>, change: &mut Change) -> Result<()> {
        let pythons = stage.pythons();
        let Some((diagnosis, reproducer_source)) = self.diagnose(stage, change).await? else { return Ok(()) };
        let id = diagnosis.id(pythons);
        if self.is_earliest(&id, stage.place) {
            let mut evidence = diagnosis.evidence(pythons);
            if let Some(good) = stage.good {
                let proposals = match reproducer_source {
                    ReproducerSource::Proposals(proposals) => proposals,
                    ReproducerSource::Origin(origin) => self.runs(stage, good).proposals(&origin).await?,
                };
                reproducer::add_first_confirmed(&mut evidence, proposals, [good, stage.bad]).await?;
            }
            change.evidence = Some(evidence);
        }
        (change.cause, change.cause_id) = (Some(diagnosis.title), Some(id));
        Ok(())
    }

    /// A cause's evidence comes from its first stage in input order, whichever worker gets there
    /// first. A later stage looks for it only if it gets here before that one.
    fn is_earliest(&self, cause: &str, place: StagePosition) -> bool {
        let mut first_stage_by_cause = self.first_stage_by_cause.lock().unwrap_or_else(PoisonError::into_inner);
        let earliest = first_stage_by_cause.entry(cause.to_owned()).or_insert(place);
        *earliest = place.min(*earliest);
        *earliest == place
    }

    fn runs<'a>(&'a self, stage: &'a Disagreement, good: &'a Engine) -> TracedRuns<'a> {
        let Disagreement { script, own, recording, bad, result, .. } = stage;
        TracedRuns { programs: &self.programs, script, own: *own, recording, good, bad, drift: &result.differences }
    }

    async fn diagnose(
        &self,
        stage: &Disagreement<'_>,
        change: &mut Change,
    ) -> Result<Option<(Diagnosis, ReproducerSource)>> {
        let crash = stage.result.crash.as_ref().filter(|_| stage.result.reason == Some(Reason::Crash));
        if let Some(crash) = crash
            && let Some((diagnosis, proposals)) = stage.diagnose_without_trace(crash)
        {
            stage.point_at(crash, change);
            return Ok(Some((diagnosis, ReproducerSource::Proposals(proposals))));
        }
        let found = match stage.good {
            Some(good) => match self.runs(stage, good).origin().await {
                Ok(origin) => Ok(origin),
                Err(TraceError::Unexplained(why)) => Err(why),
                Err(TraceError::Failed(error)) => return Err(error),
            },
            None => Err("no Python reproduces it, to compare with".to_owned()),
        };
        let no_reproducer = ReproducerSource::Proposals(Vec::new());
        Ok(match (found, crash) {
            (Ok(origin), _) => {
                point_at_origin(&origin, change);
                let diagnosis = Diagnosis::of_origin(&origin, stage.pythons());
                let raised = [&origin.good, &origin.bad].map(|side| side.raised.as_deref());
                let reproducer_source = match diagnosis.missing_module() {
                    // A script that only asks whether the module is there meets no exception.
                    Some(module) if raised != [None, None] => {
                        ReproducerSource::Proposals(vec![importing(module, raised)])
                    }
                    _ => ReproducerSource::Origin(Box::new(origin)),
                };
                Some((diagnosis, reproducer_source))
            }
            (Err(_), Some(crash)) if grammar::is_syntax_error(crash) => {
                stage.point_at(crash, change);
                let minor = stage.bad.python().version.minor;
                let (diagnosis, proposals) = grammar::diagnose(stage.script.source(), crash, minor);
                Some((diagnosis, ReproducerSource::Proposals(proposals)))
            }
            (Err(_), Some(crash)) => {
                stage.point_at(crash, change);
                let raised = describe(crash);
                let identity = json!([crash.exception, leading_words(&raised, usize::MAX), change.source]).to_string();
                Some((Diagnosis::by_symptom(&raised, identity), no_reproducer))
            }
            (Err(why), None) => {
                change.unexplained = Some(why);
                // Nothing says that it shares its cause with another stage.
                let title = format!("unknown, in {} {}", stage.result.id, stage.result.stage);
                stage
                    .good
                    .map(|_| (Diagnosis::by_symptom(&title, json!([title, stage.place]).to_string()), no_reproducer))
            }
        })
    }
}

impl Disagreement<'_> {
    fn pythons(&self) -> Neighbours<'_> {
        Neighbours { good: self.good.map(|good| &**good.python()), bad: self.bad.python() }
    }

    /// A script that does not compile, or that misses a module, needs no trace.
    fn diagnose_without_trace(&self, crash: &Crash) -> Option<(Diagnosis, Vec<Proposal>)> {
        let (source, minor) = (self.script.source(), self.bad.python().version.minor);
        if grammar::is_syntax_error(crash) && syntax::too_new(source, minor).is_some() {
            return Some(grammar::diagnose(source, crash, minor));
        }
        // The import that failed may be in one of the project's modules, where only a trace finds it.
        if self.bad.project().is_some() && !self.own.is_some_and(|own| own.has_innermost_crash) {
            return None;
        }
        let raised = describe(crash);
        let diagnosis = Diagnosis::of_missing_name(&raised, self.pythons())?;
        let proposal = importing(diagnosis.missing_module()?, [None, Some(&raised)]);
        Some((diagnosis, vec![proposal]))
    }

    fn point_at(&self, crash: &Crash, change: &mut Change) {
        let Some(line) = crash.line else {
            change.unexplained = Some("the crash names no line of the script".to_owned());
            return;
        };
        let text = (line as usize).checked_sub(1).and_then(|index| syntax::lines(self.script.source()).nth(index));
        (change.line, change.source) = (Some(line), text.map(quote));
        change.bad_value = Some(format!("raises {}", describe(crash)));
    }
}

fn point_at_origin(origin: &Origin, change: &mut Change) {
    (change.file, change.line) = (origin.file.as_deref().map(quote), Some(origin.line));
    (change.source, change.expression) = (origin.source.as_deref().map(quote), origin.expression.as_deref().map(quote));
    (change.good_value, change.bad_value) = (Some(origin.good.shown.clone()), Some(origin.bad.shown.clone()));
}

fn importing(module: &str, raised: [Option<&str>; 2]) -> Proposal {
    let name: String = module.chars().filter(|&letter| letter.is_alphanumeric() || "._".contains(letter)).collect();
    Proposal::of_statement(&format!("import {name}"), "imported", raised)
}

fn describe(crash: &Crash) -> String {
    quote(format!("{}: {}", crash.exception, crash.message).trim_end_matches(": "))
}

fn quote(text: &str) -> String {
    shorten(text, MAX_QUOTE_LENGTH).into_owned()
}
