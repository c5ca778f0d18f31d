//! Does the work that all samples of a case share, and checks that the case can judge them.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::candidate;
use super::control::{Control, Variant};
use super::division::{Division, Sharing};
use super::expected::ExpectedChecks;
use super::fixture_script::{FixtureScript, draws};
use super::layout;
use super::marks::Marks;
use super::part::VARIANT;
use super::prepared::{Detail, PreparedCase};
use super::sample_run::SampleRun;
use super::sample_script::SampleScript;
use super::structure::{ParsedScript, Structure};
use crate::case::{Case, Check, Script, Stage};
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

fn unscorable(why: impl Into<String>) -> PrepareError {
    PrepareError::Unscorable(why.into())
}

/// A stage whose fixture is that of the case's first stage.
struct SiblingStage<'a> {
    script: &'a Script,
    structure: &'a Structure<'a>,
    recorded: Option<ExpectedChecks>,
    /// Whether it is the case's own repair.
    is_repair: bool,
}

pub async fn prepare(
    case: &Case,
    engine: Arc<Engine>,
    with_variants: bool,
    detail: Detail,
) -> Result<PreparedCase, PrepareError> {
    require_out_of_reach(case, &engine)?;
    let scripts = case.stages.iter().map(checked_script).collect::<Result<Vec<_>, _>>()?;
    let parsed: Vec<_> = scripts.iter().map(|script| ParsedScript::new(script.source())).collect();
    let structures: Vec<_> = parsed.iter().map(ParsedScript::structure).collect();
    let first = structures.first().ok_or(unscorable("every selected stage is withheld"))?;
    let first = first.as_ref().map_err(unscorable)?;

    let mut siblings = Vec::new();
    for ((stage, script), structure) in case.stages.iter().zip(scripts).zip(&structures) {
        if let Some(structure) = structure.as_ref().ok().filter(|structure| structure.has_checks_of(first)) {
            let recorded = stage.recording.as_ref().and_then(ExpectedChecks::recorded);
            siblings.push(SiblingStage { script, structure, recorded, is_repair: stage.name == FIXED });
        }
    }
    // A stage that crashed recorded no checks, but another may have.
    let reference = siblings.iter().position(|sibling| sibling.recorded.is_some()).unwrap_or(0);
    let expected = ExpectedChecks::merged(siblings.iter_mut().filter_map(|sibling| sibling.recorded.take()));
    let expected = expected.ok_or(unscorable("it has no recorded checks; `failmap record` makes them"))?;

    let stages: Vec<_> = siblings.iter().map(|sibling| sibling.structure).collect();
    let note = require_faithful_split(case, &engine, &siblings[reference], &stages, &expected).await?;
    let full = Division::new(first, &stages, Sharing::Full).map_err(unscorable)?;
    let fixed = fixed_script(case)?;
    let fixed = fixed.as_ref().map(ParsedScript::structure).transpose();
    let fixed = fixed.map_err(|why| unscorable(format!("in its `{FIXED}` stage, {why}")))?;
    // In the control run the checks get the right helpers, if the case has them. The sample never does.
    let right = fixed.as_ref().filter(|fixed| fixed.has_checks_of(first)).unwrap_or(first);
    let apart = |structure| Division::new(structure, &stages, Sharing::ResultsOnly).map_err(unscorable);
    let (first_apart, right_apart) = (apart(first)?, apart(right)?);
    let (sample, marks) = (SampleScript::new(&full), Marks::new(&full));
    let repair = fixed.as_ref().map(|fixed| candidate::from_module(&fixed.implementation_text(&[first]), &sample));
    let variant = |number, expected, marks: &Marks| Variant {
        number,
        expected,
        fixture: FixtureScript::new(&full, number, None),
        watched: (!marks.all.is_empty() || draws(&full)).then(|| FixtureScript::new(&full, number, Some(marks))),
        control: FixtureScript::new(&right_apart, number, Some(marks)),
        own_readings: Default::default(),
    };
    let unsettled = |names: &BTreeSet<&str>| -> BTreeSet<String> {
        names.iter().filter(|_| repair.is_none()).map(|&name| name.to_owned()).collect()
    };
    let mut prepared = PreparedCase {
        variants: vec![variant(None, expected, &marks)],
        control: Control {
            sample: SampleScript::new(&first_apart),
            marks,
            shares_names: full.shared.len() > 1,
            own: repair.clone().unwrap_or_else(|| candidate::original(&sample)),
            has_repair: repair.is_some(),
            unsettled_definitions: unsettled(&full.under_repair),
            unsettled_variable: unsettled(&full.outputs).pop_first(),
        },
        sample,
        originals: [first.implementation_text(&[]), first.source.to_owned()],
        engine: Arc::clone(&engine),
        detail,
        notes: note.into_iter().collect(),
    };
    if let Some(repair) = &repair {
        let judgement = prepared.judge_variant(Author::Case, repair, &prepared.variants[0]).await?;
        if !judgement.passed {
            let cause = judgement.cause();
            return Err(unscorable(format!(
                "its own `{FIXED}` stage would not pass as a sample ({cause}), so no score on it could be trusted"
            )));
        }
    }
    let Some((_, own)) = siblings[reference].structure.variant().filter(|_| with_variants) else { return Ok(prepared) };
    for number in VARIANTS.filter(|&number| number != own) {
        let Some(checks) = checks_of_variant(&engine, &siblings[reference..], number).await? else {
            prepared.notes.push(format!("{VARIANT} = {number} is left out: no stage's own script gives checks for it"));
            continue;
        };
        let variant = variant(Some(number), prepared.variants[0].expected.for_variant(checks), &prepared.control.marks);
        // A script may pass `N` to `solve` and still expect the answer for 1.
        match &repair {
            Some(repair) if !prepared.judge_variant(Author::Case, repair, &variant).await?.passed => {
                prepared.notes.push(format!("{VARIANT} = {number} is left out: the `{FIXED}` stage fails it"));
            }
            _ => prepared.variants.push(variant),
        }
    }
    Ok(prepared)
}

