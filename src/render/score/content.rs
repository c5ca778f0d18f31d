//! The words and tables of a score, the same in every format. All of it is printable, and none of it is escaped.

use std::collections::BTreeSet;

use super::super::citation;
use super::super::wording::{name, sentence};
use crate::features::score::Status;
use crate::store::score::{ByK, Score};
use crate::text::{count, number};

/// The first row is the heading, and every column but the first holds figures.
pub struct Table {
    pub title: &'static str,
    pub rows: Vec<Vec<String>>,
}

pub fn state(score: &Score) -> &'static str {
    if score.complete { "SCORED" } else { "INCOMPLETE" }
}

/// `4 of 9 samples passed, in 3 tasks of 3 groups, 2 cases with no sample; pass@1 44.4% (...)`.
pub fn summary(score: &Score) -> String {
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

/// By task if `lists_tasks`, by category if there are several, and overall.
pub fn tables(score: &Score, lists_tasks: bool) -> Vec<Table> {
    let ks: BTreeSet<u32> = score.tasks.iter().flat_map(|task| task.pass_at_k.keys().copied()).collect();
    let by_k =
        |cell: &dyn Fn(&u32) -> Option<String>| Vec::from_iter(ks.iter().map(|k| cell(k).unwrap_or("-".to_owned())));
    let row = |label: String, counts: [u64; 3], chances: &ByK| {
        [label].into_iter().chain(counts.map(number)).chain(by_k(&|k| chances.get(k).copied().map(percent))).collect()
    };
    let table = |title, first: &str, counted: &str, rows: Vec<Vec<String>>| {
        let heading = [first, counted, "samples", "passed"].map(str::to_owned).into_iter();
        Table {
            title,
            rows: [heading.chain(by_k(&|k| Some(format!("pass@{k}")))).collect()].into_iter().chain(rows).collect(),
        }
    };
    let mut tables = Vec::new();
    if score.tasks.is_empty() {
        return tables;
    }
    if lists_tasks {
        let tasks = score.tasks.iter().map(|task| {
            let variants = task.info.variants.len() as u64 + 1;
            row(name(&task.info.task_id), [variants, task.samples, task.passed], &task.pass_at_k)
        });
        tables.push(table("By task", "task", "variants", tasks.collect()));
    }
    if score.categories.len() > 1 {
        let categories = score.categories.iter().map(|(category, average)| {
            let label = if category.is_empty() { "(none)".to_owned() } else { name(category) };
            let counts = &average.counts;
            row(label, [counts.groups, counts.samples, counts.passed], &average.pass_at_k_by_group)
        });
        tables.push(table("By category", "category", "groups", categories.collect()));
    }
    let counts = &score.summary.counts;
    let intervals = by_k(&|k| score.interval_by_group.get(k).copied().map(interval));
    let means = vec![
        row("tasks".to_owned(), [counts.tasks, counts.samples, counts.passed], &score.pass_at_k),
        row("groups".to_owned(), [counts.groups, counts.samples, counts.passed], &score.pass_at_k_by_group),
        ["95% interval", "", "", ""].map(str::to_owned).into_iter().chain(intervals).collect(),
    ];
    tables.push(table("Overall", "mean over", "count", means));
    tables
}

/// What the figures rest on and what they leave out. Up to `limit` cases are named.
pub fn caveats(score: &Score, limit: usize) -> Vec<String> {
    let statuses = score.statuses.iter().map(|(status, &amount)| format!("{} {}", number(amount), status.name()));
    let mut lines = Vec::from_iter(
        (!score.samples.is_empty()).then(|| format!("samples: {}", Vec::from_iter(statuses).join(", "))),
    );
    if let Some(ids) = score.unattempted.as_ref().filter(|ids| !ids.is_empty()) {
        let more =
            if ids.len() > limit { format!(" and {} more", number((ids.len() - limit) as u64)) } else { String::new() };
        lines.push(format!(
            "no sample for {}{more}",
            Vec::from_iter(ids.iter().take(limit).map(|id| name(id))).join(", ")
        ));
    }
    let omitted = score.omitted_k.iter().filter(|_| !score.tasks.is_empty());
    lines.extend(omitted.map(|(k, why)| format!("pass@{k} is left out: {why}")));
    lines
}

pub fn task_notes(score: &Score) -> impl Iterator<Item = String> {
    let notes = score.tasks.iter().flat_map(|task| task.info.notes.iter().map(|note| (&task.info.task_id, note)));
    notes.map(|(task_id, note)| format!("{}: {}", name(task_id), sentence(note)))
}

/// `None` if nothing ran.
pub fn circumstances(score: &Score) -> Option<String> {
    let pythons: BTreeSet<_> = score.tasks.iter().map(|task| task.info.interpreter.as_str()).collect();
    let sandbox = if score.sandbox.is_empty() { "no sandbox".to_owned() } else { name(&score.sandbox.join(", ")) };
    let shard = score.shard.map(|shard| format!(", in shard {shard}")).unwrap_or_default();
    let pythons = name(&Vec::from_iter(pythons).join(", "));
    (!score.tasks.is_empty())
        .then(|| format!("judged by the public checks, on Python {pythons}, with {sandbox}{shard}"))
}

/// What it takes to cite the score. Up to `limit` files of cases are named.
pub fn citation(score: &Score, limit: usize) -> Vec<String> {
    let mut facts = citation::occasion(&score.run.failmap, &score.run.occasion);
    facts.extend(citation::inputs(&score.inputs[..limit.min(score.inputs.len())], score.inputs.len() as u64));
    facts.extend(score.samples_file.iter().map(|file| ("samples file", citation::file(file))));
    let lines = facts.into_iter().map(|(label, text)| format!("{label}: {text}"));
    lines.collect()
}

fn percent(chance: f64) -> String {
    format!("{:.1}%", chance * 100.0)
}

fn interval([low, high]: [f64; 2]) -> String {
    format!("{:.1}-{}", low * 100.0, percent(high))
}
