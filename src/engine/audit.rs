//! Checks a sample of warm outcomes against the fresh engine.
//!
//! A caller confirms a result that it did not expect, but nothing else would catch a warm outcome
//! that is wrong and looks right.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;

use super::declined::Declined;
use super::fresh;
use super::outcome::Outcome;
use crate::case::{ResultLine, Script};
use crate::sandbox::{Role, Sandbox};

/// One script in this many is audited, chosen by digest. So is the first, so that a short run has an audit too.
const SAMPLE_PERIOD: u64 = 200;
/// How many more fresh runs must side with the first before the engines are said to disagree.
const CONFIRMING_RUNS: usize = 8;

#[derive(Default)]
pub struct Audit {
    has_begun: AtomicBool,
    /// The SHA-256 of the first script on which the engines disagreed.
    disagreement: OnceLock<String>,
}

impl Audit {
    pub fn disagreement(&self) -> Option<&str> {
        self.disagreement.get().map(String::as_str)
    }

    /// Gives `warm` back, unless it is audited and a fresh interpreter gives something else.
    pub async fn check(&self, sandbox: &Sandbox, script: &Script, seed: u32, warm: Outcome) -> Result<Outcome> {
        if self.has_begun.swap(true, Ordering::Relaxed) && !is_sampled(script) {
            return Ok(warm);
        }
        let run_fresh = || fresh::run(sandbox, script, seed, Role::Script);
        let declined = Some(Declined::new("it gave another outcome in the audit"));
        let fresh = Outcome { declined, ..run_fresh().await? };
        if fresh.is_identical(&warm) {
            return Ok(warm);
        }
        // A script that varies by itself says nothing about the engines. But noise in its prints
        // does not explain why every fresh run should reach another result than the warm one did.
        let reaches_same_result = gist(&fresh) == gist(&warm);
        for _ in 0..CONFIRMING_RUNS {
            let again = run_fresh().await?;
            let varies = if reaches_same_result { !again.is_identical(&fresh) } else { gist(&again) != gist(&fresh) };
            if varies || again.limit.is_some() {
                return Ok(fresh);
            }
        }
        self.disagreement.get_or_init(|| script.sha256());
        Ok(fresh)
    }
}

fn is_sampled(script: &Script) -> bool {
    script.digest().first_chunk().is_some_and(|&start| u64::from_be_bytes(start).is_multiple_of(SAMPLE_PERIOD))
}

fn gist(outcome: &Outcome) -> (i64, Option<ResultLine>) {
    (outcome.exit_code, ResultLine::find(&outcome.stdout))
}
