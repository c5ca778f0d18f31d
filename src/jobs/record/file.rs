//! The file that records are written to: JSON Lines, or one JSON value if its name ends in `.json`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::atomic::AtomicFile;

/// Nothing is in place before [`Self::commit`].
pub struct RecordFile {
    file: AtomicFile,
    path: PathBuf,
    is_one_value: bool,
    /// The latest record. What goes around it depends on whether another follows.
    held: Option<String>,
    count: u64,
}

impl RecordFile {
    pub fn create(path: &Path) -> Result<Self> {
        let is_one_value = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
        Ok(Self { file: AtomicFile::create(path)?, path: path.to_owned(), is_one_value, held: None, count: 0 })
    }

    /// Adds a record, given as JSON on one line.
    pub fn push(&mut self, record: String) -> Result<()> {
        let opening = if self.is_one_value && self.count == 1 { "[\n" } else { "" };
        self.write_held(opening, if self.is_one_value { ",\n" } else { "\n" })?;
        self.held = Some(record);
        self.count += 1;
        Ok(())
    }

    pub fn commit(mut self) -> Result<()> {
        self.write_held("", if self.is_one_value && self.count > 1 { "\n]\n" } else { "\n" })?;
        self.file.commit()
    }

    fn write_held(&mut self, before: &str, after: &str) -> Result<()> {
        let Some(record) = self.held.take() else { return Ok(()) };
        write!(self.file, "{before}{record}{after}").with_context(|| format!("cannot write {}", self.path.display()))
    }
}
