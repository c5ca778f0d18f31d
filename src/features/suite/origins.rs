//! Where each changed test parts from the reference, and why. All the tests of a suite are explained together.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::Result;
use tokio::sync::OnceCell;

use super::calls::Function;
use super::comparison::Comparison;
use super::ending::{Ending, Status, summary};
use super::named::Suite;
use super::request::Wanted;
use super::test_id::TestId;
use super::traces::Traces;
use super::values::ValueChange;
use crate::case::Script;
use crate::features::drift::{self, Boundary, Diagnosed, Proposal, PythonResult, Symptom};
use crate::features::own_case;
use crate::model::{Change, Evidence, StageResult};
use crate::syntax;

/// From how many of a cause's origins a reproducer is sought.
const MAX_SLICED: usize = 3;
/// These complain of code, which they name. Any other exception may have its cause in data that came a long way.
const ABOUT_CODE: [&str; 6] =
    ["AttributeError", "ImportError", "ModuleNotFoundError", "NameError", "SyntaxError", "TypeError"];

/// A changed test, and the places in the comparison of a Python that agrees with the reference and one that does not.
type Parting = (TestId, [usize; 2]);

#[derive(Default)]
pub struct Origins {
    /// For each changed test, where it starts or stops to differ, nearest to the reference first.
    boundaries: BTreeMap<TestId, Vec<[usize; 2]>>,
    explained: OnceCell<HashMap<Parting, Change>>,
}

/// The tests with one symptom. The first is traced for all.
struct Group<'a> {
    tests: Vec<&'a TestId>,
    change: Change,
    diagnosed: Option<Diagnosed>,
}

impl Origins {
    /// `results` are the row of a changed test.
    pub fn add(&mut self, comparison: &Comparison, test: &TestId, results: &[StageResult]) {
        let mut pythons = Vec::new();
        let mut cells = Vec::new();
        for (at, python) in comparison.engines.iter().map(|engine| &**engine.python()).enumerate() {
            if let Some(result) = results.iter().find(|result| result.interpreter == python.label) {
                pythons.push(at);
                cells.push(PythonResult { python, result });
            }
        }
        let sides = |Boundary { good, bad }| [good.map_or(comparison.reference, |good| pythons[good]), pythons[bad]];
        self.boundaries.insert(test.clone(), drift::boundaries(&cells).into_iter().map(sides).collect());
    }

    /// A change for each boundary of `test`. With `traces` each has its origin and cause.
    pub async fn changes(
        &self,
        suite: &Suite,
        comparison: &Comparison,
        test: &TestId,
        traces: bool,
    ) -> Result<Vec<Change>> {
        let explain = || self.explain_all(suite, comparison);
        let explained = if traces { Some(self.explained.get_or_try_init(explain).await?) } else { None };
        let change = |&pythons: &[usize; 2]| {
            let [good, bad] = pythons.map(|python| comparison.engines[python].python().label.clone());
            let known = explained.and_then(|explained| explained.get(&(test.clone(), pythons)));
            Change { good: Some(good), bad, ..known.cloned().unwrap_or_default() }
        };
        Ok(self.boundaries.get(test).into_iter().flatten().map(change).collect())
    }

    async fn explain_all(&self, suite: &Suite, comparison: &Comparison) -> Result<HashMap<Parting, Change>> {
        let mut by_pythons = BTreeMap::<[usize; 2], Vec<&TestId>>::new();
        for (test, boundaries) in &self.boundaries {
            // A Python that differs from both its neighbours is explained once.
            let mut seen = HashSet::new();
            for &pythons in boundaries.iter().filter(|[_, bad]| seen.insert(*bad)) {
                by_pythons.entry(pythons).or_default().push(test);
            }
        }
        let mut explained = HashMap::new();
        for (pythons, tests) in by_pythons {
            for group in (Upgrade { suite, comparison, pythons }).explain(&tests).await? {
                explained.extend(group.tests.iter().map(|&test| ((test.clone(), pythons), group.change.clone())));
            }
        }
        Ok(explained)
    }
}

/// The step from a good Python to a bad one.
struct Upgrade<'a> {
    suite: &'a Suite,
    comparison: &'a Comparison,
    pythons: [usize; 2],
}

