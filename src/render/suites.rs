//! The totals of the user's own tests, and the outcome of each.

use anyhow::Result;

use super::document::{Block, Style, paragraph, section};
use super::wording::{name, sentence};
use crate::model::{CheckSummary, TestCounts, ValueCounts};
use crate::store::Report;
use crate::text::{count, number};

/// How many of the tests that fail alike are named.
const MAX_NAMED: usize = 20;

/// The totals, and the tests that fail alike, as labels and their text.
pub fn facts(report: &Report) -> Result<Vec<(&'static str, String)>> {
    let Some(TestCounts { same, changed, fail_alike, skipped, not_checked, .. }) = report.head.summary.tests else {
        return Ok(Vec::new());
    };
    let mut totals = format!("{} changed, {} the same", number(changed), number(same));
    totals.extend((fail_alike > 0).then(|| format!(" ({} failing alike)", number(fail_alike))));
    for (tests, words) in [(skipped, "skipped"), (not_checked, "not checked")] {
        totals.extend((tests > 0).then(|| format!(", {} {words}", number(tests))));
    }
    let mut facts = Vec::new();
    for row in (fail_alike > 0).then(|| report.rows()).into_iter().flatten() {
        let row = row?;
        let failing = row.other_tests().map(|(_, test)| test).filter(|test| test.passed == Some(false));
        facts.extend(failing.take(MAX_NAMED - facts.len()).map(|check| ("fails alike", with_outcome(check))));
    }
    if let more @ 1.. = fail_alike.saturating_sub(facts.len() as u64) {
        facts.push(("fails alike", format!("and {}; the JSON report has each", count(more, "more test"))));
    }
    Ok([("tests", totals)].into_iter().chain(facts).collect())
}

/// How much was compared beneath the tests.
pub fn values(report: &Report) -> Option<Block> {
    let values = report.head.summary.tests?.values.filter(|values| *values != ValueCounts::default())?;
    Some(section("Values beneath the tests", [paragraph(value_totals(values))]))
}

fn value_totals(values: ValueCounts) -> String {
    let ValueCounts { functions, calls, opaque, too_large, unsteady, reflect_python, unpaired, tests_in_part } = values;
    let compared = calls.saturating_sub(opaque);
    let mut totals = format!("{} of {} compared", count(compared, "call"), count(functions, "function"));
    let set_aside = [
        (opaque, "call", "not seen into"),
        (reflect_python, "call", "only reflecting the Python"),
        (unsteady, "call", "too unsteady"),
        (too_large, "call", "too large"),
        (unpaired, "call", "without a match"),
        (tests_in_part, "test", "watched in part"),
    ];
    for (number, noun, words) in set_aside.into_iter().filter(|(number, ..)| *number > 0) {
        totals += &format!(", {} {words}", count(number, noun));
    }
    totals
}

/// Every test that was compared, with its outcome on the reference.
pub fn tests(report: &Report) -> Result<Block> {
    let (mut reference, mut lines) = (None, Vec::new());
    for result in report.head.summary.tests.map(|_| report.results()).into_iter().flatten() {
        let result = result?;
        if result.tests.is_some() {
            reference.get_or_insert_with(|| name(&result.interpreter));
            lines.extend(result.checks.iter().map(|check| Style::Dim.text(with_outcome(check))));
        }
    }
    Ok(section(format!("Tests on the reference, {}", reference.unwrap_or_default()), [Block::lines(lines)]))
}

fn with_outcome(test: &CheckSummary) -> String {
    format!("{}  {}", sentence(&test.check), outcome(test))
}

/// The first line of how a test ends on the reference.
pub fn outcome(test: &CheckSummary) -> String {
    let outcome: String = test.actual.as_deref().and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
    name(outcome.lines().next().unwrap_or_default())
}
