//! A score as Markdown and as one HTML page without scripts.

use std::io::Write;

use anyhow::Result;

use super::super::markup::escape;
use super::super::wording::{self, name, sentence};
use super::content::{self, Table};
use crate::features::score::{ScoredSample, Status};
use crate::store::score::Score;
use crate::text::{number, printable_block, shorten};

/// Markdown is pasted into comments, which hold little. The JSON report has everything.
const MOST_IN_MARKDOWN: usize = 100;
const MOST_IN_HTML: usize = 5000;
const LONGEST_CODE: usize = 4000;

/// Titled lists of remarks, without those that are empty.
fn lists(score: &Score, limit: usize) -> Vec<(&'static str, Vec<String>)> {
    let warnings = score.notes.iter().map(|note| sentence(note));
    let mut lists = vec![
        ("Problems", Vec::from_iter(score.problems.iter().map(wording::problem))),
        ("Notes", warnings.chain(content::task_notes(score)).collect()),
        ("This run", content::caveats(score, limit).into_iter().chain(content::circumstances(score)).collect()),
    ];
    for (_, lines) in lists.iter_mut().filter(|(_, lines)| lines.len() > limit) {
        let rest = lines.split_off(limit).len();
        lines.push(left_out(rest));
    }
    lists.push(("To cite it", content::citation(score, limit)));
    lists.retain(|(_, lines)| !lines.is_empty());
    lists
}

fn left_out(amount: usize) -> String {
    format!("{} more are in the JSON report", number(amount as u64))
}

pub fn write_markdown(out: &mut dyn Write, score: &Score) -> Result<()> {
    writeln!(out, "## failmap score: {}\n\n{}", content::state(score), content::summary(score))?;
    for Table { title, rows } in content::tables(score, score.tasks.len() <= MOST_IN_MARKDOWN).iter().rev() {
        writeln!(out, "\n### {title}\n")?;
        for (index, row) in rows.iter().enumerate() {
            let figures = row[1..].join(" | ");
            writeln!(out, "| {} | {figures} |", as_markdown_text(&row[0]))?;
            if index == 0 {
                writeln!(out, "|---|{}", "--:|".repeat(row.len() - 1))?;
            }
        }
    }
    for (title, lines) in lists(score, MOST_IN_MARKDOWN) {
        writeln!(out, "\n### {title}\n")?;
        lines.iter().try_for_each(|line| writeln!(out, "- {}", as_markdown_text(line)))?;
    }
    Ok(())
}

/// A character reference is never markup, a link or the end of a cell.
fn as_markdown_text(text: &str) -> String {
    let is_active = |c: char| "\\`*_[]|~$#&<>".contains(c);
    let escaped: String =
        text.chars().map(|c| if is_active(c) { format!("&#{};", u32::from(c)) } else { c.into() }).collect();
    escaped.replace("://", "&#58;//").replace("www.", "www&#46;")
}

pub fn write_html(out: &mut dyn Write, score: &Score) -> Result<()> {
    let (state, mood) = (content::state(score), if score.complete { "passed" } else { "error" });
    writeln!(out, "{}<title>failmap score: {state}</title>\n</head>\n<body>", include_str!("head.html"))?;
    writeln!(
        out,
        "<h1>failmap score <span class=\"{mood}\">{state}</span></h1>\n<p>{}</p>",
        escape(&content::summary(score))
    )?;
    for Table { title, rows } in content::tables(score, score.tasks.len() <= MOST_IN_HTML).iter().rev() {
        writeln!(out, "<h2>{title}</h2>\n<div class=\"wide\" tabindex=\"0\"><table>")?;
        for (index, row) in rows.iter().enumerate() {
            let cell = |(column, text): (usize, &String)| match (index, column) {
                (0, _) => format!("<th scope=\"col\">{}</th>", escape(text)),
                (_, 0) => format!("<th scope=\"row\">{}</th>", escape(text)),
                _ => format!("<td>{}</td>", escape(text)),
            };
            writeln!(out, "<tr>{}</tr>", String::from_iter(row.iter().enumerate().map(cell)))?;
        }
        writeln!(out, "</table></div>")?;
    }
    for (title, lines) in lists(score, MOST_IN_HTML) {
        let items = String::from_iter(lines.iter().map(|line| format!("<li>{}</li>\n", escape(line))));
        writeln!(out, "<h2>{title}</h2>\n<ul>\n{items}</ul>")?;
    }
    writeln!(out, "<h2>Samples</h2>")?;
    score.samples.iter().take(MOST_IN_HTML).try_for_each(|sample| write_sample(out, sample))?;
    if score.samples.len() > MOST_IN_HTML {
        writeln!(out, "<p>{}</p>", left_out(score.samples.len() - MOST_IN_HTML))?;
    }
    Ok(writeln!(out, "</body>\n</html>")?)
}

fn write_sample(out: &mut dyn Write, ScoredSample { task_id, line, judgement, .. }: &ScoredSample) -> Result<()> {
    let status = judgement.status.name();
    let cause = if matches!(judgement.status, Status::Passed | Status::Timeout) { "" } else { judgement.cause() };
    let code = judgement.code.as_deref().map_or("No code ran.".into(), |code| shorten(code, LONGEST_CODE));
    write!(out, "<details><summary><span class=\"{status}\">{status}</span> {}", escape(&name(task_id)))?;
    write!(out, " <small>line {line} {}</small></summary>", escape(&sentence(cause)))?;
    Ok(writeln!(out, "<pre>{}</pre></details>", escape(&printable_block(&code)))?)
}
