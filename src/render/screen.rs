//! What `verify`, `drift` and `merge` put on stdout, during a run and at its end.

use anyhow::Result;

use super::console::{self, Console};
use super::document::terminal;
use super::format::{Format, Render};
use super::github::GitHub;
use super::listing::Listing;
use super::medium::{Medium, Verbosity};
use crate::model::{Command, StageResult};
use crate::store::{Report, Status};

pub struct Screen {
    format: Format,
    verbosity: Verbosity,
    /// Present if results are shown as they come.
    listing: Option<Listing>,
    github: Option<GitHub>,
}

impl Screen {
    pub fn new(format: Format, verbosity: Verbosity, command: Command) -> Self {
        let lists = format == Format::Human && verbosity != Verbosity::Quiet && command == Command::Verify;
        let listing = lists.then(|| Listing::new(Medium::Terminal(verbosity)));
        Self { format, verbosity, listing, github: GitHub::from_environment() }
    }

    pub fn add(&mut self, result: StageResult, console: &Console) -> Result<()> {
        self.listing.as_mut().map_or(Ok(()), |listing| console.show(listing.add(result)))
    }

    /// Writes the step summary on GitHub Actions.
    pub fn summarise_step(&self, report: &Report, console: &Console) -> Result<()> {
        if let Some(github) = &self.github
            && let Some(warning) = github.append_summary(report)?
        {
            console.warn(&warning);
        }
        Ok(())
    }

    pub fn finish(self, report: &Report) -> Result<()> {
        let mut annotations = Vec::new();
        if let Some(github) = &self.github {
            github.annotate(&mut annotations, report)?;
        }
        let annotations = String::from_utf8(annotations)?;
        // One error that left nothing to run, such as a wrong path, has said it all.
        let has_nothing_to_add = report.problems.count() == 1 && report.head.summary.records == 0;
        if self.format == Format::Human && has_nothing_to_add && report.status() == Status::BadInput {
            return console::print(|out| Ok(write!(out, "{annotations}")?));
        }
        // GitHub reads both streams, so JSON and `--quiet` can keep stdout to themselves.
        if self.format != Format::Human || self.verbosity == Verbosity::Quiet {
            console::print_stderr(&annotations);
            return console::print_report(report, self.format, self.verbosity);
        }
        let medium = Medium::Terminal(self.verbosity);
        let listed = self.listing.map(Listing::finish).unwrap_or_default();
        let (body, headline) = (terminal::blocks(&report.body(medium)?), terminal::headline(&report.headline(medium)));
        // The causes of changed tests are set off from the line that announced their tracing.
        let gap = if report.drift.count() > 0 && report.head.summary.tests.is_some() { "\n" } else { "" };
        console::print(|out| Ok(write!(out, "{listed}{gap}{body}{annotations}{headline}")?))
    }
}
