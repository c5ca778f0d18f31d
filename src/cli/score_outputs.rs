//! Where a score goes, from `score` or from `merge`: the terminal and the report files.

use anyhow::Result;

use crate::case::Case;
use crate::exit::{Exit, Failure};
use crate::output::{Destination, Guard, Replaces};
use crate::render::{Format, ReportFile, Solution, Verbosity, console};
use crate::store::score::Score;

pub struct ScoreOutputs {
    format: Format,
    verbosity: Verbosity,
    files: Vec<(ReportFile, Destination)>,
}

impl ScoreOutputs {
    /// Fails at once if a report cannot be written, or would replace an input.
    pub fn open(format: Format, verbosity: Verbosity, reports: &[ReportFile]) -> Result<Self, Failure> {
        let mut guard = Guard::default();
        let allow = |file: &ReportFile| Ok((file.clone(), guard.allow("--report", &file.path, Replaces::Report)?));
        Ok(Self { format, verbosity, files: reports.iter().map(allow).collect::<Result<_, Failure>>()? })
    }

    /// `solved` is the case of a `--solution`. A file that fails does not keep the others from being written.
    pub fn conclude(mut self, score: &Score, solved: Option<&Case>) -> Result<Exit> {
        let mut exit = score.exit();
        // A pipe's reader may never come, so the files go first.
        self.files.sort_by_key(|(_, destination)| destination.is_device());
        for (file, destination) in &self.files {
            if let Err(error) = destination.write(|out| file.write(out, score)) {
                console::print_error(&error);
                exit = Exit::Failed;
            }
        }
        match solved.and_then(|case| Solution::new(score, case)) {
            Some(solution) => console::print_report(&solution, self.format, self.verbosity),
            None => console::print_report(score, self.format, self.verbosity),
        }?;
        Ok(exit)
    }
}
