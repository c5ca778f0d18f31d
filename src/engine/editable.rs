//! Leads an editable install, which points at the real project, to the view that own code runs in.
//!
//! Otherwise a test runner would find a module in the view and import it from the original.

use std::fs;
use std::path::Path;

use super::prelude::with_first_statement;
use crate::case::Script;
use crate::guest::{self, literal};
use crate::python::Interpreter;
use crate::sandbox::{Sandbox, Scratch};

/// `script` with a first statement that does so. `None` if it needs none.
pub fn redirected(script: &Script, sandbox: &Sandbox, scratch: &Scratch) -> Option<Script> {
    let (root, view) = (&sandbox.project()?.root, scratch.view()?.root());
    if !may_be_installed(sandbox.python(), root) {
        return None;
    }
    let arguments = [&*literal(root.to_str()?), &*literal(view.to_str()?)];
    with_first_statement(script, &guest::call("editable.redirect", &arguments))
}

/// An editable install is a folder on the import path, or a finder with `editable` in its module's name.
fn may_be_installed(python: &Interpreter, root: &Path) -> bool {
    python.import_path.iter().filter(|entry| entry.is_absolute()).any(|entry| {
        if !entry.starts_with(&python.prefix) {
            return entry.canonicalize().is_ok_and(|entry| entry.starts_with(root));
        }
        let mut names = fs::read_dir(entry).into_iter().flatten().flatten().map(|file| file.file_name());
        entry.ends_with("site-packages") && names.any(|name| name.to_string_lossy().contains("editable"))
    })
}