/// The answers are in the case's file, and in the fixture's folder while it runs.
fn require_out_of_reach(case: &Case, engine: &Engine) -> Result<(), PrepareError> {
    match [&*case.origin.path, &std::env::temp_dir()].into_iter().find(|path| engine.may_read(path)) {
        Some(path) => Err(unscorable(format!(
            "a sample could read the answers in {}; keep it apart from --allow-read, --project and the Python's own folders",
            path.display()
        ))),
        None => Ok(()),
    }
}

fn checked_script(stage: &Stage) -> Result<&Script, PrepareError> {
    let corrupt = |_| unscorable(format!("it is corrupt: the source of `{}` does not match its SHA-256", stage.name));
    stage.script.as_ref().map_err(corrupt)
}

/// The script of the `fixed` stage, even if `--stage` has left that out.
fn fixed_script(case: &Case) -> Result<Option<ParsedScript>, PrepareError> {
    let has_repair = case.record.get("implementations").is_some_and(|stages| stages.get(FIXED).is_some());
    let whole = has_repair.then(|| Case::from_record(case.record.clone(), case.origin.clone()).ok()).flatten();
    let stage = whole.iter().flat_map(|case| &case.stages).find(|stage| stage.name == FIXED);
    stage.map(|stage| Ok(ParsedScript::new(checked_script(stage)?.source()))).transpose()
}

/// Runs a stage's own implementation as a sample, so that a fault of the split is never a sample's. Gives a note if
/// the stage does not repeat its recording even in one process.
async fn require_faithful_split(
    case: &Case,
    engine: &Engine,
    stage: &SiblingStage<'_>,
    stages: &[&Structure<'_>],
    recorded: &ExpectedChecks,
) -> Result<Option<String>, PrepareError> {
    let division = Division::new(stage.structure, stages, Sharing::Full).map_err(unscorable)?;
    let (sample, fixture) = (SampleScript::new(&division), FixtureScript::new(&division, None, None));
    let split =
        SampleRun::run(engine, Author::Case, sample.splice(&candidate::original(&sample), None), &fixture).await?;
    if let Some(observed) = &split.fixture {
        reject_contradiction(case, observed)?;
    }
    if split.checks().is_some_and(|checks| recorded.is_repeated_by(checks)) {
        return Ok(None);
    }
    let plain = run_plain(engine, stage.script).await?;
    let is_faithful = match (split.checks(), &plain.result) {
        // A script that varies by itself can only be held to its labels.
        (Some(checks), Some(result)) => {
            has_same_outline(checks, &result.checks)
                || run_plain(engine, stage.script).await?.result != plain.result
                    && checks.iter().map(Check::label).eq(result.checks.iter().map(Check::label))
        }
        (None, None) => split.crash().map(|it| &it.exception) == plain.crash.as_ref().map(|it| &it.exception),
        _ => false,
    };
    if !is_faithful {
        let sign = match split.checks() {
            Some(_) => "other checks pass".to_owned(),
            None => split.judge(&[], 0, None).cause().to_owned(),
        };
        return Err(unscorable(format!(
            "its script behaves differently when the implementation runs in a process of its own ({sign})"
        )));
    }
    let is_repeated = plain.result.is_some_and(|result| recorded.is_repeated_by(&result.checks));
    Ok((!is_repeated)
        .then(|| format!("its own script does not repeat its recording on Python {}", engine.python().label)))
}

/// The checks that an unmodified script gives with another value of `N`. The case's own repair is asked first.
async fn checks_of_variant(
    engine: &Engine,
    stages: &[SiblingStage<'_>],
    number: u32,
) -> anyhow::Result<Option<Vec<Check>>> {
    let (repairs, others): (Vec<_>, Vec<_>) = stages.iter().partition(|stage| stage.is_repair);
    for SiblingStage { structure, .. } in repairs.into_iter().chain(others) {
        let Some((line, _)) = structure.variant() else { continue };
        let source = layout::edit(structure.source, [(line.span(), format!("{VARIANT} = {number}"))]);
        let Observed { result, abort, .. } = run_plain(engine, &Script::authored(&source)).await?;
        if let Some(result) = result.filter(|result| abort.is_none() && !result.checks.is_empty()) {
            return Ok(Some(result.checks));
        }
    }
    Ok(None)
}

async fn run_plain(engine: &Engine, script: &Script) -> anyhow::Result<Observed> {
    Ok(Observed::new(engine, engine.run(script, 0).await?))
}

fn reject_contradiction(case: &Case, now: &Observed) -> Result<(), PrepareError> {
    let contradicts =
        |recording| !judge::Expected::new(recording, judge::Source::new(""), false).contradictions(now).is_empty();
    match case.stages.iter().find(|stage| stage.recording.as_ref().is_some_and(contradicts)) {
        Some(stage) => {
            Err(unscorable(format!("it is corrupt: the stdout and observations of `{}` disagree", stage.name)))
        }
        None => Ok(()),
    }
}

/// Ignores values, because one that holds an address differs between any two runs.
fn has_same_outline(ours: &[Check], theirs: &[Check]) -> bool {
    let outline = |check: &Check| (check.label(), check.passed());
    ours.iter().map(outline).eq(theirs.iter().map(outline))
}
