//! What `verify`, `drift` and `merge` put on stdout, during a run and at its end.

use anyhow::Result;

use super::console::{self, Console, Format, Verbosity};
use super::github::GitHub;
use super::human::{self, Listing};
use super::{drift, json};
use crate::model::{Command, StageResult};
use crate::store::Report;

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
        let listing = lists.then(|| Listing::new(verbosity == Verbosity::Verbose));
        Self { format, verbosity, listing, github: GitHub::from_environment() }
    }

    pub fn add(&mut self, result: StageResult, console: &Console) -> Result<()> {
        let mut text = Vec::new();
        self.listing.as_mut().map(|listing| listing.add(&mut text, result)).transpose()?;
        console.show(text)
    }

    /// Writes the step summary on GitHub Actions.
    pub fn summarise_step(&self, report: &Report, console: &Console) -> Result<()> {
        let warning = self.github.as_ref().map(|github| github.append_summary(report)).transpose()?;
        warning.flatten().iter().for_each(|warning| console.warn(warning));
        Ok(())
    }

    pub fn finish(self, report: &Report) -> Result<()> {
        let mut annotations = Vec::new();
        self.github.iter().try_for_each(|github| github.annotate(&mut annotations, report))?;
        // GitHub reads both streams, so JSON and `--quiet` can keep stdout to themselves.
        if self.format == Format::Json || self.verbosity == Verbosity::Quiet {
            console::tell(&String::from_utf8(std::mem::take(&mut annotations))?);
        }
        if self.format == Format::Json {
            return console::print_json(|out| json::write(out, report));
        }
        console::print(|out| {
            if let Some(listing) = self.listing {
                listing.finish(out)?;
            } else if self.verbosity != Verbosity::Quiet {
                drift::write(out, report, self.verbosity == Verbosity::Verbose)?;
            }
            out.write_all(&annotations)?;
            human::ending(out, report, self.verbosity)
        })
    }
}
