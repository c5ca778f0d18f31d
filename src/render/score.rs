//! The document of a score.

use std::collections::BTreeSet;
use std::io::Write;

use anyhow::Result;

use super::citation;
use super::document::{Align, Block, Headline, Style, Table, Text, details, paragraph, section};
use super::format::{Format, Render};
use super::medium::Medium;
use super::wording::{self, name, sentence};
use crate::features::score::{ScoredSample, Status};
use crate::store::score::{ByK, Score};
use crate::text::{count, number, shorten};

/// How many cases with no sample are named without `-v`.
const MAX_NAMED_CASES: usize = 5;
const MAX_CODE_CHARS: usize = 4000;

/// How many samples, tasks or notes are listed. Markdown is pasted into comments, which hold little.
fn max_listed(medium: Medium) -> usize {
    medium.limit(40, if medium == Medium::Html { 5000 } else { 100 })
}

impl Render for Score {
    const FILE_FORMATS: &'static [Format] = &[Format::Json, Format::Markdown, Format::Html];

    fn headline(&self, _: Medium) -> Headline {
        let status = if self.complete { Style::Success.text("SCORED") } else { Style::Bad.text("INCOMPLETE") };
        Headline { title: "failmap score", status, totals: totals(self), legend: String::new() }
    }

    fn body(&self, medium: Medium) -> Result<Vec<Block>> {
        let tables = tables(self, medium).into_iter().map(|(title, table)| medium.titled(title, Block::Table(table)));
        let mut blocks: Vec<Block> = [samples(self, medium)].into_iter().chain(tables).collect();
        let mut about: Vec<Block> = caveats(self, medium).iter().map(|line| paragraph(Style::Dim.text(line))).collect();
        about.extend(notes_and_citation(self, medium));
        if !medium.is_file() {
            blocks.push(Block::List(about));
            return Ok(blocks);
        }
        // The overall figures come nearest to the headline, and the long lists last.
        blocks.reverse();
        // A terminal has had the problems and the warnings on stderr.
        let warnings = self.notes.iter().map(|note| format!("warning: {}", sentence(note)));
        let problems = self.problems.iter().map(wording::problem).chain(warnings).take(max_listed(medium));
        let total = (self.problems.len() + self.notes.len()) as u64;
        let problems = section("Problems", [medium.list(problems.map(paragraph), total, "problem")]);
        blocks.splice(blocks.len() - 1..blocks.len() - 1, [problems, section("This run", [Block::List(about)])]);
        Ok(blocks)
    }

    fn write_json(&self, out: &mut dyn Write) -> Result<()> {
        Ok(serde_json::to_writer(out, self)?)
    }
}

/// `4 of 9 samples passed, in 3 tasks of 3 groups, 2 cases with no sample; pass@1 44.4% (...)`.
fn totals(score: &Score) -> String {
    let counts = &score.summary.counts;
    let mut text = format!("{} of {} passed", number(counts.passed), count(counts.samples, "sample"));
    text += &format!(", in {} of {}", count(counts.tasks, "task"), count(counts.groups, "group"));
    text.extend(score.statuses.get(&Status::NotScored).map(|&amount| format!(", {} not scored", number(amount))));
    let unattempted = score.summary.unattempted.filter(|&amount| amount > 0);
    text.extend(unattempted.map(|amount| format!(", {} with no sample", count(amount, "case"))));
    let by_group = score.pass_at_k_by_group.values().zip(score.interval_by_group.values());
    for ((k, &by_task), (&by_group, &range)) in score.pass_at_k.iter().zip(by_group) {
        let other = if percent(by_group) == percent(by_task) {
            String::new()
        } else {
            format!("by group {}, ", percent(by_group))
        };
        text += &format!("; pass@{k} {} ({other}95% interval {})", percent(by_task), interval(range));
    }
    text
}

/// A page has each sample's code. The other formats have a line for each sample, unless there are many.
fn samples(score: &Score, medium: Medium) -> Block {
    let result = |ScoredSample { judgement, .. }: &ScoredSample| {
        (if judgement.passed { Style::Good } else { Style::Plain }).text(sentence(&judgement.result))
    };
    let row = |sample: &ScoredSample| {
        [Style::Dim.text(format!("line {}", sample.line)), Style::Quoted.text(name(&sample.task_id)), result(sample)]
    };
    if medium != Medium::Html {
        let listed = score.samples.iter().filter(|_| score.samples.len() <= max_listed(medium));
        return medium.titled("Samples", Block::Table(Table::new(listed.map(row))));
    }
    let with_code = score.samples.iter().take(max_listed(medium)).map(|sample| {
        let code = sample.judgement.code.as_deref().map_or("No code ran.".into(), |code| shorten(code, MAX_CODE_CHARS));
        let [line, task, result] = row(sample);
        details(line + " " + task + " " + result, [Block::code(code.lines().map(|line| line.replace('\t', "    ")))])
    });
    let more = medium.left_out(score.samples.len().saturating_sub(max_listed(medium)) as u64, "sample");
    section("Samples", with_code.chain(more.map(paragraph)))
}

