//! The interpreters of a report in their order, and short names for several of them.

use std::collections::BTreeSet;

use super::wording::name;
use crate::model::{InterpreterInfo, StageResult};

/// The interpreters: CPython by version, then each other implementation.
pub struct Columns<'a>(&'a [InterpreterInfo]);

impl<'a> Columns<'a> {
    pub fn new(interpreters: &'a [InterpreterInfo]) -> Self {
        Self(interpreters)
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn of(&self, result: &StageResult) -> Option<usize> {
        self.0.iter().position(|column| column.label == result.interpreter)
    }

    /// The interpreters of `results`, as `3.8.20-3.11.17, pypy3.9.16`.
    pub fn ranges(&self, results: &[&StageResult]) -> String {
        self.spell(&results.iter().filter_map(|result| self.of(result)).collect())
    }

    pub fn spell(&self, columns: &BTreeSet<usize>) -> String {
        let columns: Vec<usize> = columns.iter().copied().collect();
        let runs = columns.chunk_by(|&a, &b| a + 1 == b && self.are_kin(a, b)).map(|run| match *run {
            [first, _, .., last] => format!("{}-{}", self.label(first), self.label(last)),
            _ => run.iter().map(|&column| self.label(column)).collect::<Vec<_>>().join(", "),
        });
        runs.collect::<Vec<_>>().join(", ")
    }

    pub fn are_kin(&self, a: usize, b: usize) -> bool {
        self.0[a].is_kin(&self.0[b])
    }

    pub fn label(&self, column: usize) -> String {
        name(&self.0[column].label)
    }
}
