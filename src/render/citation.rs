//! What it takes to cite a run, in words that every format shares. Everything that is returned is printable.

use anyhow::Result;

use super::document::{Block, Style, details, paragraph, section};
use super::medium::Medium;
use super::suites;
use super::wording::{self, name, sentence};
use crate::model::{CitedFile, Occasion, Verdict};
use crate::store::Report;
use crate::text::{count, number, shorten};

/// How many input files are named in a report file, and in a terminal without `-v`.
pub const MAX_INPUTS: usize = 200;
const MAX_INPUTS_IN_TERMINAL: usize = 5;
/// A run of up to this many stages lists each of them.
const MAX_STAGES: usize = 200;
/// This leaves room for the digest in a sentence.
const MAX_PATH_CHARS: usize = 500;

/// The facts of a run. A file adds the warnings that a terminal had on stderr, and the stages with their digests.
pub fn blocks(report: &Report, medium: Medium) -> Result<Vec<Block>> {
    let mut facts = facts(report, medium.limit(MAX_INPUTS_IN_TERMINAL, MAX_INPUTS))?;
    if !medium.is_file() {
        return Ok(vec![Block::Facts(facts)]);
    }
    facts.extend(report.head.notes.iter().map(|note| ("note", sentence(note))));
    let stages = stages(report)?;
    let summary = format!("{}, each with the digest of its source", count(stages.len() as u64, "stage"));
    let list = Block::List(stages.into_iter().map(CitedStage::block).collect());
    let stages = (!list.is_empty()).then(|| details(summary, [list]));
    Ok(vec![section("This run", [Block::Facts(facts)].into_iter().chain(stages))])
}

/// The circumstances of a run, as labels and their text.
pub fn facts(report: &Report, max_inputs: usize) -> Result<Vec<(&'static str, String)>> {
    let (head, summary) = (&report.head, &report.head.summary);
    let mut facts = version_and_platform(&head.run.failmap, &head.run.occasion);
    for one in &head.interpreters {
        facts.push(("ran on", format!("{} ({})", one.release(), one.path)));
    }
    if report.results.count() > 0 {
        let versions = report.recorded_on.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
        facts.push(("recorded on", if versions.is_empty() { "not stated".to_owned() } else { versions }));
    }
    facts.push(("sandbox", if head.sandbox.is_empty() { "none".to_owned() } else { head.sandbox.join(", ") }));
    let first_inputs = report.inputs.iter().take(max_inputs).collect::<Result<Vec<_>>>()?;
    facts.extend(inputs(&first_inputs, report.inputs.count()));
    if head.run.records_selected < head.run.records_read {
        facts.push((
            "selected",
            format!("{} of {}", number(head.run.records_selected), count(head.run.records_read, "case")),
        ));
    }
    facts.extend(suites::facts(report)?);
    let mut counted = |label, n, noun, rest: &str| {
        facts.extend((n > 0).then(|| (label, format!("{}{rest}", count(n, noun)))));
    };
    counted("not checkable", summary.case_digests_not_checkable, "case digest", " (source digests are checked)");
    counted("withheld", summary.withheld, "stage", " that only Failure Map's members get, neither run nor verified");
    counted("passed over", summary.files_passed_over, "file", ", hidden or with no case");
    counted("resumed", summary.resumed, "result", " from the journal");
    if let Some(baseline) = &head.baseline {
        let mut text = format!("{}: {} accepted", baseline.file, count(summary.accepted, "finding"));
        if !baseline.stale.is_empty() {
            text += &format!(", {}", count(baseline.stale.len() as u64, "stale entry"));
            text += if baseline.updated { " removed" } else { " (--update-baseline removes them)" };
        }
        facts.push((if baseline.updated { "new baseline" } else { "baseline" }, text));
    }
    Ok(facts.into_iter().map(|(label, text)| (label, sentence(&text))).collect())
}

/// Which failmap ran, when and where, as far as the report says.
pub fn version_and_platform(failmap: &str, Occasion { started, platform }: &Occasion) -> Vec<(&'static str, String)> {
    let facts = [("failmap", Some(failmap)), ("started", started.as_deref()), ("system", platform.as_deref())];
    facts
        .into_iter()
        .filter_map(|(label, text)| Some((label, sentence(text.filter(|text| !text.is_empty())?))))
        .collect()
}

/// Names the `first` of `total` files, and counts the rest.
pub fn inputs(first: &[CitedFile], total: u64) -> impl Iterator<Item = (&'static str, String)> {
    let more = total - first.len() as u64;
    let rest =
        (more > 0).then(|| format!("and {}; the JSON report has each with its SHA-256", count(more, "more file")));
    first.iter().map(file).chain(rest).map(|text| ("input", text))
}

pub fn file(CitedFile { file, sha256 }: &CitedFile) -> String {
    let file = if file == "-" { "standard input".into() } else { shorten(file, MAX_PATH_CHARS) };
    let digest = sha256.as_ref().map_or("not read to its end".to_owned(), |digest| format!("SHA-256 {digest}"));
    sentence(&format!("{file} ({digest})"))
}

/// One stage, and what became of it.
pub struct CitedStage {
    /// The case's id and the stage's name.
    pub name: String,
    title: Option<String>,
    /// The digest of the source, as the record states it.
    pub sha256: String,
    /// `reproduced on 3.12.14: fails 2 of 7 checks, as recorded`, for each set of Pythons that agree.
    outcomes: Vec<String>,
}

impl CitedStage {
    fn block(self) -> Block {
        let heading = Style::Name.text(self.name) + self.title.map(|title| format!("  {title}")).unwrap_or_default();
        details(heading, [Block::lines(self.outcomes), paragraph(Style::Dim.text(format!("SHA-256 {}", self.sha256)))])
    }
}

/// Every stage of a small run, and none of a large one.
pub fn stages(report: &Report) -> Result<Vec<CitedStage>> {
    let mut stages = Vec::new();
    for row in report.rows() {
        if stages.len() == MAX_STAGES {
            return Ok(Vec::new());
        }
        let row = row?;
        let (title, sha256) = (row.results[0].title.as_deref().map(name), name(&row.results[0].sha256));
        let stage_name = wording::stage_name(&row.results[0]);
        let outcomes = row.agreements().into_iter().map(|agreement| {
            let (result, pythons) = (&agreement.result, sentence(&agreement.interpreters.join(", ")));
            let rest = if result.verdict == Verdict::Reproduced {
                format!(": {}", wording::as_recorded(result))
            } else if result.accepted {
                ", accepted by the baseline".to_owned()
            } else {
                String::new()
            };
            format!("{} on {pythons}{rest}", wording::verdict(result))
        });
        stages.push(CitedStage { name: stage_name, title, sha256, outcomes: outcomes.collect() });
    }
    Ok(stages)
}
