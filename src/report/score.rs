//! The report of `score` for people: a table of pass@k, or one solution beside the recorded stages.

use std::io::{self, Write};

use anstyle::Style;

use super::console::Verbosity;
use super::style::{BAD, BOLD, DIM, GOOD, WARN};
use super::wording::{excerpt, name, sentence};
use crate::case::{Case, Check};
use crate::jobs::score::{ByK, GradedCheck, Score, recorded_checks};
use crate::text::{count, number, printable};

/// Longer lists of samples and of tasks are shown only on request.
const MOST_LISTED: usize = 40;
const VALUE_WIDTH: usize = 100;

pub fn write_samples(out: &mut dyn Write, score: &Score, verbosity: Verbosity) -> io::Result<()> {
    let lists = |length: usize| verbosity == Verbosity::Verbose || length <= MOST_LISTED;
    if verbosity != Verbosity::Quiet {
        if lists(score.samples.len()) && !score.samples.is_empty() {
            let rows = score.samples.iter().map(|sample| {
                let style = if sample.judgement.passed { GOOD } else { Style::new() };
                let result = Cell(sentence(&sample.judgement.result), style);
                vec![Cell(format!("line {}", sample.line), DIM), Cell::plain(name(&sample.task_id)), result]
            });
            write_table(out, &Vec::from_iter(rows), usize::MAX)?;
        }
        write_figures(out, score, lists(score.tasks.len()))?;
        for (k, why) in score.omitted_k.iter().filter(|_| !score.tasks.is_empty()) {
            writeln!(out, "{DIM}pass@{k} is left out: {why}{DIM:#}")?;
        }
        write_notes(out, score, if verbosity == Verbosity::Verbose { usize::MAX } else { MOST_LISTED })?;
    }
    let totals = &score.summary;
    let (word, style) = if score.complete { ("SCORED", GOOD.bold()) } else { ("INCOMPLETE", BAD) };
    write!(out, "{style}{word}{style:#}  {} of {} passed", number(totals.passed), count(totals.samples, "sample"))?;
    write!(out, ", in {} of {}", count(totals.tasks, "task"), count(totals.groups, "group"))?;
    match score.samples.len() as u64 - totals.samples {
        0 => {}
        unscored => write!(out, ", {} not scored", number(unscored))?,
    }
    score.pass_at_k.iter().try_for_each(|(k, &chance)| write!(out, "; pass@{k} {}", percent(chance)))?;
    writeln!(out)
}

fn write_figures(out: &mut dyn Write, score: &Score, lists_tasks: bool) -> io::Result<()> {
    let mut ks: Vec<u32> = score.tasks.iter().flat_map(|task| task.pass_at_k.keys().copied()).collect();
    ks.sort_unstable();
    ks.dedup();
    let heading = |first: &str, counted: &str| {
        let titles = [first, counted, "samples", "passed"].map(str::to_owned).into_iter();
        Vec::from_iter(titles.chain(ks.iter().map(|k| format!("pass@{k}"))).map(|title| Cell(title, BOLD)))
    };
    let row = |label: String, counts: [u64; 3], chances: &ByK| {
        let figures = ks.iter().map(|k| chances.get(k).map_or_else(|| "-".to_owned(), |&chance| percent(chance)));
        Vec::from_iter([label].into_iter().chain(counts.map(number)).chain(figures).map(Cell::plain))
    };
    if score.tasks.is_empty() {
        return Ok(());
    }
    if lists_tasks {
        let tasks = score.tasks.iter().map(|task| {
            let variants = task.info.variants.len() as u64 + 1;
            row(name(&task.info.task_id), [variants, task.samples, task.passed], &task.pass_at_k)
        });
        write_table(out, &Vec::from_iter([heading("task", "variants")].into_iter().chain(tasks)), 1)?;
    }
    if score.categories.len() > 1 {
        let categories = score.categories.iter().map(|(category, average)| {
            let label = if category.is_empty() { "(none)".to_owned() } else { name(category) };
            let counts = &average.counts;
            row(label, [counts.groups, counts.samples, counts.passed], &average.pass_at_k_by_group)
        });
        write_table(out, &Vec::from_iter([heading("category", "groups")].into_iter().chain(categories)), 1)?;
    }
    let totals = &score.summary;
    let by_task = row("tasks".to_owned(), [totals.tasks, totals.samples, totals.passed], &score.pass_at_k);
    let by_group = row("groups".to_owned(), [totals.groups, totals.samples, totals.passed], &score.pass_at_k_by_group);
    write_table(out, &[heading("mean over", "count"), by_task, by_group], 1)
}

fn write_notes(out: &mut dyn Write, score: &Score, limit: usize) -> io::Result<()> {
    let mut notes = score.tasks.iter().flat_map(|task| task.info.notes.iter().map(|note| (&task.info.task_id, note)));
    for (task_id, note) in notes.by_ref().take(limit) {
        writeln!(out, "{WARN}note:{WARN:#} {}: {}", name(task_id), sentence(note))?;
    }
    if let more @ 1.. = notes.count() {
        writeln!(out, "{WARN}note:{WARN:#} -v shows {}", count(more as u64, "more note"))?;
    }
    let mut pythons: Vec<_> = score.tasks.iter().map(|task| task.info.interpreter.as_str()).collect();
    pythons.sort_unstable();
    pythons.dedup();
    if pythons.is_empty() {
        return Ok(());
    }
    let sandbox = if score.sandbox.is_empty() { "no sandbox".to_owned() } else { score.sandbox.join(", ") };
    writeln!(out, "{DIM}judged by the public checks, on Python {}, with {sandbox}{DIM:#}\n", name(&pythons.join(", ")))
}

