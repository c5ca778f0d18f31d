//! One case, made ready to judge samples. `prepare` builds it.

use std::sync::Arc;

use anyhow::Result;

use super::answer::Answer;
use super::candidate;
use super::expected::ExpectedChecks;
use super::judgement::{Judgement, Status};
use super::layout;
use super::referee::Referee;
use super::sample_run::SampleRun;
use super::template::{Candidate, SplicedScript};
use super::transcript;
use crate::engine::{Author, Engine};

/// How much detail a judgement holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    Counts,
    Checks,
    /// Also the prints, the traceback and the calls.
    Transcript,
}

pub struct PreparedCase {
    pub(super) engine: Arc<Engine>,
    pub(super) template: SplicedScript,
    /// Whether the template prints each actual value before it is compared.
    pub(super) is_watched: bool,
    /// The template that also prints each call, if a transcript is wanted.
    pub(super) tracer: Option<SplicedScript>,
    pub(super) referee: Option<Referee>,
    /// What a patch may be written against: the implementation as `tasks` shows it, and the whole script.
    pub(super) originals: [String; 2],
    pub(super) recorded: ExpectedChecks,
    /// Further values of `N`, with what the unmodified script expects for each.
    pub(super) variants: Vec<(u32, ExpectedChecks)>,
    pub(super) detail: Detail,
    pub notes: Vec<String>,
}

impl PreparedCase {
    /// The values of `N` that are run besides the recorded one.
    pub fn variants(&self) -> Vec<u32> {
        self.variants.iter().map(|(number, _)| *number).collect()
    }

    pub async fn judge(&self, completion: &str) -> Result<Judgement> {
        let sets = self.variants.iter().map(|(_, expected)| expected).chain([&self.recorded]);
        let checks_total = sets.map(|expected| expected.checks.len() as u64).sum();
        let (code, added_lines) = match self.code_in(completion) {
            Ok(found) => found,
            Err((status, why)) => return Ok(Judgement { checks_total, ..Judgement::new(status, why) }),
        };
        let candidate = Candidate { added_lines, ..candidate::from_module(&code, &self.template) };
        let mut judgement = self.judge_variant(Author::Sample, &candidate, &self.recorded, None).await?;
        for (number, expected) in &self.variants {
            if judgement.passed {
                judgement = judgement
                    .followed_by(self.judge_variant(Author::Sample, &candidate, expected, Some(*number)).await?);
            }
        }
        Ok(Judgement { code: Some(code), checks_total, ..judgement })
    }

    /// The answer as a module, and how many lines had to be put before it.
    fn code_in(&self, completion: &str) -> Result<(String, usize), (Status, &'static str)> {
        match (Answer::find(completion, &self.originals.each_ref().map(String::as_str)), &self.template.around_body) {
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

    /// Judges a candidate by one set of fixtures.
    pub(super) async fn judge_variant(
        &self,
        author: Author,
        candidate: &Candidate,
        expected: &ExpectedChecks,
        variant: Option<u32>,
    ) -> Result<Judgement> {
        let sample_run = SampleRun::run(&self.engine, author, self.template.splice(candidate, variant)).await?;
        let seen = self.is_watched.then(|| sample_run.seen());
        let mut checks = expected.compare(sample_run.checks().unwrap_or_default(), seen.as_deref());
        if let Some(referee) = &self.referee
            && !referee.rule(&self.engine, &mut checks, variant).await?
        {
            return Ok(Judgement::new(
                Status::NotScored,
                "the case's own script met a limit while it applied its rule",
            ));
        }
        let mut judgement = sample_run.judge(&checks, expected.exit_code, variant);
        if self.detail >= Detail::Checks && sample_run.checks().is_some() {
            judgement.checks = checks.iter().map(|check| check.graded(variant)).collect();
        }
        if let Some(tracer) = &self.tracer {
            let mut traced = None;
            if matches!(judgement.status, Status::Failed | Status::Error) {
                traced = Some(SampleRun::run(&self.engine, author, tracer.splice(candidate, variant)).await?);
            }
            judgement.transcript = Some(transcript::of(&sample_run, traced.as_ref(), &mut judgement.checks));
        }
        Ok(judgement)
    }
}
