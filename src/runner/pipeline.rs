//! Takes a job from start-up to its end.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::ControlFlow;
use std::pin::pin;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::mpsc;

use super::engines::Engines;
use super::event::Event;
use super::job::Job;
use super::ordered::ordered;
use super::progress::{Progress, TestProgress};
use super::queue::Kind;
use super::reading::{Cases, Found};
use crate::case::Script;
use crate::exit::Exit;
use crate::input::{Problem, Selected};
use crate::interrupt;
use crate::settings::Settings;

/// Values nest 1,000 deep, and are compared and dropped by recursion.
pub const STACK_BYTES: usize = 8 << 20;
/// Enough to keep the workers fed.
const READ_AHEAD: usize = 32;
/// After a record that takes this much memory, no more is read until the workers have taken its tasks.
const HEAVY_BYTES: usize = 1 << 20;
/// A record that takes no more than this may wait for the worker that suits it, since many can wait at once.
const LIGHT_BYTES: usize = 128 << 10;
const UNCONFINED: &str = "--no-sandbox: scripts run with all of your rights; only time and output are limited";

/// How a run that had started came to its end.
pub enum Ending {
    Complete,
    Interrupted(Exit),
    Failed(anyhow::Error),
}

/// A runtime for `jobs` scripts at a time. Its workers mostly wait, so a few serve many jobs.
pub fn runtime(jobs: usize) -> Result<Runtime> {
    // The command resets the signal for itself. The library must not, in a program that is not its own.
    anyhow::ensure!(
        !crate::sandbox::host::loses_exit_codes(),
        "this program ignores SIGCHLD, so exit codes are lost\n\
         help: set SIGCHLD to SIG_DFL before calling failmap, or run the `failmap` command"
    );
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(jobs.clamp(1, cores)).thread_stack_size(STACK_BYTES).enable_all();
    builder.build().context("cannot start worker threads")
}

/// Runs a job on `cases`, and blocks until it is over. An error means that it could not start.
///
/// If the warm engine proves wrong, the run is redone on the fresh one. `new_job` is then called
/// again, so that nothing learned from the warm engine is left.
pub fn run<J: Job>(
    settings: &Settings,
    cases: &Cases,
    new_job: impl Fn() -> J,
    consume: impl FnMut(Event<J::Output>) -> Result<()>,
) -> Result<Ending> {
    let mut relay = Relay { consume, warnings: HashSet::new(), pythons: HashSet::new() };
    if !settings.confined {
        relay.warn(UNCONFINED.to_owned())?;
    }
    runtime(settings.jobs)?.block_on(async {
        let mut is_redo = false;
        loop {
            let started = tokio::select! {
                biased;
                signal = interrupt::wait() => return Ok(Ending::Interrupted(signal)),
                started = Engines::start(settings.clone(), is_redo) => started,
            };
            let engines = match started {
                Ok(engines) => Arc::new(engines),
                Err(error) => return interrupt::received().map(Ending::Interrupted).ok_or(error),
            };
            match (attempt(new_job(), cases, engines, &mut relay).await, interrupt::received()) {
                (Ok(ControlFlow::Continue(())), _) => is_redo = true,
                (Ok(ControlFlow::Break(ending)), _) => return Ok(ending),
                (Err(_), Some(signal)) => return Ok(Ending::Interrupted(signal)),
                (Err(error), None) => return Ok(Ending::Failed(error)),
            }
        }
    })
}

