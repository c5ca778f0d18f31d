//! What the page shows of one stage when it is opened. Every string is printable.

use serde::Serialize;
use similar::ChangeTag;

use super::origin::{Origin, value_diff, values};
use crate::model::{CheckSummary, Difference, Row, StageResult, Verdict};
use crate::render::columns::Columns;
use crate::render::document::Block;
use crate::render::line_diff::MAX_DIFF_LINES;
use crate::render::value_diff::ValueDiff;
use crate::render::vocabulary::Vocabulary;
use crate::render::wording::{self, name, sentence};
use crate::render::{causes, differences, finding};
use crate::store::Agreement;
use crate::text::{count, printable_block, shorten};

const MAX_DIFFERENCES: usize = 50;
const MAX_CHECKS: usize = 200;
const MAX_VALUE_CHARS: usize = 1000;
const MAX_MESSAGE_LINES: usize = 40;
const MAX_TEXT_CHARS: usize = 5000;
/// A longer source is cut to the part around the marked line.
const MAX_SOURCE_LINES: usize = 500;

/// Label, whether it passed, actual and expected.
type CheckRow = (String, Option<bool>, Option<ValueDiff>, Option<ValueDiff>);
/// A line of the script, what to say under it, and the value there on each Python.
type MarkedLine = (u32, String, Vec<(String, ValueDiff)>);

