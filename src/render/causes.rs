//! The causes of drift: their table, the evidence for each, and the stages that each changes.

use super::columns::Columns;
use super::document::{Align, Block, Style, Table, Text, details, paragraph, plain_lines, section};
use super::finding;
use super::medium::Medium;
use super::test_groups::{self, TestGroups};
use super::urgency::{MostUrgent, Urgency};
use super::vocabulary::{self, Vocabulary};
use super::wording::{self, agreeing, name, sentence};
use crate::model::{Cause, Change, Evidence, Row, StageResult, Touched, Unit};
use crate::settings::Target;
use crate::text::{number, shorten};

/// The table fits on a first screen.
const MAX_TABLE_ROWS: usize = 20;
/// How many stages a cause names in one line each, after those that it shows in full.
const MAX_FURTHER_STAGES: usize = 10;
/// How many stages a cause names in JUnit and in an annotation.
const MAX_NAMED_STAGES: usize = 3;
/// How many origins in the project a cause shows, in a terminal without `-v` and in a file.
const MAX_ORIGINS: usize = 3;
const MAX_ORIGINS_IN_FILE: usize = 20;
const MAX_OUTPUT_LINES: usize = 6;
const MAX_TITLE_CHARS: usize = 90;

pub fn table(causes: &[Cause], words: Vocabulary, medium: Medium) -> Block {
    if causes.len() < 2 && !medium.is_file() {
        return Block::List(Vec::new());
    }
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
        .with_header(["#", &words.heading(), "Same on", "Differs on", "Cause"])
        .aligned(&[Align::Right, Align::Right, Align::Left]);
    let more = medium.left_out((causes.len() - table.rows.len()) as u64, "cause");
    section("Causes, worst first", [Block::Table(table)].into_iter().chain(more.map(paragraph)))
}

/// One cause, with the stages that it changes.
pub struct CauseReport<'a> {
    cause: &'a Cause,
    medium: Medium,
    has_baseline: bool,
    max_in_full: usize,
    /// Each stage or script in full, and in brief.
    stages: MostUrgent<(Block, Vec<String>)>,
    tests: TestGroups<'a>,
    /// For the first of the user's scripts, what to do about it.
    next_for_script: Option<String>,
    now_passing: u64,
}

impl<'a> CauseReport<'a> {
    pub fn new(cause: &'a Cause, max_in_full: usize, has_baseline: bool, columns: &'a Columns, medium: Medium) -> Self {
        let stages = MostUrgent::new(max_in_full.saturating_add(MAX_FURTHER_STAGES));
        let tests = TestGroups::new(columns, medium);
        Self { cause, medium, has_baseline, max_in_full, stages, tests, next_for_script: None, now_passing: 0 }
    }

    pub fn add(&mut self, row: &Row, change: &Change, columns: &Columns) {
        let Some(result) = row.results.iter().find(|result| result.interpreter == change.bad) else { return };
        self.now_passing += u64::from(result.turned_to_passing() == Some(true));
        if result.target() == Target::Suite {
            return self.tests.add_by_origin(row, change);
        }
        if result.target() == Target::Script && !result.accepted {
            self.next_for_script.get_or_insert_with(|| next_step(result, Some(change), self.has_baseline));
        }
        self.stages.add(Urgency::of(row), || {
            let file = change.file.as_deref().filter(|file| *file != result.id);
            let file = file.map(|file| format!(" of {}", name(file))).unwrap_or_default();
            let line = change.line.map(|line| format!(", line {line}{file}")).unwrap_or_default();
            let accepted = if result.accepted { " (accepted)" } else { "" };
            let mut brief = vec![format!("{}{line}{accepted}", wording::stage_name(result))];
            brief.extend(finding::outcomes_without_cause(row, columns).iter().map(|line| format!("  {line}")));
            (finding::block(row, Some(columns), Some(&self.cause.id), self.medium), brief)
        });
    }

