//! What `list` and `extract` share: visiting the selected cases, and saying what is wrong with the input.

use std::ops::ControlFlow;

use anyhow::Result;

use super::exit::Exit;
use super::options::InputArgs;
use crate::case::Case;
use crate::input::Problem;
use crate::report::{print_error, print_remark};
use crate::runner::Read;
use crate::text::count;

#[derive(Default)]
pub struct Tally {
    /// Before selection.
    pub records: u64,
    pub selected: u64,
    /// Selected stages whose source does not have its digest.
    pub corrupt: u64,
    pub passed_over: u64,
    pub problems: Vec<Problem>,
}

/// Notes and problems go to stderr as they are met. An error from `visit` ends the reading.
pub fn read_selected(args: &InputArgs, verbose: bool, mut visit: impl FnMut(&Case) -> Result<()>) -> Result<Tally> {
    let mut tally = Tally::default();
    let mut outcome = Ok(());
    args.source()?.read(|read| {
        match read {
            Read::Case(case, _) => {
                tally.selected += 1;
                tally.corrupt += case.stages.iter().filter(|stage| stage.script.is_err()).count() as u64;
                remark_on(&case);
                outcome = visit(&case);
            }
            Read::Problem(problem) => {
                print_error([&*problem.to_string()]);
                tally.problems.push(problem);
            }
            Read::PassedOver { file, why } => {
                tally.passed_over += 1;
                if verbose {
                    print_remark(&format!("passed over {file}: {why}"));
                }
            }
            Read::End(end) => tally.records = end.records_read,
        }
        if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    outcome.map(|()| tally)
}

impl Tally {
    /// Ends `summary` with whatever went wrong or was left out.
    pub fn conclude(&self, mut summary: String) -> Exit {
        let parts = [
            (self.corrupt, "corrupt script", ""),
            (self.problems.len() as u64, "problem", ""),
            (self.passed_over, "file", " passed over"),
        ];
        for (amount, noun, rest) in parts.into_iter().filter(|(amount, ..)| *amount > 0) {
            summary.extend([", ", &count(amount, noun), rest]);
        }
        print_remark(&summary);
        match (self.problems.len(), self.corrupt) {
            (0, 0) => Exit::Success,
            (0, _) => Exit::Findings,
            _ => Exit::BadInput,
        }
    }
}

/// Tells what the reader noticed about a case, and each digest that does not match.
fn remark_on(case: &Case) {
    let place = || format!("{} ({}, line {})", case.id, case.origin.file, case.origin.line);
    for note in &case.notes {
        print_remark(&format!("note: {}: {note}", place()));
    }
    for stage in &case.stages {
        if let Err(mismatch) = &stage.script {
            let (name, stated, computed) = (&stage.name, &mismatch.stated, &mismatch.computed);
            print_error([&*format!(
                "{}: the source of `{name}` has SHA-256 {computed}, not the stated {stated}",
                place()
            )]);
        }
    }
}
