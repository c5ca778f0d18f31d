//! `failmap init`: a settings file and a GitHub workflow, for a project that has neither.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::anyhow;
use clap::{Args, Command};

use super::config::{FILE_NAME, SettingsFile};
use crate::environment::Manifest;
use crate::exit::{Exit, Failure, usage};
use crate::output::{Guard, Replaces};
use crate::python::{Finder, Spec, VersionRequest};
use crate::render::{Console, Verbosity};
use crate::text::printable;

/// The end of the line of each workflow that checks out the repository.
const CHECKOUT: &str = "actions/checkout@v5\n";
/// The release workflow sets it. A build from source cannot know where failmap is published.
const REPOSITORY: Option<&str> = option_env!("FAILMAP_REPOSITORY");

const USUAL_CASES: &str = "cases";
/// The minor versions of Python 3 that failmap knows.
const MINORS: RangeInclusive<u32> = 8..=15;

const EXAMPLES: &str = "\
Examples:
  failmap init
  failmap init --python 3.12 --python 3.14
  failmap init archive.jsonl.gz --python 3.14

In a Python project without a `cases` folder, the gate compares the project's tests across Pythons.
Otherwise it verifies cases. The workflow goes to the root of the git repository. A file that exists
is kept as it is.";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct InitArgs {
    /// Where the project's cases are [default: cases]
    #[arg(value_name = "PATH")]
    cases: Vec<String>,

    /// A version such as 3.12; repeats for tests, the reference first [default: that of python3]
    #[arg(long, value_name = "VERSION")]
    python: Vec<Spec>,
}

/// The text of the two files, and what to say once they are written.
struct Gate {
    settings: String,
    workflow: String,
    /// What a settings file that is kept must say for the gate to work.
    key: Option<String>,
    next: Option<String>,
    warnings: Vec<String>,
}

pub fn run(args: InitArgs, cli: &Command) -> Result<Exit, Failure> {
    let (workflow_file, subfolder) = workflow_place()?;
    // A string or a list of strings in JSON is one in TOML and YAML too.
    let subfolder = subfolder.map(|folder| serde_json::to_string(&folder)).transpose()?;
    let may_be_for_tests = args.cases.is_empty() && !Path::new(USUAL_CASES).exists();
    let here = std::env::current_dir()?;
    let manifest = may_be_for_tests.then(|| Manifest::read(&here)).transpose().map_err(usage)?;
    let Gate { settings, workflow, next, warnings, key } = match manifest {
        Some(manifest) if !manifest.is_empty() || has_tests_folder() => for_tests(&args.python, &manifest, subfolder)?,
        _ => for_cases(args, subfolder)?,
    };
    let action = format!("{}@v{}", REPOSITORY.unwrap_or("OWNER/failmap"), env!("CARGO_PKG_VERSION"));
    let mut workflow = workflow.replacen("ACTION", &action, 1);
    if here.ancestors().find(|it| it.join(".git").exists()).is_some_and(|root| root.join(".gitmodules").exists()) {
        workflow = workflow.replacen(CHECKOUT, &format!("{CHECKOUT}        with: {{submodules: recursive}}\n"), 1);
    }

    let console = Console::new(Verbosity::Normal, None);
    // A new failmap.toml would hide the table in a pyproject.toml beside it.
    let found = if Path::new(FILE_NAME).exists() { None } else { SettingsFile::find(cli).map_err(usage)? };
    if let Some(file) = found.filter(|file| file.folder() == "") {
        console.remark(&format!("kept {}", file.path.display()));
        if let Some(key) = key.filter(|_| file.entries_for("drift").all(|entry| entry.key != "python")) {
            console.remark(&format!("next: put `{key}` in its table [tool.failmap.drift]"));
        }
    } else {
        write_new(Path::new(FILE_NAME), &settings, &console)?;
    }
    if write_new(&workflow_file, &workflow, &console)? && REPOSITORY.is_none() {
        let file = workflow_file.display();
        console.remark(&format!("next: in {file}, replace OWNER with the owner of failmap's repository"));
    }
    if let Some(next) = next {
        console.remark(&next);
    }
    for warning in warnings {
        console.warn(&warning);
    }
    Ok(Exit::Success)
}

