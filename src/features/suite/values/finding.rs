//! A call that gives something else on another Python, as a result shows it.

use std::collections::HashSet;
use std::fmt;

use sha2::{Digest, Sha256};

use super::super::calls::{Calls, Function};
use super::contrast::Contrast;
use super::suspect::Suspect;
use crate::engine::Engine;
use crate::features::secrets::Secrets;
use crate::guest::literal;
use crate::model::{Difference, Reason, StageResult, Verdict};
use crate::text::{abridge, shorten};

/// How many functions one result names.
const MAX_CHANGES: usize = 8;
/// In characters: of a shown value, of the equal text on each side of a difference in it, and of the arguments.
const MAX_VALUE: usize = 1000;
const MAX_CONTEXT: usize = 40;
const MAX_ARGUMENTS: usize = 200;

#[derive(Debug, Clone)]
pub struct ValueChange {
    pub python: usize,
    pub function: Function,
    /// They may hold secrets, as may the outcomes.
    arguments: String,
    /// What differs in the outcome, on the reference and on `python`.
    outcomes: [String; 2],
    has_read_data: bool,
}

impl ValueChange {
    /// One for each function that differs in a test. First come those whose difference no call inside them explains.
    pub fn all(python: usize, first: &Calls, suspects: &[Suspect]) -> Vec<Self> {
        let differing = || {
            suspects.iter().filter_map(|suspect| match &suspect.contrast {
                Some(Contrast::Differs { shown, .. }) => Some((suspect, shown)),
                _ => None,
            })
        };
        let proven = differing().filter(|(it, _)| !first.is_doubtful(it.place));
        let passing_on: HashSet<usize> = proven.flat_map(|(it, _)| first.callers(it.place)).collect();
        // A call in a thread may end before the test does or after it, so a caller would come and go between runs.
        let is_racing = |it: &Suspect| first.has_threads && passing_on.contains(&it.place);
        let mut differing: Vec<_> = differing().filter(|(it, _)| !is_racing(it)).collect();
        // A baseline keeps this order, so it must not be that of the calls, which threads may change.
        differing.sort_by_key(|&(it, shown)| {
            let Function { file, name, .. } = &it.key.function;
            (first.is_doubtful(it.place), passing_on.contains(&it.place), file, name, shown)
        });
        let mut named = HashSet::new();
        differing.retain(|(it, _)| named.insert(&it.key.function));
        let change = |(suspect, shown): (&Suspect, &[String; 2])| Self {
            python,
            function: suspect.key.function.clone(),
            arguments: suspect.arguments.clone().unwrap_or_default(),
            outcomes: shown.clone(),
            has_read_data: suspect.has_read_data,
        };
        differing.into_iter().take(MAX_CHANGES).map(change).collect()
    }

    /// Makes `result` a finding about `changes`, which are those of its test on its Python.
    pub fn fill_in(result: &mut StageResult, changes: &[&Self], test: &str, engine: &Engine) {
        let Some(first) = changes.first() else { return };
        let Function { file, line, name } = &first.function;
        let secrets = Secrets::of(&[engine], changes.iter().any(|change| change.has_read_data));
        let arguments = secrets.conceal(&shorten(&first.arguments, MAX_ARGUMENTS));
        let difference = |change: &&Self| {
            let [ours, theirs] = around_difference(&change.outcomes);
            let shown = secrets.conceal_pair([&ours, &theirs]);
            let [recorded, observed] =
                shown.map(|text| Some(literal(if text.is_empty() { "does not" } else { &text })));
            // The field leaves out the line, so that a baseline's entry outlives edits.
            let field = format!("{}() in {}", change.function.name, change.function.file);
            Difference { check: Some(test.to_owned()), field, recorded, observed, recorded_copy: None }
        };
        let compared: Vec<_> = changes.iter().map(|change| around_difference(&change.outcomes)).collect();
        (result.verdict, result.reason) = (Verdict::Drifted, Some(Reason::Value));
        result.message = Some(format!("{name}({arguments}) in {file}:{line} gives something else"));
        result.differences = changes.iter().map(difference).collect();
        result.values_sha256 = Some(hex::encode(Sha256::digest(literal(&compared))));
    }
}

impl fmt::Display for Function {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}() in {}:{}", self.name, self.file, self.line)
    }
}

/// Cuts long texts that begin or end alike down to the part between.
fn around_difference(texts: &[String; 2]) -> [String; 2] {
    let [ours, theirs] = texts.each_ref().map(|text| text.chars().collect::<Vec<_>>());
    let start = ours.iter().zip(&theirs).take_while(|(a, b)| a == b).count();
    let end = ours[start..].iter().rev().zip(theirs[start..].iter().rev()).take_while(|(a, b)| a == b).count();
    [ours, theirs].map(|mut letters| {
        if end > 2 * MAX_CONTEXT {
            letters.splice(letters.len() - end + MAX_CONTEXT.., ['…']);
        }
        if start > 3 * MAX_CONTEXT {
            letters.splice(MAX_CONTEXT..start - MAX_CONTEXT, ['…']);
        }
        abridge(&letters.into_iter().collect::<String>(), MAX_VALUE)
    })
}
