//! The sentences that every format shares. All that is returned has been through `printable`.

use super::contrast::Contrast;
use crate::input::Problem;
use crate::model::{Change, Difference, StageResult, Subject, VERDICTS, Verdict};
use crate::store::{Agreement, Report, Status};
use crate::text::{count, number, printable, shorten};

/// In characters: a longer value is cut to the part that differs.
const VALUE_WIDTH: usize = 96;
/// Of a name, and of a sentence, from a record.
const NAME_WIDTH: usize = 100;
const SENTENCE_WIDTH: usize = 600;
/// How many differences a finding shows unless all are asked for.
pub const SOME_DIFFERENCES: usize = 8;

/// An id, a title or a label.
pub fn name(text: &str) -> String {
    printable(&shorten(text, NAME_WIDTH)).into_owned()
}

pub fn sentence(text: &str) -> String {
    printable(&shorten(text, SENTENCE_WIDTH)).into_owned()
}

/// `drifted (crash)`.
pub fn verdict(result: &StageResult) -> String {
    result.reason.map_or_else(|| result.verdict.to_string(), |reason| format!("{} ({reason})", result.verdict))
}

/// What a stage that reproduced did, so that a recorded failure is not taken for a finding.
pub fn as_recorded(result: &StageResult) -> String {
    let checks = count(result.checks_run as u64, "check");
    match (result.checks_failed, result.exit_code.unwrap_or(0)) {
        (0, code) if code != 0 || result.checks_run == 0 => format!("exits {code}, as recorded"),
        (0, _) => format!("passes {checks}, as recorded"),
        (failed, _) => format!("fails {failed} of {checks}, as recorded"),
    }
}

/// The body of a finding: what happened, `explanation`, the notes and how to run it again.
pub fn finding(result: &StageResult, explanation: &[Change], max_differences: usize) -> Vec<String> {
    finding_with(result, explanation, change, max_differences)
}

/// The body of the finding that several interpreters share.
pub fn agreement(agreement: &Agreement) -> Vec<String> {
    finding(&agreement.result, &agreement.changes, SOME_DIFFERENCES)
}

/// Like [`finding`], with `explain` giving the lines of each change.
pub fn finding_with(
    result: &StageResult,
    explanation: &[Change],
    explain: fn(&Change) -> Vec<String>,
    max_differences: usize,
) -> Vec<String> {
    let mut lines: Vec<String> = result.message.iter().map(|message| sentence(message)).collect();
    if let Some(crash) = &result.crash {
        if !lines.iter().any(|line| line.contains(&crash.exception)) {
            lines.push(sentence(&format!("{}: {}", crash.exception, crash.message)));
        }
        let details = crash.details.iter().flat_map(|details| details.lines()).take(max_differences);
        lines.extend(details.map(|line| format!("  {}", sentence(line))));
        let source = result.context.as_ref().and_then(|context| context.source.as_deref());
        if let Some(line) = crash.line.filter(|line| explanation.iter().all(|change| change.line != Some(*line)))
            && let Some(text) =
                source.and_then(|source| source_lines(source).get(line.checked_sub(1)? as usize).copied())
        {
            lines.push(format!("{line} | {}", sentence(text.trim())));
        }
    }
    lines.extend(varying(result));
    lines.extend(
        (!result.crashes.is_empty()).then(|| sentence(&format!("runs ended with {}", result.crashes.join(", ")))),
    );
    if result.verdict == Verdict::Flaky && !result.differences.is_empty() {
        lines.push("differs in every run:".to_owned());
    }
    lines.extend(differences(result, max_differences));
    lines.extend(explanation.iter().flat_map(explain));
    lines.extend(result.notes.iter().map(|note| format!("note: {}", sentence(note))));
    lines.extend(baseline_entry(result));
    let rerun = result.context.as_ref().map(|context| context.rerun.as_str()).filter(|rerun| !rerun.is_empty());
    lines.extend(rerun.map(|command| format!("rerun: {}", printable(command))));
    lines
}

/// `in the baseline: a known change (until 2027-03-31)`, if the entry says anything.
pub fn baseline_entry(result: &StageResult) -> Option<String> {
    result.baseline_note.as_deref().map(|note| format!("in the baseline: {}", sentence(note)))
}

/// For a finding that is accepted: the [`baseline_entry`], or just that there is one.
pub fn acceptance(result: &StageResult) -> String {
    baseline_entry(result).unwrap_or_else(|| "in the baseline".to_owned())
}

