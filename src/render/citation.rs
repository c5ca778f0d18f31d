//! What it takes to cite a run, in words that every format shares. Everything that is returned is printable.

use anyhow::Result;

use super::document::{Block, Style, details, paragraph, section};
use super::medium::Medium;
use super::suites;
use super::vocabulary::Vocabulary;
use super::wording::{self, name, sentence};
use crate::model::{CitedFile, Occasion, Selectors, Verdict};
use crate::settings::Target;
use crate::store::Report;
use crate::text::{count, number, shorten};

/// How many input files are named in a report file.
pub const MAX_INPUTS: usize = 200;
/// A run of up to this many stages lists each of them.
const MAX_STAGES: usize = 200;
const MAX_WITHHELD: usize = 20;
/// This leaves room for the digest in a sentence.
const MAX_PATH_CHARS: usize = 500;

/// The facts of a run. A file adds the warnings that a terminal had on stderr, and the stages with their digests.
pub fn blocks(report: &Report, medium: Medium) -> Result<Vec<Block>> {
    if !medium.is_file() && !medium.is_verbose() {
        return Ok(vec![Block::Facts(brief_facts(report))]);
    }
    let mut facts = facts(report, medium.limit(MAX_INPUTS, MAX_INPUTS))?;
    if !medium.is_file() {
        return Ok(vec![Block::Facts(facts)]);
    }
    facts.extend(report.head.notes.iter().map(|note| ("note", sentence(note))));
    let stages = stages(report)?;
    let noun = stages.first().map(|first| first.noun).filter(|noun| stages.iter().all(|one| one.noun == *noun));
    let summary =
        format!("{}, each with the digest of its source", count(stages.len() as u64, noun.unwrap_or("result")));
    let list = Block::List(stages.into_iter().map(CitedStage::block).collect());
    let stages = (!list.is_empty()).then(|| details(summary, [list]));
    Ok(vec![section("This run", [Block::Facts(facts)].into_iter().chain(stages))])
}

/// The facts that change what the summary line means, or that call for an action.
fn brief_facts(report: &Report) -> Vec<(&'static str, String)> {
    let head = &report.head;
    let mut facts = Vec::new();
    // The summary of the user's own code names its Pythons.
    if report.targets.contains(&Target::Record) {
        let mut pythons = head.interpreters.iter().map(|python| python.label.as_str()).collect::<Vec<_>>().join(", ");
        if report.recorded_on.iter().any(|version| head.interpreters.iter().all(|python| python.version != *version)) {
            pythons += &format!("; recorded on {}", recorded_on(report));
        }
        facts.push(("ran on", pythons));
    }
    facts.extend(head.sandbox.is_empty().then(|| ("sandbox", "none".to_owned())));
    facts.extend(left_out(report));
    let has_news = head.baseline.as_ref().is_some_and(|baseline| baseline.updated || !baseline.stale.is_empty());
    facts.extend(baseline(report).filter(|_| has_news));
    facts.into_iter().map(|(label, text)| (label, sentence(&text))).collect()
}

/// The circumstances of a run, as labels and their text.
pub fn facts(report: &Report, max_inputs: usize) -> Result<Vec<(&'static str, String)>> {
    let (head, summary) = (&report.head, &report.head.summary);
    let words =
        if report.targets.contains(&Target::Record) { Vocabulary::Records } else { Vocabulary::of_report(report) };
    let mut facts = version_and_platform(&head.run.failmap, &head.run.occasion);
    for one in &head.interpreters {
        facts.push(("ran on", format!("{} ({})", one.release(), one.path)));
    }
    if report.targets.contains(&Target::Record) || !report.recorded_on.is_empty() {
        facts.push((words.choose("recorded on", "snapshot of"), recorded_on(report)));
    }
    facts.push(("sandbox", if head.sandbox.is_empty() { "none".to_owned() } else { head.sandbox.join(", ") }));
    facts.extend(flags(report));
    let first_inputs = report.inputs.iter().take(max_inputs).collect::<Result<Vec<_>>>()?;
    facts.extend(inputs(&first_inputs, report.inputs.count()));
    if head.run.records_selected < head.run.records_read {
        let all = count(head.run.records_read, words.choose("case", "file"));
        let selectors = head.run.selection.as_ref().map(|selectors| format!(", by {}", spelled(&selectors.words())));
        facts.push((
            "selected",
            format!("{} of {all}{}", number(head.run.records_selected), selectors.unwrap_or_default()),
        ));
    } else if let Some(selectors) = head.run.selection.as_ref().map(Selectors::words).filter(|it| !it.is_empty()) {
        facts.push(("selected", format!("by {}", spelled(&selectors))));
    }
    facts.extend(suites::facts(report)?);
    let not_checkable = summary.case_digests_not_checkable;
    facts.extend(counted("not checkable", not_checkable, "case digest", " (source digests are checked)"));
    let withheld = " that only Failure Map's members get, neither run nor verified";
    facts.extend(counted("withheld", summary.withheld, "stage", withheld));
    facts.extend(withheld_names(report)?.map(|names| ("withheld", names)));
    facts.extend(left_out(report).chain(baseline(report)));
    Ok(facts.into_iter().map(|(label, text)| (label, sentence(&text))).collect())
}

