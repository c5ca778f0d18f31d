//! What the page shows of one stage when it is opened. Every string is printable.

use serde::Serialize;

use crate::model::{Change, CheckSummary, Difference, Row, StageResult, Verdict};
use crate::render::columns::Columns;
use crate::render::document::plain_lines;
use crate::render::line_diff::MAX_DIFF_LINES;
use crate::render::value_diff::ValueDiff;
use crate::render::wording::{self, name, sentence};
use crate::render::{differences, finding};
use crate::store::Agreement;
use crate::text::{count, printable_block, shorten};

const MAX_DIFFERENCES: usize = 50;
const MAX_CHECKS: usize = 200;
const MAX_VALUE_CHARS: usize = 1000;
const MAX_TEXT_CHARS: usize = 5000;
/// A longer source is cut to the part around the marked line.
const MAX_SOURCE_LINES: usize = 500;

/// Label, whether it passed, actual and expected.
type CheckRow = (String, Option<bool>, Option<ValueDiff>, Option<ValueDiff>);
/// A line of the script, what to say under it, and the value there on each Python.
type MarkedLine = (u32, String, Vec<(String, ValueDiff)>);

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
    summary: String,
    /// The column of each Python, and the command that runs the stage on it.
    runs: Vec<(usize, Option<String>)>,
    /// The column of the Python that `lines` speak of.
    nearest: Option<usize>,
    lines: Vec<String>,
    /// Lines of code, and values that are aligned under them.
    excerpts: Vec<String>,
    /// Subject, recorded, observed.
    differences: Vec<(String, Option<ValueDiff>, Option<ValueDiff>)>,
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
    pub fn of(row: &Row, columns: &Columns, depth: Depth) -> Self {
        let first = &row.results[0];
        let recorded =
            first.recorded_python.as_deref().map(|version| format!(", recorded on Python {}", name(version)));
        let place = format!("{}:{}{}", sentence(&first.file), first.line, recorded.unwrap_or_default());
        let contexts =
            || row.results.iter().filter_map(|result| result.context.as_deref()).filter(|_| depth == Depth::Full);
        let contract = contexts().find_map(|it| it.contract.as_deref()).map(|text| block(text, MAX_TEXT_CHARS));
        let source = contexts().find_map(|context| context.source.clone());
        let checks = contexts().next().map_or(&[][..], |context| &context.recorded_checks);
        let is_brief = contexts().next().is_none();
        let (more_checks, checks) =
            (checks.len().saturating_sub(MAX_CHECKS), checks.iter().take(MAX_CHECKS).map(check).collect());
        let sha256 = name(&first.sha256);
        let outcome = |agreement: &Agreement| SharedResult::of(agreement, &row.results, columns, source.is_some());
        let mut outcomes: Vec<_> = row.agreements().iter().map(outcome).collect();
        outcomes.sort_by_key(|outcome| (outcome.verdict == Verdict::Reproduced, outcome.accepted));
        let marked = outcomes.iter().flat_map(|outcome| &outcome.marks).map(|(line, ..)| *line as usize).next();
        let source = source.map(|source| SourceView::around(marked.unwrap_or(0), &source));
        Self { place, sha256, outcomes, contract, checks, more_checks, source, is_brief }
    }
}

impl SharedResult {
    fn of(agreement: &Agreement, results: &[StageResult], columns: &Columns, has_source: bool) -> Self {
        let result = &agreement.result;
        let mut lines = finding::what_happened(result);
        let (mut excerpts, mut marks) = (Vec::new(), Vec::new());
        for change in &agreement.changes {
            lines.extend(finding::cause(change));
            // A line of another file cannot be marked in the script.
            match change.line.filter(|_| has_source && change.file.is_none()) {
                Some(line) => {
                    marks.push((line, change.expression.as_deref().map(sentence).unwrap_or_default(), values(change)))
                }
                None => excerpts.push(plain_lines(&[differences::origin(change)]).join("\n")),
            }
        }
        if let Some(crash) = &result.crash {
            let raised = sentence(&format!("{}: {}", crash.exception, crash.message));
            excerpts.extend(crash.details.as_deref().map(|details| block(details, MAX_TEXT_CHARS)));
            let line = crash.line.filter(|line| marks.iter().all(|(marked, ..)| marked != line));
            marks.extend(line.map(|line| (line, raised, Vec::new())));
        }
        excerpts.retain(|excerpt| !excerpt.is_empty());

        let (mut significant, cut_off) = differences::significant(result);
        significant.retain(|difference| {
            let diff = differences::output_diff(result, difference, MAX_DIFF_LINES);
            excerpts.extend(diff.as_ref().map(|diff| plain_lines(std::slice::from_ref(diff)).join("\n")));
            diff.is_none()
        });
        lines.extend(cut_off.into_iter().chain(wording::baseline_entry(result)));
        let mut notes: Vec<_> = result.notes.iter().map(|note| sentence(note)).collect();
        if let more @ 1.. = significant.len().saturating_sub(MAX_DIFFERENCES) {
            notes.push(format!("the JSON report has {}", count(more as u64, "more difference")));
        }
        let run = |result: &StageResult| Some((columns.of(result)?, finding::rerun(result)));
        Self {
            verdict: result.verdict,
            accepted: result.accepted,
            summary: wording::outcome(result),
            runs: results
                .iter()
                .filter(|one| agreement.interpreters.contains(&one.interpreter))
                .filter_map(run)
                .collect(),
            nearest: columns.of(result),
            lines,
            excerpts,
            differences: significant.into_iter().take(MAX_DIFFERENCES).flat_map(rows).collect(),
            marks,
            notes,
        }
    }
}

fn value_diff(value: Option<&str>, other: Option<&str>) -> Option<ValueDiff> {
    Some(ValueDiff::of(value?, other.or(value)?, MAX_VALUE_CHARS))
}

fn values(change: &Change) -> Vec<(String, ValueDiff)> {
    let (good, bad) = (change.good_value.as_deref(), change.bad_value.as_deref());
    let sides = [(change.good.as_ref(), value_diff(good, bad)), (Some(&change.bad), value_diff(bad, good))];
    sides.into_iter().filter_map(|(python, value)| Some((name(python?), value?))).collect()
}

fn check(check: &CheckSummary) -> CheckRow {
    let (actual, expected) = (check.actual.as_deref(), check.expected.as_deref());
    (name(&check.check), check.passed, value_diff(actual, expected), value_diff(expected, actual))
}

/// A contradiction has two recorded values, and so two rows.
fn rows(difference: &Difference) -> Vec<(String, Option<ValueDiff>, Option<ValueDiff>)> {
    let (subject, observed) = (differences::subject(difference), difference.observed.as_deref());
    let row = |subject, recorded| (subject, value_diff(recorded, observed), value_diff(observed, recorded));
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
        let lines = all.iter().skip(skipped).take(MAX_SOURCE_LINES).map(|line| block(line, MAX_VALUE_CHARS)).collect();
        Self { first_line: skipped + 1, lines, total_lines: all.len() }
    }
}
