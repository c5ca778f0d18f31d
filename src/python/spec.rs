//! What `--python` names: a path or command, a version, or each record's own version.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::interpreter::Interpreter;

/// One value of `--python`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Spec {
    /// A path, or a name to look up on `PATH`.
    Command(PathBuf),
    /// The newest installed interpreter that matches.
    Version(VersionRequest),
    /// The version in each record's provenance.
    Recorded,
}

impl Default for Spec {
    fn default() -> Self {
        Self::Command("python3".into())
    }
}

impl FromStr for Spec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "" => Err("give a path, a command, a version such as 3.12, or `recorded`".to_owned()),
            "recorded" => Ok(Self::Recorded),
            // Debian and PyPy itself install a command of this name.
            "pypy3" => Ok(Self::Command(text.into())),
            _ => Ok(VersionRequest::parse(text).map_or_else(|| Self::Command(text.into()), Self::Version)),
        }
    }
}

impl fmt::Display for Spec {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Command(command) => command.display().fmt(out),
            Self::Version(request) => request.fmt(out),
            Self::Recorded => out.write_str("recorded"),
        }
    }
}

/// A whole or partial version: `3`, `3.12`, `3.12.14`, `3.15.0rc1`, `3.14t`, `pypy3.9`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct VersionRequest {
    pub pypy: bool,
    pub free_threaded: bool,
    /// Major, then minor and micro if given.
    pub numbers: Vec<u32>,
    /// `a1`, `b2`, `rc1` or empty.
    prerelease: String,
}

impl VersionRequest {
    /// Also reads uv's and pyenv's spellings, such as `cpython-3.12`, `3.14+freethreaded` and `pypy@3.9`.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.to_ascii_lowercase();
        let after = |name| Some(text.strip_prefix(name)?.trim_start_matches(['-', '@']));
        let version = after("pypy").or_else(|| after("cpython")).unwrap_or(&text);
        let unmarked = version.strip_suffix('t').or_else(|| version.strip_suffix("+freethreaded"));
        let (free_threaded, version) = (unmarked.is_some(), unmarked.unwrap_or(version));
        let end = version.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(version.len());
        let (numbers, prerelease) = version.split_at(end);
        let numbers: Vec<u32> = numbers.split('.').map(|part| part.parse().ok()).collect::<Option<_>>()?;
        let is_prerelease = |level| prerelease.strip_prefix(level).is_some_and(|serial| serial.parse::<u32>().is_ok());
        let valid = match prerelease {
            "" => numbers.len() <= 3,
            _ => numbers.len() == 3 && ["a", "b", "rc"].into_iter().any(is_prerelease),
        };
        valid.then(|| Self {
            pypy: text.starts_with("pypy"),
            free_threaded,
            numbers,
            prerelease: prerelease.to_owned(),
        })
    }

    /// The version in a record's provenance, which may have words around it: `Python 3.12.14`.
    pub fn from_provenance(text: &str) -> Option<Self> {
        let mut versions = text.split_whitespace().filter_map(|word| Self::parse(word.trim_end_matches('+')));
        let request = versions.find(|request| request.numbers.len() >= 2)?;
        let text = text.to_ascii_lowercase();
        // `sys.version` says "free-threading build".
        let free_threaded = request.free_threaded || text.contains("free-thread");
        Some(Self { pypy: text.contains("pypy"), free_threaded, ..request })
    }

    /// The version in the name of a command such as `python3.13`.
    pub(super) fn from_command(command: &Path) -> Option<Self> {
        let name = command.to_str()?;
        Self::parse(name.strip_prefix("python").unwrap_or(name))
    }

    /// The request for any release of the same minor version.
    pub fn minor(&self) -> Self {
        Self { numbers: self.numbers.iter().copied().take(2).collect(), prerelease: String::new(), ..*self }
    }

    /// Only the numbers and any pre-release: `3.15.0rc1`.
    pub(super) fn release(&self) -> String {
        self.numbers.iter().map(u32::to_string).collect::<Vec<_>>().join(".") + &self.prerelease
    }

    pub fn matches(&self, python: &Interpreter) -> bool {
        let version = &python.version;
        python.implementation == if self.pypy { "PyPy" } else { "CPython" }
            && python.free_threaded == self.free_threaded
            && match self.numbers.len() {
                3 => version.to_string() == self.release(),
                _ => [version.major, version.minor].starts_with(&self.numbers),
            }
    }
}

impl Interpreter {
    /// Whether this is exactly the version that a record's provenance names.
    pub fn is_version(&self, provenance: &str) -> bool {
        let request = VersionRequest::from_provenance(provenance);
        request.is_some_and(|request| request.numbers.len() == 3 && request.matches(self))
    }
}

impl fmt::Display for VersionRequest {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (family, build) = (if self.pypy { "pypy" } else { "" }, if self.free_threaded { "t" } else { "" });
        write!(out, "{family}{}{build}", self.release())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_told_from_commands() {
        for (text, version) in [
            ("3", "3"),
            ("3.15.0rc1", "3.15.0rc1"),
            ("PyPy@3.9", "pypy3.9"),
            ("cpython-3.12", "3.12"),
            ("3.14t", "3.14t"),
            ("3.15.0rc1+freethreaded", "3.15.0rc1t"),
        ] {
            assert!(matches!(text.parse(), Ok(Spec::Version(request)) if request.to_string() == version), "{text}");
        }
        for text in [
            "python3.12",
            "pypy3",
            "pypy",
            "./3.12",
            "3.12/bin/python",
            "3.",
            "3.12.1.1",
            "3.12rc1",
            "2to3",
            "t",
            "python3.14t",
        ] {
            assert_eq!(text.parse(), Ok(Spec::Command(text.into())));
        }
    }

    #[test]
    fn a_provenance_may_have_words_around_its_version() {
        let read = |text| VersionRequest::from_provenance(text).map(|request| request.to_string());
        assert_eq!(read("Python 3.12.14 (main, Jan 1)").as_deref(), Some("3.12.14"));
        assert_eq!(read("3.9.16 [PyPy 7.3.11]").as_deref(), Some("pypy3.9.16"));
        assert_eq!(read("3.14.3 free-threading build (main)").as_deref(), Some("3.14.3t"));
        assert_eq!(read("/bin/sh"), None);
    }
}
