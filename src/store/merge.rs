//! Joins the JSON reports of shards, after making sure that they are the whole of one run.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use sha2::{Digest, Sha256};

use super::report::Report;
use super::rows::join;
use super::shard_set;
use super::stored::read_whole_report;
use crate::exit::{Failure, usage};
use crate::input::{Problem, Shard};
use crate::model::{Head, Output};
use crate::python::PackageChange;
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
    name: String,
    head: Head,
    shard: Shard,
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
        let read = |path: &PathBuf| {
            ShardReport::read(path, &mut pool).map_err(|it| it.context(format!("cannot merge {}", path.display())))
        };
        let mut parts = paths.iter().map(read).collect::<Result<Vec<_>, _>>()?;
        parts.sort_by_key(|part| part.shard.index);
        check_one_whole_run(&parts).map_err(usage)?;
        Ok(Self { pool, parts })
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
            // Claim only the layers that were in force on every machine.
            head.sandbox.retain(|layer| other.sandbox.contains(layer));
            other.interpreters.iter().for_each(|interpreter| head.add_interpreter(interpreter.clone()));
            other.notes.iter().for_each(|note| head.note(note));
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
        let by_place = |problem: &Problem| format!("{:?}{}", problem.line, problem.message);
        once_each(problems, by_place, |problem| visit(Event::Problem(problem)))?;
        let inputs = self.parts.iter().map(|part| self.pool.inputs.between(part.inputs.clone()));
        once_each(inputs, |input| format!("{:?}", input.sha256), |input| visit(Event::File(input.into())))?;
        let results = self.parts.iter().map(|part| self.pool.results.between(part.results.clone()));
        let findings = self.parts.iter().map(|part| self.pool.drift.between(part.drift.clone()));
        let results = interleave(results.collect(), |result| result.record_index);
        let findings = interleave(findings.collect(), |finding| finding.record_index);
        join(results, findings).try_for_each(|row| visit(Event::Item(Output::Row(Box::new(row?)))))
    }
}

/// Every shard reads the whole input, and so meets the same files and problems, perhaps under
/// another path. This leaves out each item whose `key` an earlier shard had.
fn once_each<T>(
    shards: impl Iterator<Item = impl Iterator<Item = Result<T>>>,
    key: impl Fn(&T) -> String,
    mut visit: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let mut in_earlier_shards = BTreeSet::new();
    for items in shards {
        let mut in_this_shard = Vec::new();
        for item in items {
            let item = item?;
            let key = Sha256::digest(key(&item));
            if !in_earlier_shards.contains(&key) {
                in_this_shard.push(key);
                visit(item)?;
            }
        }
        in_earlier_shards.extend(in_this_shard);
    }
    Ok(())
}

impl ShardReport {
    fn read(path: &Path, pool: &mut Report) -> Result<Self, Failure> {
        let starts = (pool.results.end(), pool.drift.end(), pool.problems.end(), pool.inputs.end());
        let mut records = BTreeSet::new();
        let head = read_whole_report(path, pool, |result| records.extend([result.record_index]))?;
        let (shard, results) = (head.shard.unwrap_or(Shard { index: 1, count: 1 }), starts.0..pool.results.end());
        if !(1..=shard.count).contains(&shard.index) {
            return Err(usage(anyhow!("there is no shard {}/{}", shard.index, shard.count)));
        }
        let (drift, problems) = (starts.1..pool.drift.end(), starts.2..pool.problems.end());
        let inputs = starts.3..pool.inputs.end();
        Ok(Self { name: path.display().to_string(), head, shard, records, results, drift, problems, inputs })
    }

    /// What shows that `other` is from a different run, if anything does.
    fn mismatch(&self, other: &Self) -> Option<&'static str> {
        let (a, b) = (&self.head, &other.head);
        let pythons = |head: &Head| -> BTreeSet<_> {
            head.interpreters.iter().map(|one| (one.release(), one.label.clone())).collect()
        };
        // Shards that update one file in turn each begin with different entries.
        let baseline = |head: &Head| head.baseline.as_ref().map(|one| (!one.updated).then(|| one.sha256.clone()));
        let input = |head: &Head| (head.run.input_sha256.clone(), head.run.records_read, head.run.records_selected);
        let per_record = (a.run.python_per_record, b.run.python_per_record);
        let differences = [
            (a.run.failmap != b.run.failmap, "version of failmap"),
            (a.command != b.command, "command"),
            (self.shard.count != other.shard.count, "number of shards"),
            (per_record.0 != per_record.1 || (!per_record.0 && pythons(a) != pythons(b)), "Python"),
            (a.run.options_sha256 != b.run.options_sha256 || a.sandbox.is_empty() != b.sandbox.is_empty(), "options"),
            (input(a) != input(b), "input"),
            (baseline(a) != baseline(b), "baseline"),
        ];
        differences.into_iter().find_map(|(differs, what)| differs.then_some(what))
    }
}

fn check_one_whole_run(parts: &[ShardReport]) -> Result<()> {
    let first = parts.first().context("no reports to merge")?;
    let shards = Vec::from_iter(parts.iter().map(|part| (part.name.as_str(), part.shard)));
    shard_set::check(&shards, |index| first.mismatch(&parts[index]))?;
    check_same_packages(parts)?;
    // Reports from failmap 0.1 do not show that their inputs were grouped differently, but this does.
    let mut judged = BTreeSet::new();
    if let Some(part) = parts.iter().find(|part| !part.records.iter().all(|index| judged.insert(index))) {
        bail!("cannot merge {}: it has a case that another shard has too, so their inputs differ", part.name);
    }
    let records = parts.iter().try_fold(0_u64, |sum, part| sum.checked_add(part.head.summary.records));
    let selected = first.head.run.records_selected;
    ensure!(
        records == Some(selected),
        "cannot merge: the shards do not hold the {} selected records",
        number(selected)
    );
    Ok(())
}

/// One label must mean one environment in every shard that has it.
fn check_same_packages(parts: &[ShardReport]) -> Result<()> {
    let mut first_seen = BTreeMap::new();
    for part in parts {
        for python in &part.head.interpreters {
            let (other, theirs) = *first_seen.entry(&python.label).or_insert((&part.name, python));
            let changes = theirs.package_changes_to(python);
            ensure!(
                changes.is_empty(),
                "cannot merge {other} with {}: they ran {} with different packages ({})",
                part.name,
                python.label,
                PackageChange::list(&changes)
            );
        }
    }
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
