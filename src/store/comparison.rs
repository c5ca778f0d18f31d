//! What changed between two JSON reports.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::rc::Rc;

use anyhow::anyhow;
use serde::Serialize;

use super::migration;
use super::pairing::Pairing;
use super::report::Report;
use super::stored::read_whole_report;
use crate::exit::{Exit, Failure, usage};
use crate::input::Shard;
use crate::model::{Coverage, Head, InterpreterInfo, Outcome, Row, StageResult, Unit, Verdict};
use crate::python::PackageChange;
use crate::settings::Target;
use crate::text::count;

pub const COMPARISON_VERSION: u64 = 1;

/// What became of one stage on one Python. A finding is any verdict but `reproduced`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Transition {
    /// It reproduced, and is now a finding.
    New,
    /// It was a finding, and is now another.
    Changed,
    Added,
    Fixed,
    Removed,
    /// The outcome is the same, but it is that of another script.
    Replaced,
    /// One report lacks it, and that run's selection may be the reason.
    Unselected,
    Unchanged,
}

/// One of the two reports, with no more of each result than a comparison needs.
pub struct ComparedRun {
    pub file: String,
    pub head: Head,
    pub input_errors: u64,
    coverage: Coverage,
    stages: Vec<JudgedStage>,
}

pub struct JudgedStage {
    pub id: String,
    pub stage: String,
    pub file: String,
    pub line: u64,
    pub title: Option<String>,
    sha256: String,
    on_pythons: Vec<OnPython>,
    pub unit: Unit,
    pub target: Target,
    /// For a test file, the names of the tests that have no result of their own.
    other_tests: HashSet<String>,
}

/// A stage's result on one Python.
pub struct OnPython {
    pub python: Rc<InterpreterInfo>,
    /// `None` if it reproduced.
    pub finding: Option<Box<StageResult>>,
}

pub struct Pair<'a> {
    /// As the new report has it, if it has.
    pub stage: &'a JudgedStage,
    pub old: Option<&'a OnPython>,
    pub new: Option<&'a OnPython>,
    pub transition: Transition,
    /// Whether both reports have the stage, with different sources.
    pub is_script_replaced: bool,
}

/// Two Pythons whose results were compared, by their labels.
#[derive(Serialize)]
pub struct PythonPair<'a> {
    pub old: &'a str,
    pub new: &'a str,
    pub packages: Vec<PackageChange>,
}

pub struct Comparison<'a> {
    pub old: &'a ComparedRun,
    pub new: &'a ComparedRun,
    /// In the order of the new report, then what only the old one has.
    pairs: Vec<Pair<'a>>,
    pub pythons: Vec<PythonPair<'a>>,
}

impl ComparedRun {
    pub fn read(path: &Path) -> Result<Self, Failure> {
        Self::condense(path).map_err(|failure| failure.context(format!("cannot compare {}", path.display())))
    }

    fn condense(path: &Path) -> Result<Self, Failure> {
        let mut report = Report::default();
        let head = read_whole_report(path, &mut report, |_| {})?;
        Self::of(path, head, &report)
    }

    /// `report` holds the lists of a whole run.
    pub fn of(path: &Path, head: Head, report: &Report) -> Result<Self, Failure> {
        let pythons: Vec<_> = head.interpreters.iter().cloned().map(Rc::new).collect();
        let mut stages = Vec::new();
        let mut add = |row: Row| {
            let other_tests = row
                .other_tests()
                .filter(|(_, test)| !test.is_skipped_test())
                .map(|(name, _)| name.to_owned())
                .collect();
            let (target, results) = (row.results[0].target(), row.results);
            let StageResult { id, stage, unit, file, line, title, sha256, .. } = results[0].clone();
            let on_python = |result: StageResult| {
                let python = pythons.iter().find(|python| python.label == result.interpreter);
                let python = Rc::clone(python.expect("a whole report lists the Python of each result"));
                OnPython { python, finding: (result.verdict != Verdict::Reproduced).then(|| Box::new(result)) }
            };
            let on_pythons = results.into_iter().map(on_python).collect();
            stages.push(JudgedStage { id, stage, file, line, title, sha256, on_pythons, unit, target, other_tests });
        };
        for row in report.rows() {
            let rows = if head.run.judges_whole_endings() { vec![row?] } else { migration::rows(row?) };
            rows.into_iter().for_each(&mut add);
        }
        let has_unselected_records = head.run.records_selected < head.run.records_read;
        let coverage = match &head.run.selection {
            Some(selectors) => Coverage::new(selectors, has_unselected_records).map_err(usage)?,
            None => Coverage::unknown(has_unselected_records),
        };
        Ok(Self { file: path.display().to_string(), head, input_errors: report.problems.count(), coverage, stages })
    }

