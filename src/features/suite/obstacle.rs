//! Why a test was not checked.

use std::collections::BTreeSet;

use super::ending::{Comparable, Ending, Refused, Status};
use super::request::Runner;
use super::session::Session;
use super::test_id::TestId;
use crate::engine::Engine;
use crate::judge::Flakiness;
use crate::model::{Reason, Verdict};

const INTERRUPTED: &str = "[Errno 4] Interrupted system call";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Obstacle {
    /// The test itself, or the class, file, folder or run that kept it from running.
    pub source: TestId,
    pub verdict: Verdict,
    pub reason: Option<Reason>,
    /// With the remedy.
    pub message: String,
    /// For a flaky test, each way in which it ended.
    pub outcomes: BTreeSet<String>,
}

/// One Python's run of a suite.
pub struct Side<'a> {
    pub engine: &'a Engine,
    pub session: &'a Session,
    pub runner: Runner,
    pub is_reference: bool,
}

impl Side<'_> {
    /// What kept `id` from showing its own behaviour here. `counterpart` is how it ended on the other Python.
    pub fn obstacle(&self, id: &TestId, counterpart: Option<&Ending>) -> Option<Obstacle> {
        let Some((source, ending)) = self.session.fate(id) else {
            // It may have been left out because of a refusal.
            let (holder, refused) = self.refusal_in_holders(id).filter(|(_, refused)| !refused.is_probe)?;
            return Some(Obstacle::refusal(holder, refused, holder));
        };
        let (label, runner) = (&self.engine.python().label, self.runner);
        let aborted = |reason, why: String| Some(Obstacle::new(source, Verdict::Aborted, Some(reason), &why));
        let unrecorded = |why: String| Some(Obstacle::new(source, Verdict::Unrecorded, None, &why));
        if let Some(limit) = ending.limit {
            return aborted(limit.into(), format!("it exceeded {}", self.engine.limits().describe(limit)));
        }
        let is_alike = counterpart.is_some_and(|other| other.summary() == ending.summary());
        match ending.exception.as_deref().filter(|_| ending.status == Status::Crashed) {
            Some("SIGKILL") => {
                return aborted(Reason::Memory, "the system killed it, as it does when memory runs out".to_owned());
            }
            Some("SIGTERM") if is_alike => return aborted(Reason::NotRun, "it was ended by SIGTERM".to_owned()),
            _ => {}
        }
        if let Some((step, refused)) = self.refusal(source, ending, counterpart) {
            return Some(Obstacle::refusal(source, refused, step));
        }
        // Outside the sandbox, Python repeats every call that a signal can interrupt.
        if self.engine.is_confined() && ending.fails() && ending.message.starts_with(INTERRUPTED) {
            let why = "a signal interrupted a call while the sandbox checked it; --no-sandbox avoids that";
            return aborted(Reason::Sandbox, why.to_owned());
        }
        if self.session.has_unseen_refusals && !ending.passes() && !counterpart.is_some_and(Ending::passes) {
            let why = "it does not pass, and this host hides what the sandbox refuses; `failmap doctor` says why";
            return aborted(Reason::Sandbox, why.to_owned());
        }
        let is_uncollected = ending.status == Status::Uncollected || ending.failed_in_set_up && source.name.is_empty();
        match ending.status {
            Status::NeedsPytest => unrecorded("it needs pytest".to_owned()),
            Status::NotRun if let Some(why) = &ending.why_not_run => aborted(Reason::NotRun, why.clone()),
            Status::NotRun if ending.message.is_empty() && ending.exception.is_none() => {
                aborted(Reason::NotRun, format!("{runner} collected it, but did not run it"))
            }
            Status::NotRun => aborted(Reason::NotRun, format!("{runner} stopped before it ran: {}", ending.cause())),
            _ if is_uncollected && self.is_reference && *source == TestId::SESSION => {
                unrecorded(format!("{runner} cannot start on {label}: {}", ending.cause()))
            }
            _ if is_uncollected && self.is_reference => {
                unrecorded(format!("it cannot be collected on {label}: {}", ending.cause()))
            }
            _ => None,
        }
    }

    /// The refusal that may have decided how a step ended, and the step that met it.
    fn refusal<'a>(
        &'a self,
        id: &'a TestId,
        ending: &'a Ending,
        counterpart: Option<&Ending>,
    ) -> Option<(&'a TestId, &'a Refused)> {
        let is_to_blame = |refused: &&Refused| match counterpart.filter(|other| other.refusals.contains(refused)) {
            // If it passes in spite of a refusal on one Python, that refusal is not why it fails on the other.
            Some(other) if other.passes() && ending.fails() || other.fails() && ending.passes() => false,
            _ => !ending.passes() || !refused.is_probe,
        };
        let own = ending.refusals.iter().filter(|refused| !refused.is_from_git);
        let own = own.filter(is_to_blame).min_by_key(|refused| refused.is_probe);
        let inherited = || match ending.status {
            Status::Skipped => self.refusal_in_holders(id).or_else(|| self.refusal_in_fixture(id, ending)),
            _ if ending.failed_in_set_up => self.refusal_in_fixture(id, ending),
            _ => None,
        };
        let blamed = own.map(|refused| (id, refused)).or_else(|| inherited().filter(|(_, it)| !it.is_from_git));
        blamed.or_else(|| self.refusal_of_git(id, ending, counterpart?))
    }

    /// Git is refused on both Pythons, so it explains no difference. It may be why a test fails or skips alike.
    fn refusal_of_git<'a>(
        &'a self,
        id: &'a TestId,
        ending: &'a Ending,
        counterpart: &Ending,
    ) -> Option<(&'a TestId, &'a Refused)> {
        let essentials = Comparable { subtests: false, runner_wording: false, ..Comparable::USUAL };
        if ending.passes() || ending.describe(essentials) != counterpart.describe(essentials) {
            return None;
        }
        // Plugins run git as they start, which says nothing about a test that is skipped for its platform.
        let names_git = ending.message.split(|c: char| !c.is_alphabetic()).any(|it| it.eq_ignore_ascii_case("git"));
        let holders = id.holders().filter_map(|holder| self.session.endings.get_key_value(&holder));
        let holders = holders.filter(|(holder, _)| holder.file == id.file || ending.fails() || names_git);
        let mut steps = [(id, ending)].into_iter().chain(holders);
        steps.find_map(|(step, its_ending)| Some((step, its_ending.refusals.iter().find(|it| it.is_from_git)?)))
    }

    /// A refusal while its file or a `conftest.py` was imported.
    fn refusal_in_holders(&self, id: &TestId) -> Option<(&TestId, &Refused)> {
        let holders = id.holders().filter_map(|holder| self.session.endings.get_key_value(&holder));
        let refusals = holders.flat_map(|(holder, ending)| ending.refusals.iter().map(move |one| (holder, one)));
        refusals
            .filter(|(holder, refused)| holder.file == id.file || !refused.is_probe)
            .min_by_key(|(_, it)| (it.is_probe, it.is_from_git))
    }

    /// A shared fixture runs for its first test only, and the others get the same exception again.
    fn refusal_in_fixture(&self, id: &TestId, ending: &Ending) -> Option<(&TestId, &Refused)> {
        let is_same = |it: &Ending| {
            (it.status, &it.exception, &it.message, &it.place)
                == (ending.status, &ending.exception, &ending.message, &ending.place)
        };
        let mut refused = self.session.refused.iter().filter_map(|other| self.session.endings.get_key_value(other));
        let (first, its_ending) = refused.find(|(other, it)| *other != id && is_same(it))?;
        Some((first, its_ending.refusals.iter().min_by_key(|refused| refused.is_probe)?))
    }
}

