//! Turns the output of a run back into what the solution's author would expect to read.

use super::judgement::Transcript;
use super::sample_run::SampleRun;
use crate::sandbox::SCRIPT_NAME;

pub fn of(run: &SampleRun) -> Transcript {
    let sample = &run.sample.outcome;
    let mut stderr = traceback(&sample.stderr.to_display(), |line| run.solution_line(line));
    if let Some(fixture) = &run.fixture {
        stderr += &traceback(&fixture.outcome.stderr.to_display(), |_| None);
    }
    Transcript { stdout: sample.stdout.to_display().into_owned(), stderr }
}

/// Frames of the solution get its line numbers, those of the case lose theirs, and failmap's own are dropped.
fn traceback(stderr: &str, solution_line: impl Fn(usize) -> Option<usize>) -> String {
    let frame_start = format!("  File \"{SCRIPT_NAME}\", line ");
    let (mut shown, mut is_hidden) = (String::new(), false);
    let mut lines = stderr.split_inclusive('\n').peekable();
    while let Some(line) = lines.next() {
        let Some(place) = line.strip_prefix(&frame_start) else {
            is_hidden = line.starts_with("  File \"<failmap>\"") || is_hidden && line.starts_with("    ");
            shown.push_str(if is_hidden { "" } else { line });
            continue;
        };
        let (number, function) = place.split_at(place.find(|c: char| !c.is_ascii_digit()).unwrap_or(place.len()));
        is_hidden = lines.peek().is_some_and(|source| source.contains("_failmap_"));
        match number.parse().ok().and_then(&solution_line) {
            _ if is_hidden => {}
            Some(number) => shown.push_str(&format!("  In the solution, line {number}{function}")),
            None => shown.push_str(&format!("  In the case's script{function}")),
        }
    }
    shown
}
