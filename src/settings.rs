//! Everything that decides what a run does, checked once. Every command and the library fill in this one type.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use regex_lite::Regex;
use sha2::{Digest, Sha256};

use crate::changes::Committed;
use crate::environment;
use crate::input::{Selection, is_script};
use crate::python::Spec;
use crate::sandbox::{Code, LimitFlags, Limits, Policy, Project};

/// The layers of the sandbox, as reports name them.
pub const LAYERS: [&str; 3] = ["landlock", "seccomp", "rlimits"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum EngineKind {
    /// Use an interpreter that has already started, where that changes nothing
    Warm,
    /// Start a new interpreter for each script
    Fresh,
}

impl EngineKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Warm => "warm",
            Self::Fresh => "fresh",
        }
    }
}

/// A kind of thing that is judged. Each has its own limits, sandbox policy and rerun command.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Target {
    /// A stage of a record, or a sample: code that the user did not write.
    Record,
    /// One of the user's scripts.
    Script,
    /// The user's tests or doctests.
    Suite,
}

impl Target {
    /// Whether it runs under the policy for the user's own code, unless `--isolated` is given.
    fn is_own_code(self) -> bool {
        matches!(self, Self::Script | Self::Suite)
    }

    fn default_limits(self) -> Limits {
        match self {
            Self::Record | Self::Script => Limits::DEFAULT,
            Self::Suite => Limits::FOR_TESTS,
        }
    }
}

#[derive(Debug, Clone)]
pub struct Settings {
    /// What these settings are for. A command's own are for records, and [`Self::for_target`] gives the others.
    pub target: Target,
    /// The files and folders that hold the cases. `-` is standard input.
    pub paths: Vec<PathBuf>,
    /// The user's test files, folders and ids. With an empty list, the test runner finds the tests.
    pub tests: Option<Vec<PathBuf>>,
    /// The arguments for the test runner, and for named scripts.
    pub words: Vec<String>,
    /// The file that named scripts get as standard input.
    pub stdin: Option<PathBuf>,
    /// What does not count in the output of the user's own code.
    pub ignored: Vec<Regex>,
    /// The files and folders whose doctests are to be run.
    pub doctests: Vec<PathBuf>,
    /// The folder that scripts and tests may read and import from.
    pub project: Option<Arc<Project>>,
    pub selection: Selection,
    /// The records that `--changed-since` leaves out.
    pub committed: Option<Arc<Committed>>,
    pub expected_records: Option<u64>,
    /// With none, every Python that is found is used.
    pub pythons: Vec<Spec>,
    /// Whether a Python that is asked for and absent may be downloaded.
    pub install_missing: bool,
    /// Present if own code runs in environments that are built from the project.
    pub environments: Option<environment::Request>,
    pub engine: EngineKind,
    /// How many scripts run at a time.
    pub jobs: usize,
    pub limit_flags: LimitFlags,
    pub confined: bool,
    /// What scripts may read besides the interpreter's own files.
    pub also_readable: Vec<PathBuf>,
    /// Whether the user's own code is treated as a record.
    pub isolated: bool,
    /// The ports on loopback that the user's own code may connect to.
    pub allowed_ports: Vec<u16>,
    /// Whether a difference in raw stdout or stderr is drift.
    pub strict: bool,
    /// Whether only the outcomes of tests are compared, and not the values beneath them.
    pub outcomes_only: bool,
    /// The fraction by which floats among those values may differ.
    pub tolerance: f64,
    /// Under how many hash seeds a stage that matches is run.
    pub repeat: u32,
    /// Whether results carry each check.
    pub list_checks: bool,
    /// Whether a command that repeats this run must keep a settings file from adding to it.
    pub ignores_config: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            target: Target::Record,
            paths: Vec::new(),
            tests: None,
            words: Vec::new(),
            stdin: None,
            ignored: Vec::new(),
            doctests: Vec::new(),
            project: None,
            selection: Selection::default(),
            committed: None,
            expected_records: None,
            pythons: vec![Spec::default()],
            install_missing: false,
            environments: None,
            engine: EngineKind::Warm,
            jobs: std::thread::available_parallelism().map_or(1, usize::from),
            limit_flags: LimitFlags::default(),
            confined: true,
            also_readable: Vec::new(),
            isolated: false,
            allowed_ports: Vec::new(),
            strict: false,
            outcomes_only: false,
            tolerance: 0.0,
            repeat: 1,
            list_checks: false,
            ignores_config: false,
        }
    }
}

impl Settings {
    /// The sandbox layers in force.
    pub fn layers(&self) -> Vec<String> {
        LAYERS.iter().filter(|_| self.confined).map(|&layer| layer.to_owned()).collect()
    }

    pub fn has_tests(&self) -> bool {
        self.tests.is_some() || !self.doctests.is_empty()
    }

    pub fn names_scripts(&self) -> bool {
        self.paths.iter().any(|path| is_script(path))
    }

    /// Tests and named scripts have the working directory as their project, unless one is named. A snapshot has none.
    fn has_default_project(&self, target: Target) -> bool {
        target == Target::Suite || target == Target::Script && !self.isolated && self.names_scripts()
    }

