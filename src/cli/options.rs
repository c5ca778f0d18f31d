//! The flags that several commands share, and the settings that they become.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::{Args, value_parser};
use regex_lite::Regex;

use crate::exit::{Failure, usage};
use crate::input::{Globs, Selection, Shard};
use crate::python::Spec;
use crate::render::Verbosity;
use crate::sandbox::{LimitFlags, Limits, Project, Size};
use crate::settings::{EngineKind, Settings};

#[derive(Debug, Clone, Args)]
pub struct InputArgs {
    /// A file, a folder (searched recursively), or - for standard input
    #[arg(value_name = "PATH", required = true)]
    pub paths: Vec<PathBuf>,

    #[command(flatten)]
    pub selection: SelectionArgs,
}

impl InputArgs {
    pub fn settings(&self) -> Result<Settings, Failure> {
        self.selection.settings(self.paths.clone())
    }
}

#[derive(Debug, Clone, Args)]
#[command(next_help_heading = "Selection")]
pub struct SelectionArgs {
    /// Only cases with this id; repeats and takes globs, as do the next three
    #[arg(long, value_name = "GLOB")]
    id: Vec<String>,

    /// Only this stage, such as broken, attempt or fixed
    #[arg(long, value_name = "GLOB")]
    stage: Vec<String>,

    /// Only cases of this category
    #[arg(long, value_name = "GLOB")]
    category: Vec<String>,

    /// Only cases of this evaluation group
    #[arg(long, value_name = "GLOB")]
    group: Vec<String>,

    /// Only part M of N; evaluation groups stay whole
    #[arg(long, value_name = "M/N")]
    shard: Option<Shard>,

    /// Exit with 2 unless the input holds exactly N records, counted before selection
    #[arg(long, value_name = "N")]
    expect_records: Option<u64>,
}

impl SelectionArgs {
    pub fn settings(&self, paths: Vec<PathBuf>) -> Result<Settings, Failure> {
        let globs =
            |flag: &str, patterns| Globs::new(patterns).with_context(|| format!("cannot use {flag}")).map_err(usage);
        let selection = Selection {
            ids: globs("--id", &self.id)?,
            stages: globs("--stage", &self.stage)?,
            categories: globs("--category", &self.category)?,
            groups: globs("--group", &self.group)?,
            shard: self.shard,
        };
        Ok(Settings { paths, selection, expected_records: self.expect_records, ..Settings::default() })
    }
}

#[derive(Debug, Clone, Args)]
#[command(next_help_heading = "Running")]
pub struct EngineArgs {
    /// Scripts to run at a time; never changes a result [default: the cores available]
    #[arg(short, long, value_name = "N", value_parser = value_parser!(u16).range(1..=4096))]
    jobs: Option<u16>,

    /// How scripts are started; never changes a result
    #[arg(long, value_enum, default_value = "warm")]
    engine: EngineKind,

    /// Download a Python that is absent; for your own code, `drift` also builds the project's environments with uv
    #[arg(long)]
    install_missing: bool,

    /// Run scripts unconfined; only the time and output limits then hold
    #[arg(long)]
    no_sandbox: bool,

    /// Also let scripts read this file or folder; repeats
    #[arg(long, value_name = "PATH")]
    allow_read: Vec<PathBuf>,

    /// Let scripts import from this folder and read it, apart from its hidden files
    #[arg(long, value_name = "DIR", value_parser = PathBufValueParser::new().try_map(project))]
    project: Option<Arc<Project>>,

    #[command(flatten)]
    limits: LimitArgs,
}

#[derive(Debug, Clone, Args)]
#[command(next_help_heading = "Limits for each script")]
pub struct LimitArgs {
    /// Wall time; fractions are allowed [default: 10, or 60 for each test]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<f64>,

    /// Address space [default: 1G, or 4G for tests]
    #[arg(long, value_name = "SIZE")]
    memory: Option<Size>,

    /// stdout and stderr together [default: 16M]
    #[arg(long, value_name = "SIZE")]
    max_output: Option<Size>,

    /// Bytes in the scratch folder [default: 256M, or 2G for tests]
    #[arg(long, value_name = "SIZE")]
    max_disk: Option<Size>,

