//! The document of a score.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::features::score::{Judgement, ScoredSample, Status};
use crate::render::citation;
use crate::render::document::{Align, Block, Headline, Style, Table, Text, paragraph, section};
use crate::render::medium::Medium;
use crate::render::wording::{self, name, sentence};
use crate::store::score::{ByK, Score};
use crate::text::{count, number};

pub const BY_TASK: &str = "By task";
/// How many cases with no sample are named without `-v`.
const MAX_NAMED_CASES: usize = 5;
/// How many reasons for running fresh are totalled.
const MAX_REASONS: usize = 10;

/// How many samples, tasks or notes are listed. Markdown is pasted into comments, which hold little.
pub fn max_listed(medium: Medium) -> usize {
    medium.limit(40, if medium == Medium::Html { 5000 } else { 100 })
}

pub fn headline(score: &Score) -> Headline {
    let status = if score.complete { Style::Success.text("SCORED") } else { Style::Bad.text("INCOMPLETE") };
    Headline { title: "failmap score", status, totals: totals(score), legend: String::new() }
}

pub fn body(score: &Score, medium: Medium) -> Vec<Block> {
    let tables = tables(score, medium).into_iter().map(|(title, table)| medium.titled(title, Block::Table(table)));
    if medium.is_file() {
        // The overall figures come nearest to the headline, and the long lists last.
        tables.rev().chain(problems_and_run(score, medium)).chain([samples(score, medium)]).collect()
    } else {
        [samples(score, medium)].into_iter().chain(tables).chain([about(score, medium)]).collect()
    }
}

/// The sections that only a file has. A terminal has had the problems and the warnings on stderr.
pub fn problems_and_run(score: &Score, medium: Medium) -> [Block; 2] {
    let warnings = score.notes.iter().map(|note| format!("warning: {}", sentence(note)));
    let problems = score.problems.iter().map(wording::problem).chain(warnings).take(max_listed(medium));
    let total = (score.problems.len() + score.notes.len()) as u64;
    let problems = section("Problems", [medium.list(problems.map(paragraph), total, "problem")]);
    [problems, section("This run", [about(score, medium)])]
}

fn about(score: &Score, medium: Medium) -> Block {
    let caveats = caveats(score, medium).into_iter().map(|line| paragraph(Style::Dim.text(line)));
    Block::List(caveats.chain(notes_and_citation(score, medium)).collect())
}

/// `4 of 9 samples passed, in 3 tasks of 3 groups, 2 cases with no sample; pass@1 44.4% (...)`.
fn totals(score: &Score) -> String {
    let counts = &score.summary.counts;
    let mut text = "no sample was judged".to_owned();
    if counts.samples > 0 {
        text = format!("{} of {} passed", number(counts.passed), count(counts.samples, "sample"));
        text += &format!(", in {} of {}", count(counts.tasks, "task"), count(counts.groups, "group"));
    }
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

pub fn result(judgement: &Judgement) -> Text {
    (if judgement.passed { Style::Good } else { Style::Plain }).text(sentence(&judgement.result))
}

/// A line for each sample, unless there are many.
fn samples(score: &Score, medium: Medium) -> Block {
    let row = |ScoredSample { line, task_id, judgement, .. }: &ScoredSample| {
        [Style::Dim.text(format!("line {line}")), Style::Quoted.text(name(task_id)), result(judgement)]
    };
    let listed = score.samples.iter().filter(|_| score.samples.len() <= max_listed(medium));
    medium.titled("Samples", Block::Table(Table::new(listed.map(row))))
}

/// The figures by task unless there are many, by category if there are several, and overall.
pub fn tables(score: &Score, medium: Medium) -> Vec<(&'static str, Table)> {
    let ks: BTreeSet<u32> = score.tasks.iter().flat_map(|task| task.pass_at_k.keys().copied()).collect();
    let row = |label: Text, counts: [u64; 3], chances: &ByK| -> Vec<Text> {
        let chances = ks.iter().map(|k| chances.get(k).copied().map_or("-".to_owned(), percent));
        [label].into_iter().chain(counts.map(number).into_iter().chain(chances).map(Text::from)).collect()
    };
    let table = |first: &str, counted: &str, rows: Vec<Vec<Text>>| {
        let header = [first, counted, "samples", "passed"].map(str::to_owned).into_iter();
        let header = header.chain(ks.iter().map(|k| format!("pass@{k}")));
        let mut table = Table::new(rows).with_header(header).aligned(&[Align::Left, Align::Right]);
        // A page may be read on a narrow screen, where only the first columns show.
        if medium == Medium::Html {
            table.header[1..].rotate_right(ks.len());
            for row in &mut table.rows {
                row[1..].rotate_right(ks.len());
            }
        }
        table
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
        tables.push((BY_TASK, table("task", "variants", tasks.collect())));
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
    if medium.is_verbose() || medium.is_file() {
        let mut reasons = BTreeMap::<&str, u64>::new();
        for reason in score.samples.iter().filter_map(|sample| sample.judgement.engine_reason.as_deref()) {
            *reasons.entry(reason).or_default() += 1;
        }
        let mut reasons: Vec<_> = reasons.into_iter().collect();
        reasons.sort_by_key(|&(_, amount)| Reverse(amount));
        let listed = reasons.into_iter().take(MAX_REASONS);
        lines.extend(listed.map(|(reason, amount)| format!("{} ran fresh: {}", number(amount), sentence(reason))));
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
pub fn notes_and_citation(score: &Score, medium: Medium) -> Vec<Block> {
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

pub fn percent(chance: f64) -> String {
    format!("{:.1}%", chance * 100.0)
}

fn interval([low, high]: [f64; 2]) -> String {
    format!("{:.1}-{}", low * 100.0, percent(high))
}
