//! Reads the input, applies the selection, and keeps count.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};
use tokio::sync::mpsc;

use crate::case::Case;
use crate::input::{Event, Inputs, Problem, Selected, Selection};
use crate::text::count;

/// Enough to keep the workers fed; a record may be large.
const READ_AHEAD: usize = 8;

/// What reading finds, in input order.
pub enum Read {
    /// A selected case, and its place among all the records.
    Case(Box<Case>, u64),
    /// One with an empty `file` is about the input as a whole.
    Problem(Problem),
    PassedOver {
        file: String,
        why: String,
    },
    /// Comes last, unless reading is stopped.
    End(Tally),
}

#[derive(Debug, Clone, Default)]
pub struct Tally {
    pub records_read: u64,
    /// In all shards together.
    pub records_selected: u64,
    stages_selected: u64,
    digest: Sha256,
}

impl Tally {
    /// Tells the input of one run from another's.
    pub fn input_sha256(&self) -> String {
        hex::encode(self.digest.clone().finalize())
    }
}

/// The input and what is wanted of it.
#[derive(Clone)]
pub struct Source {
    paths: Vec<PathBuf>,
    inputs: Arc<Mutex<Inputs>>,
    pub selection: Selection,
    expected_records: Option<u64>,
}

impl Source {
    pub fn new(paths: Vec<PathBuf>, selection: Selection, expected_records: Option<u64>) -> Self {
        Self { inputs: Arc::new(Mutex::new(Inputs::new(paths.clone()))), paths, selection, expected_records }
    }

    /// Keeps a copy of standard input, so that it can be read again.
    pub fn replayable(self) -> Self {
        Self { inputs: Arc::new(Mutex::new(Inputs::new(self.paths.clone()).replayable())), ..self }
    }

    /// An independent reader of the same input, unless some of it can be read only once.
    pub fn twin(&self) -> Option<Self> {
        let is_stored = |path: &PathBuf| path.as_os_str() != "-" && (path.is_file() || path.is_dir());
        self.paths.iter().all(is_stored).then(|| Self::new(self.paths.clone(), self.selection.clone(), None))
    }

    /// Blocks. A wrong count of records and an empty selection come as problems.
    pub fn read(&self, mut visit: impl FnMut(Read) -> ControlFlow<()>) {
        let (mut tally, mut flow, mut has_problems) = (Tally::default(), ControlFlow::Continue(()), false);
        self.inputs.lock().unwrap_or_else(PoisonError::into_inner).read(&mut |event| {
            has_problems |= matches!(event, Event::Problem(_));
            let read = match event {
                Event::Case(case) => self.select(case, &mut tally),
                Event::Problem(problem) => Some(Read::Problem(problem)),
                Event::File(_) => None,
                Event::PassedOver { file, why } => Some(Read::PassedOver { file, why }),
            };
            flow = read.map_or(ControlFlow::Continue(()), &mut visit);
            flow
        });
        if flow.is_continue() {
            let complaints = [self.wrong_count(&tally), Self::emptiness(&tally, has_problems)].into_iter().flatten();
            let problems =
                complaints.map(|message| Read::Problem(Problem { file: String::new(), line: None, message }));
            let _ = problems.chain([Read::End(tally)]).try_for_each(visit);
        }
    }

    /// Reads on a thread of its own, which ends when the receiver is dropped.
    pub fn stream<Item: Send + 'static, Items: IntoIterator<Item = Item>>(
        &self,
        mut split: impl FnMut(Read) -> Items + Send + 'static,
    ) -> Result<mpsc::Receiver<Item>> {
        let (source, (sender, receiver)) = (self.clone(), mpsc::channel(READ_AHEAD));
        let send = move |read| match split(read).into_iter().try_for_each(|item| sender.blocking_send(item)) {
            Ok(()) => ControlFlow::Continue(()),
            Err(_) => ControlFlow::Break(()),
        };
        let thread = std::thread::Builder::new().stack_size(super::STACK_BYTES);
        thread.spawn(move || source.read(send)).context("cannot start a thread to read the input")?;
        Ok(receiver)
    }

    fn select(&self, mut case: Box<Case>, tally: &mut Tally) -> Option<Read> {
        tally.records_read += 1;
        tally.digest.update(&case.id);
        for stage in &case.stages {
            tally.digest.update(stage.script.as_ref().map_or(&[0; 32], |script| script.digest()));
            // Only shards are ever compared, and this part takes a while.
            if let Some(recording) = stage.recording.as_ref().filter(|_| self.selection.shard.is_some()) {
                tally.digest.update(recording.sha256());
            }
        }
        let selected = self.selection.apply(&mut case);
        if selected != Selected::No {
            tally.records_selected += 1;
            tally.stages_selected += case.stages.len() as u64;
        }
        (selected == Selected::Yes).then(|| Read::Case(case, tally.records_read - 1))
    }

    fn wrong_count(&self, tally: &Tally) -> Option<String> {
        let expected = self.expected_records.filter(|&expected| expected != tally.records_read)?;
        Some(format!("--expect-records is {expected}, but the input holds {}", tally.records_read))
    }

    fn emptiness(tally: &Tally, has_problems: bool) -> Option<String> {
        let cause = match tally {
            Tally { records_read: 0, .. } if has_problems => return None,
            Tally { records_read: 0, .. } => "the input holds no case".to_owned(),
            Tally { records_selected: 0, records_read, .. } => {
                format!("the selection matches nothing in {}", count(*records_read, "case"))
            }
            Tally { stages_selected: 0, .. } => "every selected stage is withheld".to_owned(),
            _ => return None,
        };
        Some(format!("nothing to do: {cause}"))
    }
}
