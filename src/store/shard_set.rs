//! Makes sure that some reports are all the shards of one run, and each of them once.

use anyhow::{Context, Result, bail};

use crate::input::Shard;
use crate::text::count;

/// `parts` are named reports in shard order. `mismatch` says how the run of the one at an index differs from the first's.
pub fn check(parts: &[(&str, Shard)], mismatch: impl Fn(usize) -> Option<&'static str>) -> Result<()> {
    let (first, Shard { count: shards, .. }) = *parts.first().context("no reports to merge")?;
    for (index, (&(before, previous), &(name, shard))) in (1..).zip(parts.iter().zip(&parts[1..])) {
        if let Some(what) = mismatch(index) {
            bail!("cannot merge {first} with {name}: they are from different runs (not the same {what})");
        }
        if previous.index == shard.index {
            bail!("cannot merge {before} with {name}: both are shard {shard}");
        }
    }
    let missing = shards.saturating_sub(parts.len() as u64);
    if missing > 0 {
        let absent = (1..=shards).filter(|index| parts.iter().all(|(_, shard)| shard.index != *index));
        let named: Vec<String> = absent.take(10).map(|index| format!("{index}/{shards}")).collect();
        let more = if missing > 10 { ", …" } else { "" };
        bail!("cannot merge: {} missing ({}{more})", count(missing, "shard"), named.join(", "));
    }
    Ok(())
}