/// The figures by task unless there are many, by category if there are several, and overall.
fn tables(score: &Score, medium: Medium) -> Vec<(&'static str, Table)> {
    let ks: BTreeSet<u32> = score.tasks.iter().flat_map(|task| task.pass_at_k.keys().copied()).collect();
    let row = |label: Text, counts: [u64; 3], chances: &ByK| -> Vec<Text> {
        let chances = ks.iter().map(|k| chances.get(k).copied().map_or("-".to_owned(), percent));
        [label].into_iter().chain(counts.map(number).into_iter().chain(chances).map(Text::from)).collect()
    };
    let table = |first: &str, counted: &str, rows: Vec<Vec<Text>>| {
        let header = [first, counted, "samples", "passed"].map(str::to_owned).into_iter();
        let header = header.chain(ks.iter().map(|k| format!("pass@{k}")));
        Table::new(rows).with_header(header).aligned(&[Align::Left, Align::Right])
    };
    let mut tables = Vec::new();
    if score.tasks.is_empty() {
        return tables;
    }
    if score.tasks.len() <= max_listed(medium) {
        let tasks = score.tasks.iter().map(|task| {
            let variants = task.info.variants.len() as u64 + 1;
            row(Style::Quoted.text(name(&task.info.task_id)), [variants, task.samples, task.passed], &task.pass_at_k)
        });
        tables.push(("By task", table("task", "variants", tasks.collect())));
    }
    if score.categories.len() > 1 {
        let categories = score.categories.iter().map(|(category, average)| {
            let label = if category.is_empty() { "(none)".into() } else { Style::Quoted.text(name(category)) };
            let counts = &average.counts;
            row(label, [counts.groups, counts.samples, counts.passed], &average.pass_at_k_by_group)
        });
        tables.push(("By category", table("category", "groups", categories.collect())));
    }
    let counts = &score.summary.counts;
    let intervals = ks.iter().map(|k| score.interval_by_group.get(k).copied().map_or("-".to_owned(), interval));
    let means = vec![
        row("tasks".into(), [counts.tasks, counts.samples, counts.passed], &score.pass_at_k),
        row("groups".into(), [counts.groups, counts.samples, counts.passed], &score.pass_at_k_by_group),
        ["95% interval", "", "", ""].map(Text::from).into_iter().chain(intervals.map(Text::from)).collect(),
    ];
    tables.push(("Overall", table("mean over", "count", means)));
    tables
}

/// What the figures rest on, and what they leave out.
fn caveats(score: &Score, medium: Medium) -> Vec<String> {
    let mut lines = Vec::new();
    if !score.samples.is_empty() {
        let statuses = score.statuses.iter().map(|(status, &amount)| format!("{} {}", number(amount), status.name()));
        lines.push(format!("samples: {}", statuses.collect::<Vec<_>>().join(", ")));
    }
    if let Some(ids) = score.unattempted.as_ref().filter(|ids| !ids.is_empty()) {
        let limit = medium.limit(MAX_NAMED_CASES, max_listed(medium));
        let named: Vec<String> = ids.iter().take(limit).map(|id| name(id)).collect();
        let more = (ids.len() > limit).then(|| format!(" and {} more", number((ids.len() - limit) as u64)));
        lines.push(format!("no sample for {}{}", named.join(", "), more.unwrap_or_default()));
    }
    if !score.tasks.is_empty() {
        lines.extend(score.omitted_k.iter().map(|(k, why)| format!("pass@{k} is left out: {why}")));
    }
    lines
}

/// The notes on tasks, what it takes to cite the score, and how it was judged.
pub(super) fn notes_and_citation(score: &Score, medium: Medium) -> Vec<Block> {
    let notes = || score.tasks.iter().flat_map(|task| task.info.notes.iter().map(|note| (&task.info.task_id, note)));
    let listed = notes().take(max_listed(medium)).map(|(task_id, note)| {
        paragraph(Style::Warning.text("note:") + format!(" {}: {}", name(task_id), sentence(note)))
    });
    let mut blocks = vec![medium.list(listed, notes().count() as u64, "note")];
    if medium.is_file() || medium.is_verbose() {
        let mut facts = citation::version_and_platform(&score.run.failmap, &score.run.occasion);
        let inputs = &score.inputs[..max_listed(medium).min(score.inputs.len())];
        facts.extend(citation::inputs(inputs, score.inputs.len() as u64));
        facts.extend(score.samples_file.iter().map(|file| ("samples file", citation::file(file))));
        blocks.push(Block::Facts(facts));
    }
    if !score.tasks.is_empty() {
        let pythons: BTreeSet<_> = score.tasks.iter().map(|task| task.info.interpreter.as_str()).collect();
        let pythons = name(&pythons.into_iter().collect::<Vec<_>>().join(", "));
        let sandbox = if score.sandbox.is_empty() { "no sandbox".to_owned() } else { name(&score.sandbox.join(", ")) };
        let shard = score.shard.map(|shard| format!(", in shard {shard}")).unwrap_or_default();
        let line = format!("judged by the public checks, on Python {pythons}, with {sandbox}{shard}");
        blocks.push(paragraph(Style::Dim.text(line)));
    }
    blocks
}

fn percent(chance: f64) -> String {
    format!("{:.1}%", chance * 100.0)
}

fn interval([low, high]: [f64; 2]) -> String {
    format!("{:.1}-{}", low * 100.0, percent(high))
}
