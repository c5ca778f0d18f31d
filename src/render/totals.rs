//! The summary line of `verify` and `drift`, with a part for each kind of thing that was judged.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;

use super::columns::Columns;
use super::vocabulary::Vocabulary;
use super::wording::{agreeing, name};
use crate::model::{Command, Row, Summary, TestCounts, Unit, VERDICTS, Verdict};
use crate::settings::Target;
use crate::store::Report;
use crate::text::{count, number};

/// `3 of 598 tests change from 3.11.17 to 3.14.8, for 1 cause`, or `3 cases: 6 stages reproduced, 3 withheld`.
pub fn line(report: &Report) -> String {
    counting(report, Counted::Runs)
}

/// What the totals of records count, if there are several Pythons.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Counted {
    Runs,
    /// As the page's tiles do: a stage counts once under each verdict that it has on some Python.
    Stages,
}

pub fn counting(report: &Report, counted: Counted) -> String {
    let counted = if report.head.compares_pythons() { counted } else { Counted::Runs };
    let mut line = match parts(report, counted) {
        Ok(parts) => parts.join("; "),
        Err(error) => return format!("{error:#}"),
    };
    if report.problems.count() > 0 {
        line += &format!(", {}", count(report.problems.count(), "input error"));
    }
    if report.is_unsaved {
        line += "; an output could not be written";
    }
    line
}

fn parts(report: &Report, counted: Counted) -> Result<Vec<String>> {
    let head = &report.head;
    if report.targets.is_empty() && head.command == Command::Drift && head.summary.records == 0 {
        return Ok(vec![format!("nothing was compared{}", in_shard(report))]);
    }
    if Vocabulary::of_report(report).is_of_records() && (counted == Counted::Runs || report.targets.is_empty()) {
        return Ok(vec![of_records(&head.summary, head.summary.findings(), Counted::Runs, report)]);
    }
    let (mut tests, mut scripts) = (OwnTotals::default(), OwnTotals::default());
    let (mut records, mut last_record) = (Summary { records: 0, ..head.summary.without_results() }, None);
    let mut findings = 0;
    for row in report.rows() {
        let row = row?;
        match row.results[0].target() {
            Target::Suite => tests.add(&row),
            Target::Script => scripts.add(&row),
            Target::Record => {
                let index = row.results[0].record_index;
                records.records += u64::from(last_record.replace(index) != Some(index));
                findings += add_record(&mut records, &row, counted);
            }
        }
    }
    if Vocabulary::of_report(report).is_of_records() {
        records.records = head.summary.records;
    }
    let part = |target: &Target| match target {
        Target::Suite => tests.words(Vocabulary::Tests, report),
        Target::Script => scripts.words(Vocabulary::Scripts, report),
        Target::Record => of_records(&records, findings, counted, report),
    };
    Ok(report.targets.iter().rev().map(part).collect())
}

/// Returns how many findings it added.
fn add_record(summary: &mut Summary, row: &Row, counted: Counted) -> u64 {
    let mut findings: Vec<_> = row.results.iter().filter(|result| result.verdict != Verdict::Reproduced).collect();
    if counted == Counted::Runs {
        for result in &row.results {
            summary.add(result);
        }
        return findings.len() as u64;
    }
    if findings.is_empty() {
        summary.add(&row.results[0]);
        return 0;
    }
    let accepted = summary.accepted + u64::from(findings.iter().all(|result| result.accepted));
    findings.sort_by_key(|result| result.verdict);
    findings.dedup_by_key(|result| result.verdict);
    for result in findings {
        summary.add(result);
    }
    summary.accepted = accepted;
    1
}

fn in_shard(report: &Report) -> String {
    report.head.shard.map(|shard| format!(" in shard {shard}")).unwrap_or_default()
}

fn of_records(summary: &Summary, findings: u64, counted: Counted, report: &Report) -> String {
    let several = report.head.compares_pythons();
    let mut line = count(summary.records, "case");
    if several {
        line += &format!(" on {}", count(report.head.interpreters.len() as u64, "Python"));
    }
    line += &in_shard(report);
    line += &match counted {
        Counted::Runs => format!(": {} reproduced", count(summary.reproduced, if several { "run" } else { "stage" })),
        Counted::Stages => format!(": {} reproduced on all", count(summary.reproduced, "stage")),
    };
    if summary.failed_as_recorded > 0 {
        line += &format!(" ({} as recorded)", agreeing(summary.failed_as_recorded, "fails", "fail"));
    }
    for &verdict in VERDICTS[1..].iter().filter(|&&verdict| summary.of(verdict) > 0) {
        line += &format!(", {} {verdict}", number(summary.of(verdict)));
    }
    line.extend(acceptance(summary.accepted, findings).map(|text| format!(" ({text})")));
    if summary.withheld > 0 {
        line += &format!(", {} withheld", number(summary.withheld));
    }
    line
}

