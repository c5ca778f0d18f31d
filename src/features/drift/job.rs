//! The job of `drift`: records and scripts go to [`Verify`], and the user's tests are compared with the reference.

use std::ops::ControlFlow;
use std::sync::{Arc, OnceLock};

use anyhow::Result;

use crate::case::Case;
use crate::features::suite::{Suite, SuiteRun, TestRow};
use crate::features::verify::{self, Compare, Verify};
use crate::model::Output;
use crate::runner::{Engines, Job, Made, Progress};

pub const NEEDS_TWO: &str = "it takes two Pythons to compare; name them with --python, the reference first";

pub struct Drift {
    records: Verify,
    suites: Vec<Suite>,
    /// Each suite's run, and how many cases there are up to its end. The test files come first among the cases.
    runs: OnceLock<Vec<(Option<Arc<SuiteRun>>, u64)>>,
}

pub enum Task {
    Record(verify::VerifyTask),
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

    fn objection(&self, case: &Case) -> Option<String> {
        self.records.objection(case)
    }

    fn tasks(&self, case: Case, record_index: u64) -> Vec<Task> {
        let opening = || Task::Record(verify::VerifyTask::Pass(Output::Case { withheld: 0, has_case_digest: false }));
        if let Some((Some(run), _)) = self.runs.get().into_iter().flatten().find(|(_, end)| record_index < *end) {
            let rows = run.take_rows(&case).into_iter().map(|row| Task::Test(Arc::clone(run), row));
            return [opening()].into_iter().chain(rows).collect();
        }
        self.records.tasks(case, record_index).into_iter().map(Task::Record).collect()
    }

    fn unselected(&self, case: &Case, in_other_shard: bool) -> Vec<Task> {
        self.records.unselected(case, in_other_shard).into_iter().map(Task::Record).collect()
    }

    async fn work(&self, task: Task, engines: &Engines) -> Result<Output> {
        let explainer = (self.records.compare == Compare::Lines).then_some(&*self.records.explainer);
        match task {
            Task::Record(task) => self.records.work(task, engines).await,
            Task::Test(run, row) => Ok(Output::Row(Box::new(run.explain(row, explainer).await?))),
        }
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
