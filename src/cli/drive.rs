//! Connects the runner to the terminal, the same way for every command.

use std::ops::ControlFlow;

use anyhow::Result;

use crate::case::Case;
use crate::exit::Exit;
use crate::input::{Problem, Selected};
use crate::interrupt;
use crate::render::{Console, console};
use crate::runner::{self, Cases, Ending, Event, Found, Job};
use crate::settings::Settings;
use crate::text::count;

/// Runs a job with signals handled and with warnings and problems shown.
///
/// Gives the exit code of a run that was cut short, or `None` if it came to its end.
pub fn run<J: Job>(
    settings: &Settings,
    cases: &Cases,
    new_job: impl Fn() -> J,
    console: &mut Console,
    mut consume: impl FnMut(Event<J::Output>, &mut Console) -> Result<()>,
) -> Result<Option<Exit>> {
    interrupt::listen();
    let ending = runner::run(settings, cases, new_job, |event| {
        console.announce(&event);
        consume(event, console)
    });
    console.end_progress();
    Ok(match ending? {
        Ending::Complete => None,
        Ending::Interrupted(signal) => Some(signal),
        Ending::Failed(error) => {
            console::print_error(&error);
            Some(Exit::Failed)
        }
    })
}

/// What a command that runs nothing has met in the input.
#[derive(Default)]
pub struct InputTotals {
    /// Before selection.
    pub records: u64,
    pub selected: u64,
    /// Selected stages whose source does not have its digest.
    pub corrupt: u64,
    pub passed_over: u64,
    pub problems: Vec<Problem>,
}

/// Visits the selected cases and runs nothing. An error from `visit` ends the reading.
pub fn read(
    settings: &Settings,
    console: &mut Console,
    mut visit: impl FnMut(&Case, &Console) -> Result<()>,
) -> Result<InputTotals> {
    let (mut survey, mut outcome) = (InputTotals::default(), Ok(()));
    Cases::read_once(settings).read(|event| {
        console.announce(&event);
        match event {
            Event::Item(Found { case, selected: Selected::Yes, .. }) => {
                survey.add(&case, console);
                outcome = visit(&case, console);
            }
            Event::Problem(problem) => survey.problems.push(problem),
            Event::PassedOver { .. } => survey.passed_over += 1,
            Event::End(tally) => survey.records = tally.records_read,
            _ => {}
        }
        if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    outcome.map(|()| survey)
}

impl InputTotals {
    /// Also tells what the reader noticed about the case, and each digest that does not match.
    fn add(&mut self, case: &Case, console: &Console) {
        self.selected += 1;
        let place = || format!("{} ({}, line {})", case.id, case.origin.file, case.origin.line);
        for note in &case.notes {
            console.remark(&format!("note: {}: {note}", place()));
        }
        for stage in &case.stages {
            if let Err(mismatch) = &stage.script {
                self.corrupt += 1;
                let (place, name, stated, computed) = (place(), &stage.name, &mismatch.stated, &mismatch.computed);
                console
                    .error(&format!("{place}: the source of `{name}` has SHA-256 {computed}, not the stated {stated}"));
            }
        }
    }

    /// Ends `summary` with whatever went wrong or was left out, and shows it.
    pub fn conclude(&self, mut summary: String, console: &Console) -> Exit {
        let parts = [
            (self.corrupt, "corrupt script", ""),
            (self.problems.len() as u64, "problem", ""),
            (self.passed_over, "file", " passed over"),
        ];
        for (amount, noun, rest) in parts.into_iter().filter(|(amount, ..)| *amount > 0) {
            summary.extend([", ", &count(amount, noun), rest]);
        }
        console.remark(&summary);
        match (self.problems.len(), self.corrupt) {
            (0, 0) => Exit::Success,
            (0, _) => Exit::Findings,
            _ => Exit::BadInput,
        }
    }
}
