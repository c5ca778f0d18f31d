//! Turns what the user asked for into probed interpreters, each once and under its own label.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use anyhow::{Context, Result, anyhow, bail};

use super::discover::{self, PLACES, identity};
use super::install::install;
use super::interpreter::Interpreter;
use super::naming;
use super::packages::Packages;
use super::probe::probe;
use super::spec::{Spec, VersionRequest};
use crate::input::reads::{self, Links};
use crate::text::printable;

/// How many interpreters are started at once.
const PROBES_AT_ONCE: usize = 16;

/// Finds interpreters, and blocks while it does. A path or command costs one probe; the first
/// version asked for costs a search.
#[derive(Debug, Default)]
pub struct Finder {
    may_install: bool,
    installed: Option<Installed>,
    /// Those handed out so far, each with its [`identity`].
    chosen: Vec<(PathBuf, Arc<Interpreter>)>,
}

#[derive(Debug, Default)]
struct Installed {
    /// In release order.
    usable: Vec<Interpreter>,
    passed_over: Vec<String>,
}

impl Finder {
    pub fn new(may_install: bool) -> Self {
        Self { may_install, ..Self::default() }
    }

    /// The interpreter that `spec` names, before it has a label for the run.
    pub fn locate(&mut self, spec: &Spec) -> Result<Interpreter> {
        match spec {
            Spec::Command(command) => self.command(command),
            Spec::Version(request) => self.obtain(request),
            Spec::Recorded => bail!("`--python recorded` needs a record to take the version from"),
        }
    }

    /// Every usable interpreter in release order, and a note for each one passed over.
    pub fn all(&mut self) -> (Vec<Interpreter>, Vec<String>) {
        let installed = self.installed();
        (installed.usable.clone(), installed.passed_over.clone())
    }

    /// Makes `pythons` part of the run: labels them and lists their packages. Two names for one
    /// interpreter give the same `Arc`. `more_may_come` is for `--python recorded`.
    pub fn choose(&mut self, mut pythons: Vec<Interpreter>, more_may_come: bool) -> Vec<Arc<Interpreter>> {
        let wanted: Vec<PathBuf> = pythons.iter().map(|python| identity(&python.path)).collect();
        let mut seen: HashSet<PathBuf> = self.chosen.iter().map(|(known, _)| known.clone()).collect();
        pythons.retain(|python| seen.insert(identity(&python.path)));
        naming::name(&mut pythons, &self.chosen.iter().map(|(_, known)| &**known).collect::<Vec<_>>(), more_may_come);
        for python in pythons {
            for path in python.readable.iter().chain([&python.path]) {
                reads::note(path, Links::NotFollowed);
            }
            let python = Interpreter { packages: Packages::on(&python.import_path), ..python };
            self.chosen.push((identity(&python.path), Arc::new(python)));
        }
        let chosen = wanted.iter().filter_map(|wanted| self.chosen.iter().find(|(known, _)| known == wanted));
        chosen.map(|(_, python)| Arc::clone(python)).collect()
    }

    /// The interpreter for a record's `provenance.python`, and a note if it is not that very version.
    pub fn for_recording(&mut self, request: Option<&VersionRequest>) -> Result<(Arc<Interpreter>, Option<String>)> {
        let (python, why_not) = match request.map(|request| (request, self.obtain(request))) {
            None => (self.locate(&Spec::default())?, Some("the record names no Python version".to_owned())),
            Some((_, Ok(python))) => (python, None),
            Some((request, Err(missing))) => {
                let why_not = if self.may_install { "could not be installed" } else { "was not found" };
                let python = self.nearest(request).ok_or(missing)?;
                (python, Some(format!("recorded on Python {request}, which {why_not}")))
            }
        };
        let python = self.choose(vec![python], false).remove(0);
        let note = why_not.map(|why_not| format!("{why_not}; {} ran it instead", python.label));
        Ok((python, note))
    }

    /// Never installs. Of equal versions the first found wins, which puts `PATH` before the installers' folders.
    pub fn newest(&mut self, request: &VersionRequest) -> Option<&Interpreter> {
        let matching = self.installed().usable.iter().filter(|python| request.matches(python));
        matching.rev().max_by_key(|python| &python.version)
    }

    /// Another release of the same minor version. The nearest has the fewest changes.
    fn nearest(&mut self, request: &VersionRequest) -> Option<Interpreter> {
        let (minor, micro) = (request.minor(), *request.numbers.get(2)?);
        let same_minor = self.installed().usable.iter().filter(|python| minor.matches(python));
        let nearest = same_minor.min_by_key(|python| python.version.micro.abs_diff(micro)).cloned();
        nearest.or_else(|| self.obtain(&minor).ok())
    }

    fn command(&mut self, command: &Path) -> Result<Interpreter> {
        let is_absent = |error: &anyhow::Error| {
            let cause = error.downcast_ref::<std::io::Error>().filter(|_| error.chain().count() == 2);
            cause.is_some_and(|cause| cause.kind() == ErrorKind::NotFound)
        };
        match (probe(command), VersionRequest::from_command(command)) {
            (Err(error), Some(request)) if is_absent(&error) && self.may_install => self.obtain(&request),
            (Err(error), _) if is_absent(&error) => bail!(
                "no Python `{}` found\n  help: pass --python a path or a version; `failmap doctor` lists those \
                 installed, and --install-missing adds a version",
                printable(&command.to_string_lossy())
            ),
            (probed, _) => probed,
        }
    }

    fn obtain(&mut self, request: &VersionRequest) -> Result<Interpreter> {
        if matches!(request.numbers[..], [..3, ..] | [3, ..8, ..]) {
            bail!("cannot use Python {request}: failmap needs 3.8 or later");
        }
        if self.may_install && self.newest(request).is_none() {
            install(request, || {
                self.installed = None;
                self.newest(request).is_some()
            })?;
        }
        self.newest(request).cloned().ok_or_else(|| self.missing(request))
    }

    fn missing(&mut self, request: &VersionRequest) -> anyhow::Error {
        let mut labels: Vec<&str> = self.installed().usable.iter().map(|python| python.label.as_str()).collect();
        labels.dedup();
        let found = if labels.is_empty() { String::new() } else { format!("\n  found: {}", labels.join(", ")) };
        anyhow!(
            "no Python {request} found (looked in {PLACES}){found}\n  \
             help: add --install-missing, run `uv python install {request}`, or pass a path to --python"
        )
    }

    fn installed(&mut self) -> &Installed {
        self.installed.get_or_insert_with(|| {
            let (mut installed, mut seen) = (Installed::default(), HashSet::new());
            for probed in discover::candidates().chunks(PROBES_AT_ONCE).flat_map(probe_together) {
                match probed {
                    // A wrapper script turns out to be a duplicate only once it has run.
                    Ok(python) if !seen.insert(identity(&python.path)) => {}
                    Ok(python) => installed.usable.push(python),
                    Err(error) => installed.passed_over.push(format!("passed over: {error:#}")),
                }
            }
            installed.usable.sort_by(Interpreter::release_order);
            installed
        })
    }
}

fn probe_together(commands: &[PathBuf]) -> Vec<Result<Interpreter>> {
    thread::scope(|scope| {
        let start = |command| thread::Builder::new().spawn_scoped(scope, move || probe(command));
        let started: Vec<_> = commands.iter().map(PathBuf::as_path).map(start).collect();
        let finished = started.into_iter().zip(commands).map(|(thread, command)| match thread {
            Ok(thread) => thread.join().ok().context("the probe failed")?,
            Err(_) => probe(command),
        });
        finished.collect()
    })
}
