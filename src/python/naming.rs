//! Tells apart the interpreters of one run that have the same version.

use std::path::{Path, PathBuf};

use super::interpreter::Interpreter;
use crate::text::printable;

/// Names each of `newcomers` by its folder where its version alone would not do: `3.12.14 (after)`.
///
/// The first that is not an environment keeps the plain version. If `more_may_come`, every
/// environment is named at once, because a label cannot change after results have used it.
pub fn name(newcomers: &mut [Interpreter], known: &[&Interpreter], more_may_come: bool) {
    let all = known.iter().copied().chain(&*newcomers);
    let all: Vec<(String, PathBuf)> = all.map(|python| (python.release(), python.prefix.clone())).collect();
    let mut taken: Vec<String> = known.iter().map(|python| python.label.clone()).collect();
    for (index, python) in newcomers.iter_mut().enumerate() {
        let release = python.release();
        let others = all.iter().enumerate().filter(|(at, other)| *at != known.len() + index && other.0 == release);
        let others: Vec<&Path> = others.map(|(_, (_, prefix))| prefix.as_path()).collect();
        let needs_name =
            if python.is_environment { more_may_come || !others.is_empty() } else { taken.contains(&release) };
        if let Some(built) = &python.built {
            python.environment = Some(printable(built.name()).into_owned());
        } else if needs_name || python.is_environment {
            python.environment = Some(distinct_ending(&python.prefix, &others));
        }
        let label = match &python.environment {
            Some(folder) if needs_name => format!("{release} ({folder})"),
            _ => release,
        };
        // One prefix can hold two builds of a version, such as a debug build.
        let mut numbered = std::iter::once(label.clone()).chain((2..).map(|n| format!("{label}#{n}")));
        python.label = numbered.find(|label| !taken.contains(label)).unwrap_or(label);
        taken.push(python.label.clone());
    }
}

/// `.venv`, `app/.venv`, `src/app/.venv` and so on.
pub fn endings(folder: &Path) -> impl Iterator<Item = String> {
    let endings = folder.ancestors().skip(1).filter_map(move |parent| folder.strip_prefix(parent).ok());
    endings.map(|ending| printable(&ending.to_string_lossy()).into_owned())
}

fn distinct_ending(folder: &Path, others: &[&Path]) -> String {
    let is_shared = |ending: &String| others.iter().any(|other| endings(other).any(|theirs| theirs == *ending));
    let whole = || printable(&folder.to_string_lossy()).into_owned();
    endings(folder).find(|ending| !is_shared(ending)).unwrap_or_else(whole)
}
