//! The recorded checks of all stages, side by side.

use std::collections::HashMap;

use crate::case::{Recording, Stage};
use crate::model::CheckSummary;
use crate::render::document::{Block, Style, Table, Text, details};
use crate::render::value_diff::ValueDiff;
use crate::render::wording::name;
use crate::text::shorten;

/// Without `--full`, a value with more characters is cut to the part that is not as expected.
const MAX_VALUE_CHARS: usize = 200;
/// Stands in for `pass ` or `fail `, so that values line up.
const NO_OUTCOME: &str = "     ";

/// A table if it fits in `width` columns, and otherwise a few lines for each check.
pub fn block(stages: &[Stage], width: usize, is_full: bool) -> Option<Block> {
    let recorded = stages.iter().filter_map(|stage| Some((name(&stage.name), stage.recording.as_ref()?)));
    let (names, recordings): (Vec<_>, Vec<_>) = recorded.unzip();
    let max_chars = if is_full { usize::MAX } else { MAX_VALUE_CHARS };
    let rows = paired_by_label(&recordings).into_iter().map(|checks| cells(&checks, max_chars));
    let table = Table::new(rows).with_header(["check".to_owned(), "expected".to_owned()].into_iter().chain(names));
    let stacked = |row: &Vec<Text>| {
        let values = [Text::from(NO_OUTCOME) + row[1].clone()].into_iter().chain(row[2..].iter().cloned());
        let rows = table.header[1..].iter().zip(values).filter(|(_, value)| !value.is_empty());
        details(row[0].clone(), [Block::Table(Table::new(rows.map(|(title, value)| [Style::Dim.text(title), value])))])
    };
    let fits = table.widths().iter().map(|width| width + table.gap).sum::<usize>() <= width;
    let body = if fits { Block::Table(table) } else { Block::List(table.rows.iter().map(stacked).collect()) };
    (!body.is_empty()).then(|| details(Style::Strong.text("Recorded checks"), [body]))
}

/// A row for each check, with what each recording has for it. Labels may repeat: the second `a` of
/// one recording goes with the second `a` of the next.
fn paired_by_label(recordings: &[&Recording]) -> Vec<Vec<(usize, CheckSummary)>> {
    let (mut rows, mut places) = (Vec::<Vec<_>>::new(), HashMap::new());
    for (index, recording) in recordings.iter().enumerate() {
        let mut uses = HashMap::new();
        for check in recording.checks().iter().map(CheckSummary::of) {
            let nth = *uses.entry(check.check.clone()).and_modify(|uses| *uses += 1).or_insert(1);
            let place = *places.entry((check.check.clone(), nth)).or_insert(rows.len());
            rows.resize_with(rows.len().max(place + 1), Vec::new);
            rows[place].push((index, check));
        }
    }
    rows
}

/// The label, the expected value and each stage's outcome. `checks` come with the indices of their stages.
fn cells(checks: &[(usize, CheckSummary)], max_chars: usize) -> Vec<Text> {
    let text = |value: &Option<String>, other: &Option<String>| match (value, other) {
        (Some(value), Some(other)) if value != other => ValueDiff::of(value, other, max_chars).text(),
        (Some(value), _) => shorten(value, max_chars).into_owned(),
        (None, _) => "nothing".to_owned(),
    };
    let first = &checks[0].1;
    let failing = checks.iter().map(|(_, check)| check).find(|check| check.passed == Some(false)).unwrap_or(first);
    let mut cells = vec![shorten(&first.check, max_chars).into(), text(&first.expected, &failing.actual).into()];
    for (stage, check) in checks {
        let mut cell = match check.passed {
            Some(true) => Style::Good.text("pass "),
            Some(false) => Style::Bad.text("fail "),
            None => NO_OUTCOME.into(),
        };
        cell += text(&check.actual, &check.expected);
        if check.expected != first.expected {
            cell += format!(" (expected {})", text(&check.expected, &check.actual));
        }
        cells.resize_with(2 + stage, Text::default);
        cells.push(cell);
    }
    cells
}
