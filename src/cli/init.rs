//! `failmap init`: a settings file and a GitHub workflow, for a project that has neither.

use std::path::{Path, PathBuf};

use anyhow::anyhow;
use clap::{Args, Command};

use super::config::{FILE_NAME, SettingsFile};
use crate::exit::{Exit, Failure, usage};
use crate::output::{Guard, Replaces};
use crate::python::{Finder, Spec, VersionRequest};
use crate::render::{Console, Verbosity};
use crate::text::printable;

/// The release workflow sets it. A build from source cannot know where failmap is published.
const REPOSITORY: Option<&str> = option_env!("FAILMAP_REPOSITORY");

const EXAMPLES: &str = "\
Examples:
  failmap init
  failmap init archive.jsonl.gz --python 3.14

The workflow goes to the root of the git repository. A file that exists is kept as it is.";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct InitArgs {
    /// Where the project's cases are
    #[arg(value_name = "PATH", default_value = "cases")]
    cases: Vec<String>,

    /// The version of Python to verify with, such as 3.12 [default: that of python3]
    #[arg(long, value_name = "VERSION")]
    python: Option<Spec>,
}

pub fn run(args: InitArgs, cli: &Command) -> Result<Exit, Failure> {
    let version = match args.python.unwrap_or_default() {
        Spec::Version(version) => version.to_string(),
        Spec::Recorded => return Err(usage(anyhow!("--python: a workflow needs a version to install, such as 3.12"))),
        command => {
            let release = Finder::default().locate(&command)?.release();
            VersionRequest::parse(&release).map_or(release, |version| version.minor().to_string())
        }
    };
    // A list of strings in JSON is one in TOML too.
    let settings = include_str!("init/failmap.toml").replace("VERSION", &version);
    let settings = settings.replace("PATHS", &serde_json::to_string(&args.cases)?);
    let action = format!("{}@v{}", REPOSITORY.unwrap_or("OWNER/failmap"), env!("CARGO_PKG_VERSION"));
    let mut workflow = include_str!("init/workflow.yml").replace("VERSION", &version).replace("ACTION", &action);
    let (workflow_file, subfolder) = workflow_place()?;
    if let Some(subfolder) = subfolder {
        // A JSON string is valid YAML too.
        workflow += &format!("        with: {{working-directory: {}}}\n", serde_json::to_string(&subfolder)?);
    }

    let console = Console::new(Verbosity::Normal, None);
    // A new failmap.toml would hide the table in a pyproject.toml beside it.
    let found = if Path::new(FILE_NAME).exists() { None } else { SettingsFile::find(cli).map_err(usage)? };
    if let Some(file) = found.filter(|file| file.folder() == "") {
        console.remark(&format!("kept {}", file.path.display()));
    } else {
        write_new(Path::new(FILE_NAME), &settings, &console)?;
    }
    if write_new(&workflow_file, &workflow, &console)? && REPOSITORY.is_none() {
        let file = workflow_file.display();
        console.remark(&format!("next: in {file}, replace OWNER with the owner of failmap's repository"));
    }
    for missing in args.cases.iter().filter(|path| !Path::new(path).exists()) {
        console.warn(&format!("there is no {} yet; put the cases there", printable(missing)));
    }
    Ok(Exit::Success)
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
