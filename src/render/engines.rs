//! How many results each engine gave, and why the warm one did not give the rest.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Result;

use super::style::BOLD;
use super::wording::sentence;
use crate::store::Report;
use crate::text::{count, number};

/// Writes nothing if no result has a reason, as under `--engine fresh`.
pub fn write_reasons(out: &mut dyn Write, report: &Report) -> Result<()> {
    let (mut totals, mut runs) = (BTreeMap::<String, u64>::new(), 0);
    for result in report.results() {
        let result = result?;
        runs += u64::from(result.engine.is_some());
        if let Some(reason) = result.engine_reason {
            *totals.entry(reason).or_default() += 1;
        }
    }
    let mut totals = Vec::from_iter(totals);
    totals.sort_by_key(|(_, total)| Reverse(*total));
    let Some(width) = totals.first().map(|(_, most)| number(*most).len()) else { return Ok(()) };
    let fresh = number(totals.iter().map(|(_, total)| total).sum());
    writeln!(out, "{BOLD}Why {fresh} of {} ran on the fresh engine{BOLD:#}\n", count(runs, "script"))?;
    for (reason, total) in totals {
        writeln!(out, "  {:>width$}  {}", number(total), sentence(&reason))?;
    }
    Ok(writeln!(out)?)
}
