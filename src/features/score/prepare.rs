//! Does the work that all samples of a case share, and checks that the case can judge them.

use std::sync::Arc;

use super::candidate;
use super::expected::ExpectedChecks;
use super::layout;
use super::part::VARIANT;
use super::prepared::{Detail, PreparedCase};
use super::probes::{Probes, Purpose};
use super::referee::Referee;
use super::sample_run::SampleRun;
use super::structure::{ParsedScript, Structure};
use super::template::{Candidate, Scope, SplicedScript};
use crate::case::{Case, Check, ResultLine, Script, Stage};
use crate::engine::{Author, Engine};
use crate::judge::{self, Observed};

/// The values of `N` that a case's script has fixtures for.
const VARIANTS: std::ops::RangeInclusive<u32> = 1..=5;
/// The stage that holds the case's own repair.
pub const FIXED: &str = "fixed";

/// Why a case could not be prepared.
#[derive(Debug)]
pub enum PrepareError {
    /// The case cannot judge samples, for this reason. That is not the samples' fault.
    Unscorable(String),
    Internal(anyhow::Error),
}

impl From<anyhow::Error> for PrepareError {
    fn from(fault: anyhow::Error) -> Self {
        Self::Internal(fault)
    }
}

fn unscorable(why: &str) -> PrepareError {
    PrepareError::Unscorable(why.to_owned())
}

/// A stage whose fixture is that of the case's first stage.
struct SiblingStage<'a> {
    script: &'a Script,
    structure: &'a Structure<'a>,
    recorded: Option<ExpectedChecks>,
    /// Whether it is the case's own repair.
    is_repair: bool,
}

/// A way of splicing that leaves the script's behaviour as it was.
#[derive(Clone, Copy)]
struct SpliceMode {
    purpose: Purpose,
    scope: Scope,
}

impl SpliceMode {
    fn template(self, script: &Structure, stages: &[&Structure]) -> SplicedScript {
        SplicedScript::new(script, stages, &Probes::new(script, stages, self.purpose), self.scope)
    }
}

pub async fn prepare(
    case: &Case,
    engine: Arc<Engine>,
    with_variants: bool,
    detail: Detail,
) -> Result<PreparedCase, PrepareError> {
    let scripts = case.stages.iter().map(checked_script).collect::<Result<Vec<_>, _>>()?;
    let parsed: Vec<_> = scripts.iter().map(|script| ParsedScript::new(script.source())).collect();
    let structures: Vec<_> = parsed.iter().map(ParsedScript::structure).collect();
    let first = structures.first().ok_or(unscorable("every selected stage is withheld"))?;
    let first = first.as_ref().map_err(|why| unscorable(why))?;

    let mut siblings = Vec::new();
    for ((stage, script), structure) in case.stages.iter().zip(scripts).zip(&structures) {
        if let Some(structure) = structure.as_ref().ok().filter(|structure| structure.has_checks_of(first)) {
            let recorded = stage.recording.as_ref().and_then(ExpectedChecks::recorded);
            siblings.push(SiblingStage { script, structure, recorded, is_repair: stage.name == FIXED });
        }
    }
    // A stage that crashed recorded no checks, but another may have.
    let reference = siblings.iter().position(|sibling| sibling.recorded.is_some()).unwrap_or(0);
    let recorded = ExpectedChecks::merged(siblings.iter_mut().filter_map(|sibling| sibling.recorded.take()));
    let mut recorded = recorded.ok_or(unscorable("it has no recorded checks; `failmap record` makes them"))?;

    let stages: Vec<_> = siblings.iter().map(|sibling| sibling.structure).collect();
    let mut splice_check =
        SpliceCheck { engine: &engine, sibling: &siblings[reference], stages: &stages, notes: Vec::new() };
    let (mode, sample_run) = splice_check.find_mode(case, &recorded).await?;
    let notes = splice_check.notes;
    recorded.varying.extend(sample_run.computed());
    let tracing = SpliceMode { purpose: Purpose::Trace, ..mode };
    let mut prepared = PreparedCase {
        template: mode.template(first, &stages),
        is_watched: mode.purpose == Purpose::Watch,
        tracer: (detail == Detail::Transcript).then(|| tracing.template(first, &stages)),
        referee: Referee::new(siblings[reference].structure, &stages, mode.scope),
        originals: [first.implementation_text(&[]), first.source.to_owned()],
        variants: Vec::new(),
        engine: Arc::clone(&engine),
        recorded,
        detail,
        notes,
    };
    let repair = fixed_implementation(case, &prepared.template, first)?;
    if let Some(repair) = &repair {
        let judgement = prepared.judge_variant(Author::Case, repair, &prepared.recorded, None).await?;
        if !judgement.passed {
            let cause = judgement.cause();
            return Err(unscorable(&format!(
                "its own `{FIXED}` stage would not pass as a sample ({cause}), so no score on it could be trusted"
            )));
        }
    }
    if let Some((_, own)) = siblings[reference].structure.variant().filter(|_| with_variants) {
        let has_computed = !sample_run.computed().is_empty();
        for number in VARIANTS.filter(|&number| number != own) {
            let variant = Variant { prepared: &prepared, number, mode, stages: &stages, has_computed };
            match variant.expected(&siblings[reference..], repair.as_ref()).await {
                Ok(expected) => prepared.variants.push((number, expected)),
                Err(PrepareError::Unscorable(why)) => {
                    prepared.notes.push(format!("{VARIANT} = {number} is left out: {why}"))
                }
                Err(internal) => return Err(internal),
            }
        }
    }
    Ok(prepared)
}

