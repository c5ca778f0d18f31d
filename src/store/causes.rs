//! The causes of a `drift` run: its stages, grouped by what changed. Every format takes them from here.

use std::cmp::Reverse;
use std::collections::HashMap;

use anyhow::Result;
use serde::Serialize;

use super::model::Report;
use crate::features::drift::Evidence;
use crate::judge::StageResult;

/// One thing that changed between two interpreters. These are the JSON report's `causes`.
/// All but `id`, the labels and the links is untrusted text.
#[derive(Debug, Clone, Serialize)]
pub struct Cause {
    /// The `cause_id` of its changes.
    pub id: String,
    pub title: String,
    /// The label of the interpreter that reproduces its stages; `None` if no interpreter does.
    pub good: Option<String>,
    pub bad: String,
    #[serde(flatten)]
    pub evidence: Evidence,
    /// In input order, and never empty.
    pub stages: Vec<Touched>,
}

/// A stage that a cause changes.
#[derive(Debug, Clone, Serialize)]
pub struct Touched {
    pub id: String,
    pub stage: String,
    pub record_index: u64,
    /// Whether it passed as recorded, and fails on the bad interpreter.
    pub now_fails: bool,
    /// Whether the baseline accepts the change.
    pub accepted: bool,
}

impl Cause {
    /// How many of its stages the baseline does not accept.
    pub fn unaccepted(&self) -> usize {
        self.stages.iter().filter(|stage| !stage.accepted).count()
    }
}

impl Report {
    /// Worst first: by the stages that fail the run, then by those that stopped passing. Ties stay in input order.
    pub fn causes(&self) -> Result<Vec<Cause>> {
        let (mut causes, mut places) = (Vec::<Cause>::new(), HashMap::new());
        for row in (self.drift.count() > 0).then(|| self.rows()).into_iter().flatten() {
            let row = row?;
            for change in row.finding.iter().flat_map(|finding| finding.changes()) {
                let result = row.results.iter().find(|result| result.interpreter == change.bad);
                let (Some(id), Some(result)) = (&change.cause_id, result) else { continue };
                let place = *places.entry(id.clone()).or_insert_with(|| {
                    causes.push(Cause {
                        id: id.clone(),
                        title: change.cause.clone().unwrap_or_default(),
                        good: change.good.clone(),
                        bad: change.bad.clone(),
                        evidence: change.evidence.clone().unwrap_or_default(),
                        stages: Vec::new(),
                    });
                    causes.len() - 1
                });
                causes[place].stages.push(Touched {
                    id: result.id.clone(),
                    stage: result.stage.clone(),
                    record_index: result.record_index,
                    now_fails: result.turned_to_passing() == Some(false),
                    accepted: result.accepted,
                });
            }
        }
        causes.sort_by_cached_key(|cause| {
            Reverse((
                cause.unaccepted(),
                cause.stages.iter().filter(|stage| stage.now_fails).count(),
                cause.stages.len(),
            ))
        });
        Ok(causes)
    }
}

impl StageResult {
    /// `Some(true)` if it failed as recorded and passes now, and `Some(false)` for the reverse. What
    /// the script says of its checks counts before its exit code, which some scripts never vary.
    pub fn turned_to_passing(&self) -> Option<bool> {
        let turn = |field: &str, passing: &str| {
            let change = self.differences.iter().find(|one| one.check.is_none() && one.field == field)?;
            let [before, now] = [&change.recorded, &change.observed].map(|side| side.as_deref() == Some(passing));
            (before != now).then_some(now)
        };
        turn("passed", "true").or_else(|| turn("exit_code", "0"))
    }
}
