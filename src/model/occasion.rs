//! When and where a run took place, and which files it read: what it takes to cite it.

use std::collections::BTreeSet;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::input::InputFile;

/// Each shard of a run has its own. Reports from failmap 0.2 and earlier have neither part.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Occasion {
    /// RFC 3339, in UTC. Of merged shards, the earliest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started: Option<String>,
    /// The system, its kernel and the processor. Those of merged shards are joined by semicolons.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub platform: Option<String>,
}

impl Occasion {
    const SEPARATOR: &str = "; ";

    pub fn now() -> Self {
        // A clock that was never set may lie before 1970, which the formatter refuses.
        let now = SystemTime::now().max(SystemTime::UNIX_EPOCH);
        let kernel = rustix::system::uname();
        let [system, release, processor] =
            [kernel.sysname(), kernel.release(), kernel.machine()].map(|part| part.to_string_lossy());
        let distribution = distribution().map(|name| format!("{name}, ")).unwrap_or_default();
        Self {
            started: Some(humantime::format_rfc3339_seconds(now).to_string()),
            platform: Some(format!("{distribution}{system} {release}, {processor}")),
        }
    }

    /// Takes in another shard: the run started with the first, and ran on all of their platforms.
    pub fn join(&mut self, other: &Self) {
        self.started = self.started.iter().chain(&other.started).min().cloned();
        let platforms = self.platform.iter().chain(&other.platform).flat_map(|all| all.split(Self::SEPARATOR));
        let platforms: Vec<_> = platforms.collect::<BTreeSet<_>>().into_iter().collect();
        self.platform = (!platforms.is_empty()).then(|| platforms.join(Self::SEPARATOR));
    }
}

fn distribution() -> Option<String> {
    let release = std::fs::read_to_string("/etc/os-release").ok()?;
    shlex::split(release.lines().find_map(|line| line.strip_prefix("PRETTY_NAME="))?)?.pop()
}

/// A file that the run read, as a report names it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CitedFile {
    /// `-` is standard input.
    pub file: String,
    /// As `sha256sum` prints it. `None` if a problem ended the reading early.
    pub sha256: Option<String>,
}

impl From<InputFile> for CitedFile {
    fn from(InputFile { path, sha256 }: InputFile) -> Self {
        Self { file: path.to_string_lossy().into_owned(), sha256 }
    }
}

impl From<CitedFile> for InputFile {
    fn from(CitedFile { file, sha256 }: CitedFile) -> Self {
        Self { path: std::path::PathBuf::from(file).into(), sha256 }
    }
}
