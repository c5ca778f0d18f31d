//! Turns the output of a spliced script back into what the solution's author would expect to read.

use super::judgement::{Call, GradedCheck, Transcript};
use super::probes::{CALL, MARK, RESULT, SEEN};
use super::sample_run::SampleRun;
use crate::sandbox::SCRIPT_NAME;

/// `traced` is a second run of the same solution, so that tracing cannot change the judgement.
pub fn of(judged: &SampleRun, traced: Option<&SampleRun>, checks: &mut [GradedCheck]) -> Transcript {
    let mut calls = traced.map(calls_by_check).unwrap_or_default();
    let last_call = calls.last().and_then(|calls| calls.last()).filter(|_| judged.checks().is_none()).cloned();
    // Without a mark for each check, the calls cannot be matched with the checks.
    if calls.len() == checks.len() + 1 {
        for (check, calls) in checks.iter_mut().zip(&mut calls).filter(|(check, _)| !check.passed) {
            check.calls.append(calls);
        }
    }
    let outcome = &judged.observed.outcome;
    Transcript {
        stdout: prints(&outcome.stdout.to_display()),
        stderr: traceback(&outcome.stderr.to_display(), judged),
        last_call,
    }
}

/// The calls before each check, and then those after the last.
fn calls_by_check(traced: &SampleRun) -> Vec<Vec<Call>> {
    let (mut groups, mut current) = (Vec::new(), Vec::new());
    for mark in traced.observed.outcome.stdout.to_display().split(MARK).skip(1).filter_map(|text| text.lines().next()) {
        if mark.starts_with(SEEN) {
            groups.push(std::mem::take(&mut current));
        } else if let Some((source, evaluated)) =
            mark.strip_prefix(CALL).and_then(|json| serde_json::from_str(json).ok())
        {
            current.push(Call { source, evaluated });
        }
    }
    groups.push(current);
    groups
}

fn prints(stdout: &str) -> String {
    let mut pieces = stdout.split(MARK);
    let first = pieces.next().unwrap_or_default();
    let rest = pieces.flat_map(|piece| {
        let (mark, text) = piece.split_once('\n').unwrap_or_default();
        text.split_inclusive('\n')
            .filter(move |line| mark != RESULT || !(line.starts_with('{') && line.contains("\"observations\"")))
    });
    [first].into_iter().chain(rest).collect()
}

/// Frames of the solution get its line numbers, those of the fixture lose theirs, and failmap's own are dropped.
fn traceback(stderr: &str, sample_run: &SampleRun) -> String {
    let frame_start = format!("  File \"{SCRIPT_NAME}\", line ");
    let (mut shown, mut is_hidden) = (String::new(), false);
    let mut lines = stderr.split_inclusive('\n').peekable();
    while let Some(line) = lines.next() {
        let Some(place) = line.strip_prefix(&frame_start) else {
            is_hidden &= line.starts_with("    ");
            shown.push_str(if is_hidden { "" } else { line });
            continue;
        };
        let (number, function) = place.split_at(place.find(|c: char| !c.is_ascii_digit()).unwrap_or(place.len()));
        let own = number.parse().ok().and_then(|number| sample_run.solution_line(number));
        is_hidden = lines.peek().is_some_and(|source| source.trim_start().starts_with("_failmap_fixture("));
        match own {
            _ if is_hidden => {}
            Some(number) => shown.push_str(&format!("  In the solution, line {number}{function}")),
            None => shown.push_str(&format!("  In the case's script{}", function.replace(", in _failmap_fixture", ""))),
        }
    }
    shown
}
