//! What every format says about a stage that did not reproduce.

use std::collections::HashSet;

use super::columns::Columns;
use super::differences::{self, MAX_DIFFERENCES};
use super::document::{Block, Style, Text, details, paragraph, plain_lines};
use super::medium::Medium;
use super::vocabulary::Vocabulary;
use super::wording::{self, name, sentence};
use crate::model::{Change, Row, StageResult, Unit, VERDICTS, Verdict};
use crate::settings::Target;
use crate::store::Agreement;
use crate::text::printable;

/// A stage with each of its outcomes. `columns` are given for `drift`, which says on which Pythons each
/// outcome is. `cause_id` is the cause that the stage is shown under.
pub fn block(row: &Row, columns: Option<&Columns>, cause_id: Option<&str>, medium: Medium) -> Block {
    let (heading, body) = heading_and_body(row, columns, cause_id, medium);
    details(heading, body)
}

pub fn heading_and_body(
    row: &Row,
    columns: Option<&Columns>,
    cause_id: Option<&str>,
    medium: Medium,
) -> (Text, Vec<Block>) {
    let mut outcomes = outcomes(row);
    let first = outcomes.first().map_or(&row.results[0], |outcome| &outcome.result);
    let words = Vocabulary::of(first);
    let mut heading = wording::verdict_style(first).text(words.verdict(first.verdict).to_uppercase());
    heading += Text::from("  ") + Style::Name.text(wording::stage_name(first));
    if let Some(title) = first.title.as_ref().filter(|title| words.is_of_records() || **title != first.id) {
        heading += Text::from("  ") + Style::Quoted.text(name(title));
    }
    let has_run = row.results.iter().any(|result| result.engine.is_some());
    let mut facts: Vec<String> = place(first).iter().map(|place| format!("at {place}")).collect();
    if has_run && columns.is_none() {
        facts.push(format!("run on {}", name(&first.interpreter)));
    }
    if let Some(version) = first.recorded_python.as_ref().filter(|_| has_run && first.reference.is_none()) {
        facts.push(format!("{} on {}", words.choose("recorded", "snapshot taken"), name(version)));
    }
    if first.accepted && outcomes.len() == 1 {
        facts.push("accepted by the baseline".to_owned());
    }
    let mut body = vec![Block::lines((!facts.is_empty()).then(|| Style::Dim.text(facts.join(", "))))];
    body.extend(columns.filter(|_| has_run).map(|columns| paragraph(versions(row, columns))));

    let (has_several, mut shown_notes) = (outcomes.len() > 1, HashSet::new());
    for outcome in &mut outcomes {
        outcome.result.notes.retain(|note| shown_notes.insert(note.clone()));
        let is_this_cause = |change: &Change| cause_id.is_some() && change.cause_id.as_deref() == cause_id;
        // An outcome can have several causes, and each of them shows its own origin.
        if outcome.changes.iter().any(is_this_cause) {
            outcome.changes.retain(is_this_cause);
        }
        let explain = |change: &Change| {
            let cause = cause(change).filter(|_| !is_this_cause(change));
            Block::List(vec![differences::origin(change), Block::lines(cause)])
        };
        let limit = medium.limit(MAX_DIFFERENCES, MAX_DIFFERENCES);
        let blocks = outcome_body(&outcome.result, &outcome.changes, explain, limit);
        match columns.filter(|_| has_several) {
            Some(columns) => body.push(details(outcome_heading(outcome, columns), blocks)),
            None => body.extend(blocks),
        }
    }
    (heading, body)
}

/// The file and line of a record or a test, unless its name says as much.
pub fn place(result: &StageResult) -> Option<String> {
    let is_whole_file = result.reference.is_some() && result.line == 1 && result.unit != Unit::Warning;
    (!is_whole_file).then(|| format!("{}:{}", sentence(&result.file), result.line))
}

/// The different ways in which a stage did not reproduce. The one with the nearest change comes first.
pub fn outcomes(row: &Row) -> Vec<Agreement> {
    let mut outcomes = row.agreements();
    outcomes.retain(|outcome| outcome.result.verdict != Verdict::Reproduced);
    outcomes.sort_by_key(|Agreement { result, .. }| {
        let rank = row.changes().position(|change| change.bad == result.interpreter);
        (result.accepted, result.verdict, rank.unwrap_or(usize::MAX))
    });
    outcomes
}

/// A line for each outcome that no cause explains, which a list of a cause's stages would otherwise hide.
pub fn outcomes_without_cause(row: &Row, columns: &Columns) -> Vec<String> {
    let is_unexplained = |outcome: &Agreement| outcome.changes.iter().all(|change| change.cause_id.is_none());
    let line = |outcome: Agreement| format!("{} {}", outcome_heading(&outcome, columns), first_line(&outcome.result));
    outcomes(row).into_iter().filter(is_unexplained).map(line).collect()
}

/// The most telling line about a finding.
pub fn first_line(result: &StageResult) -> String {
    let lines = lines(result, &[]);
    // A test's outcome on the reference comes first, and says nothing of what went wrong.
    let own = format!("{}:", name(&result.interpreter));
    let outcome = lines.iter().find_map(|line| line.strip_prefix(&own));
    let outcome = outcome.filter(|_| result.target() == Target::Suite && result.message.is_none());
    outcome.or(lines.first().map(String::as_str)).unwrap_or_default().trim().trim_end_matches(':').to_owned()
}

