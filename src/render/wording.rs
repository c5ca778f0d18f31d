//! The words that every format shares. Everything that is returned has been through `printable`.

use super::document::{Style, Text};
use super::vocabulary::Vocabulary;
use crate::input::Problem;
use crate::model::{Reason, StageResult, Subject, Unit, Verdict};
use crate::settings::Target;
use crate::store::Status;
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

/// `1 fails`, `2 fail`.
pub fn agreeing(amount: u64, singular: &str, plural: &str) -> String {
    format!("{} {}", number(amount), if amount == 1 { singular } else { plural })
}

/// What a result is about: `FX-1 broken`, `job.py`, `tests/test_cart.py::test_total`.
pub fn stage_name(result: &StageResult) -> String {
    subject_name(&result.id, &result.stage, result.unit, result.target())
}

pub fn subject_name(id: &str, stage: &str, unit: Unit, target: Target) -> String {
    match (target, unit) {
        (Target::Record, _) => format!("{} {}", name(id), name(stage)),
        (Target::Script, _) | (_, Unit::File) => name(id),
        (_, Unit::Collection) if stage == Unit::COLLECTION_STAGE => name(id),
        (_, Unit::Session) => "the test run".to_owned(),
        (_, Unit::Warning) => format!("a warning from {}", if id == "." { "Python".to_owned() } else { name(id) }),
        // Made printable as a whole, since `::` at the start of a line is a CI command.
        (Target::Suite, _) => sentence(&format!("{id}::{}", shorten(stage, 2 * MAX_NAME_CHARS))),
    }
}

/// What to count it as.
pub fn noun(result: &StageResult) -> &'static str {
    match result.unit {
        Unit::File | Unit::Collection => "file",
        Unit::Warning => "warning",
        _ => Vocabulary::of(result).noun(),
    }
}

/// `drifted (crash)` for a record, and `changed` or `not checked (timeout)` for the user's own code.
pub fn verdict(result: &StageResult) -> String {
    let words = Vocabulary::of(result);
    let reason = result.reason.filter(|_| words.is_of_records() || result.verdict != Verdict::Drifted);
    let reason = reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
    format!("{}{reason}", words.verdict(result.verdict))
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
    if result.verdict == Verdict::Drifted && result.target() == Target::Suite {
        return turn(result).unwrap_or_default().to_owned();
    }
    result.reason.map(reason).unwrap_or_default().to_owned()
}

/// Says that it went from passing to failing, or the reverse.
pub fn turn(result: &StageResult) -> Option<&'static str> {
    result.turned_to_passing().map(|passes| if passes { "now passes" } else { "now fails" })
}

fn reason(reason: Reason) -> &'static str {
    match reason {
        Reason::Observations => "checks differ",
        Reason::ExitCode => "exit code differs",
        Reason::Crash => "crash",
        Reason::RawOutput => "output differs",
        Reason::Files => "files differ",
        Reason::Value => "a value differs",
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
    let (failed, tests) = (result.checks_failed as u64, count(result.checks_run as u64, "test"));
    let what = match (failed, result.exit_code.unwrap_or(0)) {
        _ if result.target() == Target::Suite && result.unit != Unit::File => {
            return if failed > 0 { "it fails" } else { "" }.to_owned();
        }
        (0, _) if result.target() == Target::Suite => return tests,
        _ if result.target() == Target::Suite => {
            return format!("{tests}, of which {}", agreeing(failed, "fails", "fail"));
        }
        (0, code) if code != 0 || result.checks_run == 0 => format!("exits {code}"),
        (0, _) => format!("passes {checks}"),
        (failed, _) => format!("fails {failed} of {checks}"),
    };
    what + Vocabulary::of(result).choose(", as recorded", "")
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
pub fn stale(entry: &Subject, words: Vocabulary) -> String {
    let subject = match words {
        Vocabulary::Tests => subject_name(&entry.id, &entry.stage, Unit::Test, Target::Suite),
        Vocabulary::Scripts => name(&entry.id),
        Vocabulary::Records | Vocabulary::Mixed => format!("{} {}", name(&entry.id), name(&entry.stage)),
    };
    format!("{subject} {} on {}", words.choose("now reproduces", "is now the same"), name(&entry.python))
}

pub fn status(status: Status) -> Text {
    match status {
        Status::Passed => Style::Success.text("OK"),
        Status::Findings => Style::Bad.text("FAILED"),
        Status::BadInput | Status::Unsaved => Style::Bad.text("ERROR"),
        Status::Incomplete => Style::Bad.text("INCOMPLETE"),
    }
}
