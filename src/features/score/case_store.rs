//! Holds the cases of a stream in bounded memory. All are on disk, and the latest ones are kept prepared.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};

use super::scorer::{Fingerprint, LazyCase};
use crate::case::{Case, Origin, json};
use crate::input::Problem;

/// Preparing a case again costs about as much as judging two samples.
const MAX_PREPARED: usize = 512;

#[derive(Default)]
pub struct CaseStore {
    /// An unlinked file of records.
    records: Option<File>,
    end: u64,
    entries: HashMap<String, StoredCase>,
    /// The ids of the entries that have a `lazy_case`, oldest first.
    prepared: VecDeque<String>,
}

/// Where a record is in the file, and the parts of its case that are not in the record.
struct StoredCase {
    offset: u64,
    length: usize,
    origin: Origin,
    record_index: u64,
    selected_stages: Vec<String>,
    notes: Vec<String>,
    fingerprint: Fingerprint,
    lazy_case: Option<Arc<LazyCase>>,
}

impl CaseStore {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Keeps the first case of each id. Returns a problem if a later one differs from it.
    pub fn put(&mut self, case: Case, record_index: u64) -> Result<Option<Problem>> {
        if let Some(first) = self.entries.get(&case.id) {
            return Ok(first.fingerprint.conflict_with(&case));
        }
        let record = format!("{:#}", case.record);
        let stored = self.records.take().map_or_else(tempfile::tempfile, Ok);
        let stored = stored.and_then(|file| self.records.insert(file).write_all_at(record.as_bytes(), self.end));
        stored.with_context(|| format!("cannot keep the cases in {}", std::env::temp_dir().display()))?;
        let entry = StoredCase {
            offset: self.end,
            length: record.len(),
            fingerprint: Fingerprint::of(&case),
            origin: case.origin,
            record_index,
            selected_stages: case.stages.into_iter().map(|stage| stage.name).collect(),
            notes: case.notes,
            lazy_case: None,
        };
        self.end += record.len() as u64;
        self.entries.insert(case.id, entry);
        Ok(None)
    }

    pub fn get(&mut self, id: &str) -> Result<Option<Arc<LazyCase>>> {
        let Some((entry, records)) = self.entries.get_mut(id).zip(self.records.as_ref()) else { return Ok(None) };
        if entry.lazy_case.is_some() {
            return Ok(entry.lazy_case.clone());
        }
        let case = entry.load(records).with_context(|| format!("cannot read the copy of case `{id}` back"))?;
        let lazy_case = Arc::clone(entry.lazy_case.insert(LazyCase::new(case, entry.record_index)));
        self.prepared.push_back(id.to_owned());
        if self.prepared.len() > MAX_PREPARED
            && let Some(oldest) = self.prepared.pop_front().and_then(|id| self.entries.get_mut(&id))
        {
            oldest.lazy_case = None;
        }
        Ok(Some(lazy_case))
    }
}

impl StoredCase {
    fn load(&self, records: &File) -> Result<Case> {
        let mut bytes = vec![0; self.length];
        records.read_exact_at(&mut bytes, self.offset)?;
        let record = json::parse(&bytes).map_err(|fault| anyhow!("{fault}"))?;
        let mut case = Case::from_record(record, self.origin.clone()).map_err(|fault| anyhow!(fault))?;
        case.stages.retain(|stage| self.selected_stages.contains(&stage.name));
        Ok(Case { notes: self.notes.clone(), ..case })
    }
}
