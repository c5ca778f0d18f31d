//! The job of `run`: one stage, with its output shown as it comes and nothing judged.

use anyhow::{Context, Result};

use crate::case::Case;
use crate::engine::Interaction;
use crate::judge::Observed;
use crate::runner::{Engines, Job};

/// Runs the first stage of each case that it is given.
#[derive(Clone)]
pub struct Interactive(pub Interaction);

pub struct Ran {
    /// As a shell would report it: 128 plus the signal, if one ended the script.
    pub exit_code: u8,
    /// What ended it, if that was a limit, the sandbox or a signal of which Python says nothing.
    pub ended_because: Option<String>,
    /// What may have changed its output: a Python that stood in for the recording's, or a refusal that it caught.
    pub warnings: Vec<String>,
}

impl Job for Interactive {
    type Task = Case;
    type Output = Ran;

    fn tasks(&self, case: Case, _: u64) -> Vec<Case> {
        vec![case]
    }

    async fn work(&self, case: Case, engines: &Engines) -> Result<Ran> {
        let script = case.stages.first().and_then(|stage| stage.script.as_ref().ok()).context("there is no script")?;
        let (engine, substitute_note) = engines.one_for_case(&case).await?;
        let observed = Observed::new(&engine, engine.run_interactive(script, &self.0).await?);
        let outlived = if observed.abort.is_none() { observed.incidents(&engine) } else { Vec::new() };
        let Observed { outcome, abort, crash, .. } = observed;
        let is_asked_for = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP].map(|number| -i64::from(number));
        let killed =
            crash.filter(|_| outcome.exit_code < 0).map(|crash| format!("{}: {}", crash.exception, crash.message));
        let ended_because = abort.map(|abort| abort.message).or(killed);
        Ok(Ran {
            exit_code: if outcome.exit_code < 0 { 128 - outcome.exit_code } else { outcome.exit_code } as u8,
            ended_because: ended_because.filter(|_| !is_asked_for.contains(&outcome.exit_code)),
            warnings: substitute_note.into_iter().chain(outlived).collect(),
        })
    }

    fn weigh(_: &Ran) -> usize {
        0
    }
}
