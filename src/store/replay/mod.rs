//! A JSON report that is to be run again, and how the new run compares with it. The report is untrusted.

mod inputs;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::comparison::{ComparedRun, Comparison, Pair, Transition};
use super::report::{Report, Status};
use super::stored::read_whole_report;
use crate::exit::{Failure, usage};
use crate::features::rerun::glob_for;
use crate::input::{Globs, Selection};
use crate::model::{CitedFile, Head, InterpreterInfo, Selectors, StageResult, Verdict};
use crate::python::{Spec, VersionRequest};
use crate::settings::Target;

pub struct CitedRun {
    pub run: ComparedRun,
    path: PathBuf,
    inputs: Vec<CitedFile>,
    /// The files, ids and stage names of its results, for a report that does not store them apart.
    files: Vec<String>,
    ids: BTreeSet<String>,
    stages: BTreeSet<String>,
}

impl CitedRun {
    pub fn read(path: &Path) -> Result<Self, Failure> {
        let mut report = Report::default();
        let (mut files, mut ids, mut stages) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
        let mut has_own_code = false;
        let head = read_whole_report(path, &mut report, |result| {
            if files.last() != Some(&result.file) {
                files.push(result.file.clone());
            }
            ids.insert(result.id.clone());
            stages.insert(result.stage.clone());
            // Failmap 0.2 marked a script only by its file's name.
            has_own_code |=
                result.reference.is_some() || result.target() == Target::Suite || result.file.ends_with(".py");
        })?;
        if has_own_code || head.summary.tests.is_some() {
            return Err(usage(anyhow!(
                "it is about a project's tests or scripts, and a report may not name a program to run\n\
                 help: run `failmap drift` on the project yourself, and `failmap compare` on the two reports"
            )));
        }
        if ids.is_empty() {
            return Err(usage(anyhow!("it holds no result")));
        }
        let inputs = report.inputs.iter().collect::<Result<_>>()?;
        Ok(Self { run: ComparedRun::of(path, head, &report)?, path: path.to_owned(), inputs, files, ids, stages })
    }

    pub fn head(&self) -> &Head {
        &self.run.head
    }

    /// Reports from failmap 0.1 have the digest of each script, but none of the files.
    pub fn has_file_digests(&self) -> bool {
        !self.inputs.is_empty()
    }

    /// Where its inputs are now: among the `named` paths, or else where it says.
    pub fn locate_inputs(&self, named: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let folder = self.path.parent().unwrap_or(Path::new(""));
        match named {
            _ if self.has_file_digests() => inputs::by_digest(&self.inputs, named, folder),
            [] => inputs::by_name(&self.files, folder),
            _ => Ok(named.to_vec()),
        }
    }

    /// The stored selection. Without one, or with one that needs git, the ids and stages of the results.
    pub fn selection(&self) -> Result<Selection> {
        let exactly = |names: &BTreeSet<String>| Globs::new(&names.iter().map(|it| glob_for(it)).collect::<Vec<_>>());
        let selection = match self.head().run.selection.as_ref().and_then(Selectors::selection) {
            Some(selection) => selection?,
            None => Selection { ids: exactly(&self.ids)?, stages: exactly(&self.stages)?, ..Selection::default() },
        };
        Ok(Selection { shard: self.head().shard, ..selection })
    }

    /// Its Pythons by version. Their paths are never used.
    pub fn pythons(&self) -> Result<Vec<Spec>> {
        let head = self.head();
        if head.run.python_per_record && !head.compares_pythons() {
            return Ok(vec![Spec::Recorded]);
        }
        let mut specs = Vec::new();
        for python in &head.interpreters {
            let spec = Spec::Version(version_of(python)?);
            ensure!(
                !specs.contains(&spec),
                "it compares two environments of {}, and a report may name only a version",
                python.release()
            );
            specs.push(spec);
        }
        Ok(specs)
    }
}

fn version_of(python: &InterpreterInfo) -> Result<VersionRequest> {
    let InterpreterInfo { implementation, version, free_threaded, .. } = python;
    if !["CPython", "PyPy"].contains(&implementation.as_str()) {
        bail!("it ran on {implementation}, which cannot be found by version\nhelp: name the Python with --python");
    }
    VersionRequest::parse(&format!("{implementation}-{version}{}", if *free_threaded { "t" } else { "" }))
        .with_context(|| format!("`{version}` is not a version of Python\nhelp: name the Python with --python"))
}

/// The new run beside the cited one.
pub struct Replay<'a> {
    pub cited: &'a CitedRun,
    pub comparison: Comparison<'a>,
}

impl<'a> Replay<'a> {
    pub fn new(cited: &'a CitedRun, again: &'a ComparedRun) -> Result<Self, Failure> {
        Ok(Self { cited, comparison: Comparison::new(&cited.run, again)? })
    }

    /// The results that are not as the report says, and those that only one of the runs has.
    pub fn differing(&self) -> impl Iterator<Item = &Pair<'a>> {
        let is_exact = self.cited.head().run.judges_whole_endings();
        // A flaky stage need not show again all that it showed before.
        let is_same = move |cited: &StageResult, now: &StageResult| {
            !is_exact || cited.verdict == Verdict::Flaky || cited.has_same_outcome(now)
        };
        self.comparison.pairs().iter().filter(move |pair| {
            let [cited, now] = [pair.old, pair.new].map(|side| side.and_then(|it| it.finding.as_deref()));
            pair.transition != Transition::Unchanged || cited.zip(now).is_some_and(|(cited, now)| !is_same(cited, now))
        })
    }

    pub fn status(&self) -> Status {
        let Comparison { old, new, .. } = &self.comparison;
        if new.input_errors > old.input_errors || self.differing().any(|pair| pair.is_script_replaced) {
            Status::BadInput
        } else if self.differing().next().is_some() {
            Status::Findings
        } else {
            Status::Passed
        }
    }
}
