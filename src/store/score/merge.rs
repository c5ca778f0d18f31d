//! Joins the JSON reports of the shards of a score, and works every figure out again.

use std::path::PathBuf;

use anyhow::Context;

use super::model::{Observations, Score};
use super::stored::read;
use crate::exit::{Failure, usage};
use crate::store::shard_set::{self, RunIdentity};

pub fn merge(paths: &[PathBuf]) -> Result<Score, Failure> {
    let mut parts = shard_set::read(paths, |path| read(path).map_err(usage), identity)?;
    let mut problems = Vec::new();
    let of_each = parts.iter_mut().map(|(_, part)| part.problems.drain(..).map(Ok));
    shard_set::once_each(of_each, shard_set::problem_key, |problem| {
        problems.push(problem);
        Ok(())
    })?;
    let mut parts = parts.into_iter().map(|(_, part)| part);
    let mut whole = Observations { shard: None, problems, ..parts.next().context("no reports to merge")? };
    for part in parts {
        whole.run.occasion.join(&part.run.occasion);
        whole.complete &= part.complete;
        shard_set::keep_common_layers(&mut whole.sandbox, &part.sandbox);
        for python in part.interpreters {
            python.add_to(&mut whole.interpreters);
        }
        let notes: Vec<_> = part.notes.into_iter().filter(|note| !whole.notes.contains(note)).collect();
        whole.notes.extend(notes);
        whole.samples.extend(part.samples);
        whole.tasks.extend(part.tasks);
        whole.unattempted.get_or_insert_default().extend(part.unattempted.into_iter().flatten());
    }
    whole.samples.sort_by_key(|sample| sample.line);
    // A sample of an unknown task is in every shard.
    whole.samples.dedup_by_key(|sample| sample.line);
    whole.tasks.sort_by_key(|task| task.record_index);
    Ok(Score::new(whole))
}

fn identity(part: &Observations) -> RunIdentity<'_> {
    let Observations { run, interpreters, .. } = part;
    // Reports from failmap 0.2 list no interpreters, and have only the one name.
    let pythons = run.python.clone().map(|name| RunIdentity::names(interpreters).into_iter().chain([name]).collect());
    RunIdentity {
        failmap: &run.failmap,
        command: "score",
        shard: part.shard,
        pythons,
        interpreters,
        options: format!("{:?} {} {}", run.k, run.variants, run.options_sha256),
        confined: !part.sandbox.is_empty(),
        samples: Some(&run.samples_sha256),
        input: run.input_sha256.clone().unwrap_or_default(),
        baseline: None,
    }
}
