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
use crate::model::{Change, Crash, Difference};
use crate::syntax;
use crate::text::shorten;

/// In characters, of what is quoted from a script.
const MAX_QUOTE_LENGTH: usize = 400;

/// What is known of a stage or a test on two neighbouring interpreters before it is traced.
pub struct Symptom<'a> {
    /// The text that the line of `crash` is in.
    pub script: &'a Script,
    pub good: Option<&'a Engine>,
    pub bad: &'a Engine,
    /// On `bad`.
    pub crash: Option<Crash>,
    /// The stage or the test, for a title.
    pub name: String,
    /// Orders the stages of a run as its reports do.
    pub place: StagePosition,
}

/// One stage on two neighbouring interpreters.
pub struct Disagreement<'a> {
    pub symptom: Symptom<'a>,
    pub own: Option<&'a OwnCode<'a>>,
    pub recording: &'a Recording,
    /// How the run on the bad interpreter differs from the recording.
    pub differences: &'a [Difference],
}

/// A record's index and a stage's index in it.
pub type StagePosition = (u64, usize);

/// A cause, and where its reproducer might come from.
pub struct Diagnosed {
    pub diagnosis: Diagnosis,
    /// Those that need no further run.
    pub proposals: Vec<Proposal>,
    /// Where to slice others from.
    pub origin: Option<Origin>,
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
        let symptom = &stage.symptom;
        let Some(Diagnosed { diagnosis, mut proposals, origin }) = self.diagnose(stage, change).await? else {
            return Ok(());
        };
        if self.is_earliest(&diagnosis.id(symptom.pythons()), symptom.place) {
            let mut evidence = diagnosis.evidence(symptom.pythons());
            if let Some(good) = symptom.good {
                if let Some(origin) = origin {
                    proposals.splice(..0, self.runs(stage, good).proposals(&origin).await?);
                }
                reproducer::add_first_confirmed(&mut evidence, proposals, [good, symptom.bad]).await?;
            }
            change.evidence = Some(evidence);
        }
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
        let Disagreement { symptom: Symptom { script, bad, .. }, own, recording, differences } = stage;
        TracedRuns { programs: &self.programs, script, own: *own, recording, good, bad, drift: differences }
    }

    async fn diagnose(&self, stage: &Disagreement<'_>, change: &mut Change) -> Result<Option<Diagnosed>> {
        let symptom = &stage.symptom;
        // The import that failed may be in one of the project's modules, where only a trace finds it.
        let has_innermost_crash =
            symptom.bad.project().is_none() || stage.own.is_some_and(|own| own.has_innermost_crash);
        if let Some(diagnosed) = symptom.diagnose_without_trace(has_innermost_crash, change) {
            return Ok(Some(diagnosed));
        }
        let found = match symptom.good {
            Some(good) => match self.runs(stage, good).origin().await {
                Ok(origin) => Ok(origin),
                Err(TraceError::Unexplained(why)) => Err(why),
                Err(TraceError::Failed(error)) => return Err(error),
            },
            None => Err("no Python reproduces it, to compare with".to_owned()),
        };
        Ok(symptom.diagnose(found, change))
    }
}

impl Symptom<'_> {
    pub fn pythons(&self) -> Neighbours<'_> {
        Neighbours { good: self.good.map(|good| &**good.python()), bad: self.bad.python() }
    }

    /// Code that does not compile, or that misses a module, needs no trace. `has_innermost_crash` says whether
    /// the crash's line is known to be the one that failed.
    pub fn diagnose_without_trace(&self, has_innermost_crash: bool, change: &mut Change) -> Option<Diagnosed> {
        let crash = self.crash.as_ref()?;
        let (source, minor) = (self.script.source(), self.bad.python().version.minor);
        let (diagnosis, proposals) = if grammar::is_syntax_error(crash) && syntax::too_new(source, minor).is_some() {
            grammar::diagnose(source, crash, minor)
        } else {
            let raised = describe(crash);
            let diagnosis = Diagnosis::of_missing_name(&raised, self.pythons()).filter(|_| has_innermost_crash)?;
            let proposal = importing(diagnosis.missing_module()?, [None, Some(&raised)]);
            (diagnosis, vec![proposal])
        };
        self.point_at(crash, change);
        Some(self.conclude(diagnosis, proposals, None, change))
    }

    /// `found` is what tracing came to: the origin, or why it is unknown.
    pub fn diagnose(&self, found: Result<Origin, String>, change: &mut Change) -> Option<Diagnosed> {
        let (diagnosis, proposals, origin) = match (found, &self.crash) {
            (Ok(origin), _) => {
                point_at_origin(&origin, change);
                let diagnosis = Diagnosis::of_origin(&origin, self.pythons());
                let raised = [&origin.good, &origin.bad].map(|side| side.raised.as_deref());
                // A script that only asks whether the module is there meets no exception.
                let import = diagnosis.missing_module().filter(|_| raised != [None, None]);
                match import.map(|module| importing(module, raised)) {
                    Some(proposal) => (diagnosis, vec![proposal], None),
                    None => {
                        let proposals = diagnosis.lookup().into_iter().collect();
                        (diagnosis, proposals, Some(origin))
                    }
                }
            }
            (Err(_), Some(crash)) if grammar::is_syntax_error(crash) => {
                self.point_at(crash, change);
                let (diagnosis, proposals) =
                    grammar::diagnose(self.script.source(), crash, self.bad.python().version.minor);
                (diagnosis, proposals, None)
            }
            (Err(_), Some(crash)) => {
                self.point_at(crash, change);
                let raised = describe(crash);
                let identity = json!([crash.exception, leading_words(&raised, usize::MAX), change.source]).to_string();
                let diagnosis = Diagnosis::of_missing_attribute(&raised, self.pythons())
                    .unwrap_or_else(|| Diagnosis::by_symptom(&raised, identity));
                let proposals = diagnosis.lookup().into_iter().collect();
                (diagnosis, proposals, None)
            }
            (Err(why), None) => {
                change.unexplained = Some(why);
                self.good?;
                // Nothing says that it shares its cause with another stage.
                let title = format!("unknown, in {}", self.name);
                (Diagnosis::by_symptom(&title, json!([title, self.place]).to_string()), Vec::new(), None)
            }
        };
        Some(self.conclude(diagnosis, proposals, origin, change))
    }

    fn conclude(
        &self,
        diagnosis: Diagnosis,
        proposals: Vec<Proposal>,
        origin: Option<Origin>,
        change: &mut Change,
    ) -> Diagnosed {
        (change.cause, change.cause_id) = (Some(diagnosis.title.clone()), Some(diagnosis.id(self.pythons())));
        change.proved = diagnosis.is_proved;
        Diagnosed { diagnosis, proposals, origin }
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
