//! What is known about one Python.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::packages::Packages;

/// Orders by release.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
pub struct Version {
    pub major: u32,
    pub minor: u32,
    pub micro: u32,
    /// `alpha`, `beta`, `candidate` or `final`, which sort in that order.
    pub level: String,
    pub serial: u32,
}

/// As `platform.python_version()` spells it: `3.12.14`, `3.15.0rc1`.
impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}.{}.{}", self.major, self.minor, self.micro)?;
        match self.level.as_str() {
            "alpha" => write!(out, "a{}", self.serial),
            "beta" => write!(out, "b{}", self.serial),
            "candidate" => write!(out, "rc{}", self.serial),
            _ => Ok(()),
        }
    }
}

/// An interpreter that started and described itself.
#[derive(Debug, Clone, Deserialize)]
pub struct Interpreter {
    /// Names it in reports: `3.12.14`, `3.14.3t`, `pypy3.9.16`, `3.12.14 (after)`.
    #[serde(skip)]
    pub label: String,
    /// `CPython`, `PyPy` and so on.
    pub implementation: String,
    pub version: Version,
    /// `sys.executable`: past any shim, but not past a virtual environment's symlink.
    pub path: PathBuf,
    /// `sys.version`, which tells builds of one version apart.
    pub build: String,
    /// Whether it was built without the global interpreter lock.
    pub free_threaded: bool,
    /// `sys.prefix`.
    pub prefix: PathBuf,
    /// Whether `prefix` is a virtual environment or a named conda environment.
    pub is_environment: bool,
    /// The end of `prefix`, for an environment and for a second installation of one version.
    #[serde(skip)]
    pub environment: Option<String>,
    /// Present if failmap built this environment.
    #[serde(skip)]
    pub built: Option<Built>,
    /// `sys.path`, without the script's own folder.
    pub import_path: Vec<PathBuf>,
    /// Listed only once the interpreter is chosen for a run.
    #[serde(skip)]
    pub packages: Packages,
    /// The files and trees that it loads code and data from.
    pub readable: Vec<PathBuf>,
    /// The entries of `LD_LIBRARY_PATH` that hold libraries.
    pub library_path: Vec<PathBuf>,
    /// Present if `path` is a wrapper. Scripts skip it, so that the sandbox need not run a shell.
    pub wrapped: Option<Wrapped>,
    pub has_ctypes: bool,
}

/// How to have an environment that failmap built made again.
#[derive(Debug, Clone)]
pub struct Built {
    /// The Python that the user named.
    pub base: PathBuf,
    /// The git commit whose packages it has, as the user named that.
    pub reference: Option<String>,
}

impl Built {
    /// The name of an environment with the packages that the project names now.
    pub const WORKING_TREE: &str = "working tree";

    /// Stands for its folder, which differs from machine to machine.
    pub fn name(&self) -> &str {
        self.reference.as_deref().unwrap_or(Self::WORKING_TREE)
    }
}

/// How a wrapper starts the real interpreter.
#[derive(Debug, Clone, Deserialize)]
pub struct Wrapped {
    program: PathBuf,
    /// The first is the name that it is started under, from which Python finds its files.
    pub arguments: Vec<String>,
    pub environment: BTreeMap<String, String>,
}

impl Interpreter {
    /// The version as `--python` takes it: `3.12.14`, `3.14.3t`, `pypy3.9.16`.
    pub fn release(&self) -> String {
        let family = if self.is_cpython() { String::new() } else { self.implementation.to_lowercase() };
        format!("{family}{}{}", self.version, if self.free_threaded { "t" } else { "" })
    }

    /// The file to execute.
    pub fn program(&self) -> &Path {
        self.wrapped.as_ref().map_or(&self.path, |wrapped| &wrapped.program)
    }

    /// What that file is given as its own name.
    pub fn program_name(&self) -> &Path {
        self.wrapped.as_ref().and_then(|wrapped| wrapped.arguments.first()).map_or(&self.path, Path::new)
    }

    pub fn is_cpython(&self) -> bool {
        self.implementation == "CPython"
    }

    /// Whether one can be an upgrade of the other. PyPy and free-threaded builds each have an order of their own.
    pub fn is_same_kind_of_build(&self, other: &Self) -> bool {
        self.family() == other.family()
    }

    /// CPython by version, then its free-threaded builds, then each other implementation.
    pub fn release_order(&self, other: &Self) -> std::cmp::Ordering {
        (self.family(), &self.version).cmp(&(other.family(), &other.version))
    }

    fn family(&self) -> (bool, &str, bool) {
        (!self.is_cpython(), &self.implementation, self.free_threaded)
    }
}
