//! The document of two scores compared.

use std::io::Write;

use anyhow::Result;

use super::document::percent;
use crate::render::document::{Align, Block, Headline, Style, Table, Text, paragraph, section};
use crate::render::format::{Format, Render};
use crate::render::medium::Medium;
use crate::render::wording::{name, sentence};
use crate::store::score::{ScoreComparison, TaskChange};
use crate::text::{count, number};

/// How many tasks a section has without `-v`.
const MAX_TASKS: usize = 50;

impl Render for ScoreComparison {
    const FILE_FORMATS: &'static [Format] = &[Format::Json, Format::Markdown];

    fn headline(&self, _: Medium) -> Headline {
        let [low, high] = self.difference_interval;
        let status = match (self.complete, low > 0.0, high < 0.0) {
            (false, ..) => Style::Bad.text("INCOMPLETE"),
            (_, true, _) => Style::Success.text("BETTER"),
            (_, _, true) => Style::Bad.text("WORSE"),
            _ => Style::Strong.text("UNDECIDED"),
        };
        let [won, lost] = [&self.won, &self.lost].map(|tasks| number(tasks.len() as u64));
        let [difference, low, high] = [self.difference, low, high].map(|share| format!("{:+.1}", share * 100.0));
        let totals = format!(
            "{won} won, {lost} lost, {} unchanged; pass@1 {} to {}, {difference} points \
             (95% interval {low} to {high}, over {})",
            number(self.unchanged),
            percent(self.old_pass_at_1),
            percent(self.new_pass_at_1),
            count(self.groups, "group")
        );
        Headline { title: "failmap compare", status, totals, legend: String::new() }
    }

    fn body(&self, medium: Medium) -> Result<Vec<Block>> {
        let changes = |heading: &str, is_won: bool| {
            let tasks: Vec<&TaskChange> = self.changes.iter().filter(|task| task.is_won() == is_won).collect();
            let limit = medium.limit(MAX_TASKS, MAX_TASKS);
            let rows = tasks.iter().take(limit).map(|task| {
                let [old, new] = [task.old, task.new].map(|it| Text::from(format!("{} of {}", it.passed, it.samples)));
                [Style::Quoted.text(name(&task.task_id)), old, new]
            });
            let table = Table::new(rows).with_header(["task", "old", "new"]).aligned(&[Align::Left, Align::Right]);
            let more = medium.left_out(tasks.len().saturating_sub(limit) as u64, "task").map(paragraph);
            section(
                format!("{heading} ({})", number(tasks.len() as u64)),
                [Block::Table(table)].into_iter().chain(more),
            )
        };
        let reports = [("old", &self.old_report), ("new", &self.new_report)].into_iter();
        let facts =
            reports.chain(self.notes.iter().map(|note| ("note", note))).map(|(label, text)| (label, sentence(text)));
        let facts = medium.titled("The two scores", Block::Facts(facts.collect()));
        Ok(vec![changes("Tasks won", true), changes("Tasks lost", false), facts])
    }

    fn write_json(&self, out: &mut dyn Write) -> Result<()> {
        serde_json::to_writer_pretty(&mut *out, self)?;
        Ok(writeln!(out)?)
    }
}
