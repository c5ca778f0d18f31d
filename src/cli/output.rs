//! Where the events of a run go: the console, the baseline, the journal and the report files.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow};
use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::{Args, ValueEnum};

use super::exit::{Exit, usage};
use crate::atomic::AtomicFile;
use crate::input::{Event, Inputs, Problem, Shard};
use crate::jobs::drift::Finding;
use crate::judge::StageResult;
use crate::report::{
    Baseline, Command, Console, Head, Identity, InterpreterInfo, JournalFile, Mode, Report, ReportFile, Status,
    UnusableJournal, Verbosity,
};
use crate::runner::Journal;

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Human,
    Json,
}

#[derive(Debug, Clone, Args)]
#[command(next_help_heading = "Output")]
pub struct OutputArgs {
    /// What goes to stdout; progress and warnings go to stderr
    #[arg(long, value_enum, default_value = "human")]
    pub format: Format,

    /// Also write a report: .json, .xml (JUnit), .md or .html; repeats
    #[arg(long, value_name = "FILE", value_parser = PathBufValueParser::new().try_map(ReportFile::new))]
    report: Vec<ReportFile>,

    /// Show every stage and each of its checks
    #[arg(short, long, conflicts_with = "quiet")]
    pub verbose: bool,

    /// Show only the summary line
    #[arg(short, long)]
    pub quiet: bool,
}

#[derive(Debug, Clone, Args)]
#[command(next_help_heading = "Gating")]
pub struct BaselineArgs {
    /// Accept the findings listed in this file, and no others
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,

    /// Write this run's findings to the baseline, keeping those of other cases and Pythons
    #[arg(long, requires = "baseline")]
    update_baseline: bool,
}

#[derive(Debug, Clone, Args)]
pub struct GateArgs {
    #[command(flatten)]
    baseline: BaselineArgs,

    /// Keep a journal in this file, and go on from it after an interruption
    #[arg(long, value_name = "FILE", help_heading = "Gating")]
    resume: Option<PathBuf>,
}

/// What is known before a run.
pub struct RunInfo {
    pub command: Command,
    pub sandbox: Vec<String>,
    pub shard: Option<Shard>,
    /// Of every option that can change a result or the selection, but for the shard.
    pub options_sha256: String,
    /// True under `--python recorded`, where shards may rightly use different interpreters.
    pub python_per_record: bool,
}

/// What a selected record adds to the totals besides its results.
pub struct CaseInfo {
    pub withheld: u64,
    pub has_case_digest: bool,
}

/// What is known after a run.
pub struct Ending {
    pub complete: bool,
    pub records_read: u64,
    pub records_selected_before_sharding: u64,
    pub input_sha256: String,
}

pub struct Output {
    report: Report,
    console: Console,
    files: Vec<ReportFile>,
    baseline: Option<Baseline>,
    journal: Option<Arc<JournalFile>>,
    /// A failure met where the caller could not be told. It ends the run with exit 3.
    fault: Option<anyhow::Error>,
}

impl Output {
    /// Fails at once if something that the run is to write cannot be written.
    pub fn open(args: &OutputArgs, gate: &GateArgs, run: RunInfo) -> Result<Self> {
        let RunInfo { command, sandbox, shard, options_sha256, python_per_record } = run;
        let failmap = env!("CARGO_PKG_VERSION").to_owned();
        let run = Identity { failmap, options_sha256, python_per_record, ..Identity::default() };
        let head = Head { command, sandbox, shard, run, ..Head::default() };
        Self::with_head(args, &gate.baseline, gate.resume.as_deref(), head)
    }

    /// For results that were judged earlier. End it with [`Self::conclude`].
    pub fn for_merge(args: &OutputArgs, baseline: &BaselineArgs, head: Head) -> Result<Self> {
        let output = Self::with_head(args, baseline, None, head)?;
        output.report.head.notes.iter().for_each(|note| output.console.warn(note));
        Ok(output)
    }

    fn with_head(args: &OutputArgs, gate: &BaselineArgs, resume: Option<&Path>, head: Head) -> Result<Self> {
        let reports = || args.report.iter().map(ReportFile::path);
        refuse_shared_paths(reports(), gate.baseline.as_deref().into_iter().chain(resume))?;
        reports().try_for_each(refuse_to_replace_cases)?;
        let baseline = gate.baseline.as_deref().map(|path| Baseline::load(path, gate.update_baseline));
        let baseline = baseline.transpose().map_err(usage)?;
        reports().chain(gate.baseline.as_deref().filter(|_| gate.update_baseline)).try_for_each(AtomicFile::check)?;
        let journal = resume.map(JournalFile::open).transpose();
        let journal = journal.map_err(|error| if error.is::<UnusableJournal>() { usage(error) } else { error })?;

        let mode = if args.format == Format::Json { Mode::Json } else { Mode::Human };
        let verbosity = Verbosity::from_flags(args.quiet, args.verbose);
        Ok(Self {
            console: Console::new(mode, verbosity, head.command),
            report: Report::new(head),
            files: args.report.clone(),
            baseline,
            journal: journal.map(Arc::new),
            fault: None,
        })
    }

    pub fn journal(&self) -> Option<Arc<dyn Journal>> {
        self.journal.clone().map(|journal| journal as _)
    }

    /// Must come before the interpreter's first result. Repeats are ignored.
    pub fn interpreter(&mut self, interpreter: InterpreterInfo) {
        if !self.report.head.interpreters.contains(&interpreter) {
            self.report.head.interpreters.push(interpreter);
        }
    }

