//! The failures that may come from watching the values of a test.
//!
//! A hook takes a few frames of stack and may keep an object alive for longer, and a rare test notices that.

use super::ending::{Ending, Status};
use super::session::Session;
use super::test_id::TestId;
use crate::engine::Engine;
use crate::sandbox::Limit;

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
