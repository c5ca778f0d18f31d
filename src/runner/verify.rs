//! Judges every selected stage on each of its engines.

use std::sync::Arc;

use anyhow::{Context as _, Result};
use sha2::{Digest, Sha256};

use super::{Engines, Journal, Read, Source, Tally, ordered, rerun};
use crate::case::{Case, Recording, Stage};
use crate::engine::Engine;
use crate::input::Problem;
use crate::judge::{Context, StageResult, Verdict, judge_stage};
use crate::settings::Settings;

#[derive(Debug, thiserror::Error)]
#[error("the warm and fresh engines disagree on the script with SHA-256 {0}")]
pub struct EnginesDisagree(String);

/// How a run judges.
pub struct Plan {
    pub engines: Engines,
    pub settings: Settings,
    pub journal: Option<Arc<dyn Journal>>,
}

/// One stage on all of its engines. `engines` and `results` correspond, in release order.
pub struct Judged {
    pub case: Arc<Case>,
    stage: usize,
    pub engines: Vec<Arc<Engine>>,
    pub results: Vec<StageResult>,
}

impl Judged {
    pub fn stage(&self) -> &Stage {
        &self.case.stages[self.stage]
    }
}

/// What a run emits, in input order.
pub enum Event<Extra> {
    /// Precedes the stages of a selected case.
    Case {
        withheld: u64,
        has_case_digest: bool,
    },
    Stage {
        engines: Vec<Arc<Engine>>,
        results: Vec<StageResult>,
        extra: Option<Extra>,
    },
    /// One with an empty `file` is about the input as a whole.
    Problem(Problem),
    PassedOver {
        file: String,
        why: String,
    },
    /// The last event of a complete run.
    End(Tally),
}

enum Task<Extra> {
    Judge { case: Arc<Case>, stage: usize, record_index: u64 },
    Pass(Event<Extra>),
}

/// `follow_up` sees each judged stage on a worker, and may run more scripts to add something to it.
/// Returns the value of `stop` if that came before the end.
pub async fn verify<Extra, FollowUp, Stop>(
    source: &Source,
    plan: Plan,
    follow_up: fn(Judged) -> FollowUp,
    mut consume: impl FnMut(Event<Extra>) -> Result<()>,
    stop: impl Future<Output = Stop>,
) -> Result<Option<Stop>>
where
    Extra: Send + 'static,
    FollowUp: Future<Output = Result<(Judged, Option<Extra>)>> + Send + 'static,
{
    let (jobs, plan) = (plan.engines.jobs(), Arc::new(plan));
    let work = move |task| {
        let plan = Arc::clone(&plan);
        async move {
            match task {
                Task::Pass(event) => Ok(event),
                Task::Judge { case, stage, record_index } => {
                    let (judged, extra) = follow_up(plan.judge(case, stage, record_index).await?).await?;
                    Ok(Event::Stage { engines: judged.engines, results: judged.results, extra })
                }
            }
        }
    };
    let mut ended = false;
    let watch_for_end = |event| {
        ended |= matches!(event, Event::End(_));
        consume(event)
    };
    let stopped = ordered(source.stream(tasks)?, jobs, work, weigh, watch_for_end, stop).await?;
    (ended || stopped.is_some()).then_some(stopped).context("reading the input stopped before its end")
}

fn tasks<Extra>(read: Read) -> Vec<Task<Extra>> {
    let (case, record_index) = match read {
        Read::Case(case, record_index) => (Arc::<Case>::from(case), record_index),
        Read::Problem(problem) => return vec![Task::Pass(Event::Problem(problem))],
        Read::PassedOver { file, why } => return vec![Task::Pass(Event::PassedOver { file, why })],
        Read::End(tally) => return vec![Task::Pass(Event::End(tally))],
    };
    let opening = Event::Case { withheld: case.withheld.len() as u64, has_case_digest: case.field("sha256").is_some() };
    let stages = (0..case.stages.len()).map(|stage| Task::Judge { case: Arc::clone(&case), stage, record_index });
    [Task::Pass(opening)].into_iter().chain(stages).collect()
}

fn weigh<Extra>(event: &Event<Extra>) -> usize {
    let length = |text: &Option<String>| text.as_ref().map_or(0, String::len) + 64;
    let weigh_result = |result: &StageResult| {
        let differences = result.differences.iter().map(|one| length(&one.recorded) + length(&one.observed));
        let checks = result.checks.iter().map(|one| length(&one.actual) + length(&one.expected));
        let context = result.context.iter().map(|context| length(&context.source) + length(&context.contract));
        size_of::<StageResult>()
            + 256
            + result.id.len()
            + length(&result.title)
            + differences.chain(checks).chain(context).sum::<usize>()
    };
    size_of_val(event)
        + if let Event::Stage { results, .. } = event { results.iter().map(weigh_result).sum() } else { 0 }
}

impl Plan {
    async fn judge(&self, case: Arc<Case>, stage_index: usize, record_index: u64) -> Result<Judged> {
        let stage = &case.stages[stage_index];
        let (engines, substitute_note) = self.engines.for_case(&case).await?;
        let mut results = Vec::with_capacity(engines.len());
        for engine in &engines {
            let mut result = self.recall_or_judge(engine, &case, stage).await?;
            if let Some(digest) = engine.disagreement() {
                return Err(EnginesDisagree(digest.to_owned()).into());
            }
            (result.file, result.line) = (case.origin.file.to_string(), case.origin.line);
            result.record_index = record_index;
            result.notes.extend(case.notes.iter().chain(&substitute_note).cloned());
            result.context = (result.verdict != Verdict::Reproduced).then(|| {
                Box::new(Context {
                    contract: case.field("contract").map(str::to_owned),
                    source: stage.script.as_ref().ok().map(|script| script.source().to_owned()),
                    rerun: rerun::command(&case, stage, engine.python(), &self.settings.flags()),
                    recording_sha256: stage.recording.as_ref().map(Recording::sha256).unwrap_or_default(),
                })
            });
            results.push(result);
        }
        Ok(Judged { case, stage: stage_index, engines, results })
    }

    async fn recall_or_judge(&self, engine: &Engine, case: &Case, stage: &Stage) -> Result<StageResult> {
        let Some(journal) = &self.journal else { return judge_stage(engine, &self.settings, case, stage).await };
        let key = self.journal_key(engine, case, stage);
        if let Some(result) = journal.recall(&key) {
            return Ok(StageResult { resumed: true, ..result });
        }
        let result = judge_stage(engine, &self.settings, case, stage).await?;
        journal.remember(&key, &result).map(|()| result)
    }

    /// Covers all that goes into a result, but for where its record stands in the input.
    fn journal_key(&self, engine: &Engine, case: &Case, stage: &Stage) -> [u8; 32] {
        let python = engine.python();
        let script = stage.script.as_ref().map(|script| script.digest());
        let about = (&case.id, case.field("title"), case.field("category"), case.recorded_python());
        let run = (
            env!("CARGO_PKG_VERSION"),
            &python.label,
            &python.path,
            &python.build,
            self.settings.flags(),
            self.settings.list_checks,
        );
        Sha256::digest(format!("{about:?} {:?} {script:?} {:?} {run:?}", stage.name, stage.recording)).into()
    }
}
