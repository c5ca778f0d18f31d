//! JUnit XML as Jenkins and GitLab read it: a test for each result, named by case and stage.
//!
//! GitLab refuses a file of 30 MB and drops tests with the same name. Jenkins refuses a file for
//! one control character, and splits `classname` at dots.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufWriter, Seek, Write};

use anyhow::{Context, Result};

use super::document::html::escape;
use super::vocabulary::Vocabulary;
use super::wording::{self, name};
use super::{causes, citation, finding};
use crate::model::{Change, Row, StageResult, Unit, Verdict};
use crate::store::Report;
use crate::store::SpoolFault;
use crate::text::{count, shorten};

/// For the tests of stages. The rest of 30 MB is for input errors and the frame.
const BUDGET: usize = 28_000_000;
const MAX_PROBLEMS: usize = 100;
const MAX_CAUSES: usize = 50;

pub fn write(out: &mut dyn Write, report: &Report) -> Result<()> {
    write_within(out, report, BUDGET)
}

fn write_within(out: &mut dyn Write, report: &Report, budget: usize) -> Result<()> {
    // The totals come first in the file and depend on what fits, so the tests are written aside.
    let mut body = BufWriter::new(tempfile::tempfile().context(SpoolFault)?);
    let mut suite = SuiteCounts::default();
    suite.add_errors(&mut body, report)?;
    suite.add_stages(&mut body, report, budget)?;
    if suite.tests == 0 {
        // Jenkins fails a build whose reports hold no test, and its older versions do not count a skipped one.
        suite.add_own(&mut body, "no stage was selected", "")?;
    }
    let mut body = body.into_inner().map_err(io::IntoInnerError::into_error).context(SpoolFault)?;

    let SuiteCounts { tests, failures, errors, skipped, seconds } = suite;
    let totals = format!(r#"tests="{tests}" failures="{failures}" errors="{errors}""#);
    let pythons: Vec<&str> = report.head.interpreters.iter().map(|one| one.label.as_str()).collect();
    let mut title = format!("failmap on {}", pythons.join(", "));
    if let Some(shard) = report.head.shard {
        title += &format!(", shard {}/{}", shard.index, shard.count);
    }
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(out, r#"<testsuites name="failmap" {totals} time="{seconds:.3}">"#)?;
    writeln!(out, r#"<testsuite name="{}" {totals} skipped="{skipped}" time="{seconds:.3}">"#, escape(&name(&title)))?;
    writeln!(out, "<properties>")?;
    let notes = report.head.notes.iter().map(|note| ("note", wording::sentence(note)));
    let stages = citation::stages(report)?;
    let stages = stages.iter().map(|stage| (stage.noun, format!("{} (SHA-256 {})", stage.name, stage.sha256)));
    let causes = report.causes()?;
    let causes = causes.iter().take(MAX_CAUSES).map(|cause| ("cause", causes::in_full(cause).join("\n")));
    // Readers keep properties in a map, where a repeated name would hide the one before it.
    let mut uses = HashMap::new();
    for (label, text) in
        citation::facts(report, citation::MAX_INPUTS)?.into_iter().chain(notes).chain(causes).chain(stages)
    {
        let uses = *uses.entry(label).and_modify(|uses| *uses += 1).or_insert(1);
        let label = if uses == 1 { label.to_owned() } else { format!("{label} #{uses}") };
        writeln!(out, r#"<property name="{label}" value="{}"/>"#, escape(&text).replace('\n', "&#10;"))?;
    }
    writeln!(out, "</properties>")?;
    body.rewind()?;
    io::copy(&mut body, out)?;
    Ok(writeln!(out, "</testsuite>\n</testsuites>")?)
}

#[derive(Default)]
struct SuiteCounts {
    tests: u64,
    failures: u64,
    errors: u64,
    skipped: u64,
    seconds: f64,
}

impl SuiteCounts {
    /// Without these, a run that was cut short or could not read its input would look green.
    fn add_errors(&mut self, out: &mut dyn Write, report: &Report) -> Result<()> {
        let mut error = |test: &str, message: &str| {
            self.errors += 1;
            self.add_own(out, test, &with_words("error", message))
        };
        if !report.head.complete {
            error("run is complete", "the run ended before everything was judged")?;
        }
        if report.is_unsaved {
            error("outputs are written", "a report or the baseline could not be written")?;
        }
        for (index, problem) in report.problems.iter().take(MAX_PROBLEMS).enumerate() {
            error(&format!("input error {} of {}", index + 1, report.problems.count()), &wording::problem(&problem?))?;
        }
        Ok(())
    }

    /// A test that stands for no single stage.
    fn add_own(&mut self, out: &mut dyn Write, test: &str, content: &str) -> io::Result<()> {
        self.tests += 1;
        writeln!(out, r#"<testcase classname="(failmap)" name="{test}">{content}</testcase>"#)
    }

    /// What does not fit goes in this order: details, tests that pass, tests that fail.
    fn add_stages(&mut self, out: &mut dyn Write, report: &Report, budget: usize) -> Result<()> {
        let (mut passing_bytes, mut failing_bytes) = (0, 0);
        let mut names = TestNames::new(report);
        for explained in explained_results(report) {
            let (result, _) = explained?;
            let bytes = test_case(&names.attributes(&result), &result, None).len();
            *if result.fails_run() { &mut failing_bytes } else { &mut passing_bytes } += bytes;
        }
        let lists_passing = passing_bytes + failing_bytes <= budget;
        let mut spare = budget.saturating_sub(failing_bytes + if lists_passing { passing_bytes } else { 0 });

        let (mut left, mut unlisted_passing, mut unlisted_failing) = (budget, 0, 0);
        let mut names = TestNames::new(report);
        for explained in explained_results(report) {
            let (result, changes) = explained?;
            self.seconds += result.elapsed_ms / 1000.0;
            let attributes = names.attributes(&result);
            let mut xml = test_case(&attributes, &result, None);
            if xml.len() > left || !(lists_passing || result.fails_run()) {
                *if result.fails_run() { &mut unlisted_failing } else { &mut unlisted_passing } += 1;
                continue;
            }
            if (result.fails_run() || !result.warnings.is_empty()) && spare > 0 {
                let detailed = test_case(&attributes, &result, Some(&changes));
                if let Some(rest) = (spare + xml.len()).checked_sub(detailed.len()) {
                    (spare, xml) = (rest, detailed);
                }
            }
            out.write_all(xml.as_bytes())?;
            left = left.saturating_sub(xml.len());
            self.tests += 1;
            self.failures += u64::from(result.fails_run());
            self.skipped += u64::from(result.accepted || is_skipped_test(&result));
        }
        if unlisted_passing > 0 {
            let words = Vocabulary::of_report(report);
            let test = format!("{} {} or accepted", words.count(unlisted_passing), words.verdict(Verdict::Reproduced));
            self.add_own(out, &test, "")?;
        }
        if unlisted_failing > 0 {
            self.failures += 1;
            let failure = with_words("failure", "too many to list here; the JSON report has them all");
            self.add_own(out, &count(unlisted_failing, "more finding"), &failure)?;
        }
        Ok(())
    }
}

/// GitLab shows an element's text and Jenkins its `message`, so both have the words.
fn with_words(tag: &str, words: &str) -> String {
    format!(r#"<{tag} message="{0}">{0}</{tag}>"#, escape(words))
}

/// Each result, with the changes between versions that lead to it.
fn explained_results(report: &Report) -> impl Iterator<Item = Result<(StageResult, Vec<Change>)>> {
    report.rows().flat_map(|row| {
        let row = match row {
            Ok(row) => row,
            Err(error) => return vec![Err(error)],
        };
        if row.results[0].unit == Unit::File {
            return each_test(&row).map(|result| Ok((result, Vec::new()))).collect();
        }
        let agreements = row.agreements();
        let explain = |result: StageResult| {
            let agreement = agreements.iter().find(|one| one.interpreters.contains(&result.interpreter));
            Ok((result, agreement.map(|one| one.changes.clone()).unwrap_or_default()))
        };
        row.results.into_iter().map(explain).collect()
    })
}

/// A result for each test that a file's row stands for, on each Python.
fn each_test(row: &Row) -> impl Iterator<Item = StageResult> {
    row.results.iter().flat_map(|result| {
        let elapsed_ms = result.elapsed_ms / result.checks_run.max(1) as f64;
        let mut shared = StageResult { checks: Vec::new(), notes: Vec::new(), elapsed_ms, ..result.clone() };
        let mut warnings = std::mem::take(&mut shared.warnings);
        row.other_tests().map(move |(name, test)| StageResult {
            stage: name.to_owned(),
            checks: vec![test.clone()],
            warnings: std::mem::take(&mut warnings),
            ..shared.clone()
        })
    })
}

fn is_skipped_test(result: &StageResult) -> bool {
    result.unit == Unit::File && result.checks.iter().any(|test| test.is_skipped_test())
}

/// With `details` it tells all that is known of the result.
fn test_case(attributes: &str, result: &StageResult, details: Option<&[Change]>) -> String {
    let verdict = Vocabulary::of(result).verdict(result.verdict);
    let mut content = match result.verdict {
        Verdict::Reproduced if is_skipped_test(result) => with_words("skipped", "skipped on the reference"),
        Verdict::Reproduced => String::new(),
        _ if result.accepted => with_words("skipped", &format!("{verdict}, {}", wording::acceptance(result))),
        _ if let Some(changes) = details => failure(result, changes),
        Verdict::Drifted | Verdict::Flaky | Verdict::Aborted | Verdict::Corrupt | Verdict::Unrecorded => {
            format!("<failure>{verdict}</failure>")
        }
    };
    if details.is_some() && !result.warnings.is_empty() {
        let warnings = result.warnings.iter().map(|warning| format!("new warning: {}", wording::sentence(warning)));
        content += &format!("<system-err>{}</system-err>", escape(&Vec::from_iter(warnings).join("\n")));
    }
    let start = format!(r#"<testcase {attributes} time="{:.3}""#, result.elapsed_ms / 1000.0);
    if content.is_empty() { format!("{start}/>\n") } else { format!("{start}>{content}</testcase>\n") }
}

fn failure(result: &StageResult, changes: &[Change]) -> String {
    let lines = finding::lines(result, changes);
    let message = escape(&format!("{}: {}", wording::verdict(result), shorten(&finding::first_line(result), 200)));
    // GitLab shows the text and not the message, so the text must stand alone.
    let place = format!("{}:{}", wording::sentence(&result.file), result.line);
    let text =
        format!("{} on {}, at {place}\n{}", wording::verdict(result), name(&result.interpreter), lines.join("\n"));
    format!(r#"<failure type="{}" message="{message}">{}</failure>"#, result.verdict, escape(&text))
}

/// Gives every test a name of its own.
struct TestNames {
    with_python: bool,
    /// How often each name was asked for. Hashes stand for the names, to keep this small.
    uses: HashMap<u64, u32>,
    hasher: RandomState,
}

impl TestNames {
    fn new(report: &Report) -> Self {
        let with_python = report.head.compares_pythons();
        Self { with_python, uses: HashMap::new(), hasher: RandomState::new() }
    }

    fn attributes(&mut self, result: &StageResult) -> String {
        let class = name(&result.id).replace('.', "_");
        let mut test = name(&result.stage);
        if self.with_python {
            test += &format!(" on {}", name(&result.interpreter));
        }
        loop {
            let uses = self.uses.entry(self.hasher.hash_one((&class, &test))).or_default();
            *uses += 1;
            if *uses == 1 {
                return format!(r#"classname="{}" name="{}""#, escape(&class), escape(&test));
            }
            test += &format!(" #{uses}");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::read_report;

    /// The stored report's first finding, 50 times, among 150 results that reproduced.
    fn report() -> Result<Report> {
        let mut stored = Report::default();
        read_report(&include_bytes!("../../fixtures/stored/report-v1.json")[..], &mut stored).map_err(|it| it.error)?;
        let finding = stored.results().flatten().find(StageResult::fails_run).context("no finding")?;
        let mut report = Report::default();
        report.head.complete = true;
        for n in 0..200 {
            let verdict = if n % 4 == 0 { finding.verdict } else { Verdict::Reproduced };
            report.add(&StageResult { id: format!("FX-{n}"), verdict, ..finding.clone() })?;
        }
        Ok(report)
    }

    #[test]
    fn what_does_not_fit_is_left_out_least_useful_first() -> Result<()> {
        let report = report()?;
        let within = |budget| -> Result<[usize; 3]> {
            let mut xml = Vec::new();
            write_within(&mut xml, &report, budget)?;
            let xml = String::from_utf8(xml)?;
            assert!(xml.split_once("</properties>").context("no properties")?.1.len() < budget + 1000);
            Ok(["<testcase ", "<failure", "rerun: "].map(|part| xml.matches(part).count()))
        };
        assert_eq!(within(100_000)?, [200, 50, 50]);
        assert!(matches!(within(18_000)?, [200, 50, 1..50]));
        assert!(matches!(within(8000)?, [51, 50, _]));
        assert!(matches!(within(2000)?, [3..30, 2..30, 0]));
        Ok(())
    }
}