/// `FX-1 fixed, FX-2 fixed and 3 more`, if the report names any withheld stage.
pub fn withheld_names(report: &Report) -> Result<Option<String>> {
    let total = report.head.summary.withheld;
    let mut names = Vec::new();
    for row in report.rows() {
        if names.len() as u64 >= total.min(MAX_WITHHELD as u64) {
            break;
        }
        let first = &row?.results[0];
        names.extend(first.withheld.iter().map(|stage| format!("{} {}", name(&first.id), name(stage))));
    }
    names.truncate(MAX_WITHHELD);
    let more = Some(total.saturating_sub(names.len() as u64)).filter(|more| *more > 0);
    let more = more.map(|more| format!(" and {} more", number(more))).unwrap_or_default();
    Ok((!names.is_empty()).then(|| names.join(", ") + &more))
}

fn recorded_on(report: &Report) -> String {
    let versions = report.recorded_on.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
    if versions.is_empty() { "not stated".to_owned() } else { versions }
}

/// The limits and judging flags, unless the report is too old to have them.
fn flags(report: &Report) -> Vec<(&'static str, String)> {
    let text = |flags: &Vec<String>| if flags.is_empty() { "the defaults".to_owned() } else { spelled(flags) };
    let (flags, own) = (report.head.run.flags.as_ref().map(text), report.head.run.own_code_flags.as_ref().map(text));
    let lines = match Vocabulary::of_report(report) {
        Vocabulary::Records => vec![("flags", flags)],
        Vocabulary::Mixed if report.targets.contains(&Target::Record) => vec![("flags", flags), ("for own code", own)],
        Vocabulary::Tests | Vocabulary::Scripts | Vocabulary::Mixed => vec![("flags", own.or(flags))],
    };
    lines.into_iter().filter_map(|(label, text)| Some((label, text?))).collect()
}

/// Command-line words as a shell takes them.
pub fn spelled(words: &[String]) -> String {
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_else(|_| words.join(" "))
}

fn counted(label: &'static str, amount: u64, noun: &str, rest: &str) -> Option<(&'static str, String)> {
    (amount > 0).then(|| (label, format!("{}{rest}", count(amount, noun))))
}

/// What this run did not judge itself.
fn left_out(report: &Report) -> impl Iterator<Item = (&'static str, String)> {
    let (summary, words) = (&report.head.summary, Vocabulary::of_report(report));
    let why = words.choose(", hidden or with no case", ", hidden or with nothing to run");
    let passed_over = counted("passed over", summary.files_passed_over, "file", why);
    passed_over.into_iter().chain(counted("resumed", summary.resumed, "result", " from the journal"))
}

fn baseline(report: &Report) -> Option<(&'static str, String)> {
    let baseline = report.head.baseline.as_ref()?;
    let mut text = format!("{}: {} accepted", baseline.file, count(report.head.summary.accepted, "finding"));
    if !baseline.stale.is_empty() {
        text += &format!(", {}", count(baseline.stale.len() as u64, "stale entry"));
        text += if baseline.updated { " removed" } else { " (--update-baseline removes them)" };
    }
    Some((if baseline.updated { "new baseline" } else { "baseline" }, text))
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
    pub noun: &'static str,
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
        // A single test has no digest, and its file's row has one.
        if row.results[0].sha256.is_empty() {
            continue;
        }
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
        stages.push(CitedStage {
            name: stage_name,
            noun: wording::noun(&row.results[0]),
            title,
            sha256,
            outcomes: outcomes.collect(),
        });
    }
    Ok(stages)
}
