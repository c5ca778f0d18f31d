//! The JSON that the page's scripts draw from. script/model.js reads it.

use std::collections::HashMap;
use std::io::Write;

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use super::detail::{Depth, StagePanel, block};
use crate::model::{Cause, Evidence, Row, Verdict};
use crate::render::columns::Columns;
use crate::render::upgrades::{Profile, Upgrades};
use crate::render::vocabulary::Vocabulary;
use crate::render::wording::{self, name, sentence};
use crate::store::Report;

/// Findings carry their contract, checks and source until they have added this much to the page,
/// then only their differences, then only their verdict.
const FULL_DETAIL_BYTES: usize = 20_000_000;
const ANY_DETAIL_BYTES: usize = 30_000_000;
/// Stages that reproduced have room of their own, so that they cannot crowd out a finding.
const REPRODUCED_BYTES: usize = 8_000_000;
/// A reproducer and what it prints are cut to this length.
const MAX_EVIDENCE_CHARS: usize = 4000;

/// An index into the table of strings that repeat.
type StringIndex = usize;

/// The long list comes as arrays, since its field names would take more room than its values.
#[derive(Serialize)]
struct StageRow(
    /// The case's id, its title and its category. All three are null in the case's later stages.
    Option<String>,
    Option<String>,
    Option<StringIndex>,
    /// The stage's name, what became of it, and the file that it is in.
    StringIndex,
    StringIndex,
    StringIndex,
    /// The number of its profile.
    usize,
    /// Its causes and its warnings, each with the column of a Python that has it.
    Vec<(usize, usize)>,
    Vec<(StringIndex, usize)>,
    /// Its detail as JSON text, which the page parses only when it is needed.
    Option<String>,
);

struct Rows<'a> {
    columns: Columns<'a>,
    causes: HashMap<&'a str, usize>,
    upgrades: Upgrades,
    strings: HashMap<String, StringIndex>,
    last_record: Option<u64>,
    finding_bytes: usize,
    reproduced_bytes: usize,
}

pub fn write(out: &mut dyn Write, report: &Report) -> Result<()> {
    let causes = report.causes()?;
    let mut rows = Rows {
        columns: Columns::new(&report.head.interpreters),
        causes: causes.iter().map(|cause| cause.id.as_str()).zip(0..).collect(),
        upgrades: Upgrades::default(),
        strings: HashMap::new(),
        last_record: None,
        finding_bytes: 0,
        reproduced_bytes: 0,
    };
    write!(out, "<script type=\"application/json\" id=\"data\">{{\"stages\":[")?;
    for (index, row) in report.rows().enumerate() {
        writeln!(out, "{}{}", if index > 0 { "," } else { "" }, script_json(&rows.stage(row?)?)?)?;
    }
    let mut strings: Vec<_> = rows.strings.iter().collect();
    strings.sort_unstable_by_key(|(_, index)| **index);
    let compares = report.head.compares_pythons();
    let rest = json!({
        "strings": strings.into_iter().map(|(text, _)| text).collect::<Vec<_>>(),
        "pythons": rows.columns.labels().collect::<Vec<_>>(),
        "comparesPythons": compares,
        "hasBaseline": report.head.baseline.is_some(),
        "profiles": rows.upgrades.profiles().into_iter().map(|one| profile(one, compares)).collect::<Vec<_>>(),
        "upgrades": rows.upgrades.steps(&rows.columns, Vocabulary::of_report(report)),
        "causes": causes.iter().map(cause).collect::<Vec<_>>(),
    });
    Ok(writeln!(out, "],\"run\":{}}}</script>", script_json(&rest)?)?)
}

impl Rows<'_> {
    fn intern(&mut self, text: String) -> StringIndex {
        let next = self.strings.len();
        *self.strings.entry(text).or_insert(next)
    }

    fn stage(&mut self, row: Row) -> Result<StageRow> {
        let first = &row.results[0];
        let opens_case = self.last_record.replace(first.record_index) != Some(first.record_index);
        let finding = row.results.iter().find(|result| result.verdict != Verdict::Reproduced);
        let outcome = wording::outcome(finding.unwrap_or(first));
        let causes = row.changes().filter_map(|change| {
            let result = row.results.iter().find(|result| result.interpreter == change.bad)?;
            Some((*self.causes.get(change.cause_id.as_deref()?)?, self.columns.of(result)?))
        });
        let (causes, mut warnings) = (causes.collect(), Vec::new());
        for result in &row.results {
            let Some(column) = self.columns.of(result) else { continue };
            warnings.extend(result.warnings.iter().map(|warning| (self.intern(sentence(warning)), column)));
        }
        Ok(StageRow(
            opens_case.then(|| name(&first.id)),
            first.title.as_deref().filter(|_| opens_case).map(sentence),
            opens_case.then(|| self.intern(name(first.category.as_deref().unwrap_or("(no category)")))),
            self.intern(name(&first.stage)),
            self.intern(outcome),
            self.intern(sentence(&first.file)),
            self.upgrades.add(&row, &self.columns),
            causes,
            warnings,
            self.detail(&row)?,
        ))
    }

    fn detail(&mut self, row: &Row) -> Result<Option<String>> {
        let is_finding = row.results.iter().any(|result| result.verdict != Verdict::Reproduced);
        let has_detail = row.results.iter().any(|result| result.context.is_some() || !result.notes.is_empty());
        let used = if is_finding { &mut self.finding_bytes } else { &mut self.reproduced_bytes };
        let depth = match (is_finding, *used) {
            (true, ..FULL_DETAIL_BYTES) => Depth::Full,
            (true, ..ANY_DETAIL_BYTES) => Depth::Brief,
            (false, ..REPRODUCED_BYTES) if has_detail => Depth::Full,
            _ => return Ok(None),
        };
        let detail = serde_json::to_string(&StagePanel::of(row, &self.columns, depth))?;
        // Quotes are escaped once more on their way into the page.
        *used += detail.len() + detail.matches(['"', '\\']).count() + 5 * detail.matches('<').count();
        Ok(Some(detail))
    }
}

/// Includes the effect of going from each Python to each other one, so that the page need not know the rule.
fn profile(profile: &Profile, compares_pythons: bool) -> Value {
    let columns = || 0..if compares_pythons { profile.cells.len() } else { 0 };
    let effects: Vec<_> =
        columns().map(|from| columns().map(|to| profile.effect(from, to)).collect::<Vec<_>>()).collect();
    json!({"cells": profile.cells, "effects": effects})
}

fn cause(cause: &Cause) -> Value {
    let Evidence { reproducer, good_output, bad_output, links, replacement } = &cause.evidence;
    let text = |text: &Option<String>| text.as_deref().map(|text| block(text.trim_end(), MAX_EVIDENCE_CHARS));
    json!({
        "id": name(&cause.id),
        "title": sentence(&cause.title),
        "good": cause.good.as_deref().map(name),
        "bad": name(&cause.bad),
        "reproducer": text(reproducer),
        "outputs": [text(good_output), text(bad_output)],
        "replacement": replacement.as_deref().map(sentence),
        "links": links.iter().filter(|link| Evidence::is_python_link(link)).collect::<Vec<_>>(),
    })
}

/// Without a `<`, nothing can end the script element or open a comment in it.
fn script_json(value: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(value)?.replace('<', "\\u003c"))
}
