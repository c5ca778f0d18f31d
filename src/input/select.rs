//! Which cases and stages a run is about: globs and shards.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::anyhow;
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::case::Case;

/// Near misses are sought for this many patterns of a flag, among texts of up to this length, to bound the cost.
const MAX_NEAR_PATTERNS: usize = 16;
const MAX_NEAR_BYTES: usize = 200;
/// How alike a text and a pattern must be, from 0 to 1, for one to be a likely slip for the other.
const MIN_LIKENESS: f64 = 0.6;

/// The values of one repeatable flag. With none, everything matches.
#[derive(Debug, Clone, Default)]
pub struct Globs {
    patterns: Vec<String>,
    /// Each pattern, with its place in `set`.
    spellings: BTreeMap<String, usize>,
    set: GlobSet,
    /// Whether each pattern has matched anything so far. Clones share it.
    has_matched: Arc<[AtomicBool]>,
    /// For the first patterns, the text that came nearest to matching, and its likeness. Clones share it.
    nearest: Arc<Mutex<BTreeMap<usize, (f64, String)>>>,
}

impl Globs {
    pub fn new(patterns: &[String]) -> anyhow::Result<Self> {
        let mut set = GlobSetBuilder::new();
        for pattern in patterns {
            let glob = GlobBuilder::new(pattern).backslash_escape(true).build();
            set.add(glob.map_err(|error| anyhow!("`{pattern}` is not a valid glob: {}", error.kind()))?);
        }
        let has_matched = patterns.iter().map(|_| AtomicBool::new(false)).collect();
        let spellings = patterns.iter().cloned().zip(0..).collect();
        Ok(Self { patterns: patterns.to_vec(), spellings, set: set.build()?, has_matched, nearest: Arc::default() })
    }

    /// A pattern also matches its own spelling, so that a pasted `a[0]` finds that id.
    pub fn matches(&self, text: Option<&str>) -> bool {
        let Some(text) = text.filter(|_| !self.spellings.is_empty()) else { return self.spellings.is_empty() };
        let mut places = self.set.matches(text);
        places.extend(self.spellings.get(text));
        for &place in &places {
            self.has_matched[place].store(true, Ordering::Relaxed);
        }
        if text.len() <= MAX_NEAR_BYTES {
            self.note_near_misses(text);
        }
        !places.is_empty()
    }

    fn note_near_misses(&self, text: &str) {
        let first = self.patterns.iter().enumerate().take(MAX_NEAR_PATTERNS);
        for (place, pattern) in first.filter(|(place, _)| !self.has_matched[*place].load(Ordering::Relaxed)) {
            let likeness = likeness(pattern, text);
            let mut nearest = self.nearest.lock().unwrap_or_else(PoisonError::into_inner);
            if likeness >= MIN_LIKENESS && nearest.get(&place).is_none_or(|(best, _)| likeness > *best) {
                nearest.insert(place, (likeness, text.to_owned()));
            }
        }
    }

    /// Each pattern that has matched nothing, with its nearest miss.
    fn unmatched(&self) -> impl Iterator<Item = (&str, Option<String>)> {
        let unmatched = self.spellings.iter().filter(|(_, place)| !self.has_matched[**place].load(Ordering::Relaxed));
        unmatched.map(|(pattern, place)| {
            let nearest = self.nearest.lock().unwrap_or_else(PoisonError::into_inner);
            (pattern.as_str(), nearest.get(place).map(|(_, text)| text.clone()))
        })
    }
}

/// From 0 to 1, whatever the case. A pattern that ends in `*` is compared with the start of the text.
fn likeness(pattern: &str, text: &str) -> f64 {
    let (pattern, mut text) = (pattern.to_lowercase(), text.to_lowercase());
    let stem = pattern.trim_end_matches('*');
    if stem.len() < pattern.len() {
        text.truncate(text.floor_char_boundary(stem.len()));
    }
    let length = stem.chars().count().max(text.chars().count()).max(1);
    1.0 - strsim::osa_distance(stem, &text) as f64 / length as f64
}