fn checked_script(stage: &Stage) -> Result<&Script, PrepareError> {
    let corrupt = |_| unscorable(&format!("it is corrupt: the source of `{}` does not match its SHA-256", stage.name));
    stage.script.as_ref().map_err(corrupt)
}

/// The implementation of the `fixed` stage, even if `--stage` has left that out.
fn fixed_implementation(
    case: &Case,
    template: &SplicedScript,
    broken: &Structure,
) -> Result<Option<Candidate>, PrepareError> {
    let has_repair = case.record.get("implementations").is_some_and(|stages| stages.get(FIXED).is_some());
    let whole = has_repair.then(|| Case::from_record(case.record.clone(), case.origin.clone()).ok()).flatten();
    let Some(stage) = whole.iter().flat_map(|case| &case.stages).find(|stage| stage.name == FIXED) else {
        return Ok(None);
    };
    let script = ParsedScript::new(checked_script(stage)?.source());
    let structure = script.structure().map_err(|why| unscorable(&format!("in its `{FIXED}` stage, {why}")))?;
    Ok(Some(candidate::from_module(&structure.implementation_text(&[broken]), template)))
}

/// Splices a script's own implementation back in, so that a fault of the splicing is never a sample's.
struct SpliceCheck<'a> {
    engine: &'a Engine,
    sibling: &'a SiblingStage<'a>,
    stages: &'a [&'a Structure<'a>],
    notes: Vec<String>,
}

impl SpliceCheck<'_> {
    /// The strictest splicing that works, with its run.
    async fn find_mode(
        &mut self,
        case: &Case,
        recorded: &ExpectedChecks,
    ) -> Result<(SpliceMode, SampleRun), PrepareError> {
        let (mode, private) = self.run(Scope::Private, |checks| recorded.is_repeated_by(checks)).await?;
        reject_contradiction(case, &private.observed)?;
        let mut found = (mode, private);
        if !found.1.checks().is_some_and(|checks| recorded.is_repeated_by(checks)) {
            found = self.find_by_plain_run(recorded).await?;
        }
        if found.0.scope == Scope::Shared {
            self.notes
                .push("its fixture works only at the top level, so a sample's names can clash with it".to_owned());
        }
        if found.0.purpose == Purpose::Plain {
            self.notes
                .push("its actual values can be read only at the end, so a sample could alter them first".to_owned());
        }
        Ok(found)
    }

    /// The script may differ from its recording by itself, by chance or on this Python.
    async fn find_by_plain_run(&mut self, recorded: &ExpectedChecks) -> Result<(SpliceMode, SampleRun), PrepareError> {
        let plain = run_plain(self.engine, self.sibling.script).await?;
        if !plain.result.as_ref().is_some_and(|result| recorded.is_repeated_by(&result.checks)) {
            let python = &self.engine.python().label;
            self.notes.push(format!("its own script does not repeat its recording on Python {python}"));
        }
        let is_faithful = |sample_run: &SampleRun| match (sample_run.checks(), &plain.result) {
            (Some(checks), Some(result)) => checks == result.checks,
            (None, None) => ending(&sample_run.observed) == ending(&plain),
            _ => false,
        };
        let has_labels =
            |checks: &[Check]| plain.result.as_ref().is_some_and(|result| has_same_labels(checks, &result.checks));
        let private = self.run(Scope::Private, has_labels).await?;
        if is_faithful(&private.1) || run_plain(self.engine, self.sibling.script).await?.result != plain.result {
            return Ok(private);
        }
        let shared = self.run(Scope::Shared, has_labels).await?;
        match private.1.checks() {
            _ if is_faithful(&shared.1) => Ok(shared),
            Some(checks) if has_labels(checks) => Ok(private),
            _ => Err(unscorable("its script behaves differently once the implementation is taken out and put back")),
        }
    }

    /// Prints each actual value before it is compared, unless doing so breaks checks that work without it.
    async fn run(&self, scope: Scope, is_sound: impl Fn(&[Check]) -> bool) -> anyhow::Result<(SpliceMode, SampleRun)> {
        let [watched, plain] = [Purpose::Watch, Purpose::Plain].map(|purpose| SpliceMode { purpose, scope });
        let sample_run = run_original(self.engine, self.sibling.structure, self.stages, watched, None).await?;
        if sample_run.is_watched() && sample_run.checks().is_some_and(&is_sound) {
            return Ok((watched, sample_run));
        }
        let unwatched = run_original(self.engine, self.sibling.structure, self.stages, plain, None).await?;
        // An implementation that crashes shows nothing either way, and samples should be watched.
        let is_better = unwatched.checks().is_some_and(|checks| !sample_run.is_watched() || is_sound(checks))
            || !Probes::new(self.sibling.structure, self.stages, Purpose::Watch).is_watching;
        Ok(if is_better { (plain, unwatched) } else { (watched, sample_run) })
    }
}

