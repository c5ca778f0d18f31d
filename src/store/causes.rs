//! The causes of a `drift` run: its stages, grouped by what changed. Every format takes them from here.

use std::cmp::Reverse;
use std::collections::HashMap;

use anyhow::Result;

use super::report::Report;
use crate::model::{Cause, Touched};

impl Report {
    /// Worst first: by the stages that fail the run, then by those that stopped passing. Ties stay in input order.
    pub fn causes(&self) -> Result<Vec<Cause>> {
        let (mut causes, mut places) = (Vec::<Cause>::new(), HashMap::new());
        for row in (self.drift.count() > 0).then(|| self.rows()).into_iter().flatten() {
            let row = row?;
            for change in row.explanation.iter().flat_map(|explanation| explanation.changes()) {
                let result = row.results.iter().find(|result| result.interpreter == change.bad);
                let (Some(id), Some(result)) = (&change.cause_id, result) else { continue };
                let place = *places.entry(id.clone()).or_insert_with(|| {
                    causes.push(Cause {
                        id: id.clone(),
                        title: change.cause.clone().unwrap_or_default(),
                        proved: change.proved,
                        good: change.good.clone(),
                        bad: change.bad.clone(),
                        evidence: change.evidence.clone().unwrap_or_default(),
                        stages: Vec::new(),
                    });
                    causes.len() - 1
                });
                if change.proved && !causes[place].proved {
                    (causes[place].title, causes[place].proved) = (change.cause.clone().unwrap_or_default(), true);
                }
                causes[place].stages.push(Touched {
                    id: result.id.clone(),
                    stage: result.stage.clone(),
                    record_index: result.record_index,
                    now_fails: result.turned_to_passing() == Some(false),
                    accepted: result.accepted,
                    target: result.target(),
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
