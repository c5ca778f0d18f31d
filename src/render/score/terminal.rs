//! A score for the terminal: the samples, the tables and the summary line.

use std::io::{self, Write};

use anstyle::Style;

use super::super::console::Verbosity;
use super::super::style::{BAD, BOLD, DIM, GOOD, WARN};
use super::super::wording::{name, sentence};
use super::content;
use crate::store::score::Score;
use crate::text::count;

/// Longer lists of samples and of tasks are shown only on request.
const MOST_LISTED: usize = 40;
const MOST_NAMED: usize = 5;

pub fn write_samples(out: &mut dyn Write, score: &Score, verbosity: Verbosity) -> io::Result<()> {
    let limit = |usual| if verbosity == Verbosity::Verbose { usize::MAX } else { usual };
    if verbosity != Verbosity::Quiet {
        if (1..=limit(MOST_LISTED)).contains(&score.samples.len()) {
            let rows = score.samples.iter().map(|sample| {
                let style = if sample.judgement.passed { GOOD } else { Style::new() };
                let result = StyledText(sentence(&sample.judgement.result), style);
                vec![StyledText(format!("line {}", sample.line), DIM), StyledText::plain(name(&sample.task_id)), result]
            });
            write_table(out, &Vec::from_iter(rows), usize::MAX)?;
        }
        for table in content::tables(score, score.tasks.len() <= limit(MOST_LISTED)) {
            let styled = |(index, row): (usize, Vec<String>)| {
                Vec::from_iter(
                    row.into_iter().map(|text| StyledText(text, if index == 0 { BOLD } else { Style::new() })),
                )
            };
            write_table(out, &Vec::from_iter(table.rows.into_iter().enumerate().map(styled)), 1)?;
        }
        content::caveats(score, limit(MOST_NAMED)).iter().try_for_each(|line| writeln!(out, "{DIM}{line}{DIM:#}"))?;
        write_notes(out, score, limit(MOST_LISTED), verbosity)?;
    }
    let style = if score.complete { GOOD.bold() } else { BAD };
    writeln!(out, "{style}{}{style:#}  {}", content::state(score), content::summary(score))
}

pub fn write_notes(out: &mut dyn Write, score: &Score, limit: usize, verbosity: Verbosity) -> io::Result<()> {
    let mut notes = content::task_notes(score);
    notes.by_ref().take(limit).try_for_each(|note| writeln!(out, "{WARN}note:{WARN:#} {note}"))?;
    if let more @ 1.. = notes.count() {
        writeln!(out, "{WARN}note:{WARN:#} -v shows {}", count(more as u64, "more note"))?;
    }
    if verbosity == Verbosity::Verbose {
        content::citation(score, usize::MAX).iter().try_for_each(|line| writeln!(out, "{DIM}{line}{DIM:#}"))?;
    }
    content::circumstances(score).map_or(Ok(()), |line| writeln!(out, "{DIM}{line}{DIM:#}\n"))
}

/// Printable text and its style.
pub struct StyledText(pub String, pub Style);

impl StyledText {
    pub fn plain(text: String) -> Self {
        Self(text, Style::new())
    }

    pub fn outcome(passed: Option<bool>) -> Self {
        match passed {
            Some(true) => Self("pass".to_owned(), DIM),
            Some(false) => Self::plain("fail".to_owned()),
            None => Self("-".to_owned(), DIM),
        }
    }
}

/// Columns from `first_figure` on are aligned to the right. A blank line follows.
pub fn write_table(out: &mut dyn Write, rows: &[Vec<StyledText>], first_figure: usize) -> io::Result<()> {
    let width =
        |column| rows.iter().filter_map(|row| row.get(column)).map(|cell: &StyledText| cell.0.chars().count()).max();
    let widths: Vec<usize> = (0..).map_while(width).collect();
    for row in rows {
        let filled = row.iter().rposition(|cell| !cell.0.is_empty()).map_or(0, |last| last + 1);
        for (column, (StyledText(text, style), &width)) in row[..filled].iter().zip(&widths).enumerate() {
            let gap = if column == 0 { "" } else { "  " };
            match column {
                _ if column >= first_figure => write!(out, "{gap}{style}{text:>width$}{style:#}")?,
                _ if column + 1 == filled => write!(out, "{gap}{style}{text}{style:#}")?,
                _ => write!(out, "{gap}{style}{text:width$}{style:#}")?,
            }
        }
        writeln!(out)?;
    }
    writeln!(out)
}
