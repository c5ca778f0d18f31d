//! The tests or the doctests that the user named: which files they are in, and what runs them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::comparison::{TestComparison, steps_of};
use super::driver::{Framework, TestOrder};
use super::ending::{Step, TestStatus};
use super::session::Session;
use super::sources;
use crate::case::{Case, Origin, Script};
use crate::engine::Engine;
use crate::input::Selected;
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
    /// Relative to the project.
    pub paths: Vec<String>,
}

impl Suite {
    /// Those that `settings` name. An error is one of usage.
    pub fn all(settings: &Settings) -> Result<Vec<Self>> {
        let mut suites = Vec::new();
        for (is_doctests, named) in [(false, &settings.tests), (true, &settings.doctests)] {
            if let Some(project) = settings.project.as_ref().filter(|_| !named.is_empty()) {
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
        let (path, project) = (named.canonicalize()?, &self.project);
        let relative = path.strip_prefix(&project.root).ok().with_context(|| {
            format!(
                "it is outside the project {}\n  help: name a folder that holds it with --project",
                project.root.display()
            )
        })?;
        ensure!(project.reaches(&path), "it is hidden, and tests cannot read the project's hidden files");
        Ok(relative.to_str().context("its path is not UTF-8")?.to_owned())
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

    /// Runs the selected files on every Python, and adds a case for each file, selected or not, to `made`.
    pub async fn compare(&self, engines: &[Arc<Engine>], reference: usize, made: &mut Made) -> Result<TestComparison> {
        let settings = &self.settings;
        let mut order = TestOrder {
            framework: self.framework(engines, made).await?,
            root: self.project.root.to_string_lossy().into_owned(),
            paths: self.paths.clone(),
            wanted: None,
            done: Vec::new(),
            only_lists: false,
            is_confined: settings.confined,
        };
        let case_of = |file: &String| self.case(file, &engines[reference]);
        let selection = &settings.selection;
        // Only the test framework knows the files, and asking it beforehand is worth it only to leave some out.
        let mut listed = None;
        if selection.shard.is_some() || !selection.patterns().concat().is_empty() {
            let listing = TestOrder { only_lists: true, ..order.clone() };
            let files = files_of(&steps_of(&Session::on_each(engines, &listing, 0, settings.jobs).await?));
            let selected = files.iter().filter(|file| selection.apply(&mut case_of(file)) == Selected::Yes);
            order.wanted = Some(selected.map(|file| (file.clone(), BTreeSet::new())).collect());
            listed = Some(files);
        }
        let comparison = TestComparison::make(order, engines, reference, settings).await?;
        let files = listed.unwrap_or_else(|| files_of(&comparison.steps));
        made.cases.extend(files.iter().map(case_of));
        made.warnings.extend(comparison.sessions.iter().flat_map(|session| session.warnings.clone()));
        self.complain(&files, &comparison, made);
        Ok(comparison)
    }

    async fn framework(&self, engines: &[Arc<Engine>], made: &mut Made) -> Result<Framework> {
        if self.is_doctests {
            return Ok(Framework::Doctest);
        }
        let mut lacking = Vec::new();
        for engine in engines {
            if engine.run_fresh(&Script::authored(FINDS_PYTEST), 0).await?.exit_code != 0 {
                lacking.push(engine.python().label.as_str());
            }
        }
        if (1..engines.len()).contains(&lacking.len()) {
            let lacking = lacking.join(", ");
            made.warnings
                .push(format!("pytest is not installed for {lacking}, so unittest runs the tests on every Python"));
        }
        Ok(if lacking.is_empty() { Framework::Pytest } else { Framework::Unittest })
    }

    fn case(&self, file: &str, reference: &Engine) -> Case {
        let path = self.as_named(file);
        let origin = Origin { file: path.to_string_lossy().into(), path: path.into(), line: 1 };
        let stage = (self.stage().to_owned(), sources::read(&self.project, file));
        sources::recorded_on(Case::authored(&Step::whole(file).id(), vec![stage], origin), reference)
    }

    /// A run that would check nothing, and would not say so in any result, must not pass.
    fn complain(&self, files: &BTreeSet<String>, comparison: &TestComparison, made: &mut Made) {
        for path in &self.paths {
            let is_near = |file: &String| Path::new(file).starts_with(path) || Path::new(path).starts_with(file);
            if !files.iter().any(is_near) {
                let framework = format!("{:?}", comparison.order.framework).to_lowercase();
                made.complain(format!(
                    "nothing to check: {framework} found no test in {}",
                    self.as_named(path).display()
                ));
            }
        }
        let mut endings = comparison.sessions.iter().flat_map(|session| session.endings.values()).peekable();
        if endings.peek().is_some() && endings.all(|ending| ending.status == TestStatus::Skipped) {
            made.complain(format!("nothing to check: every test that {} names is skipped", self.flag()));
        }
    }
}

fn files_of(steps: &BTreeSet<Step>) -> BTreeSet<String> {
    steps.iter().map(|step| step.file.clone()).collect()
}