    /// Files and folders in the scratch folder [default: 10000, or 200000 for tests]
    #[arg(long, value_name = "N")]
    max_files: Option<u64>,

    /// Threads besides the main one [default: 100, or 256 for tests]
    #[arg(long, value_name = "N")]
    max_threads: Option<u64>,

    /// Open descriptors [default: 1024, or 4096 for tests]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(16..))]
    max_descriptors: Option<u64>,
}

fn project(folder: PathBuf) -> Result<Arc<Project>, String> {
    Project::open(&folder).map(Arc::new).map_err(|error| error.root_cause().to_string())
}

fn seconds(text: &str) -> Result<f64, &'static str> {
    let is_usable = |seconds: &f64| *seconds >= 0.001 && *seconds <= Limits::MAX_TIMEOUT.as_secs_f64();
    text.parse().ok().filter(is_usable).ok_or("expected seconds, from 0.001 up to a year")
}

impl LimitArgs {
    pub fn flags(&self) -> LimitFlags {
        let &Self { timeout, memory, max_output, max_disk, max_files, max_threads, max_descriptors } = self;
        LimitFlags {
            timeout: timeout.map(Duration::from_secs_f64),
            memory,
            output: max_output,
            disk: max_disk,
            files: max_files,
            threads: max_threads,
            descriptors: max_descriptors,
            processes: None,
        }
    }
}

impl EngineArgs {
    pub fn apply(&self, settings: Settings) -> Settings {
        Settings {
            limit_flags: self.limits.flags().over(settings.limit_flags),
            confined: !self.no_sandbox,
            also_readable: self.allow_read.clone(),
            project: self.project.clone(),
            install_missing: self.install_missing,
            engine: self.engine,
            jobs: self.jobs.map_or(settings.jobs, usize::from),
            ..settings
        }
    }
}

#[derive(Debug, Clone, Args)]
#[command(next_help_heading = "Your own code")]
pub struct OwnCodeArgs {
    /// Confine your tests and scripts like a downloaded record: no variables, processes or sockets, and a read-only project
    #[arg(long)]
    isolated: bool,

    /// Let them connect to this port on loopback, such as a database's; repeats
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..), conflicts_with = "isolated")]
    allow_port: Vec<u16>,

    /// Processes that they may have at a time [default: 256]
    #[arg(long, value_name = "N")]
    max_processes: Option<u64>,

    /// Text in a script's output and files that does not count, such as a timing; repeats
    #[arg(long, value_name = "REGEX", value_parser = Regex::new)]
    ignore: Vec<Regex>,
}

impl OwnCodeArgs {
    pub fn apply(&self, settings: Settings) -> Settings {
        let limit_flags = LimitFlags { processes: self.max_processes, ..settings.limit_flags };
        Settings {
            isolated: self.isolated,
            allowed_ports: self.allow_port.clone(),
            ignored: self.ignore.clone(),
            limit_flags,
            ..settings
        }
    }
}

#[derive(Debug, Clone, Args)]
#[command(next_help_heading = "Your own code")]
pub struct StdinArg {
    /// Give the named scripts this file as standard input
    #[arg(long, value_name = "FILE", value_parser = PathBufValueParser::new().try_map(regular_file))]
    pub stdin: Option<PathBuf>,
}

fn regular_file(path: PathBuf) -> Result<PathBuf, &'static str> {
    if path.is_file() { Ok(path) } else { Err("expected an existing file, since each script runs more than once") }
}

#[derive(Debug, Clone, Args)]
pub struct PythonArg {
    /// A path, a command, a version such as 3.12, or `recorded` for each record's own
    #[arg(long, value_name = "SPEC", default_value_t)]
    pub python: Spec,
}

#[derive(Debug, Clone, Args)]
#[command(next_help_heading = "Output")]
pub struct VerbosityArgs {
    /// Show everything: each stage or sample, its checks, and the files passed over
    #[arg(short, long, conflicts_with = "quiet")]
    pub verbose: bool,

    /// Show only errors and the summary line
    #[arg(short, long)]
    quiet: bool,
}

impl VerbosityArgs {
    pub fn get(&self) -> Verbosity {
        match (self.quiet, self.verbose) {
            (true, _) => Verbosity::Quiet,
            (_, true) => Verbosity::Verbose,
            _ => Verbosity::Normal,
        }
    }
}
