//! What the page shows of one stage when it is opened. Every string is printable.

use serde::Serialize;

use crate::judge::Difference;
use crate::report::contrast::Contrast;
use crate::report::wording::{self, name, sentence};
use crate::results::Agreement;
use crate::text::{printable, printable_block, shorten};

const MAX_DIFFERENCES: usize = 50;
/// In characters.
const VALUE_WIDTH: usize = 1000;
const CONTRACT_WIDTH: usize = 5000;
/// Of a longer source, the part around the marked line is shown.
const MAX_SOURCE_LINES: usize = 500;

#[derive(Serialize)]
pub struct Detail {
    place: String,
    /// Sentences about the finding.
    lines: Vec<String>,
    /// Subject, recorded, observed.
    differences: Vec<(String, Option<String>, Option<String>)>,
    more_differences: usize,
    notes: Vec<String>,
    rerun: Option<String>,
    contract: Option<String>,
    source: Option<SourceView>,
    /// Whether the contract and source were left out for size.
    brief: bool,
}

#[derive(Serialize)]
struct SourceView {
    first_line: usize,
    lines: Vec<String>,
    total_lines: usize,
    /// A line's number, and what to say under it.
    marks: Vec<(u32, String)>,
}

impl Detail {
    pub fn of(outcome: &Agreement, with_source: bool) -> Self {
        let result = &outcome.result;
        let context = result.context.as_deref();
        let mut place = format!("{}:{}", sentence(&result.file), result.line);
        if let Some(version) = &result.recorded_python {
            place += &format!(", recorded on {}", name(version));
        }
        let mut lines: Vec<String> = result.message.iter().map(|message| sentence(message)).collect();
        lines.extend(wording::varying(result));
        // Where the source is shown, the line and its values are shown in it.
        let shown = if with_source { 1 } else { usize::MAX };
        for change in &outcome.changes {
            lines.extend(wording::change(change).into_iter().take(if change.line.is_some() {
                shown
            } else {
                usize::MAX
            }));
        }
        let full = context.filter(|_| with_source);
        Self {
            place,
            lines,
            differences: result.differences.iter().take(MAX_DIFFERENCES).flat_map(rows).collect(),
            more_differences: result.differences.len().saturating_sub(MAX_DIFFERENCES),
            notes: result.notes.iter().map(|note| sentence(note)).collect(),
            rerun: context.map(|context| printable(&context.rerun).into_owned()),
            contract: full.and_then(|context| Some(block(context.contract.as_deref()?, CONTRACT_WIDTH))),
            source: full.and_then(|context| Some(SourceView::of(context.source.as_deref()?, outcome))),
            brief: !with_source,
        }
    }
}

/// A contradiction has two recorded values, and so two rows.
fn rows(difference: &Difference) -> Vec<(String, Option<String>, Option<String>)> {
    let subject = wording::subject(difference);
    let row = |subject: String, recorded: Option<&str>| {
        let observed = difference.observed.as_deref();
        let cut = |value: Option<&str>, other: Option<&str>| {
            Some(Contrast::of(value?, other.unwrap_or_default(), VALUE_WIDTH).text())
        };
        (subject, cut(recorded, observed), cut(observed, recorded))
    };
    match difference.recorded_copy.as_deref() {
        None => vec![row(subject, difference.recorded.as_deref())],
        copy => vec![
            row(format!("{subject} in stdout"), difference.recorded.as_deref()),
            row(format!("{subject} in observations"), copy),
        ],
    }
}

fn block(text: &str, width: usize) -> String {
    printable_block(&shorten(text, width)).into_owned()
}

impl SourceView {
    fn of(text: &str, outcome: &Agreement) -> Self {
        let mut marks = Vec::new();
        for change in &outcome.changes {
            let Some(line) = change.line else { continue };
            let sides = [(change.good.as_ref(), &change.good_value), (Some(&change.bad), &change.bad_value)];
            let values = sides
                .iter()
                .filter_map(|(python, value)| Some(format!("{}: {}", name((*python)?), sentence(value.as_ref()?))));
            let said: Vec<String> = change.expression.as_deref().map(sentence).into_iter().chain(values).collect();
            marks.push((line, said.join("\n")));
        }
        if let Some(crash) = &outcome.result.crash
            && let Some(line) = crash.line.filter(|line| marks.iter().all(|(marked, _)| marked != line))
        {
            marks.push((line, sentence(&format!("{}: {}", crash.exception, crash.message))));
        }
        let all = wording::source_lines(text);
        let centre = marks.first().map_or(0, |(line, _)| *line as usize);
        let skipped = centre.saturating_sub(MAX_SOURCE_LINES / 2).min(all.len().saturating_sub(MAX_SOURCE_LINES));
        let lines = all.iter().skip(skipped).take(MAX_SOURCE_LINES).map(|line| block(line, VALUE_WIDTH)).collect();
        Self { first_line: skipped + 1, lines, total_lines: all.len(), marks }
    }
}
