//! The containers around the cursor, and the problems that are reported only if records turn up beside them.

use crate::input::limits::MAX_PROBLEMS_PER_FILE;

/// An open array, or an open object that is not a record.
struct Container {
    closer: u8,
    holds_records: bool,
    /// How many problems were pending when it opened.
    problems_before: usize,
}

#[derive(Default)]
pub struct PendingProblems {
    containers: Vec<Container>,
    /// Lines and messages.
    problems: Vec<(u64, String)>,
    has_records: bool,
}

impl PendingProblems {
    pub fn depth(&self) -> usize {
        self.containers.len()
    }

    /// The bracket that ends the innermost container.
    pub fn closer(&self) -> Option<u8> {
        self.containers.last().map(|container| container.closer)
    }

    pub fn has_records(&self) -> bool {
        self.has_records
    }

    /// Whether the innermost container, or else the file, has had a record.
    pub fn is_among_records(&self) -> bool {
        self.containers.last().map_or(self.has_records, |container| container.holds_records)
    }

    pub fn open(&mut self, closer: u8) {
        self.containers.push(Container { closer, holds_records: false, problems_before: self.problems.len() });
    }

    /// A container that ends whole and without a record was other data, so its problems are dropped.
    pub fn close(&mut self) {
        self.problems.truncate(self.containers.pop().map_or(0, |container| container.problems_before));
    }

    /// After damage, nothing is known of the containers.
    pub fn forget_containers(&mut self) {
        self.containers.clear();
    }

    pub fn add(&mut self, line: u64, message: &str) {
        // A container of other data must not crowd out the problems outside it.
        let outside = self.containers.last().map_or(0, |container| container.problems_before);
        if self.problems.len() < MAX_PROBLEMS_PER_FILE + outside {
            self.problems.push((line, message.to_owned()));
        }
    }

    /// This is a file of records, so whatever stood in a record's place is a problem.
    pub fn confirm(&mut self) -> impl Iterator<Item = (u64, String)> {
        self.has_records = true;
        for container in &mut self.containers {
            (container.holds_records, container.problems_before) = (true, 0);
        }
        self.problems.drain(..)
    }
}
