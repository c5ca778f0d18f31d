//! The comparison as JSON, which docs/compare.md describes.

use std::io::Write;

use anyhow::Result;
use serde::Serialize;

use crate::model::{Difference, Reason, Verdict};
use crate::store::{COMPARISON_VERSION, Comparison, OnPython, PythonPair, Transition};

#[derive(Serialize)]
struct ComparisonJson<'a> {
    format_version: u64,
    command: &'static str,
    old_report: &'a str,
    new_report: &'a str,
    pythons: &'a [PythonPair<'a>],
    notes: Vec<String>,
    new: Vec<Listed<'a>>,
    fixed: Vec<Listed<'a>>,
    changed: Vec<Listed<'a>>,
    added: Vec<Listed<'a>>,
    removed: Vec<Listed<'a>>,
    replaced: Vec<Listed<'a>>,
    unselected: Vec<Listed<'a>>,
    unchanged: usize,
}

#[derive(Serialize)]
struct Listed<'a> {
    id: &'a str,
    stage: &'a str,
    file: &'a str,
    line: u64,
    script_replaced: bool,
    old: Option<OutcomeJson<'a>>,
    new: Option<OutcomeJson<'a>>,
}

#[derive(Serialize)]
struct OutcomeJson<'a> {
    interpreter: &'a str,
    verdict: Verdict,
    reason: Option<Reason>,
    message: Option<&'a str>,
    differences: &'a [Difference],
    accepted: bool,
}

impl<'a> OutcomeJson<'a> {
    fn of(result: &'a OnPython) -> Self {
        let finding = result.finding.as_deref();
        Self {
            interpreter: &result.python.label,
            verdict: finding.map_or(Verdict::Reproduced, |finding| finding.verdict),
            reason: finding.and_then(|finding| finding.reason),
            message: finding.and_then(|finding| finding.message.as_deref()),
            differences: finding.map_or(&[], |finding| &finding.differences),
            accepted: finding.is_some_and(|finding| finding.accepted),
        }
    }
}

pub fn write(out: &mut dyn Write, comparison: &Comparison) -> Result<()> {
    let list = |transition| {
        comparison
            .with(transition)
            .map(|pair| Listed {
                id: &pair.stage.id,
                stage: &pair.stage.stage,
                file: &pair.stage.file,
                line: pair.stage.line,
                script_replaced: pair.is_script_replaced,
                old: pair.old.map(OutcomeJson::of),
                new: pair.new.map(OutcomeJson::of),
            })
            .collect::<Vec<_>>()
    };
    let document = ComparisonJson {
        format_version: COMPARISON_VERSION,
        command: "compare",
        old_report: &comparison.old.file,
        new_report: &comparison.new.file,
        pythons: &comparison.pythons,
        notes: comparison.notes(),
        new: list(Transition::New),
        fixed: list(Transition::Fixed),
        changed: list(Transition::Changed),
        added: list(Transition::Added),
        removed: list(Transition::Removed),
        replaced: list(Transition::Replaced),
        unselected: list(Transition::Unselected),
        unchanged: comparison.with(Transition::Unchanged).count(),
    };
    serde_json::to_writer_pretty(&mut *out, &document)?;
    Ok(writeln!(out)?)
}
