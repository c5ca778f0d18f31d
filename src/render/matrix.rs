//! The table of stages by Python, and how many stages change at each upgrade.

use std::collections::BTreeSet;

use super::columns::Columns;
use super::document::{Align, Block, Style, Table, Text, paragraph, section};
use super::medium::Medium;
use super::upgrades::Upgrades;
use super::urgency::{MostUrgent, Urgency};
use super::vocabulary::Vocabulary;
use super::wording;
use crate::model::{Row, StageResult, Verdict};
use crate::text::shorten;

/// How many rows the table has without `-v`.
const MAX_ROWS: usize = 100;
const MAX_NAME_CHARS: usize = 40;

/// A cell of the table.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mark {
    Same,
    Warns,
    Drifted,
    Flaky,
    Aborted,
    NotJudged,
    Accepted,
}

impl Mark {
    fn of(result: &StageResult) -> Self {
        let finding = match result.verdict {
            Verdict::Reproduced => return if result.warnings.is_empty() { Self::Same } else { Self::Warns },
            Verdict::Drifted => Self::Drifted,
            Verdict::Flaky => Self::Flaky,
            Verdict::Aborted => Self::Aborted,
            Verdict::Corrupt | Verdict::Unrecorded => Self::NotJudged,
        };
        if result.accepted { Self::Accepted } else { finding }
    }

    fn symbol_and_meaning(self, words: Vocabulary) -> (Text, &'static str) {
        match self {
            Self::Same => (Style::Dim.text("."), words.verdict(Verdict::Reproduced)),
            Self::Warns => {
                (Style::Warning.text("w"), words.choose("reproduced with a new warning", "same, with a new warning"))
            }
            Self::Drifted => (Style::Bad.text("X"), words.verdict(Verdict::Drifted)),
            Self::Flaky => (Style::Warning.text("~"), "flaky"),
            Self::Aborted => (Style::Warning.text("!"), words.verdict(Verdict::Aborted)),
            Self::NotJudged => (Style::Bad.text("?"), words.choose("corrupt or unrecorded", "nothing to compare with")),
            Self::Accepted => (Style::Warning.text("a"), "accepted by the baseline"),
        }
    }
}

pub struct Matrix<'a> {
    columns: &'a Columns<'a>,
    words: Vocabulary,
    medium: Medium,
    /// Each stage's name, and its mark in each column.
    rows: MostUrgent<(String, Vec<Option<Mark>>)>,
    upgrades: Upgrades,
}

impl<'a> Matrix<'a> {
    pub fn new(columns: &'a Columns<'a>, words: Vocabulary, medium: Medium) -> Self {
        Self {
            columns,
            words,
            medium,
            rows: MostUrgent::new(medium.limit(MAX_ROWS, MAX_ROWS)),
            upgrades: Upgrades::default(),
        }
    }

    pub fn add(&mut self, row: &Row) {
        if !self.medium.is_verbose() && row.results.iter().all(|result| Mark::of(result) == Mark::Same) {
            return;
        }
        // The findings of the user's own code have named their Pythons, and there can be hundreds for one cause.
        let is_wanted = Vocabulary::of(&row.results[0]).is_of_records() || self.medium.is_verbose();
        if is_wanted || self.columns.count() > 2 {
            self.upgrades.add(row, self.columns);
        }
        if !is_wanted {
            return;
        }
        self.rows.add(Urgency::of(row), || {
            let mark = |column| row.results.iter().find(|result| self.columns.of(result) == Some(column)).map(Mark::of);
            (wording::stage_name(&row.results[0]), (0..self.columns.count()).map(mark).collect())
        });
    }

    pub fn blocks(self) -> [Block; 2] {
        let Self { columns, words, medium, rows, upgrades } = self;
        let (total, rows) = (rows.total, rows.into_items());
        let cells = rows.iter().map(|(name, marks)| {
            let symbols =
                marks.iter().map(|mark| mark.map(|mark| mark.symbol_and_meaning(words).0).unwrap_or_default());
            [Style::Quoted.text(shorten(name, words.choose(MAX_NAME_CHARS, 2 * MAX_NAME_CHARS)))]
                .into_iter()
                .chain(symbols)
        });
        let header = [String::new()].into_iter().chain(columns.labels());
        let mut body = vec![Block::Table(Table::new(cells).with_header(header).aligned(&[Align::Left, Align::Center]))];
        body.extend(medium.left_out(total - rows.len() as u64, words.noun()).map(paragraph));
        let used: BTreeSet<Mark> = rows.iter().flat_map(|(_, marks)| marks).flatten().copied().collect();
        let key = used
            .into_iter()
            .map(|mark| mark.symbol_and_meaning(words))
            .map(|(mark, text)| format!("{} {text}", mark.plain()));
        body.extend((total > 0).then(|| paragraph(Style::Dim.text(key.collect::<Vec<_>>().join("   ")))));

        let steps = upgrades.steps(columns, words).into_iter();
        let steps =
            steps.map(|step| [format!("{} to {}", columns.label(step.from), columns.label(step.to)), step.words]);
        [
            section("Results by Python", body),
            section(format!("{} that change at each upgrade", words.heading()), [Block::Table(Table::new(steps))]),
        ]
    }
}
