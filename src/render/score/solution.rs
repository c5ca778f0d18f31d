//! The document of `score --solution`: one repair beside the recorded stages, and the calls that it got wrong.

use std::io::Write;

use anyhow::Result;

use super::checks::{evaluated, explain, label};
use super::document;
use crate::case::Case;
use crate::features::score::{Call, Judgement, recorded_checks};
use crate::render::document::{Block, Headline, Style, Table, Text, details, paragraph};
use crate::render::format::{Format, Render};
use crate::render::medium::Medium;
use crate::render::wording::{name, sentence};
use crate::store::score::Score;
use crate::text::count;

/// Without `-v`, this many calls of a check are shown, and this many lines of a stream.
const MAX_CALLS: usize = 3;
const MAX_LINES: usize = 60;

pub struct Solution<'a> {
    score: &'a Score,
    case: &'a Case,
    judgement: &'a Judgement,
    /// Each recorded stage's name, and whether it passed each of the solution's checks.
    stages: Vec<(String, Vec<Option<bool>>)>,
}

impl<'a> Solution<'a> {
    /// `None` if the solution could not be scored.
    pub fn new(score: &'a Score, case: &'a Case) -> Option<Self> {
        let judgement = &score.samples.first().filter(|_| !score.tasks.is_empty())?.judgement;
        let stages = case.stages.iter().filter_map(|stage| {
            let recorded = recorded_checks(stage.recording.as_ref()?);
            let passed = judgement.checks.iter().enumerate().map(|(index, graded)| {
                recorded.get(index).filter(|check| graded.variant.is_none() && check.label() == graded.check)?.passed()
            });
            Some((name(&stage.name), passed.collect()))
        });
        Some(Self { score, case, judgement, stages: stages.collect() })
    }

    /// `Some(true)` if it mends a check that the first stage fails, and `Some(false)` if it breaks one.
    fn change(&self, index: usize) -> Option<bool> {
        let (before, now) = (self.stages.first()?.1[index]?, self.judgement.checks[index].passed);
        (before != now).then_some(now)
    }

    /// What came of `--variants`. They run in order until one fails, which the result then names.
    fn variants(&self) -> Option<String> {
        let all = &self.score.tasks.first().filter(|_| self.score.run.variants)?.info.variants;
        let passed: Vec<String> = self.judgement.variants_passed.iter().map(u32::to_string).collect();
        let has_begun = !self.judgement.checks.is_empty()
            && self.judgement.checks.iter().all(|it| it.passed || it.variant.is_some());
        match passed.as_slice() {
            _ if all.is_empty() => Some("the case has no variants".to_owned()),
            [] if has_begun => None,
            [] => Some("its variants were not run".to_owned()),
            _ => Some(format!("the variants N = {} ran and passed", passed.join(", "))),
        }
    }

    fn table(&self) -> Table {
        let outcome = |passed| match passed {
            Some(true) => Style::Dim.text("pass"),
            Some(false) => "fail".into(),
            None => Style::Dim.text("-"),
        };
        let rows = self.judgement.checks.iter().enumerate().map(|(index, check)| {
            let outcomes = self.stages.iter().map(move |(_, passed)| passed[index]).chain([Some(check.passed)]);
            let change = |mends| if mends { Style::Good.text("mended") } else { Style::Bad.text("broke") };
            [Text::from(label(check))].into_iter().chain(outcomes.map(outcome)).chain(self.change(index).map(change))
        });
        let stages = self.stages.iter().map(|(stage, _)| stage.as_str());
        Table::new(rows).with_header(["check"].into_iter().chain(stages).chain(["solution"]))
    }
}

impl Render for Solution<'_> {
    const FILE_FORMATS: &'static [Format] = Score::FILE_FORMATS;

    fn headline(&self, _: Medium) -> Headline {
        let checks = self.judgement.checks.len();
        let (status, mut totals) = if self.judgement.passed {
            (Style::Success.text("PASSED"), format!("all {}", count(self.judgement.checks_total, "check")))
        } else {
            (Style::Bad.text("FAILED"), sentence(self.judgement.cause()))
        };
        totals.extend(self.variants().map(|text| format!("; {text}")));
        if let Some((stage, _)) = self.stages.first().filter(|_| checks > 0) {
            let total = |change| (0..checks).filter(|&index| self.change(index) == Some(change)).count();
            totals += &format!("; against {stage} it mends {} and breaks {}", total(true), total(false));
        }
        Headline { title: "failmap score", status, totals, legend: String::new() }
    }

    fn body(&self, medium: Medium) -> Result<Vec<Block>> {
        let title = Style::Quoted.text(name(self.case.field("title").unwrap_or_default()));
        let mut blocks =
            vec![paragraph(Style::Name.text(name(&self.case.id)) + "  " + title), Block::Table(self.table())];
        if let Some(transcript) = &self.judgement.transcript {
            blocks.extend([stream("stdout", &transcript.stdout, medium), stream("stderr", &transcript.stderr, medium)]);
            blocks.extend(
                self.judgement.last_call.iter().map(|it| details("the script ended in or after this call", [call(it)])),
            );
        }
        let failures = self.judgement.checks.iter().filter(|check| !check.passed).map(|check| {
            let last_calls = &check.calls[check.calls.len().saturating_sub(medium.limit(MAX_CALLS, MAX_CALLS))..];
            details(format!("check \"{}\": {}", label(check), explain(check)), last_calls.iter().map(call))
        });
        blocks.extend([Block::List(failures.collect()), Block::List(document::notes_and_citation(self.score, medium))]);
        Ok(blocks)
    }

    fn write_json(&self, out: &mut dyn Write) -> Result<()> {
        self.score.write_json(out)
    }
}

fn call(call: &Call) -> Block {
    let evaluated = evaluated(call).map(|text| format!("   as {text}"));
    Block::lines([format!("call: {}", call.source)].into_iter().chain(evaluated))
}

/// The end of a stream says most, so that is what is kept.
fn stream(title: &str, text: &str, medium: Medium) -> Block {
    let lines: Vec<_> = text.trim_end().lines().collect();
    let skipped = lines.len().saturating_sub(medium.limit(MAX_LINES, MAX_LINES));
    let title = (!lines.is_empty()).then(|| Style::Strong.text(title));
    let more = (skipped > 0).then(|| Style::Dim.text(format!("-v shows {}", count(skipped as u64, "earlier line"))));
    Block::lines(title.into_iter().chain(more).chain(lines[skipped..].iter().map(|line| Style::Dim.text("| ") + line)))
}
