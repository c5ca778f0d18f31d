//! The results of a suite: a row for each test that differs or was not checked, and one for the rest of each file.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::comparison::{Comparison, Standing};
use super::ending::{Comparable, Ending, Status};
use super::named::Suite;
use super::obstacle::Obstacle;
use super::test_id::TestId;
use super::values::ValueChange;
use super::warnings::Warning;
use crate::case::Case;
use crate::engine::Engine;
use crate::features::rerun;
use crate::guest::literal;
use crate::judge::unjudged;
use crate::model::{CheckSummary, Context, Difference, Reason, StageResult, TestCounts, Unit, Verdict};
use crate::settings::EngineKind;
use crate::text::{count, shorten};

/// How many tests one note names.
const MAX_NAMED: usize = 5;
const MAX_WARNING_NAME: usize = 200;

pub struct Rows<'a> {
    suite: &'a Suite,
    comparison: &'a Comparison,
    /// A result on each Python, with nothing filled in.
    blanks: Vec<StageResult>,
    /// The names for the tests whose own ids vary from run to run.
    steady_names: HashMap<&'a TestId, String>,
    /// For each holder that was not checked, how many tests its result stands for.
    folded: HashMap<&'a TestId, u64>,
}

impl<'a> Rows<'a> {
    /// `any_case` is one of the suite's cases.
    pub fn new(suite: &'a Suite, comparison: &'a Comparison, any_case: &Case) -> Self {
        let blank = |engine: &Arc<Engine>| StageResult {
            engine: Some(EngineKind::Fresh.name().to_owned()),
            reference: Some(comparison.engines[comparison.reference].python().label.clone()),
            verdict: Verdict::Reproduced,
            message: None,
            ..unjudged(engine, any_case, &any_case.stages[0])
        };
        let varying: BTreeSet<&TestId> = comparison.sessions.iter().flat_map(|session| &session.varying_ids).collect();
        let tests = comparison.others().chain([comparison.reference]).flat_map(|at| &comparison.sessions[at].tests);
        let steady_names = tests.filter(|test| varying.contains(&test.id));
        let steady_names = steady_names.map(|test| (&test.id, format!("{}[#{}]", test.id.function(), test.index + 1)));
        let mut folded = HashMap::new();
        for (id, standings) in comparison.standings.iter().filter(|(id, _)| !comparison.is_holder(id)) {
            if let Some(source) = standings.iter().find_map(obstacle).map(|obstacle| &obstacle.source)
                && !has_own_row(id, standings)
            {
                *folded.entry(source).or_default() += 1;
            }
        }
        let blanks = comparison.engines.iter().map(blank).collect();
        Self { suite, comparison, blanks, steady_names: steady_names.collect(), folded }
    }

    /// The row of a test or a holder, if it is a finding.
    pub fn of_finding(&self, id: &TestId, standings: &[Standing]) -> Option<Vec<StageResult>> {
        let (comparison, has_changed) = (self.comparison, self.comparison.has_changed(id));
        if !has_changed && !has_own_row(id, standings) {
            return None;
        }
        let is_own = |(_, standing): &(usize, &Standing)| obstacle(standing).is_none_or(|it| it.source == *id);
        let mut results: Vec<_> =
            standings.iter().enumerate().filter(is_own).map(|(at, it)| self.result(id, at, it)).collect();
        let itself = u64::from(*id != TestId::SESSION);
        let not_checked = self.folded.get(id).copied().unwrap_or(if has_changed { 0 } else { itself });
        let changed = if has_changed { itself } else { 0 };
        results[0].tests = Some(TestCounts { changed, not_checked, ..TestCounts::default() });
        if has_changed && comparison.needs_whole_suite(id) {
            for result in results.iter_mut().filter(|result| result.verdict == Verdict::Drifted) {
                result.notes.push("it does something else when it is run without the other tests".to_owned());
            }
        }
        Some(results)
    }