/// A heading, and each line with its sign. Every second part of a line is a word that changed.
type OutputDiff = (String, Vec<(char, Vec<String>)>);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    Full,
    /// Without contract, checks and source.
    Brief,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StagePanel {
    /// Where it is, which Python recorded it, and its digest.
    about: String,
    /// The case's stages that were not published.
    withheld: Vec<String>,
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
pub struct SharedResult {
    verdict: Verdict,
    /// The verdict in the words for its kind of code.
    word: &'static str,
    accepted: bool,
    summary: String,
    /// The column of each Python, and the command that runs the stage on it.
    runs: Vec<(usize, Option<String>)>,
    /// The column of the Python that `lines` speak of.
    nearest: Option<usize>,
    lines: Vec<String>,
    /// The rest of an exception's message.
    excerpts: Vec<String>,
    /// Of what a script printed or wrote.
    diffs: Vec<OutputDiff>,
    /// Those that cannot be marked in the stage's source.
    origins: Vec<Origin>,
    /// For a change in the user's own code, what to do about it.
    next: Option<String>,
    /// What to call the two sides of the differences.
    sides: [String; 2],
    /// Subject, recorded, observed. How a test ends has no subject.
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
    pub fn of(row: &Row, columns: &Columns, depth: Depth, has_baseline: bool) -> Self {
        let first = &row.results[0];
        let words = Vocabulary::of(first);
        let version = first.recorded_python.as_deref().filter(|_| first.reference.is_none());
        let about = [
            finding::place(first),
            version
                .map(|version| format!("{} on Python {}", words.choose("recorded", "snapshot taken"), name(version))),
            (!first.sha256.is_empty()).then(|| format!("SHA-256 {}", name(&first.sha256))),
        ];
        let about = about.into_iter().flatten().collect::<Vec<_>>().join(", ");
        let contexts =
            || row.results.iter().filter_map(|result| result.context.as_deref()).filter(|_| depth == Depth::Full);
        let contract = contexts().find_map(|it| it.contract.as_deref()).map(|text| block(text, MAX_TEXT_CHARS));
        let source = contexts().find_map(|context| context.source.clone());
        let checks = contexts().next().map_or(&[][..], |context| &context.recorded_checks);
        let is_brief = contexts().next().is_none() && words.is_of_records();
        let (more_checks, checks) =
            (checks.len().saturating_sub(MAX_CHECKS), checks.iter().take(MAX_CHECKS).map(check).collect());
        let withheld = first.withheld.iter().take(MAX_CHECKS).map(|stage| name(stage)).collect();
        let outcome =
            |agreement: &Agreement| SharedResult::of(agreement, &row.results, columns, source.is_some(), has_baseline);
        let mut outcomes: Vec<_> = row.agreements().iter().map(outcome).collect();
        outcomes.sort_by_key(|outcome| (outcome.verdict == Verdict::Reproduced, outcome.accepted));
        let marked = outcomes.iter().flat_map(|outcome| &outcome.marks).map(|(line, ..)| *line as usize).next();
        let source = source.map(|source| SourceView::around(marked.unwrap_or(0), &source));
        Self { about, withheld, outcomes, contract, checks, more_checks, source, is_brief }
    }
}

impl SharedResult {
    pub fn of(
        agreement: &Agreement,
        results: &[StageResult],
        columns: &Columns,
        has_source: bool,
        has_baseline: bool,
    ) -> Self {
        let result = &agreement.result;
        let mut lines = finding::what_happened(result);
        let (mut excerpts, mut marks, mut origins) = (Vec::new(), Vec::new(), Vec::new());
        for change in &agreement.changes {
            lines.extend(change.unexplained.iter().map(|why| format!("line unknown: {}", sentence(why))));
            // A line of another file cannot be marked in the script.
            match change.line.filter(|_| has_source && change.file.as_ref().is_none_or(|file| *file == result.id)) {
                Some(line) => {
                    marks.push((line, change.expression.as_deref().map(sentence).unwrap_or_default(), values(change)))
                }
                None => origins.extend(Origin::of(change)),
            }
            lines.extend(finding::cause(change));
        }
        if let Some(crash) = &result.crash {
            let raised = sentence(&format!("{}: {}", crash.exception, crash.message));
            excerpts.extend(crash.details.as_deref().map(|details| block(details, MAX_TEXT_CHARS)));
            let line = crash.line.filter(|line| marks.iter().all(|(marked, ..)| marked != line));
            marks.extend(line.map(|line| (line, raised, Vec::new())));
        }
        excerpts.retain(|excerpt| !excerpt.is_empty());

        let (mut significant, cut_off) = differences::significant(result);
        let mut diffs = Vec::new();
        significant.retain(|difference| {
            let diff = output_diff(result, difference);
            let is_other = diff.is_none();
            diffs.extend(diff);
            is_other
        });
        lines.extend(cut_off.into_iter().chain(wording::baseline_entry(result)));
        let mut notes: Vec<_> = result.notes.iter().map(|note| sentence(note)).collect();
        if let more @ 1.. = significant.len().saturating_sub(MAX_DIFFERENCES) {
            notes.push(format!("the JSON report has {}", count(more as u64, "more difference")));
        }
        let run = |result: &StageResult| Some((columns.of(result)?, finding::rerun(result)));
        let words = Vocabulary::of(result);
        let needs_action = result.verdict == Verdict::Drifted && !result.accepted && !words.is_of_records();
        Self {
            verdict: result.verdict,
            word: words.verdict(result.verdict),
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
            diffs,
            origins,
            next: needs_action.then(|| causes::next_step(result, agreement.changes.first(), has_baseline)),
            sides: differences::side_names(result),
            differences: significant.into_iter().take(MAX_DIFFERENCES).flat_map(|one| rows(result, one)).collect(),
            marks,
            notes,
        }
    }
}

fn output_diff(result: &StageResult, difference: &Difference) -> Option<OutputDiff> {
    let Block::Details(heading, mut body) = differences::output_diff(result, difference, MAX_DIFF_LINES)? else {
        return None;
    };
    let Block::Diff(lines) = body.pop()? else { return None };
    let sign = |tag| match tag {
        ChangeTag::Equal => ' ',
        ChangeTag::Delete => '-',
        ChangeTag::Insert => '+',
    };
    Some((heading.plain(), lines.into_iter().map(|(tag, parts)| (sign(tag), parts)).collect()))
}

fn check(check: &CheckSummary) -> CheckRow {
    let (actual, expected) = (check.actual.as_deref(), check.expected.as_deref());
    (name(&check.check), check.passed, value_diff(actual, expected), value_diff(expected, actual))
}

/// A contradiction has two recorded values, and so two rows.
fn rows(result: &StageResult, difference: &Difference) -> Vec<(String, Option<ValueDiff>, Option<ValueDiff>)> {
    let (subject, observed) = (differences::subject(difference), difference.observed.as_deref());
    if let Some([before, now]) = differences::messages(result, difference) {
        let is_outcome = differences::is_test_outcome(result, difference);
        // Between `passed` and `failed` there is no small difference to point at.
        let is_unlike = is_outcome && before.split(':').next() != now.split(':').next();
        let text = |text, other| {
            Some(ValueDiff::of_lines(text, if is_unlike { text } else { other }, MAX_VALUE_CHARS, MAX_MESSAGE_LINES))
        };
        let subject = if is_outcome { String::new() } else { subject };
        return vec![(subject, text(&before, &now), text(&now, &before))];
    }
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
