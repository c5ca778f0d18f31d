//! Checks a sample of warm outcomes against the fresh engine.
//!
//! A caller confirms a result that it did not expect, but nothing else would catch a warm outcome
//! that is wrong and looks right.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Result;

use super::declined::Declined;
use super::outcome::Outcome;
use crate::case::{ResultLine, Script};
use crate::syntax::Chance;

/// One script in this many is audited, chosen by digest.
const SAMPLE_PERIOD: u64 = 200;
/// So are the 1st, 4th, 16th and so on, since a run may be short or repeat a few scripts.
const SPACING: u64 = 4;
/// How many more fresh runs must side with the first before the engines are said to disagree.
const CONFIRMING_RUNS: usize = 8;

/// Whose code a script holds. Each is counted apart, or preparing a case would use up the early audits.
#[derive(Debug, Clone, Copy)]
pub enum Author {
    /// A record's, or failmap's own.
    Case,
    /// A candidate repair's.
    Sample,
}

#[derive(Default)]
pub struct Audit {
    /// How many warm outcomes each author has had.
    counts: [AtomicU64; 2],
    /// The SHA-256 of the first script on which the engines disagreed.
    disagreement: OnceLock<String>,
}

impl Audit {
    pub fn disagreement(&self) -> Option<&str> {
        self.disagreement.get().map(String::as_str)
    }

    /// Counts a warm outcome of `script`, and tells whether to check it.
    pub fn selects(&self, script: &Script, author: Author) -> bool {
        let place = self.counts[author as usize].fetch_add(1, Ordering::Relaxed) + 1;
        let start = script.digest().first_chunk().copied().map(u64::from_be_bytes);
        place == SPACING.pow(place.ilog(SPACING)) || start.is_some_and(|start| start.is_multiple_of(SAMPLE_PERIOD))
    }

    /// Gives `warm` back, unless a fresh interpreter gives something else.
    pub async fn check<Fresh, Warm>(
        &self,
        script: &Script,
        warm: Outcome,
        run_fresh: impl Fn() -> Fresh,
        run_warm: impl Fn() -> Warm,
    ) -> Result<Outcome>
    where
        Fresh: Future<Output = Result<Outcome>>,
        Warm: Future<Output = Result<Outcome, Declined>>,
    {
        let declined = Some(Declined::new("it gave another outcome in the audit"));
        let fresh = Outcome { declined, ..run_fresh().await? };
        if fresh.is_identical(&warm) {
            return Ok(warm);
        }
        // A script that varies by itself says nothing about the engines. But noise in its prints
        // does not explain why every fresh run should reach another result than the warm one did.
        let reaches_same_result = exit_code_and_result(&fresh) == exit_code_and_result(&warm);
        let repeats_fresh = |again: &Outcome| {
            if reaches_same_result {
                again.is_identical(&fresh)
            } else {
                exit_code_and_result(again) == exit_code_and_result(&fresh)
            }
        };
        // The warm run may have drawn a rare number, or read the clock just before it ticked. A script that
        // uses neither cannot differ by luck, so there a single odd outcome counts.
        let may_be_luck = !Chance::of(script.source()).is_deterministic;
        for _ in 0..CONFIRMING_RUNS {
            let again = run_fresh().await?;
            let varies = !repeats_fresh(&again) || again.limit.is_some();
            if varies || may_be_luck && run_warm().await.is_ok_and(|again| repeats_fresh(&again)) {
                return Ok(fresh);
            }
        }
        self.disagreement.get_or_init(|| script.sha256());
        Ok(fresh)
    }
}

fn exit_code_and_result(outcome: &Outcome) -> (i64, Option<ResultLine>) {
    (outcome.exit_code, ResultLine::find(&outcome.stdout))
}

#[cfg(test)]
mod tests {
    use std::future::ready;

    use super::*;
    use crate::settings::EngineKind;

    fn printing(text: &str) -> Outcome {
        Outcome {
            exit_code: 0,
            stdout: text.into(),
            stderr: "".into(),
            files: Default::default(),
            limit: None,
            incidents: Default::default(),
            elapsed: Default::default(),
            engine: EngineKind::Warm,
            declined: None,
        }
    }

    #[test]
    fn one_script_that_is_repeated_is_audited_ever_more_rarely_for_each_author() {
        let (audit, script) = (Audit::default(), Script::authored("pass"));
        for author in [Author::Case, Author::Sample] {
            assert_eq!((1..300).filter(|_| audit.selects(&script, author)).collect::<Vec<_>>(), [1, 4, 16, 64, 256]);
        }
    }

    #[tokio::test]
    async fn only_a_script_with_chance_in_it_is_excused_for_one_odd_warm_outcome() {
        for (source, warm_again, disagrees) in
            [("import time\ntime.time()", "2", false), ("import time\ntime.time()", "1", true), ("pass", "2", true)]
        {
            let (audit, script) = (Audit::default(), Script::authored(source));
            let (fresh, warm) = (|| ready(Ok(printing("2"))), || ready(Ok(printing(warm_again))));
            assert!(audit.check(&script, printing("1"), fresh, warm).await.unwrap().is_identical(&printing("2")));
            assert_eq!(audit.disagreement().is_some(), disagrees, "{source} {warm_again}");
        }
    }
}