    fn result(&self, id: &TestId, python: usize, standing: &Standing) -> StageResult {
        let comparison = self.comparison;
        let (unit, stage) = match id {
            _ if *id == TestId::SESSION => (Unit::Session, Unit::SESSION_STAGE.to_owned()),
            _ if id.name.is_empty() => (Unit::Collection, Unit::COLLECTION_STAGE.to_owned()),
            _ if comparison.is_holder(id) => (Unit::Collection, id.name.clone()),
            _ => (Unit::Test, self.name(id)),
        };
        let ending = comparison.ending(id, python);
        let line = comparison.sessions.iter().find_map(|session| session.endings.get(id)?.line);
        let mut result = StageResult {
            line: line.unwrap_or(1),
            exit_code: ending.map(|ending| ending.fails().into()),
            checks_run: ending.is_some().into(),
            checks_failed: ending.is_some_and(Ending::fails).into(),
            ..self.blank(id, unit, stage, python, 1)
        };
        let check = self.full_id(id);
        match standing {
            Standing::Same | Standing::NowRuns => {
                let changes = comparison.values.changes.get(id).into_iter().flatten();
                let changes: Vec<_> = changes.filter(|change| change.python == python).collect();
                if changes.is_empty() {
                    return result;
                }
                ValueChange::fill_in(&mut result, &changes, &check, &comparison.engines[python]);
            }
            Standing::Changed([recorded, observed]) => {
                let barrier = comparison.sessions[python].fate(id).filter(|(source, it)| *source != id && it.fails());
                let (recorded, observed) = (recorded.clone(), observed.clone().filter(|_| barrier.is_none()));
                let field = if recorded.is_some() && observed.is_some() { "actual" } else { "check" }.to_owned();
                result.differences =
                    vec![Difference { check: Some(check), field, recorded, observed, recorded_copy: None }];
                (result.verdict, result.reason) = (Verdict::Drifted, Some(Reason::Observations));
                if let Some((source, ending)) = barrier {
                    let runner = comparison.request.runner;
                    let what = if *source == TestId::SESSION {
                        format!("{runner} cannot start")
                    } else {
                        format!("{source} cannot be collected")
                    };
                    result.message = Some(format!("{what}: {}", ending.cause()));
                    (result.reason, result.crash) = (Some(Reason::Crash), ending.crash(&id.file));
                }
            }
            Standing::Unchecked(obstacle, _) => {
                (result.verdict, result.reason) = (obstacle.verdict, obstacle.reason);
                result.message = Some(obstacle.message.clone());
                result.varying.extend((obstacle.verdict == Verdict::Flaky).then_some(check));
                if obstacle.reason == Some(Reason::Sandbox) {
                    result.crash = ending.and_then(|ending| ending.crash(&id.file));
                }
                result.crashes = obstacle.outcomes.iter().cloned().collect();
            }
        }
        let is_alone = unit == Unit::Test && !comparison.needs_whole_suite(id);
        result.context = Some(self.context(python, is_alone.then(|| self.full_id(id))));
        result
    }

    /// The row for the tests of `file` that are the same on every Python, if there are any.
    pub fn of_rest(&self, file: &str, sha256: &str) -> Option<Vec<StageResult>> {
        let comparison = self.comparison;
        let in_file = comparison.standings.range(TestId::of_file(file)..).take_while(|(id, _)| id.file == file);
        let on_reference = |id: &TestId| comparison.ending(id, comparison.reference);
        let is_rest = |(id, standings): &(&TestId, &Vec<Standing>)| {
            // A file that every Python skips counts as one test, since its tests are not known.
            let is_skipped =
                || on_reference(id).is_some_and(|it| it.status == Status::Skipped) && !comparison.is_barrier(id);
            standings.iter().all(|it| matches!(it, Standing::Same | Standing::NowRuns))
                && !comparison.values.changes.contains_key(id)
                && (!comparison.is_holder(id) || is_skipped())
        };
        let rest: Vec<_> = in_file.filter(is_rest).collect();
        if rest.is_empty() {
            return None;
        }
        let those = |python, is_wanted: fn(&Ending) -> bool| -> Vec<&TestId> {
            rest.iter().map(|(id, _)| *id).filter(|id| comparison.ending(id, python).is_some_and(is_wanted)).collect()
        };
        let result = |python| {
            let failed = those(python, Ending::fails).len();
            let now_running: Vec<_> =
                rest.iter().filter(|(_, it)| matches!(it[python], Standing::NowRuns)).map(|(id, _)| *id).collect();
            StageResult {
                sha256: sha256.to_owned(),
                exit_code: Some((failed > 0).into()),
                checks_run: rest.len(),
                checks_failed: failed,
                notes: self
                    .naming("is skipped on the reference, and runs here without failing", &now_running)
                    .into_iter()
                    .collect(),
                ..self.blank(&TestId::of_file(file), Unit::File, self.suite.stage().to_owned(), python, rest.len())
            }
        };
        let mut results: Vec<StageResult> = (0..comparison.engines.len()).map(result).collect();

        for (result, session) in results.iter_mut().zip(&comparison.sessions) {
            let respelled = rest.iter().filter_map(|(id, _)| session.respelled.get_key_value(*id)).take(MAX_NAMED);
            result.notes.extend(respelled.map(|(id, name)| format!("{} is compared with {name}", id.name)));
        }
        let check = |&(id, _): &(&TestId, _)| CheckSummary {
            check: self.full_id(id),
            actual: on_reference(id).map(|it| literal(&it.describe(Comparable::USUAL))),
            expected: None,
            passed: on_reference(id).map(|ending| !ending.fails()),
        };
        let failing = those(comparison.reference, Ending::fails);
        let skipped = those(comparison.reference, |ending| ending.status == Status::Skipped).len() as u64;
        let first = &mut results[comparison.reference];
        first.checks = rest.iter().map(check).collect();
        first.notes.extend(self.naming("fails alike on every Python", &failing));
        first.notes.extend(comparison.values.notes(file));
        let (same, fail_alike) = (rest.len() as u64 - skipped, failing.len() as u64);
        first.tests = Some(TestCounts { same, fail_alike, skipped, ..TestCounts::default() });
        Some(results)
    }