/// One pass over the input. It continues if the run has to be redone.
async fn attempt<J: Job>(
    job: J,
    cases: &Cases,
    engines: Arc<Engines>,
    relay: &mut Relay<impl FnMut(Event<J::Output>) -> Result<()>>,
) -> Result<ControlFlow<Ending>> {
    relay.announce(&engines)?;
    let mut made = {
        let progress = Progress::default();
        let (mut changes, mut making) = (progress.subscribe(), pin!(job.make_cases(&engines, &progress)));
        loop {
            tokio::select! {
                biased;
                signal = interrupt::wait() => return Ok(ControlFlow::Break(Ending::Interrupted(signal))),
                made = &mut making => break made?,
                Ok(()) = changes.changed() => {
                    let latest = changes.borrow_and_update().clone();
                    relay.pass(Event::Progress(TestProgress::Running(latest)))?;
                }
            }
        }
    };
    made.warnings.drain(..).try_for_each(|warning| relay.warn(warning))?;
    if !made.to_explain.is_empty() {
        let changed = std::mem::take(&mut made.to_explain);
        relay.pass(Event::Progress(TestProgress::Explaining { changed, results: made.results }))?;
    }
    let job = Arc::new(job);
    let tasks = read_aside(cases.after(made), Arc::clone(&job))?;
    let for_workers = Arc::clone(&engines);
    let work = move |event: Event<J::Task>| {
        let (job, engines) = (Arc::clone(&job), Arc::clone(&for_workers));
        async move {
            match event.into_item() {
                Ok(task) => job.work(task, &engines).await.map(Event::Item),
                Err(event) => Ok(event),
            }
        }
    };
    let weigh = |event: &Event<J::Output>| if let Event::Item(output) = event { J::weigh(output) + 256 } else { 256 };
    let mut tally = None;
    let consume = |event| {
        if engines.disagreement().is_some() {
            return Ok(ControlFlow::Break(()));
        }
        relay.announce(&engines)?;
        match event {
            // In a run that is cut short, the end of the input can overtake work that never finishes.
            Event::End(end) => tally = Some(end),
            event => relay.pass(event)?,
        }
        Ok(ControlFlow::Continue(()))
    };
    let stopped = ordered(tasks, engines.jobs(), work, weigh, consume, interrupt::wait()).await;
    if let Some(digest) = engines.disagreement() {
        ensure!(
            J::CAN_BE_REDONE,
            "the warm and fresh engines disagree on the script with SHA-256 {digest}, \
             so no answer given so far can be trusted\nhelp: discard them, and start again with --engine fresh"
        );
        relay.warn(format!(
            "the warm and fresh engines disagree on the script with SHA-256 {digest}; \
             the whole run is redone on the fresh engine"
        ))?;
        return relay.pass(Event::Restart).map(ControlFlow::Continue);
    }
    if let Some(signal) = stopped?.or(interrupt::received()) {
        return Ok(ControlFlow::Break(Ending::Interrupted(signal)));
    }
    relay.pass(Event::End(tally.context("reading the input stopped before its end")?))?;
    Ok(ControlFlow::Break(Ending::Complete))
}

type Tasks<J> = mpsc::Receiver<(Kind, Event<<J as Job>::Task>)>;

