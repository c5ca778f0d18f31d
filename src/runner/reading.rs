//! Reads the input, applies the selection, and keeps count.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use sha2::Digest;

use super::event::{Event, Tally};
use crate::case::Case;
use crate::changes::Committed;
use crate::input::{self, Inputs, Problem, Selected, Selection};
use crate::settings::Settings;

/// A case that was read, selected or not.
pub struct Found {
    /// With only the selected stages.
    pub case: Box<Case>,
    /// Its place among all the records, from 0.
    pub record_index: u64,
    pub selected: Selected,
}

/// Cases that were made for a run rather than read, and what came up in making them.
#[derive(Clone, Default)]
pub struct Made {
    pub cases: Vec<Case>,
    pub warnings: Vec<String>,
    /// The ids of the changed tests that are still to be traced.
    pub to_explain: Vec<String>,
    /// How many rows the cases will have.
    pub results: u64,
    problems: Vec<Problem>,
}

impl Made {
    pub fn complain(&mut self, message: String) {
        self.problems.push(Problem { file: String::new(), line: None, message });
    }
}

/// The cases of a run, and what is wanted of them.
#[derive(Clone)]
pub struct Cases {
    inputs: Arc<Mutex<Inputs>>,
    /// These come before the cases that are read.
    made: Made,
    selection: Selection,
    committed: Option<Arc<Committed>>,
    expected_records: Option<u64>,
}

impl Cases {
    /// Keeps a copy of standard input and pipes, since a run may have to be redone.
    pub fn new(settings: &Settings) -> Self {
        Self::from_inputs(Inputs::new(settings.paths.clone()).replayable(), settings)
    }

    /// For a command that runs nothing, and so reads only once.
    pub fn read_once(settings: &Settings) -> Self {
        Self::from_inputs(Inputs::new(settings.paths.clone()), settings)
    }

    /// A second reader of the same input, unless some of it can be read only once.
    pub fn stored(settings: &Settings) -> Option<Self> {
        let is_stored = |path: &PathBuf| path != "-" && (path.is_file() || path.is_dir());
        settings.paths.iter().all(is_stored).then(|| Self::read_once(settings))
    }

    fn from_inputs(inputs: Inputs, Settings { selection, committed, expected_records, .. }: &Settings) -> Self {
        let inputs = Arc::new(Mutex::new(inputs));
        let (selection, committed) = (selection.clone(), committed.clone());
        Self { inputs, made: Made::default(), selection, committed, expected_records: *expected_records }
    }

    pub fn with_made(mut self, cases: Vec<Case>) -> Self {
        self.made.cases.extend(cases);
        self
    }

    /// With what a job has made, whose cases come first of all.
    pub(super) fn after(&self, mut made: Made) -> Self {
        made.cases.extend(self.made.cases.iter().cloned());
        Self { made, ..self.clone() }
    }

    /// Blocks. A wrong count of records and an empty selection come as problems.
    pub fn read(&self, mut visit: impl FnMut(Event<Found>) -> ControlFlow<()>) {
        let (mut tally, mut has_problems) = (Tally::default(), false);
        let mut pass = |event| match event {
            input::Event::Case(case) => visit(Event::Item(self.select(case, &mut tally))),
            input::Event::File(file) => visit(Event::File(file)),
            input::Event::PassedOver { file, why } => visit(Event::PassedOver { file, why }),
            input::Event::Problem(problem) => {
                has_problems = true;
                visit(Event::Problem(problem))
            }
        };
        let made = self.made.cases.iter().map(|case| input::Event::Case(Box::new(case.clone())));
        let mut flow =
            made.chain(self.made.problems.iter().cloned().map(input::Event::Problem)).try_for_each(&mut pass);
        if flow.is_continue() {
            self.inputs.lock().unwrap_or_else(PoisonError::into_inner).read(&mut |event| {
                flow = pass(event);
                flow
            });
        }
        if flow.is_continue() {
            let complaints = [self.wrong_count(&tally), self.emptiness(&tally, has_problems)].into_iter().flatten();
            let problems = complaints.map(|message| Problem { file: String::new(), line: None, message });
            // A selection that matches nothing at all is a problem already.
            let has_matches = tally.records_selected + tally.records_unchanged > 0;
            let unmatched = self.selection.unmatched().filter(|_| has_matches);
            let _ = unmatched
                .chain(self.committed.iter().flat_map(|committed| committed.warnings()))
                .chain(self.nothing_changed(&tally))
                .map(Event::Warning)
                .chain(problems.map(Event::Problem))
                .chain([Event::End(tally)])
                .try_for_each(visit);
        }
    }

    fn select(&self, mut case: Box<Case>, tally: &mut Tally) -> Found {
        // All that decides whether and where a case runs, so that shards of different inputs never merge.
        let placement = (&case.id, case.group(), case.field("category"), case.recorded_python(), &case.withheld);
        tally.digest.update(format!("{placement:?}"));
        if let Some(snapshot) = &case.snapshot {
            tally.digest.update(snapshot.to_value().to_string());
        }
        for stage in &case.stages {
            tally.digest.update(&stage.name);
            tally.digest.update(stage.script.as_ref().map_or(&[0; 32], |script| script.digest()));
            // Only shards are ever compared, and this part takes a while.
            if let Some(recording) = stage.recording.as_ref().filter(|_| self.selection.shard.is_some()) {
                tally.digest.update(recording.sha256());
            }
        }
        let is_unchanged = self.committed.as_ref().is_some_and(|committed| committed.has(&case));
        let mut selected = self.selection.apply(&mut case);
        if is_unchanged && selected != Selected::No {
            tally.records_unchanged += 1;
            selected = Selected::No;
        }
        tally.records_read += 1;
        if selected != Selected::No {
            tally.records_selected += 1;
            tally.stages_selected += case.stages.len() as u64;
        }
        Found { case, record_index: tally.records_read - 1, selected }
    }

    fn nothing_changed(&self, tally: &Tally) -> Option<String> {
        let committed =
            self.committed.as_ref().filter(|_| tally.records_selected == 0 && tally.records_unchanged > 0)?;
        Some(format!("nothing was run: no selected record has changed since {}", committed.reference))
    }

    fn wrong_count(&self, tally: &Tally) -> Option<String> {
        let expected = self.expected_records.filter(|&expected| expected != tally.records_read)?;
        Some(format!("--expect-records is {expected}, but the input holds {}", tally.records_read))
    }

    fn emptiness(&self, tally: &Tally, has_problems: bool) -> Option<String> {
        let cause = match tally {
            Tally { records_read: 0, .. } if has_problems => return None,
            Tally { records_read: 0, .. } => "the input holds no case".to_owned(),
            Tally { records_selected: 0, records_unchanged: 1.., .. } => return None,
            Tally { records_selected: 0, .. } => match self.selection.unmatched().collect::<Vec<_>>().join("; ") {
                each if each.is_empty() => "each selector matches something, but nothing matches them all".to_owned(),
                each => each,
            },
            Tally { stages_selected: 0, .. } => "every selected stage is withheld".to_owned(),
            _ => return None,
        };
        Some(format!("nothing to do: {cause}"))
    }
}
