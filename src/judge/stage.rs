//! From a stage and an engine to a verdict.

use anyhow::Result;

use super::Observed;
use super::compare::Expected;
use super::confirm::Flakiness;
use super::emptiness::Unchecked;
use super::stderr::Source;
use super::trial::{Run, Trial};
use super::variation::Variation;
use crate::case::{Case, Script, Stage, Value};
use crate::engine::Engine;
use crate::model::{CheckSummary, Crash, Difference, Reason, StageResult, Unit, Verdict};
use crate::settings::Settings;
use crate::text::{abridge, shorten, without_addresses};

const MAX_MESSAGE: usize = 2000;

/// Leaves `record_index` and `context` to the caller. A `launcher` is run in place of the stage's script.
pub async fn judge_stage(
    engine: &Engine,
    settings: &Settings,
    case: &Case,
    stage: &Stage,
    launcher: Option<&Script>,
) -> Result<StageResult> {
    let mut result = unjudged(engine, case, stage);
    let (script, recording) = match (&stage.script, &stage.recording) {
        (Ok(script), Some(recording)) => (script, recording),
        (Ok(_), None) => return Ok(result),
        (Err(mismatch), _) => {
            let (stated, computed) = (Value::text(mismatch.stated.as_str()), Value::text(mismatch.computed.as_str()));
            result.differences = vec![Difference::new(None, "sha256", Some(&stated), Some(&computed))];
            result.conclude(
                Verdict::Corrupt,
                Reason::Digest,
                "the source does not match its SHA-256, so it was not run",
            );
            return Ok(result);
        }
    };
    let expected = Expected::new(recording, Source::on(engine, script.source()), settings.strict);
    if let Some(limit) = expected.unread {
        let message = format!("the recorded result line cannot be compared, so it was not run: {limit}");
        result.conclude(Verdict::Aborted, Reason::OutputLimit, &message);
        return Ok(result);
    }
    let trial = Trial::new(engine, launcher.unwrap_or(script), &expected);
    let first = trial.first_run().await?;

    result.differences = expected.contradictions(&first.observed);
    if !result.differences.is_empty() {
        result.describe_run(&first.observed, settings);
        result.conclude(Verdict::Corrupt, Reason::Contradiction, "the recording's stdout and observations disagree");
        return Ok(result);
    }

    let (run, variation) = trial.confirm(first, settings.repeat).await?;
    result.describe_run(&run.observed, settings);
    if let Some(abort) = &run.observed.abort {
        result.crash = run.observed.crash.clone().map(abridged);
        result.conclude(Verdict::Aborted, abort.reason, &abort.message);
        if !abort.certain {
            result.notes = run.observed.incident_notes(engine);
        }
        return Ok(result);
    }
    result.notes = expected.notes(&run.observed, &run.differences);
    if expected.is_own_script() && engine.is_confined() && !run.observed.outcome.incidents.supervised {
        result.notes.push("this host hides what the sandbox refuses; `failmap doctor` says why".to_owned());
    }
    result.warnings = expected.new_warnings(&run.observed);
    if !run.reproduces() || variation.is_some() {
        let clock = trial.chance().clock.as_ref();
        result.notes.extend(clock.map(|place| format!("it reads the clock ({place}), which may be why it differs")));
    }
    let refusal = run.observed.last_refusal().filter(|_| !run.reproduces());
    let knows_seed =
        expected.is_own_script() || case.record.get("provenance").is_some_and(|it| it.get("recorded_by").is_some());
    match variation {
        Some(variation) => result.conclude_flaky(variation, expected.crash(&run.observed), knows_seed),
        None if run.reproduces() => (result.verdict, result.message) = (Verdict::Reproduced, None),
        None => result.conclude_drifted(expected.crash(&run.observed), &run),
    }
    if let Some(refusal) = refusal {
        // What it did next is not what it would do without the sandbox, so the differences prove nothing.
        result.conclude(
            Verdict::Aborted,
            Reason::Sandbox,
            &format!("it differs after the sandbox refused to {refusal}"),
        );
    }
    if expected.is_own_script()
        && result.verdict == Verdict::Reproduced
        && let Some(why) = Unchecked::of(&run.observed, script.source())
    {
        why.conclude(&mut result);
    }
    Ok(result)
}

