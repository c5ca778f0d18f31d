//! Joins the JSON reports of the shards of a score, and works every figure out again.

use std::collections::BTreeMap;
use std::io::{self, BufRead, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::model::{Observations, SCORE_VERSION, Score, ScoreRun};
use crate::exit::{Failure, usage};
use crate::features::score::Status;
use crate::input::open_text;
use crate::store::shard_set::{self, RunIdentity};

/// Enough to reach a key that only one kind of report has.
const HEAD_BYTES: u64 = 1 << 16;
const NOT_A_SCORE: &str = "it is not a whole JSON report of `failmap score`";

/// Whether a report is one of `score`, by its first keys. Standard input is not used up, and a pipe is not touched.
pub fn is_score(path: &Path) -> bool {
    struct Keys<'a>(&'a mut bool);
    impl<'de> Visitor<'de> for Keys<'_> {
        type Value = ();

        fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
            out.write_str("a report")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
            while let Some(key) = map.next_key::<String>()? {
                *self.0 |= matches!(key.as_str(), "samples" | "categories" | "pass_at_k");
                map.next_value::<IgnoredAny>()?;
            }
            Ok(())
        }
    }
    let (mut head, mut found) = (Vec::new(), false);
    // Whoever reads the report in earnest meets any error again, and words it.
    if path == "-" {
        head.extend(io::stdin().lock().fill_buf().unwrap_or_default());
    } else if path.is_file() {
        let _ = open_text(path).and_then(|text| text.take(HEAD_BYTES).read_to_end(&mut head));
    }
    let _ = serde_json::Deserializer::from_slice(&head).deserialize_map(Keys(&mut found));
    found
}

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

/// The parts of a report that say what else to expect of it.
#[derive(Deserialize)]
struct Outline {
    format_version: u64,
    #[serde(default)]
    pass_at_k: BTreeMap<u32, IgnoredAny>,
    #[serde(default)]
    omitted_k: BTreeMap<u32, IgnoredAny>,
    #[serde(default)]
    summary: BTreeMap<String, Option<u64>>,
}

fn read(path: &Path) -> Result<Observations> {
    let mut bytes = Vec::new();
    open_text(path)?.read_to_end(&mut bytes)?;
    let outline: Outline = serde_json::from_slice(&bytes).context(NOT_A_SCORE)?;
    if outline.format_version != SCORE_VERSION {
        bail!("it has format version {}, and this failmap reads version {SCORE_VERSION}", outline.format_version);
    }
    let mut part: Observations = serde_json::from_slice(&bytes).context(NOT_A_SCORE)?;
    if part.run == ScoreRun::default() {
        part.run.k = outline.pass_at_k.into_keys().chain(outline.omitted_k.into_keys()).collect();
        part.samples
            .iter_mut()
            .for_each(|sample| sample.judgement.status = Status::of_result(&sample.judgement.result));
    } else {
        ensure!(part.run.input_sha256.is_some(), "its run is incomplete; run that shard again");
    }
    let judged = part.samples.iter().filter(|sample| sample.judgement.status != Status::NotScored);
    let counted = [
        ("samples", judged.clone().count()),
        ("passed", judged.filter(|sample| sample.judgement.passed).count()),
        ("tasks", part.tasks.len()),
    ];
    let is_stated = |&(name, amount): &(&str, usize)| outline.summary.get(name) == Some(&Some(amount as u64));
    ensure!(counted.iter().all(is_stated), "its samples do not add up to its summary");
    Ok(part)
}