/// Reads and splits the cases on a thread of its own, which ends when the receiver is dropped.
fn read_aside<J: Job>(cases: Cases, job: Arc<J>) -> Result<Tasks<J>> {
    let (sender, receiver) = mpsc::channel(READ_AHEAD);
    let runtime = Handle::current();
    let split = move |event: Event<Found>| {
        let flow = |is_heard: bool| if is_heard { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
        let has_room_for = |tasks| runtime.block_on(sender.reserve_many(tasks)).is_ok();
        let bytes = if let Event::Item(found) = &event { found.case.record.weight() } else { 0 };
        let send = |event| {
            let script = if let Event::Item(task) = &event { J::script(task) } else { None };
            let kind = script.filter(|_| bytes <= LIGHT_BYTES).map(kind_by_imports);
            // Waking for each single place would cost more than reading a record does.
            flow((sender.capacity() > 0 || has_room_for(READ_AHEAD / 2)) && sender.blocking_send((kind, event)).is_ok())
        };
        let tasks = match event.into_item() {
            Ok(Found { case, record_index, selected: Selected::Yes }) => match job.objection(&case) {
                Some(message) => {
                    let (file, line) = (case.origin.file.to_string(), Some(case.origin.line).filter(|line| *line > 1));
                    return send(Event::Problem(Problem { file, line, message }));
                }
                None => job.tasks(*case, record_index),
            },
            Ok(Found { case, selected, .. }) => job.unselected(&case, selected == Selected::OtherShard),
            Err(end @ Event::End(_)) => {
                job.further_tasks(&mut |task| send(Event::Item(task)))?;
                return send(end);
            }
            Err(event) => return send(event),
        };
        tasks.into_iter().map(Event::Item).try_for_each(&send)?;
        flow(bytes <= HEAVY_BYTES || has_room_for(READ_AHEAD))
    };
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
    thread.spawn(move || cases.read(split)).context("cannot start a thread to read the input")?;
    Ok(receiver)
}

/// Each worker makes its own template for a list of imports. A wrong guess at the list costs only time.
fn kind_by_imports(script: &Script) -> u64 {
    let mut hasher = DefaultHasher::new();
    for line in script.source().lines().filter(|line| line.starts_with("import ") || line.starts_with("from ")) {
        line.split(' ').nth(1).hash(&mut hasher);
    }
    hasher.finish()
}

/// Hands events to the consumer, each warning and each Python only once.
struct Relay<Consume> {
    consume: Consume,
    warnings: HashSet<String>,
    pythons: HashSet<String>,
}

impl<Consume> Relay<Consume> {
    fn pass<Item>(&mut self, event: Event<Item>) -> Result<()>
    where
        Consume: FnMut(Event<Item>) -> Result<()>,
    {
        let is_new = match &event {
            Event::Warning(warning) => self.warnings.insert(warning.clone()),
            Event::Python(python) => self.pythons.insert(python.label.clone()),
            _ => true,
        };
        if is_new { (self.consume)(event) } else { Ok(()) }
    }

    fn warn<Item>(&mut self, warning: String) -> Result<()>
    where
        Consume: FnMut(Event<Item>) -> Result<()>,
    {
        self.pass(Event::Warning(warning))
    }

    fn announce<Item>(&mut self, engines: &Engines) -> Result<()>
    where
        Consume: FnMut(Event<Item>) -> Result<()>,
    {
        engines.started().iter().try_for_each(|engine| self.pass(Event::Python(Arc::clone(engine.python()))))?;
        engines.warnings().into_iter().try_for_each(|warning| self.warn(warning))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::case::Case;

    /// Tells of each case that is read.
    struct Teller(std::sync::mpsc::Sender<()>);

    impl Job for Teller {
        type Task = ();
        type Output = ();

        fn tasks(&self, _: Case, _: u64) -> Vec<()> {
            vec![self.0.send(()).unwrap()]
        }

        async fn work(&self, (): (), _: &Engines) -> Result<()> {
            Ok(())
        }

        fn weigh((): &()) -> usize {
            0
        }
    }

    #[test]
    fn no_record_is_read_while_a_heavy_one_waits() {
        let (file, text) = (tempfile::NamedTempFile::new().unwrap(), "x".repeat(HEAVY_BYTES));
        let record =
            format!(r#"{{"id": "A", "implementations": {{"a": {{"source": "", "sha256": ""}}}}, "x": "{text}"}}"#);
        std::fs::write(&file, record.repeat(2)).unwrap();
        let cases = Cases::new(&Settings { paths: vec![file.path().into()], ..Settings::default() });
        let (teller, told) = std::sync::mpsc::channel();
        let runtime = Builder::new_current_thread().build().unwrap();
        let _inside = runtime.enter();
        let tasks = read_aside(cases, Arc::new(Teller(teller))).unwrap();
        while tasks.is_empty() {
            std::thread::yield_now();
        }
        drop(tasks);
        assert_eq!(told.iter().count(), 1);
    }
}
