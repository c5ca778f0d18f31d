//! A folder with one indented file for each script.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};

use super::outcome::Recorded;
use crate::case::{Snapshot, json};
use crate::exit::{Failure, usage};
use crate::input::Contents;
use crate::output::{Guard, Replaces};

/// Nothing is in place before [`Self::commit`].
pub struct RecordFolder<'a> {
    folder: &'a Path,
    records: Vec<Recorded>,
}

impl<'a> RecordFolder<'a> {
    /// `None` unless `out` is a folder, or is spelled as one.
    pub fn at(out: &'a Path) -> Option<Self> {
        (out.is_dir() || out.as_os_str().as_bytes().ends_with(b"/")).then(|| Self { folder: out, records: Vec::new() })
    }

    /// An id may have been downloaded. It names no file outside the folder, and none that a reader would pass over.
    pub(super) fn file_for(&self, id: &str) -> Option<PathBuf> {
        let is_visible = !id.split('/').any(|name| name.starts_with('.'));
        (Snapshot::is_inside(id) && is_visible).then(|| self.folder.join(format!("{id}.json")))
    }

    pub fn push(&mut self, recorded: Recorded) {
        self.records.push(recorded);
    }

    /// Writes no file unless all may be written, and leaves alone each file that holds its record already.
    pub fn commit(self) -> Result<(), Failure> {
        let mut by_file = BTreeMap::new();
        for recorded in &self.records {
            let cannot =
                |why| usage(anyhow!("--out cannot write {} to a folder: {why}\nhelp: name a file", recorded.id));
            let file = self.file_for(&recorded.id).ok_or_else(|| cannot("its id is not a visible, relative path"))?;
            if by_file.insert(file, recorded).is_some_and(|other| other.record != recorded.record) {
                return Err(cannot("two cases have that id"));
            }
        }
        let (mut guard, mut changed) = (Guard::default(), Vec::new());
        for (file, Recorded { id, record, stages }) in by_file {
            if matches!(&Contents::cases(&file, |_| true)[..], [only] if format!("{:#}", only.record) == *record) {
                continue;
            }
            let destination = guard.allow("--out", &file, Replaces::Records)?;
            let mut unclaimed: Vec<_> = stages.iter().map(|stage| &stage.result.stage).collect();
            Guard::require_kept("--out", &destination, |old_id, stage| {
                old_id == id && unclaimed.extract_if(.., |name| *name == stage).count() > 0
            })?;
            changed.push((destination, record));
        }
        for (destination, record) in changed {
            let record = json::parse(record.as_bytes()).ok().context("a new record is not JSON")?;
            destination.write(|out| Ok(writeln!(out, "{}", Snapshot::indented(record))?))?;
        }
        Ok(())
    }
}
