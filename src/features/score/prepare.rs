//! Does once for a case all that is the same for every sample, and proves that the case can judge them.

use std::sync::Arc;

use super::candidate;
use super::layout;
use super::part::VARIANT;
use super::probes::{Probes, Purpose};
use super::referee::Referee;
use super::rubric::Rubric;
use super::structure::{ParsedScript, Structure};
use super::task::{Detail, Task};
use super::template::{Candidate, Scope, SplicedScript};
use super::trial::SampleRun;
use crate::case::{Case, Check, ResultLine, Script, Stage};
use crate::engine::{Author, Engine};
use crate::judge::{self, Observed};

/// The values of `N` that a case's script has fixtures for.
const VARIANTS: std::ops::RangeInclusive<u32> = 1..=5;
/// The stage that holds the case's own repair.
pub const FIXED: &str = "fixed";

/// Why there is no task.
#[derive(Debug)]
pub enum NoTask {
    /// The case cannot judge samples, for this reason. It is no fault of theirs.
    Unscorable(String),
    Fault(anyhow::Error),
}

impl From<anyhow::Error> for NoTask {
    fn from(fault: anyhow::Error) -> Self {
        Self::Fault(fault)
    }
}

fn unscorable(why: &str) -> NoTask {
    NoTask::Unscorable(why.to_owned())
}

/// A stage whose fixture is that of the case's first stage.
struct Peer<'a> {
    script: &'a Script,
    structure: &'a Structure<'a>,
    recorded: Option<Rubric>,
    /// Whether it is the case's own repair.
    is_repair: bool,
}

/// A way of splicing that leaves the script's behaviour as it was.
#[derive(Clone, Copy)]
struct Splicing {
    purpose: Purpose,
    scope: Scope,
}

impl Splicing {
    fn template(self, script: &Structure, stages: &[&Structure]) -> SplicedScript {
        SplicedScript::new(script, stages, &Probes::new(script, stages, self.purpose), self.scope)
    }
}

pub async fn prepare(case: &Case, engine: Arc<Engine>, with_variants: bool, detail: Detail) -> Result<Task, NoTask> {
    let scripts = case.stages.iter().map(checked_script).collect::<Result<Vec<_>, _>>()?;
    let parsed: Vec<_> = scripts.iter().map(|script| ParsedScript::new(script.source())).collect();
    let structures: Vec<_> = parsed.iter().map(ParsedScript::structure).collect();
    let first = structures.first().ok_or(unscorable("every selected stage is withheld"))?;
    let first = first.as_ref().map_err(|why| unscorable(why))?;

    let mut peers = Vec::new();
    for ((stage, script), structure) in case.stages.iter().zip(scripts).zip(&structures) {
        if let Some(structure) = structure.as_ref().ok().filter(|structure| structure.has_checks_of(first)) {
            let recorded = stage.recording.as_ref().and_then(Rubric::recorded);
            peers.push(Peer { script, structure, recorded, is_repair: stage.name == FIXED });
        }
    }
    // A stage that crashed recorded no checks, but another may have.
    let reference = peers.iter().position(|peer| peer.recorded.is_some()).unwrap_or(0);
    let recorded = Rubric::agreed(peers.iter_mut().filter_map(|peer| peer.recorded.take()));
    let mut recorded = recorded.ok_or(unscorable("it has no recorded checks; `failmap record` makes them"))?;

    let stages: Vec<_> = peers.iter().map(|peer| peer.structure).collect();
    let mut control = Control { engine: &engine, peer: &peers[reference], stages: &stages, notes: Vec::new() };
    let (splicing, trial) = control.find_splicing(case, &recorded).await?;
    let notes = control.notes;
    recorded.varying.extend(trial.computed());
    let tracing = Splicing { purpose: Purpose::Trace, ..splicing };
    let mut task = Task {
        template: splicing.template(first, &stages),
        is_watched: splicing.purpose == Purpose::Watch,
        tracer: (detail == Detail::Transcript).then(|| tracing.template(first, &stages)),
        referee: Referee::new(peers[reference].structure, &stages, splicing.scope),
        originals: [first.implementation_text(&[]), first.source.to_owned()],
        variants: Vec::new(),
        engine: Arc::clone(&engine),
        recorded,
        detail,
        notes,
    };
    let repair = own_repair(case, &task.template, first)?;
    if let Some(repair) = &repair {
        let judgement = task.try_on(Author::Case, repair, &task.recorded, None).await?;
        if !judgement.passed {
            let cause = judgement.cause();
            return Err(unscorable(&format!(
                "its own `{FIXED}` stage would not pass as a sample ({cause}), so no score on it could be trusted"
            )));
        }
    }
    if let Some((_, own)) = peers[reference].structure.variant().filter(|_| with_variants) {
        let has_computed = !trial.computed().is_empty();
        for number in VARIANTS.filter(|&number| number != own) {
            let variant = Variant { task: &task, number, splicing, stages: &stages, has_computed };
            match variant.expected(&peers[reference..], repair.as_ref()).await? {
                Ok(expected) => task.variants.push((number, expected)),
                Err(why) => task.notes.push(format!("{VARIANT} = {number} is left out: {why}")),
            }
        }
    }
    Ok(task)
}

fn checked_script(stage: &Stage) -> Result<&Script, NoTask> {
    let corrupt = |_| unscorable(&format!("it is corrupt: the source of `{}` does not match its SHA-256", stage.name));
    stage.script.as_ref().map_err(corrupt)
}

/// The implementation of the `fixed` stage, even if `--stage` has left that out.
fn own_repair(case: &Case, template: &SplicedScript, broken: &Structure) -> Result<Option<Candidate>, NoTask> {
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
struct Control<'a> {
    engine: &'a Engine,
    peer: &'a Peer<'a>,
    stages: &'a [&'a Structure<'a>],
    notes: Vec<String>,
}

