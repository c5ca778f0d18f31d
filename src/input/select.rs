//! Which cases and stages a run is about: globs and shards.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::anyhow;
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::case::Case;

/// The values of one repeatable flag. With none, everything matches.
#[derive(Debug, Clone, Default)]
pub struct Globs {
    patterns: Vec<String>,
    /// Each pattern, with its place in `set`.
    spellings: BTreeMap<String, usize>,
    set: GlobSet,
    /// Whether each pattern has matched anything so far. Clones share it.
    has_matched: Arc<[AtomicBool]>,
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
        Ok(Self { patterns: patterns.to_vec(), spellings, set: set.build()?, has_matched })
    }

    /// A pattern also matches its own spelling, so that a pasted `a[0]` finds that id.
    pub fn matches(&self, text: Option<&str>) -> bool {
        let Some(text) = text.filter(|_| !self.spellings.is_empty()) else { return self.spellings.is_empty() };
        let mut places = self.set.matches(text);
        places.extend(self.spellings.get(text));
        for &place in &places {
            self.has_matched[place].store(true, Ordering::Relaxed);
        }
        !places.is_empty()
    }

    fn unmatched(&self) -> impl Iterator<Item = &str> {
        let unmatched = self.spellings.iter().filter(|(_, place)| !self.has_matched[**place].load(Ordering::Relaxed));
        unmatched.map(|(pattern, _)| pattern.as_str())
    }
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
    /// The flag and pattern of each selector that has matched no case given to this selection or a clone of it.
    pub fn unmatched(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let parts = [
            ("--id", &self.ids),
            ("--stage", &self.stages),
            ("--category", &self.categories),
            ("--group", &self.groups),
        ];
        parts.into_iter().flat_map(|(flag, globs)| globs.unmatched().map(move |pattern| (flag, pattern)))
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
        let (ids, stages) = (globs(&["a[0]", "a*", "a*", "b"]), globs(&["broken", "fixd"]));
        let selection = Selection { ids, stages, categories: globs(&["x"]), groups: globs(&["g"]), shard: None };
        let record = br#"{"id":"a[0]","evaluation_group":"g","implementations":{"broken":{"source":"","sha256":""}}}"#;
        let origin = Origin { file: "-".into(), path: std::path::Path::new("-").into(), line: 1 };
        let mut case = Case::from_record(json::parse(record).unwrap(), origin).unwrap();
        assert_eq!(selection.clone().apply(&mut case), Selected::No);
        assert_eq!(
            selection.unmatched().collect::<Vec<_>>(),
            [("--id", "b"), ("--stage", "fixd"), ("--category", "x")]
        );
    }
}
