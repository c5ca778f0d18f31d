//! Reads the JSON report of a score back.

use std::collections::BTreeMap;
use std::io::{self, BufRead, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::model::{Observations, SCORE_VERSION, ScoreRun};
use crate::features::score::Status;
use crate::input::open_text;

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

pub fn read(path: &Path) -> Result<Observations> {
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
        ensure!(part.run.input_sha256.is_some(), "its run is incomplete; run it again");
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
