//! The one join of results with what `drift` found out about them. Every format reads a report through it.

use std::iter::Peekable;

use anyhow::Result;

use super::report::Report;
use crate::model::{Change, Explanation, Row, StageResult, Verdict};

/// The interpreters that give one stage the same result.
pub struct Agreement {
    /// The result on the interpreter of the nearest change, or else on the first, with the finding's notes.
    pub result: StageResult,
    pub interpreters: Vec<String>,
    /// The changes between versions that lead to this result.
    pub changes: Vec<Change>,
}

impl Report {
    /// Each stage, in input order.
    pub fn rows(&self) -> impl Iterator<Item = Result<Row>> {
        join(self.results(), self.drift.iter())
    }

    /// What did not reproduce, and the baseline does not accept.
    pub fn findings(&self) -> impl Iterator<Item = Result<Agreement>> {
        let summary = &self.head.summary;
        let expected = summary.findings() - summary.accepted;
        // Spares a pass over the spool in the usual case.
        let rows = (expected > 0).then(|| self.rows()).into_iter().flatten();
        rows.flat_map(move |row| match row {
            Ok(row) => row.agreements().into_iter().filter(|one| one.result.fails_run()).map(Ok).collect(),
            Err(error) => vec![Err(error)],
        })
    }
}

impl Row {
    pub fn agreements(&self) -> Vec<Agreement> {
        let mut agreements = Vec::<Agreement>::new();
        let rank = |result: &StageResult| {
            self.changes().position(|change| change.bad == result.interpreter).unwrap_or(usize::MAX)
        };
        for result in &self.results {
            let interpreter = result.interpreter.clone();
            match agreements.iter_mut().find(|known| is_same(&known.result, result)) {
                Some(known) => {
                    known.interpreters.push(interpreter);
                    if rank(result) < rank(&known.result) {
                        known.result = result.clone();
                    }
                }
                None => agreements.push(Agreement {
                    result: result.clone(),
                    interpreters: vec![interpreter],
                    changes: Vec::new(),
                }),
            }
        }
        let Some(explanation) = &self.explanation else { return agreements };
        for drifted in agreements.iter_mut().filter(|one| one.result.verdict == Verdict::Drifted) {
            let leading_here = explanation.changes().filter(|change| drifted.interpreters.contains(&change.bad));
            drifted.changes = leading_here.cloned().collect();
            drifted.result.notes.retain(|note| !explanation.notes.contains(note));
            drifted.result.notes.extend(explanation.notes.iter().cloned());
        }
        agreements
    }
}

fn is_same(a: &StageResult, b: &StageResult) -> bool {
    (a.accepted, &a.baseline_note) == (b.accepted, &b.baseline_note) && a.has_same_outcome(b)
}

/// Both lists must be in input order.
pub(super) fn join(
    results: impl Iterator<Item = Result<StageResult>>,
    explanations: impl Iterator<Item = Result<Explanation>>,
) -> impl Iterator<Item = Result<Row>> {
    let mut explanations = explanations.peekable();
    runs(results, |a, b| (a.record_index, &a.id, &a.stage) == (b.record_index, &b.id, &b.stage)).map(move |results| {
        let results = results?;
        let is_its = |one: &Explanation| {
            (one.record_index, &one.id, &one.stage) == (results[0].record_index, &results[0].id, &results[0].stage)
        };
        Ok(Row { explanation: next_if(&mut explanations, is_its)?, results })
    })
}

/// Groups neighbours that belong together. No group is empty.
fn runs<T>(items: impl Iterator<Item = Result<T>>, belong: fn(&T, &T) -> bool) -> impl Iterator<Item = Result<Vec<T>>> {
    let mut items = items.peekable();
    std::iter::from_fn(move || {
        let first = items.next()?;
        Some(first.and_then(|first| {
            let mut run = vec![first];
            while let Some(item) = next_if(&mut items, |item| belong(&run[0], item))? {
                run.push(item);
            }
            Ok(run)
        }))
    })
}

fn next_if<T>(
    items: &mut Peekable<impl Iterator<Item = Result<T>>>,
    is_wanted: impl Fn(&T) -> bool,
) -> Result<Option<T>> {
    items.next_if(|item| item.as_ref().map_or(true, is_wanted)).transpose()
}