    /// The settings under which `target` runs.
    pub fn for_target(&self, target: Target) -> Result<Self> {
        let project = match &self.project {
            None if self.has_default_project(target) => Some(Arc::new(Project::open(Path::new("."))?)),
            named => named.clone(),
        };
        Ok(Self { target, project, ..self.clone() })
    }

    pub fn limits(&self) -> Limits {
        self.limit_flags.or(self.target.default_limits())
    }

    pub fn policy(&self) -> Policy {
        Policy {
            code: if self.target.is_own_code() && !self.isolated { Code::Own } else { Code::Record },
            runs_scripts: self.target == Target::Script,
            allowed_ports: self.allowed_ports.clone(),
            limits: self.limits(),
            also_readable: self.also_readable.clone(),
            project: self.project.clone(),
        }
    }

    /// The settings that can change a result and are not at their defaults, as command-line words.
    ///
    /// Rerun commands, journal keys and the comparison of shards all come from this list.
    pub fn flags(&self) -> Vec<OsString> {
        let defaults = Self { target: self.target, ..Self::default() }.valued_flags();
        let valued = self.valued_flags().into_iter().filter(|flag| !defaults.contains(flag));
        let valued = valued.map(|(flag, value)| (flag, value.into()));
        let is_implied = |named: &Path| self.has_default_project(self.target) && named == Path::new(".");
        let project = self.project.iter().filter(|it| !is_implied(&it.named)).map(|it| ("--project", &it.named));
        let readable = self.also_readable.iter().map(|path| ("--allow-read", path)).chain(project);
        let readable = readable.map(|(flag, path)| (flag, PathBuf::from(".").join(path).components().as_path().into()));
        let switches = [("--no-sandbox", !self.confined), ("--strict", self.strict)].into_iter();
        let switches = switches.filter(|(_, is_on)| *is_on).map(|(flag, _)| flag.into());
        valued
            .chain(readable)
            .flat_map(|(flag, value)| [flag.into(), value])
            .chain(switches)
            .chain(self.own_code_flags())
            .collect()
    }

    /// These change nothing for a record, and the commands that rerun one do not take them.
    fn own_code_flags(&self) -> Vec<OsString> {
        if self.target == Target::Record {
            return Vec::new();
        }
        let ports = self.allowed_ports.iter().map(|port| ("--allow-port", port.to_string()));
        let valued = ports.chain(self.limit_flags.processes.map(|count| ("--max-processes", count.to_string())));
        let stdin = self.stdin.iter().filter(|_| self.target == Target::Script);
        let is_suite = self.target == Target::Suite;
        valued
            .chain((is_suite && self.tolerance > 0.0).then(|| ("--tolerance", format!("{:e}", self.tolerance))))
            .flat_map(|(flag, value)| [flag.into(), value.into()])
            // A pattern may start with a dash.
            .chain(self.ignored.iter().map(|pattern| format!("--ignore={pattern}").into()))
            .chain(stdin.flat_map(|path| ["--stdin".into(), Path::new(".").join(path).into()]))
            .chain(self.isolated.then(|| "--isolated".into()))
            .chain((is_suite && self.outcomes_only).then(|| "--outcomes-only".into()))
            .collect()
    }

    pub fn valued_flags(&self) -> [(&'static str, String); 8] {
        let Limits { timeout, memory, output, disk, files, threads, descriptors, .. } = self.limits();
        [
            ("--timeout", timeout.as_secs_f64().to_string()),
            ("--memory", memory.to_string()),
            ("--max-output", output.to_string()),
            ("--max-disk", disk.to_string()),
            ("--max-files", files.to_string()),
            ("--max-threads", threads.to_string()),
            ("--max-descriptors", descriptors.to_string()),
            ("--repeat", self.repeat.to_string()),
        ]
    }

    /// A digest of what the shards of one run must share: each target's flags, the selection apart from the shard,
    /// and the project's code, wherever its copy lies.
    pub fn options_sha256(targets: &[&Self]) -> String {
        let mut digest = Sha256::new();
        for settings in targets {
            let flags = Self { project: None, ..(*settings).clone() }.flags();
            let project = settings.project.as_ref().filter(|_| settings.selection.shard.is_some());
            let since = settings.committed.as_ref().map(|committed| committed.commits.concat());
            let rest: String = project.map(|it| it.code_sha256()).into_iter().chain(since).collect();
            let flags: Vec<_> = flags.iter().map(|flag| flag.to_string_lossy()).collect();
            digest.update(serde_json::json!([flags, settings.words, settings.selection.patterns(), rest]).to_string());
            // A command's own settings list no flag for own code, and its scripts have these.
            for pattern in &settings.ignored {
                digest.update(format!("{:?}", pattern.as_str()));
            }
            digest.update(settings.stdin.as_deref().unwrap_or(Path::new("")).as_os_str().as_encoded_bytes());
        }
        hex::encode(digest.finalize())
    }
}
