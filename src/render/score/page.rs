//! The page of a score. All of it is plain HTML, and its script only hides what a filter leaves out.

use std::collections::HashMap;
use std::io::Write;

use anyhow::Result;

use super::{checks, document};
use crate::features::score::{Call, GradedCheck, Judgement, ScoredSample, TaskInfo};
use crate::render::document::html::{self, Extras, PAGE_END, escape};
use crate::render::document::{Block, Style, Text, details, paragraph, section};
use crate::render::medium::Medium;
use crate::render::wording::{name, sentence};
use crate::store::score::Score;
use crate::text::{printable, shorten};

const MAX_CODE_CHARS: usize = 20_000;

pub fn write(out: &mut dyn Write, score: &Score) -> Result<()> {
    let extras = Extras { style: include_str!("page.css"), allows_scripts: true };
    out.write_all(html::page_start(&document::headline(score), &extras).as_bytes())?;
    let limit = document::max_listed(Medium::Html);
    // Tasks keep the order of their table, and those that could not be scored follow.
    let mut groups: Vec<(&str, Option<&TaskInfo>, Vec<&ScoredSample>)> =
        score.tasks.iter().take(limit).map(|task| (task.info.task_id.as_str(), Some(&task.info), Vec::new())).collect();
    let mut places: HashMap<&str, usize> = groups.iter().enumerate().map(|(place, group)| (group.0, place)).collect();
    for sample in score.samples.iter().take(limit) {
        let place = *places.entry(&sample.task_id).or_insert(groups.len());
        if place == groups.len() {
            groups.push((&sample.task_id, None, Vec::new()));
        }
        groups[place].2.push(sample);
    }
    let (by_task, others): (Vec<_>, Vec<_>) =
        document::tables(score, Medium::Html).into_iter().rev().partition(|(title, _)| *title == document::BY_TASK);
    let [by_task, others] = [by_task, others].map(|tables| {
        html::blocks(
            &tables.into_iter().map(|(title, table)| section(title, [Block::Table(table)])).collect::<Vec<_>>(),
        )
    });
    let statuses = score.statuses.keys().map(|status| format!("<option>{}</option>", status.name()));
    let more = Medium::Html.left_out(score.samples.len().saturating_sub(limit) as u64, "sample");
    write!(
        out,
        include_str!("main.html"),
        figures = others,
        tasks = by_task,
        statuses = statuses.collect::<String>(),
        samples = groups.iter().map(|(id, info, samples)| task(id, *info, samples)).collect::<String>(),
        more = html::blocks(&more.map(paragraph).into_iter().collect::<Vec<_>>()),
        about = html::blocks(&document::problems_and_run(score, Medium::Html)),
    )?;
    Ok(write!(out, "<script>\n{}</script>\n{PAGE_END}", include_str!("page.js"))?)
}

fn task(id: &str, info: Option<&TaskInfo>, samples: &[&ScoredSample]) -> String {
    let title = info.and_then(|info| info.title.as_deref()).map(name).unwrap_or_default();
    let contract = info.and_then(|info| info.contract.as_deref()).into_iter().flat_map(str::lines);
    let contract: Vec<String> = contract.map(|line| escape(&printable(line))).collect();
    format!(
        "<section class=\"task\" data-task=\"{}\">\n<h3><code>{}</code> {}</h3>\n<p class=\"contract\">{}</p>\n{}</section>\n",
        escape(&printable(id)),
        escape(&name(id)),
        escape(&title),
        contract.join("\n"),
        samples.iter().map(|one| sample(one)).collect::<String>()
    )
}

fn sample(sample: &ScoredSample) -> String {
    let ScoredSample { line, judgement, .. } = sample;
    let summary = Style::Dim.text(format!("line {line}")) + " " + document::result(judgement);
    let mut body: Vec<Block> = judgement.failures.iter().flat_map(failure).collect();
    if let Some(last) = &judgement.last_call {
        body.extend([paragraph("It ended in or after this call:"), Block::Facts(call(last))]);
    }
    body.extend(code(judgement));
    body.extend(
        judgement.engine_reason.iter().map(|why| paragraph(Style::Dim.text(format!("Ran fresh: {}", sentence(why))))),
    );
    let (status, inside) = (judgement.status.name(), html::blocks(&[details(summary, body)]));
    format!("<div class=\"sample\" data-line=\"{line}\" data-status=\"{status}\">{inside}</div>\n")
}

fn failure(check: &GradedCheck) -> [Block; 2] {
    let cause = checks::hidden_cause(check).map(|cause| format!(": {cause}")).unwrap_or_default();
    let mut facts: Vec<_> = check.calls.iter().flat_map(call).collect();
    facts.extend(check.expected.clone().map(|value| ("expected", value)));
    facts.extend(check.actual.clone().map(|value| ("got", value)));
    [paragraph(Style::Bad.text("Failed") + " " + Style::Name.text(checks::label(check)) + cause), Block::Facts(facts)]
}

fn call(call: &Call) -> Vec<(&'static str, String)> {
    let evaluated = checks::evaluated(call).map(|text| ("as", text.to_owned()));
    [("call", call.source.clone())].into_iter().chain(evaluated).collect()
}

/// The code with the numbers that a result uses, or else what the model wrote.
fn code(judgement: &Judgement) -> Vec<Block> {
    let spaced = |line: &str| line.replace('\t', "    ");
    let Some(code) = &judgement.code else {
        return match judgement.completion.as_deref() {
            Some(text) if text.trim().is_empty() => vec![paragraph("The model wrote nothing.")],
            Some(text) => vec![paragraph("The model wrote:"), Block::code(text.lines().map(spaced))],
            None => vec![paragraph("No code ran.")],
        };
    };
    let code = shorten(code, MAX_CODE_CHARS);
    let width = code.lines().count().to_string().len();
    let lines = (1_u64..).zip(code.lines()).map(|(place, line)| -> Text {
        let number = place.checked_sub(judgement.added_lines).filter(|&number| number > 0);
        let style = if number.is_some() && number == judgement.error_line { Style::RemovedWord } else { Style::Plain };
        let number = number.map(|number| number.to_string()).unwrap_or_default();
        Style::Dim.text(format!("{number:>width$}  ")) + style.text(spaced(line))
    });
    vec![Block::code(lines)]
}