    /// Says it once on stderr, and in the notes of every report.
    pub fn warn(&mut self, warning: &str) {
        if self.report.note(warning) {
            self.console.warn(warning);
        }
    }

    pub fn case(&mut self, case: CaseInfo) {
        let summary = &mut self.report.head.summary;
        summary.records += 1;
        summary.withheld += case.withheld;
        summary.case_digests_not_checkable += u64::from(case.has_case_digest);
    }

    /// Results must come in input order.
    pub fn result(&mut self, mut result: StageResult) -> Result<()> {
        if let Some(baseline) = &mut self.baseline {
            result.accepted = baseline.judge(&result, &self.report.head.interpreters);
        }
        self.report.add(&result)?;
        self.console.result(result)
    }

    /// Findings must come in input order.
    pub fn drift(&mut self, finding: Finding) -> Result<()> {
        self.report.drift.push(&finding)
    }

    /// One with an empty `file` is about the input as a whole.
    pub fn problem(&mut self, problem: Problem) {
        self.console.problem(&problem);
        let pushed = self.report.problems.push(&problem);
        self.fault = self.fault.take().or(pushed.err());
    }

    pub fn passed_over(&mut self, file: &str, why: &str) {
        self.report.head.summary.files_passed_over += 1;
        self.console.passed_over(file, why);
    }

    pub fn progress(&mut self, stages_done: u64, estimated_total: Option<u64>) {
        self.console.progress(stages_done, estimated_total);
    }

    /// Forgets everything but the interpreters and the warnings. No worker may still be running.
    pub fn restart(&mut self) {
        let head = std::mem::take(&mut self.report.head);
        self.report = Report::new(Head { summary: Default::default(), ..head });
        self.console.restart();
        if let Some(baseline) = &mut self.baseline {
            baseline.forget_run();
        }
        let cleared = self.journal.as_ref().map_or(Ok(()), |journal| journal.clear());
        self.fault = self.fault.take().or(cleared.err());
    }

    /// Writes everything. An incomplete run is [`Exit::Failed`], for the caller to raise to a signal's code.
    pub fn finish(mut self, ending: Ending) -> Result<Exit> {
        let head = &mut self.report.head;
        head.complete = ending.complete;
        head.run.input_sha256 = ending.input_sha256;
        head.run.records_read = ending.records_read;
        head.run.records_selected = ending.records_selected_before_sharding;
        self.conclude()
    }

    /// One output that fails does not keep the others from being written.
    pub fn conclude(mut self) -> Result<Exit> {
        self.report.head.complete &= self.fault.is_none();
        let mut outcome = self.fault.take().map_or(Ok(()), Err).and(self.settle_baseline());
        let Self { report, console, files, journal, .. } = self;
        for file in files {
            outcome = outcome.and(file.write(&report));
        }
        outcome.and(console.finish(&report))?;

        // A mistyped path must not cost the work of an earlier run.
        let read_nothing = report.status() == Status::BadInput && report.head.summary.records == 0;
        if let Some(journal) =
            journal.filter(|journal| report.head.complete && !(read_nothing && journal.has_earlier_work()))
        {
            journal.remove()?;
        }
        Ok(match report.status() {
            Status::Passed => Exit::Success,
            Status::Findings => Exit::Findings,
            Status::BadInput => Exit::BadInput,
            Status::Incomplete => Exit::Failed,
        })
    }

    /// New findings count as accepted only once they are in the file.
    fn settle_baseline(&mut self) -> Result<()> {
        let Some(baseline) = self.baseline.take() else { return Ok(()) };
        self.report.head.baseline = Some(baseline.info(false));
        if !baseline.is_updating() {
            return Ok(());
        }
        match self.report.status() {
            Status::Incomplete => self.warn("the baseline was not updated, because the run is incomplete"),
            Status::BadInput => self.warn("the baseline was not updated, because of the errors in the input"),
            status @ (Status::Passed | Status::Findings) => {
                baseline.update()?;
                self.report.head.baseline = Some(baseline.info(true));
                if status == Status::Findings {
                    let interpreters = self.report.head.interpreters.clone();
                    self.report.amend(|result| result.accepted = baseline.holds_after_update(result, &interpreters))?;
                }
                if self.report.status() == Status::Findings {
                    self.warn("a baseline cannot accept a corrupt or unrecorded stage");
                }
            }
        }
        Ok(())
    }
}

/// `--report cases/*.json` would otherwise write the report over the first case.
fn refuse_to_replace_cases(report: &Path) -> Result<()> {
    let mut holds_a_case = false;
    if report.is_file() {
        Inputs::new(vec![report.to_owned()]).read(&mut |event| {
            holds_a_case = matches!(event, Event::Case(_));
            if holds_a_case { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
    }
    if holds_a_case {
        return Err(usage(anyhow!("{} holds cases, and --report would replace it", report.display())));
    }
    Ok(())
}

/// A report written over the baseline or the journal would destroy it.
fn refuse_shared_paths<'a>(
    reports: impl Iterator<Item = &'a Path>,
    kept: impl Iterator<Item = &'a Path>,
) -> Result<()> {
    let resolve = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
    let mut taken: Vec<_> = reports.map(resolve).collect();
    for path in kept {
        if taken.contains(&resolve(path)) {
            return Err(usage(anyhow!("--report, --baseline and --resume cannot share the file {}", path.display())));
        }
        taken.push(resolve(path));
    }
    Ok(())
}
