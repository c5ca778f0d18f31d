//! The job of `drift`: records go to [`Verify`], and the user's own code is compared with the reference.

use std::ops::ControlFlow;
use std::sync::{Arc, OnceLock};

use anyhow::Result;

use crate::case::Case;
use crate::features::python_notes;
use crate::features::script::OwnScript;
use crate::features::suite::{Suite, SuiteRun, TestRow};
use crate::features::verify::{self, Compare, Verify};
use crate::input::is_script;
use crate::judge::unjudged;
use crate::model::{Output, Row, StageResult};
use crate::runner::{Engines, Job, Lineup, Made, Progress};
use crate::settings::Target;

const NEEDS_TWO: &str = "it takes two Pythons to compare; name them with --python, the reference first";

pub struct Drift {
    records: Verify,
    suites: Vec<Suite>,
    /// Each suite's run, and how many cases there are up to its end. The test files come first among the cases.
    runs: OnceLock<Vec<(Option<Arc<SuiteRun>>, u64)>>,
}

pub enum Task {
    Record(verify::VerifyTask),
    Script(Box<Case>, u64),
    Test(Arc<SuiteRun>, TestRow),
}

impl Drift {
    pub fn new(records: Verify, suites: Vec<Suite>) -> Self {
        Self { records, suites, runs: OnceLock::new() }
    }
}

impl Job for Drift {
    type Task = Task;
    type Output = Output;

    async fn make_cases(&self, engines: &Engines, progress: &Progress) -> Result<Made> {
        let (mut made, mut runs) = (Made::default(), Vec::new());
        for suite in &self.suites {
            let lineup = engines.for_target(&suite.settings).await?;
            if lineup.engines.len() < 2 {
                made.complain(format!("nothing to check with {}: {NEEDS_TWO}", suite.flag()));
                continue;
            }
            let run = SuiteRun::new(suite, lineup, self.records.resume.as_ref(), progress, &mut made).await?;
            runs.push((run.map(Arc::new), made.cases.len() as u64));
        }
        if self.records.compare != Compare::Lines {
            made.to_explain.clear();
        }
        self.runs.get_or_init(|| runs);
        Ok(made)
    }

    fn tasks(&self, case: Case, record_index: u64) -> Vec<Task> {
        let opening = || Task::Record(verify::VerifyTask::Pass(Output::Case { withheld: 0, has_case_digest: false }));
        if let Some((Some(run), _)) = self.runs.get().into_iter().flatten().find(|(_, end)| record_index < *end) {
            let rows = run.take_rows(&case).into_iter().map(|row| Task::Test(Arc::clone(run), row));
            return [opening()].into_iter().chain(rows).collect();
        }
        if is_script(&case.origin.path) && case.stages.iter().all(|stage| stage.recording.is_none()) {
            return vec![opening(), Task::Script(Box::new(case), record_index)];
        }
        self.records.tasks(case, record_index).into_iter().map(Task::Record).collect()
    }

    fn unselected(&self, case: &Case, in_other_shard: bool) -> Vec<Task> {
        self.records.unselected(case, in_other_shard).into_iter().map(Task::Record).collect()
    }

    async fn work(&self, task: Task, engines: &Engines) -> Result<Output> {
        let Verify { settings, compare, resume, explainer, .. } = &self.records;
        let explainer = (*compare == Compare::Lines).then_some(&**explainer);
        let (mut row, compared) = match task {
            Task::Record(task) => return self.records.work(task, engines).await,
            Task::Test(run, row) => return Ok(Output::Row(Box::new(run.explain(row, explainer).await?))),
            Task::Script(case, record_index) => {
                let settings = &settings.for_target(Target::Script)?;
                let Lineup { engines: compared, reference } = engines.for_target(settings).await?;
                let row = match case.stages[0].script.clone() {
                    Ok(script) if compared.len() > 1 => {
                        let script =
                            OwnScript { case: *case, script, record_index, settings, resume: resume.as_deref() };
                        script.compare(&compared, reference, explainer).await?
                    }
                    _ => {
                        let blank = unjudged(&engines.one_for_case(&case).await?.0, &case, &case.stages[0]);
                        let message = Some(format!("not checked: {NEEDS_TWO}"));
                        let reference = Some(blank.interpreter.clone());
                        Row {
                            results: vec![StageResult { record_index, message, reference, ..blank }],
                            explanation: None,
                        }
                    }
                };
                (row, compared)
            }
        };
        python_notes::add(&compared, &mut row.results);
        Ok(Output::Row(Box::new(row)))
    }

    /// Tells the baseline of the tests that were deselected, so that it keeps their entries.
    fn further_tasks(&self, send: &mut dyn FnMut(Task) -> ControlFlow<()>) -> ControlFlow<()> {
        let runs = self.runs.get().into_iter().flatten().filter_map(|(run, _)| run.as_deref());
        runs.flat_map(SuiteRun::left_out)
            .try_for_each(|id| send(Task::Record(verify::VerifyTask::Pass(Output::Unselected(id)))))
    }

    fn weigh(output: &Output) -> usize {
        Verify::weigh(output)
    }
}