    /// Under `--strict`, a row for each new warning. It is named without its line, so a baseline entry outlives edits.
    pub fn of_warnings(&self) -> Vec<Vec<StageResult>> {
        let mut by_name = BTreeMap::<(&str, String), BTreeMap<usize, &Warning>>::new();
        for (python, warnings) in self.comparison.new_warnings.iter().enumerate() {
            for warning in warnings.keys() {
                let name = format!("{}: {}", warning.category, shorten(&warning.message, MAX_WARNING_NAME));
                by_name.entry((warning.file().unwrap_or_default(), name)).or_default().entry(python).or_insert(warning);
            }
        }
        let row = |((file, name), pythons): ((&str, String), BTreeMap<usize, &Warning>)| {
            let result = |python| {
                let blank = StageResult {
                    exit_code: Some(0),
                    ..self.blank(&TestId::of_file(file), Unit::Warning, name.clone(), python, 0)
                };
                let Some(warning) = pythons.get(&python) else { return blank };
                let (field, observed) = ("warnings".to_owned(), Some(literal(&name)));
                StageResult {
                    line: warning.place.as_ref().map_or(1, |&(_, line)| line.into()),
                    verdict: Verdict::Drifted,
                    reason: Some(Reason::RawOutput),
                    differences: vec![Difference { check: None, field, recorded: None, observed, recorded_copy: None }],
                    context: Some(self.context(python, None)),
                    ..blank
                }
            };
            (0..self.comparison.engines.len()).map(result).collect()
        };
        by_name.into_iter().map(row).collect()
    }

    /// The row that keeps a suite from passing if no test of it does.
    pub fn of_nothing_passing(&self) -> Vec<StageResult> {
        let reference = self.comparison.reference;
        let why = format!("no test passes on the reference, {}", self.comparison.engines[reference].python().label);
        let obstacle = Obstacle::new(&TestId::SESSION, Verdict::Unrecorded, None, &why);
        vec![self.result(&TestId::SESSION, reference, &Standing::Unchecked(obstacle, true))]
    }

    fn blank(&self, id: &TestId, unit: Unit, stage: String, python: usize, tests: usize) -> StageResult {
        let session = &self.comparison.sessions[python];
        // Tests are not timed one by one, so each gets an equal share of its run.
        let share = (tests as f64 / session.endings.len().max(1) as f64).min(1.0);
        StageResult {
            id: id.case_id().to_owned(),
            stage,
            unit,
            file: self.suite.as_named(&id.file).to_string_lossy().into_owned(),
            // Editing a file must not undo what a baseline accepts of its tests.
            sha256: String::new(),
            resumed: session.resumed.contains(&id.file),
            elapsed_ms: (session.elapsed.as_micros() as f64 * share).round() / 1000.0,
            ..self.blanks[python].clone()
        }
    }

    /// The rerun command is for `test`, or else for the whole suite.
    fn context(&self, python: usize, test: Option<String>) -> Box<Context> {
        let Self { suite, comparison, .. } = self;
        let paths =
            test.filter(|test| !test.starts_with(['<', '.'])).map_or_else(|| suite.paths.clone(), |it| vec![it]);
        let other = comparison.others().find(|&other| other == python || python == comparison.reference);
        let pythons = [comparison.reference, other.unwrap_or(python)].map(|it| &**comparison.engines[it].python());
        let paths: Vec<_> = paths.iter().map(|path| suite.as_named(path)).collect();
        Box::new(Context {
            rerun: rerun::comparing(Some(suite.flag()), &paths, &pythons, &suite.settings),
            ..Context::default()
        })
    }

    fn name(&self, id: &TestId) -> String {
        self.steady_names.get(id).unwrap_or(&id.name).clone()
    }

    pub fn full_id(&self, id: &TestId) -> String {
        TestId { file: id.file.clone(), name: self.name(id) }.to_string()
    }

    /// A note that says `what` of the tests, if there are any.
    fn naming(&self, what: &str, tests: &[&TestId]) -> Option<String> {
        let mut names: Vec<String> = tests.iter().take(MAX_NAMED).map(|id| self.name(id)).collect();
        if let more @ 1.. = tests.len().saturating_sub(MAX_NAMED) {
            names.push(format!("and {}", count(more as u64, "other test")));
        }
        (!tests.is_empty()).then(|| format!("{what}: {}", names.join(", ")))
    }
}

fn obstacle(standing: &Standing) -> Option<&Obstacle> {
    if let Standing::Unchecked(obstacle, _) = standing { Some(obstacle) } else { None }
}

/// A test that only its holder kept from being checked is part of the holder's row.
fn has_own_row(id: &TestId, standings: &[Standing]) -> bool {
    standings.iter().any(|it| matches!(it, Standing::Changed(_)) || obstacle(it).is_some_and(|it| it.source == *id))
}