    /// Whether this run's selection can explain why it lacks `stage`, which the `other` run has.
    fn may_have_left_out(&self, stage: &JudgedStage, other: &Self) -> bool {
        let (ours, theirs) = (&self.head.run, &other.head.run);
        // A report that stores no selection shows `--stage` only by having the same input under other options.
        let differs_only_in_options = ours.selection.is_none()
            && ours.input_sha256 == theirs.input_sha256
            && ours.options_sha256 != theirs.options_sha256;
        differs_only_in_options || !self.coverage.includes(&stage.id, &stage.stage)
    }

    pub fn has(&self, target: Target) -> bool {
        self.stages.iter().any(|stage| stage.target == target)
    }

    fn shard(&self) -> String {
        match self.head.shard {
            Some(Shard { index, count: count @ 2.. }) => format!("shard {index}/{count}"),
            _ => "a whole run".to_owned(),
        }
    }
}

impl<'a> Comparison<'a> {
    pub fn new(old: &'a ComparedRun, new: &'a ComparedRun) -> Result<Self, Failure> {
        if old.shard() != new.shard() {
            let (old, new) = (format!("{} ({})", old.file, old.shard()), format!("{} ({})", new.file, new.shard()));
            return Err(usage(anyhow!("cannot compare {old} with {new}\nhelp: `failmap merge` joins a run's shards")));
        }
        let (mut pairs, are_exact) = (Vec::new(), [old, new].map(|run| run.head.run.judges_whole_endings()));
        let files = [old, new].map(TestFiles::of);
        for (before, after) in pair_stages(&old.stages, &new.stages) {
            let Some(stage) = after.or(before) else { continue };
            let is_script_replaced = before.zip(after).is_some_and(|(before, after)| before.sha256 != after.sha256);
            let (before, after) =
                (before.or_else(|| files[0].holding(stage)), after.or_else(|| files[1].holding(stage)));
            let is_unselected = before.is_none() && old.may_have_left_out(stage, new)
                || after.is_none() && new.may_have_left_out(stage, old);
            let [before, after] = [before, after].map(|side| side.map_or(&[][..], |stage| &stage.on_pythons));
            pairs.extend(pair_pythons(before, after).map(|(old, new)| Pair {
                stage,
                old,
                new,
                transition: match transition(old, new, are_exact) {
                    _ if is_unselected => Transition::Unselected,
                    Transition::Unchanged if is_script_replaced => Transition::Replaced,
                    transition => transition,
                },
                is_script_replaced,
            }));
        }
        let mut seen = BTreeSet::new();
        let compared = pairs.iter().filter_map(|pair| Some((&*pair.old?.python, &*pair.new?.python)));
        let pythons = compared.filter(|(old, new)| seen.insert((&old.label, &new.label)));
        let pythons = pythons.map(|(old, new)| PythonPair {
            old: &old.label,
            new: &new.label,
            packages: old.package_changes_to(new),
        });
        Ok(Self { old, new, pythons: pythons.collect(), pairs })
    }

    pub fn pairs(&self) -> &[Pair<'a>] {
        &self.pairs
    }

    pub fn with(&self, transition: Transition) -> impl Iterator<Item = &Pair<'a>> {
        self.pairs.iter().filter(move |pair| pair.transition == transition)
    }

    /// What makes the two runs less than comparable.
    pub fn notes(&self) -> Vec<String> {
        let with_errors = [self.old, self.new].into_iter().filter(|run| run.input_errors > 0);
        let errors = with_errors
            .map(|run| format!("{} lists {}, so it may lack cases", run.file, count(run.input_errors, "input error")));
        // The digest is made differently by other versions.
        let (old, new) = (&self.old.head.run, &self.new.head.run);
        let options = (old.failmap == new.failmap && old.options_sha256 != new.options_sha256)
            .then(|| "the two runs had different limits, judging flags or selections".to_owned());
        let replaced = self.pairs.iter().filter(|pair| pair.is_script_replaced).count() as u64;
        let scripts = (replaced > 0).then(|| format!("the script is not the same in {}", count(replaced, "result")));
        let partial = [self.old, self.new].into_iter().filter(|run| !run.head.run.judges_whole_endings()).map(|run| {
            format!("{} is from failmap {}, which compared less of how a script ends", run.file, run.head.run.failmap)
        });
        let partial = partial.filter(|_| old.judges_whole_endings() || new.judges_whole_endings());
        errors.chain(options).chain(scripts).chain(partial).collect()
    }

    pub fn exit(&self) -> Exit {
        if self.new.input_errors > 0 {
            // A case that could not be read would pass as one that was removed.
            Exit::BadInput
        } else if self.pairs.iter().any(Pair::fails) {
            Exit::Findings
        } else {
            Exit::Success
        }
    }
}

