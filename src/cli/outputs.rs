//! Where the results of `verify`, `drift` and `merge` go: the terminal, the baseline and the report files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use clap::Args;

use super::options::VerbosityArgs;
use crate::exit::{Exit, Failure, usage};
use crate::features::resume::Resume;
use crate::model::{Head, Output};
use crate::output::{Destination, Guard, Replaces};
use crate::render::{Console, Format, Render, ReportFile, Screen, console};
use crate::runner::Event;
use crate::store::{Baseline, Date, Gate, JournalFile, Report, Review, Update};

#[derive(Debug, Clone, Args)]
#[command(next_help_heading = "Output")]
pub struct OutputArgs {
    /// What goes to stdout; progress and warnings go to stderr
    #[arg(long, default_value = "human", value_parser = Format::parser(&[Format::Human, Format::Json]))]
    pub format: Format,

    /// Also write a report: .json, .xml (JUnit), .md or .html; repeats
    #[arg(long, value_name = "FILE", value_parser = ReportFile::parser(Report::FILE_FORMATS))]
    pub report: Vec<ReportFile>,

    #[command(flatten)]
    pub verbosity: VerbosityArgs,

    /// Accept the findings listed in this file, and no others
    #[arg(long, value_name = "FILE", help_heading = "Gating")]
    pub baseline: Option<PathBuf>,

    /// Write this run's findings to the baseline, keeping those of other cases and Pythons
    #[arg(long, requires = "baseline", help_heading = "Gating")]
    update_baseline: bool,

    /// Give this reason in each entry that the update adds or changes
    #[arg(long, value_name = "TEXT", requires = "update_baseline", help_heading = "Gating")]
    note: Option<String>,

    /// Let those entries accept their findings only until this day, such as 2027-03-31
    #[arg(long, value_name = "DATE", requires = "update_baseline", help_heading = "Gating")]
    expires: Option<Date>,

    /// Also drop the entries of cases that are not in the input
    #[arg(long, requires = "update_baseline", help_heading = "Gating")]
    pub prune: bool,
}

impl OutputArgs {
    /// Whether a report needs the texts of the stages that reproduced. `merge` can make a page from JSON.
    pub fn describes_stages(&self) -> bool {
        self.report.iter().any(|file| matches!(file.format, Format::Json | Format::Html))
    }
}

/// What a run puts on stdout.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shows {
    Results,
    /// The command has something else to say of them.
    Nothing,
}

pub struct Outputs<'a> {
    args: &'a OutputArgs,
    gate: Gate,
    screen: Option<Screen>,
    files: Vec<(&'a ReportFile, Destination)>,
    pub resume: Option<Arc<Resume>>,
}

impl<'a> Outputs<'a> {
    /// Fails at once if something that the run is to write cannot be written, or would replace an input.
    pub fn open(args: &'a OutputArgs, journal: Option<&Path>, head: Head, shows: Shows) -> Result<Self, Failure> {
        let mut guard = Guard::default();
        let updated = args.baseline.as_deref().filter(|_| args.update_baseline);
        let updated = updated.map(|path| guard.allow("--baseline", path, Replaces::Baseline)).transpose()?;
        let review = Review { note: args.note.clone(), expires: args.expires.clone(), ..Review::default() };
        let update = updated.map(|destination| Update { destination, review, prunes: args.prune });
        let baseline = args.baseline.as_deref().map(|path| Baseline::load(path, update).map_err(usage)).transpose()?;
        let files = args.report.iter().map(|file| Ok((file, guard.allow("--report", &file.path, Replaces::Report)?)));
        let files = files.collect::<Result<_, Failure>>()?;
        let journal = journal
            .map(|path| JournalFile::open(&guard.allow("--resume", path, Replaces::Journal)?))
            .transpose()?
            .map(Arc::new);
        Ok(Self {
            args,
            screen: (shows == Shows::Results).then(|| Screen::new(args.format, args.verbosity.get(), head.command)),
            resume: journal.clone().map(|journal| Arc::new(Resume::new(journal, guard.outputs()))),
            gate: Gate::new(head, baseline, journal),
            files,
        })
    }

    pub fn take(&mut self, event: Event<Output>, console: &mut Console) -> Result<()> {
        match event {
            Event::Item(Output::Row(_)) => console.advance(),
            Event::Restart if self.screen.is_some() => {
                self.screen = Some(Screen::new(self.args.format, console.verbosity, self.gate.report.head.command))
            }
            _ => {}
        }
        let results = self.gate.take(event)?;
        let Some(screen) = &mut self.screen else { return Ok(()) };
        results.into_iter().try_for_each(|result| screen.add(result, console))
    }

    pub fn report(&self) -> &Report {
        &self.gate.report
    }

    /// Writes everything, and the summary last, so that it can tell of an output that failed.
    pub fn conclude(mut self, console: &Console) -> Result<Exit> {
        self.save(console);
        if let Some(screen) = self.screen {
            screen.finish(&self.gate.report)?;
        }
        self.gate.retire_journal().unwrap_or_else(|error| console.warn(&format!("{error:#}")));
        Ok(self.gate.report.status().exit())
    }

    /// Writes the baseline and the report files. One that fails does not keep the others from being written.
    pub fn save(&mut self, console: &Console) {
        match self.gate.settle_baseline() {
            Ok(warnings) => {
                for warning in warnings {
                    console.warn(&warning);
                }
            }
            Err(error) => self.check(Err(error)),
        }
        // A pipe's reader may never come, so the files go first.
        self.files.sort_by_key(|(_, destination)| destination.is_device());
        let was_sound = !self.gate.report.is_unsaved;
        self.write_files();
        let summarised = self.screen.as_ref().map_or(Ok(()), |it| it.summarise_step(&self.gate.report, console));
        self.check(summarised);
        if was_sound && self.gate.report.is_unsaved {
            // The files that were written must not say OK either.
            self.write_files();
        }
    }

    /// Keeps in `files` only those that could be written again.
    fn write_files(&mut self) {
        for (file, destination) in std::mem::take(&mut self.files) {
            let written = destination.write(|out| file.write(out, &self.gate.report));
            self.files.extend((written.is_ok() && !destination.is_device()).then_some((file, destination)));
            self.check(written);
        }
    }

    fn check(&mut self, written: Result<()>) {
        if let Err(error) = written {
            console::print_error(&error);
            self.gate.report.is_unsaved = true;
        }
    }
}
