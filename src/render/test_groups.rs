//! Tests that change or go unchecked for one reason, shown as one block.

use std::collections::HashMap;

use super::columns::Columns;
use super::differences::{self, MAX_DIFFERENCES};
use super::document::{Block, Style, Table, details, paragraph};
use super::finding;
use super::medium::Medium;
use super::urgency::{MostUrgent, Urgency};
use super::wording;
use crate::model::{Change, Reason, Row, StageResult, Verdict};
use crate::text::count;

/// How many tests of a group are named after its first, in a terminal without `-v` and in a file.
const MAX_NAMED: usize = 5;
const MAX_NAMED_IN_FILE: usize = 50;

pub struct TestGroups<'a> {
    columns: &'a Columns<'a>,
    medium: Medium,
    /// In the order of their first tests.
    groups: Vec<MostUrgent<Row>>,
    by_key: HashMap<String, usize>,
}

impl<'a> TestGroups<'a> {
    pub fn new(columns: &'a Columns<'a>, medium: Medium) -> Self {
        Self { columns, medium, groups: Vec::new(), by_key: HashMap::new() }
    }

    /// Groups a test with those that have the same origin.
    pub fn add_by_origin(&mut self, row: &Row, change: &Change) {
        self.add(row, [format!("{:?}", (&change.file, change.line))]);
    }

    /// Groups a test with those that end alike, and with the other parameters of its function that end in the same
    /// type of exception.
    pub fn add_by_outcome(&mut self, row: &Row) {
        // The field of a value's difference names its function.
        if let Some(result) = row.results.iter().find(|result| result.reason == Some(Reason::Value)) {
            let function = result.differences.first().map(|difference| &difference.field);
            return self.add(row, [format!("{:?}", (&result.interpreter, result.accepted, function))]);
        }
        let key = |ending: &dyn Fn(&StageResult) -> String| {
            let findings = row.results.iter().filter(|result| result.verdict != Verdict::Reproduced);
            let findings = findings.map(|it| (&it.interpreter, it.verdict, it.accepted, &it.message, ending(it)));
            let origins: Vec<_> = row.changes().map(|change| (&change.file, change.line)).collect();
            format!("{:?}", (row.results[0].unit, findings.collect::<Vec<_>>(), origins))
        };
        let whole = |result: &StageResult| {
            format!("{:?}", result.differences.iter().map(|it| (&it.recorded, &it.observed)).collect::<Vec<_>>())
        };
        let function = |result: &StageResult| {
            let sides = result.differences.iter().flat_map(|it| [&it.recorded, &it.observed]).flatten();
            let summaries: Vec<Vec<_>> = sides.map(|side| side.split(": ").take(2).collect()).collect();
            format!("{:?}", (&result.id, result.stage.split('[').next(), summaries))
        };
        self.add(row, [key(&whole), key(&function)]);
    }

    fn add<const N: usize>(&mut self, row: &Row, keys: [String; N]) {
        let known = keys.iter().find_map(|key| self.by_key.get(key).copied());
        let index = known.unwrap_or_else(|| {
            self.groups.push(MostUrgent::new(self.medium.limit(MAX_NAMED, MAX_NAMED_IN_FILE).saturating_add(1)));
            self.groups.len() - 1
        });
        for key in keys {
            self.by_key.entry(key).or_insert(index);
        }
        self.groups[index].add(Urgency::of(row), || row.clone());
    }

    /// The largest `limit` groups, each with its size, and a line that counts the tests of the others.
    fn largest(&mut self, limit: usize) -> (Vec<(Vec<Row>, u64)>, Option<Block>) {
        let mut groups = std::mem::take(&mut self.groups);
        groups.sort_by_key(|group| std::cmp::Reverse(group.total));
        let rest = groups.split_off(limit.min(groups.len()));
        let more = self.medium.left_out(rest.iter().map(|group| group.total).sum(), "test").map(paragraph);
        (groups.into_iter().map(|group| (group.total, group.into_items())).map(|(n, rows)| (rows, n)).collect(), more)
    }

