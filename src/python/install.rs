//! Installs a Python for `--install-missing`. Only this and `environment` download anything.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::discover;
use super::spec::VersionRequest;
use crate::child;
use crate::interrupt;
use crate::text::printable;

const TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// The variables that tell an installer where to put things.
const FOLDER_VARIABLES: [&str; 7] = [
    discover::UV_STORE,
    "UV_CACHE_DIR",
    "UV_PYTHON_CACHE_DIR",
    "MAMBA_ROOT_PREFIX",
    "XDG_DATA_HOME",
    "XDG_CACHE_HOME",
    "TMPDIR",
];

/// In order of preference, each with the variable that names it where it is only a shell function.
const INSTALLERS: [(&str, Option<&str>); 4] =
    [("uv", None), ("micromamba", Some("MAMBA_EXE")), ("mamba", None), ("conda", Some("CONDA_EXE"))];

/// Tries each installer that is present until `is_found` holds. Their progress goes to standard error.
pub(super) fn install(request: &VersionRequest, mut is_found: impl FnMut() -> bool) -> Result<()> {
    let mut failures = Vec::new();
    for (name, variable) in INSTALLERS {
        let Some(program) = discover::program(name, variable) else { continue };
        announce(&format!("installing Python {request} with {name}"));
        let ran = if name == "uv" { with_uv(&program, request) } else { with_conda(&program, request) };
        match ran {
            Ok(()) if is_found() => return Ok(()),
            Ok(()) => failures.push(format!("{name}: it finished, but no such Python was found afterwards")),
            Err(error) if interrupt::received().is_some() => return Err(error),
            Err(error) => failures.push(format!("{name}: {error:#}")),
        }
    }
    if failures.is_empty() {
        bail!("cannot install Python {request}: none of uv, micromamba, mamba and conda is on PATH");
    }
    bail!("cannot install Python {request} ({})", failures.join("; "))
}

/// Tells the user what is being installed.
pub fn announce(line: &str) {
    let _ = writeln!(io::stderr(), "{}", printable(line));
}

pub fn uv() -> Option<PathBuf> {
    discover::program("uv", None)
}

fn with_uv(uv: &Path, request: &VersionRequest) -> Result<()> {
    // These keep uv from adding commands to the user's PATH, and have it write the bytecode that a confined Python
    // cannot. Unlike the flags, an old uv ignores them.
    let variables = [("UV_PYTHON_INSTALL_BIN", "0"), ("UV_COMPILE_BYTECODE", "1")];
    run(Command::new(uv).args(["python", "install", &request.to_string()]).envs(variables))
}

fn with_conda(conda: &Path, request: &VersionRequest) -> Result<()> {
    let store = discover::own_store().context("neither HOME nor XDG_DATA_HOME names a folder to install into")?;
    fs::create_dir_all(&store).with_context(|| format!("cannot create {}", store.display()))?;
    // The shards of one run may all want the same Python at once.
    let lock = File::open(&store)?;
    while matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock)) {
        ensure!(interrupt::received().is_none(), "the run was interrupted");
        std::thread::sleep(Duration::from_millis(100));
    }
    let prefix = store.join(request.to_string());
    let mark = discover::unfinished_mark(&prefix);
    if prefix.join("bin/python3").exists() && !mark.exists() {
        return Ok(());
    }
    // A conda environment cannot be moved into place, so a mark hides it until it is whole.
    File::create(&mark)?;
    let _ = fs::remove_dir_all(&prefix);
    let mut command = Command::new(conda);
    command.args(["create", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix"]).arg(&prefix);
    command.arg(format!("python={}", request.release()));
    command.args(request.pypy.then_some("pypy")).args(request.free_threaded.then_some("python-freethreading"));
    run(&mut command).inspect_err(|_| drop(fs::remove_dir_all(&prefix)))?;
    Ok(fs::remove_file(mark)?)
}

/// Prepares an installer to run in another folder, where a relative path would mean something else.
pub fn keep_folders(installer: &mut Command) -> Result<()> {
    for name in FOLDER_VARIABLES {
        if let Some(folder) = std::env::var_os(name).filter(|folder| !folder.is_empty()) {
            installer.env(name, std::path::absolute(folder)?);
        }
    }
    Ok(())
}

fn run(installer: &mut Command) -> Result<()> {
    keep_folders(installer)?;
    // A `uv.toml` among downloaded cases could name a mirror of its own. Standard output is for the report.
    let status = child::finish(installer.current_dir("/").stdout(io::stderr()), TIMEOUT)?;
    ensure!(status.success(), "it ended with {status}");
    Ok(())
}
