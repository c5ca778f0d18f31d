//! Which cases and stages a run is about: globs and shards.

use std::fmt;
use std::str::FromStr;

use anyhow::anyhow;
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::case::Case;

/// The values of one repeatable flag. With none, everything matches.
#[derive(Debug, Clone, Default)]
pub struct Globs {
    patterns: Vec<String>,
    set: GlobSet,
}

impl Globs {
    pub fn new(patterns: &[String]) -> anyhow::Result<Self> {
        let mut set = GlobSetBuilder::new();
        for pattern in patterns {
            let glob = GlobBuilder::new(pattern).backslash_escape(true).build();
            set.add(glob.map_err(|error| anyhow!("`{pattern}` is not a valid glob: {}", error.kind()))?);
        }
        Ok(Self { patterns: patterns.to_vec(), set: set.build()? })
    }

    /// A pattern also matches its own spelling, so that a pasted `a[0]` finds that id.
    fn admit(&self, text: Option<&str>) -> bool {
        let matches = |text: &str| self.set.is_match(text) || self.patterns.iter().any(|pattern| pattern == text);
        self.patterns.is_empty() || text.is_some_and(matches)
    }
}

/// Part `index` of `count`, from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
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
    /// The patterns for ids, stages, categories and groups.
    pub fn patterns(&self) -> [&[String]; 4] {
        [&self.ids, &self.stages, &self.categories, &self.groups].map(|globs| globs.patterns.as_slice())
    }

    /// Also narrows the case's stages. One may be selected for a withheld stage alone.
    pub fn apply(&self, case: &mut Case) -> Selected {
        case.stages.retain(|stage| self.stages.admit(Some(&stage.name)));
        case.withheld.retain(|name| self.stages.admit(Some(name)));
        let matches = self.ids.admit(Some(&case.id))
            && self.categories.admit(case.field("category"))
            && self.groups.admit(Some(case.group()))
            && !(case.stages.is_empty() && case.withheld.is_empty());
        match self.shard {
            _ if !matches => Selected::No,
            Some(shard) if !shard.holds(case.group()) => Selected::OtherShard,
            _ => Selected::Yes,
        }
    }
}
