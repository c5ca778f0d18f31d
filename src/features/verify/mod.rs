//! The job of `verify` and `drift`: judges every selected stage on each of its Pythons.

mod allowance;

use std::sync::Arc;

use anyhow::Result;

use super::drift::{self, Explainer};
use super::python_notes;
use super::rerun;
use super::resume::Resume;
use super::script::{self, OwnScript};
use crate::case::{Case, Recording, Script};
use crate::engine::Engine;
use crate::judge::judge_stage;
use crate::model::{CheckSummary, Context, Output, Row, StageResult, Verdict};
use crate::runner::{Engines, Job};
use crate::settings::Settings;
use crate::text::shorten;
pub use allowance::TextAllowance;

/// Each result repeats its case's texts. Past this many stages they are cut to [`MAX_REPEATED_TEXT`]
/// characters, so that a report grows only as its input does.
const STAGES_WITH_WHOLE_TEXTS: usize = 8;
const MAX_REPEATED_TEXT: usize = 500;

/// What is done with a stage once it is judged on all of its Pythons.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Compare {
    #[default]
    Nothing,
    /// Find the versions between which it changes.
    Versions,
    /// Also trace it, to find the line and the cause.
    Lines,
}

#[derive(Clone, Default)]
pub struct Verify {
    pub settings: Settings,
    /// The settings for the user's own scripts.
    pub for_scripts: Settings,
    pub compare: Compare,
    pub resume: Option<Arc<Resume>>,
    pub allowance: TextAllowance,
    pub explainer: Arc<Explainer>,
}

pub enum VerifyTask {
    Judge(StageInInput),
    /// One of the user's scripts, and its place in the input.
    Script(Box<Case>, u64),
    Pass(Output),
}

/// A stage, and where it stands in the input.
pub struct StageInInput {
    case: Arc<Case>,
    record_index: u64,
    stage_index: usize,
    /// Whether its results carry its contract, source and checks even if it reproduces.
    is_described: bool,
}

impl Job for Verify {
    type Task = VerifyTask;
    type Output = Output;

    fn objection(&self, case: &Case) -> Option<String> {
        script::objection(case, self.settings.project.as_deref())
    }

    fn tasks(&self, case: Case, record_index: u64) -> Vec<VerifyTask> {
        let opening =
            Output::Case { withheld: case.withheld.len() as u64, has_case_digest: case.field("sha256").is_some() };
        let is_script = case.snapshot.is_some() || self.compare != Compare::Nothing && script::is_named(&case);
        if is_script && !case.stages.is_empty() {
            return vec![VerifyTask::Pass(opening), VerifyTask::Script(Box::new(case), record_index)];
        }
        let without_rows = if case.stages.is_empty() { self.unselected(&case, false) } else { Vec::new() };
        let (stages, case) = (0..case.stages.len(), Arc::new(case));
        let stages = stages.map(|stage_index| {
            let is_described = self.allowance.admit(&case, &case.stages[stage_index]);
            VerifyTask::Judge(StageInInput { case: Arc::clone(&case), record_index, stage_index, is_described })
        });
        [VerifyTask::Pass(opening)].into_iter().chain(without_rows).chain(stages).collect()
    }

    fn unselected(&self, case: &Case, _: bool) -> Vec<VerifyTask> {
        vec![VerifyTask::Pass(Output::Unselected(case.id.clone()))]
    }

    fn script(task: &VerifyTask) -> Option<&Script> {
        let VerifyTask::Judge(StageInInput { case, stage_index, .. }) = task else { return None };
        case.stages[*stage_index].script.as_ref().ok()
    }