fn for_cases(InitArgs { mut cases, python }: InitArgs, subfolder: Option<String>) -> Result<Gate, Failure> {
    if python.len() > 1 {
        return Err(usage(anyhow!("--python: cases are verified on one Python, so name only one")));
    }
    let version = version_of(&python.into_iter().next().unwrap_or_default())?;
    if cases.is_empty() {
        cases.push(USUAL_CASES.to_owned());
    }
    let settings = include_str!("init/failmap.toml").replace("VERSION", &version);
    let mut workflow = include_str!("init/workflow.yml").replace("VERSION", &version);
    workflow.extend(subfolder.map(|folder| format!("        with: {{working-directory: {folder}}}\n")));
    let missing = cases.iter().filter(|path| !Path::new(path).exists());
    let warnings = missing.map(|path| format!("there is no {} yet; put the cases there", printable(path))).collect();
    Ok(Gate {
        settings: settings.replace("PATHS", &serde_json::to_string(&cases)?),
        workflow,
        key: None,
        next: None,
        warnings,
    })
}

/// The command holds the flags that a settings file may not set unless it is named.
fn for_tests(named: &[Spec], manifest: &Manifest, subfolder: Option<String>) -> Result<Gate, Failure> {
    let mut pythons = named.iter().map(version_of).collect::<Result<Vec<_>, _>>()?;
    let admitted = MINORS.filter(|&minor| manifest.admits([3, minor, u32::MAX]) || manifest.admits([3, minor, 0]));
    let admitted: Vec<String> = admitted.map(|minor| format!("3.{minor}")).collect();
    if pythons.is_empty() {
        let in_use = version_of(&Spec::default()).ok().filter(|version| admitted.contains(version));
        pythons.extend(in_use.or(admitted.first().cloned()));
    }
    if let [reference] = &pythons[..] {
        let minor = VersionRequest::parse(reference).map(|version| version.minor().to_string());
        pythons.extend(admitted.iter().rfind(|other| Some(*other) != minor.as_ref()).cloned());
    }
    if pythons.len() < 2 {
        return Err(usage(anyhow!(
            "the project requires Python {}, which leaves no two versions to compare\n  \
             help: widen the requirement in pyproject.toml, or name two with --python",
            manifest.requires_python().unwrap_or_default()
        )));
    }
    let command = "drift --tests --install-missing";
    let settings = include_str!("init/tests.toml").replace("COMMAND", command);
    let mut workflow = include_str!("init/tests.yml").replace("COMMAND", command);
    workflow.extend(subfolder.map(|folder| format!("          working-directory: {folder}\n")));
    let next = Some(format!("next: run `failmap {command}`"));
    let key = format!("python = {}", serde_json::to_string(&pythons)?.replace(',', ", "));
    Ok(Gate { settings: settings.replace("PYTHONS", &key), workflow, key: Some(key), next, warnings: Vec::new() })
}

fn has_tests_folder() -> bool {
    ["tests", "test"].into_iter().any(|name| Path::new(name).is_dir())
}

fn version_of(spec: &Spec) -> Result<String, Failure> {
    match spec {
        Spec::Version(version) => Ok(version.to_string()),
        Spec::Recorded => Err(usage(anyhow!("--python: a workflow needs a version to install, such as 3.12"))),
        Spec::Command(_) => {
            let release = Finder::default().locate(spec)?.release();
            Ok(VersionRequest::parse(&release).map_or(release, |version| version.minor().to_string()))
        }
    }
}

/// The workflow's path, and the working directory's path from the root of its repository if it is below that.
///
/// GitHub reads workflows only at the root. Each subfolder gets a file of its own there.
fn workflow_place() -> Result<(PathBuf, Option<String>), Failure> {
    let here = std::env::current_dir()?;
    let root = here.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&here);
    let subfolder = here.strip_prefix(root)?;
    let to_root: PathBuf = subfolder.iter().map(|_| "..").collect();
    let name: String = subfolder.iter().map(|part| format!("-{}", part.display())).collect();
    let file = to_root.join(format!(".github/workflows/failmap{name}.yml"));
    Ok((file, (root != here).then(|| subfolder.to_string_lossy().into_owned())))
}

/// Returns whether the file was written.
fn write_new(path: &Path, text: &str, console: &Console) -> Result<bool, Failure> {
    let is_new = path.symlink_metadata().is_err();
    if is_new {
        let destination = Guard::default().allow("init", path, Replaces::Report)?;
        destination.write(|out| Ok(out.write_all(text.as_bytes())?))?;
    }
    console.remark(&format!("{} {}", if is_new { "wrote" } else { "kept" }, path.display()));
    Ok(is_new)
}
