//! What confined code may use and reach.

use std::path::PathBuf;
use std::sync::Arc;

use super::limits::Limits;
use super::project::Project;

/// Whose code it is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Code {
    /// Downloaded code. It gets fixed variables and an empty folder, and no process or socket.
    #[default]
    Record,
    /// The user's own. It gets what it has in a shell, except for any reach beyond the run.
    Own,
}

/// The settings of a sandbox. The default is a record's policy, with no flag given.
#[derive(Debug, Clone, Default)]
pub struct Policy {
    pub code: Code,
    /// Whether it runs the user's scripts. Their files are compared, and their views lack the project's snapshots.
    pub runs_scripts: bool,
    pub limits: Limits,
    /// What it may read besides the interpreter's own files and the system's data.
    pub also_readable: Vec<PathBuf>,
    /// The ports on loopback that own code may connect to although it did not open them.
    pub allowed_ports: Vec<u16>,
    /// The folder that a record may read and import from, and that own code gets a view of.
    pub project: Option<Arc<Project>>,
}
