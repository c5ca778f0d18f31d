//! The JSON that the page's scripts draw from. script/model.js reads it.

use std::collections::{HashMap, HashSet};
use std::io::Write;

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use super::detail::{Depth, SharedResult, StagePanel, block};
use super::origin::Origin;
use crate::model::{Cause, CheckSummary, Evidence, Row, StageResult, Unit, Verdict};
use crate::render::columns::Columns;
use crate::render::upgrades::{Profile, UpgradeEffect, Upgrades};
use crate::render::vocabulary::Vocabulary;
use crate::render::wording::{self, name, sentence};
use crate::render::{causes, suites};
use crate::settings::Target;
use crate::store::{Agreement, Report};

/// Findings carry their contract, checks and source until they have added this much to the page,
/// then only their differences, then only their verdict.
const FULL_DETAIL_BYTES: usize = 20_000_000;
const ANY_DETAIL_BYTES: usize = 30_000_000;
/// Stages that reproduced have room of their own, so that they cannot crowd out a finding.
const REPRODUCED_BYTES: usize = 8_000_000;
/// A reproducer and what it prints are cut to this length.
const MAX_EVIDENCE_CHARS: usize = 4000;

/// How many of its places in the project a cause shows.
const MAX_EXAMPLES: usize = 3;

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
    /// Present for the user's own code.
    Option<OwnRow>,
);

/// What the row is counted as, how many of those it stands for, its role, and its name if that is not `ID::STAGE`.
#[derive(Serialize)]
struct OwnRow(StringIndex, u64, Role, Option<String>);

#[derive(Serialize, Clone, Copy, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
enum Role {
    Judged,
    Skipped,
    /// A finding that belongs to no test.
    Outside,
    /// It only carries a test file's warnings and notes.
    File,
}

/// Where a cause shows in the user's own code.
#[derive(Default)]
struct Examples {
    places: HashSet<Option<String>>,
    first: Vec<Value>,
}

struct Rows<'a> {
    columns: Columns<'a>,
    causes: HashMap<&'a str, usize>,
    examples: Vec<Examples>,
    has_baseline: bool,
    upgrades: Upgrades,
    strings: HashMap<String, StringIndex>,
    last_record: Option<(u64, String)>,
    finding_bytes: usize,
    reproduced_bytes: usize,
}

pub fn write(out: &mut dyn Write, report: &Report) -> Result<()> {
    let causes = report.causes()?;
    let mut rows = Rows {
        columns: Columns::new(&report.head.interpreters),
        causes: causes.iter().map(|cause| cause.id.as_str()).zip(0..).collect(),
        examples: causes.iter().map(|_| Examples::default()).collect(),
        has_baseline: report.head.baseline.is_some(),
        upgrades: Upgrades::default(),
        strings: HashMap::new(),
        last_record: None,
        finding_bytes: 0,
        reproduced_bytes: 0,
    };
    write!(out, "<script type=\"application/json\" id=\"data\">{{\"stages\":[")?;
    let mut separator = "";
    for row in report.rows() {
        for stage in rows.stages(&row?)? {
            writeln!(out, "{}{}", std::mem::replace(&mut separator, ","), script_json(&stage)?)?;
        }
    }
    let words = Vocabulary::of_report(report);
    let mut strings: Vec<_> = rows.strings.iter().collect();
    strings.sort_unstable_by_key(|(_, index)| **index);
    let compares = report.head.compares_pythons();
    let rest = json!({
        "strings": strings.into_iter().map(|(text, _)| text).collect::<Vec<_>>(),
        "pythons": rows.columns.labels().collect::<Vec<_>>(),
        "noun": words.noun(),
        "isOfRecords": words.is_of_records(),
        "names": {
            "reproduced": words.verdict(Verdict::Reproduced),
            "drifted": words.verdict(Verdict::Drifted),
            "unchecked": Vocabulary::Tests.verdict(Verdict::Aborted),
            "stops": UpgradeEffect::Stops.name(words),
            "starts": UpgradeEffect::Starts.name(words),
            "differsOtherwise": UpgradeEffect::DiffersOtherwise.name(words),
        },
        "comparesPythons": compares,
        "hasBaseline": report.head.baseline.is_some(),
        "profiles": rows.upgrades.profiles().into_iter().map(|one| profile(one, compares)).collect::<Vec<_>>(),
        "upgrades": rows.upgrades.steps(&rows.columns, words),
        "causes": causes.iter().zip(&rows.examples).map(|(one, examples)| cause(one, examples)).collect::<Vec<_>>(),
    });
    Ok(writeln!(out, "],\"run\":{}}}</script>", script_json(&rest)?)?)
}

