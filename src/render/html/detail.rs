//! What the page shows of one stage when it is opened. Every string is printable.

use serde::Serialize;

use crate::model::{Change, CheckSummary, Context, Difference, Row, StageResult, Verdict};
use crate::render::columns::Columns;
use crate::render::contrast::Contrast;
use crate::render::wording::{self, name, sentence};
use crate::store::Agreement;
use crate::text::{count, printable, printable_block, shorten};

const MAX_DIFFERENCES: usize = 50;
const MAX_CHECKS: usize = 200;
/// In characters.
const VALUE_WIDTH: usize = 1000;
const CONTRACT_WIDTH: usize = 5000;
/// Of a longer source, the part around the marked line is shown.
const MAX_SOURCE_LINES: usize = 500;

/// Label, whether it passed, actual and expected.
type CheckRow = (String, Option<bool>, Option<Contrast>, Option<Contrast>);
/// A line of the script, what to say under it, and the value there on each Python.
type MarkedLine = (u32, String, Vec<(String, Contrast)>);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    Full,
    /// Without contract, checks and source.
    Brief,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StagePanel {
    place: String,
    sha256: String,
    outcomes: Vec<SharedResult>,
    contract: Option<String>,
    checks: Vec<CheckRow>,
    more_checks: usize,
    source: Option<SourceView>,
    /// Whether there was no room for the contract, checks and source.
    is_brief: bool,
}

