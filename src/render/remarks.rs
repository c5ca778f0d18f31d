//! Warnings and notes gathered by their text, since one of them often comes in thousands of stages.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use anyhow::Result;

use super::columns::Columns;
use super::style::BOLD;
use super::wording::sentence;
use crate::model::{Row, StageResult};
use crate::store::Report;
use crate::text::{count, number};

pub const WARNINGS_HEADING: &str = "New warnings, which may be errors in a later Python";
/// Unless all are wanted: how many texts are kept, and how many stages each names.
const MOST_TEXTS: usize = 20;
const NAMED_STAGES: usize = 3;

/// Where one warning or note appears.
#[derive(Default)]
struct Remark {
    columns: BTreeSet<usize>,
    stages: u64,
    named: Vec<String>,
}

#[derive(Default)]
pub struct Remarks {
    by_text: BTreeMap<String, Remark>,
    /// How often a text came for which there was no room.
    pub left_out: u64,
}

impl Remarks {
    /// The Python warnings that the recordings lack.
    pub fn warnings(report: &Report, keeps_all: bool) -> Result<Self> {
        let (mut warnings, columns) = (Self::default(), Columns::new(&report.head.interpreters));
        for row in report.has_warnings.then(|| report.rows()).into_iter().flatten() {
            warnings.add(&row?, &columns, keeps_all, |result| &result.warnings);
        }
        Ok(warnings)
    }

    pub fn add<'r>(
        &mut self,
        row: &'r Row,
        columns: &Columns,
        keeps_all: bool,
        of: impl Fn(&'r StageResult) -> &'r [String],
    ) {
        let mut texts = BTreeMap::<&str, BTreeSet<usize>>::new();
        for result in &row.results {
            of(result).iter().for_each(|text| texts.entry(text).or_default().extend(columns.of(result)));
        }
        for (text, columns) in texts {
            let text = sentence(text);
            if !keeps_all && self.by_text.len() >= MOST_TEXTS && !self.by_text.contains_key(&text) {
                self.left_out += 1;
                continue;
            }
            let remark = self.by_text.entry(text).or_default();
            remark.columns.extend(columns);
            remark.stages += 1;
            remark.named.extend((keeps_all || remark.named.len() < NAMED_STAGES).then(|| row.name()));
        }
    }

    /// Each text, and where it appears: `on 3.12.14 in FX-1 broken and 2 more stages`.
    pub fn entries(&self, columns: &Columns) -> impl Iterator<Item = (&str, String)> {
        self.by_text.iter().map(move |(text, Remark { columns: on, stages, named })| {
            let more = Some(stages - named.len() as u64).filter(|more| *more > 0);
            let more = more.map(|more| format!(" and {}", count(more, "more stage"))).unwrap_or_default();
            (text.as_str(), format!("on {} in {}{more}", columns.spell(on), named.join(", ")))
        })
    }

    /// As a section of the terminal's report.
    pub fn write(&self, out: &mut dyn Write, heading: &str, columns: &Columns) -> io::Result<()> {
        if self.by_text.is_empty() {
            return Ok(());
        }
        writeln!(out, "{BOLD}{heading}{BOLD:#}\n")?;
        self.entries(columns).try_for_each(|(text, place)| writeln!(out, "  {text}\n    {place}"))?;
        if self.left_out > 0 {
            writeln!(out, "  -v lists {} more", number(self.left_out))?;
        }
        writeln!(out)
    }
}