    /// The cause with its tests, and then its stages and scripts. `rank` counts from 1.
    pub fn blocks(self, rank: usize) -> Vec<Block> {
        let cause = self.cause;
        let now_failing = cause.stages.iter().filter(|stage| stage.now_fails).count() as u64;
        let mut facts = vec![versions(cause), size(cause)];
        for (stages, before, [one, several]) in
            [(now_failing, "passed", ["fails", "fail"]), (self.now_passing, "failed", ["passes", "pass"])]
        {
            let before = format!("{before}{} and now", words(cause).choose(" as recorded", ""));
            facts.extend(
                (stages > 0).then(|| agreeing(stages, &format!("{before} {one}"), &format!("{before} {several}"))),
            );
        }
        let heading = Style::Bad.text(format!("CAUSE {rank}")) + "  " + Style::Name.text(sentence(&cause.title));
        let (tests, first) = self.tests.under_cause(&cause.id, self.medium.limit(MAX_ORIGINS, MAX_ORIGINS_IN_FILE));
        let mut body = vec![paragraph(facts.join("; ")), Block::List(tests), evidence(cause)];
        let next_for_script = self.next_for_script.filter(|_| first.is_none()).map(|step| format!("next: {step}"));
        if let Some((result, change)) = first {
            let next = format!("next: {}", next_step(&result, Some(&change), self.has_baseline));
            body.push(Block::lines([next].into_iter().chain(finding::rerun(&result).map(|it| format!("rerun: {it}")))));
        }
        let mut blocks = vec![details(heading, body)];

        let (total, stages, mut further) = (self.stages.total, self.stages.into_items(), Vec::new());
        let others = cause.stages.iter().filter(|one| one.target != Target::Suite).map(|one| one.target.into());
        let noun = others.reduce(Vocabulary::and).unwrap_or(Vocabulary::Records).noun();
        let more = self.medium.left_out(total - stages.len() as u64, noun);
        for (index, (in_full, brief)) in stages.into_iter().enumerate() {
            if index < self.max_in_full { blocks.push(in_full) } else { further.extend(brief) }
        }
        if let Some(Block::Details(_, body)) = blocks.last_mut() {
            body.push(test_groups::also(further.into_iter().chain(more)));
            body.push(Block::lines(next_for_script));
        }
        blocks
    }
}

fn words(cause: &Cause) -> Vocabulary {
    cause.stages.iter().map(|one| one.target.into()).reduce(Vocabulary::and).unwrap_or(Vocabulary::Records)
}

/// `2 tests and 1 script`.
fn size(cause: &Cause) -> String {
    vocabulary::count_each(cause.stages.iter().map(|one| one.target))
}

/// What the user can do about a change in their own code.
pub fn next_step(result: &StageResult, change: Option<&Change>, has_baseline: bool) -> String {
    let place = change.and_then(|it| it.file.as_deref().filter(|file| !file.starts_with('<')).zip(it.line));
    let place = place.map_or_else(|| "your code".to_owned(), |(file, line)| format!("{}:{line}", sentence(file)));
    let flags = if has_baseline { "--update-baseline" } else { "--baseline FILE --update-baseline" };
    match &result.reference {
        Some(_) => format!("make {place} do the same on both, or accept the change with {flags}"),
        None => format!("mend {place}, or keep the new output with `verify --accept`"),
    }
}

/// `same on 3.13.16, differs on 3.14.8`.
fn versions(cause: &Cause) -> String {
    let good = cause.good.as_deref().map(|good| format!("same on {}, ", name(good))).unwrap_or_default();
    format!("{good}differs on {}", name(&cause.bad))
}

/// What replaces a removed module, the reproducer with what it prints on each side, and the links.
fn evidence(cause: &Cause) -> Block {
    let Evidence { reproducer, good_output, bad_output, links, replacement, package } = &cause.evidence;
    let mut blocks = vec![Block::lines(replacement.iter().map(|text| format!("instead: {}", sentence(text))))];
    blocks.extend(package.iter().map(|package| paragraph(format!("package: {}", sentence(&package.to_string())))));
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
    let full_name = |one: &Touched| wording::subject_name(&one.id, &one.stage, Unit::Test, one.target);
    let named = cause.stages.iter().take(MAX_NAMED_STAGES).map(full_name);
    let more = if cause.stages.len() > MAX_NAMED_STAGES { ", …" } else { "" };
    let stages = format!("{}: {}{more}", size(cause), named.collect::<Vec<_>>().join(", "));
    plain_lines(&[Block::lines([sentence(&cause.title), versions(cause), stages]), evidence(cause)])
}
