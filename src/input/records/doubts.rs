//! The containers around the cursor, and the faults that count only if records turn up beside them.

use crate::input::limits::MAX_PROBLEMS_PER_FILE;

/// An open array, or an open object that is not a record.
struct Container {
    closer: u8,
    holds_records: bool,
    /// How many doubts there were when it opened.
    doubts_before: usize,
}

#[derive(Default)]
pub struct Doubts {
    containers: Vec<Container>,
    /// Lines and messages.
    pending: Vec<(u64, String)>,
    has_records: bool,
}

impl Doubts {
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
        self.containers.push(Container { closer, holds_records: false, doubts_before: self.pending.len() });
    }

    /// A container that ends whole and without a record was other data, so its doubts are dropped.
    pub fn close(&mut self) {
        self.pending.truncate(self.containers.pop().map_or(0, |container| container.doubts_before));
    }

    /// After damage, nothing is known of the containers.
    pub fn forget_containers(&mut self) {
        self.containers.clear();
    }

    pub fn add(&mut self, line: u64, message: &str) {
        // A container of other data must not crowd out the doubts that stand outside it.
        let outside = self.containers.last().map_or(0, |container| container.doubts_before);
        if self.pending.len() < MAX_PROBLEMS_PER_FILE + outside {
            self.pending.push((line, message.to_owned()));
        }
    }

    /// This is a file of records, so whatever stood in a record's place is a problem.
    pub fn confirm(&mut self) -> impl Iterator<Item = (u64, String)> {
        self.has_records = true;
        for container in &mut self.containers {
            (container.holds_records, container.doubts_before) = (true, 0);
        }
        self.pending.drain(..)
    }
}
