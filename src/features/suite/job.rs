//! The job of `drift`: records go to [`Verify`], and the user's own code is compared with the reference.

use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};

use super::comparison::TestComparison;
use super::origins;
use super::rows::TestFile;
use super::script::OwnScript;
use super::suite::Suite;
use crate::case::Case;
use crate::features::python_notes;
use crate::features::verify::{self, Compare, Verify};
use crate::input::is_script;
use crate::judge::unjudged;
use crate::model::{Output, Row, StageResult};
use crate::runner::{Engines, Job, Lineup, Made};
use crate::settings::Target;

const NEEDS_TWO: &str = "it takes two Pythons to compare; name them with --python, the reference first";

pub struct Drift {
    records: Verify,
    suites: Vec<Suite>,
    /// One for each suite, and how many cases there are up to its end.
    comparisons: OnceLock<Vec<(TestComparison, u64)>>,
}

pub enum Task {
    Record(verify::VerifyTask),
    Script(Box<Case>, u64),
    /// The row of a test file's compared tests.
    Tests(Arc<Case>, u64, Vec<StageResult>),
}

impl Drift {
    pub fn new(records: Verify, suites: Vec<Suite>) -> Self {
        Self { records, suites, comparisons: OnceLock::new() }
    }

    /// The test files come first among the cases, suite after suite.
    fn test_file<'a>(&'a self, case: &'a Case, record_index: u64) -> Option<TestFile<'a>> {
        let (suite, (comparison, _)) =
            self.suites.iter().zip(self.comparisons.get()?).find(|(_, (_, end))| record_index < *end)?;
        Some(TestFile { suite, comparison, settings: &suite.settings, case, record_index })
    }
}

impl Job for Drift {
    type Task = Task;
    type Output = Output;

    async fn make_cases(&self, engines: &Engines) -> Result<Made> {
        let (mut made, mut comparisons) = (Made::default(), Vec::new());
        for suite in &self.suites {
            let Lineup { engines: compared, reference } = engines.for_target(&suite.settings).await?;
            if compared.len() < 2 {
                made.complain(format!("nothing to check with {}: {NEEDS_TWO}", suite.flag()));
                continue;
            }
            let comparison = suite.compare(&compared, reference, &mut made).await?;
            comparisons.push((comparison, made.cases.len() as u64));
        }
        self.comparisons.get_or_init(|| comparisons);
        Ok(made)
    }

    fn tasks(&self, case: Case, record_index: u64) -> Vec<Task> {
        let pass = |output| Task::Record(verify::VerifyTask::Pass(output));
        let opening = || pass(Output::Case { withheld: 0, has_case_digest: false });
        if let Some(file) = self.test_file(&case, record_index) {
            let (compared, unchecked) = (file.compared(), file.unchecked());
            let compared = (!compared.is_empty()).then(|| Task::Tests(Arc::new(case), record_index, compared));
            let unchecked =
                unchecked.into_iter().map(|results| pass(Output::Row(Box::new(Row { results, explanation: None }))));
            return [opening()].into_iter().chain(compared).chain(unchecked).collect();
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
            Task::Tests(case, record_index, results) => {
                let file = self.test_file(&case, record_index).context("a test file belongs to no suite")?;
                (
                    Row { results, explanation: origins::examine(&file, explainer).await? },
                    file.comparison.engines.clone(),
                )
            }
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
                        Row { results: vec![StageResult { record_index, message, ..blank }], explanation: None }
                    }
                };
                (row, compared)
            }
        };
        python_notes::add(&compared, &mut row.results);
        Ok(Output::Row(Box::new(row)))
    }

    fn weigh(output: &Output) -> usize {
        Verify::weigh(output)
    }
}
