//! Markdown, for a pull request or a step summary.
//!
//! Text from records goes only into `<pre>` and `<code>` inside HTML blocks, where Markdown is not
//! parsed and GitHub makes no links or mentions.

use std::io::Write;

use anyhow::Result;

use super::columns::Columns;
use super::remarks::{Remarks, WARNINGS_HEADING};
use super::wording::{self, name, sentence};
use super::{causes, citation, markup};
use crate::model::{Evidence, VERDICTS};
use crate::store::{Agreement, Report};
use crate::text::{count, number};

/// GitHub drops a step summary of more than 1 MiB.
pub const MAX_BYTES: usize = 1_000_000;
/// Nobody reads more in a page without search.
const MAX_FINDINGS: usize = 200;
const OPEN_FINDINGS: usize = 10;
const OPEN_CAUSES: usize = 5;
const OPEN_STAGES: usize = 20;
const MAX_LINES: usize = 50;
/// Kept free for the line that says what was left out.
const RESERVE: usize = 200;

pub fn write(out: &mut dyn Write, report: &Report) -> Result<()> {
    Ok(out.write_all(render(report, MAX_BYTES)?.as_bytes())?)
}

/// At most `max_bytes` long. Parts that do not fit are left out whole.
pub fn render(report: &Report, max_bytes: usize) -> Result<String> {
    let mut page = CappedText { text: String::new(), limit: max_bytes.saturating_sub(RESERVE) };
    let summary = &report.head.summary;
    if !page.add(&format!("## failmap: {}\n\n{}\n\n", wording::status(report.status()), wording::totals(report))) {
        return Ok(page.text);
    }
    let columns = VERDICTS.iter().map(|&verdict| (verdict.to_string(), number(summary.of(verdict))));
    let (labels, totals): (Vec<_>, Vec<_>) = columns.chain([("withheld".to_owned(), number(summary.withheld))]).unzip();
    page.add(&format!("| {} |\n|{}\n| {} |\n\n", labels.join(" | "), "--:|".repeat(labels.len()), totals.join(" | ")));
    page.add(&format!("{}\n\n", wording::legend(report).join(" ")));
    let facts =
        citation::facts(report, citation::MOST_INPUTS)?.into_iter().map(|(label, text)| format!("{label:13}  {text}"));
    page.add(&pre(facts.chain(report.head.notes.iter().map(|note| format!("{:13}  {}", "note", sentence(note))))));

    let problems = report.problems.iter().take(MAX_LINES).map(|problem| Ok(wording::problem(&problem?)));
    page.add_list("Input errors", problems.collect::<Result<_>>()?, report.problems.count());
    page.add_causes(report)?;
    page.add_findings(report)?;
    let warnings = Remarks::warnings(report, false)?;
    let columns = Columns::new(&report.head.interpreters);
    let lines = Vec::from_iter(warnings.entries(&columns).map(|(text, place)| format!("{text}\n  {place}")));
    let total = lines.len() as u64 + warnings.left_out;
    page.add_list(WARNINGS_HEADING, lines, total);

    let (mut accepted, mut shown) = (Vec::new(), 0);
    for outcome in report.findings(true).take(MAX_LINES) {
        let Agreement { result, interpreters, .. } = outcome?;
        shown += interpreters.len() as u64;
        let (id, stage, pythons) = (name(&result.id), name(&result.stage), name(&interpreters.join(", ")));
        let entry = wording::baseline_entry(&result).map(|entry| format!(", {entry}")).unwrap_or_default();
        accepted.push(format!("{id} {stage}: {} on {pythons}{entry}", wording::verdict(&result)));
    }
    let total = accepted.len() as u64 + summary.accepted.saturating_sub(shown);
    page.add_list("Accepted by the baseline", accepted, total);
    if let Some(baseline) = &report.head.baseline {
        let stale = baseline.stale.iter().take(MAX_LINES).map(wording::stale);
        page.add_list("Stale in the baseline", stale.collect(), baseline.stale.len() as u64);
    }
    page.add_stages(report)?;
    Ok(page.text)
}

struct CappedText {
    text: String,
    limit: usize,
}

impl CappedText {
    fn add(&mut self, part: &str) -> bool {
        let fits = self.text.len() + part.len() <= self.limit;
        if fits {
            self.text += part;
        }
        fits
    }

