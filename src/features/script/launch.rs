//! One of the user's scripts, ready to run: its source as it is now, its launcher, and what does not count.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::place::in_project;
use crate::case::{Case, Mask, Recording, Script, Snapshot, Stage};
use crate::engine::Engine;
use crate::features::own_case;
use crate::guest::{self, literal};
use crate::input::{MAX_RECORD_BYTES, read_source};
use crate::judge::{Observed, from_snapshot};
use crate::settings::Settings;

pub struct Launch {
    pub script: Script,
    /// The script that the engine runs in its place.
    pub launcher: Script,
    pub mask: Mask,
    /// A snapshot's recording, as it is compared.
    pub recording: Option<Recording>,
    /// A Python expression for the guest's `Launch`.
    expression: String,
}

impl Launch {
    /// For a named script or for a snapshot that has met no objection. An error says which file cannot be read.
    pub fn of(case: &Case, settings: &Settings) -> Result<Self> {
        let project = settings.project.as_deref();
        let Some(mut snapshot) = case.snapshot.clone() else {
            let script = case.stages[0].script.clone().ok().context("the script has no source")?;
            let path = project.and_then(|project| in_project(&case.origin.path, project));
            let named = Snapshot {
                path: path.clone().unwrap_or_else(|| case.id.clone()),
                arguments: settings.words.clone(),
                stdin: None,
                ignored: settings.ignored.clone(),
            };
            return Self::new(script, &named, path.is_some(), settings.stdin.as_deref(), settings);
        };
        let root = &project.context("a snapshot needs --project")?.root;
        let stdin = snapshot.stdin.as_ref().map(|path| root.join(path));
        for path in [&snapshot.path].into_iter().chain(&snapshot.stdin) {
            ensure!(root.join(path).exists(), "{path} is gone from the project; restore it, or delete the snapshot");
        }
        let source =
            read_source(&root.join(&snapshot.path)).with_context(|| format!("cannot read {}", snapshot.path))?;
        let added = Mask { ignored: snapshot.ignore(&settings.ignored), ..Mask::default() };
        let launch = Self::new(Script::authored(&source), &snapshot, true, stdin.as_deref(), settings)?;
        let recording = case.stages[0].recording.as_ref().map(|stored| from_snapshot(stored, &launch.mask, &added));
        Ok(Self { recording, ..launch })
    }

    fn new(
        script: Script,
        how: &Snapshot,
        is_in_project: bool,
        stdin: Option<&Path>,
        settings: &Settings,
    ) -> Result<Self> {
        let root = settings.project.as_ref().map(|project| &*project.root);
        // Own code starts in its view of the project. Isolated code starts elsewhere, with the project on its path.
        let file = match root.filter(|_| is_in_project) {
            Some(root) if settings.isolated => root.join(&how.path).to_string_lossy().into_owned(),
            Some(_) => how.path.clone(),
            None => String::new(),
        };
        let folders = settings.project.iter().filter(|_| !settings.isolated).flat_map(|project| project.import_path());
        let import_path: Vec<_> = folders.filter_map(|it| Some(it.strip_prefix(root?).ok()?.to_owned())).collect();
        let argv: Vec<_> = [&how.path].into_iter().chain(&how.arguments).collect();
        let stdin = hex::encode(stdin.map(read_stdin).transpose()?.unwrap_or_default());
        let arguments =
            [literal(script.source()), literal(&file), literal(&argv), literal(&stdin), literal(&import_path)];
        let expression = guest::call("script.Launch", &arguments.each_ref().map(String::as_str));
        let mask = Mask {
            root: root.map(|root| root.to_string_lossy().into_owned()),
            script: is_in_project.then(|| how.path.clone()),
            ignored: how.ignored.clone(),
        };
        Ok(Self {
            script,
            launcher: Script::authored(&format!("{expression}.run()\n")),
            mask,
            recording: None,
            expression,
        })
    }

    /// A statement that runs the script under the tracer named `tracer`.
    pub fn traced(&self) -> String {
        format!("{}.run_traced(tracer)", self.expression)
    }

    pub async fn observe(&self, engine: &Engine) -> Result<Observed> {
        Ok(Observed::masked(engine, engine.run_noting_refusals(&self.launcher).await?, &self.mask))
    }

    /// What later runs are compared with, if `run` is the reference.
    pub fn recording_of(&self, Observed { outcome, .. }: &Observed) -> Recording {
        Recording {
            files: outcome.files.clone(),
            mask: Some(Box::new(self.mask.clone())),
            ..own_case::recording(outcome.exit_code, outcome.stdout.clone(), outcome.stderr.clone())
        }
    }

    /// `case` as the judge takes it: with today's source, and with `recording`.
    pub fn case(&self, case: &Case, recording: Option<Recording>) -> Case {
        let stage = Stage { name: Snapshot::STAGE.to_owned(), script: Ok(self.script.clone()), recording };
        Case { stages: vec![stage], ..case.clone() }
    }
}

fn read_stdin(path: &Path) -> Result<Vec<u8>> {
    let (mut bytes, cannot) = (Vec::new(), || format!("cannot read {}", path.display()));
    File::open(path)
        .and_then(|file| file.take(MAX_RECORD_BYTES as u64 + 1).read_to_end(&mut bytes))
        .with_context(cannot)?;
    ensure!(bytes.len() <= MAX_RECORD_BYTES, "{}: it is larger than {} MiB", cannot(), MAX_RECORD_BYTES >> 20);
    Ok(bytes)
}
