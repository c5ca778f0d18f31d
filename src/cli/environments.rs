//! Decides whether a command builds the project's environments.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use walkdir::WalkDir;

use crate::environment::Request;
use crate::input::is_snapshot_file;
use crate::python::Spec;
use crate::settings::Settings;

/// With `--install-missing`, own code runs in environments that are built from its project.
pub fn with_environments(mut settings: Settings, packages_at: Option<&str>) -> Result<Settings> {
    let runs_snapshots = || settings.install_missing && settings.project.is_some() && holds_snapshots(&settings.paths);
    let has_own_code = settings.has_tests() || settings.names_scripts() || runs_snapshots();
    if packages_at.is_some() {
        ensure!(has_own_code, "--packages-at is for your own code\n  help: add --tests, --doctests or a script");
        if settings.pythons.is_empty() {
            settings.pythons.push(Spec::default());
        }
    }
    // A build runs the project's code unconfined, which `--isolated` must never do.
    if has_own_code && settings.install_missing && !settings.isolated {
        let project = settings.project.as_ref().map_or(Path::new("."), |project| &project.root);
        let tests = settings.has_tests().then(|| settings.tests.as_deref().unwrap_or_default());
        settings.environments = Some(Request::new(project, tests, packages_at)?);
    }
    Ok(settings)
}

fn holds_snapshots(paths: &[PathBuf]) -> bool {
    paths.iter().flat_map(WalkDir::new).flatten().any(|entry| is_snapshot_file(entry.path()))
}
