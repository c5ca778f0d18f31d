//! Where every reader hands in what it found, and what that means for a named or a found file.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;

use super::document::Document;
use super::event::{Event, InputFile, Problem};
use super::limits::MAX_PROBLEMS_PER_FILE;
use super::loose::LooseScripts;
use crate::case::{Case, Value};

/// Breaks when the consumer wants no more.
pub type Flow = ControlFlow<()>;

pub struct Sink<'a> {
    visit: &'a mut dyn FnMut(Event) -> Flow,
    /// The `.py` members of the bundle that is being read.
    pub scripts: LooseScripts,
    /// Hashes, so that memory does not depend on the ids' length. A collision costs one needless note.
    seen_ids: HashSet<u64>,
    hasher: RandomState,
    cases_and_problems: u64,
    /// The file of the latest problem, and how many it has had.
    latest_problem_file: (Arc<str>, usize),
}

impl<'a> Sink<'a> {
    pub fn new(visit: &'a mut dyn FnMut(Event) -> Flow) -> Self {
        let (scripts, seen_ids, hasher, latest_problem_file) = Default::default();
        Self { visit, scripts, seen_ids, hasher, cases_and_problems: 0, latest_problem_file }
    }

    /// Cases and problems so far.
    pub fn cases_and_problems(&self) -> u64 {
        self.cases_and_problems
    }

    pub fn record(&mut self, document: &Document, line: u64, record: Value, notes: Vec<String>) -> Flow {
        let mut case = match Case::from_record(record, document.origin(line)) {
            Ok(case) => case,
            Err(message) => return self.problem(document, Some(line), message),
        };
        case.notes.extend(notes);
        self.scripts.check(&mut case);
        if !self.seen_ids.insert(self.hasher.hash_one(&case.id)) {
            case.notes.push("repeated id: an earlier record has the same one".to_owned());
        }
        self.cases_and_problems += 1;
        (self.visit)(Event::Case(Box::new(case)))
    }

    pub fn problem(&mut self, document: &Document, line: Option<u64>, message: impl Into<String>) -> Flow {
        self.cases_and_problems += 1;
        let earlier =
            if Arc::ptr_eq(&self.latest_problem_file.0, &document.file) { self.latest_problem_file.1 } else { 0 };
        self.latest_problem_file = (document.file.clone(), earlier + 1);
        let message = match earlier.cmp(&MAX_PROBLEMS_PER_FILE) {
            Ordering::Less => message.into(),
            Ordering::Equal => "there are more problems from here on, which are not listed".to_owned(),
            Ordering::Greater => return Flow::Continue(()),
        };
        let line = line.filter(|_| document.has_lines);
        (self.visit)(Event::Problem(Problem { file: document.file.to_string(), line, message }))
    }

    pub fn file(&mut self, document: &Document, sha256: Option<String>) -> Flow {
        (self.visit)(Event::File(InputFile { path: document.path.clone(), sha256 }))
    }

    pub fn failure(&mut self, document: &Document, error: &io::Error) -> Flow {
        self.problem(document, None, describe(error))
    }

    /// For a file whose content cannot be read. It is passed over unless its name suggests cases.
    pub fn unread(&mut self, document: &Document, why: &str) -> Flow {
        if document.must_be_readable() {
            return self.problem(document, None, format!("it holds no case: it is {why}"));
        }
        self.not_a_case(document, why)
    }

    /// `why` completes the sentence "it is ...".
    pub fn not_a_case(&mut self, document: &Document, why: &str) -> Flow {
        if document.is_named() {
            return self.problem(document, None, format!("it holds no case: it is {why}"));
        }
        (self.visit)(Event::PassedOver { file: document.file.to_string(), why: why.to_owned() })
    }
}

/// The system's words for an error, without its number.
fn describe(error: &io::Error) -> String {
    let text = error.to_string();
    match text.split_once(" (os error") {
        Some((words, _)) if error.raw_os_error().is_some() => words.to_lowercase(),
        _ => text,
    }
}
