//! The environment variables that each kind of code starts with.

use std::env::{self, join_paths, split_paths};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::project::Project;
use super::scratch::Scratch;
use crate::python::Interpreter;

/// These would lead back to the caller's home folder, or to another Python than the one that was probed.
#[rustfmt::skip]
const DROPPED: &[&str] = &[
    "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR", "TMP", "TEMP",
    "PYTHONHOME", "PYTHONPYCACHEPREFIX", "PYTHONUSERBASE", "PYTEST_DEBUG_TEMPROOT",
];
/// What the C library searches if `PATH` is not set.
const DEFAULT_PATH: &str = "/bin:/usr/bin";

/// A record sees nothing of the caller's.
pub fn set_for_record(command: &mut Command, python: &Interpreter, project: Option<&Project>) -> Result<()> {
    command.envs(python.wrapped.iter().flat_map(|wrapped| &wrapped.environment));
    command.envs([
        ("PYTHONUTF8", "1"),
        ("PYTHONDONTWRITEBYTECODE", "1"),
        ("TZ", "UTC"),
        ("LC_ALL", "C.UTF-8"),
        // glibc would reserve 64 MiB of the memory limit for each thread.
        ("MALLOC_ARENA_MAX", "1"),
    ]);
    if let Some(project) = project {
        command.env("PYTHONPATH", join_paths(project.import_path())?);
    }
    if !python.library_path.is_empty() {
        command.env("LD_LIBRARY_PATH", join_paths(&python.library_path)?);
    }
    Ok(())
}

/// Own code sees what it would in the caller's shell, with its environment activated.
pub fn set_for_own_code(
    command: &mut Command,
    python: &Interpreter,
    project: Option<&Project>,
    scratch: &Scratch,
) -> Result<()> {
    command.envs(env::vars_os().filter(|(name, _)| !DROPPED.iter().any(|dropped| name == dropped)));
    command.envs(python.wrapped.iter().flat_map(|wrapped| &wrapped.environment));
    command.env("PWD", scratch.working_directory());
    if python.prefix.join("pyvenv.cfg").exists() {
        command.env("VIRTUAL_ENV", &python.prefix);
    }
    let into_view = |entry: PathBuf| {
        let absolute = std::path::absolute(Path::new(".").join(&entry)).unwrap_or(entry);
        let real = absolute.canonicalize().unwrap_or_else(|_| absolute.clone());
        match project.zip(scratch.view()) {
            Some((project, view)) if real.starts_with(&project.root) => view.place_of(&real),
            _ => absolute,
        }
    };
    let programs = python.path.parent().map(Path::to_owned).into_iter().chain(search_path().into_iter().map(into_view));
    command.env("PATH", join_paths(programs).context("cannot put the environment's folder on PATH")?);
    let wrappers = python.wrapped.as_ref().and_then(|wrapped| wrapped.environment.get("PYTHONPATH"));
    if let Some(callers) = env::var_os("PYTHONPATH").filter(|path| !path.is_empty()) {
        let entries = wrappers.into_iter().flat_map(split_paths).chain(split_paths(&callers).map(into_view));
        command.env("PYTHONPATH", join_paths(entries).context("cannot pass on PYTHONPATH")?);
    }
    Ok(())
}

/// The folders of the caller's `PATH`.
pub fn search_path() -> Vec<PathBuf> {
    split_paths(&env::var_os("PATH").unwrap_or_else(|| DEFAULT_PATH.into())).collect()
}