impl Obstacle {
    pub fn new(source: &TestId, verdict: Verdict, reason: Option<Reason>, why: &str) -> Self {
        let message = format!("not checked: {why}");
        Self { source: source.clone(), verdict, reason, message, outcomes: BTreeSet::new() }
    }

    /// `step` is the one that met the refusal.
    fn refusal(source: &TestId, Refused { act, remedy, .. }: &Refused, step: &TestId) -> Self {
        let when = match step {
            _ if *step == TestId::SESSION => " outside any test".to_owned(),
            _ if step.name.is_empty() => format!(" while {step} was collected"),
            _ if step != source => format!(" in {step}"),
            _ => String::new(),
        };
        let why = format!("the sandbox refused to {act}{when}; {remedy}");
        Self::new(source, Verdict::Aborted, Some(Reason::Sandbox), &why)
    }

    pub fn failed_set_up(id: &TestId, ending: &Ending) -> Self {
        let why = format!("its body never ran, because its set-up fails on each Python: {}", ending.cause());
        Self::new(id, Verdict::Aborted, Some(Reason::NotRun), &why)
    }

    pub fn flaky(id: &TestId, flakiness: Flakiness, python: &str, outcomes: BTreeSet<String>) -> Self {
        let how = match flakiness {
            Flakiness::HashOrder => "with the hash seed",
            Flakiness::MemoryLayout => "with addresses in memory, or with when the garbage collector runs",
            Flakiness::Unstable => "from run to run",
        };
        let why = format!("on {python} its outcome changes {how}");
        Self { outcomes, ..Self::new(id, Verdict::Flaky, Some(flakiness.into()), &why) }
    }
}