impl<'a> Upgrade<'a> {
    async fn explain(&self, tests: &[&'a TestId]) -> Result<Vec<Group<'a>>> {
        let (mut groups, mut by_symptom) = (Vec::<Group>::new(), HashMap::new());
        for &test in tests {
            let place = *by_symptom.entry(self.shared_symptom(test)).or_insert_with(|| {
                groups.push(Group { tests: Vec::new(), change: Change::default(), diagnosed: None });
                groups.len() - 1
            });
            groups[place].tests.push(test);
        }
        let mut scripts = HashMap::new();
        for file in groups.iter().map(|group| self.crash_file(group.tests[0])) {
            scripts.entry(file).or_insert_with(|| own_case::read(&self.suite.project, file));
        }

        // The tests that can be traced without the others, and those that cannot.
        let mut batches = [Vec::new(), Vec::new()];
        let located = self.comparison.sessions[self.comparison.reference].locate(groups.iter().map(|it| it.tests[0]));
        for (id, (group, located)) in groups.iter_mut().zip(located).enumerate() {
            let (test, symptom) = (group.tests[0], self.symptom(group.tests[0], &scripts));
            if let Some(diagnosed) = symptom.diagnose_without_trace(names_its_module(&symptom), &mut group.change) {
                group.diagnosed = Some(diagnosed);
            } else if let Some(why) = self.untraceable(test) {
                group.diagnosed = symptom.diagnose(Err(why.to_owned()), &mut group.change);
            } else {
                let wanted =
                    Wanted { id, test: located, always_runs: self.always_runs(test), function: self.function(test) };
                batches[usize::from(self.comparison.needs_whole_suite(test))].push(wanted);
            }
        }
        for (batch, is_whole_suite) in batches.iter().zip([false, true]) {
            for (id, found) in self.traces(is_whole_suite).origins(batch).await? {
                let group = &mut groups[id];
                group.diagnosed = self.symptom(group.tests[0], &scripts).diagnose(found, &mut group.change);
            }
        }

        let evidence = self.evidence(&mut groups, &batches).await?;
        for Group { tests, change, .. } in &mut groups {
            change.evidence = change.cause_id.as_ref().and_then(|id| evidence.get(id)).cloned();
            // traced.py names each example of a doctest after its file and line.
            let file = change.file.as_deref().map(|name| match name.rsplit_once('#') {
                Some((file, line)) if line.parse::<u32>().is_ok() => file,
                _ => name,
            });
            change.file = change.line.map(|_| file.unwrap_or(self.crash_file(tests[0])).to_owned());
        }
        Ok(groups)
    }

    /// By the id of each cause. One further run slices the programs for all that need it.
    async fn evidence(
        &self,
        groups: &mut [Group<'a>],
        batches: &[Vec<Wanted>; 2],
    ) -> Result<HashMap<String, Evidence>> {
        let traces = self.traces(false);
        let (engines, mut evidence) = (traces.engines(), HashMap::<String, Evidence>::new());
        let pythons = drift::Neighbours { good: Some(engines[0].python()), bad: engines[1].python() };
        let (mut sliced, mut origins) = (BTreeMap::new(), HashMap::<&str, HashSet<_>>::new());
        for (id, Group { change, diagnosed, .. }) in groups.iter_mut().enumerate() {
            let (Some(cause), Some(Diagnosed { diagnosis, proposals, origin })) = (&change.cause_id, diagnosed.take())
            else {
                continue;
            };
            if !evidence.contains_key(cause) {
                let mut first = diagnosis.evidence(pythons);
                drift::add_first_confirmed(&mut first, proposals, engines).await?;
                evidence.insert(cause.clone(), first);
            }
            let tried = origins.entry(cause).or_default();
            if let Some(origin) = origin.filter(|_| evidence[cause].reproducer.is_none() && tried.len() < MAX_SLICED)
                && tried.insert((origin.file.clone(), origin.line, origin.bad.shown.clone()))
            {
                sliced.insert(id, (cause, origin));
            }
        }
        for (batch, is_whole_suite) in batches.iter().zip([false, true]) {
            let chosen: Vec<Wanted> = batch.iter().filter(|test| sliced.contains_key(&test.id)).cloned().collect();
            if chosen.is_empty() {
                continue;
            }
            let origins: Vec<_> = chosen.iter().map(|test| &sliced[&test.id].1).collect();
            let needs_all = is_whole_suite || origins.iter().any(|origin| origin.is_inherited);
            let programs =
                self.traces(is_whole_suite).slices(if needs_all { batch } else { &chosen }, &origins).await?;
            for (cause, origin) in chosen.iter().map(|test| &sliced[&test.id]) {
                if let Some(evidence) = evidence.get_mut(*cause).filter(|evidence| evidence.reproducer.is_none()) {
                    drift::add_first_confirmed(evidence, Proposal::of_slices(&programs, origin), engines).await?;
                }
            }
        }
        Ok(evidence)
    }

    fn traces(&self, is_whole_suite: bool) -> Traces<'a> {
        Traces { comparison: self.comparison, pythons: self.pythons, is_whole_suite, jobs: self.suite.settings.jobs }
    }

    /// Equal for the tests that have one origin: those that one error keeps from being collected, and those that
    /// meet the same complaint about code at the same line, and those that make the same changed call.
    fn shared_symptom(&self, test: &TestId) -> [String; 2] {
        if let Some(change) = self.value_change(test) {
            return [format!("{change:?}"), String::new()];
        }
        let [good, bad] = self.pythons.map(|python| match self.comparison.sessions[python].fate(test) {
            None => Some(format!("{}::{}", test.file, test.function())),
            Some((source, _)) if source != test => Some(source.to_string()),
            Some((_, ending)) if ending.fails() => {
                Some(if shows_its_origin(ending) { ending.cause() + &ending.message } else { test.to_string() })
            }
            Some(_) => None,
        });
        match (good, bad) {
            (None, None) => [test.to_string(), String::new()],
            (good, bad) => {
                let outcome = |side: usize| summary(self.comparison.ending(test, self.pythons[side]));
                let is_barred = self.pythons.iter().any(|&it| !self.comparison.sessions[it].endings.contains_key(test));
                let otherwise = |side| if is_barred { String::new() } else { outcome(side) };
                [good.unwrap_or_else(|| otherwise(0)), bad.unwrap_or_else(|| otherwise(1))]
            }
        }
    }

    /// `scripts` has the text of each [`Self::crash_file`].
    fn symptom<'b>(&'b self, test: &'a TestId, scripts: &'b HashMap<&str, Script>) -> Symptom<'b> {
        let ([good, bad], file) = (self.pythons, self.crash_file(test));
        let ending = self.comparison.ending(test, bad).filter(|_| self.function(test).is_none());
        Symptom {
            script: &scripts[file],
            good: Some(&self.comparison.engines[good]),
            bad: &self.comparison.engines[bad],
            crash: ending.and_then(|ending| ending.crash(file)),
            name: test.to_string(),
            place: (0, 0),
        }
    }

