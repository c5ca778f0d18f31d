//! One of the user's scripts on each Python of a run.

use std::sync::Arc;

use anyhow::Result;

use super::launch::Launch;
use crate::case::{Case, Recording};
use crate::engine::Engine;
use crate::features::drift::{self, Explainer, OwnCode};
use crate::features::resume::Resume;
use crate::features::{own_case, rerun};
use crate::judge::{Unchecked, judge_stage, unjudged};
use crate::model::{Context, Explanation, Reason, Row, StageResult, Unit, Verdict};
use crate::runner::Lineup;
use crate::settings::Settings;

pub struct OwnScript<'a> {
    /// A named script or a snapshot.
    pub case: &'a Case,
    pub record_index: u64,
    pub settings: &'a Settings,
    pub resume: Option<&'a Resume>,
    pub lineup: &'a Lineup,
    /// Whether to find the versions between which it changes.
    pub compares: bool,
    pub explainer: Option<&'a Explainer>,
}

impl OwnScript<'_> {
    pub async fn judge(&self) -> Result<Row> {
        let Lineup { engines, reference } = self.lineup;
        let first = &*engines[*reference];
        let launch = match Launch::of(self.case, self.settings) {
            Ok(launch) => launch,
            Err(error) => return Ok(self.unchecked(Unchecked::new(Some(Reason::NotRun), format!("{error:#}")), None)),
        };
        let mut on_reference = None;
        let case = if self.case.snapshot.is_some() {
            launch.case(self.case, launch.recording.clone())
        } else {
            if engines.len() < 2 {
                return Ok(self.unchecked(Unchecked::new(None, drift::NEEDS_TWO.to_owned()), None));
            }
            let run = launch.observe(first).await?;
            let case = own_case::recorded_on(launch.case(self.case, Some(launch.recording_of(&run))), first);
            if let Some(why) = Unchecked::of(&run, launch.script.source()) {
                let message = format!("on {}, {}", first.python().label, why.message);
                return Ok(self.unchecked(Unchecked { message, ..why }, Some(&case)));
            }
            // The reference runs once more, which shows whether there is anything steady to compare with.
            let result = self.judge_on(first, &case, &launch).await?;
            if result.verdict != Verdict::Reproduced {
                return Ok(Row { results: vec![result], explanation: None });
            }
            on_reference = Some(result);
            case
        };
        let mut results = Vec::new();
        for (index, engine) in engines.iter().enumerate() {
            results.push(match on_reference.take_if(|_| index == *reference) {
                Some(result) => result,
                None => self.judge_on(engine, &case, &launch).await?,
            });
        }
        let explanation = if self.compares { self.explain(&case, &launch, &results).await? } else { None };
        Ok(Row { results, explanation })
    }

    async fn explain(&self, case: &Case, launch: &Launch, results: &[StageResult]) -> Result<Option<Explanation>> {
        let own = OwnCode {
            file: launch.mask.script.as_deref().unwrap_or(&case.id),
            start: launch.traced(),
            has_innermost_crash: self.settings.project.is_none(),
        };
        drift::examine(case, &case.stages[0], &self.lineup.engines, results, self.explainer, Some(&own)).await
    }

    async fn judge_on(&self, engine: &Engine, case: &Case, launch: &Launch) -> Result<StageResult> {
        let (stage, launcher) = (&case.stages[0], Some(&launch.launcher));
        let result = match self.resume {
            Some(resume) => resume.judge(engine, self.settings, case, stage, launcher).await?,
            None => judge_stage(engine, self.settings, case, stage, launcher).await?,
        };
        Ok(self.in_context(result, Some(case), engine))
    }

    /// `case` is the one that ran, if any did.
    fn unchecked(&self, why: Unchecked, case: Option<&Case>) -> Row {
        let (engine, shown) = (&*self.lineup.engines[self.lineup.reference], case.unwrap_or(self.case));
        let mut result = unjudged(engine, shown, &shown.stages[0]);
        why.conclude(&mut result);
        Row { results: vec![self.in_context(result, case, engine)], explanation: None }
    }

    /// Adds all that a journal does not keep.
    fn in_context(&self, result: StageResult, case: Option<&Case>, engine: &Engine) -> StageResult {
        let (stage, reference) = (case.map(|case| &case.stages[0]), &self.lineup.engines[self.lineup.reference]);
        // Tracebacks and warnings on stderr differ between releases of the reference.
        let digest = |recording: &Recording| match self.case.snapshot {
            Some(_) => recording.sha256(),
            None => Recording { stderr: None, ..recording.clone() }.sha256(),
        };
        let context = (result.verdict != Verdict::Reproduced).then(|| Context {
            source: stage.and_then(|stage| Some(stage.script.as_ref().ok()?.source().to_owned())),
            rerun: self.rerun(engine),
            recording_sha256: stage.and_then(|stage| stage.recording.as_ref()).map(digest).unwrap_or_default(),
            ..Context::default()
        });
        let can_be_accepted = !self.compares && result.verdict == Verdict::Drifted && result.crash.is_none();
        let hint = can_be_accepted.then(|| "if this is intended, --accept rewrites the snapshot".to_owned());
        StageResult {
            unit: Unit::Script,
            reference: self.case.snapshot.is_none().then(|| reference.python().label.clone()),
            file: self.case.origin.file.to_string(),
            line: self.case.origin.line,
            record_index: self.record_index,
            engine_reason: None,
            notes: result.notes.iter().chain(&self.case.notes).cloned().chain(hint).collect(),
            context: context.map(Box::new),
            ..result
        }
    }

    fn rerun(&self, engine: &Engine) -> String {
        if self.case.snapshot.is_some() {
            // A snapshot has its own standard input, and no script beside it may imply its project.
            let settings = Settings { stdin: None, paths: Vec::new(), ..self.settings.clone() };
            return rerun::command(self.case, &self.case.stages[0], engine.python(), &settings);
        }
        let Lineup { engines, reference } = self.lineup;
        let first = &*engines[*reference];
        let mut others = [engine].into_iter().chain(engines.iter().map(Arc::as_ref));
        let other = others.find(|other| !std::ptr::eq(*other, first)).unwrap_or(first);
        let pythons = [first, other].map(|engine| &**engine.python());
        rerun::comparing(None, &[self.case.origin.path.to_path_buf()], &pythons, self.settings)
    }
}