    async fn work(&self, task: VerifyTask, engines: &Engines) -> Result<Output> {
        let task = match task {
            VerifyTask::Judge(placed) => placed,
            VerifyTask::Script(case, record_index) => return self.judge_script(&case, record_index, engines).await,
            VerifyTask::Pass(output) => return Ok(output),
        };
        let (case, stage) = (&*task.case, &task.case.stages[task.stage_index]);
        let (all_engines, (engines, substitute_note)) = (engines, engines.for_case(case).await?);
        let mut results = Vec::with_capacity(engines.len());
        for engine in &engines {
            let judged = match &self.resume {
                Some(resume) => resume.judge(engine, &self.settings, case, stage, None).await?,
                None => judge_stage(engine, &self.settings, case, stage, None).await?,
            };
            results.push(self.in_context(judged, &task, results.is_empty(), engine, substitute_note.clone()));
        }
        python_notes::add(&engines, &mut results);
        if let (Compare::Nothing, [engine], [result]) = (self.compare, &engines[..], &mut results[..])
            && result.verdict == Verdict::Drifted
        {
            let hint = python_notes::unrun_recording(case, stage, engine.python(), all_engines, &self.settings);
            result.notes.extend(hint.await?);
        }
        let explanation = match self.compare {
            Compare::Nothing => None,
            Compare::Versions => drift::examine(case, stage, &engines, &results, None, None).await?,
            Compare::Lines => drift::examine(case, stage, &engines, &results, Some(&self.explainer), None).await?,
        };
        Ok(Output::Row(Box::new(Row { results, explanation })))
    }

    fn weigh(output: &Output) -> usize {
        let length = |text: &Option<String>| text.as_ref().map_or(0, String::len) + 64;
        let weigh_result = |result: &StageResult| {
            let differences = result.differences.iter().map(|one| length(&one.recorded) + length(&one.observed));
            let checks = result.checks.iter().map(|one| length(&one.actual) + length(&one.expected));
            let context = result.context.iter().map(|context| length(&context.source) + length(&context.contract));
            let texts = differences.chain(checks).chain(context).sum::<usize>();
            size_of::<StageResult>() + result.id.len() + length(&result.title) + texts
        };
        if let Output::Row(row) = output { row.results.iter().map(weigh_result).sum() } else { 0 }
    }
}

impl Verify {
    async fn judge_script(&self, case: &Case, record_index: u64, engines: &Engines) -> Result<Output> {
        let lineup = &engines.for_script(case, &self.for_scripts).await?;
        let script = OwnScript {
            case,
            record_index,
            settings: &self.for_scripts,
            resume: self.resume.as_deref(),
            lineup,
            compares: self.compare != Compare::Nothing,
            explainer: (self.compare == Compare::Lines).then_some(&*self.explainer),
        };
        let mut row = script.judge().await?;
        python_notes::add(&lineup.engines, &mut row.results);
        Ok(Output::Row(Box::new(row)))
    }

    /// Adds all that a journal does not keep, because it depends on where the record stands in this run's input.
    fn in_context(
        &self,
        judged: StageResult,
        StageInInput { case, record_index, stage_index, is_described }: &StageInInput,
        is_first: bool,
        engine: &Engine,
        substitute_note: Option<String>,
    ) -> StageResult {
        let stage = &case.stages[*stage_index];
        let width = if *stage_index < STAGES_WITH_WHOLE_TEXTS { usize::MAX } else { MAX_REPEATED_TEXT };
        let text = |name| case.field(name).map(|text| shorten(text, width).into_owned());
        let notes = judged.notes.iter().chain(&case.notes).cloned().chain(substitute_note);
        let is_finding = judged.verdict != Verdict::Reproduced;
        let has_texts = is_finding || is_first;
        let recorded_checks = stage.recording.iter().filter(|_| *is_described && is_first).flat_map(Recording::checks);
        let context = (is_finding || *is_described).then(|| Context {
            contract: text("contract").filter(|_| has_texts),
            source: stage.script.as_ref().ok().filter(|_| has_texts).map(|script| script.source().to_owned()),
            recorded_checks: recorded_checks.map(|check| CheckSummary::of(&check)).collect(),
            rerun: rerun::command(case, stage, engine.python(), &self.settings),
            recording_sha256: stage.recording.as_ref().map(Recording::sha256).unwrap_or_default(),
        });
        StageResult {
            file: case.origin.file.to_string(),
            line: case.origin.line,
            record_index: *record_index,
            title: text("title"),
            category: text("category"),
            notes: notes.collect(),
            context: context.map(Box::new),
            ..judged
        }
    }
}
