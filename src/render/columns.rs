//! The Pythons of a report in their order, and short names for ranges of them.

use std::collections::BTreeSet;

use super::wording::name;
use crate::model::{InterpreterInfo, StageResult};

/// The Pythons as the columns of a table: CPython by version, then each other implementation.
pub struct Columns<'a>(&'a [InterpreterInfo]);

impl<'a> Columns<'a> {
    pub fn new(interpreters: &'a [InterpreterInfo]) -> Self {
        Self(interpreters)
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn of(&self, result: &StageResult) -> Option<usize> {
        self.of_label(&result.interpreter)
    }

    fn of_label(&self, label: &str) -> Option<usize> {
        self.0.iter().position(|column| column.label == label)
    }

    /// The Pythons with these labels, as `3.8.20-3.11.17, pypy3.9.16`.
    pub fn ranges<'l>(&self, labels: impl IntoIterator<Item = &'l String>) -> String {
        let columns: BTreeSet<usize> = labels.into_iter().filter_map(|label| self.of_label(label)).collect();
        let columns: Vec<usize> = columns.into_iter().collect();
        let runs = columns.chunk_by(|&a, &b| a + 1 == b && self.are_same_build(a, b)).map(|run| match *run {
            [first, _, .., last] => format!("{}-{}", self.label(first), self.label(last)),
            _ => run.iter().map(|&column| self.label(column)).collect::<Vec<_>>().join(", "),
        });
        runs.collect::<Vec<_>>().join(", ")
    }

    /// Like [`Self::ranges`], for a sentence: `3.12.14 and 3.14.8`.
    pub fn in_words<'l>(&self, labels: impl IntoIterator<Item = &'l String>) -> String {
        let ranges = self.ranges(labels);
        ranges.rsplit_once(", ").map_or_else(|| ranges.clone(), |(first, last)| format!("{first} and {last}"))
    }

    /// Whether they are the same implementation and kind of build, so that one is an upgrade of the other.
    pub fn are_same_build(&self, a: usize, b: usize) -> bool {
        self.0[a].is_same_kind_of_build(&self.0[b])
    }

    pub fn label(&self, column: usize) -> String {
        name(&self.0[column].label)
    }

    pub fn labels(&self) -> impl Iterator<Item = String> {
        (0..self.count()).map(|column| self.label(column))
    }
}