impl Rows<'_> {
    fn intern(&mut self, text: String) -> StringIndex {
        let next = self.strings.len();
        *self.strings.entry(text).or_insert(next)
    }

    /// A test file's row becomes one for each of its tests, so that the page counts and finds tests.
    fn stages(&mut self, row: &Row) -> Result<Vec<StageRow>> {
        if row.results[0].unit != Unit::File {
            self.add_examples(row);
            return Ok(vec![self.stage(row)?]);
        }
        let has_messages = row.results.iter().any(|result| !result.warnings.is_empty() || !result.notes.is_empty());
        let mut stages = if has_messages { vec![self.stage(row)?] } else { Vec::new() };
        let profile = self.upgrades.add(row, &self.columns);
        for (stage, test) in row.other_tests() {
            stages.push(self.test(&row.results[0], stage, test, profile));
        }
        Ok(stages)
    }

    /// The id, the title and the category, unless the row before has the same.
    fn case(&mut self, first: &StageResult) -> (Option<String>, Option<String>, Option<StringIndex>) {
        let case = (first.record_index, first.id.clone());
        if self.last_record.replace(case.clone()) == Some(case) {
            return (None, None, None);
        }
        let (title, category) = match first.target() {
            Target::Record => (first.title.as_deref(), first.category.as_deref().unwrap_or("(no category)")),
            Target::Script | Target::Suite => (None, first.id.as_str()),
        };
        (Some(name(&first.id)), title.map(sentence), Some(self.intern(name(category))))
    }

    fn test(&mut self, file: &StageResult, stage: &str, test: &CheckSummary, profile: usize) -> StageRow {
        let ((id, title, category), outcome) = (self.case(file), suites::outcome(test));
        let role = if outcome == "skipped" { Role::Skipped } else { Role::Judged };
        let label = (test.check == file.id).then(|| name(&file.id));
        let own = OwnRow(self.intern(Vocabulary::Tests.noun().to_owned()), 1, role, label);
        let [stage, outcome, file] = [sentence(stage), outcome, sentence(&file.file)].map(|text| self.intern(text));
        StageRow(id, title, category, stage, outcome, file, profile, Vec::new(), Vec::new(), None, Some(own))
    }

    fn own_row(&mut self, row: &Row) -> Option<OwnRow> {
        let (first, counts) = (&row.results[0], row.counts());
        let words = Some(Vocabulary::of(first)).filter(|words| !words.is_of_records())?;
        let (size, role) = match counts.changed.saturating_add(counts.not_checked).saturating_add(counts.same) {
            _ if first.unit == Unit::File => (0, Role::File),
            0 => (0, Role::Outside),
            size => (size, Role::Judged),
        };
        let label = (first.unit != Unit::Test).then(|| wording::stage_name(first));
        Some(OwnRow(self.intern(words.noun().to_owned()), size, role, label))
    }

    fn add_examples(&mut self, row: &Row) {
        if row.explanation.is_none() || row.results[0].target() == Target::Record {
            return;
        }
        for Agreement { result, interpreters, changes } in row.agreements() {
            let agreement = Agreement { result, interpreters, changes: Vec::new() };
            for change in &changes {
                let Some(&cause) = change.cause_id.as_deref().and_then(|id| self.causes.get(id)) else { continue };
                let (examples, origin) = (&mut self.examples[cause], Origin::of(change));
                let is_new = examples.places.insert(origin.as_ref().map(|origin| origin.place.clone()));
                if is_new && examples.first.len() < MAX_EXAMPLES {
                    examples.first.push(json!({
                        "origin": origin,
                        "name": wording::stage_name(&agreement.result),
                        "result": SharedResult::of(&agreement, &row.results, &self.columns, false, self.has_baseline),
                        "next": causes::next_step(&agreement.result, Some(change), self.has_baseline),
                    }));
                }
            }
        }
    }

    fn stage(&mut self, row: &Row) -> Result<StageRow> {
        let first = &row.results[0];
        let (id, title, category) = self.case(first);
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
            id,
            title,
            category,
            self.intern(if first.unit == Unit::Test { sentence(&first.stage) } else { name(&first.stage) }),
            self.intern(outcome),
            self.intern(sentence(&first.file)),
            self.upgrades.add(row, &self.columns),
            causes,
            warnings,
            self.detail(row)?,
            self.own_row(row),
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
        let detail = serde_json::to_string(&StagePanel::of(row, &self.columns, depth, self.has_baseline))?;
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

fn cause(cause: &Cause, examples: &Examples) -> Value {
    let Evidence { reproducer, good_output, bad_output, links, replacement, package } = &cause.evidence;
    let text = |text: &Option<String>| text.as_deref().map(|text| block(text.trim_end(), MAX_EVIDENCE_CHARS));
    json!({
        "id": name(&cause.id),
        "title": sentence(&cause.title),
        "good": cause.good.as_deref().map(name),
        "bad": name(&cause.bad),
        "examples": examples.first,
        "places": examples.places.len(),
        "reproducer": text(reproducer),
        "outputs": [text(good_output), text(bad_output)],
        "package": package.as_ref().map(|package| sentence(&package.to_string())),
        "replacement": replacement.as_deref().map(sentence),
        "links": links.iter().filter(|link| Evidence::is_python_link(link)).collect::<Vec<_>>(),
    })
}

/// Without a `<`, nothing can end the script element or open a comment in it.
fn script_json(value: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(value)?.replace('<', "\\u003c"))
}
