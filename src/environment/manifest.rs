//! What a project says that it and its tests need.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use globset::GlobBuilder;
use regex_lite::Regex;
use serde_json::Value;
use toml::de::{DeTable, DeValue};

use super::{poetry, specifier};
use crate::input::read_text;

pub const PYPROJECT: &str = "pyproject.toml";
pub const UV_LOCK: &str = "uv.lock";
/// The lock files of other tools. uv does not read them, but their versions can be handed to it.
pub const OTHER_LOCKS: [&str; 2] = ["poetry.lock", "pdm.lock"];
pub const SETUP_FILES: [&str; 2] = ["setup.py", "setup.cfg"];
const MAX_BYTES: usize = 64 << 20;

/// The names under which projects list what their tests need. The second set counts only if the first is unused.
const TEST_NAMES: [&[&str]; 2] = [&["test", "tests", "testing"], &["dev", "develop", "development"]];
const RUNTIME_FILES: [&str; 4] = ["requirements", "requirements/base", "requirements/common", "requirements/main"];

/// Whether the project itself can be installed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Packaging {
    None,
    /// It has a name and no build system. setuptools can build some such projects.
    Possible,
    Declared,
}

/// What the tests need beyond the project's own dependencies.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct TestNeeds {
    pub groups: Vec<String>,
    pub extras: Vec<String>,
    pub files: Vec<String>,
    /// From the tables of Poetry, PDM and Hatch.
    pub requirements: Vec<String>,
}

#[derive(Debug)]
pub struct Manifest {
    pub(super) folder: PathBuf,
    /// The root of the uv workspace that the project belongs to, or else its own folder.
    pub(super) workspace: PathBuf,
    pub(super) tests: TestNeeds,
    /// Null if there is none.
    pyproject: Value,
}

impl Manifest {
    /// `folder` must be absolute.
    pub fn read(folder: &Path) -> Result<Self> {
        let workspace = folder.ancestors().skip(1).find(|root| has_member(root, folder)).unwrap_or(folder);
        let pyproject = read_toml(&folder.join(PYPROJECT))?;
        let mut manifest =
            Self { folder: folder.to_owned(), workspace: workspace.to_owned(), tests: TestNeeds::default(), pyproject };
        let mut needs = TEST_NAMES.into_iter().map(|names| manifest.needs_named(names));
        manifest.tests = needs.find(|needs| *needs != TestNeeds::default()).unwrap_or_default();
        Ok(manifest)
    }

    /// Whether there is nothing to install.
    pub fn is_empty(&self) -> bool {
        self.sources().is_empty()
    }

    /// Whether the project's `requires-python` allows this version.
    pub fn admits(&self, version: [u32; 3]) -> bool {
        self.requires_python().is_none_or(|specifiers| specifier::admits(&specifiers, version))
    }

    pub fn requires_python(&self) -> Option<String> {
        let poetry = || self.poetry()["dependencies"]["python"].as_str().map(poetry::specifiers);
        self.pyproject["project"]["requires-python"].as_str().map(str::to_owned).or_else(poetry)
    }

    /// The files that name the packages, for a message.
    pub(super) fn sources(&self) -> Vec<String> {
        if self.is_locked() {
            return vec![UV_LOCK.to_owned()];
        }
        let has_tables = !self.tests.groups.is_empty() || !self.tests.requirements.is_empty();
        let is_named = self.has_project_table() || self.poetry().is_object() || has_tables;
        let setup = SETUP_FILES.into_iter().find(|name| self.has(name)).filter(|_| self.has_setup());
        let project = is_named.then_some(PYPROJECT).or(setup);
        let locks = OTHER_LOCKS.into_iter().filter(|name| self.has(name));
        project.into_iter().chain(locks).map(str::to_owned).chain(self.requirements_files()).collect()
    }

    pub(super) fn is_locked(&self) -> bool {
        self.has(PYPROJECT) && self.workspace.join(UV_LOCK).is_file()
    }

    pub(super) fn is_workspace_root(&self) -> bool {
        self.pyproject["tool"]["uv"]["workspace"].is_object()
    }

    pub(super) fn has_test_group(&self) -> bool {
        self.tests.groups.iter().any(|group| TEST_NAMES[0].contains(&group.as_str()))
    }

    pub(super) fn has_project_table(&self) -> bool {
        self.pyproject["project"].is_object()
    }

    pub(super) fn packaging(&self) -> Packaging {
        let is_named = self.has_project_table() || self.poetry().is_object();
        match self.pyproject["tool"]["uv"]["package"].as_bool().or(self.poetry()["package-mode"].as_bool()) {
            Some(true) => Packaging::Declared,
            Some(false) => Packaging::None,
            None if self.has_setup() || is_named && self.pyproject["build-system"].is_object() => Packaging::Declared,
            // uv's own rule holds for a project that uv manages.
            None if self.has_project_table() && !self.is_locked() => Packaging::Possible,
            None => Packaging::None,
        }
    }

    /// Relative to the project.
    pub(super) fn requirements_files(&self) -> Vec<String> {
        let runtime = RUNTIME_FILES.into_iter().find_map(|stem| self.requirements_file(stem));
        runtime.into_iter().chain(self.tests.files.iter().cloned()).collect()
    }

    /// Those that uv would not find by itself.
    pub(super) fn other_requirements(&self) -> Vec<String> {
        let mut requirements = self.tests.requirements.clone();
        match (self.packaging(), self.tests.extras.join(",")) {
            (Packaging::Declared, extras) if extras.is_empty() => requirements.push(".".to_owned()),
            (Packaging::Declared, extras) => requirements.push(format!(".[{extras}]")),
            _ => requirements.extend(poetry::requirements(&self.poetry()["dependencies"])),
        }
        requirements
    }