/// `score` holds one sample, with its checks.
pub fn write_solution(out: &mut dyn Write, score: &Score, case: &Case, verbosity: Verbosity) -> io::Result<()> {
    let Some(judgement) = score.samples.first().map(|sample| &sample.judgement) else { return Ok(()) };
    let stages = case.stages.iter().filter_map(|stage| Some((&stage.name, recorded_checks(stage.recording.as_ref()?))));
    let stages: Vec<_> = stages.collect();
    let recorded = |checks: &[Check], index: usize, graded: &GradedCheck| {
        checks.get(index).filter(|check| graded.variant.is_none() && check.label() == graded.check)?.passed()
    };
    let titles = stages.iter().map(|(stage, _)| name(stage));
    let titles = ["check".to_owned()].into_iter().chain(titles).chain(["solution".to_owned()]);
    let mut rows = vec![Vec::from_iter(titles.map(|title| Cell(title, BOLD)))];
    let (mut mended, mut broken) = (0, 0);
    for (index, check) in judgement.checks.iter().enumerate() {
        let before: Vec<_> = stages.iter().map(|(_, checks)| recorded(checks, index, check)).collect();
        let change = match (before.first(), check.passed) {
            (Some(Some(false)), true) => {
                mended += 1;
                Cell("mended".to_owned(), GOOD)
            }
            (Some(Some(true)), false) => {
                broken += 1;
                Cell("broke".to_owned(), BAD)
            }
            _ => Cell::plain(String::new()),
        };
        let outcomes = before.into_iter().chain([Some(check.passed)]).map(Cell::outcome);
        rows.push([Cell::plain(label(check))].into_iter().chain(outcomes).chain([change]).collect());
    }

    if verbosity != Verbosity::Quiet {
        writeln!(out, "{BOLD}{}{BOLD:#}  {}\n", name(&case.id), name(case.field("title").unwrap_or_default()))?;
        if !judgement.checks.is_empty() {
            write_table(out, &rows, usize::MAX)?;
        }
        let failures: Vec<_> = judgement.checks.iter().filter(|check| !check.passed).collect();
        for check in &failures {
            writeln!(out, "check \"{}\": {}", label(check), explain(check))?;
        }
        write!(out, "{}", if failures.is_empty() { "" } else { "\n" })?;
        write_notes(out, score, usize::MAX)?;
    }
    let (word, style) = if judgement.passed { ("PASSED", GOOD.bold()) } else { ("FAILED", BAD) };
    let checks = || format!("all {}", count(judgement.checks.len() as u64, "check"));
    let cause = judgement.result.strip_prefix("failed: ").unwrap_or(&judgement.result);
    write!(out, "{style}{word}{style:#}  {}", if judgement.passed { checks() } else { sentence(cause) })?;
    if let Some((stage, _)) = stages.first().filter(|_| !judgement.checks.is_empty()) {
        write!(out, "; against {} it mends {mended} and breaks {broken}", name(stage))?;
    }
    writeln!(out)
}

fn label(check: &GradedCheck) -> String {
    name(&check.check) + &check.variant.map(|number| format!(" (N = {number})")).unwrap_or_default()
}

fn explain(check: &GradedCheck) -> String {
    let part = |value, other| printable(&excerpt(value, other, VALUE_WIDTH)).into_owned();
    match (check.expected.as_deref().unwrap_or("nothing"), check.actual.as_deref()) {
        (_, None) => "it did not run".to_owned(),
        (expected, Some(actual)) if expected == actual => {
            format!(
                "the script finds the values unequal, though both print as {} (a tuple for a list?)",
                part(actual, actual)
            )
        }
        (expected, Some(actual)) => format!("expected {}, got {}", part(expected, actual), part(actual, expected)),
    }
}

fn percent(chance: f64) -> String {
    format!("{:.1}%", chance * 100.0)
}

/// Printable text and its style.
struct Cell(String, Style);

impl Cell {
    fn plain(text: String) -> Self {
        Self(text, Style::new())
    }

    fn outcome(passed: Option<bool>) -> Self {
        match passed {
            Some(true) => Self("pass".to_owned(), DIM),
            Some(false) => Self::plain("fail".to_owned()),
            None => Self("-".to_owned(), DIM),
        }
    }
}

/// Columns from `first_figure` on are aligned to the right. A blank line follows.
fn write_table(out: &mut dyn Write, rows: &[Vec<Cell>], first_figure: usize) -> io::Result<()> {
    let width = |column| rows.iter().filter_map(|row| row.get(column)).map(|cell: &Cell| cell.0.chars().count()).max();
    let widths: Vec<usize> = (0..).map_while(width).collect();
    for row in rows {
        let filled = row.iter().rposition(|cell| !cell.0.is_empty()).map_or(0, |last| last + 1);
        for (column, (Cell(text, style), &width)) in row[..filled].iter().zip(&widths).enumerate() {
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
