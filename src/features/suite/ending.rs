//! What became of one test in one run, as the observer reports it. Every string here is untrusted text.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::calls::Calls;
use crate::model::Crash;
use crate::sandbox::{BlockedCall, Limit, Refusal};
use crate::text::count;

/// Libraries look around in these folders to learn about the machine, and do without what they cannot read.
const SYSTEM_FOLDERS: [&str; 9] = ["/bin", "/dev", "/etc", "/lib", "/proc", "/run", "/sbin", "/sys", "/usr"];
/// Containers keep the project here.
const SOURCES: &str = "/usr/src";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    #[default]
    Passed,
    Failed,
    /// Its set-up or its clean-up failed.
    Error,
    Skipped,
    /// It failed, and is marked as expected to.
    Xfailed,
    Xpassed,
    /// The interpreter died in it.
    Crashed,
    /// It is a class, a file or a folder whose tests could not be found out.
    Uncollected,
    #[serde(rename = "needs pytest")]
    NeedsPytest,
    #[serde(rename = "not run")]
    NotRun,
}

impl fmt::Display for Status {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(out)
    }
}

/// A refusal of the sandbox that a test met, and may have caught.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refused {
    /// Completes "the sandbox refused to".
    pub act: String,
    pub remedy: String,
    /// Whether it looks like a library's probe of the machine, which no test that passes depends on.
    pub is_probe: bool,
    /// Whether git met it. Tools also run git to describe a failure, so it may be an effect and not the cause.
    #[serde(default)]
    pub is_from_git: bool,
}

impl Refused {
    pub fn new(refusal: &Refusal) -> Self {
        let is_from_git = refusal.repository().is_some();
        let is_probe = match refusal.path() {
            Some(path) => SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder)) && !path.starts_with(SOURCES),
            None => matches!(
                refusal,
                Refusal::UnknownCall(_)
                    | Refusal::BusyPort(_)
                    | Refusal::Call(
                        BlockedCall::UseExtendedAttributes
                            | BlockedCall::KeepFileInSharedMemory
                            | BlockedCall::RaiseFixedLimit
                            | BlockedCall::OverrideMode
                    )
            ),
        };
        Self { act: refusal.to_string(), remedy: refusal.remedy(), is_probe: is_probe || is_from_git, is_from_git }
    }
}

/// Which parts of an ending can be compared between two runs.
#[derive(Debug, Clone, Copy)]
pub struct Comparable {
    /// False if one of the runners stops at a test's first failing or skipped subtest.
    pub subtests: bool,
    /// False if the runners are of different versions.
    pub runner_wording: bool,
    /// Where it failed. This is shown only if it differs.
    pub statements: bool,
    /// The exception that it was raised from, and how many subtests ran. These too are shown only if they differ.
    pub cause: bool,
    pub subtest_count: bool,
}

impl Comparable {
    pub const ALL: Self =
        Self { subtests: true, runner_wording: true, statements: true, cause: true, subtest_count: true };
    /// For a test that is the same on every Python.
    pub const USUAL: Self = Self { statements: false, cause: false, subtest_count: false, ..Self::ALL };
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Ending {
    pub status: Status,
    /// Where the test is defined in its file.
    pub line: Option<u64>,
    /// The name of the first exception's type.
    pub exception: Option<String>,
    pub message: String,
    /// The label of the subtest that raised it.
    pub subtest: String,
    /// The labels and messages of any later exceptions.
    pub further_errors: String,
    /// The innermost file and line of the project that the exception passed.
    pub place: Option<(String, u32)>,
    /// Whether it came from a `raise` statement of the project's.
    pub is_raised_by_project: bool,
    /// The statements of the test's own file that the exception passed, outermost first.
    pub statements: Vec<String>,
    /// The type of the exception that the first was raised from, or empty.
    pub cause: String,
    pub subtests: u32,
    pub skipped_subtests: u32,
    /// Why its body never ran, if the runner did not stop.
    pub why_not_run: Option<String>,
    pub failed_in_set_up: bool,
    /// Whether the message is the runner's own, such as that of `pytest.raises`.
    pub is_worded_by_runner: bool,
    pub refusals: Vec<Refused>,
    pub limit: Option<Limit>,
    /// Present if the run was watched.
    pub calls: Option<Box<Calls>>,
}

impl Ending {
    pub fn fails(&self) -> bool {
        matches!(self.status, Status::Failed | Status::Error | Status::Crashed | Status::Uncollected)
    }

    /// Whether the interpreter died in it or was stopped.
    pub fn ends_process(&self) -> bool {
        self.status == Status::Crashed || self.limit.is_some()
    }

    pub fn passes(&self) -> bool {
        matches!(self.status, Status::Passed | Status::Xpassed)
    }

    /// The outcome without its details: `failed: KeyError`. traced.py spells it the same way.
    pub fn summary(&self) -> String {
        // Why a test is skipped makes no difference.
        match self.exception.as_ref().filter(|_| self.status != Status::Skipped) {
            Some(exception) => format!("{}: {exception}", self.status),
            None => self.status.to_string(),
        }
    }

    /// All that is compared: the summary, and then the details.
    pub fn describe(&self, comparable: Comparable) -> String {
        if self.status == Status::Passed && self.skipped_subtests > 0 && !comparable.subtests {
            return Status::Skipped.to_string();
        }
        let mut text = self.summary();
        if self.fails() {
            let is_compared = comparable.runner_wording || !self.is_worded_by_runner;
            let mut message = if is_compared { self.message.clone() } else { String::new() };
            if comparable.subtests {
                message = format!("{} {message}\n{}", self.subtest, self.further_errors);
            }
            if !message.trim().is_empty() {
                text += &format!(": {}", message.trim());
            }
            if comparable.statements && !self.statements.is_empty() {
                text += &format!(" (at {})", self.statements.join(", "));
            }
            if comparable.cause && !self.cause.is_empty() {
                text += &format!(" (raised from {})", self.cause);
            }
        }
        if comparable.subtest_count {
            text += &format!(" ({} run)", count(self.subtests.into(), "subtest"));
        }
        if self.skipped_subtests > 0 && comparable.subtests {
            text += &format!(" ({} skipped)", count(self.skipped_subtests.into(), "subtest"));
        }
        text
    }

    /// `KeyError: 'price' (shop/cart.py:7)`.
    pub fn cause(&self) -> String {
        let parts: Vec<&str> = self.exception.as_deref().into_iter().chain(self.message.lines().next()).collect();
        let place = self.place.as_ref().map(|(file, line)| format!(" ({file}:{line})"));
        parts.join(": ") + &place.unwrap_or_default()
    }

    /// The exception that failed the test, with its line only if that is in `file`.
    pub fn crash(&self, file: &str) -> Option<Crash> {
        let exception = self.exception.clone().filter(|_| self.fails())?;
        let message = self.message.lines().next().unwrap_or_default().to_owned();
        let line = self.place.as_ref().filter(|(place, _)| place == file).map(|&(_, line)| line);
        Some(Crash { exception, message, line, ..Crash::default() })
    }
}

/// The [`Ending::summary`], also of a test that was not collected.
pub fn summary(ending: Option<&Ending>) -> String {
    ending.map_or_else(|| "missing".to_owned(), Ending::summary)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sandbox::FileOperation;

    #[test]
    fn a_file_of_a_project_under_usr_is_no_probe() {
        let is_probe = |path: &str| Refused::new(&Refusal::File(FileOperation::Read, path.into())).is_probe;
        assert!(is_probe("/usr/etc/settings") && !is_probe("/usr/src/app/.env"));
    }
}
