//! The words that every format shares. Everything that is returned has been through `printable`.

use super::document::{Style, Text};
use crate::input::Problem;
use crate::model::{Reason, StageResult, Subject, VERDICTS, Verdict};
use crate::store::{Report, Status};
use crate::syntax;
use crate::text::{count, number, printable, shorten};

/// How many characters are kept of a name from a record, and of a sentence.
const MAX_NAME_CHARS: usize = 100;
const MAX_SENTENCE_CHARS: usize = 600;

/// An id, a title or a label, cut to a readable length.
pub fn name(text: &str) -> String {
    printable(&shorten(text, MAX_NAME_CHARS)).into_owned()
}

/// A message, a path or a line of code, cut to a readable length.
pub fn sentence(text: &str) -> String {
    printable(&shorten(text, MAX_SENTENCE_CHARS)).into_owned()
}

/// `FX-1 broken`.
pub fn stage_name(result: &StageResult) -> String {
    format!("{} {}", name(&result.id), name(&result.stage))
}

/// `drifted (crash)`.
pub fn verdict(result: &StageResult) -> String {
    result.reason.map_or_else(|| result.verdict.to_string(), |reason| format!("{} ({reason})", result.verdict))
}

pub fn verdict_style(result: &StageResult) -> Style {
    match result.verdict {
        Verdict::Reproduced => Style::Good,
        Verdict::Drifted | Verdict::Corrupt | Verdict::Unrecorded if !result.accepted => Style::Bad,
        Verdict::Drifted | Verdict::Corrupt | Verdict::Unrecorded | Verdict::Flaky | Verdict::Aborted => Style::Warning,
    }
}

/// What a stage did if it reproduced, and otherwise the reason in plain words.
pub fn outcome(result: &StageResult) -> String {
    if result.verdict == Verdict::Reproduced {
        return as_recorded(result);
    }
    result.reason.map(reason).unwrap_or_default().to_owned()
}

fn reason(reason: Reason) -> &'static str {
    match reason {
        Reason::Observations => "checks differ",
        Reason::ExitCode => "exit code differs",
        Reason::Crash => "crash",
        Reason::RawOutput => "output differs",
        Reason::Files => "files differ",
        Reason::HashOrder => "depends on the hash seed",
        Reason::MemoryLayout => "depends on memory addresses",
        Reason::Unstable => "unstable",
        Reason::Timeout => "timeout",
        Reason::Memory => "memory limit",
        Reason::OutputLimit => "output limit",
        Reason::Disk => "disk limit",
        Reason::Threads => "thread limit",
        Reason::Descriptors => "descriptor limit",
        Reason::Sandbox => "refused by the sandbox",
        Reason::NotRun => "never ran",
        Reason::Digest => "wrong digest",
        Reason::Contradiction => "contradiction",
    }
}

/// Says what a stage that reproduced did, so that nobody takes a recorded failure for a finding.
pub fn as_recorded(result: &StageResult) -> String {
    let checks = count(result.checks_run as u64, "check");
    match (result.checks_failed, result.exit_code.unwrap_or(0)) {
        (0, code) if code != 0 || result.checks_run == 0 => format!("exits {code}, as recorded"),
        (0, _) => format!("passes {checks}, as recorded"),
        (failed, _) => format!("fails {failed} of {checks}, as recorded"),
    }
}

/// `in the baseline: a known change (until 2027-03-31)`, if the entry says anything.
pub fn baseline_entry(result: &StageResult) -> Option<String> {
    result.baseline_note.as_deref().map(|note| format!("in the baseline: {}", sentence(note)))
}

/// Says that the baseline accepts a finding, with the entry's note if it has one.
pub fn acceptance(result: &StageResult) -> String {
    baseline_entry(result).unwrap_or_else(|| "in the baseline".to_owned())
}

/// The lines of a script, as Python numbers them.
pub fn source_lines(source: &str) -> Vec<&str> {
    syntax::lines(source).collect()
}

pub fn problem(problem: &Problem) -> String {
    printable(&shorten(&problem.to_string(), 2 * MAX_SENTENCE_CHARS)).into_owned()
}

/// A stale entry of the baseline.
pub fn stale(entry: &Subject) -> String {
    format!("{} {} now reproduces on {}", name(&entry.id), name(&entry.stage), name(&entry.python))
}

pub fn status(status: Status) -> Text {
    match status {
        Status::Passed => Style::Success.text("OK"),
        Status::Findings => Style::Bad.text("FAILED"),
        Status::BadInput | Status::Unsaved => Style::Bad.text("ERROR"),
        Status::Incomplete => Style::Bad.text("INCOMPLETE"),
    }
}

/// `3 cases: 6 stages reproduced (6 fail as recorded), 3 withheld`.
pub fn totals(report: &Report) -> String {
    let summary = &report.head.summary;
    let several = report.head.compares_pythons();
    let mut line = count(summary.records, "case");
    if several {
        line += &format!(" on {}", count(report.head.interpreters.len() as u64, "Python"));
    }
    if let Some(shard) = report.head.shard {
        line += &format!(" in shard {}/{}", shard.index, shard.count);
    }
    line += &format!(": {} reproduced", count(summary.reproduced, if several { "run" } else { "stage" }));
    match summary.failed_as_recorded {
        0 => {}
        1 => line += " (1 fails as recorded)",
        n => line += &format!(" ({} fail as recorded)", number(n)),
    }
    for &verdict in VERDICTS[1..].iter().filter(|&&verdict| summary.of(verdict) > 0) {
        line += &format!(", {} {verdict}", number(summary.of(verdict)));
    }
    if summary.accepted > 0 {
        let new = Some(summary.findings() - summary.accepted).filter(|new| *new > 0);
        let new = new.map(|new| format!(", {} not", number(new))).unwrap_or_default();
        line += &format!(" ({} accepted by the baseline{new})", count(summary.accepted, "finding"));
    }
    if summary.withheld > 0 {
        line += &format!(", {} withheld", number(summary.withheld));
    }
    if report.problems.count() > 0 {
        line += &format!(", {}", count(report.problems.count(), "input error"));
    }
    if report.is_unsaved {
        line += "; an output could not be written";
    }
    line
}

/// What a newcomer needs in order to read the [`totals`], in sentences.
pub fn legend(report: &Report) -> Vec<&'static str> {
    let sentences = [
        (report.results.count() > 0, "A stage is one script of a case."),
        (report.head.compares_pythons(), "A run is one stage on one Python."),
        (
            report.head.summary.failed_as_recorded > 0 && report.head.summary.tests.is_none(),
            "A stage that shows a bug is meant to fail: if it fails as recorded, it has reproduced.",
        ),
    ];
    sentences.into_iter().filter_map(|(applies, sentence)| applies.then_some(sentence)).collect()
}
