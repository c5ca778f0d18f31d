//! One solution beside the recorded stages, with what it printed and the calls that it got wrong.

use std::io::{self, Write};

use super::super::console::Verbosity;
use super::super::contrast::Contrast;
use super::super::style::{BAD, BOLD, DIM, GOOD};
use super::super::wording::{name, sentence};
use super::terminal::{StyledText, write_notes, write_table};
use crate::case::{Case, Check};
use crate::features::score::{Call, GradedCheck, recorded_checks};
use crate::store::score::Score;
use crate::text::{count, printable, shorten};

const VALUE_WIDTH: usize = 100;
const CALL_WIDTH: usize = 300;
/// Of the calls of one check, and of the lines of one stream, unless `-v` is given.
const MOST_CALLS: usize = 3;
const MOST_LINES: usize = 60;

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
    let mut rows = vec![Vec::from_iter(titles.map(|title| StyledText(title, BOLD)))];
    let (mut mended, mut broken) = (0, 0);
    for (index, check) in judgement.checks.iter().enumerate() {
        let before: Vec<_> = stages.iter().map(|(_, checks)| recorded(checks, index, check)).collect();
        let change = match (before.first(), check.passed) {
            (Some(Some(false)), true) => {
                mended += 1;
                StyledText("mended".to_owned(), GOOD)
            }
            (Some(Some(true)), false) => {
                broken += 1;
                StyledText("broke".to_owned(), BAD)
            }
            _ => StyledText::plain(String::new()),
        };
        let outcomes = before.into_iter().chain([Some(check.passed)]).map(StyledText::outcome);
        rows.push([StyledText::plain(label(check))].into_iter().chain(outcomes).chain([change]).collect());
    }

    if verbosity != Verbosity::Quiet {
        writeln!(out, "{BOLD}{}{BOLD:#}  {}\n", name(&case.id), name(case.field("title").unwrap_or_default()))?;
        if !judgement.checks.is_empty() {
            write_table(out, &rows, usize::MAX)?;
        }
        let limit = |usual| if verbosity == Verbosity::Verbose { usize::MAX } else { usual };
        if let Some(transcript) = &judgement.transcript {
            write_stream(out, "stdout", &transcript.stdout, limit(MOST_LINES))?;
            write_stream(out, "stderr", &transcript.stderr, limit(MOST_LINES))?;
            if transcript.last_call.is_some() {
                writeln!(out, "the script ended in or after this call")?;
                write_calls(out, transcript.last_call.as_slice(), 1)?;
                writeln!(out)?;
            }
        }
        let failures: Vec<_> = judgement.checks.iter().filter(|check| !check.passed).collect();
        for check in &failures {
            writeln!(out, "check \"{}\": {}", label(check), explain(check))?;
            write_calls(out, &check.calls, limit(MOST_CALLS))?;
        }
        write!(out, "{}", if failures.is_empty() { "" } else { "\n" })?;
        write_notes(out, score, usize::MAX, verbosity)?;
    }
    let (word, style) = if judgement.passed { ("PASSED", GOOD.bold()) } else { ("FAILED", BAD) };
    let checks = || format!("all {}", count(judgement.checks.len() as u64, "check"));
    write!(out, "{style}{word}{style:#}  {}", if judgement.passed { checks() } else { sentence(judgement.cause()) })?;
    if let Some((stage, _)) = stages.first().filter(|_| !judgement.checks.is_empty()) {
        write!(out, "; against {} it mends {mended} and breaks {broken}", name(stage))?;
    }
    writeln!(out)
}

fn label(check: &GradedCheck) -> String {
    name(&check.check) + &check.variant.map(|number| format!(" (N = {number})")).unwrap_or_default()
}

fn explain(check: &GradedCheck) -> String {
    let part = |value, other| Contrast::of(value, other, VALUE_WIDTH).text();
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

fn write_calls(out: &mut dyn Write, calls: &[Call], limit: usize) -> io::Result<()> {
    let shown = |text: &str| printable(&shorten(text, CALL_WIDTH)).into_owned();
    let words = |text: &str| text.replace(char::is_whitespace, "").replace('"', "'");
    for Call { source, evaluated } in &calls[calls.len().saturating_sub(limit)..] {
        writeln!(out, "  call: {}", shown(&Vec::from_iter(source.lines().map(str::trim)).join(" ")))?;
        if words(source) != words(evaluated) {
            writeln!(out, "     as {}", shown(evaluated))?;
        }
    }
    Ok(())
}

/// The end of a stream says most, so that is what is kept.
fn write_stream(out: &mut dyn Write, title: &str, text: &str, limit: usize) -> io::Result<()> {
    let lines: Vec<_> = text.trim_end().lines().collect();
    if lines.is_empty() {
        return Ok(());
    }
    writeln!(out, "{BOLD}{title}{BOLD:#}")?;
    let skipped = lines.len().saturating_sub(limit);
    if skipped > 0 {
        writeln!(out, "{DIM}-v shows {}{DIM:#}", count(skipped as u64, "earlier line"))?;
    }
    lines[skipped..].iter().try_for_each(|line| writeln!(out, "{DIM}|{DIM:#} {}", printable(line)))?;
    writeln!(out)
}