/// Another value of `N`.
struct Variant<'a> {
    prepared: &'a PreparedCase,
    number: u32,
    mode: SpliceMode,
    stages: &'a [&'a Structure<'a>],
    has_computed: bool,
}

impl Variant<'_> {
    /// What the unmodified script expects, or why that cannot judge a sample.
    async fn expected(
        &self,
        siblings: &[SiblingStage<'_>],
        repair: Option<&Candidate>,
    ) -> Result<ExpectedChecks, PrepareError> {
        let engine = &self.prepared.engine;
        for sibling in siblings
            .iter()
            .filter(|sibling| sibling.is_repair)
            .chain(siblings.iter().filter(|sibling| !sibling.is_repair))
        {
            let Some(result) = self.run(sibling.structure).await? else { continue };
            let mut expected = self.prepared.recorded.for_variant(result.checks);
            if self.has_computed {
                let sample_run =
                    run_original(engine, sibling.structure, self.stages, self.mode, Some(self.number)).await?;
                expected.varying.extend(sample_run.computed());
            }
            // A script may pass `N` to `solve` and still expect the answer for 1.
            if let Some(repair) = repair
                && !self.prepared.judge_variant(Author::Case, repair, &expected, Some(self.number)).await?.passed
            {
                return Err(unscorable("the `fixed` stage fails it"));
            }
            return Ok(expected);
        }
        Err(unscorable("no stage's own script gives checks for it"))
    }

    async fn run(&self, script: &Structure<'_>) -> anyhow::Result<Option<ResultLine>> {
        let Some((line, _)) = script.variant() else { return Ok(None) };
        let source = layout::edit(script.source, [(line.span(), format!("{VARIANT} = {}", self.number))]);
        let Observed { result, abort, .. } = run_plain(&self.prepared.engine, &Script::authored(&source)).await?;
        Ok(result.filter(|result| abort.is_none() && !result.checks.is_empty()))
    }
}

async fn run_original(
    engine: &Engine,
    script: &Structure<'_>,
    stages: &[&Structure<'_>],
    mode: SpliceMode,
    variant: Option<u32>,
) -> anyhow::Result<SampleRun> {
    let template = mode.template(script, stages);
    SampleRun::run(engine, Author::Case, template.splice(&candidate::original(&template), variant)).await
}

async fn run_plain(engine: &Engine, script: &Script) -> anyhow::Result<Observed> {
    Ok(Observed::new(engine, engine.run(script, 0).await?))
}

fn reject_contradiction(case: &Case, now: &Observed) -> Result<(), PrepareError> {
    let contradicts =
        |recording| !judge::Expected::new(recording, judge::Source::new(""), false).contradictions(now).is_empty();
    match case.stages.iter().find(|stage| stage.recording.as_ref().is_some_and(contradicts)) {
        Some(stage) => {
            Err(unscorable(&format!("it is corrupt: the stdout and observations of `{}` disagree", stage.name)))
        }
        None => Ok(()),
    }
}

fn ending(observed: &Observed) -> (i64, Option<&str>) {
    (observed.outcome.exit_code, observed.crash.as_ref().map(|crash| crash.exception.as_str()))
}

/// Ignores values, because one that holds an address differs between the spliced and the plain script.
fn has_same_labels(ours: &[Check], theirs: &[Check]) -> bool {
    let outline = |check: &Check| (check.label(), check.passed());
    ours.iter().map(outline).eq(theirs.iter().map(outline))
}
