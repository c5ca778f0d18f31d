//! One of the user's scripts: its run on the reference is its recording, and it is then judged as any stage is.

mod launcher;

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use super::own_case;
use crate::case::{Case, Recording, Script, Stage};
use crate::engine::Engine;
use crate::features::drift::{self, Explainer, OwnCode};
use crate::features::rerun;
use crate::features::resume::Resume;
use crate::judge::{Observed, judge_stage, nothing_checked, unjudged};
use crate::model::{Context, Row, StageResult, Verdict};
use crate::settings::Settings;

pub struct OwnScript<'a> {
    pub case: Case,
    pub script: Script,
    pub record_index: u64,
    pub settings: &'a Settings,
    pub resume: Option<&'a Resume>,
}

impl OwnScript<'_> {
    pub async fn compare(
        &self,
        engines: &[Arc<Engine>],
        reference: usize,
        explainer: Option<&Explainer>,
    ) -> Result<Row> {
        let (source, first) = (self.script.source(), &*engines[reference]);
        let root = self.settings.project.as_ref().map(|project| &*project.root);
        let is_in_project = |path: &_| self.settings.project.as_ref().is_some_and(|project| project.may_read(path));
        let home = self.case.origin.path.canonicalize().ok().filter(|path| is_in_project(path));
        let launcher = launcher::launcher(source, root, home.as_deref());

        let run = Observed::new(first, first.run_fresh(&launcher, 0).await?);
        let recording =
            own_case::recording(run.outcome.exit_code, run.outcome.stdout.clone(), run.outcome.stderr.clone());
        let stage = Stage { recording: Some(recording.clone()), ..self.case.stages[0].clone() };
        let case = own_case::recorded_on(Case { stages: vec![stage], ..self.case.clone() }, first);
        let finish = |result, engine| self.in_context(result, &recording, [first, engine]);

        // The reference runs once more, which shows whether there is anything steady to compare with.
        let mut own_result = self.judge(first, &case, &launcher).await?;
        let why_empty = nothing_checked(&run, source);
        if let Some(why) = why_empty.filter(|_| own_result.verdict == Verdict::Reproduced) {
            let message = Some(format!("not checked: on {}, {why}", first.python().label));
            own_result = StageResult { message, engine: own_result.engine, ..unjudged(first, &case, &case.stages[0]) };
        }
        if own_result.verdict != Verdict::Reproduced {
            let other = engines.iter().find(|engine| !std::ptr::eq(&***engine, first)).map_or(first, |it| it);
            return Ok(Row { results: vec![finish(own_result, other)], explanation: None });
        }
        own_result.notes.extend(caveats(first, &launcher, &run).await?);
        let mut results = Vec::new();
        for (index, engine) in engines.iter().enumerate() {
            let result =
                if index == reference { own_result.clone() } else { self.judge(engine, &case, &launcher).await? };
            results.push(finish(result, engine));
        }
        let file = home.as_deref().zip(root).and_then(|(home, root)| home.strip_prefix(root).ok()?.to_str());
        let start = launcher::traced_launcher(source, root, home.as_deref());
        let own =
            OwnCode { file: file.unwrap_or(&self.case.id), start, has_innermost_crash: root.is_none(), ordinal: 0 };
        let explanation = drift::examine(&case, &case.stages[0], engines, &results, explainer, Some(&own)).await?;
        Ok(Row { results, explanation })
    }

    async fn judge(&self, engine: &Engine, case: &Case, launcher: &Script) -> Result<StageResult> {
        match self.resume {
            Some(resume) => resume.judge(engine, self.settings, case, &case.stages[0], Some(launcher)).await,
            None => judge_stage(engine, self.settings, case, &case.stages[0], Some(launcher)).await,
        }
    }

    /// Makes the result speak of the user's script rather than of its launcher, and of no path of this machine.
    fn in_context(&self, mut result: StageResult, recording: &Recording, engines: [&Engine; 2]) -> StageResult {
        let path = [self.case.origin.path.to_path_buf()];
        let context = (result.verdict != Verdict::Reproduced).then(|| Context {
            source: Some(self.script.source().to_owned()),
            rerun: rerun::comparing(None, &path, &engines.map(|engine| &**engine.python()), self.settings),
            // Tracebacks and warnings on stderr name the project's files in full.
            recording_sha256: Recording { stderr: None, ..recording.clone() }.sha256(),
            ..Context::default()
        });
        if let (Some(crash), Some(project)) = (&mut result.crash, &self.settings.project) {
            let folder = Path::new(&project.root).join("").to_string_lossy().into_owned();
            for text in [&mut crash.message].into_iter().chain(&mut crash.details) {
                *text = text.replace(&folder, "");
            }
        }
        result.reference = Some(engines[0].python().label.clone());
        StageResult { record_index: self.record_index, engine_reason: None, context: context.map(Box::new), ..result }
    }
}

/// What limits a comparison with `run`. The reference is confined too, so a refusal shows as no difference.
async fn caveats(reference: &Engine, launcher: &Script, run: &Observed) -> Result<Vec<String>> {
    let watched = reference.run_watched(launcher, 0).await?;
    let refusal = watched.incidents.refusals.iter().rfind(|refusal| !refusal.is_routine());
    let refusal = refusal.map(|refusal| format!("it went on after the sandbox refused to {refusal}"));
    let failure = (run.result.is_none() && run.outcome.exit_code != 0).then(|| {
        let end = run.crash.as_ref().map_or(format!("exit code {}", run.outcome.exit_code), |it| it.exception.clone());
        format!("it ends with {end} on the reference, and is compared only that far")
    });
    Ok(refusal.into_iter().chain(failure).collect())
}
