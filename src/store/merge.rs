//! Joins the JSON reports of shards, after making sure that they are the whole of one run.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::migration;
use super::report::Report;
use super::rows::join;
use super::shard_set::{self, RunIdentity, once_each};
use super::stored::read_whole_report;
use crate::exit::{Failure, usage};
use crate::model::{Command, Head, Output};
use crate::runner::Event;
use crate::text::number;

/// Reports that have been read and found to belong together.
pub struct Shards {
    /// The lists of all shards, one shard after another.
    pool: Report,
    /// In shard order, and never empty.
    parts: Vec<ShardReport>,
}

/// One report, and where its lists are in the pool.
struct ShardReport {
    head: Head,
    /// The index of each record that has a result.
    records: BTreeSet<u64>,
    results: Range<u64>,
    drift: Range<u64>,
    problems: Range<u64>,
    inputs: Range<u64>,
}

impl Shards {
    /// A report of a run without `--shard` is its only shard. `-` is standard input.
    pub fn read(paths: &[PathBuf]) -> Result<Self, Failure> {
        let mut pool = Report::default();
        let parts = shard_set::read(paths, |path| ShardReport::read(path, &mut pool), ShardReport::identity)?;
        check_each_record_once(&parts).map_err(usage)?;
        Ok(Self { pool, parts: parts.into_iter().map(|(_, part)| part).collect() })
    }

    /// The head of the single run, before any result is counted.
    pub fn head(&self) -> Head {
        let first = &self.parts[0].head;
        let mut head = Head { shard: None, summary: first.summary.without_results(), ..first.clone() };
        for other in self.parts[1..].iter().map(|part| &part.head) {
            head.run.occasion.join(&other.run.occasion);
            head.summary.records += other.summary.records;
            head.summary.withheld = head.summary.withheld.saturating_add(other.summary.withheld);
            let digests = &mut head.summary.case_digests_not_checkable;
            *digests = digests.saturating_add(other.summary.case_digests_not_checkable);
            shard_set::keep_common_layers(&mut head.sandbox, &other.sandbox);
            for interpreter in &other.interpreters {
                head.add_interpreter(interpreter.clone());
            }
            for note in &other.notes {
                head.note(note);
            }
            if let (Some(ours), Some(theirs)) = (&mut head.baseline, &other.baseline) {
                ours.stale.extend(theirs.stale.iter().cloned());
                ours.stale.sort();
                ours.stale.dedup();
            }
        }
        head
    }

    /// Gives what the single run would have emitted, apart from what is in its head.
    pub fn replay(&self, mut visit: impl FnMut(Event<Output>) -> Result<()>) -> Result<()> {
        self.head().notes.into_iter().map(Event::Warning).try_for_each(&mut visit)?;
        let problems = self.parts.iter().map(|part| self.pool.problems.between(part.problems.clone()));
        once_each(problems, shard_set::problem_key, |problem| visit(Event::Problem(problem)))?;
        let inputs = self.parts.iter().map(|part| self.pool.inputs.between(part.inputs.clone()));
        once_each(inputs, |input| input.sha256.clone().unwrap_or_default(), |input| visit(Event::File(input.into())))?;
        let results = self.parts.iter().map(|part| self.pool.results.between(part.results.clone()));
        let explanations = self.parts.iter().map(|part| self.pool.drift.between(part.drift.clone()));
        let results = interleave(results.collect(), |result| result.record_index);
        let explanations = interleave(explanations.collect(), |explanation| explanation.record_index);
        for row in join(results, explanations) {
            let rows = if self.parts[0].head.run.judges_whole_endings() { vec![row?] } else { migration::rows(row?) };
            rows.into_iter().try_for_each(|row| visit(Event::Item(Output::Row(Box::new(row)))))?;
        }
        Ok(())
    }
}

impl ShardReport {
    fn read(path: &Path, pool: &mut Report) -> Result<Self, Failure> {
        let starts = (pool.results.end(), pool.drift.end(), pool.problems.end(), pool.inputs.end());
        let mut records = BTreeSet::new();
        let head = read_whole_report(path, pool, |result| records.extend([result.record_index]))?;
        let (results, drift) = (starts.0..pool.results.end(), starts.1..pool.drift.end());
        let (problems, inputs) = (starts.2..pool.problems.end(), starts.3..pool.inputs.end());
        Ok(Self { head, records, results, drift, problems, inputs })
    }

    fn identity(&self) -> RunIdentity<'_> {
        let Head { run, interpreters, .. } = &self.head;
        RunIdentity {
            failmap: &run.failmap,
            command: match self.head.command {
                Command::Verify => "verify",
                Command::Drift => "drift",
            },
            shard: self.head.shard,
            pythons: (!run.python_per_record).then(|| RunIdentity::names(interpreters)),
            interpreters,
            options: run.options_sha256.clone(),
            confined: !self.head.sandbox.is_empty(),
            samples: None,
            input: format!("{} {} {}", run.input_sha256, run.records_read, run.records_selected),
            // Shards that update one file in turn each begin with different entries.
            baseline: self.head.baseline.as_ref().map(|one| if one.updated { "updated" } else { &one.sha256 }),
        }
    }
}

fn check_each_record_once(parts: &[(String, ShardReport)]) -> Result<()> {
    // Reports from failmap 0.1 do not show that their inputs were grouped differently, but this does.
    let mut judged = BTreeSet::new();
    if let Some((name, _)) = parts.iter().find(|(_, part)| !part.records.iter().all(|index| judged.insert(index))) {
        bail!("cannot merge {name}: it has a case that another shard has too, so their inputs differ");
    }
    let records = parts.iter().try_fold(0_u64, |sum, (_, part)| sum.checked_add(part.head.summary.records));
    let selected = parts[0].1.head.run.records_selected;
    ensure!(
        records == Some(selected),
        "cannot merge: the shards do not hold the {} selected records",
        number(selected)
    );
    Ok(())
}

/// Merges lists that are each in order of `key`, holding one item of each.
fn interleave<T>(
    mut lists: Vec<impl Iterator<Item = Result<T>>>,
    key: fn(&T) -> u64,
) -> impl Iterator<Item = Result<T>> {
    let mut fronts: Vec<Option<T>> = lists.iter().map(|_| None).collect();
    let mut to_refill: Vec<usize> = (0..lists.len()).collect();
    let mut order = BinaryHeap::new();
    std::iter::from_fn(move || {
        while let Some(list) = to_refill.pop() {
            match lists[list].next() {
                Some(Ok(item)) => order.push(Reverse((key(fronts[list].insert(item)), list))),
                Some(Err(error)) => return Some(Err(error)),
                None => {}
            }
        }
        let Reverse((_, list)) = order.pop()?;
        to_refill.push(list);
        fronts[list].take().map(Ok)
    })
}
