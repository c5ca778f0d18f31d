//! What `verify --replay` says: the results that are not as the report has them, and what differs about the machine.

use std::collections::BTreeSet;

use anyhow::Result;

use super::citation::spelled;
use super::console::{self, print_stderr};
use super::differences::{self, MAX_DIFFERENCES};
use super::document::{Block, Headline, Style, details, section, terminal};
use super::finding;
use super::format::Format;
use super::medium::{Medium, Verbosity};
use super::vocabulary::Vocabulary;
use super::wording::{self, name, sentence};
use crate::model::{Head, VERDICTS, Verdict};
use crate::python::PackageChange;
use crate::settings::Target;
use crate::store::{JudgedStage, OnPython, Pair, Replay, Report};
use crate::text::{count, number};

/// How many differing results are shown without `-v`.
const MAX_SHOWN: usize = 50;

/// Under `--format json`, stdout has the report of the new run, and this goes to stderr.
pub fn print(replay: &Replay, again: &Report, format: Format, verbosity: Verbosity) -> Result<()> {
    let medium = Medium::Terminal(verbosity);
    let body = if verbosity == Verbosity::Quiet { Vec::new() } else { body(replay, medium) };
    let text = terminal::blocks(&body) + &terminal::headline(&headline(replay, again));
    if format == Format::Human {
        return console::print(|out| Ok(out.write_all(text.as_bytes())?));
    }
    print_stderr(&text);
    console::print_report(again, format, verbosity)
}

fn headline(replay: &Replay, again: &Report) -> Headline {
    let (all, file) = (replay.comparison.pairs().len() as u64, sentence(&replay.cited.run.file));
    let mut totals = match replay.differing().count() as u64 {
        0 => {
            let (summary, words) = (&again.head.summary, Vocabulary::of_report(again));
            let verdicts = VERDICTS.into_iter().filter(|&verdict| summary.of(verdict) > 0);
            let verdicts: Vec<_> =
                verdicts.map(|it| format!("{} {}", number(summary.of(it)), words.verdict(it))).collect();
            let results = wording::agreeing(all, "result is", "results are");
            format!("{results} as in {file}: {}", verdicts.join(", "))
        }
        1 => format!("1 of {} is not as in {file}", count(all, "result")),
        some => format!("{} of {} are not as in {file}", number(some), count(all, "result")),
    };
    if again.problems.count() > 0 {
        totals += &format!(", {}", count(again.problems.count(), "input error"));
    }
    Headline { title: "failmap", status: wording::status(replay.status()), totals, legend: String::new() }
}

fn body(replay: &Replay, medium: Medium) -> Vec<Block> {
    let shown = replay.differing().take(medium.limit(MAX_SHOWN, MAX_SHOWN)).map(entry);
    let differing = medium.list(shown, replay.differing().count() as u64, "result");
    vec![
        section("Not as in the report", [differing]),
        section("Different from the report's run", [Block::Facts(circumstances(replay))]),
        Block::lines(limits(replay).into_iter().map(|limit| Style::Warning.text("note:") + " " + limit)),
    ]
}

fn entry(pair: &Pair) -> Block {
    let JudgedStage { id, stage, unit, target, .. } = pair.stage;
    let side = |label: &str, side: Option<&OnPython>| {
        let Some(OnPython { python, finding }) = side else { return details(format!("{label}: no result"), []) };
        let same = || Vocabulary::from(*target).verdict(Verdict::Reproduced).to_owned();
        let verdict = finding.as_deref().map_or_else(same, wording::verdict);
        let body = finding.iter().flat_map(|finding| {
            [Block::lines(finding::what_happened(finding)), Block::List(differences::blocks(finding, MAX_DIFFERENCES))]
        });
        details(format!("{label}: {verdict} on {}", name(&python.label)), body)
    };
    let replaced = Block::lines(pair.is_script_replaced.then_some("its script has another SHA-256"));
    let rerun = pair.new.and_then(|now| finding::rerun(now.finding.as_deref()?));
    let rerun = Block::lines(rerun.map(|command| format!("rerun: {command}")));
    let body = [replaced, side("in the report", pair.old), side("now", pair.new), rerun];
    details(Style::Name.text(wording::subject_name(id, stage, *unit, *target)), body)
}

/// Each fact that differs between the two runs.
fn circumstances(replay: &Replay) -> Vec<(&'static str, String)> {
    let comparison = &replay.comparison;
    let has_scripts = comparison.old.has(Target::Script);
    let facts_of = |head: &Head| {
        let or_else = |text: String, empty: &str| if text.is_empty() { empty.to_owned() } else { text };
        // A report does not choose these, since `--ignore` could hide any difference.
        let own_flags = head.run.own_code_flags.as_ref().or(head.run.flags.as_ref()).filter(|_| has_scripts);
        let releases: BTreeSet<String> = head.interpreters.iter().map(|python| python.release()).collect();
        [
            ("failmap", Some(head.run.failmap.clone())),
            ("system", head.run.occasion.platform.clone()),
            ("Python", Some(releases.into_iter().collect::<Vec<_>>().join(", "))),
            ("sandbox", Some(or_else(head.sandbox.join(", "), "none"))),
            ("flags", head.run.flags.as_deref().map(|flags| or_else(spelled(flags), "the defaults"))),
            ("for snapshots", own_flags.map(|flags| or_else(spelled(flags), "the defaults"))),
        ]
    };
    let mut facts = Vec::new();
    for ((label, cited), (_, now)) in facts_of(&comparison.old.head).into_iter().zip(facts_of(&comparison.new.head)) {
        if let Some((cited, now)) = cited.zip(now).filter(|(cited, now)| cited != now) {
            facts.extend([(label, format!("in the report: {cited}")), ("", format!("now: {now}"))]);
        }
    }
    let with_other_packages = comparison.pythons.iter().filter(|pair| !pair.packages.is_empty());
    let packages = with_other_packages.map(|pair| format!("on {}: {}", pair.new, PackageChange::list(&pair.packages)));
    facts.extend(packages.map(|text| ("packages", text)));
    facts.into_iter().map(|(label, text)| (label, sentence(&text))).collect()
}

/// What the report does not hold, and so could not be repeated or checked.
fn limits(replay: &Replay) -> Vec<String> {
    let (cited, run) = (replay.cited, &replay.cited.head().run);
    let old = format!("a report from failmap {}", name(&run.failmap));
    let errors = count(cited.run.input_errors, "input error");
    let limits = [
        (
            run.flags.is_none(),
            format!("{old} lacks its flags; if it had --strict, --repeat or limits, give them yourself"),
        ),
        (run.selection.is_none(), format!("{old} lacks its selection, so the stages that it lists were run")),
        (
            !cited.has_file_digests(),
            format!("{old} lacks its files' digests, so only those of the scripts were checked"),
        ),
        (
            !run.judges_whole_endings(),
            format!("{old} tells less of how a script ends, and only that much was compared"),
        ),
        (
            cited.run.input_errors > 0,
            format!("the report's run had {errors}, and has no result for what it could not read"),
        ),
    ];
    limits.into_iter().filter_map(|(applies, limit)| applies.then_some(limit)).collect()
}
