//! Takes a result from the journal of an interrupted run, if nothing that went into it has changed.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::{RawValue, to_raw_value};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use crate::case::{Case, Script, Stage};
use crate::engine::Engine;
use crate::interrupt;
use crate::judge::judge_stage;
use crate::model::StageResult;
use crate::settings::{Settings, Target};

/// The variables that differ between two shells or two attempts of a CI job, and that no test should depend on.
const VOLATILE_VARIABLES: [&str; 12] =
    ["_", "OLDPWD", "PWD", "SHLVL", "SSH_", "TERM", "TMUX", "WINDOWID", "XDG_SESSION", "CI_", "GITHUB_", "RUNNER_"];

/// JSON values by key.
pub trait Journal: Send + Sync {
    fn recall(&self, key: &[u8; 32]) -> Option<Box<RawValue>>;

    /// Called from the workers as each result is judged, so not in input order.
    fn remember(&self, key: &[u8; 32], result: &RawValue) -> Result<()>;
}

/// A digest of all that goes into an entry.
pub struct Key([u8; 32]);

impl Key {
    pub fn with(&self, more: &str) -> Self {
        Self(Sha256::new_with_prefix(self.0).chain_update(more).finalize().into())
    }
}

pub struct Resume {
    journal: Arc<dyn Journal>,
    /// The files that this run writes. They may lie where scripts can read, and are no reason to start over.
    outputs: Vec<PathBuf>,
    /// By the interpreter's label and the kind of target.
    environments: Mutex<HashMap<(String, Target), [u8; 32]>>,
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
        let key =
            self.key(engine, settings).with(&format!("{about:?} {:?} {script:?} {:?}", stage.name, stage.recording));
        if let Some(result) = self.recall(&key) {
            return Ok(StageResult { resumed: true, accepted: false, ..result });
        }
        let result = judge_stage(engine, settings, case, stage, launcher).await?;
        self.remember(&key, &result).map(|()| result)
    }

    pub fn recall<T: DeserializeOwned>(&self, key: &Key) -> Option<T> {
        serde_json::from_str(self.journal.recall(&key.0)?.get()).ok()
    }

    pub fn remember(&self, key: &Key, result: &impl Serialize) -> Result<()> {
        self.journal.remember(&key.0, &to_raw_value(result)?)
    }

    /// What every entry depends on: failmap's version, the settings, the interpreter, the state of every file that
    /// code can read, and the variables that it gets.
    pub fn key(&self, engine: &Engine, settings: &Settings) -> Key {
        let python = engine.python();
        let mut environments = self.environments.lock().unwrap_or_else(PoisonError::into_inner);
        Key(*environments.entry((python.label.clone(), settings.target)).or_insert_with(|| {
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
            let is_volatile =
                |name: &OsString| VOLATILE_VARIABLES.iter().any(|it| name.to_string_lossy().starts_with(it));
            let variables = std::env::vars_os().filter(|(name, _)| engine.is_own_code() && !is_volatile(name));
            digest.update(format!("{:?}", variables.collect::<BTreeSet<_>>()));
            digest.finalize().into()
        }))
    }
}
