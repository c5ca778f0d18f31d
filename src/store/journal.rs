//! The journal of `--resume`: a header line, then one line for each result as it is judged.
//!
//! An entry is handed to the kernel at once, so killing failmap loses none. Each carries a
//! checksum, so what a power cut or a full disk tore is run again.

use std::collections::HashMap;
use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use crate::exit::{Failure, usage};
use crate::features::resume::Journal;
use crate::output::Destination;

const HEADER: &[u8] = b"{\"format_version\":1,\"journal\":\"failmap\"}\n";

const NOT_A_JOURNAL: &str = "it is not a journal of this version of failmap; remove it or name another file";

#[derive(Serialize, Deserialize)]
struct JournalLine<'a> {
    key: &'a str,
    checksum: &'a str,
    #[serde(borrow)]
    result: &'a RawValue,
}

/// For each key, the start and length of its line.
type Index = HashMap<[u8; 32], (u64, usize)>;

pub struct JournalFile {
    path: PathBuf,
    file: File,
    /// The entries of earlier runs. The lock also keeps two appends from mixing.
    earlier: Mutex<Index>,
}

impl JournalFile {
    /// A file that cannot serve as a journal is left as it is.
    pub fn open(destination: &Destination) -> Result<Self, Failure> {
        let path = destination.name();
        let open = || {
            if destination.is_device() {
                return Err(usage(anyhow!(NOT_A_JOURNAL)));
            }
            let file = OpenOptions::new().read(true).append(true).create(true).open(path)?;
            // A file system without locks is no reason to refuse.
            if let Err(TryLockError::WouldBlock) = file.try_lock() {
                return Err(usage(anyhow!("another run is using it")));
            }
            let earlier = Mutex::new(recover(&file)?);
            Ok(Self { path: path.to_owned(), file, earlier })
        };
        open().map_err(|failure| failure.context(format!("cannot use the journal {}", path.display())))
    }

    fn lock(&self) -> MutexGuard<'_, Index> {
        self.earlier.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn has_earlier_work(&self) -> bool {
        !self.lock().is_empty()
    }

    pub fn clear(&self) -> Result<()> {
        let mut earlier = self.lock();
        earlier.clear();
        self.file.set_len(HEADER.len() as u64).with_context(|| self.cannot("empty"))
    }

    pub fn remove(&self) -> Result<()> {
        match fs::remove_file(&self.path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error).context(self.cannot("remove")),
            _ => Ok(()),
        }
    }

    fn cannot(&self, action: &str) -> String {
        format!("cannot {action} the journal {}", self.path.display())
    }
}

impl Drop for JournalFile {
    fn drop(&mut self) {
        // Closing is not enough: a child that another thread has just forked shares the lock.
        let _ = self.file.unlock();
    }
}

impl Journal for JournalFile {
    fn recall(&self, key: &[u8; 32]) -> Option<Box<RawValue>> {
        let (start, length) = *self.lock().get(key)?;
        let mut line = vec![0; length];
        self.file.read_exact_at(&mut line, start).ok()?;
        let (_, result) = parse(&line).filter(|(stored, _)| stored == key)?;
        Some(result.to_owned())
    }

    fn remember(&self, key: &[u8; 32], result: &RawValue) -> Result<()> {
        let mut line =
            serde_json::to_vec(&JournalLine { key: &hex::encode(key), checksum: &checksum(key, result), result })?;
        line.push(b'\n');
        let _one_at_a_time = self.lock();
        (&self.file).write_all(&line).with_context(|| self.cannot("write"))
    }
}

/// Indexes the sound entries and cuts off a torn last one.
fn recover(mut file: &File) -> Result<Index, Failure> {
    let mut reader = BufReader::new(file);
    let mut line = Vec::new();
    reader.by_ref().take(HEADER.len() as u64).read_to_end(&mut line)?;
    if !HEADER.starts_with(&line) {
        return Err(usage(anyhow!(NOT_A_JOURNAL)));
    }
    let mut index = Index::new();
    if line.len() < HEADER.len() {
        file.write_all(&HEADER[line.len()..])?;
        return Ok(index);
    }
    let mut end = HEADER.len() as u64;
    loop {
        line.clear();
        reader.read_until(b'\n', &mut line)?;
        if !line.ends_with(b"\n") {
            file.set_len(end)?;
            return Ok(index);
        }
        index.extend(parse(&line).map(|(key, _)| (key, (end, line.len()))));
        end += line.len() as u64;
    }
}

fn parse(line: &[u8]) -> Option<([u8; 32], &RawValue)> {
    let line: JournalLine = serde_json::from_slice(line).ok()?;
    let mut key = [0; 32];
    hex::decode_to_slice(line.key, &mut key).ok()?;
    (checksum(&key, line.result) == line.checksum).then_some((key, line.result))
}

fn checksum(key: &[u8; 32], result: &RawValue) -> String {
    hex::encode(&Sha256::new().chain_update(key).chain_update(result.get()).finalize()[..8])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{StageResult, Verdict};
    use crate::output::{Guard, Replaces};

    fn open(path: &std::path::Path) -> Result<JournalFile> {
        let destination = Guard::default().allow("--resume", path, Replaces::Journal);
        destination.and_then(|destination| JournalFile::open(&destination)).map_err(|failure| failure.error)
    }

    #[test]
    fn the_lock_ends_with_the_journal_even_if_its_descriptor_was_copied() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("journal");
        let journal = open(&path)?;
        let _as_a_forked_child_holds_it = journal.file.try_clone()?;
        let is_busy = |error: anyhow::Error| format!("{error:#}").contains("another run");
        assert!(open(&path).is_err_and(is_busy));
        drop(journal);
        open(&path).map(drop)
    }

    #[test]
    fn the_stored_journal_is_read_wherever_it_is_torn() -> Result<()> {
        let stored = include_bytes!("../../fixtures/stored/journal-v1.jsonl");
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("journal");
        for length in (0..stored.len()).step_by(37).chain([stored.len() - 1, stored.len()]) {
            fs::write(&path, &stored[..length])?;
            let journal = open(&path)?;
            let keys: Vec<[u8; 32]> = journal.lock().keys().copied().collect();
            let whole_lines = stored[..length].iter().filter(|byte| **byte == b'\n').count();
            assert_eq!(keys.len(), whole_lines.saturating_sub(1));

            // What is appended after a tear must be found by the next run.
            let Some(result) = keys.first().and_then(|key| journal.recall(key)) else { continue };
            assert_eq!(serde_json::from_str::<StageResult>(result.get())?.verdict, Verdict::Reproduced);
            journal.remember(&[7; 32], &result)?;
            drop(journal);
            assert_eq!(open(&path)?.recall(&[7; 32]).as_deref().map(RawValue::get), Some(result.get()));
        }
        Ok(())
    }
}
