//! One case, made ready to judge samples. All that is the same for every sample happens here, once.

use std::sync::Arc;

use anyhow::Result;

use super::candidate::Candidate;
use super::expected::{Expected, equals_in_python};
use super::structure::{Structure, VARIANT};
use super::syntax;
use super::template::{Scope, Template};
use super::trial::{Judgement, Trial};
use crate::case::{Case, Check, ResultLine, Script};
use crate::engine::Engine;
use crate::judge::{self, Observed};

/// The values of `N` that a case's script has fixtures for.
const VARIANTS: std::ops::RangeInclusive<u32> = 1..=5;

/// Why a case cannot judge samples. It is no fault of theirs.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unscorable(pub String);

pub struct Task {
    engine: Arc<Engine>,
    template: Template,
    scope: Scope,
    recorded: Expected,
    /// Further values of `N`, with what the unmodified script expects for each.
    variants: Vec<(u32, Expected)>,
    pub notes: Vec<String>,
}

/// A stage whose fixture is that of the case's first stage.
struct Peer<'a> {
    script: &'a Script,
    structure: &'a Structure<'a>,
    recorded: Option<Expected>,
    /// Whether it is the case's own repair, recorded as passing.
    is_repair: bool,
}

impl Task {
    /// Fails with [`Unscorable`] if the fault is the case's.
    pub async fn prepare(case: &Case, engine: Arc<Engine>, with_variants: bool) -> Result<Self> {
        let scripts = checked_scripts(case)?;
        let sources: Vec<_> = scripts.iter().map(|script| syntax::normalize(script.source())).collect();
        let lines: Vec<_> = sources.iter().map(|source| syntax::logical_lines(source)).collect();
        let structures: Vec<_> =
            sources.iter().zip(&lines).map(|(source, lines)| Structure::of(source, lines)).collect();
        let first = structures.first().ok_or(Unscorable("every selected stage is withheld".to_owned()))?;
        let first = first.as_ref().map_err(|why| {
            Unscorable(format!("the implementation in its script cannot be told from the fixture: {why}"))
        })?;

        let mut peers = Vec::new();
        for ((stage, script), structure) in case.stages.iter().zip(scripts).zip(&structures) {
            if let Some(structure) = structure.as_ref().ok().filter(|structure| structure.has_checks_of(first)) {
                let recorded = stage.recording.as_ref().and_then(Expected::recorded);
                let is_repair = stage.name == "fixed" && recorded.as_ref().is_some_and(Expected::all_passed);
                peers.push(Peer { script, structure, recorded, is_repair });
            }
        }
        // A stage that crashed recorded no checks, but another may have.
        let reference = peers.iter().position(|peer| peer.recorded.is_some()).unwrap_or(0);
        let recorded = Expected::agreed(peers.iter_mut().filter_map(|peer| peer.recorded.take()));
        let recorded =
            recorded.ok_or(Unscorable("it has no recorded checks; `failmap record` makes them".to_owned()))?;

        let stages: Vec<_> = peers.iter().map(|peer| peer.structure).collect();
        let template = Template::new(first, &stages);
        let mut task =
            Self { engine, template, scope: Scope::Private, recorded, variants: Vec::new(), notes: Vec::new() };
        let own = (reference > 0).then(|| Template::new(peers[reference].structure, &stages));
        task.run_control(case, peers[reference].script, own).await?;
        if with_variants {
            task.add_variants(&peers[reference..]).await?;
        }
        Ok(task)
    }

    /// The values of `N` that are run besides the recorded one.
    pub fn variants(&self) -> Vec<u32> {
        self.variants.iter().map(|(number, _)| *number).collect()
    }

    pub async fn judge(&self, completion: &str) -> Result<Judgement> {
        let candidate = match Candidate::new(completion, &self.template) {
            Ok(candidate) => candidate,
            Err(why) => return Ok(Judgement::unrun(format!("failed: {why}"))),
        };
        let run = |variant| Trial::run(&self.engine, self.template.splice(&candidate, self.scope, variant));
        let mut judgement = run(None).await?.judge(&self.recorded, None);
        for (number, expected) in &self.variants {
            if judgement.passed {
                judgement = judgement.followed_by(run(Some(*number)).await?.judge(expected, Some(*number)));
            }
        }
        Ok(judgement)
    }

