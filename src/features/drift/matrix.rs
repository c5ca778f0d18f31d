//! Which interpreters to compare, from one stage's verdict on each. Every version was run, since
//! a stage can change and change back.

use std::cmp::Reverse;

use crate::model::{StageResult, Verdict};
use crate::python::{Interpreter, VersionRequest};

/// One stage on one interpreter.
#[derive(Clone, Copy)]
pub struct PythonResult<'a> {
    pub python: &'a Interpreter,
    pub result: &'a StageResult,
}

/// Indices of cells: one that reproduces, if any does, and one that drifts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Boundary {
    pub good: Option<usize>,
    pub bad: usize,
}

/// Where the stage starts or stops drifting, nearest to the recorded version first. A flaky or
/// aborted run claims nothing, so the versions on either side of it are neighbours.
pub fn boundaries(cells: &[PythonResult]) -> Vec<Boundary> {
    let is = |verdict| move |&at: &usize| cells[at].result.verdict == verdict;
    let (is_good, is_bad) = (is(Verdict::Reproduced), is(Verdict::Drifted));
    let mut order: Vec<usize> = (0..cells.len()).filter(|at| is_good(at) || is_bad(at)).collect();
    order.sort_by(|&a, &b| cells[a].python.release_order(cells[b].python));
    let newest = || cells.iter().map(|cell| release(cell.python)).max().unwrap_or_default();
    let reference = recorded(cells)
        .map_or_else(newest, |request| [0, 1, 2].map(|part| request.numbers.get(part).copied().unwrap_or(u32::MAX)));
    let distance_to_recorded = |at: usize| distance(release(cells[at].python), reference);

    let mut found = Vec::new();
    for family in order.chunk_by(|&a, &b| cells[a].python.is_same_kind_of_build(cells[b].python)) {
        if family.iter().any(is_good) {
            let steps = family.windows(2).filter(|pair| is_good(&pair[0]) != is_good(&pair[1]));
            let sides = steps.map(|pair| if is_good(&pair[0]) { (pair[0], pair[1]) } else { (pair[1], pair[0]) });
            found.extend(sides.map(|(good, bad)| Boundary { good: Some(good), bad }));
        } else if let Some(bad) = family.iter().copied().min_by_key(|&at| distance_to_recorded(at)) {
            // If ordinary CPython of the same version drifts in the same way, the kind of build is not the cause.
            let (python, result) = (cells[bad].python, cells[bad].result);
            let is_plain_twin = |cell: &PythonResult| {
                let is_plain = cell.python.is_cpython()
                    && !cell.python.free_threaded
                    && !cell.python.is_same_kind_of_build(python);
                is_plain && release(cell.python)[..2] == release(python)[..2] && cell.result.has_same_outcome(result)
            };
            if cells.iter().any(is_plain_twin) {
                continue;
            }
            // Another kind of build has no neighbour: the nearest version that reproduces stands in.
            let gap = |&at: &usize| distance(release(cells[at].python), release(cells[bad].python));
            found.push(Boundary { good: order.iter().copied().filter(is_good).min_by_key(gap), bad });
        }
    }
    found.sort_by_key(|&Boundary { good, bad }| {
        let sides = [distance_to_recorded(bad), distance_to_recorded(good.unwrap_or(bad))];
        let python = cells[bad].python;
        (!python.is_cpython(), sides[0].min(sides[1]), sides[0].max(sides[1]), Reverse(&python.version))
    });
    if found.first().is_some_and(|nearest| nearest.good.is_none()) {
        found.truncate(1);
    }
    found
}

/// The version that made the recording, if the record states one.
fn recorded(cells: &[PythonResult]) -> Option<VersionRequest> {
    VersionRequest::from_provenance(cells.first()?.result.recorded_python.as_deref()?)
}

fn release(python: &Interpreter) -> [u32; 3] {
    [python.version.major, python.version.minor, python.version.micro]
}

/// Patch numbers count only within one minor version.
fn distance(a: [u32; 3], b: [u32; 3]) -> [u32; 3] {
    [a[0].abs_diff(b[0]), a[1].abs_diff(b[1]), if a[..2] == b[..2] { a[2].abs_diff(b[2]) } else { 0 }]
}