pub fn varying(result: &StageResult) -> Option<String> {
    let labels: Vec<String> = result.varying.iter().map(|label| format!("\"{}\"", name(label))).collect();
    (!labels.is_empty()).then(|| sentence(&format!("varies between runs: {}", labels.join(", "))))
}

/// The lines of a script as Python numbers them: a lone carriage return ends one too.
pub fn source_lines(source: &str) -> Vec<&str> {
    source.lines().flat_map(|line| line.split('\r')).collect()
}

/// The differences that say more than the crash does, and how many checks the crash left without a result.
pub fn telling_differences(result: &StageResult) -> (Vec<&Difference>, usize) {
    // After a crash every check is missing, and saying so of each would bury the cause.
    let is_lost = |one: &Difference| result.crash.is_some() && one.field == "check" && one.observed.is_none();
    let repeats_crash = |one: &Difference| match (&one.check, one.field.as_str()) {
        (None, "passed") => result.crash.is_some() && one.observed.is_none(),
        (None, "exception") => result.crash.is_some() && one.recorded.is_none(),
        _ => false,
    };
    let telling = result.differences.iter().filter(|one| !repeats_crash(one));
    let (lost, rest): (Vec<_>, Vec<_>) = telling.partition(|one| is_lost(one));
    (rest, lost.len())
}

/// One or more lines for each of the first `limit` differences.
pub fn differences(result: &StageResult, limit: usize) -> Vec<String> {
    let (rest, lost) = telling_differences(result);
    // A check's pass flag is told with its value, where both changed.
    let with_its_flag = |a: &&Difference, b: &&Difference| {
        a.check.is_some() && a.check == b.check && a.field == "actual" && flag_change(b).is_some()
    };
    let groups: Vec<_> = rest.chunk_by(with_its_flag).collect();
    let mut lines: Vec<String> = groups
        .iter()
        .take(limit)
        .flat_map(|group| difference(group[0], group.get(1).copied().and_then(flag_change)))
        .collect();
    if groups.len() > limit {
        lines.push(format!("and {}", count((groups.len() - limit) as u64, "more difference")));
    }
    if lost > 0 {
        lines.push(format!("no result for {}", count(lost as u64, "recorded check")));
    }
    lines
}

/// What a difference is about: `check "ten dimes"`, `exit code`.
pub fn subject(difference: &Difference) -> String {
    match (difference.check.as_deref().map(name), difference.field.as_str()) {
        (Some(label), "actual" | "check") => format!("check \"{label}\""),
        (Some(label), field) => format!("check \"{label}\", {}", name(field)),
        (None, "exit_code") => "exit code".to_owned(),
        (None, "passed") => "overall passed".to_owned(),
        (None, "sha256") => "SHA-256 of the source".to_owned(),
        (None, field) => name(field),
    }
}

fn flag_change(difference: &Difference) -> Option<&'static str> {
    match (difference.field.as_str(), difference.recorded.as_deref()?, difference.observed.as_deref()?) {
        _ if difference.recorded_copy.is_some() => None,
        ("passed", "false", "true") => Some(" (now passes)"),
        ("passed", "true", "false") => Some(" (now fails)"),
        _ => None,
    }
}

fn difference(difference: &Difference, flag_change: Option<&str>) -> Vec<String> {
    let (subject, flag) = (subject(difference), flag_change.unwrap_or_default());
    let (recorded, observed) = (difference.recorded.as_deref(), difference.observed.as_deref());
    let sides = match (difference.field.as_str(), difference.recorded_copy.as_deref()) {
        (_, Some(copy)) => {
            let now = differing_part(observed, if observed == recorded { Some(copy) } else { recorded });
            let stdout = ("recorded in stdout", differing_part(recorded, Some(copy)));
            vec![stdout, ("recorded in observations", differing_part(Some(copy), recorded)), ("now", now)]
        }
        ("check", _) if observed.is_none() => return vec![format!("{subject} is missing")],
        ("check", _) if recorded.is_none() => return vec![format!("{subject} is new")],
        ("sha256", _) => {
            let digest = |side: Option<&str>| name(side.unwrap_or_default().trim_matches('"'));
            vec![("stated", digest(recorded)), ("computed", digest(observed))]
        }
        _ => vec![("recorded", differing_part(recorded, observed)), ("now", differing_part(observed, recorded))],
    };
    if sides.iter().map(|(_, value)| value.len()).sum::<usize>() <= 60 {
        let sides: Vec<String> = sides.iter().map(|(side, value)| format!("{side} {value}")).collect();
        return vec![format!("{subject}: {}{flag}", sides.join(", "))];
    }
    let width = sides.iter().map(|(side, _)| side.len()).max().unwrap_or(0);
    let sides = sides.iter().map(|(side, value)| format!("  {side:width$}  {value}"));
    let is_pair = difference.recorded_copy.is_none() && difference.field != "sha256";
    let carets = carets(observed, recorded).filter(|_| is_pair).map(|carets| format!("  {:width$}  {carets}", ""));
    std::iter::once(format!("{subject}{flag}:")).chain(sides).chain(carets).collect()
}

