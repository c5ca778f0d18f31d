//! One self-contained page. The totals are plain HTML; the stages are JSON that page.js draws a
//! screenful at a time, which keeps the page quick with any number of cases.

mod detail;

use std::collections::HashMap;
use std::io::Write;

use anyhow::Result;
use serde::Serialize;
use serde_json::value::RawValue;

use super::citation;
use super::markup::escape;
use super::wording::{self, name, sentence};
use crate::judge::Verdict;
use crate::results::Agreement;
use crate::results::{Report, Status, VERDICTS};
use crate::text::number;
use detail::Detail;

/// Findings carry their contract and source until they have added this much to the page,
/// then only their differences, then only their verdict.
const FULL_DETAIL_BYTES: usize = 40_000_000;
const ANY_DETAIL_BYTES: usize = 50_000_000;
const MAX_LISTED: usize = 200;

pub fn write(out: &mut dyn Write, report: &Report) -> Result<()> {
    let status = wording::status(report.status());
    write!(
        out,
        include_str!("page.html"),
        style = include_str!("page.css"),
        status = status,
        mood = if report.status() == Status::Passed { "reproduced" } else { "drifted" },
        totals = escape(&wording::totals(report)),
        tiles = tiles(report),
        facts = facts(report)?,
        lists = lists(report)?,
    )?;
    write_data(out, report)?;
    Ok(writeln!(out, "<script>\n{}</script>\n</body>\n</html>", include_str!("page.js"))?)
}

fn tiles(report: &Report) -> String {
    let summary = &report.head.summary;
    let verdicts = VERDICTS.iter().map(|&verdict| (verdict.to_string(), summary.of(verdict)));
    let tile = |(label, total): (String, u64)| {
        let class = if total == 0 { "zero" } else { &label };
        format!("<li class=\"{class}\"><b>{}</b> {label}</li>", number(total))
    };
    verdicts.chain([("withheld".to_owned(), summary.withheld)]).map(tile).collect()
}

fn facts(report: &Report) -> Result<String> {
    let notes = report.head.notes.iter().map(|note| ("note", sentence(note)));
    let facts = citation::facts(report, citation::MOST_INPUTS)?.into_iter().chain(notes);
    Ok(facts.map(|(label, text)| format!("<dt>{label}</dt><dd>{}</dd>", escape(&text))).collect())
}

fn lists(report: &Report) -> Result<String> {
    let list = |heading: &str, items: Vec<String>, total: u64| {
        if total == 0 {
            return String::new();
        }
        let more = (total > items.len() as u64).then(|| format!("and {} more", number(total - items.len() as u64)));
        let items: String = items.into_iter().chain(more).map(|item| format!("<li>{}</li>", escape(&item))).collect();
        format!("<section><h2>{heading}</h2><ul class=\"plain\" tabindex=\"0\">{items}</ul></section>")
    };
    let problems = report.problems.iter().take(MAX_LISTED).map(|problem| Ok(wording::problem(&problem?)));
    let stale = report.head.baseline.as_ref().map_or(&[][..], |baseline| &baseline.stale);
    let stale_items = stale.iter().take(MAX_LISTED).map(wording::stale).collect();
    let stages = citation::stages(report)?.into_iter().map(|stage| format!("{}  {}", stage.sha256, stage.name));
    let stages = Vec::from_iter(stages);
    Ok(list("Input errors", problems.collect::<Result<_>>()?, report.problems.count())
        + &list("Stale in the baseline", stale_items, stale.len() as u64)
        + &list("SHA-256 of each stage", stages.clone(), stages.len() as u64))
}

/// Id, title, category and outcomes. A `Word` indexes the table of strings that repeat.
#[derive(Serialize)]
struct CaseRow(String, String, Word, Vec<OutcomeRow>);

/// Stage, verdict, gist, interpreters, whether accepted, and the detail.
#[derive(Serialize)]
struct OutcomeRow(
    Word,
    Word,
    Word,
    Vec<Word>,
    u8,
    #[serde(skip_serializing_if = "Option::is_none")] Option<Box<RawValue>>,
);

type Word = usize;

#[derive(Default)]
struct Rows {
    words: HashMap<String, Word>,
    detail_bytes: usize,
}

impl Rows {
    fn word(&mut self, text: String) -> Word {
        let next = self.words.len();
        *self.words.entry(text).or_insert(next)
    }

    fn outcome(&mut self, outcome: &Agreement) -> Result<OutcomeRow> {
        let result = &outcome.result;
        let reproduced = result.verdict == Verdict::Reproduced;
        let reason = || result.reason.map(|reason| reason.to_string()).unwrap_or_default();
        let gist = if reproduced { wording::as_recorded(result) } else { reason() };
        // Notes on stages that reproduced must not crowd out the findings after them.
        let room = if reproduced { FULL_DETAIL_BYTES / 8 } else { ANY_DETAIL_BYTES };
        let detail = (self.detail_bytes < room && !(reproduced && result.notes.is_empty()))
            .then(|| serde_json::value::to_raw_value(&Detail::of(outcome, self.detail_bytes < FULL_DETAIL_BYTES)))
            .transpose()?;
        self.detail_bytes += detail.as_ref().map_or(0, |json| json.get().len());
        Ok(OutcomeRow(
            self.word(name(&result.stage)),
            self.word(result.verdict.to_string()),
            self.word(gist),
            outcome.interpreters.iter().map(|label| self.word(name(label))).collect(),
            u8::from(result.accepted),
            detail,
        ))
    }
}

fn write_data(out: &mut dyn Write, report: &Report) -> Result<()> {
    let mut rows = Rows::default();
    let pythons: Vec<Word> = report.head.interpreters.iter().map(|one| rows.word(name(&one.label))).collect();
    write!(out, "<script type=\"application/json\" id=\"data\">{{\"cases\":[")?;
    for (index, outcomes) in report.records().enumerate() {
        let outcomes = outcomes?;
        let Some(Agreement { result: first, .. }) = outcomes.first() else { continue };
        let row = CaseRow(
            name(&first.id),
            first.title.as_deref().map(sentence).unwrap_or_default(),
            rows.word(name(first.category.as_deref().unwrap_or("(no category)"))),
            outcomes.iter().map(|outcome| rows.outcome(outcome)).collect::<Result<_>>()?,
        );
        writeln!(out, "{}{}", if index > 0 { "," } else { "" }, script_json(&row)?)?;
    }
    let mut words: Vec<_> = rows.words.into_iter().collect();
    words.sort_unstable_by_key(|(_, index)| *index);
    let words: Vec<String> = words.into_iter().map(|(word, _)| word).collect();
    Ok(writeln!(out, "],\"pythons\":{},\"words\":{}}}</script>", script_json(&pythons)?, script_json(&words)?)?)
}

/// Without a `<`, nothing can end the script element or open a comment in it.
fn script_json(value: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(value)?.replace('<', "\\u003c"))
}