fn acceptance(accepted: u64, findings: u64) -> Option<String> {
    let rest = Some(findings - accepted).filter(|rest| *rest > 0).map(|rest| format!(", {} not", number(rest)));
    (accepted > 0)
        .then(|| format!("{} accepted by the baseline{}", count(accepted, "finding"), rest.unwrap_or_default()))
}

/// The user's tests or scripts. Each counts once, however many Pythons ran it.
#[derive(Default)]
struct OwnTotals {
    counts: TestCounts,
    findings: u64,
    accepted: u64,
    /// Changes that belong to no test.
    changed_sessions: u64,
    warnings: u64,
    /// What stopped outside any test, and so is in no count of tests.
    unchecked_sessions: u64,
    causes: HashSet<String>,
    with_cause: u64,
    reference: Option<String>,
    pythons: BTreeSet<String>,
    changed_on: BTreeSet<String>,
}

impl OwnTotals {
    fn add(&mut self, row: &Row) {
        let (first, counts) = (&row.results[0], row.counts());
        self.counts.add(&counts);
        self.reference = self.reference.take().or_else(|| first.reference.clone());
        self.pythons.extend(row.results.iter().map(|result| result.interpreter.clone()));
        let is_finding = row.has(|verdict| verdict != Verdict::Reproduced);
        self.findings += u64::from(is_finding);
        self.accepted += u64::from(is_finding && !row.results.iter().any(|result| result.fails_run()));
        match first.unit {
            Unit::Warning => self.warnings += 1,
            Unit::Session if row.has(|verdict| verdict == Verdict::Drifted) => self.changed_sessions += 1,
            Unit::Session if counts.not_checked == 0 => self.unchecked_sessions += 1,
            _ => {
                let changed = row.results.iter().filter(|result| result.verdict == Verdict::Drifted);
                self.changed_on.extend(changed.map(|result| result.interpreter.clone()));
                self.causes.extend(row.changes().filter_map(|change| change.cause_id.clone()));
                self.with_cause += u64::from(row.changes().any(|change| change.cause_id.is_some()));
            }
        }
    }

    fn words(&self, words: Vocabulary, report: &Report) -> String {
        let TestCounts { same, changed, fail_alike, skipped, not_checked, .. } = self.counts;
        let total = [same, changed, skipped, not_checked].into_iter().fold(0, u64::saturating_add);
        let columns = Columns::new(&report.head.interpreters);
        let all = words.count(total) + &in_shard(report);
        let mut parts = vec![if changed > 0 {
            let (verb, pythons) = (if changed == 1 { "changes" } else { "change" }, columns.in_words(&self.changed_on));
            let from = match &self.reference {
                Some(reference) => format!("from {} to {pythons}", name(reference)),
                None => format!("from the snapshot on {pythons}"),
            };
            format!("{} of {all} {verb} {from}", number(changed))
        } else {
            let some = if same == total { all } else { format!("{} of {all}", number(same)) };
            let as_before = if self.reference.is_some() { "" } else { " as in the snapshot" };
            let verb = if same == 1 || total == 1 { "is" } else { "are" };
            format!("{some} {verb} the same{as_before} on {}", columns.in_words(&self.pythons))
        }];
        if self.with_cause > 0 {
            let some = if self.with_cause < changed { number(self.with_cause) + " of them " } else { String::new() };
            parts.push(format!("{some}for {}", count(self.causes.len() as u64, "cause")));
        }
        let others = [
            (not_checked, format!("{} not checked", number(not_checked))),
            (fail_alike, format!("{} alike", agreeing(fail_alike, "fails", "fail"))),
            (skipped, format!("{} skipped", number(skipped))),
            (self.warnings, count(self.warnings, "new warning")),
            (self.changed_sessions, "the run changes outside any test".to_owned()),
            (self.unchecked_sessions, "the run as a whole is not checked".to_owned()),
        ];
        let others: Vec<String> = others.into_iter().filter(|(amount, _)| *amount > 0).map(|(_, text)| text).collect();
        let others = (!others.is_empty()).then(|| others.join(", "));
        let rest: Vec<String> = others.into_iter().chain(acceptance(self.accepted, self.findings)).collect();
        let rest = if rest.is_empty() { String::new() } else { format!(" ({})", rest.join("; ")) };
        parts.join(", ") + &rest
    }
}

/// What a newcomer needs in order to read the summary of records, in sentences.
pub fn legend(report: &Report, counted: Counted) -> Vec<&'static str> {
    let summary = &report.head.summary;
    let has_stages = report.targets.contains(&Target::Record);
    let sentences = [
        (has_stages, "A stage is one script of a case."),
        (has_stages && report.head.compares_pythons() && counted == Counted::Runs, "A run is one stage on one Python."),
        (
            summary.failed_as_recorded > 0 && Vocabulary::of_report(report).is_of_records(),
            "A stage that shows a bug is meant to fail: if it fails as recorded, it has reproduced.",
        ),
        (
            summary.withheld > 0,
            "A withheld stage is one that only Failure Map's members get, so it was neither run nor verified.",
        ),
    ];
    sentences.into_iter().filter_map(|(applies, sentence)| applies.then_some(sentence)).collect()
}