    /// The names and versions in the lock file of another tool.
    pub(super) fn locked_versions(&self) -> Result<Vec<(String, String)>> {
        let mut versions = Vec::new();
        for name in OTHER_LOCKS {
            for package in read_toml(&self.folder.join(name))?["package"].as_array().into_iter().flatten() {
                if let (Some(name), Some(version)) = (package["name"].as_str(), package["version"].as_str()) {
                    versions.push((name.to_owned(), version.to_owned()));
                }
            }
        }
        Ok(versions)
    }

    fn needs_named(&self, names: &[&str]) -> TestNeeds {
        let (mut needs, tool) = (TestNeeds::default(), &self.pyproject["tool"]);
        for &name in names {
            if self.pyproject["dependency-groups"][name].is_array() {
                needs.groups.push(name.to_owned());
            }
            if self.has_extra(name) {
                needs.extras.push(name.to_owned());
            }
            let stems = ["requirements-*", "requirements_*", "requirements/*", "*-requirements", "*_requirements"];
            let stems = stems.into_iter().chain(["*/requirements"]).map(|stem| stem.replace('*', name));
            needs.files.extend(stems.filter_map(|stem| self.requirements_file(&stem)));

            let mut lists = vec![&tool["pdm"]["dev-dependencies"][name], &tool["hatch"]["envs"][name]["dependencies"]];
            let mut tables = vec![&self.poetry()["group"][name]["dependencies"]];
            if name == "dev" {
                lists.extend([&tool["uv"]["dev-dependencies"], &tool["hatch"]["envs"]["default"]["dependencies"]]);
                tables.push(&self.poetry()["dev-dependencies"]);
            }
            needs.requirements.extend(lists.into_iter().flat_map(strings).map(str::to_owned));
            needs.requirements.extend(tables.into_iter().flat_map(poetry::requirements));
        }
        needs
    }

    fn has_extra(&self, name: &str) -> bool {
        let dynamic = &self.pyproject["tool"]["setuptools"]["dynamic"]["optional-dependencies"];
        let tables = [&self.pyproject["project"]["optional-dependencies"], &self.poetry()["extras"], dynamic];
        // Only running setup.py would tell for certain. A wrong guess is harmless, as uv passes over an unknown extra.
        let key = Regex::new(&format!(r#"(?m)["']{name}["']\s*[:\]]|(^|[\s(]){name}\s*="#));
        let is_in_setup = |text: String| text.contains("extras_require") && key.iter().any(|key| key.is_match(&text));
        tables.iter().any(|table| !table[name].is_null())
            || SETUP_FILES.into_iter().any(|file| is_in_setup(text_of(&self.folder.join(file))))
    }

    fn requirements_file(&self, stem: &str) -> Option<String> {
        [format!("{stem}.txt"), format!("{stem}.in")].into_iter().find(|name| self.has(name))
    }

    /// Either file may be there for another purpose, such as a linter's settings.
    fn has_setup(&self) -> bool {
        let [script, settings] = SETUP_FILES.map(|name| text_of(&self.folder.join(name)));
        ["setuptools", "distutils", "skbuild"].iter().any(|tool| script.contains(tool))
            || settings.contains("[metadata]") && self.has(PYPROJECT) && settings.contains("[options")
    }

    fn poetry(&self) -> &Value {
        &self.pyproject["tool"]["poetry"]
    }

    fn has(&self, name: &str) -> bool {
        self.folder.join(name).is_file()
    }
}

/// For a search among files that may be absent or not text. Those count as empty.
pub fn text_of(file: &Path) -> String {
    if file.is_file() { read_text(file, MAX_BYTES).unwrap_or_default() } else { String::new() }
}

fn has_member(root: &Path, folder: &Path) -> bool {
    let (Ok(pyproject), Ok(member)) = (read_toml(&root.join(PYPROJECT)), folder.strip_prefix(root)) else {
        return false;
    };
    let is_among = |key: &str| {
        strings(&pyproject["tool"]["uv"]["workspace"][key]).any(|pattern| {
            let glob = GlobBuilder::new(pattern.trim_start_matches("./").trim_end_matches('/'))
                .literal_separator(true)
                .build();
            glob.is_ok_and(|glob| glob.compile_matcher().is_match(member))
        })
    };
    is_among("members") && !is_among("exclude")
}

fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

/// Null if there is no such file.
fn read_toml(file: &Path) -> Result<Value> {
    if !file.is_file() {
        return Ok(Value::Null);
    }
    let text = read_text(file, MAX_BYTES).with_context(|| format!("cannot read {}", file.display()))?;
    let table = DeTable::parse(&text).map_err(|error| {
        let line = 1 + text.bytes().take(error.span().map_or(0, |span| span.start)).filter(|&b| b == b'\n').count();
        anyhow!("cannot read {}, line {line}: {}", file.display(), error.message())
    })?;
    Ok(to_json(&DeValue::Table(table.into_inner())))
}

/// A JSON value can be indexed by keys that it lacks. Numbers and dates are of no use here.
fn to_json(value: &DeValue<'_>) -> Value {
    match value {
        DeValue::String(text) => text.as_ref().into(),
        DeValue::Boolean(truth) => (*truth).into(),
        DeValue::Array(items) => items.iter().map(|item| to_json(item.get_ref())).collect(),
        DeValue::Table(table) => {
            table.iter().map(|(key, value)| (key.get_ref().to_string(), to_json(value.get_ref()))).collect()
        }
        DeValue::Integer(_) | DeValue::Float(_) | DeValue::Datetime(_) => Value::Null,
    }
}
