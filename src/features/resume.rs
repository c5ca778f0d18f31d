//! Takes a result from the journal of an interrupted run, if nothing that went into it has changed.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use crate::case::{Case, Script, Stage};
use crate::engine::Engine;
use crate::interrupt;
use crate::judge::judge_stage;
use crate::model::StageResult;
use crate::python::Interpreter;
use crate::settings::Settings;

/// Judged results by key.
pub trait Journal: Send + Sync {
    fn recall(&self, key: &[u8; 32]) -> Option<StageResult>;

    /// Called from the workers as each result is judged, so not in input order.
    fn remember(&self, key: &[u8; 32], result: &StageResult) -> Result<()>;
}

pub struct Resume {
    journal: Arc<dyn Journal>,
    /// The files that this run writes. They may lie where scripts can read, and are no reason to start over.
    outputs: Vec<PathBuf>,
    /// By the interpreter's label.
    environments: Mutex<HashMap<String, [u8; 32]>>,
}

impl Resume {
    pub fn new(journal: Arc<dyn Journal>, outputs: Vec<PathBuf>) -> Self {
        Self { journal, outputs, environments: Mutex::default() }
    }

    pub async fn judge(
        &self,
        engine: &Engine,
        settings: &Settings,
        case: &Case,
        stage: &Stage,
        launcher: Option<&Script>,
    ) -> Result<StageResult> {
        let script = (stage.script.as_ref().map(Script::digest), launcher.map(Script::digest));
        let about = (&case.id, case.field("title"), case.field("category"), case.recorded_python());
        // All that goes into a result, but for where its record stands in the input.
        let key = Sha256::new_with_prefix(self.environment(engine.python(), settings));
        let key = key.chain_update(format!("{about:?} {:?} {script:?} {:?}", stage.name, stage.recording));
        let key = key.finalize().into();
        if let Some(result) = self.journal.recall(&key) {
            return Ok(result);
        }
        let result = judge_stage(engine, settings, case, stage, launcher).await?;
        self.journal.remember(&key, &result).map(|()| result)
    }

    /// A digest of failmap's version, the settings, the interpreter, and the state of every file that scripts can read.
    fn environment(&self, python: &Interpreter, settings: &Settings) -> [u8; 32] {
        let mut environments = self.environments.lock().unwrap_or_else(PoisonError::into_inner);
        *environments.entry(python.label.clone()).or_insert_with(|| {
            let build = (env!("CARGO_PKG_VERSION"), &python.label, &python.path, &python.build);
            let mut digest = Sha256::new_with_prefix(format!("{:?}", (build, settings.flags(), settings.list_checks)));
            let project = settings.project.iter().flat_map(|project| project.readable());
            let trees = python.readable.iter().chain(&settings.also_readable).chain(project);
            let mut trees: Vec<PathBuf> = trees.filter_map(|tree| tree.canonicalize().ok()).collect();
            trees.sort();
            trees.dedup_by(|inner, outer| inner.starts_with(outer));
            let walks = trees.iter().map(|tree| WalkDir::new(tree).sort_by_file_name());
            // Any other use of this Python writes bytecode, which follows from the sources beside it.
            let entries = walks.flat_map(|walk| walk.into_iter().filter_entry(|one| one.file_name() != "__pycache__"));
            for entry in entries.flatten().take_while(|_| interrupt::received().is_none()) {
                let is_output = self.outputs.iter().any(|output| output == entry.path());
                if let Some(file) = entry.path().metadata().ok().filter(|found| found.is_file() && !is_output) {
                    // Installers keep a file's modification time, but none can keep its change time.
                    digest.update(format!("{:?}", (entry.path(), file.len(), file.ctime(), file.ctime_nsec())));
                }
            }
            digest.finalize().into()
        })
    }
}
