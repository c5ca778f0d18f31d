//! The parts of a case, in the order in which a reader needs them.

use unicode_width::UnicodeWidthStr;

use super::checks;
use super::code::Code;
use crate::case::{Case, Recording, Stage};
use crate::render::document::{Block, Style, Text, details, paragraph};
use crate::render::wording::{name, sentence};
use crate::text::count;

/// Prose is no wider than this even in a wide terminal, where long lines are hard to follow.
const MAX_PROSE_WIDTH: usize = 100;
/// The width that is assumed when stdout is not a terminal.
const LOG_WIDTH: usize = 160;
/// Without `--full`, only this many lines at the end of a recorded stream are shown.
const MAX_STREAM_LINES: usize = 20;

/// With `is_full`, nothing is left out or cut short.
pub fn describe(case: &Case, is_full: bool) -> Vec<Block> {
    let width = terminal_size::terminal_size_of(std::io::stdout()).map_or(LOG_WIDTH, |(width, _)| width.0.into());
    let section = |heading: &str, text: Option<&str>| {
        text.filter(|text| !text.trim().is_empty())
            .map(|text| details(Style::Strong.text(heading), [prose(text, width)]))
    };
    let title = case.field("title").map(|title| format!("  {title}")).unwrap_or_default();
    let python = case.recorded_python().map(|version| format!("recorded on Python {}", name(version)));
    let place = format!("at {}:{}", sentence(&case.origin.file), case.origin.line);
    let facts: Vec<String> = case.field("category").map(name).into_iter().chain(python).chain([place]).collect();
    let opening = [Style::Name.text(format!("{}{title}", case.id)), Style::Dim.text(facts.join(", "))];

    let mut blocks = vec![Block::lines(opening)];
    let is_in_title = |summary: &&str| title.contains(summary.trim_end_matches('.'));
    blocks.extend(section("Summary", case.field("abstract").filter(|summary| !is_in_title(summary))));
    blocks.extend(section("Contract", case.field("contract")));
    blocks.extend(section("Root cause", case.field("root_cause")));
    blocks.extend(section("Why it matters", case.field("relevance")));
    blocks.extend(stages(case, width, is_full));
    blocks.push(withheld(case, width));
    blocks.extend(checks::block(&case.stages, width, is_full));
    blocks.extend(section("Limitations", case.field("limitations").filter(|_| is_full)));
    blocks
}

fn stages(case: &Case, width: usize, is_full: bool) -> Vec<Block> {
    let sources: Vec<_> = case.stages.iter().filter_map(|stage| Some(stage.script.as_ref().ok()?.source())).collect();
    let mut codes = Code::of_stages(&sources).into_iter();
    let (mut blocks, mut previous) = (Vec::new(), None::<(&str, Code)>);
    for stage in &case.stages {
        let explanation = match stage.name.as_str() {
            "attempt" => case.field("failed_approach"),
            "fixed" => case.field("repair"),
            _ => None,
        };
        let mut body: Vec<Block> = explanation.map(|text| prose(text, width)).into_iter().collect();
        if let Ok(script) = &stage.script
            && let Some(code) = codes.next()
        {
            body.extend((previous.is_none() || is_full).then(|| code.block(is_full)));
            body.extend(previous.map(|(before, earlier)| code.changes_from(&earlier, &name(before))));
            body.extend(stage.recording.iter().flat_map(|recording| streams(recording, is_full)));
            body.push(paragraph(Style::Dim.text(format!("SHA-256 {}", script.sha256()))));
            previous = Some((&stage.name, code));
        } else {
            body.push(paragraph(
                Style::Bad.text("corrupt:") + " the source does not match its SHA-256, so it is not shown",
            ));
        }
        blocks.push(details(stage_heading(&stage.name, &recorded_outcome(stage)), body));
    }
    blocks
}

fn stage_heading(stage: &str, outcome: &str) -> Text {
    let role = match stage {
        "broken" => ", the bug",
        "attempt" => ", a repair that does not work",
        "fixed" => ", the repair",
        _ => "",
    };
    Style::Name.text(format!("Stage {}", name(stage))) + format!("{role}: {outcome}")
}

fn recorded_outcome(stage: &Stage) -> String {
    let Some(recording) = &stage.recording else { return "no recording".to_owned() };
    let checks = recording.checks();
    let failed = checks.iter().filter(|check| check.passed() == Some(false)).count();
    let outcome = match (failed, count(checks.len() as u64, "check")) {
        _ if checks.is_empty() => String::new(),
        (0, checks) => format!("passes {checks} and "),
        (failed, checks) => format!("fails {failed} of {checks} and "),
    };
    format!("{outcome}exits {}", recording.exit_code)
}

/// The recorded output that the table of checks does not show.
fn streams(recording: &Recording, is_full: bool) -> Vec<Block> {
    let stdout = recording.stdout.as_ref().filter(|_| recording.checks().is_empty());
    let mut blocks = Vec::new();
    for (label, stream) in [("stdout", stdout), ("stderr", recording.stderr.as_ref())] {
        let text = stream.map(|stream| stream.to_display()).unwrap_or_default();
        if !text.is_empty() {
            let skipped = if is_full { 0 } else { text.lines().count().saturating_sub(MAX_STREAM_LINES) };
            let part = if skipped > 0 { "The end of the recorded" } else { "Recorded" };
            let lines = text.lines().skip(skipped).map(|line| if is_full { line.to_owned() } else { sentence(line) });
            blocks.extend([paragraph(Style::Dim.text(format!("{part} {label}:"))), Block::code(lines)]);
        }
    }
    blocks
}

/// A line for each withheld stage, and under the last one what that means.
fn withheld(case: &Case, width: usize) -> Block {
    let Some((last, others)) = case.withheld.split_last() else { return Block::List(Vec::new()) };
    let note = case.record.get("member_only").and_then(|part| part.get("note")?.as_str());
    let meaning = [
        prose(note.unwrap_or("Only Failure Map's members get it."), width),
        prose("A withheld stage is not in this copy, so failmap neither runs nor verifies it.", width),
    ];
    let others = Block::lines(others.iter().map(|stage| stage_heading(stage, "withheld")));
    Block::List(vec![others, details(stage_heading(last, "withheld"), meaning)])
}

/// Breaks the lines of `text` at spaces, leaving room for an indent.
fn prose(text: &str, width: usize) -> Block {
    let (room, mut lines) = (width.min(MAX_PROSE_WIDTH).saturating_sub(2), Vec::new());
    for paragraph in text.lines() {
        let mut line = String::new();
        for word in paragraph.split_inclusive(' ') {
            if !line.is_empty() && line.width() + word.trim_end().width() > room {
                lines.push(std::mem::take(&mut line));
            }
            line += word;
        }
        lines.push(line);
    }
    Block::lines(lines.iter().map(|line| line.trim_end()))
}
