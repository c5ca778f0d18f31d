//! Makes sure that no test fails because its values were watched.
//!
//! A hook takes a few frames of stack and may keep an object alive for longer, and a rare test notices that.

use anyhow::Result;

use super::super::confirm::Confirmer;
use super::super::ending::{Ending, Status, summary};
use super::super::request::Watch;
use super::super::runs::Run;
use super::super::session::Session;
use super::super::test_id::TestId;
use crate::engine::Engine;
use crate::sandbox::Limit;

/// Whether each further run is watched. A test that is flaky or needs other tests is unlikely to follow this pattern.
const CROSS_CHECKS: [bool; 5] = [true, false, true, false, true];
/// From this version on, code that is not the project's runs at full speed while it is watched.
const FIRST_WITH_MONITORING: u32 = 12;

/// The tests whose failures in a watched run have to be confirmed by a run that is not.
pub fn failed_while_watched<'a>(first: &'a Session, engine: &Engine) -> impl Iterator<Item = &'a TestId> {
    let is_slowed = engine.python().version.minor < FIRST_WITH_MONITORING;
    let may_be_disturbed = move |ending: &Ending| match ending.limit {
        Some(limit) => limit == Limit::Timeout && is_slowed,
        None => ending.fails() && ending.status != Status::Uncollected && ending.refusals.iter().all(|it| it.is_probe),
    };
    first.tests.iter().map(|test| &test.id).filter(move |id| first.endings.get(id).is_some_and(may_be_disturbed))
}

/// Gives a test its ending from `unwatched` if it ends in one way whenever it is watched, and in another when not.
pub async fn undo(python: usize, first: &mut Session, unwatched: &Session, confirmer: &Confirmer<'_>) -> Result<()> {
    let failed = failed_while_watched(first, &confirmer.engines[python]);
    let mut suspects: Vec<TestId> = failed.filter(|id| unwatched.endings.contains_key(id)).cloned().collect();
    let ends_alike = |id: &TestId, a: &Session, b: &Session| summary(a.ending(id)) == summary(b.ending(id));
    suspects.retain(|id| !ends_alike(id, first, unwatched));
    // A timeout is too slow to try again and again.
    let (mut disturbed, mut suspects): (Vec<_>, Vec<_>) =
        suspects.into_iter().partition(|id| first.endings[id].limit.is_some());
    for is_watched in CROSS_CHECKS {
        if suspects.is_empty() {
            break;
        }
        let mut run = confirmer.whole_suite(python, first);
        run.request.only = Some(first.locate(&suspects));
        run.request.watch = is_watched.then(|| Watch::again(first));
        let again = Run::all(vec![run], 1, confirmer.progress).await?;
        suspects.retain(|id| ends_alike(id, &again[0], if is_watched { first } else { unwatched }));
    }
    disturbed.append(&mut suspects);
    for id in disturbed {
        first.endings.insert(id.clone(), unwatched.endings[&id].clone());
    }
    Ok(())
}
