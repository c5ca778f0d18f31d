//! A suite from start to results: the runs on every Python, the cases that its files are, and their rows.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;

use super::comparison::Comparison;
use super::confirm::Confirmer;
use super::ending::{Ending, Status};
use super::journal::FileJournal;
use super::named::Suite;
use super::origins::Origins;
use super::request::Request;
use super::rows::Rows;
use super::runs::Run;
use super::session::Session;
use super::test_id::TestId;
use crate::case::{Case, Script};
use crate::features::drift::Explainer;
use crate::features::python_notes;
use crate::features::resume::Resume;
use crate::input::Selected;
use crate::model::{Explanation, Row, StageResult};
use crate::runner::{Lineup, Made, Progress};

/// A row that has yet to be explained.
pub struct TestRow {
    results: Vec<StageResult>,
    /// The test, if it changed, and its full id in reports.
    changed: Option<(TestId, String)>,
}

pub struct SuiteRun {
    suite: Suite,
    comparison: Comparison,
    origins: Origins,
    /// By the id of the case that they go with.
    rows: Mutex<BTreeMap<String, Vec<TestRow>>>,
}

impl SuiteRun {
    /// Runs the selected files on every Python, and adds a case for each file, selected or not, to `made`.
    /// `None` if no file is selected.
    pub async fn new(
        suite: &Suite,
        Lineup { engines, reference }: Lineup,
        resume: Option<&Arc<Resume>>,
        progress: &Progress,
        made: &mut Made,
    ) -> Result<Option<Self>> {
        let (settings, lacking_pytest) = (&suite.settings, suite.lacking_pytest(&engines).await?);
        let mut request = suite.request(lacking_pytest.is_empty(), &engines[reference]);
        let first_runs = |request: &Request| -> Vec<Run> { engines.iter().map(|it| Run::first(it, request)).collect() };
        let case_of = |file: &String| suite.case(file, &engines[reference]);

        // Only the runner knows the files, and asking it beforehand is worth it only to leave some out.
        let (selection, mut listed) = (&settings.selection, None);
        if selection.shard.is_some() || !selection.patterns().concat().is_empty() {
            let listing =
                Run::all(first_runs(&Request { only_lists: true, ..request.clone() }), settings.jobs, progress).await?;
            let files = files_of(&listing);
            let selected = files.iter().filter(|file| selection.apply(&mut case_of(file)) == Selected::Yes);
            request.files = Some(selected.cloned().collect());
            suite.complain_of_absent_tests(&listing, request.runner, made);
            listed = Some(files);
        }
        let first_index = made.cases.len();
        if request.files.as_ref().is_some_and(BTreeSet::is_empty) {
            made.cases.extend(listed.iter().flatten().map(case_of));
            return Ok(None);
        }

        let mut runs = first_runs(&request);
        let journals = resume.into_iter().flat_map(|resume| FileJournal::open(resume, &engines, &request, settings));
        for (run, journal) in runs.iter_mut().zip(journals) {
            run.journal = Some(journal);
        }
        let sessions = Run::all(runs, settings.jobs, progress).await?;
        suite.complain_of_absent_pytest(&sessions, &lacking_pytest, &engines, made);
        if listed.is_none() {
            suite.complain_of_absent_tests(&sessions, request.runner, made);
        }
        let files = listed.unwrap_or_else(|| files_of(&sessions));
        made.cases.extend(files.iter().map(case_of));
        made.warnings.extend(sessions.iter().flat_map(|session| session.notes.iter().cloned()));

        let confirmer = Confirmer { request: &request, engines: &engines, settings, progress };
        let comparison = Comparison::make(sessions, reference, confirmer).await?;
        let is_selected = |file: &String| request.files.as_ref().is_none_or(|selected| selected.contains(file));
        let cases = files.iter().zip(first_index..).filter(|(file, _)| is_selected(file));
        let cases: BTreeMap<&str, (u64, &Case)> =
            cases.map(|(file, at)| (file.as_str(), (at as u64, &made.cases[at]))).collect();
        let rows = arrange(suite, &comparison, &cases);
        made.to_explain.extend(rows.values().flatten().filter_map(|row| Some(row.changed.as_ref()?.1.clone())));
        made.results += rows.values().map(|rows| rows.len() as u64).sum::<u64>();
        let mut origins = Origins::default();
        for row in rows.values().flatten() {
            if let Some((test, _)) = &row.changed {
                origins.add(&comparison, test, &row.results);
            }
        }
        if is_all_skipped(&comparison.sessions) {
            made.complain(format!("nothing to check: every test that {} names is skipped", suite.flag()));
        }
        Ok(Some(Self { suite: suite.clone(), comparison, origins, rows: Mutex::new(rows) }))
    }

    /// The full ids of the tests that were collected and then deselected.
    pub fn left_out(&self) -> impl Iterator<Item = String> {
        self.comparison.sessions.iter().flat_map(|session| &session.left_out).map(TestId::to_string)
    }

    pub fn take_rows(&self, case: &Case) -> Vec<TestRow> {
        self.rows.lock().unwrap_or_else(PoisonError::into_inner).remove(&case.id).unwrap_or_default()
    }

