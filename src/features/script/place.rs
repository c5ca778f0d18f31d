//! Where a script and its input lie in the project, and whether a snapshot may name them.

use std::path::Path;

use crate::case::Case;
use crate::input::is_script;
use crate::sandbox::Project;

/// Whether the case is a `.py` file that the user named.
pub fn is_named(case: &Case) -> bool {
    case.snapshot.is_none() && is_script(&case.origin.path) && case.stages.iter().all(|it| it.recording.is_none())
}

/// The path from the project's root of a file that code there may read.
pub fn in_project(file: &Path, project: &Project) -> Option<String> {
    let real = file.canonicalize().ok().filter(|real| real.is_file() && project.may_read(real))?;
    // A link in the project keeps its own name, as it does under Python.
    let named = Path::new(".").join(file.parent()?).canonicalize().ok()?.join(file.file_name()?);
    let relative = named.strip_prefix(&project.root).or_else(|_| real.strip_prefix(&project.root));
    relative.ok()?.to_str().map(str::to_owned)
}

/// Why a snapshot may not run. `project` is the one that the user named.
pub fn objection(case: &Case, project: Option<&Project>) -> Option<String> {
    let snapshot = case.snapshot.as_ref()?;
    let Some(project) = project else {
        let path = &snapshot.path;
        return Some(format!(
            "it is a snapshot, which runs {path} as your own code; if you trust it, pass `--project .`"
        ));
    };
    // A file that is gone is a finding, not bad input.
    let is_closed = |path: &&String| {
        let file = project.root.join(path);
        file.exists() && in_project(&file, project).is_none()
    };
    let closed = [&snapshot.path].into_iter().chain(&snapshot.stdin).find(is_closed)?;
    Some(format!("the snapshot names {closed}, which is hidden, outside the project, or not a file"))
}
