//! The parts of a case's story, in the order in which a reader needs them.

use std::fmt::{self, Write};

use unicode_width::UnicodeWidthStr;

use super::checks;
use super::code::Code;
use crate::case::{Case, Recording, Stage};
use crate::render::style::{BAD, BOLD, DIM};
use crate::render::wording::{name, sentence};
use crate::text::{count, printable};

/// In columns. Prose is no wider even in a wide terminal, where long lines are hard to follow.
const PROSE_WIDTH: usize = 100;
/// The width that is assumed when stdout is not a terminal.
const LOG_WIDTH: usize = 160;
/// How many of the last lines of a recorded stream are shown, unless all are wanted.
const STREAM_LINES: usize = 20;

pub struct Story {
    text: String,
    width: usize,
    /// Whether nothing is to be left out.
    is_full: bool,
}

impl Story {
    /// The text for a terminal, ending in an empty line.
    pub fn tell(case: &Case, is_full: bool) -> Result<String, fmt::Error> {
        let width = terminal_size::terminal_size_of(std::io::stdout()).map_or(LOG_WIDTH, |(width, _)| width.0.into());
        let mut story = Self { text: String::new(), width, is_full };
        story.opening(case)?;
        story.stages(case)?;
        story.withheld(case)?;
        checks::write(&mut story.text, &case.stages, width, is_full)?;
        if is_full {
            story.section("Limitations", case.field("limitations"))?;
        }
        Ok(story.text)
    }

    fn opening(&mut self, case: &Case) -> fmt::Result {
        let title = case.field("title").map(|title| format!("  {}", printable(title))).unwrap_or_default();
        writeln!(self.text, "{BOLD}{}{title}{BOLD:#}", printable(&case.id))?;
        let python = case.recorded_python().map(|version| format!("recorded on Python {}", name(version)));
        let place = format!("at {}:{}", sentence(&case.origin.file), case.origin.line);
        let facts = Vec::from_iter(case.field("category").map(name).into_iter().chain(python).chain([place]));
        writeln!(self.text, "{DIM}{}{DIM:#}\n", facts.join(", "))?;
        let is_in_title = |summary: &&str| title.contains(summary.trim_end_matches('.'));
        self.section("Summary", case.field("abstract").filter(|summary| !is_in_title(summary)))?;
        self.section("Contract", case.field("contract"))?;
        self.section("Root cause", case.field("root_cause"))?;
        self.section("Why it matters", case.field("relevance"))
    }

    fn stages(&mut self, case: &Case) -> fmt::Result {
        let sources = case.stages.iter().filter_map(|stage| Some(stage.script.as_ref().ok()?.source()));
        let sources = Vec::from_iter(sources);
        let mut codes = Code::of_stages(&sources).into_iter();
        let mut previous = None::<(&str, Code)>;
        for stage in &case.stages {
            self.heading(stage)?;
            let explanation = match stage.name.as_str() {
                "attempt" => case.field("failed_approach"),
                "fixed" => case.field("repair"),
                _ => None,
            };
            explanation.into_iter().try_for_each(|text| self.prose(text))?;
            let Some((script, code)) = stage.script.as_ref().ok().and_then(|script| Some((script, codes.next()?)))
            else {
                writeln!(
                    self.text,
                    "  {BAD}corrupt:{BAD:#} the source does not match its SHA-256, so it is not shown\n"
                )?;
                continue;
            };
            if previous.is_none() || self.is_full {
                code.write(&mut self.text, self.is_full)?;
            }
            if let Some((before, earlier)) = &previous {
                code.write_changes(&mut self.text, earlier, &name(before))?;
            }
            stage.recording.iter().try_for_each(|recording| self.streams(recording))?;
            writeln!(self.text, "  {DIM}SHA-256 {}{DIM:#}\n", script.sha256())?;
            previous = Some((&stage.name, code));
        }
        Ok(())
    }

    fn heading(&mut self, stage: &Stage) -> fmt::Result {
        let recorded = stage.recording.as_ref().map_or("no recording".to_owned(), |recording| {
            let checks = recording.checks();
            let failed = checks.iter().filter(|check| check.passed() == Some(false)).count();
            let outcome = match (failed, count(checks.len() as u64, "check")) {
                _ if checks.is_empty() => String::new(),
                (0, checks) => format!("passes {checks} and "),
                (failed, checks) => format!("fails {failed} of {checks} and "),
            };
            format!("{outcome}exits {}", recording.exit_code)
        });
        writeln!(self.text, "{BOLD}Stage {}{BOLD:#}{}: {recorded}", name(&stage.name), role(&stage.name))
    }

    /// What the table of checks does not show of a recording.
    fn streams(&mut self, recording: &Recording) -> fmt::Result {
        let stdout = recording.stdout.as_ref().filter(|_| recording.checks().is_empty());
        for (label, stream) in [("stdout", stdout), ("stderr", recording.stderr.as_ref())] {
            let text = stream.map(|stream| stream.to_display()).unwrap_or_default();
            let lines = Vec::from_iter(text.lines());
            let skipped = if self.is_full { 0 } else { lines.len().saturating_sub(STREAM_LINES) };
            if !lines.is_empty() {
                let part = if skipped > 0 { "The end of the recorded" } else { "Recorded" };
                writeln!(self.text, "  {DIM}{part} {label}:{DIM:#}")?;
            }
            for line in &lines[skipped..] {
                writeln!(
                    self.text,
                    "    {}",
                    if self.is_full { printable(line).into_owned() } else { sentence(line) }
                )?;
            }
        }
        Ok(())
    }

    fn withheld(&mut self, case: &Case) -> fmt::Result {
        for stage in &case.withheld {
            writeln!(self.text, "{BOLD}Stage {}{BOLD:#}{}: withheld", name(stage), role(stage))?;
        }
        if !case.withheld.is_empty() {
            let note = case.record.get("member_only").and_then(|part| part.get("note")?.as_str());
            self.prose(note.unwrap_or("Only Failure Map's members get it."))?;
            self.prose("A withheld stage is not in this copy, so failmap neither runs nor verifies it.")?;
            writeln!(self.text)?;
        }
        Ok(())
    }

    fn section(&mut self, heading: &str, text: Option<&str>) -> fmt::Result {
        let Some(text) = text.filter(|text| !text.trim().is_empty()) else { return Ok(()) };
        writeln!(self.text, "{BOLD}{heading}{BOLD:#}")?;
        self.prose(text)?;
        writeln!(self.text)
    }

    /// Indents the text and breaks its lines at spaces.
    fn prose(&mut self, text: &str) -> fmt::Result {
        let room = self.width.min(PROSE_WIDTH).saturating_sub(2);
        for paragraph in text.lines() {
            let mut line = String::new();
            for word in paragraph.split_inclusive(' ') {
                if !line.is_empty() && line.width() + word.trim_end().width() > room {
                    writeln!(self.text, "  {}", printable(std::mem::take(&mut line).trim_end()))?;
                }
                line += word;
            }
            writeln!(self.text, "  {}", printable(line.trim_end()))?;
        }
        Ok(())
    }
}

/// What one of the usual stages stands for.
fn role(stage: &str) -> &'static str {
    match stage {
        "broken" => ", the bug",
        "attempt" => ", a repair that does not work",
        "fixed" => ", the repair",
        _ => "",
    }
}
