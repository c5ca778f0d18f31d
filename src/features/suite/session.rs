//! One run of a test suite on one Python.
//!
//! All of its files run in one process, as they do without failmap: that is much faster than a
//! process for each, and tests that depend on each other see what they always see. When a test
//! takes the process down, another process goes on with the tests that are left.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Deserialize;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use super::driver::TestOrder;
use super::ending::{Step, TestEnding};
use crate::engine::{Engine, Outcome};
use crate::guest;
use crate::judge::Observed;
use crate::sandbox::Limit;

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum DriverMessage {
    Begin(Step),
    End(Step, TestEnding),
    /// The collecting that had begun went well.
    Collected,
    Warning(String),
    Complete,
}

#[derive(Default)]
pub struct Session {
    /// Of each test, and of each class, file or folder that was skipped or could not be collected.
    pub endings: BTreeMap<Step, TestEnding>,
    pub warnings: Vec<String>,
    pub elapsed: Duration,
}

impl Session {
    /// Runs `order` on each engine, `jobs` at a time.
    pub async fn on_each(engines: &[Arc<Engine>], order: &TestOrder, seed: u32, jobs: usize) -> Result<Vec<Self>> {
        let (turns, mut running) = (Arc::new(Semaphore::new(jobs)), JoinSet::new());
        for (index, engine) in engines.iter().cloned().enumerate() {
            let (turns, order) = (Arc::clone(&turns), order.clone());
            running.spawn(async move {
                let _turn = turns.acquire().await?;
                anyhow::Ok((index, Self::run(&engine, order, seed).await?))
            });
        }
        let mut sessions = BTreeMap::new();
        while let Some(ended) = running.join_next().await {
            sessions.extend([ended.context("a worker failed")??]);
        }
        Ok(sessions.into_values().collect())
    }

    async fn run(engine: &Engine, mut order: TestOrder, seed: u32) -> Result<Self> {
        let mut session = Self::default();
        let left_out = order.done.clone();
        loop {
            let outcome = engine.run_in_steps(&order.script(), seed).await?;
            let known = session.endings.len();
            let Some(running) = session.read(&outcome)? else { return Ok(session) };
            let has_progressed = session.endings.len() > known;

            // Earlier tests may have used up the room, so the one that met the limit gets a process of its own.
            let may_be_innocent = has_progressed && outcome.limit.is_some_and(|limit| limit != Limit::Timeout);
            if !has_progressed || running.is_some() && !may_be_innocent {
                let step = running.filter(|step| !session.endings.contains_key(step)).unwrap_or_default();
                let is_last = step.file.is_empty();
                session.endings.entry(step).or_insert_with(|| death(engine, outcome));
                if is_last {
                    return Ok(session);
                }
            }
            order.done = left_out.iter().chain(session.endings.keys()).cloned().collect();
        }
    }

    /// Takes in what one process reported. Unless that is complete, returns the step that it was in, if any.
    fn read(&mut self, outcome: &Outcome) -> Result<Option<Option<Step>>> {
        self.elapsed += outcome.elapsed;
        let mut running = None;
        for report in guest::replies(outcome.stdout.as_bytes()) {
            match report.context("cannot read a report of the test driver")? {
                DriverMessage::Begin(step) => running = Some(step),
                DriverMessage::Collected => running = None,
                DriverMessage::End(step, ending) => {
                    running.take_if(|running| *running == step);
                    self.endings.entry(step).or_insert(ending);
                }
                DriverMessage::Warning(warning) => self.warnings.push(warning),
                DriverMessage::Complete => return Ok(None),
            }
        }
        Ok(Some(running))
    }

    /// The step's own ending, or else that of the class, file or folder which kept it from running.
    pub fn fate(&self, step: &Step) -> Option<(&Step, &TestEnding)> {
        let of = |step: &Step| self.endings.get_key_value(step);
        of(step).or_else(|| step.holders().find_map(|holder| of(&holder)))
    }
}

fn death(engine: &Engine, outcome: Outcome) -> TestEnding {
    let Observed { crash, outcome, .. } = Observed::new(engine, outcome);
    let exit = || (format!("exit code {}", outcome.exit_code), "the interpreter ended".to_owned());
    let (exception, message) = crash.map_or_else(exit, |crash| (crash.exception, crash.message));
    TestEnding { exception: Some(exception), message: Some(message), limit: outcome.limit, ..TestEnding::default() }
}
