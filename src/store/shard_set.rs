//! The rules by which reports are the shards of one run, and how their parts add up. Every command's shards follow them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use sha2::{Digest, Sha256};

use crate::exit::{Failure, usage};
use crate::input::{Problem, Shard};
use crate::model::InterpreterInfo;
use crate::python::PackageChange;
use crate::text::count;

/// What tells one run from another. Its shards agree on all of it but their own index.
pub struct RunIdentity<'a> {
    pub failmap: &'a str,
    pub command: &'static str,
    /// A run without `--shard` is its only shard.
    pub shard: Option<Shard>,
    /// The names of its Pythons. `None` if each record chose its own, so that shards may have used different ones.
    pub pythons: Option<BTreeSet<String>>,
    pub interpreters: &'a [InterpreterInfo],
    pub options: String,
    pub confined: bool,
    pub samples: Option<&'a str>,
    pub input: String,
    pub baseline: Option<&'a str>,
}

impl RunIdentity<'_> {
    /// The names for `pythons`.
    pub fn names(interpreters: &[InterpreterInfo]) -> BTreeSet<String> {
        interpreters.iter().map(|python| format!("{} as {}", python.release(), python.label)).collect()
    }

    fn shard(&self) -> Shard {
        self.shard.unwrap_or(Shard { index: 1, count: 1 })
    }

    /// What shows that `other` is a different run, if anything does.
    fn mismatch(&self, other: &Self) -> Option<&'static str> {
        let differences = [
            (self.failmap != other.failmap, "version of failmap"),
            (self.command != other.command, "command"),
            (self.shard().count != other.shard().count, "number of shards"),
            (self.pythons != other.pythons, "Python"),
            (self.options != other.options || self.confined != other.confined, "options"),
            (self.samples != other.samples, "samples"),
            (self.input != other.input, "input"),
            (self.baseline != other.baseline, "baseline"),
        ];
        differences.into_iter().find_map(|(differs, what)| differs.then_some(what))
    }
}

/// Reads each report, and gives them with their names in shard order, if they are each shard of one run once.
pub fn read<T>(
    paths: &[PathBuf],
    mut read_one: impl FnMut(&PathBuf) -> Result<T, Failure>,
    identity: impl Fn(&T) -> RunIdentity<'_>,
) -> Result<Vec<(String, T)>, Failure> {
    let mut parts = Vec::new();
    for path in paths {
        let name = path.display().to_string();
        let part = read_one(path).map_err(|failure| failure.context(format!("cannot merge {name}")))?;
        let Shard { index, count } = identity(&part).shard();
        if !(1..=count).contains(&index) {
            return Err(usage(anyhow!("cannot merge {name}: there is no shard {index}/{count}")));
        }
        parts.push((name, part));
    }
    parts.sort_by_key(|(_, part)| identity(part).shard().index);
    let runs: Vec<_> = parts.iter().map(|(name, part)| (name.as_str(), identity(part))).collect();
    check_one_whole_run(&runs).and_then(|()| check_same_packages(&runs)).map_err(usage)?;
    Ok(parts)
}

fn check_one_whole_run(runs: &[(&str, RunIdentity)]) -> Result<()> {
    let (first_name, first) = runs.first().context("no reports to merge")?;
    for ((before, previous), (name, run)) in runs.iter().zip(&runs[1..]) {
        if let Some(what) = first.mismatch(run) {
            bail!("cannot merge {first_name} with {name}: they are from different runs (not the same {what})");
        }
        if previous.shard().index == run.shard().index {
            bail!("cannot merge {before} with {name}: both are shard {}", run.shard());
        }
    }
    let shards = first.shard().count;
    let missing = shards.saturating_sub(runs.len() as u64);
    if missing > 0 {
        let absent = (1..=shards).filter(|index| runs.iter().all(|(_, run)| run.shard().index != *index));
        let named: Vec<String> = absent.take(10).map(|index| format!("{index}/{shards}")).collect();
        let more = if missing > 10 { ", …" } else { "" };
        bail!("cannot merge: {} missing ({}{more})", count(missing, "shard"), named.join(", "));
    }
    Ok(())
}

/// One label must mean one environment in every shard that has it.
fn check_same_packages(runs: &[(&str, RunIdentity)]) -> Result<()> {
    let mut first_seen = BTreeMap::new();
    for (name, run) in runs {
        for python in run.interpreters {
            let (other, theirs) = *first_seen.entry(&python.label).or_insert((name, python));
            let changes = theirs.package_changes_to(python);
            ensure!(
                changes.is_empty(),
                "cannot merge {other} with {name}: they ran {} with different packages ({})",
                python.label,
                PackageChange::list(&changes)
            );
        }
    }
    Ok(())
}

/// A merged report claims only the sandbox layers that were in force on every machine.
pub fn keep_common_layers(ours: &mut Vec<String>, theirs: &[String]) {
    ours.retain(|layer| theirs.contains(layer));
}

/// What makes two shards' problems the same one, though they may name its file by different paths.
pub fn problem_key(problem: &Problem) -> String {
    format!("{}:{}", problem.line.unwrap_or_default(), problem.message)
}

/// Every shard reads the whole input, and so meets the same files and problems, perhaps under
/// another path. This leaves out each item whose `key` an earlier shard had.
pub fn once_each<T>(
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