/// The result that some Pythons share.
#[derive(Serialize)]
struct SharedResult {
    verdict: Verdict,
    accepted: bool,
    gist: String,
    /// The column of each Python, and the command that runs the stage on it.
    runs: Vec<(usize, Option<String>)>,
    /// The column of the Python that `lines` speak of.
    nearest: Option<usize>,
    lines: Vec<String>,
    /// Lines of code, and values that are aligned under them.
    excerpts: Vec<String>,
    /// Subject, recorded, observed.
    differences: Vec<(String, Option<Contrast>, Option<Contrast>)>,
    marks: Vec<MarkedLine>,
    notes: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SourceView {
    first_line: usize,
    lines: Vec<String>,
    total_lines: usize,
}

impl StagePanel {
    pub fn of(row: Row, columns: &Columns, depth: Depth) -> Self {
        let first = &row.results[0];
        let recorded =
            first.recorded_python.as_deref().map(|version| format!(", recorded on Python {}", name(version)));
        let place = format!("{}:{}{}", sentence(&first.file), first.line, recorded.unwrap_or_default());
        let contexts =
            || row.results.iter().filter_map(|result| result.context.as_deref()).filter(|_| depth == Depth::Full);
        let contract = contexts().find_map(|it| it.contract.as_deref()).map(|text| block(text, CONTRACT_WIDTH));
        let source = contexts().find_map(|context| context.source.clone());
        let checks = contexts().next().map_or(&[][..], |context| &context.recorded_checks);
        let is_brief = contexts().next().is_none();
        let (more_checks, checks) =
            (checks.len().saturating_sub(MAX_CHECKS), checks.iter().take(MAX_CHECKS).map(check).collect());
        let (sha256, results) = (name(&first.sha256), row.results.clone());
        let outcome = |agreement: &Agreement| SharedResult::of(agreement, &results, columns, source.is_some());
        let mut outcomes = Vec::from_iter(row.agreements().iter().map(outcome));
        outcomes.sort_by_key(|outcome| (outcome.verdict == Verdict::Reproduced, outcome.accepted));
        let marked = outcomes.iter().flat_map(|outcome| &outcome.marks).map(|(line, ..)| *line as usize).next();
        let source = source.map(|source| SourceView::around(marked.unwrap_or(0), &source));
        Self { place, sha256, outcomes, contract, checks, more_checks, source, is_brief }
    }
}

impl SharedResult {
    fn of(agreement: &Agreement, results: &[StageResult], columns: &Columns, has_source: bool) -> Self {
        let result = &agreement.result;
        let mut lines =
            Vec::from_iter(result.message.as_deref().map(sentence).into_iter().chain(wording::varying(result)));
        if !result.crashes.is_empty() {
            lines.push(sentence(&format!("runs ended with {}", result.crashes.join(", "))));
        }
        let (mut excerpts, mut marks) = (Vec::new(), Vec::new());
        for change in &agreement.changes {
            lines.extend(change.cause.as_deref().map(|cause| format!("cause: {}", sentence(cause))));
            // A line of another file cannot be marked in the script.
            match change.line.filter(|_| has_source && change.file.is_none()) {
                Some(line) => {
                    marks.push((line, change.expression.as_deref().map(sentence).unwrap_or_default(), values(change)))
                }
                None => excerpts.push(wording::origin(change).join("\n")),
            }
        }
        if let Some(crash) = &result.crash {
            let raised = sentence(&format!("{}: {}", crash.exception, crash.message));
            lines.extend((!lines.iter().any(|line| line.contains(&crash.exception))).then(|| raised.clone()));
            excerpts.extend(crash.details.as_deref().map(|details| block(details, CONTRACT_WIDTH)));
            let line = crash.line.filter(|line| marks.iter().all(|(marked, ..)| marked != line));
            marks.extend(line.map(|line| (line, raised, Vec::new())));
        }
        excerpts.retain(|excerpt| !excerpt.is_empty());

        let (telling, lost) = wording::telling_differences(result);
        lines.extend((lost > 0).then(|| format!("no result for {}", count(lost as u64, "recorded check"))));
        lines.extend(wording::baseline_entry(result));
        let mut notes = Vec::from_iter(result.notes.iter().map(|note| sentence(note)));
        if let more @ 1.. = telling.len().saturating_sub(MAX_DIFFERENCES) {
            notes.push(format!("the JSON report has {}", count(more as u64, "more difference")));
        }
        let run = |result: &StageResult| {
            let command = |context: &Context| printable(&context.rerun).into_owned();
            Some((columns.of(result)?, result.context.as_deref().map(command).filter(|command| !command.is_empty())))
        };
        let is_reproduced = result.verdict == Verdict::Reproduced;
        Self {
            verdict: result.verdict,
            accepted: result.accepted,
            gist: if is_reproduced {
                wording::as_recorded(result)
            } else {
                result.reason.iter().map(|it| it.to_string()).collect()
            },
            runs: results
                .iter()
                .filter(|one| agreement.interpreters.contains(&one.interpreter))
                .filter_map(run)
                .collect(),
            nearest: columns.of(result),
            lines,
            excerpts,
            differences: telling.into_iter().take(MAX_DIFFERENCES).flat_map(rows).collect(),
            marks,
            notes,
        }
    }
}

fn contrast(value: Option<&str>, other: Option<&str>) -> Option<Contrast> {
    Some(Contrast::of(value?, other.or(value)?, VALUE_WIDTH))
}

fn values(change: &Change) -> Vec<(String, Contrast)> {
    let (good, bad) = (change.good_value.as_deref(), change.bad_value.as_deref());
    let sides = [(change.good.as_ref(), contrast(good, bad)), (Some(&change.bad), contrast(bad, good))];
    sides.into_iter().filter_map(|(python, value)| Some((name(python?), value?))).collect()
}

fn check(check: &CheckSummary) -> CheckRow {
    let (actual, expected) = (check.actual.as_deref(), check.expected.as_deref());
    (name(&check.check), check.passed, contrast(actual, expected), contrast(expected, actual))
}

/// A contradiction has two recorded values, and so two rows.
fn rows(difference: &Difference) -> Vec<(String, Option<Contrast>, Option<Contrast>)> {
    let (subject, observed) = (wording::subject(difference), difference.observed.as_deref());
    let row = |subject, recorded| (subject, contrast(recorded, observed), contrast(observed, recorded));
    match difference.recorded_copy.as_deref() {
        None => vec![row(subject, difference.recorded.as_deref())],
        copy => vec![
            row(format!("{subject} in stdout"), difference.recorded.as_deref()),
            row(format!("{subject} in observations"), copy),
        ],
    }
}

pub fn block(text: &str, width: usize) -> String {
    printable_block(&shorten(text, width)).into_owned()
}

impl SourceView {
    fn around(line: usize, text: &str) -> Self {
        let all = wording::source_lines(text);
        let skipped = line.saturating_sub(MAX_SOURCE_LINES / 2).min(all.len().saturating_sub(MAX_SOURCE_LINES));
        let lines = all.iter().skip(skipped).take(MAX_SOURCE_LINES).map(|line| block(line, VALUE_WIDTH)).collect();
        Self { first_line: skipped + 1, lines, total_lines: all.len() }
    }
}
