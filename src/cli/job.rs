//! Drives a `verify` or `drift` run from its flags to its exit code.

use std::io::IsTerminal;
use std::ops::ControlFlow;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Result;
use clap::Args;

use super::exit::Exit;
use super::interrupt::Interrupt;
use super::options::{EngineArgs, InputArgs, PolicyArgs, UNCONFINED_WARNING};
use super::output::{CaseInfo, Ending, GateArgs, Output, OutputArgs, RunInfo};
use crate::engine::{Engine, EngineKind};
use crate::jobs::drift::Finding;
use crate::python::Spec;
use crate::report::{Command, InterpreterInfo};
use crate::runner::EnginesDisagree;
use crate::runner::{self, Engines, Event, Judged, Plan, Read, Source, Tally};
use crate::settings::Settings;

/// The flags that `verify` and `drift` share.
#[derive(Debug, Args)]
pub struct JobArgs {
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    engine: EngineArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    gate: GateArgs,
}

/// With no `pythons`, it runs on all that are found. `follow_up` sees each judged stage.
pub fn run<FollowUp>(
    args: &JobArgs,
    command: Command,
    pythons: &[Spec],
    follow_up: fn(Judged) -> FollowUp,
) -> Result<Exit>
where
    FollowUp: Future<Output = Result<(Judged, Option<Finding>)>> + Send + 'static,
{
    let source = args.input.source()?;
    let settings = args.policy.apply(args.engine.settings());
    let settings = Settings { selection: source.selection.clone(), list_checks: args.output.verbose, ..settings };
    // The run is redone if the engines ever disagree.
    let source = if settings.engine == EngineKind::Warm { source.replayable() } else { source };
    let info = RunInfo {
        command,
        sandbox: settings.layers(),
        shard: source.selection.shard,
        options_sha256: settings.options_sha256(),
        python_per_record: pythons.contains(&Spec::Recorded),
    };
    let mut output = Output::open(&args.output, &args.gate, info)?;
    if !settings.confined {
        output.warn(UNCONFINED_WARNING);
    }
    let total = count_stages_aside(&source);
    let job = Job { pythons, source, output, total, stages_done: 0, tally: Tally::default() };
    runner::runtime(settings.jobs)?.block_on(job.run(settings, follow_up))
}

struct Job<'a> {
    pythons: &'a [Spec],
    source: Source,
    output: Output,
    total: Arc<OnceLock<u64>>,
    stages_done: u64,
    tally: Tally,
}

impl Job<'_> {
    async fn run<FollowUp>(mut self, mut settings: Settings, follow_up: fn(Judged) -> FollowUp) -> Result<Exit>
    where
        FollowUp: Future<Output = Result<(Judged, Option<Finding>)>> + Send + 'static,
    {
        let mut interrupt = Interrupt::listen()?;
        let ending = loop {
            let plan = match self.plan(settings.clone()).await {
                Ok(plan) => plan,
                // Ctrl-C also reaches an interpreter that is being probed.
                Err(error) => {
                    return tokio::time::timeout(Duration::from_millis(5), interrupt.wait()).await.or(Err(error));
                }
            };
            let source = self.source.clone();
            match runner::verify(&source, plan, follow_up, |event| self.consume(event), interrupt.wait()).await {
                Err(error) if error.is::<EnginesDisagree>() => {
                    self.output.warn(&format!("{error}; the whole run is redone on the fresh engine"));
                    self.output.restart();
                    (self.stages_done, settings.engine) = (0, EngineKind::Fresh);
                }
                ending => break ending,
            }
        };
        let written = self.output.finish(Ending {
            complete: matches!(ending, Ok(None)),
            records_read: self.tally.records_read,
            records_selected_before_sharding: self.tally.records_selected,
            input_sha256: self.tally.input_sha256(),
        });
        match (ending?, written) {
            (None, written) => written,
            (Some(signal), written) => {
                written.err().iter().for_each(super::print_error);
                Ok(signal)
            }
        }
    }

    async fn plan(&mut self, settings: Settings) -> Result<Plan> {
        let (engines, notes) = match self.pythons {
            [] => Engines::start_all(settings.clone()).await?,
            named => (Engines::start(named, settings.clone()).await?, Vec::new()),
        };
        notes.iter().for_each(|note| self.output.warn(note));
        if self.pythons.is_empty() && engines.fixed().len() == 1 {
            self.output.warn("only one Python was found, so no versions are compared; `uv python install` adds more");
        }
        engines.fixed().iter().for_each(|engine| self.announce(engine));
        Ok(Plan { engines, settings, journal: self.output.journal() })
    }

    fn consume(&mut self, event: Event<Finding>) -> Result<()> {
        match event {
            Event::Case { withheld, has_case_digest } => self.output.case(CaseInfo { withheld, has_case_digest }),
            Event::Stage { engines, results, extra } => {
                engines.iter().for_each(|engine| self.announce(engine));
                results.into_iter().try_for_each(|result| self.output.result(result))?;
                extra.map_or(Ok(()), |finding| self.output.drift(finding))?;
                self.stages_done += 1;
                self.output.progress(self.stages_done, self.total.get().copied());
            }
            Event::Problem(problem) => self.output.problem(problem),
            Event::PassedOver { file, why } => self.output.passed_over(&file, &why),
            Event::End(tally) => self.tally = tally,
        }
        Ok(())
    }

    /// The output says each thing only once.
    fn announce(&mut self, engine: &Engine) {
        let python = engine.python();
        self.output.interpreter(InterpreterInfo {
            label: python.label.clone(),
            implementation: python.implementation.clone(),
            version: python.version.to_string(),
            path: python.path.to_string_lossy().into_owned(),
        });
        engine.fallback_note().iter().for_each(|note| self.output.warn(note));
    }
}

/// Counts the selected stages for the progress display, once a run has proved long enough to show it.
fn count_stages_aside(source: &Source) -> Arc<OnceLock<u64>> {
    let total = Arc::new(OnceLock::new());
    if let Some(twin) = source.twin() {
        let (total, delay) = (Arc::clone(&total), if std::io::stderr().is_terminal() { 300 } else { 3000 });
        // Without this thread the display only lacks the time left.
        let _ = std::thread::Builder::new().spawn(move || {
            std::thread::sleep(Duration::from_millis(delay));
            let mut stages = 0;
            twin.read(|read| {
                stages += if let Read::Case(case, _) = read { case.stages.len() as u64 } else { 0 };
                ControlFlow::Continue(())
            });
            total.set(stages)
        });
    }
    total
}
