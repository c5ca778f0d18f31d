//! The file that records are written to: JSON Lines, or one JSON value if its name ends in `.json`.

use std::io::Write;

use anyhow::{Context, Result};

use crate::output::{AtomicFile, Destination};

/// Nothing is in place before [`Self::commit`].
pub struct RecordFile<'a> {
    destination: &'a Destination,
    /// Made with the first record, so that a run that never starts leaves no temporary file.
    draft: Option<AtomicFile>,
    is_one_value: bool,
    /// The latest record. What goes around it depends on whether another follows.
    held: Option<String>,
    count: u64,
}

impl<'a> RecordFile<'a> {
    pub fn new(destination: &'a Destination) -> Self {
        let is_one_value = destination.name().extension().is_some_and(|it| it.eq_ignore_ascii_case("json"));
        Self { destination, draft: None, is_one_value, held: None, count: 0 }
    }

    /// Adds a record, given as JSON on one line.
    pub fn push(&mut self, record: String) -> Result<()> {
        let opening = if self.is_one_value && self.count == 1 { "[\n" } else { "" };
        self.draft = Some(self.write_held(opening, if self.is_one_value { ",\n" } else { "\n" })?);
        self.held = Some(record);
        self.count += 1;
        Ok(())
    }

    pub fn commit(mut self) -> Result<()> {
        self.write_held("", if self.is_one_value && self.count > 1 { "\n]\n" } else { "\n" })?.commit()
    }

    fn write_held(&mut self, before: &str, after: &str) -> Result<AtomicFile> {
        let mut draft = self.draft.take().map_or_else(|| self.destination.create(), Ok)?;
        if let Some(record) = self.held.take() {
            write!(draft, "{before}{record}{after}").with_context(|| self.destination.cannot_write())?;
        }
        Ok(draft)
    }
}
