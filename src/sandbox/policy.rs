//! What confined code may use and reach.

use std::path::PathBuf;
use std::sync::Arc;

use super::limits::Limits;
use super::project::Project;

/// All that a sandbox is told. The default is a record's policy, with no flag given.
#[derive(Debug, Clone, Default)]
pub struct Policy {
    pub limits: Limits,
    /// What it may read besides the interpreter's own files and the system's data.
    pub also_readable: Vec<PathBuf>,
    /// The folder that it may read and import from.
    pub project: Option<Arc<Project>>,
}