/// Part `index` of `count`, from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Shard {
    pub index: u64,
    pub count: u64,
}

impl Shard {
    fn holds(self, group: &str) -> bool {
        let hash = Sha256::digest(group).iter().take(8).fold(0, |hash, &byte| hash << 8 | u64::from(byte));
        hash.checked_rem(self.count).is_some_and(|part| part + 1 == self.index)
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text.split_once('/').and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)));
        match numbers {
            Some((index, count)) if (1..=count).contains(&index) => Ok(Self { index, count }),
            _ => Err("expected M/N with M from 1 to N, such as 2/4".to_owned()),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.index, self.count)
    }
}

/// A case has to satisfy every part.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    pub ids: Globs,
    pub stages: Globs,
    pub categories: Globs,
    pub groups: Globs,
    pub shard: Option<Shard>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Selected {
    Yes,
    /// It matches, so an empty shard is not an empty selection.
    OtherShard,
    No,
}

impl Selection {
    /// A sentence for each selector that has matched no case given to this selection or a clone of it.
    pub fn unmatched(&self) -> impl Iterator<Item = String> {
        let parts = [
            ("--id", &self.ids),
            ("--stage", &self.stages),
            ("--category", &self.categories),
            ("--group", &self.groups),
        ];
        parts.into_iter().flat_map(|(flag, globs)| {
            globs.unmatched().map(move |(pattern, nearest)| {
                let nearest = nearest.map(|text| format!(" (the nearest is `{text}`)")).unwrap_or_default();
                format!("{flag} `{pattern}` matches nothing{nearest}")
            })
        })
    }

    /// The patterns for ids, stages, categories and groups.
    pub fn patterns(&self) -> [&[String]; 4] {
        [&self.ids, &self.stages, &self.categories, &self.groups].map(|globs| globs.patterns.as_slice())
    }

    /// Also narrows the case's stages. One may be selected for a withheld stage alone.
    pub fn apply(&self, case: &mut Case) -> Selected {
        case.stages.retain(|stage| self.stages.matches(Some(&stage.name)));
        case.withheld.retain(|name| self.stages.matches(Some(name)));
        // Every part is asked, so that a pattern is not called unmatched because another one failed.
        let matches = self.ids.matches(Some(&case.id))
            & self.categories.matches(case.field("category"))
            & self.groups.matches(Some(case.group()))
            & !(case.stages.is_empty() && case.withheld.is_empty());
        match self.shard {
            _ if !matches => Selected::No,
            Some(shard) if !shard.holds(case.group()) => Selected::OtherShard,
            _ => Selected::Yes,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::case::{Origin, json};

    #[test]
    fn each_pattern_that_matched_nothing_is_named() {
        let globs =
            |patterns: &[&str]| Globs::new(&patterns.iter().map(|&one| one.into()).collect::<Vec<_>>()).unwrap();
        let (ids, stages) = (globs(&["a[0]", "a*", "a*", "b"]), globs(&["broken", "fixd", "Brokn*"]));
        let selection = Selection { ids, stages, categories: globs(&["x"]), groups: globs(&["g"]), shard: None };
        let record = br#"{"id":"a[0]","evaluation_group":"g","implementations":{"broken":{"source":"","sha256":""}}}"#;
        let origin = Origin { file: "-".into(), path: std::path::Path::new("-").into(), line: 1 };
        let mut case = Case::from_record(json::parse(record).unwrap(), origin).unwrap();
        assert_eq!(selection.clone().apply(&mut case), Selected::No);
        assert_eq!(
            selection.unmatched().collect::<Vec<_>>(),
            [
                "--id `b` matches nothing",
                "--stage `Brokn*` matches nothing (the nearest is `broken`)",
                "--stage `fixd` matches nothing",
                "--category `x` matches nothing"
            ]
        );
    }
}