    /// The innermost file of the project that the test's exception passed on the bad Python, or else its own.
    fn crash_file(&self, test: &'a TestId) -> &'a str {
        let place = self.comparison.ending(test, self.pythons[1]).and_then(|ending| ending.place.as_ref());
        place.map_or(&test.file, |(file, _)| file)
    }

    fn untraceable(&self, test: &TestId) -> Option<&'static str> {
        let mut endings = self.pythons.iter().filter_map(|&python| self.comparison.ending(test, python));
        match test {
            _ if *test == TestId::SESSION => Some("it happens outside any test"),
            _ if endings.any(|ending| ending.ends_process()) => Some("it ends the interpreter, and with it the trace"),
            _ => None,
        }
    }

    fn always_runs(&self, test: &TestId) -> bool {
        let runs_on = |&python: &usize| {
            let ending = self.comparison.sessions[python].endings.get(test);
            ending.is_some_and(|ending| !matches!(ending.status, Status::Skipped | Status::Uncollected))
        };
        self.pythons.iter().all(runs_on)
    }

    /// The function whose values differ beneath a test that ends alike.
    fn function(&self, test: &TestId) -> Option<(String, String, u32)> {
        let Function { file, name, line } = self.value_change(test)?.function.clone();
        Some((file, name, line))
    }

    fn value_change(&self, test: &TestId) -> Option<&'a ValueChange> {
        self.comparison.values.changes.get(test)?.iter().find(|change| change.python == self.pythons[1])
    }
}

/// The project's own `raise` only reports a condition, and a `None` may come from anywhere.
fn shows_its_origin(ending: &Ending) -> bool {
    let is_about_code = |name: &str| ABOUT_CODE.contains(&name) || name.ends_with("Warning");
    ending.exception.as_deref().is_some_and(is_about_code)
        && ending.place.is_some()
        && !ending.is_raised_by_project
        && !ending.message.contains("NoneType")
}

/// Whether the line of a crash names the module that was missed. If not, a library missed it, at a line that only a
/// trace finds.
fn names_its_module(symptom: &Symptom) -> bool {
    let Some(crash) = &symptom.crash else { return false };
    let module = crash.message.split(['\'', '.']).nth(1).unwrap_or_default();
    let line = crash.line.and_then(|line| syntax::lines(symptom.script.source()).nth((line as usize).checked_sub(1)?));
    line.is_none_or(|line| line.contains(module))
}