/// `on 3.13.16, 3.14.8, drifted (crash):`.
fn outcome_heading(Agreement { result, interpreters, .. }: &Agreement, columns: &Columns) -> String {
    let accepted = if result.accepted { ", accepted by the baseline" } else { "" };
    format!("on {}, {}{accepted}:", columns.ranges(interpreters), wording::verdict(result))
}

/// `same on 3.12.1-3.15.1; differs on 3.8.20-3.11.17`.
pub fn versions(row: &Row, columns: &Columns) -> String {
    let parts = VERDICTS.into_iter().filter_map(|verdict| {
        let results = row.results.iter().filter(|result| result.verdict == verdict);
        let pythons = columns.ranges(results.map(|result| &result.interpreter));
        let word = match verdict {
            Verdict::Reproduced => "same",
            Verdict::Drifted => "differs",
            Verdict::Flaky | Verdict::Aborted | Verdict::Corrupt | Verdict::Unrecorded => {
                Vocabulary::of(&row.results[0]).verdict(verdict)
            }
        };
        (!pythons.is_empty()).then(|| format!("{word} on {pythons}"))
    });
    parts.collect::<Vec<_>>().join("; ")
}

/// One outcome as plain text that stands alone, for JUnit, annotations and comparisons.
pub fn lines(result: &StageResult, changes: &[Change]) -> Vec<String> {
    let explain = |change: &Change| {
        let versions = match &change.good {
            Some(good) => format!("same on {}, differs on {}", name(good), name(&change.bad)),
            None => "differs on every Python that was run".to_owned(),
        };
        Block::List(vec![paragraph(versions), differences::origin(change), Block::lines(cause(change))])
    };
    plain_lines(&outcome_body(result, changes, explain, MAX_DIFFERENCES))
}

fn outcome_body(
    result: &StageResult,
    changes: &[Change],
    explain: impl Fn(&Change) -> Block,
    max_differences: usize,
) -> Vec<Block> {
    let mut body = what_differs(result, changes, max_differences);
    body.extend(changes.iter().map(explain));
    let rerun = rerun(result).map(|command| format!("rerun: {command}"));
    body.push(Block::lines(remarks(result).chain(rerun)));
    body
}

/// The result's notes, and what the baseline says of it.
pub fn remarks(result: &StageResult) -> impl Iterator<Item = String> {
    result.notes.iter().map(|note| format!("note: {}", sentence(note))).chain(wording::baseline_entry(result))
}

/// What happened, and each difference. The line of a crash is left out if one of the `changes` shows it.
pub fn what_differs(result: &StageResult, changes: &[Change], max_differences: usize) -> Vec<Block> {
    let mut body = vec![Block::lines(what_happened(result))];
    if let Some(crash) = &result.crash {
        let details = crash.details.iter().flat_map(|details| details.lines());
        body.push(Block::code(details.take(max_differences).map(sentence)));
        if let Some(line) = crash.line.filter(|line| changes.iter().all(|change| change.line != Some(*line)))
            && let Some(source) = result.context.as_ref().and_then(|context| context.source.as_deref())
            && let Some(text) = wording::source_lines(source).get((line as usize).wrapping_sub(1))
        {
            body.push(paragraph(format!("{line} | {}", sentence(text.trim()))));
        }
    }
    body.extend(differences::blocks(result, max_differences));
    body
}

/// The sentences that come before the differences: the message, the exception, and what varied between runs.
pub fn what_happened(result: &StageResult) -> Vec<String> {
    // The verdict of the user's own code says this already.
    let said = Vocabulary::of(result).choose("", "not checked: ");
    let message = result.message.iter().map(|message| sentence(message.strip_prefix(said).unwrap_or(message)));
    let mut lines: Vec<String> = message.collect();
    if let Some(crash) = result.crash.as_ref().filter(|crash| !lines.iter().any(|it| it.contains(&crash.exception))) {
        lines.push(sentence(&format!("{}: {}", crash.exception, crash.message)));
    }
    let mut labels: Vec<String> = result.varying.iter().map(|label| format!("\"{}\"", name(label))).collect();
    labels.extend(result.patterns.iter().filter(|it| it.check.is_none()).map(|it| name(&it.field)));
    labels.dedup();
    if !labels.is_empty() && result.target() != Target::Suite {
        lines.push(sentence(&format!("varies between runs: {}", labels.join(", "))));
    }
    if !result.crashes.is_empty() {
        lines.push(sentence(&format!("runs ended with {}", result.crashes.join(", "))));
    }
    if result.verdict == Verdict::Flaky && !result.differences.is_empty() {
        lines.push("differs in every run:".to_owned());
    }
    lines
}

pub fn cause(change: &Change) -> Option<String> {
    change.cause.as_deref().filter(|_| change.unexplained.is_none()).map(|cause| format!("cause: {}", sentence(cause)))
}

/// The command that runs the stage again. It is never cut, so that it can be pasted.
pub fn rerun(result: &StageResult) -> Option<String> {
    Some(printable(&result.context.as_ref()?.rerun).into_owned()).filter(|command| !command.is_empty())
}
