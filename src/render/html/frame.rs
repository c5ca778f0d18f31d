//! The parts of the page that need no script, and the order of all its parts.

use std::io::Write;

use anyhow::Result;

use super::data;
use crate::render::citation;
use crate::render::columns::Columns;
use crate::render::markup::escape;
use crate::render::remarks::{Remarks, WARNINGS_HEADING};
use crate::render::wording::{self, sentence};
use crate::store::{Report, Status};
use crate::text::{count, number};

const MAX_LISTED: usize = 200;
const STYLES: [&str; 2] = [include_str!("style/page.css"), include_str!("style/stage.css")];
/// They share one scope, and each uses only those before it.
const SCRIPTS: [&str; 7] = [
    include_str!("script/dom.js"),
    include_str!("script/model.js"),
    include_str!("script/address.js"),
    include_str!("script/overview.js"),
    include_str!("script/stage.js"),
    include_str!("script/list.js"),
    include_str!("script/start.js"),
];

pub fn write(out: &mut dyn Write, report: &Report) -> Result<()> {
    write!(
        out,
        include_str!("page.html"),
        style = STYLES.concat(),
        status = wording::status(report.status()),
        mood = if report.status() == Status::Passed { "reproduced" } else { "drifted" },
        totals = escape(&wording::totals(report)),
        legend = wording::legend(report).join(" ") + &withheld(report),
        problems = problems(report)?,
        warnings = warnings(report)?,
        stale = stale(report),
        facts = facts(report)?,
        digests = digests(report)?,
    )?;
    data::write(out, report)?;
    Ok(writeln!(out, "<script>\n\"use strict\";\n{}</script>\n</body>\n</html>", SCRIPTS.join("\n"))?)
}

fn withheld(report: &Report) -> String {
    let meaning = " A withheld stage is one that only Failure Map's members get, so it was neither run nor verified.";
    if report.head.summary.withheld > 0 { meaning.to_owned() } else { String::new() }
}

/// A section with a list of `items`, which are HTML, and a count of those that it lacks.
fn section(id: &str, heading: &str, items: Vec<String>, total: u64) -> String {
    if total == 0 {
        return String::new();
    }
    let more = (total > items.len() as u64).then(|| format!("and {} more", number(total - items.len() as u64)));
    let items: String = items.into_iter().chain(more).map(|item| format!("<li>{item}</li>")).collect();
    format!(r#"<section id="{id}"><h2>{heading}</h2><ul class="plain" tabindex="0">{items}</ul></section>"#)
}

fn problems(report: &Report) -> Result<String> {
    let problems = report.problems.iter().take(MAX_LISTED).map(|problem| Ok(escape(&wording::problem(&problem?))));
    Ok(section("problems", "Input errors", problems.collect::<Result<_>>()?, report.problems.count()))
}

fn warnings(report: &Report) -> Result<String> {
    let (warnings, columns) = (Remarks::warnings(report, false)?, Columns::new(&report.head.interpreters));
    let item = |(text, place): (&str, String)| {
        format!(r#"<code>{}</code> <span class="muted">{}</span>"#, escape(text), escape(&place))
    };
    let items = Vec::from_iter(warnings.entries(&columns).map(item));
    let total = items.len() as u64 + warnings.left_out;
    Ok(section("warnings", WARNINGS_HEADING, items, total))
}

fn stale(report: &Report) -> String {
    let stale = report.head.baseline.as_ref().map_or(&[][..], |baseline| &baseline.stale);
    let items = stale.iter().take(MAX_LISTED).map(|entry| escape(&wording::stale(entry))).collect();
    section("stale", "Stale in the baseline", items, stale.len() as u64)
}

fn facts(report: &Report) -> Result<String> {
    let notes = report.head.notes.iter().map(|note| ("note", sentence(note)));
    let facts = citation::facts(report, citation::MOST_INPUTS)?.into_iter().chain(notes);
    let (mut html, mut previous) = (String::new(), "");
    for (label, text) in facts {
        if std::mem::replace(&mut previous, label) != label {
            html += &format!("<dt>{label}</dt>");
        }
        html += &format!("<dd>{}</dd>", escape(&text));
    }
    Ok(html)
}

fn digests(report: &Report) -> Result<String> {
    let stages = citation::stages(report)?;
    if stages.is_empty() {
        return Ok(String::new());
    }
    let items = stages.iter().map(|stage| {
        let [name, outcomes, digest] =
            [&stage.name, &stage.outcomes.join("; "), &stage.sha256].map(|text| escape(text));
        format!(r#"<li><b>{name}</b> {outcomes} <code class="muted">SHA-256 {digest}</code></li>"#)
    });
    let summary = format!("{}, each with the digest of its source", count(stages.len() as u64, "stage"));
    let items: String = items.collect();
    Ok(format!(
        r#"<details id="digests"><summary>{summary}</summary><ul class="plain" tabindex="0">{items}</ul></details>"#
    ))
}
