//! Keeps each finished test file in the journal of `--resume`, so that an interrupted suite goes on after it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::ending::Ending;
use super::reader::Reader;
use super::request::Request;
use super::session::Session;
use super::test_id::{Collected, TestId};
use super::warnings::Warning;
use crate::engine::Engine;
use crate::features::resume::{Key, Resume};
use crate::guest::literal;
use crate::settings::Settings;

#[derive(Serialize, Deserialize)]
struct FinishedFile {
    file: String,
    tests: Vec<(Collected, Ending)>,
    warnings: Vec<Warning>,
}

/// The entries of one suite on one Python. They are numbered, since the files are not known beforehand.
pub struct FileJournal {
    resume: Arc<Resume>,
    key: Key,
    entries: usize,
    /// What earlier runs finished, by file.
    earlier: BTreeMap<String, FinishedFile>,
    /// How many of the tests that the current process has ended were looked at.
    tests_seen: usize,
}

impl FileJournal {
    /// One for each engine. A file counts as finished only if it is so on every Python, so that all of them go on
    /// with the same tests.
    pub fn open(resume: &Arc<Resume>, engines: &[Arc<Engine>], request: &Request, settings: &Settings) -> Vec<Self> {
        let open = |engine: &Arc<Engine>| {
            let key = resume.key(engine, settings).with(&literal(request));
            let recall = |number: usize| resume.recall::<FinishedFile>(&key.with(&number.to_string()));
            let entries: Vec<FinishedFile> = (0..).map_while(recall).collect();
            let (resume, count) = (Arc::clone(resume), entries.len());
            let earlier = entries.into_iter().map(|entry| (entry.file.clone(), entry)).collect();
            Self { resume, key, entries: count, earlier, tests_seen: 0 }
        };
        let mut journals: Vec<Self> = engines.iter().map(open).collect();
        let files = journals.iter().map(|journal| journal.earlier.keys().cloned().collect::<BTreeSet<_>>());
        let common = files.reduce(|common, files| &common & &files).unwrap_or_default();
        for journal in &mut journals {
            journal.earlier.retain(|file, _| common.contains(file));
        }
        journals
    }

    /// Puts the finished files into `session`, and gives their tests.
    pub fn restore(&mut self, session: &mut Session) -> Vec<Collected> {
        let mut done = Vec::new();
        for FinishedFile { file, tests, warnings } in std::mem::take(&mut self.earlier).into_values() {
            for (test, ending) in tests {
                session.refused.extend((!ending.refusals.is_empty() && !ending.passes()).then(|| test.id.clone()));
                session.endings.insert(test.id.clone(), ending);
                done.push(test);
            }
            for warning in warnings {
                session.warnings.entry(warning).or_default().insert(file.clone());
            }
            session.resumed.insert(file);
        }
        done
    }

    pub fn start_process(&mut self) {
        self.tests_seen = 0;
    }

    pub fn save_finished_files(&mut self, reader: &Reader) -> Result<()> {
        let (session, Some(pending)) = (&*reader.session, &reader.pending) else { return Ok(()) };
        let touched: BTreeSet<&str> = reader.ended[self.tests_seen..].iter().map(|id| id.file.as_str()).collect();
        self.tests_seen = reader.ended.len();
        let is_finished = |file: &&str| pending.range(TestId::of_file(file)..).next().is_none_or(|id| id.file != *file);
        let mut finished: HashMap<&str, Vec<_>> =
            touched.into_iter().filter(is_finished).map(|it| (it, vec![])).collect();
        if finished.is_empty() {
            return Ok(());
        }
        for test in &session.tests {
            if let (Some(tests), Some(ending)) =
                (finished.get_mut(test.id.file.as_str()), session.endings.get(&test.id))
            {
                tests.push((test.clone(), ending.clone()));
            }
        }
        for (file, tests) in finished {
            let warnings = session.warnings.iter().filter(|(_, files)| files.contains(file));
            let warnings = warnings.map(|(warning, _)| warning.clone()).collect();
            let entry = FinishedFile { file: file.to_owned(), tests, warnings };
            self.resume.remember(&self.key.with(&self.entries.to_string()), &entry)?;
            self.entries += 1;
        }
        Ok(())
    }
}
