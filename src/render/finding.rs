//! What every format says about a stage that did not reproduce.

use std::collections::HashSet;

use super::columns::Columns;
use super::differences::{self, MAX_DIFFERENCES};
use super::document::{Block, Style, Text, details, paragraph, plain_lines};
use super::medium::Medium;
use super::wording::{self, name, sentence};
use crate::model::{Change, Row, StageResult, VERDICTS, Verdict};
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
    let mut heading = wording::verdict_style(first).text(first.verdict.to_string().to_uppercase());
    heading += Text::from("  ") + Style::Name.text(wording::stage_name(first));
    if let Some(title) = &first.title {
        heading += Text::from("  ") + Style::Quoted.text(name(title));
    }
    let has_run = row.results.iter().any(|result| result.engine.is_some());
    let mut place = format!("at {}:{}", sentence(&first.file), first.line);
    if has_run && columns.is_none() {
        place += &format!(", run on {}", name(&first.interpreter));
    }
    if let Some(version) = first.recorded_python.as_ref().filter(|_| has_run) {
        place += &format!(", recorded on {}", name(version));
    }
    if first.accepted && outcomes.len() == 1 {
        place += ", accepted by the baseline";
    }
    let mut body = vec![paragraph(Style::Dim.text(place))];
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

/// `on 3.13.16, 3.14.8, drifted (crash):`.
pub fn outcome_heading(Agreement { result, interpreters, .. }: &Agreement, columns: &Columns) -> String {
    let accepted = if result.accepted { ", accepted by the baseline" } else { "" };
    format!("on {}, {}{accepted}:", columns.ranges(interpreters), wording::verdict(result))
}

/// `same on 3.12.1-3.15.1; differs on 3.8.20-3.11.17`.
fn versions(row: &Row, columns: &Columns) -> String {
    let parts = VERDICTS.into_iter().filter_map(|verdict| {
        let results = row.results.iter().filter(|result| result.verdict == verdict);
        let pythons = columns.ranges(results.map(|result| &result.interpreter));
        let word = match verdict {
            Verdict::Reproduced => "same".to_owned(),
            Verdict::Drifted => "differs".to_owned(),
            Verdict::Flaky | Verdict::Aborted | Verdict::Corrupt | Verdict::Unrecorded => verdict.to_string(),
        };
        (!pythons.is_empty()).then(|| format!("{word} on {pythons}"))
    });
    parts.collect::<Vec<_>>().join("; ")
}

/// One outcome as plain text that stands alone, for JUnit, annotations and comparisons.
pub fn lines(result: &StageResult, changes: &[Change]) -> Vec<String> {
    let explain = |change: &Change| {
        let versions = match &change.good {
            Some(good) => format!("reproduces on {}, differs on {}", name(good), name(&change.bad)),
            None => "reproduces on none of the Pythons that were run".to_owned(),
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
    body.extend(changes.iter().map(explain));
    let notes = result.notes.iter().map(|note| format!("note: {}", sentence(note)));
    let rerun = rerun(result).map(|command| format!("rerun: {command}"));
    body.push(Block::lines(notes.chain(wording::baseline_entry(result)).chain(rerun)));
    body
}

/// The sentences that come before the differences: the message, the exception, and what varied between runs.
pub fn what_happened(result: &StageResult) -> Vec<String> {
    let mut lines: Vec<String> = result.message.iter().map(|message| sentence(message)).collect();
    if let Some(crash) = result.crash.as_ref().filter(|crash| !lines.iter().any(|it| it.contains(&crash.exception))) {
        lines.push(sentence(&format!("{}: {}", crash.exception, crash.message)));
    }
    let mut labels: Vec<String> = result.varying.iter().map(|label| format!("\"{}\"", name(label))).collect();
    labels.extend(result.patterns.iter().filter(|it| it.check.is_none()).map(|it| name(&it.field)));
    labels.dedup();
    if !labels.is_empty() {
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
