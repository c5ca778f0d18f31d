//! Results as a reader counts them: one outcome for all the interpreters that agree on a stage,
//! joined to what `drift` found out about it.

use std::iter::Peekable;

use anyhow::Result;

use super::model::Report;
use super::wording;
use crate::jobs::drift::Change;
use crate::judge::{StageResult, Verdict};

pub struct Outcome {
    /// The result on the first of `interpreters`.
    pub result: StageResult,
    pub interpreters: Vec<String>,
    /// The changes between versions that lead to this outcome.
    pub changes: Vec<Change>,
}

impl Outcome {
    /// The body of the finding, as printable lines.
    pub fn lines(&self) -> Vec<String> {
        wording::finding(&self.result, &self.changes, wording::SOME_DIFFERENCES)
    }

    fn is_shared_by(&self, other: &StageResult) -> bool {
        let ours = &self.result;
        (ours.verdict, ours.reason, ours.accepted) == (other.verdict, other.reason, other.accepted)
            && (&ours.differences, &ours.varying, &ours.crash) == (&other.differences, &other.varying, &other.crash)
    }
}

/// The outcomes of each record in turn. No list is empty.
pub fn by_record(report: &Report) -> impl Iterator<Item = Result<Vec<Outcome>>> {
    let (mut results, mut drift) = (report.results().peekable(), report.drift.iter().peekable());
    std::iter::from_fn(move || {
        let index = match results.peek()? {
            Ok(first) => first.record_index,
            Err(_) => u64::MAX,
        };
        let mut gather = || {
            let mut outcomes = Vec::<Outcome>::new();
            for result in take_while(&mut results, |result| result.record_index == index)? {
                let interpreter = result.interpreter.clone();
                let mut of_this_stage = outcomes.iter_mut().rev().take_while(|one| one.result.stage == result.stage);
                match of_this_stage.find(|outcome| outcome.is_shared_by(&result)) {
                    Some(outcome) => outcome.interpreters.push(interpreter),
                    None => outcomes.push(Outcome { result, interpreters: vec![interpreter], changes: Vec::new() }),
                }
            }
            for finding in take_while(&mut drift, |finding| finding.record_index <= index)? {
                let drifted = outcomes.iter_mut().filter(|outcome| outcome.result.verdict == Verdict::Drifted);
                for outcome in drifted.filter(|outcome| outcome.result.stage == finding.stage) {
                    let leading_here = finding.changes().filter(|change| outcome.interpreters.contains(&change.bad));
                    outcome.changes = leading_here.cloned().collect();
                    let notes = &mut outcome.result.notes;
                    notes.retain(|note| !finding.notes.contains(note));
                    notes.extend(finding.notes.iter().cloned());
                }
            }
            Ok(outcomes)
        };
        Some(gather())
    })
}

/// The outcomes that did not reproduce and that the baseline does, or does not, accept.
pub fn findings(report: &Report, accepted: bool) -> impl Iterator<Item = Result<Outcome>> {
    let summary = &report.head.summary;
    let expected = if accepted { summary.accepted } else { summary.findings() - summary.accepted };
    // Spares a pass over the spool in the usual case.
    let records = (expected > 0).then(|| by_record(report)).into_iter().flatten();
    let is_wanted = move |result: &StageResult| result.verdict != Verdict::Reproduced && result.accepted == accepted;
    records.flat_map(move |record| match record {
        Ok(outcomes) => outcomes.into_iter().filter(|outcome| is_wanted(&outcome.result)).map(Ok).collect(),
        Err(error) => vec![Err(error)],
    })
}

/// Takes items while `belongs` holds, and leaves the next one. An error is always taken.
pub fn take_while<T>(
    items: &mut Peekable<impl Iterator<Item = Result<T>>>,
    belongs: impl Fn(&T) -> bool,
) -> Result<Vec<T>> {
    std::iter::from_fn(|| items.next_if(|item| item.as_ref().map_or(true, &belongs))).collect()
}
