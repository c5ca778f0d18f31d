//! The recorded checks of all stages, side by side.

use std::collections::HashMap;
use std::fmt::{self, Write};

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use crate::case::{Recording, Stage};
use crate::model::CheckSummary;
use crate::render::contrast::Contrast;
use crate::render::style::{BAD, BOLD, DIM, GOOD};
use crate::render::wording::name;
use crate::text::{printable, shorten};

/// In characters. A longer value is cut to the part that is not as expected, unless all is wanted.
const VALUE_WIDTH: usize = 200;

/// A word in a style, and the text after it.
struct StyledWord(Style, &'static str, String);

impl StyledWord {
    fn plain(text: String) -> Self {
        Self(Style::new(), "", text)
    }

    fn width(&self) -> usize {
        self.1.len() + self.2.width()
    }
}

impl fmt::Display for StyledWord {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(style, word, text) = self;
        write!(out, "{style}{word}{style:#}{text}")
    }
}

/// A table if it fits in `width` columns, and otherwise a few lines for each check.
pub fn write(out: &mut String, stages: &[Stage], width: usize, is_full: bool) -> fmt::Result {
    let recorded = stages.iter().filter_map(|stage| Some((name(&stage.name), stage.recording.as_ref()?)));
    let (names, recordings): (Vec<_>, Vec<_>) = recorded.unzip();
    let value_width = if is_full { usize::MAX } else { VALUE_WIDTH };
    let rows = Vec::from_iter(aligned(&recordings).iter().map(|checks| cells(checks, value_width)));
    if rows.is_empty() {
        return Ok(());
    }
    writeln!(out, "{BOLD}Recorded checks{BOLD:#}")?;
    let headings = Vec::from_iter(["check".to_owned(), "expected".to_owned()].into_iter().chain(names));
    let mut widths = Vec::from_iter(headings.iter().map(|heading| heading.width()));
    for (column, cell) in rows.iter().flatten() {
        widths[*column] = cell.width().max(widths[*column]);
    }
    if widths.iter().map(|width| width + 2).sum::<usize>() <= width {
        let heading = Vec::from_iter(headings.into_iter().map(StyledWord::plain).enumerate());
        writeln!(out, "{DIM}{}{DIM:#}", line(&heading, &widths))?;
        rows.iter().try_for_each(|row| writeln!(out, "{}", line(row, &widths)))?;
    } else {
        let margin = headings.iter().map(|heading| heading.width()).max().unwrap_or(0);
        for (column, cell) in rows.iter().flatten() {
            match (column, &headings[*column]) {
                (0, _) => writeln!(out, "  {cell}")?,
                (1, heading) => writeln!(out, "    {DIM}{heading:margin$}{DIM:#}       {cell}")?,
                (_, heading) => writeln!(out, "    {DIM}{heading:margin$}{DIM:#}  {cell}")?,
            }
        }
    }
    writeln!(out)
}

fn line(cells: &[(usize, StyledWord)], widths: &[usize]) -> String {
    let (mut line, mut used) = (String::new(), 0);
    for (column, cell) in cells {
        let start = widths[..*column].iter().map(|width| width + 2).sum::<usize>() + 2;
        line += &format!("{}{cell}", " ".repeat(start - used));
        used = start + cell.width();
    }
    line
}

/// Each check with the index of every recording that has it. Labels may repeat: the second `a` of
/// one recording goes with the second `a` of the next.
fn aligned(recordings: &[&Recording]) -> Vec<Vec<(usize, CheckSummary)>> {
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

/// The label, the expected value and each stage's outcome, with their columns.
fn cells(checks: &[(usize, CheckSummary)], width: usize) -> Vec<(usize, StyledWord)> {
    let text = |value: &Option<String>, other: &Option<String>| match (value, other) {
        (Some(value), Some(other)) if value != other => Contrast::of(value, other, width).text(),
        (Some(value), _) => printable(&shorten(value, width)).into_owned(),
        (None, _) => "nothing".to_owned(),
    };
    let first = &checks[0].1;
    let failing = checks.iter().map(|(_, check)| check).find(|check| check.passed == Some(false)).unwrap_or(first);
    let label = printable(&shorten(&first.check, width)).into_owned();
    let outcomes = checks.iter().map(|(index, check)| {
        let mut value = text(&check.actual, &check.expected);
        if check.expected != first.expected {
            value += &format!(" (expected {})", text(&check.expected, &check.actual));
        }
        let cell = match check.passed {
            Some(true) => StyledWord(GOOD, "pass ", value),
            Some(false) => StyledWord(BAD, "fail ", value),
            None => StyledWord(DIM, "     ", value),
        };
        (index + 2, cell)
    });
    [(0, StyledWord::plain(label)), (1, StyledWord::plain(text(&first.expected, &failing.actual)))]
        .into_iter()
        .chain(outcomes)
        .collect()
}
