//! The tests or the doctests that the user named: which files they are in, and what runs them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::ending::Status;
use super::request::{Request, Runner, Watch};
use super::session::Session;
use super::test_id::TestId;
use crate::case::{Case, Origin, Script};
use crate::engine::Engine;
use crate::features::own_case;
use crate::runner::Made;
use crate::sandbox::Project;
use crate::settings::Settings;

const FINDS_PYTEST: &str = "import importlib.util, sys\nsys.exit(not importlib.util.find_spec('pytest'))\n";

/// What `--tests` or `--doctests` named, before anything is run.
#[derive(Debug, Clone)]
pub struct Suite {
    pub project: Arc<Project>,
    /// Those of its target.
    pub settings: Settings,
    is_doctests: bool,
    /// Files, folders and test ids, relative to the project. With none, the runner finds the tests.
    pub paths: Vec<String>,
}

impl Suite {
    /// Those that `settings` name. An error is one of usage.
    pub fn all(settings: &Settings) -> Result<Vec<Self>> {
        let mut suites = Vec::new();
        let doctests = Some(&settings.doctests).filter(|named| !named.is_empty());
        for (is_doctests, named) in [(false, settings.tests.as_ref()), (true, doctests)] {
            if let (Some(project), Some(named)) = (&settings.project, named) {
                let suite =
                    Self { project: Arc::clone(project), settings: settings.clone(), is_doctests, paths: Vec::new() };
                let inside = |path: &PathBuf| {
                    suite.inside(path).with_context(|| format!("cannot use {} {}", suite.flag(), path.display()))
                };
                let paths = named.iter().map(inside).collect::<Result<_>>()?;
                suites.push(Self { paths, ..suite });
            }
        }
        Ok(suites)
    }

    fn inside(&self, named: &Path) -> Result<String> {
        let id = named.to_str().and_then(|id| id.split_once("::")).filter(|_| !named.exists());
        let (named, test) = id.map_or((named, String::new()), |(file, name)| (Path::new(file), format!("::{name}")));
        let (path, project) = (named.canonicalize()?, &self.project);
        let relative = path.strip_prefix(&project.root).ok().with_context(|| {
            format!(
                "it is outside the project {}\n  help: name a folder that holds it with --project",
                project.root.display()
            )
        })?;
        ensure!(project.reaches(&path), "it is hidden, and tests cannot read the project's hidden files");
        Ok(relative.to_str().context("its path is not UTF-8")?.to_owned() + &test)
    }

    pub fn flag(&self) -> &'static str {
        if self.is_doctests { "--doctests" } else { "--tests" }
    }

    /// The one stage of each of its cases.
    pub fn stage(&self) -> &'static str {
        self.flag().trim_start_matches('-')
    }

    /// A path in the project, as it is reached from the working directory.
    pub fn as_named(&self, relative: &str) -> PathBuf {
        let path = self.project.named.join(relative);
        let short = path.strip_prefix(".").unwrap_or(&path).components().as_path();
        if short.as_os_str().is_empty() { ".".into() } else { short.to_owned() }
    }

    /// The labels of the Pythons that have no pytest.
    pub(super) async fn lacking_pytest(&self, engines: &[Arc<Engine>]) -> Result<Vec<String>> {
        let mut lacking = Vec::new();
        for engine in engines.iter().filter(|engine| !engine.python().packages.has("pytest")) {
            if engine.run_fresh(&Script::authored(FINDS_PYTEST), 0).await?.exit_code != 0 {
                lacking.push(engine.python().label.clone());
            }
        }
        Ok(lacking)
    }

    pub(super) fn request(&self, has_pytest: bool, engine: &Engine) -> Request {
        let runner = match (has_pytest, self.is_doctests) {
            (true, _) => Runner::Pytest,
            (false, true) => Runner::Doctest,
            (false, false) => Runner::Unittest,
        };
        Request {
            runner,
            root: (!engine.is_own_code()).then(|| self.project.root.to_string_lossy().into_owned()),
            paths: self.paths.clone(),
            words: self.settings.words.clone(),
            only_doctests: self.is_doctests,
            files: None,
            only: None,
            done: Vec::new(),
            only_lists: false,
            keeps_bytecode: engine.is_own_code() && engine.is_confined(),
            watch: (!self.settings.outcomes_only).then(Watch::default),
        }
    }

    pub(super) fn case(&self, file: &str, reference: &Engine) -> Case {
        let path = self.as_named(file);
        let origin = Origin { file: path.to_string_lossy().into(), path: path.into(), line: 1 };
        let stage = (self.stage().to_owned(), own_case::read(&self.project, file));
        own_case::recorded_on(Case::authored(TestId::of_file(file).case_id(), vec![stage], origin), reference)
    }

    /// Without pytest, the standard library runs what it can. That is an error if the tests are written for pytest.
    pub(super) fn complain_of_absent_pytest(
        &self,
        sessions: &[Session],
        lacking: &[String],
        engines: &[Arc<Engine>],
        made: &mut Made,
    ) {
        if lacking.is_empty() {
            return;
        }
        let endings = || sessions.iter().flat_map(|session| &session.endings);
        let has_conftest =
            |id: &TestId| id.holders().any(|it| self.project.root.join(it.file).join("conftest.py").is_file());
        let files: BTreeSet<&str> = endings().map(|(id, _)| id.file.as_str()).collect();
        let needs_pytest = endings().any(|(_, ending)| ending.status == Status::NeedsPytest)
            || !self.is_doctests && files.into_iter().any(|file| has_conftest(&TestId::of_file(file)));
        let (is_mixed, lacking) = (lacking.len() < engines.len(), lacking.join(", "));
        if needs_pytest {
            made.complain(format!(
                "the tests need pytest, which is not installed for {lacking}; \
                 name environments that have it with --python, or add --install-missing to build them"
            ));
        } else if is_mixed {
            made.warnings.push(format!("pytest is not installed for {lacking}, so no Python runs the tests with it"));
        }
    }

    /// A path that holds no test would otherwise be in no result.
    pub(super) fn complain_of_absent_tests(&self, sessions: &[Session], runner: Runner, made: &mut Made) {
        let tests = || sessions.iter().flat_map(|session| &session.tests).map(|test| &test.id);
        let endings = || sessions.iter().flat_map(|session| &session.endings);
        let holders = || endings().filter(|(_, ending)| ending.status != Status::Passed).map(|(id, _)| id);
        let whole = [String::new()];
        for path in if self.paths.is_empty() { &whole[..] } else { &self.paths } {
            let (file, name) = path.split_once("::").unwrap_or((path, ""));
            let function = name.split('[').next().unwrap_or_default();
            let is_inside = |id: &TestId| Path::new(&id.file).starts_with(file) && id.name.starts_with(function);
            let is_around = |id: &TestId| id.name.is_empty() && Path::new(file).starts_with(&id.file);
            if !tests().chain(holders()).any(is_inside) && !holders().any(is_around) {
                made.complain(format!("nothing to check: {runner} found no test in {}", self.as_named(path).display()));
            }
        }
    }
}
