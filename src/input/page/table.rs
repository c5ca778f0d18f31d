//! Reads a page's table of checks, with its tabs and backticks or without them.

use super::lines::{Flaw, is_fence, is_no_break_space};
use super::literal;
use crate::case::Value;

/// A row without tabs is tried at every gap; this bounds the work, in multiples of its length.
const MAX_PASSES: usize = 64;

/// Splits a section into the script and the table, which starts with its header.
pub fn split_off(body: &str) -> Option<(&str, &str)> {
    let mut start = body.len();
    for line in body.split_inclusive('\n').rev() {
        start -= line.len();
        let mut words = line.rsplit(is_gap).filter(|word| !word.is_empty());
        if ["Outcome", "Expected", "Actual"]
            .iter()
            .all(|name| words.next().is_some_and(|word| name.eq_ignore_ascii_case(word)))
        {
            return Some(body.split_at(start));
        }
    }
    None
}

/// What stands between cells: a tab, the spaces it became, or the bar of a Markdown table.
fn is_gap(character: char) -> bool {
    matches!(character, ' ' | '\t' | '\n' | '|') || is_no_break_space(character)
}

/// A label's no-break spaces are taken as real only if the script has some.
pub fn read(table: &str, header_line: u64, keep_no_break_spaces: bool) -> Result<Vec<Value>, Flaw> {
    let indent = &table[..table.len() - table.trim_start_matches([' ', '\t']).len()];
    let is_rule = |row: &str| row.chars().all(|character| is_gap(character) || matches!(character, '-' | ':'));
    let rows = (header_line..).zip(table.lines()).skip(1).filter(|(_, row)| !is_rule(row) && !is_fence(row));
    rows.map(|(line, row)| {
        let row = row.strip_prefix(indent).unwrap_or(row);
        read_row(row, keep_no_break_spaces).map_err(|cause| (line, format!("cannot read this row of checks: {cause}")))
    })
    .collect()
}

fn read_row(row: &str, keep_no_break_spaces: bool) -> Result<Value, String> {
    let row = row.trim_end_matches(is_gap);
    let (cells, outcome) = row.split_at(row.trim_end_matches(|character| !is_gap(character)).len());
    let passed = match outcome.to_ascii_lowercase().as_str() {
        "passed" => true,
        "failed" => false,
        _ => return Err("it does not end in `Passed` or `Failed`".to_owned()),
    };
    let mut tabbed = cells.rsplitn(4, '\t');
    let (label, actual, expected) = match [tabbed.next(), tabbed.next(), tabbed.next(), tabbed.next()] {
        [Some(padding), Some(expected), Some(actual), Some(label)]
            if padding.trim().is_empty() && !actual.is_empty() && !expected.is_empty() =>
        {
            (label, read_cell(actual, "actual")?, read_cell(expected, "expected")?)
        }
        _ => split_at_gaps(cells.trim_end_matches(is_gap))?,
    };
    let label = if keep_no_break_spaces { label.to_owned() } else { label.replace(is_no_break_space, " ") };
    let label = Value::text(label);
    Ok(Value::object([("check", label), ("actual", actual), ("expected", expected), ("passed", Value::Bool(passed))]))
}

fn read_cell(cell: &str, column: &str) -> Result<Value, String> {
    let cell = cell.trim();
    match cell_start(cell) {
        Ok((value, size)) if size == cell.len() => Ok(value),
        Ok(_) => Err(format!("the {column} value is followed by other text")),
        Err(error) => Err(format!("the {column} value is not a Python literal: {}", error.cause)),
    }
}

/// The literal at the start of `text`, in backticks or bare, and its size.
fn cell_start(text: &str) -> Result<(Value, usize), literal::LiteralError> {
    let inner = text.trim_start_matches('`');
    let ticks = &text[..text.len() - inner.len()];
    let (value, size) = literal::parse_start(inner).map_err(|error| error.after(ticks.len()))?;
    if ticks.is_empty() {
        return Ok((value, size));
    }
    match inner[size..].trim_start().strip_prefix(ticks) {
        Some(rest) => Ok((value, text.len() - rest.len())),
        None => Err(literal::LiteralError { offset: ticks.len() + size, cause: "expected a closing backtick" }),
    }
}

/// Finds the one way in which `cells` ends in two literals.
fn split_at_gaps(cells: &str) -> Result<(&str, Value, Value), String> {
    let unclear = || "it has no tabs, and its cells cannot be told apart; download the case's JSON".to_owned();
    let mut bytes_left = cells.len() * MAX_PASSES;
    let mut attempt = |text: &str| {
        let parsed = cell_start(text);
        let cost = parsed.as_ref().map_or_else(|error| error.offset, |(_, size)| *size);
        bytes_left = bytes_left.checked_sub(cost).ok_or_else(unclear)?;
        Ok::<_, String>(parsed.ok())
    };
    let mut found = None;
    for (at, gap) in cells.match_indices(is_gap) {
        let start = &cells[at + gap.len()..];
        if start.starts_with(is_gap) {
            continue;
        }
        let Some((actual, size)) = attempt(start)? else { continue };
        if !start[size..].starts_with(is_gap) {
            continue;
        }
        let last = start[size..].trim_start_matches(is_gap);
        if let Some((expected, _)) = attempt(last)?.filter(|(_, size)| *size == last.len()) {
            let label = cells[..at].trim_matches(is_gap);
            if found.replace((label, actual, expected)).is_some() {
                return Err(unclear());
            }
        }
    }
    found.ok_or_else(|| "expected a label, two Python literals and the outcome".to_owned())
}
