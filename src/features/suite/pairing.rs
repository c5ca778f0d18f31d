//! Finds the same test in two runs, although its parameter's id holds a time, a UUID or a `repr` that changed.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex_lite::Regex;

use super::test_id::{Collected, TestId};

static NUMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\b[0-9a-f]{4,}\b|[0-9a-f]*[0-9][0-9a-f]*").expect("it is a valid pattern"));

/// For each test of `found` whose id `known` lacks, the known test that it is.
pub fn aliases(known: &[Collected], found: &[Collected]) -> HashMap<TestId, TestId> {
    let (known_only, found_only) = (unmatched(known, found), unmatched(found, known));
    let mut aliases = HashMap::new();
    for (function, found) in found_only {
        let Some(known) = known_only.get(&function) else { continue };
        if known.len() == found.len() {
            aliases.extend(found.iter().zip(known).map(|(found, known)| (found.id.clone(), known.id.clone())));
            continue;
        }
        // Some parameter is new or gone, so the order alone does not say which is which.
        let mut by_shape = HashMap::<_, Vec<_>>::new();
        for test in known.iter().rev() {
            by_shape.entry(shape(&test.id)).or_default().push(test);
        }
        for test in found {
            let partner = by_shape.get_mut(&shape(&test.id)).and_then(Vec::pop);
            aliases.extend(partner.map(|partner| (test.id.clone(), partner.id.clone())));
        }
    }
    aliases
}

/// Whether two ids differ only in their numbers. Such an id is likely to be another in each run.
pub fn differ_in_numbers(a: &TestId, b: &TestId) -> bool {
    shape(a) == shape(b)
}

fn shape(id: &TestId) -> String {
    NUMBER.replace_all(&id.name, "0").into_owned()
}

/// The parametrized tests of `ours` that `theirs` lacks, by file and function, in the order of their parameters.
fn unmatched<'a>(ours: &'a [Collected], theirs: &[Collected]) -> HashMap<(&'a str, &'a str), Vec<&'a Collected>> {
    let theirs: HashSet<&TestId> = theirs.iter().map(|test| &test.id).collect();
    let mut groups = HashMap::<_, Vec<_>>::new();
    for test in ours.iter().filter(|test| test.id.name.contains('[') && !theirs.contains(&test.id)) {
        groups.entry((test.id.file.as_str(), test.id.function())).or_default().push(test);
    }
    for group in groups.values_mut() {
        group.sort_by_key(|test| test.index);
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paired(known: &str, found: &str) -> Vec<String> {
        let collect = |names: &str| -> Vec<Collected> {
            names.split(' ').zip(0..).map(|(name, index)| ("a.py".to_owned(), name.to_owned(), index).into()).collect()
        };
        let pairs = aliases(&collect(known), &collect(found)).into_iter();
        let mut pairs: Vec<_> = pairs.map(|(found, known)| format!("{}={}", found.name, known.name)).collect();
        pairs.sort();
        pairs
    }

    #[test]
    fn equal_ids_pair_first_and_the_rest_by_order_or_else_by_shape() {
        assert_eq!(paired("t[a] t[Optional] t[b]", "t[b] t[Union] t[a]"), ["t[Union]=t[Optional]"]);
        assert_eq!(paired("t[old] t[12:01]", "t[12:02]"), ["t[12:02]=t[12:01]"]);
        assert!(paired("t u[1]", "v w[1]").is_empty());
    }
}