/// The rows of one report that stand for the tests without a finding.
struct TestFiles<'a> {
    by_id: HashMap<&'a str, &'a JudgedStage>,
    lists_tests: bool,
}

impl<'a> TestFiles<'a> {
    fn of(run: &'a ComparedRun) -> Self {
        let files = run.stages.iter().filter(|stage| stage.unit == Unit::File);
        Self {
            by_id: files.map(|file| (file.id.as_str(), file)).collect(),
            lists_tests: run.head.run.judges_whole_endings(),
        }
    }

    /// The row that shows `test` to be in order in this report.
    fn holding(&self, test: &JudgedStage) -> Option<&'a JudgedStage> {
        let file = self.by_id.get(test.id.as_str()).filter(|_| test.unit == Unit::Test)?;
        (!self.lists_tests || file.other_tests.contains(&test.stage)).then_some(file)
    }
}

impl Pair<'_> {
    /// Whether the new report has a finding here that the old one lacks.
    pub fn fails(&self) -> bool {
        !matches!(self.transition, Transition::Unchanged | Transition::Replaced)
            && self.new.is_some_and(|new| new.finding.is_some())
    }
}

/// Ids can repeat, and a case can be edited or move to another file. Folders differ between machines.
fn pair_stages<'a>(
    old: &'a [JudgedStage],
    new: &'a [JudgedStage],
) -> impl Iterator<Item = (Option<&'a JudgedStage>, Option<&'a JudgedStage>)> {
    let name = |it: &'a JudgedStage| (&it.id, &it.stage);
    let file_name = |it: &'a JudgedStage| it.file.rsplit('/').next();
    let findings = |it: &'a JudgedStage| {
        let findings = it.on_pythons.iter().filter_map(|one| one.finding.as_deref());
        findings.map(|finding| (finding.verdict, &finding.differences)).collect::<Vec<_>>()
    };
    Pairing::new(old, new)
        .by(|it| (name(it), &it.sha256, &it.file, findings(it)))
        .by(|it| (name(it), &it.sha256, &it.file))
        .by(|it| (name(it), &it.sha256, file_name(it)))
        .by(|it| (name(it), &it.sha256))
        .by(|it| (name(it), &it.file))
        .by(|it| (name(it), file_name(it)))
        .by(name)
        .finish()
}

/// This is done for each stage, because under `--python recorded` each has its own Pythons.
fn pair_pythons<'a>(
    old: &'a [OnPython],
    new: &'a [OnPython],
) -> impl Iterator<Item = (Option<&'a OnPython>, Option<&'a OnPython>)> {
    Pairing::new(old, new)
        .by(|it| (it.python.release(), &it.python.environment))
        .by_latest(|it| (it.python.minor(), &it.python.environment))
        .by(|it| it.python.release())
        .by_latest(|it| it.python.minor())
        .or_by_place(|it| (&it.python.implementation, it.python.free_threaded))
        .or_by_place(|_| ())
        .finish()
}

fn transition(old: Option<&OnPython>, new: Option<&OnPython>, are_exact: [bool; 2]) -> Transition {
    let (Some(old), Some(new)) = (old, new) else {
        return if old.is_some() { Transition::Removed } else { Transition::Added };
    };
    // Two findings are the same if a baseline would take them so, which leaves out what is down to chance.
    let is_same = |old, new| match are_exact {
        [true, true] => Outcome::of(old).accepts(new),
        [false, true] => Outcome::of_inexact(old).accepts(new),
        [true, false] => Outcome::of_inexact(new).accepts(old),
        [false, false] => Outcome::of_inexact(old).covers_inexact(Outcome::of_inexact(new)),
    };
    match (old.finding.as_deref(), new.finding.as_deref()) {
        (None, Some(_)) => Transition::New,
        (Some(_), None) => Transition::Fixed,
        (Some(old), Some(new)) if !is_same(old, new) => Transition::Changed,
        _ => Transition::Unchanged,
    }
}
