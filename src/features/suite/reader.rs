//! Reads what the observer in one process reports, while it runs, and gives each refusal to the step that met it.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::ending::{Ending, Refused, Status};
use super::session::{RunnerVersion, Session};
use super::test_id::{Collected, TestId};
use super::warnings::Warning;
use crate::guest;
use crate::runner::Progress;
use crate::sandbox::{MAX_TIMELINE, Refusal};

/// How many refusals of each kind, probes and others, one step keeps.
const MAX_REFUSALS: usize = 8;

/// reporter.py sends these.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Message {
    Runner(RunnerVersion),
    Begin(TestId),
    /// The collection that began last went well.
    Collected,
    /// `to_run` has the places in `all` of the tests that this process runs.
    Tests {
        all: Vec<Collected>,
        to_run: Vec<usize>,
        left_out: Vec<TestId>,
    },
    End(TestId, Box<Ending>),
    Warning(String, Warning),
    Note(String),
    /// The latest step raised an exception that ends the runner.
    Interrupted,
    Finished,
}

pub struct Reader<'a> {
    pub session: &'a mut Session,
    /// The names that the tests are to get, from an earlier run.
    known: &'a [Collected],
    progress: &'a Progress,
    aliases: HashMap<TestId, TestId>,
    bytes_read: usize,
    refusals_read: usize,
    refusals: HashMap<TestId, Vec<Refused>>,
    /// The steps that have begun and not ended, outermost first.
    pub running: Vec<TestId>,
    /// The tests that it has yet to end. `None` until they are collected.
    pub pending: Option<BTreeSet<TestId>>,
    /// The tests that it has ended, in order.
    pub ended: Vec<TestId>,
    /// Whether it reported anything for which a runner exits with an error.
    pub has_failures: bool,
    pub is_interrupted: bool,
    pub is_finished: bool,
}

impl<'a> Reader<'a> {
    pub fn new(session: &'a mut Session, known: &'a [Collected], progress: &'a Progress) -> Self {
        Self {
            session,
            known,
            progress,
            aliases: HashMap::new(),
            bytes_read: 0,
            refusals_read: 0,
            refusals: HashMap::new(),
            running: Vec::new(),
            pending: None,
            ended: Vec::new(),
            has_failures: false,
            is_interrupted: false,
            is_finished: false,
        }
    }

    /// Takes all that the process has printed and been refused so far.
    pub fn read(&mut self, stdout: &[u8], timeline: &[(Duration, Refusal)]) -> Result<()> {
        let unread = &stdout[self.bytes_read..];
        let Some(last_break) = memchr::memrchr(b'\n', unread) else { return Ok(()) };
        self.bytes_read += last_break;
        for reply in guest::replies(&unread[..=last_break]) {
            let (nanoseconds, message) = reply.context("cannot read a report of the test observer")?;
            self.take_refusals(timeline, Duration::from_nanos(nanoseconds));
            self.take(message);
        }
        Ok(())
    }

    /// Gives the refusals up to `time` to the step that is running.
    pub fn take_refusals(&mut self, timeline: &[(Duration, Refusal)], time: Duration) {
        // Nothing is known of what came after a timeline that is full, so its last refusal counts for every step.
        let start = self.refusals_read.min(MAX_TIMELINE - 1);
        let fresh = timeline.get(start..).unwrap_or_default().iter().take_while(|(at, _)| *at <= time);
        self.refusals_read = start + fresh.clone().count();
        for (_, refusal) in fresh.filter(|(_, refusal)| !refusal.is_routine()) {
            let step = self.running.last().cloned().unwrap_or_default();
            let (known, refused) = (self.refusals.entry(step).or_default(), Refused::new(refusal));
            let of_its_kind = known.iter().filter(|one| one.is_probe == refused.is_probe).count();
            if of_its_kind < MAX_REFUSALS && !known.contains(&refused) {
                known.push(refused);
            }
        }
    }

    fn take(&mut self, message: Message) {
        match message {
            Message::Runner(runner) => self.session.runner = Some(runner),
            Message::Begin(id) => self.running.push(self.alias(id)),
            Message::Collected => {
                if let Some(id) = self.running.pop() {
                    self.keep_refusals(id);
                }
            }
            Message::Tests { all, to_run, left_out } => self.take_tests(all, &to_run, left_out),
            Message::End(id, ending) => self.end(self.alias(id), *ending),
            Message::Warning(file, warning) => _ = self.session.warnings.entry(warning).or_default().insert(file),
            Message::Note(note) => _ = self.session.notes.insert(note),
            Message::Interrupted => self.is_interrupted = true,
            Message::Finished => self.is_finished = true,
        }
    }

    fn take_tests(&mut self, mut all: Vec<Collected>, to_run: &[usize], left_out: Vec<TestId>) {
        let earlier = std::mem::take(&mut self.session.tests);
        self.aliases = self.session.aliases(if earlier.is_empty() { self.known } else { &earlier }, &all);
        for test in &mut all {
            test.id = self.alias(std::mem::take(&mut test.id));
        }
        self.pending = Some(to_run.iter().filter_map(|&at| Some(all.get(at)?.id.clone())).collect());
        if earlier.is_empty() {
            self.progress.expect(to_run.len() as u64);
        }
        self.session.tests = if earlier.is_empty() { all } else { earlier };
        self.session.left_out.extend(left_out);
    }

    fn alias(&self, id: TestId) -> TestId {
        self.aliases.get(&id).cloned().unwrap_or(id)
    }

    /// A step's first ending stands.
    pub fn end(&mut self, id: TestId, mut ending: Ending) {
        self.running.retain(|running| *running != id);
        self.has_failures |= ending.fails() || matches!(ending.status, Status::Xpassed | Status::NeedsPytest);
        if self.pending.as_mut().is_some_and(|pending| pending.remove(&id)) {
            self.progress.advance();
            self.ended.push(id.clone());
        }
        ending.refusals = self.refusals.remove(&id).unwrap_or_default();
        if !ending.refusals.is_empty() && !ending.passes() {
            self.session.refused.push(id.clone());
        }
        match self.session.endings.get_mut(&id) {
            Some(known) if known.status == Status::Passed && id.name.is_empty() => {
                ending.refusals.splice(..0, known.refusals.drain(..));
                *known = ending;
            }
            Some(known) => known.refusals.append(&mut ending.refusals),
            None => _ = self.session.endings.insert(id, ending),
        }
    }

    /// A holder that was collected has an ending only if it met a refusal.
    pub fn keep_refusals(&mut self, holder: TestId) {
        if self.refusals.contains_key(&holder) {
            self.end(holder, Ending::default());
        }
    }
}
