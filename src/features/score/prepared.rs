//! One case, made ready to judge samples. `prepare` builds it.

use std::sync::Arc;

use anyhow::Result;

use super::answer::Answer;
use super::candidate;
use super::control::{Confirmation, Control, Trial, Variant};
use super::expected::JudgedCheck;
use super::judgement::{GradedCheck, Judgement, Status};
use super::layout;
use super::sample_run::SampleRun;
use super::sample_script::{Candidate, SampleScript};
use super::transcript;
use crate::engine::{Author, Engine};
use crate::text::shorten;

/// How many failing checks of a sample are kept, and how many calls of each.
const MAX_FAILURES: usize = 50;
const MAX_CALLS: usize = 10;
const MAX_COMPLETION_CHARS: usize = 8000;

/// How much detail a judgement holds besides the checks that failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    Failures,
    Checks,
    /// Also the prints and the traceback.
    Transcript,
}

pub struct PreparedCase {
    pub(super) engine: Arc<Engine>,
    pub(super) sample: SampleScript,
    pub(super) control: Control,
    /// What a patch may be written against: the implementation as `tasks` shows it, and the whole script.
    pub(super) originals: [String; 2],
    /// The recorded one comes first.
    pub(super) variants: Vec<Variant>,
    pub(super) detail: Detail,
    pub notes: Vec<String>,
}

impl PreparedCase {
    /// The values of `N` that are run besides the recorded one.
    pub fn variants(&self) -> Vec<u32> {
        self.variants.iter().filter_map(|variant| variant.number).collect()
    }

    pub async fn judge(&self, completion: &str) -> Result<Judgement> {
        let checks_total = self.variants.iter().map(|variant| variant.expected.checks.len() as u64).sum();
        let (code, added_lines) = match self.code_in(completion) {
            Ok(found) => found,
            Err((status, why)) => {
                let completion = Some(shorten(completion, MAX_COMPLETION_CHARS).into_owned());
                return Ok(Judgement { checks_total, completion, ..Judgement::new(status, why) });
            }
        };
        let candidate = Candidate { added_lines, ..candidate::from_module(&code, &self.sample) };
        let mut judgement = self.judge_variant(Author::Sample, &candidate, &self.variants[0]).await?;
        for variant in &self.variants[1..] {
            if judgement.passed {
                judgement = judgement.followed_by(self.judge_variant(Author::Sample, &candidate, variant).await?);
            }
        }
        Ok(Judgement { code: Some(code), added_lines: added_lines as u64, checks_total, ..judgement })
    }

    /// The answer as a module, and how many lines had to be put before it.
    fn code_in(&self, completion: &str) -> Result<(String, usize), (Status, &'static str)> {
        match (Answer::find(completion, &self.originals.each_ref().map(String::as_str)), &self.sample.around_body) {
            (Answer::Module(code), _) => Ok((code, 0)),
            (Answer::Body { body, helpers }, Some((signature, after))) => Ok((
                [signature, &layout::indent(&body), after, &helpers].map(String::as_str).concat(),
                signature.lines().count(),
            )),
            (Answer::Body { .. }, None) => {
                Err((Status::Error, "this case's `solve` is no `def`, so a body alone cannot replace it"))
            }
            (Answer::PatchFailed, _) => Err((Status::Error, "the patch does not apply to the case's implementation")),
            (Answer::Absent, _) => {
                Err((Status::NoCode, "the completion neither defines `solve` nor is a function body"))
            }
        }
    }

    pub(super) async fn judge_variant(
        &self,
        author: Author,
        candidate: &Candidate,
        variant: &Variant,
    ) -> Result<Judgement> {
        let Variant { number, expected, .. } = variant;
        let trial = Trial { engine: &self.engine, author, script: &self.sample, candidate, variant };
        let run = trial.run(&self.sample, &variant.fixture).await?;
        let mut checks = expected.compare(run.checks().unwrap_or_default());
        match self.control.confirm(&trial, &run, &mut checks).await? {
            Confirmation::Settled => {}
            Confirmation::Killed(run) => return Ok(run.judge(&[], expected.exit_code, *number)),
            Confirmation::Unsettled(name) => {
                let why = format!("the checks rely on its `{name}`, and no `fixed` stage shows what that should give");
                return Ok(Judgement::new(Status::NotScored, &why));
            }
        }
        let mut judgement = run.judge(&checks, expected.exit_code, *number);
        if !judgement.passed || self.detail >= Detail::Checks {
            self.explain(&mut judgement, &run, &checks, *number);
        }
        judgement.transcript = (self.detail == Detail::Transcript).then(|| transcript::of(&run));
        Ok(judgement)
    }

    /// Adds the checks, and the calls that led to those that failed.
    fn explain(&self, judgement: &mut Judgement, run: &SampleRun, checks: &[JudgedCheck], variant: Option<u32>) {
        let mut calls = run.calls();
        if run.checks().is_none() {
            judgement.last_call = calls.pop().map(|(_, call)| call);
            return;
        }
        let graded = |(index, check): (usize, &JudgedCheck)| {
            // A check that makes no call of its own looks at what the one before it left.
            let latest = calls.iter().filter_map(|(next, _)| *next).rfind(|&next| next <= index);
            let own = calls.iter().filter(|(next, _)| next.is_some() && *next == latest && !check.passed());
            let mut own: Vec<_> = own.rev().take(MAX_CALLS).map(|(_, call)| call.clone()).collect();
            own.reverse();
            GradedCheck { calls: own, ..check.graded(variant) }
        };
        let failed = checks.iter().enumerate().filter(|(_, check)| !check.passed());
        judgement.failures = failed.take(MAX_FAILURES).map(graded).map(GradedCheck::shortened).collect();
        if self.detail >= Detail::Checks {
            judgement.checks = checks.iter().enumerate().map(graded).collect();
        }
    }
}
