//! Varies where a script's objects lie in memory, and when the collector runs.
//!
//! The kernel moves a process only by whole pages, so a script that depends on addresses can give
//! the same outcome in every plain run on one Python, and another on the next Python.

use super::prelude::with_first_statement;
use crate::case::Script;
use crate::guest;

/// How many allocations start a collection: from never to always. Python's own is 700 or 2,000.
const THRESHOLDS: [u32; 8] = [1 << 30, 1, 1500, 5, 400, 20, 150, 60];

/// `script` with a first statement that sets up layout `number`, counted from 1. A script can
/// notice that statement, so compare such runs with each other. `None` if it cannot be parsed.
pub fn rearranged(script: &Script, number: u32) -> Option<Script> {
    let source = script.source();
    // A script that reads the threshold depends on the setting, not on when the collector runs.
    let threshold =
        if source.contains("get_threshold") { 0 } else { THRESHOLDS[(number as usize - 1) % THRESHOLDS.len()] };
    let apply = guest::call("rearrange.apply", &[&number.to_string(), &threshold.to_string(), "loaded"]);
    // The modules are listed before the package is loaded, so that its imports can be undone.
    let call = format!("(lambda loaded: {apply})(set(__import__('sys').modules))");
    with_first_statement(script, &call)
}
