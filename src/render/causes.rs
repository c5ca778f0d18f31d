//! The causes of drift: their table, the evidence for each, and the stages that each changes.

use super::columns::Columns;
use super::document::{Align, Block, Style, Table, Text, details, paragraph, plain_lines, section};
use super::finding;
use super::medium::Medium;
use super::urgency::{MostUrgent, Urgency};
use super::wording::{self, name, sentence};
use crate::model::{Cause, Change, Evidence, Row};
use crate::text::{count, number, shorten};

/// The table fits on a first screen.
const MAX_TABLE_ROWS: usize = 20;
/// How many stages a cause names in one line each, after those that it shows in full.
const MAX_FURTHER_STAGES: usize = 10;
/// How many stages a cause names in JUnit and in an annotation.
const MAX_NAMED_STAGES: usize = 3;
const MAX_OUTPUT_LINES: usize = 6;
const MAX_TITLE_CHARS: usize = 90;

pub fn table(causes: &[Cause], medium: Medium) -> Block {
    let row = |(index, cause): (usize, &Cause)| {
        let mut title = Style::Quoted.text(sentence(&shorten(&cause.title, MAX_TITLE_CHARS)));
        if let accepted @ 1.. = cause.stages.len() - cause.unaccepted() {
            title += format!(" ({} accepted)", number(accepted as u64));
        }
        let good = cause.good.as_deref().map_or_else(|| "none".to_owned(), name);
        let cells = [(index + 1).to_string(), number(cause.stages.len() as u64), good, name(&cause.bad)];
        cells.map(Text::from).into_iter().chain([title])
    };
    let table = Table::new(causes.iter().take(medium.limit(MAX_TABLE_ROWS, 50)).enumerate().map(row))
        .with_header(["#", "Stages", "Same on", "Differs on", "Cause"])
        .aligned(&[Align::Right, Align::Right, Align::Left]);
    let more = medium.left_out((causes.len() - table.rows.len()) as u64, "cause");
    section("Causes, worst first", [Block::Table(table)].into_iter().chain(more.map(paragraph)))
}

/// One cause, with the stages that it changes.
pub struct CauseReport<'a> {
    cause: &'a Cause,
    medium: Medium,
    max_in_full: usize,
    /// Each stage in full, and in brief.
    stages: MostUrgent<(Block, Vec<String>)>,
    now_passing: u64,
}

impl<'a> CauseReport<'a> {
    pub fn new(cause: &'a Cause, max_in_full: usize, medium: Medium) -> Self {
        let stages = MostUrgent::new(max_in_full.saturating_add(MAX_FURTHER_STAGES));
        Self { cause, medium, max_in_full, stages, now_passing: 0 }
    }

    pub fn add(&mut self, row: &Row, change: &Change, columns: &Columns) {
        let Some(result) = row.results.iter().find(|result| result.interpreter == change.bad) else { return };
        self.now_passing += u64::from(result.turned_to_passing() == Some(true));
        self.stages.add(Urgency::of(row), || {
            let file = change.file.as_deref().map(|file| format!(" of {}", name(file))).unwrap_or_default();
            let line = change.line.map(|line| format!(", line {line}{file}")).unwrap_or_default();
            let accepted = if result.accepted { " (accepted)" } else { "" };
            let mut brief = vec![format!("{}{line}{accepted}", wording::stage_name(result))];
            // An outcome that has no cause would otherwise be mentioned nowhere.
            for outcome in finding::outcomes(row) {
                if outcome.changes.iter().all(|change| change.cause_id.is_none()) {
                    let first_line = finding::lines(&outcome.result, &[]).into_iter().next().unwrap_or_default();
                    let heading = finding::outcome_heading(&outcome, columns);
                    brief.push(format!("  {heading} {}", first_line.trim_end_matches(':')));
                }
            }
            (finding::block(row, Some(columns), Some(&self.cause.id), self.medium), brief)
        });
    }

    /// The cause, and then its stages. `rank` counts from 1.
    pub fn blocks(self, rank: usize) -> Vec<Block> {
        let cause = self.cause;
        let now_failing = cause.stages.iter().filter(|stage| stage.now_fails).count() as u64;
        let mut facts = vec![versions(cause), count(cause.stages.len() as u64, "stage")];
        for (stages, before, [one, several]) in
            [(now_failing, "passed", ["fails", "fail"]), (self.now_passing, "failed", ["passes", "pass"])]
        {
            let now = if stages == 1 { one } else { several };
            facts.extend((stages > 0).then(|| format!("{} {before} as recorded and now {now}", number(stages))));
        }
        let heading = Style::Bad.text(format!("CAUSE {rank}")) + "  " + Style::Name.text(sentence(&cause.title));
        let mut blocks = vec![details(heading, [paragraph(facts.join("; ")), evidence(cause)])];

        let (stages, mut further) = (self.stages.into_items(), Vec::new());
        let more = self.medium.left_out(cause.stages.len().saturating_sub(stages.len()) as u64, "stage");
        for (index, (in_full, brief)) in stages.into_iter().enumerate() {
            if index < self.max_in_full { blocks.push(in_full) } else { further.extend(brief) }
        }
        let further = further.into_iter().chain(more).enumerate();
        let rows = further.map(|(index, line)| [if index == 0 { "also:" } else { "" }.to_owned(), line]);
        if let Some(Block::Details(_, body)) = blocks.last_mut() {
            body.push(Block::Table(Table { gap: 1, ..Table::new(rows) }));
        }
        blocks
    }
}

/// `same on 3.13.16, differs on 3.14.8`.
fn versions(cause: &Cause) -> String {
    let good = cause.good.as_deref().map(|good| format!("same on {}, ", name(good))).unwrap_or_default();
    format!("{good}differs on {}", name(&cause.bad))
}

/// What replaces a removed module, the reproducer with what it prints on each side, and the links.
fn evidence(cause: &Cause) -> Block {
    let Evidence { reproducer, good_output, bad_output, links, replacement } = &cause.evidence;
    let mut blocks = vec![Block::lines(replacement.iter().map(|text| format!("instead: {}", sentence(text))))];
    if let (Some(source), Some(good)) = (reproducer, &cause.good) {
        blocks.push(details("reproducer:", [Block::code(source.lines().map(sentence))]));
        let mut rows = Vec::new();
        for (python, output) in [(good, good_output), (&cause.bad, bad_output)] {
            let mut label = format!("{} prints:", name(python));
            let lines = output.as_deref().unwrap_or_default().lines().take(MAX_OUTPUT_LINES);
            rows.extend(lines.map(|line| [std::mem::take(&mut label), sentence(line)]));
        }
        blocks.push(Block::Table(Table { gap: 1, ..Table::new(rows) }));
    }
    for link in links {
        // A merged report could hold any text as a link, so only Python's own sites are linked to.
        let style = if Evidence::is_python_link(link) { Style::Link } else { Style::Dim };
        blocks.push(paragraph(Style::Dim.text("see ") + style.text(sentence(link))));
    }
    Block::List(blocks)
}

/// Everything that is known of a cause as plain text, for JUnit and annotations.
pub fn in_full(cause: &Cause) -> Vec<String> {
    let named = cause.stages.iter().take(MAX_NAMED_STAGES).map(|one| format!("{} {}", name(&one.id), name(&one.stage)));
    let more = if cause.stages.len() > MAX_NAMED_STAGES { ", …" } else { "" };
    let stages =
        format!("{}: {}{more}", count(cause.stages.len() as u64, "stage"), named.collect::<Vec<_>>().join(", "));
    plain_lines(&[Block::lines([sentence(&cause.title), versions(cause), stages]), evidence(cause)])
}
