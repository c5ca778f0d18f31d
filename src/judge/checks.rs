//! Compares two lists of checks by position, and aligns them by label to say how they differ.

use std::collections::HashMap;
use std::io::Write;

use sha2::{Digest, Sha256};
use similar::Algorithm;

use crate::case::{Check, Value};
use crate::model::Difference;
use crate::text::count;

const FIELDS: [&str; 4] = ["check", "actual", "expected", "passed"];
/// Aligning is quadratic at worst, so longer lists are shown by position.
const MAX_ALIGNED_CHECKS: usize = 2000;
/// A difference takes a hundred times the memory of the shortest check, so only this many checks are listed.
pub const MAX_LISTED_CHECKS: usize = 10_000;

/// Whether a recorded value agrees with an observed one.
pub type Agrees = fn(&Value, &Value) -> bool;

/// A place in two lists, and what each has there.
type CheckPair<'a> = (usize, Option<&'a Check>, Option<&'a Check>);

/// Empty exactly if the lists agree position by position.
pub fn differences(recorded: &[Check], observed: &[Check], agrees: Agrees) -> Vec<Difference> {
    let by_position = compare_by_position(recorded, observed, agrees);
    if by_position.iter().all(|difference| difference.field != "check")
        || recorded.len().max(observed.len()) > MAX_ALIGNED_CHECKS
    {
        return by_position;
    }
    // Labels may be long, and aligning compares each with every other.
    let mut numbers = HashMap::new();
    let mut number = |check: &Check| {
        let next = numbers.len();
        *numbers.entry(check.label()).or_insert(next)
    };
    let [old, new] = [recorded, observed].map(|checks| checks.iter().map(&mut number).collect::<Vec<_>>());
    let steps = similar::capture_diff_slices(Algorithm::Myers, &old, &new).into_iter().map(|step| step.as_tag_tuple());
    steps.flat_map(|(_, old, new)| compare_by_position(&recorded[old], &observed[new], agrees)).collect()
}

fn compare_by_position(recorded: &[Check], observed: &[Check], agrees: Agrees) -> Vec<Difference> {
    let mut pairs = disagreeing(recorded, observed, agrees);
    let listed = pairs.by_ref().take(MAX_LISTED_CHECKS);
    let mut found: Vec<_> =
        listed.flat_map(|(_, recorded, observed)| compare_pair(recorded, observed, agrees)).collect();
    found.extend(summary(pairs));
    found
}

/// The places at which [`compare_pair`] finds something.
pub fn disagreeing<'a>(
    recorded: &'a [Check],
    observed: &'a [Check],
    agrees: Agrees,
) -> impl Iterator<Item = CheckPair<'a>> {
    let pairs = (0..recorded.len().max(observed.len())).map(|place| (place, recorded.get(place), observed.get(place)));
    pairs.filter(move |(_, recorded, observed)| {
        let (Some(Check(recorded)), Some(Check(observed))) = (recorded, observed) else { return true };
        match FIELDS.map(|field| recorded.get(field).zip(observed.get(field))) {
            fields if fields.contains(&None) => !agrees(recorded, observed),
            fields => fields.into_iter().flatten().any(|(then, now)| !agrees(then, now)),
        }
    })
}

/// One difference for all the checks that are not listed. Its digest still tells one outcome from
/// another, for the reruns that find flakiness and for a baseline.
fn summary<'a>(unlisted: impl Iterator<Item = CheckPair<'a>>) -> Option<Difference> {
    let (mut checks, mut text) = (0, Vec::new());
    for (place, _, observed) in unlisted {
        checks += 1;
        text.extend(place.to_le_bytes());
        // Writing to a vector cannot fail.
        let _ = observed.map(|Check(check)| write!(text, "{check:#}"));
    }
    let summary =
        || format!("{}, with SHA-256 {}", count(checks, "more differing check"), hex::encode(Sha256::digest(text)));
    (checks > 0).then(summary).map(|summary| Difference::new(None, "unlisted", None, Some(&Value::text(summary))))
}

pub fn compare_pair(recorded: Option<&Check>, observed: Option<&Check>, agrees: Agrees) -> Vec<Difference> {
    let label = || recorded.or(observed).map(Check::label);
    let whole =
        || vec![Difference::new(label(), "check", recorded.map(|check| &check.0), observed.map(|check| &check.0))];
    let (Some(Check(recorded)), Some(Check(observed))) = (recorded, observed) else { return whole() };
    let mut found = Vec::new();
    for field in FIELDS {
        match (recorded.get(field), observed.get(field)) {
            (Some(then), Some(now)) if agrees(then, now) => {}
            (then @ Some(_), now @ Some(_)) => found.push(Difference::new(label(), field, then, now)),
            // In a check of some other shape any part could be the one that matters.
            _ => return if agrees(recorded, observed) { Vec::new() } else { whole() },
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::case::json::parse;

    fn compare(recorded: &[(&str, i32)], observed: &[(&str, i32)]) -> Vec<String> {
        let check = |(label, actual): &(&str, i32)| {
            Check(
                parse(
                    format!(r#"{{"check": "{label}", "actual": {actual}, "expected": 0, "passed": false}}"#).as_bytes(),
                )
                .unwrap(),
            )
        };
        let list = |checks: &[(&str, i32)]| checks.iter().map(check).collect::<Vec<_>>();
        let found = differences(&list(recorded), &list(observed), Value::eq);
        found.into_iter().map(|one| format!("{} {}", one.check.unwrap(), one.field)).collect()
    }

    #[test]
    fn one_missing_check_is_one_difference() {
        assert_eq!(
            compare(&[("a", 1), ("b", 2), ("c", 3), ("d", 4)], &[("a", 1), ("c", 3), ("d", 5)]),
            ["b check", "d actual"]
        );
    }

    #[test]
    fn checks_past_the_listed_ones_still_tell_outcomes_apart() {
        let with_last = |last| {
            let mut observed = vec![Check(Value::Null); MAX_LISTED_CHECKS + 1];
            observed.push(Check(Value::Int(last)));
            differences(&[], &observed, Value::eq)
        };
        let found = with_last(1);
        assert_eq!(found.len(), MAX_LISTED_CHECKS + 1);
        assert!(found[MAX_LISTED_CHECKS].observed.as_ref().unwrap().contains("2 more differing checks"));
        assert!(found == with_last(1) && found != with_last(2));
    }

    #[test]
    fn order_counts_even_under_one_label() {
        assert_eq!(compare(&[("a", 1), ("a", 2)], &[("a", 2), ("a", 1)]), ["a actual", "a actual"]);
        assert_eq!(compare(&[("a", 1), ("b", 2)], &[("b", 2), ("a", 1)]).len(), 2);
    }
}
