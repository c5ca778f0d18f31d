//! Keeps the cases of a stream within reach in bounded memory: all of them on disk, and the latest ones prepared.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};

use super::examiner::{Fingerprint, Pending};
use crate::case::{Case, Origin, json};
use crate::input::Problem;

/// Preparing a case again costs about as much as judging two samples.
const MOST_PREPARED: usize = 512;

#[derive(Default)]
pub struct Shelf {
    /// An unlinked file of records.
    records: Option<File>,
    end: u64,
    entries: HashMap<String, Shelved>,
    /// The ids of the entries that have a `pending`, oldest first.
    prepared: VecDeque<String>,
}

/// Where a record is in the file, and what a case has besides.
struct Shelved {
    offset: u64,
    length: usize,
    origin: Origin,
    record_index: u64,
    selected_stages: Vec<String>,
    notes: Vec<String>,
    fingerprint: Fingerprint,
    pending: Option<Arc<Pending>>,
}

impl Shelf {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The first case of an id stays. Gives the problem with a later one.
    pub fn put(&mut self, case: Case, record_index: u64) -> Result<Option<Problem>> {
        if let Some(first) = self.entries.get(&case.id) {
            return Ok(first.fingerprint.clash(&case));
        }
        let record = format!("{:#}", case.record);
        let stored = self.records.take().map_or_else(tempfile::tempfile, Ok);
        let stored = stored.and_then(|file| self.records.insert(file).write_all_at(record.as_bytes(), self.end));
        stored.with_context(|| format!("cannot keep the cases in {}", std::env::temp_dir().display()))?;
        let entry = Shelved {
            offset: self.end,
            length: record.len(),
            fingerprint: Fingerprint::of(&case),
            origin: case.origin,
            record_index,
            selected_stages: case.stages.into_iter().map(|stage| stage.name).collect(),
            notes: case.notes,
            pending: None,
        };
        self.end += record.len() as u64;
        self.entries.insert(case.id, entry);
        Ok(None)
    }

    pub fn get(&mut self, id: &str) -> Result<Option<Arc<Pending>>> {
        let Some((entry, records)) = self.entries.get_mut(id).zip(self.records.as_ref()) else { return Ok(None) };
        if entry.pending.is_some() {
            return Ok(entry.pending.clone());
        }
        let case = entry.load(records).with_context(|| format!("cannot read the copy of case `{id}` back"))?;
        let pending = Arc::clone(entry.pending.insert(Pending::new(case, entry.record_index)));
        self.prepared.push_back(id.to_owned());
        if self.prepared.len() > MOST_PREPARED
            && let Some(oldest) = self.prepared.pop_front().and_then(|id| self.entries.get_mut(&id))
        {
            oldest.pending = None;
        }
        Ok(Some(pending))
    }
}

impl Shelved {
    fn load(&self, records: &File) -> Result<Case> {
        let mut bytes = vec![0; self.length];
        records.read_exact_at(&mut bytes, self.offset)?;
        let record = json::parse(&bytes).map_err(|fault| anyhow!("{fault}"))?;
        let mut case = Case::from_record(record, self.origin.clone()).map_err(|fault| anyhow!(fault))?;
        case.stages.retain(|stage| self.selected_stages.contains(&stage.name));
        Ok(Case { notes: self.notes.clone(), ..case })
    }
}