    pub async fn explain(
        &self,
        TestRow { mut results, changed }: TestRow,
        explainer: Option<&Explainer>,
    ) -> Result<Row> {
        let mut explanation = None;
        if let Some((test, full_id)) = changed {
            let mut changes = self.origins.changes(&self.suite, &self.comparison, &test, explainer.is_some()).await?;
            for change in &mut changes {
                change.check = Some(full_id.clone());
            }
            let mut changes = changes.into_iter();
            explanation = changes.next().map(|change| Explanation {
                id: results[0].id.clone(),
                stage: results[0].stage.clone(),
                record_index: results[0].record_index,
                change,
                other_changes: changes.collect(),
                differs_on_recorded_version: false,
                notes: Vec::new(),
            });
        }
        let evidence = explanation.iter().flat_map(Explanation::changes).filter_map(|change| change.evidence.as_ref());
        let blamed: Vec<&str> = evidence.filter_map(|it| Some(it.package.as_ref()?.name.as_str())).collect();
        python_notes::add_blaming(&self.comparison.engines, &mut results, &blamed);
        Ok(Row { results, explanation })
    }
}

/// The files that hold tests, or that could not be collected. If there are none, the run itself may be a case.
fn files_of(sessions: &[Session]) -> BTreeSet<String> {
    let tests = sessions.iter().flat_map(|session| &session.tests).map(|test| &test.id);
    let endings = sessions.iter().flat_map(|session| &session.endings);
    let ended = endings.filter(|(_, ending)| ending.status != Status::Passed).map(|(id, _)| id);
    let mut files: BTreeSet<String> = tests.chain(ended).map(|id| id.file.clone()).collect();
    if files.len() > 1 {
        files.remove("");
    }
    files
}

fn is_all_skipped(sessions: &[Session]) -> bool {
    let endings = sessions.iter().flat_map(|session| &session.endings);
    let mut endings = endings.filter(|(id, ending)| !id.name.is_empty() || ending.status != Status::Passed).peekable();
    endings.peek().is_some() && endings.all(|(_, ending)| ending.status == Status::Skipped)
}

/// The rows of each selected case. `cases` has each by its file, with its place in the input.
fn arrange(
    suite: &Suite,
    comparison: &Comparison,
    cases: &BTreeMap<&str, (u64, &Case)>,
) -> BTreeMap<String, Vec<TestRow>> {
    let Some((&first_file, &(_, first_case))) = cases.first_key_value() else { return BTreeMap::new() };
    let (rows, mut by_file) = (Rows::new(suite, comparison, first_case), BTreeMap::<&str, Vec<TestRow>>::new());
    // What is about no selected file goes with the first, since it would otherwise be in no shard.
    let host = |file: &str| cases.get_key_value(file).map_or(first_file, |(&file, _)| file);
    let plain = |results| TestRow { results, changed: None };
    for (&file, (_, case)) in cases {
        let sha256 = case.stages[0].script.as_ref().map(Script::sha256).unwrap_or_default();
        by_file.entry(file).or_default().extend(rows.of_rest(file, &sha256).map(plain));
    }
    let mut has_session_row = false;
    for (id, standings) in &comparison.standings {
        if let Some(results) = rows.of_finding(id, standings) {
            let has_changed = comparison.has_changed(id);
            let changed = has_changed.then(|| (id.clone(), rows.full_id(id)));
            by_file.entry(host(&id.file)).or_default().push(TestRow { results, changed });
            has_session_row |= *id == TestId::SESSION && !has_changed;
        }
    }
    let reference = &comparison.sessions[comparison.reference];
    let is_passing = |test: &TestId| reference.endings.get(test).is_some_and(Ending::passes);
    let first = by_file.entry(first_file).or_default();
    if !has_session_row && !reference.tests.iter().any(|it| is_passing(&it.id)) && !is_all_skipped(&comparison.sessions)
    {
        first.push(plain(rows.of_nothing_passing()));
    }
    if suite.settings.strict {
        first.extend(rows.of_warnings().into_iter().map(plain));
    }
    let mut results = by_file.values_mut().flatten().flat_map(|row| &mut row.results);
    if let Some(counts) = results.find_map(|result| result.tests.as_mut()) {
        counts.values = comparison.values.counts;
    }
    for (engine, warnings) in comparison.engines.iter().zip(&comparison.new_warnings) {
        for (warning, files) in warnings {
            for file in files.iter().map(|file| host(file)).collect::<BTreeSet<_>>() {
                let mut results = by_file.get_mut(file).into_iter().flatten().flat_map(|row| &mut row.results);
                if let Some(result) = results.find(|result| result.interpreter == engine.python().label) {
                    result.warnings.push(warning.to_string());
                }
            }
        }
    }
    let place = |(file, mut rows): (&str, Vec<TestRow>)| {
        let (record_index, case) = cases[file];
        for result in rows.iter_mut().flat_map(|row| &mut row.results) {
            result.record_index = record_index;
        }
        (case.id.clone(), rows)
    };
    by_file.into_iter().map(place).collect()
}