    /// Splices the script's own implementation back in, so that a fault of the splicing is never a sample's.
    async fn run_control(&mut self, case: &Case, script: &Script, own_template: Option<Template>) -> Result<()> {
        let template = own_template.as_ref().unwrap_or(&self.template);
        let original = Candidate::original(template);
        let control = |scope| Trial::run(&self.engine, template.splice(&original, scope, None));
        let private = control(Scope::Private).await?;
        refuse_contradiction(case, &private.observed)?;
        self.notes.extend(tolerance_note(&self.recorded));
        if private.checks().is_some_and(|checks| self.recorded.is_repeated_by(checks)) {
            return Ok(());
        }

        // The script may differ from its recording by itself, by chance or on this Python.
        let plain = self.run_plain(script).await?;
        let is_faithful = |trial: &Trial| match (trial.checks(), &plain.result) {
            (Some(checks), Some(result)) => checks == result.checks,
            (None, None) => ending(&trial.observed) == ending(&plain),
            _ => false,
        };
        if !is_faithful(&private) && self.run_plain(script).await?.result == plain.result {
            if is_faithful(&control(Scope::Shared).await?) {
                self.scope = Scope::Shared;
                self.notes
                    .push("its fixture works only at the top level, so a sample's names can clash with it".to_owned());
            } else if !has_labels_of(&private, &plain) {
                let why = "its script behaves differently once the implementation is taken out and put back";
                return Err(Unscorable(why.to_owned()).into());
            }
        }
        if !plain.result.is_some_and(|result| self.recorded.is_repeated_by(&result.checks)) {
            let python = &self.engine.python().label;
            self.notes.push(format!("its own script does not repeat its recording on Python {python}"));
        }
        Ok(())
    }

    async fn add_variants(&mut self, peers: &[Peer<'_>]) -> Result<()> {
        let Some((_, own)) = peers[0].structure.variant() else { return Ok(()) };
        for number in VARIANTS.filter(|&number| number != own) {
            match self.expected_for(number, peers).await? {
                Ok(expected) => self.variants.push((number, expected)),
                Err(why) => self.notes.push(format!("{VARIANT} = {number} is left out: {why}")),
            }
        }
        Ok(())
    }

    /// What the unmodified script expects with another `N`, or why that cannot judge a sample.
    async fn expected_for(&self, number: u32, peers: &[Peer<'_>]) -> Result<Result<Expected, &'static str>> {
        if let Some(repair) = peers.iter().find(|peer| peer.is_repair) {
            // A script may pass `N` to `solve` and still expect the answer for 1.
            let result = self.run_variant(repair, number).await?.filter(|result| result.passed);
            return Ok(result
                .map(|result| self.recorded.for_variant(result.checks))
                .ok_or("the `fixed` stage fails it"));
        }
        for peer in peers {
            if let Some(result) = self.run_variant(peer, number).await? {
                return Ok(Ok(self.recorded.for_variant(result.checks)));
            }
        }
        Ok(Err("no stage's own script gives checks for it"))
    }

    async fn run_variant(&self, Peer { structure, .. }: &Peer<'_>, number: u32) -> Result<Option<ResultLine>> {
        let Some((line, _)) = structure.variant() else { return Ok(None) };
        let source = syntax::edit(structure.source, [(line.statement.span(), format!("{VARIANT} = {number}\n"))]);
        let Observed { result, abort, .. } = self.run_plain(&Script::authored(&source)).await?;
        Ok(result.filter(|result| abort.is_none() && !result.checks.is_empty()))
    }

    async fn run_plain(&self, script: &Script) -> Result<Observed> {
        Ok(Observed::new(&self.engine, self.engine.run(script, 0).await?))
    }
}

fn checked_scripts(case: &Case) -> Result<Vec<&Script>, Unscorable> {
    let corrupt = |name| Unscorable(format!("it is corrupt: the source of `{name}` does not match its SHA-256"));
    case.stages.iter().map(|stage| stage.script.as_ref().map_err(|_| corrupt(&stage.name))).collect()
}

fn refuse_contradiction(case: &Case, now: &Observed) -> Result<(), Unscorable> {
    let contradicts = |recording| !judge::Expected::new(recording, false).contradictions(now).is_empty();
    match case.stages.iter().find(|stage| stage.recording.as_ref().is_some_and(contradicts)) {
        Some(stage) => {
            Err(Unscorable(format!("it is corrupt: the stdout and observations of `{}` disagree", stage.name)))
        }
        None => Ok(()),
    }
}

fn ending(observed: &Observed) -> (i64, Option<&str>) {
    (observed.outcome.exit_code, observed.crash.as_ref().map(|crash| crash.exception.as_str()))
}

/// Values that hold an address differ between any two layouts of a script, however often each repeats itself.
fn has_labels_of(trial: &Trial, plain: &Observed) -> bool {
    let labels = |checks: &[Check]| Vec::from_iter(checks.iter().map(|check| (check.label(), check.passed())));
    trial.checks().zip(plain.result.as_ref()).is_some_and(|(checks, result)| labels(checks) == labels(&result.checks))
}

fn tolerance_note(recorded: &Expected) -> Option<String> {
    let differs = |check: &Check| check.actual().zip(check.expected()).is_none_or(|(a, b)| !equals_in_python(a, b));
    let label = recorded.checks.iter().find(|check| check.passed() == Some(true) && differs(check))?.label();
    Some(format!("its script passes check \"{label}\" on unequal values, but a sample has to give the expected one"))
}