    /// A block for each group of tests that have no cause. With `-v`, tests that differ in their details each get one.
    pub fn findings(mut self, limit: usize) -> Vec<Block> {
        let (groups, more) = self.largest(limit);
        let mut blocks = Vec::new();
        for (rows, total) in groups {
            if self.medium.is_verbose() && rows[0].has(|verdict| verdict == Verdict::Drifted) {
                blocks.extend(rows.iter().map(|row| finding::block(row, Some(self.columns), None, self.medium)));
                continue;
            }
            let (mut heading, mut body) = finding::heading_and_body(&rows[0], Some(self.columns), None, self.medium);
            if total > 1 {
                heading +=
                    format!(" and {}", count(total - 1, &format!("more {}", wording::noun(&rows[0].results[0]))));
            }
            body.push(self.also(&rows[1..], total - 1));
            blocks.push(details(heading, body));
        }
        blocks.extend(more);
        blocks
    }

    /// For the tests of one cause: each origin with what its tests do. Also gives the first test's result.
    pub fn under_cause(mut self, cause_id: &str, limit: usize) -> (Vec<Block>, Option<(StageResult, Change)>) {
        let (groups, more) = self.largest(limit);
        let (mut blocks, mut first) = (Vec::new(), None);
        for (rows, total) in groups {
            let in_full = self.medium.limit(1, 1).min(rows.len());
            for (index, row) in rows[..in_full].iter().enumerate() {
                let Some((result, change)) = changed_by(row, cause_id) else { continue };
                blocks.extend((index == 0).then(|| differences::origin(&change)));
                blocks.push(self.test(row, &result));
                first.get_or_insert((result, change));
            }
            blocks.push(self.also(&rows[in_full..], total - in_full as u64));
        }
        blocks.extend(more);
        (blocks, first)
    }

    fn test(&self, row: &Row, result: &StageResult) -> Block {
        let versions = (self.columns.count() > 2).then(|| finding::versions(row, self.columns));
        let mut body = vec![Block::lines(versions)];
        body.extend(finding::what_differs(result, &[], self.medium.limit(MAX_DIFFERENCES, MAX_DIFFERENCES)));
        body.push(Block::lines(finding::outcomes_without_cause(row, self.columns)));
        body.push(Block::lines(finding::remarks(result)));
        details(Style::Name.text(name(row)), body)
    }

    /// Names `rows`, which are the first of `total`.
    fn also(&self, rows: &[Row], total: u64) -> Block {
        let lines = rows.iter().flat_map(|row| {
            let has_cause = row.changes().any(|change| change.cause_id.is_some());
            let others = if has_cause { finding::outcomes_without_cause(row, self.columns) } else { Vec::new() };
            [name(row)].into_iter().chain(others.into_iter().map(|line| format!("  {line}")))
        });
        also(lines.chain(self.medium.left_out(total - rows.len() as u64, "test")))
    }
}

/// Lines that follow the word `also:`.
pub fn also(lines: impl Iterator<Item = String>) -> Block {
    let label = |index| Style::Plain.text(if index == 0 { "also:" } else { "" });
    let rows = lines.enumerate().map(|(index, line)| [label(index), Style::Quoted.text(line)]);
    Block::Table(Table { gap: 1, ..Table::new(rows) })
}

fn name(row: &Row) -> String {
    let accepted = if Urgency::of(row) == Urgency::Accepted { " (accepted)" } else { "" };
    wording::stage_name(&row.results[0]) + accepted
}

/// The result that the cause leads to, with the finding's notes, and the change itself.
fn changed_by(row: &Row, cause_id: &str) -> Option<(StageResult, Change)> {
    row.agreements().into_iter().find_map(|agreement| {
        let change = agreement.changes.into_iter().find(|change| change.cause_id.as_deref() == Some(cause_id))?;
        Some((agreement.result, change))
    })
}