    fn add_list(&mut self, heading: &str, mut lines: Vec<String>, total: u64) {
        if total > lines.len() as u64 {
            lines.push(format!("and {} more", number(total - lines.len() as u64)));
        }
        if total > 0 {
            self.add(&format!("### {heading}\n\n{}", pre(lines.into_iter())));
        }
    }

    fn add_stages(&mut self, report: &Report) -> Result<()> {
        let stages = citation::stages(report)?;
        let (total, open) = (stages.len() as u64, if stages.len() <= OPEN_STAGES { " open" } else { "" });
        let lines = stages.into_iter().flat_map(|stage| {
            let heading = stage.title.map_or_else(|| stage.name.clone(), |title| format!("{}  {title}", stage.name));
            let facts = stage.outcomes.into_iter().chain([format!("SHA-256 {}", stage.sha256)]);
            std::iter::once(heading).chain(facts.map(|fact| format!("  {fact}")))
        });
        if total > 0 {
            let summary = format!("{}, each with the digest of its source", count(total, "stage"));
            self.add(&format!(
                "### Stages\n\n<details{open}><summary>{summary}</summary>\n\n{}</details>\n\n",
                pre(lines)
            ));
        }
        Ok(())
    }

    fn add_causes(&mut self, report: &Report) -> Result<()> {
        let all = report.causes()?;
        if all.is_empty() || !self.add(&format!("### Causes\n\n{}", pre(causes::table(&all, MAX_LINES).into_iter()))) {
            return Ok(());
        }
        for (index, cause) in all.iter().take(MAX_LINES).enumerate() {
            let facts = [causes::versions(cause), causes::stages(cause)];
            let body = pre(facts.into_iter().chain(causes::evidence(cause)));
            let links: Vec<String> = cause.evidence.links.iter().map(|link| anchor(link)).collect();
            let links = if links.is_empty() { String::new() } else { format!("<p>{}</p>\n\n", links.join("<br>")) };
            let (open, title) = (if index < OPEN_CAUSES { " open" } else { "" }, escape(&sentence(&cause.title)));
            let summary = format!("<summary><b>{}.</b> <code>{title}</code></summary>", index + 1);
            if !self.add(&format!("<details{open}>{summary}\n\n{body}{links}</details>\n\n")) {
                break;
            }
        }
        Ok(())
    }

    fn add_findings(&mut self, report: &Report) -> Result<()> {
        let mut left = report.head.summary.findings() - report.head.summary.accepted;
        if left > 0 {
            self.add("### Findings\n\n");
        }
        for (index, outcome) in report.findings(false).take(MAX_FINDINGS).enumerate() {
            let outcome = outcome?;
            if !self.add(&finding(&outcome, index < OPEN_FINDINGS)) {
                break;
            }
            left -= outcome.interpreters.len() as u64;
        }
        if left > 0 {
            self.text +=
                &format!("Not shown: {}. The HTML and JSON reports list them all.\n\n", count(left, "finding"));
        }
        Ok(())
    }
}

fn finding(outcome: &Agreement, open: bool) -> String {
    let result = &outcome.result;
    let place = format!("at {}:{}", sentence(&result.file), result.line);
    let body = pre(result.title.as_deref().map(name).into_iter().chain([place]).chain(wording::agreement(outcome)));
    format!(
        "<details{}><summary><b>{}</b> <code>{} {}</code> on <code>{}</code></summary>\n\n{body}</details>\n\n",
        if open { " open" } else { "" },
        wording::verdict(result),
        escape(&name(&result.id)),
        escape(&name(&result.stage)),
        escape(&name(&outcome.interpreters.join(", "))),
    )
}

/// A merged report could hold any text as a link, so only Python's own sites are linked to.
fn anchor(link: &str) -> String {
    let text = markup::escape(&sentence(link));
    if Evidence::is_python_link(link) {
        format!("<a href=\"{text}\">{text}</a>")
    } else {
        format!("<code>{}</code>", escape(&sentence(link)))
    }
}

pub fn pre(lines: impl Iterator<Item = String>) -> String {
    format!("<pre>{}</pre>\n\n", lines.map(|line| escape(&line)).collect::<Vec<_>>().join("\n"))
}

/// Also breaks up links and code spans, for renderers that parse Markdown inside HTML.
fn escape(text: &str) -> String {
    markup::escape(text).replace("&quot;", "\"").replace("](", "]&#40;").replace('`', "&#96;")
}