/// The result of a stage that has no recording, and what any other result starts from.
pub fn unjudged(engine: &Engine, case: &Case, stage: &Stage) -> StageResult {
    let field = |name| case.field(name).map(str::to_owned);
    StageResult {
        id: case.id.clone(),
        stage: stage.name.clone(),
        unit: Unit::Stage,
        file: case.origin.file.to_string(),
        line: case.origin.line,
        record_index: 0,
        title: field("title"),
        category: field("category"),
        sha256: stage.script.as_ref().map_or_else(|mismatch| mismatch.stated.to_lowercase(), |script| script.sha256()),
        withheld: if case.stages.first().is_some_and(|first| first.name == stage.name) {
            case.withheld.clone()
        } else {
            Vec::new()
        },
        interpreter: engine.python().label.clone(),
        recorded_python: case.recorded_python().map(str::to_owned),
        reference: None,
        engine: None,
        engine_reason: None,
        verdict: Verdict::Unrecorded,
        reason: None,
        message: Some("there is no recording to compare with; `failmap record` makes one".to_owned()),
        differences: Vec::new(),
        varying: Vec::new(),
        patterns: Vec::new(),
        crashes: Vec::new(),
        crash: None,
        warnings: Vec::new(),
        notes: Vec::new(),
        accepted: false,
        baseline_note: None,
        values_sha256: None,
        resumed: false,
        exit_code: None,
        checks_run: 0,
        checks_failed: 0,
        checks: Vec::new(),
        tests: None,
        elapsed_ms: 0.0,
        recorded_elapsed_ms: stage.recording.as_ref().and_then(|recording| recording.elapsed_ms),
        context: None,
    }
}

/// What is cut from the first line moves to the details, so that a baseline sees all of a message.
fn abridged(crash: Crash) -> Crash {
    let overflow = crash.message.char_indices().nth(MAX_MESSAGE).map(|(at, _)| &crash.message[at..]);
    let details: Vec<&str> = overflow.into_iter().chain(crash.details.as_deref().unwrap_or_default().lines()).collect();
    let details = Some(abridge(&without_addresses(details.join("\n").trim_end()), MAX_MESSAGE));
    Crash { message: shorten(&crash.message, MAX_MESSAGE).into_owned(), details, ..crash }
}

impl StageResult {
    fn describe_run(&mut self, observed: &Observed, settings: &Settings) {
        let checks = observed.result.as_ref().map_or(&[][..], |result| &result.checks);
        self.engine = Some(observed.outcome.engine.name().to_owned());
        self.engine_reason = observed.outcome.declined.as_ref().map(ToString::to_string);
        self.exit_code = observed.outcome.limit.is_none().then_some(observed.outcome.exit_code);
        self.elapsed_ms = observed.outcome.elapsed.as_micros() as f64 / 1000.0;
        self.checks_run = checks.len();
        self.checks_failed = checks.iter().filter(|check| check.passed() == Some(false)).count();
        self.checks = checks.iter().filter(|_| settings.list_checks).map(CheckSummary::of).collect();
    }

    fn conclude(&mut self, verdict: Verdict, reason: Reason, message: &str) {
        (self.verdict, self.reason) = (verdict, Some(reason));
        self.message = Some(shorten(message, MAX_MESSAGE).into_owned());
    }

    fn conclude_flaky(&mut self, variation: Variation, crash: Option<Crash>, knows_seed: bool) {
        let message = match variation.reason {
            Flakiness::HashOrder if knows_seed => "its outcome depends on the hash seed, as the order of a set does",
            Flakiness::HashOrder => "its outcome depends on the hash seed, and the recording's seed is unknown",
            Flakiness::MemoryLayout => {
                "its outcome depends on addresses in memory, or on when the garbage collector runs"
            }
            Flakiness::Unstable => "its outcome changes from run to run, even with the same hash seed",
        };
        self.conclude(Verdict::Flaky, variation.reason.into(), message);
        let always_crashes = Reason::of_drift(&variation.steady, crash.is_some()) == Reason::Crash;
        self.crash = crash.filter(|_| always_crashes).map(abridged);
        (self.varying, self.patterns) = (variation.varying, variation.patterns);
        (self.differences, self.crashes) = (variation.steady, variation.crashes);
    }

    fn conclude_drifted(&mut self, crash: Option<Crash>, run: &Run) {
        let reason = Reason::of_drift(&run.differences, run.observed.crash.is_some());
        self.crash = crash.filter(|_| reason == Reason::Crash).map(abridged);
        let crashed = self.crash.as_ref().map(|Crash { exception, message, line, within, .. }| {
            let (who, colon) = (within.as_deref().unwrap_or("it"), if message.is_empty() { "" } else { ": " });
            let place = line.map(|line| format!(" at line {line}")).unwrap_or_default();
            format!("{who} crashed{place} with {exception}{colon}{message}")
        });
        let lost_result = run.observed.result.is_none() && reason == Reason::Observations;
        self.message = crashed.or_else(|| lost_result.then(|| "it printed no result line".to_owned()));
        (self.verdict, self.reason, self.differences) = (Verdict::Drifted, Some(reason), run.differences.clone());
    }
}