impl Control<'_> {
    /// The strictest splicing that works, with its run.
    async fn find_splicing(&mut self, case: &Case, recorded: &Rubric) -> Result<(Splicing, SampleRun), NoTask> {
        let (splicing, private) = self.run(Scope::Private, |checks| recorded.is_repeated_by(checks)).await?;
        refuse_contradiction(case, &private.observed)?;
        let mut found = (splicing, private);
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
    async fn find_by_plain_run(&mut self, recorded: &Rubric) -> Result<(Splicing, SampleRun), NoTask> {
        let plain = run_plain(self.engine, self.peer.script).await?;
        if !plain.result.as_ref().is_some_and(|result| recorded.is_repeated_by(&result.checks)) {
            let python = &self.engine.python().label;
            self.notes.push(format!("its own script does not repeat its recording on Python {python}"));
        }
        let is_faithful = |trial: &SampleRun| match (trial.checks(), &plain.result) {
            (Some(checks), Some(result)) => checks == result.checks,
            (None, None) => ending(&trial.observed) == ending(&plain),
            _ => false,
        };
        let has_labels =
            |checks: &[Check]| plain.result.as_ref().is_some_and(|result| has_same_labels(checks, &result.checks));
        let private = self.run(Scope::Private, has_labels).await?;
        if is_faithful(&private.1) || run_plain(self.engine, self.peer.script).await?.result != plain.result {
            return Ok(private);
        }
        let shared = self.run(Scope::Shared, has_labels).await?;
        match private.1.checks() {
            _ if is_faithful(&shared.1) => Ok(shared),
            Some(checks) if has_labels(checks) => Ok(private),
            _ => Err(unscorable("its script behaves differently once the implementation is taken out and put back")),
        }
    }

    /// Watches the actual values, unless that spoils checks which are otherwise sound.
    async fn run(&self, scope: Scope, is_sound: impl Fn(&[Check]) -> bool) -> anyhow::Result<(Splicing, SampleRun)> {
        let [watched, plain] = [Purpose::Watch, Purpose::Plain].map(|purpose| Splicing { purpose, scope });
        let trial = run_own(self.engine, self.peer.structure, self.stages, watched, None).await?;
        if trial.is_watched() && trial.checks().is_some_and(&is_sound) {
            return Ok((watched, trial));
        }
        let unwatched = run_own(self.engine, self.peer.structure, self.stages, plain, None).await?;
        // An implementation that crashes shows nothing either way, and samples should be watched.
        let is_better = unwatched.checks().is_some_and(|checks| !trial.is_watched() || is_sound(checks))
            || !Probes::new(self.peer.structure, self.stages, Purpose::Watch).is_watching;
        Ok(if is_better { (plain, unwatched) } else { (watched, trial) })
    }
}

/// Another value of `N`.
struct Variant<'a> {
    task: &'a Task,
    number: u32,
    splicing: Splicing,
    stages: &'a [&'a Structure<'a>],
    has_computed: bool,
}

impl Variant<'_> {
    /// What the unmodified script expects, or why that cannot judge a sample.
    async fn expected(
        &self,
        peers: &[Peer<'_>],
        repair: Option<&Candidate>,
    ) -> anyhow::Result<Result<Rubric, &'static str>> {
        let engine = &self.task.engine;
        for peer in peers.iter().filter(|peer| peer.is_repair).chain(peers.iter().filter(|peer| !peer.is_repair)) {
            let Some(result) = self.run(peer.structure).await? else { continue };
            let mut expected = self.task.recorded.for_variant(result.checks);
            if self.has_computed {
                let trial = run_own(engine, peer.structure, self.stages, self.splicing, Some(self.number)).await?;
                expected.varying.extend(trial.computed());
            }
            // A script may pass `N` to `solve` and still expect the answer for 1.
            if let Some(repair) = repair
                && !self.task.try_on(Author::Case, repair, &expected, Some(self.number)).await?.passed
            {
                return Ok(Err("the `fixed` stage fails it"));
            }
            return Ok(Ok(expected));
        }
        Ok(Err("no stage's own script gives checks for it"))
    }

    async fn run(&self, script: &Structure<'_>) -> anyhow::Result<Option<ResultLine>> {
        let Some((line, _)) = script.variant() else { return Ok(None) };
        let source = layout::edit(script.source, [(line.span(), format!("{VARIANT} = {}", self.number))]);
        let Observed { result, abort, .. } = run_plain(&self.task.engine, &Script::authored(&source)).await?;
        Ok(result.filter(|result| abort.is_none() && !result.checks.is_empty()))
    }
}

async fn run_own(
    engine: &Engine,
    script: &Structure<'_>,
    stages: &[&Structure<'_>],
    splicing: Splicing,
    variant: Option<u32>,
) -> anyhow::Result<SampleRun> {
    let template = splicing.template(script, stages);
    SampleRun::run(engine, Author::Case, template.splice(&candidate::original(&template), variant)).await
}

async fn run_plain(engine: &Engine, script: &Script) -> anyhow::Result<Observed> {
    Ok(Observed::new(engine, engine.run(script, 0).await?))
}

fn refuse_contradiction(case: &Case, now: &Observed) -> Result<(), NoTask> {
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

/// Values that hold an address differ between any two layouts of a script, however often each repeats itself.
fn has_same_labels(ours: &[Check], theirs: &[Check]) -> bool {
    let outline = |check: &Check| (check.label(), check.passed());
    ours.iter().map(outline).eq(theirs.iter().map(outline))
}