fn differing_part(value: Option<&str>, other: Option<&str>) -> String {
    let cut = |value| Contrast::of(value, other.unwrap_or_default(), VALUE_WIDTH).text();
    value.map_or_else(|| "nothing".to_owned(), cut)
}

/// A line to go under the [`differing_part`] of `value`, if the difference is easy to miss.
fn carets(value: Option<&str>, other: Option<&str>) -> Option<String> {
    Contrast::of(value?, other?, VALUE_WIDTH).carets()
}

/// The two interpreters that part, the [`origin`] and the cause.
pub fn change(change: &Change) -> Vec<String> {
    let versions = match &change.good {
        Some(good) => format!("reproduces on {}, differs on {}", name(good), name(&change.bad)),
        None => "reproduces on none of the Pythons that were run".to_owned(),
    };
    let cause =
        change.cause.as_deref().filter(|_| change.unexplained.is_none()).map(|it| format!("cause: {}", sentence(it)));
    std::iter::once(versions).chain(origin(change)).chain(cause).collect()
}

/// The line at which two interpreters part, and what each made of it.
pub fn origin(change: &Change) -> Vec<String> {
    let Some(line) = change.line else {
        return change.unexplained.iter().map(|why| format!("line unknown: {}", sentence(why))).collect();
    };
    let source = sentence(change.source.as_deref().unwrap_or_default().trim());
    let margin = " ".repeat(line.to_string().len());
    let test = change.check.as_deref().and_then(|id| id.split_once("::")).map(|(_, it)| format!(", from {}", name(it)));
    let file = change.file.as_deref().map(|file| format!("in {}:{line}{}", sentence(file), test.unwrap_or_default()));
    let mut lines: Vec<String> = file.into_iter().chain([format!("{line} | {source}")]).collect();
    // Carets line up only under ASCII, and say nothing under a whole line.
    if let Some(part) = change.expression.as_deref().filter(|part| source.is_ascii() && *part != source)
        && let [(at, _)] = source.match_indices(part).collect::<Vec<_>>()[..]
    {
        lines.push(format!("{margin} | {}{}", " ".repeat(at), "^".repeat(part.len())));
    }
    let (good, bad) = (change.good_value.as_deref(), change.bad_value.as_deref());
    if good.is_none() {
        // A crash, which the finding's message has named.
        return lines;
    }
    let sides = [(change.good.as_deref(), good, bad), (Some(change.bad.as_str()), bad, good)];
    let width = sides.iter().map(|(label, ..)| label.map_or(0, |label| name(label).len())).max().unwrap_or(0) + 1;
    for (label, value, other) in sides {
        // An exception reads from its start.
        let other =
            other.filter(|other| other.starts_with("raises ") == value.is_some_and(|it| it.starts_with("raises ")));
        let label = format!("{}:", name(label.unwrap_or_default()));
        lines.push(format!("{margin} | {label:width$} {}", differing_part(value, other)));
    }
    let is_long = bad.is_some_and(|value| value.len() > 30);
    lines.extend(carets(bad, good).filter(|_| is_long).map(|carets| format!("{margin} | {:width$} {carets}", "")));
    lines
}

pub fn problem(problem: &Problem) -> String {
    printable(&shorten(&problem.to_string(), 2 * SENTENCE_WIDTH)).into_owned()
}

/// A stale entry of the baseline.
pub fn stale(entry: &Subject) -> String {
    format!("{} {} now reproduces on {}", name(&entry.id), name(&entry.stage), name(&entry.python))
}

pub fn status(status: Status) -> &'static str {
    match status {
        Status::Passed => "OK",
        Status::Findings => "FAILED",
        Status::BadInput | Status::Unsaved => "ERROR",
        Status::Incomplete => "INCOMPLETE",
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
