//! Annotations and the step summary, written unasked on GitHub Actions.

use std::env;
use std::fs::OpenOptions;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::document::markdown;
use super::format::Render;
use super::vocabulary::Vocabulary;
use super::wording::{self, name};
use super::{causes, finding, totals};
use crate::model::{Change, StageResult};
use crate::store::Report;
use crate::text::{count, printable, shorten};

/// GitHub shows this many errors for a step, and 4,096 characters of each.
const MAX_ERRORS: usize = 10;
/// It shows as many notices, and one is kept for the errors that were left out.
const MAX_CAUSES: usize = 9;
const MAX_MESSAGE_BYTES: usize = 3000;
const MAX_PATH_CHARS: usize = 300;

pub struct GitHub {
    workspace: Option<PathBuf>,
    step_summary: Option<PathBuf>,
}

impl GitHub {
    pub fn from_environment() -> Option<Self> {
        let path = |variable| env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from);
        let github = Self { workspace: path("GITHUB_WORKSPACE"), step_summary: path("GITHUB_STEP_SUMMARY") };
        env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true").then_some(github)
    }

    pub fn annotate(&self, out: &mut dyn Write, report: &Report) -> Result<()> {
        let summary = &report.head.summary;
        let problems = report.problems.iter().map(|problem| {
            let problem = problem?;
            let properties = format!("{}title=failmap input", self.place(&problem.file, problem.line));
            anyhow::Ok((1, command("error", &properties, &wording::problem(&problem))))
        });
        let findings = report.findings().map(|outcome| {
            let outcome = outcome?;
            let result = &outcome.result;
            let pythons = name(&outcome.interpreters.join(", "));
            let verdict = Vocabulary::of(result).verdict(result.verdict);
            let title = format!("{} {verdict} on {pythons}", wording::stage_name(result));
            let (file, line) = origin(result, &outcome.changes).unwrap_or((result.file.clone(), result.line));
            let properties = format!("{}title={}", self.place(&file, Some(line)), property(&title));
            // The log shows the message without the title.
            let message = format!("{title}\n{}", finding::lines(result, &outcome.changes).join("\n"));
            Ok((outcome.interpreters.len() as u64, command("error", &properties, &message)))
        });
        for (index, cause) in report.causes()?.iter().filter(|one| one.unaccepted() > 0).take(MAX_CAUSES).enumerate() {
            let title = property(&format!("Cause {}: {}", index + 1, name(&cause.title)));
            writeln!(out, "{}", command("notice", &format!("title={title}"), &causes::in_full(cause).join("\n")))?;
        }
        let mut left = report.problems.count() + summary.findings() - summary.accepted;
        for error in problems.chain(findings).take(MAX_ERRORS) {
            let (covers, line) = error?;
            left -= covers;
            writeln!(out, "{line}")?;
        }
        if left > 0 {
            let message = format!("{} not annotated. {}", count(left, "more error"), totals::line(report));
            writeln!(out, "{}", command("notice", "title=failmap", &message))?;
        }
        if let Some(baseline) = report.head.baseline.as_ref().filter(|one| !one.updated && !one.stale.is_empty()) {
            let title = property(&count(baseline.stale.len() as u64, "stale baseline entry"));
            let words = Vocabulary::of_report(report);
            let entries: Vec<_> = baseline.stale.iter().take(20).map(|entry| wording::stale(entry, words)).collect();
            let properties = format!("{}title={title}", self.place(&baseline.file, None));
            writeln!(out, "{}", command("warning", &properties, &entries.join("\n")))?;
        }
        Ok(())
    }

    /// The `file` and `line` properties. GitHub wants a path from the root of the repository.
    fn place(&self, file: &str, line: Option<u64>) -> String {
        let (file, line) = match file.split_once('!') {
            Some((bundle, _member)) if Path::new(bundle).is_file() => (bundle, None),
            _ => (file, line),
        };
        if file.is_empty() || file == "-" {
            return String::new();
        }
        let absolute = std::path::absolute(file).unwrap_or_default();
        let inside = self.workspace.as_ref().and_then(|root| absolute.strip_prefix(root).ok()?.to_str());
        let file = property(&printable(&shorten(inside.unwrap_or(file), MAX_PATH_CHARS)));
        line.map_or_else(|| format!("file={file},"), |line| format!("file={file},line={line},"))
    }

    /// Appends, since the step may have written there already. Returns a warning if the file is
    /// out of reach, as it is in a container that was given the variables and not the folder.
    pub fn append_summary(&self, report: &Report) -> Result<Option<String>> {
        let Some(path) = &self.step_summary else { return Ok(None) };
        let cannot_write = format!("cannot write the step summary {}", path.display());
        let mut file = match OpenOptions::new().append(true).create(true).open(path) {
            Err(error) if error.kind() != ErrorKind::StorageFull => {
                return Ok(Some(format!("{cannot_write}: {error}")));
            }
            opened => opened.context(cannot_write.clone())?,
        };
        let used = file.metadata().map_or(0, |found| found.len() as usize);
        let summary = report.markdown(markdown::MAX_BYTES.saturating_sub(used))?;
        let gap = if used > 0 && !summary.is_empty() { "\n" } else { "" };
        write!(file, "{gap}{summary}").context(cannot_write)?;
        Ok(None)
    }
}

/// The file and line in the project at which a test starts to differ.
fn origin(test: &StageResult, changes: &[Change]) -> Option<(String, u64)> {
    let project = test.file.strip_suffix(&test.id).filter(|_| !test.unit.is_stage())?;
    changes.iter().find_map(|change| Some((format!("{project}{}", change.file.as_ref()?), change.line?.into())))
}

/// `message` must be printable but for its line feeds.
fn command(kind: &str, properties: &str, message: &str) -> String {
    let mut line = format!("::{kind} {properties}::");
    let limit = line.len() + MAX_MESSAGE_BYTES;
    for c in message.chars() {
        match c {
            _ if line.len() >= limit => return line + "…",
            '%' => line += "%25",
            '\n' => line += "%0A",
            _ => line.push(c),
        }
    }
    line
}

/// `value` must be printable.
fn property(value: &str) -> String {
    value.replace('%', "%25").replace(':', "%3A").replace(',', "%2C")
}
