//! What a candidate has to produce, and the comparison that decides whether it did.

use std::collections::{BTreeMap, BTreeSet};

use super::judgement::GradedCheck;
use crate::case::{Check, Recording, Text, Value};

/// The checks of one variant of a case.
#[derive(Debug)]
pub struct ExpectedChecks {
    pub checks: Vec<Check>,
    /// Whether they come from `observations`, which another tool may have saved again.
    is_copy: bool,
    /// The checks whose expected value depends on the implementation, and so is taken from each run.
    pub varying: BTreeSet<usize>,
    /// What the script exits with when it passes: 0, unless a recording shows otherwise.
    pub exit_code: i64,
}

/// One check of a candidate's run, beside what was expected of it.
pub struct JudgedCheck<'a> {
    recorded: &'a Check,
    /// `None` if the check is missing from the run.
    pub actual: Option<&'a Value>,
    pub expected: Option<&'a Value>,
    /// Whether `expected` comes from this run, because the fixture computes it with `solve`.
    pub is_computed: bool,
    pub is_equal: bool,
    /// Whether the script said that it passed.
    pub script_says_passed: bool,
    /// Whether the values meet the case's rule. It starts as `is_equal`, which a referee may overrule.
    pub meets_rule: bool,
}

impl JudgedCheck<'_> {
    pub fn passed(&self) -> bool {
        self.script_says_passed && self.meets_rule
    }

    pub fn graded(&self, variant: Option<u32>) -> GradedCheck {
        GradedCheck {
            check: self.recorded.label(),
            actual: self.actual.map(Value::to_string),
            expected: self.expected.map(Value::to_string),
            passed: self.passed(),
            variant,
            calls: Vec::new(),
        }
    }
}

/// The checks of a recording. Its stdout is preferred, since `observations` may have lost precision.
pub fn recorded_checks(recording: &Recording) -> Vec<Check> {
    ExpectedChecks::recorded(recording).map(|expected| expected.checks).unwrap_or_default()
}

impl ExpectedChecks {
    /// `None` if the recording holds no checks.
    pub fn recorded(recording: &Recording) -> Option<Self> {
        let exact = recording.result_line().map(|line| line.checks);
        let is_copy = exact.is_none();
        let checks = exact.or_else(|| recording.observations.clone()).filter(|checks| !checks.is_empty())?;
        let expected = Self { checks, is_copy, varying: BTreeSet::new(), exit_code: 0 };
        Some(if expected.all_passed() { Self { exit_code: recording.exit_code, ..expected } } else { expected })
    }

    pub fn all_passed(&self) -> bool {
        self.checks.iter().all(|check| check.passed() == Some(true))
    }

    /// Takes the checks of the first of several stages that share a fixture, and marks those on which the stages differ.
    pub fn merged(mut stages: impl Iterator<Item = Self>) -> Option<Self> {
        let mut first = stages.next()?;
        for stage in stages.filter(|stage| stage.checks.len() == first.checks.len()) {
            let pairs = first.checks.iter().zip(&stage.checks).map(|(a, b)| a.expected().zip(b.expected()));
            let differing =
                pairs.enumerate().filter(|(_, pair)| pair.is_some_and(|(a, b)| !a.is_copy_of(b) && !b.is_copy_of(a)));
            first.varying.extend(differing.map(|(index, _)| index));
            if stage.all_passed() {
                first.exit_code = stage.exit_code;
            }
        }
        Some(first)
    }

    /// Builds the expectation from the `checks` that the unmodified script gave with another `N`.
    pub fn for_variant(&self, checks: Vec<Check>) -> Self {
        let is_same_check =
            |&index: &usize| checks.get(index).is_some_and(|check| check.label() == self.checks[index].label());
        Self {
            varying: self.varying.iter().copied().filter(is_same_check).collect(),
            checks,
            is_copy: false,
            exit_code: self.exit_code,
        }
    }

    /// Whether a run gave the recorded values, actual ones included.
    pub fn is_repeated_by(&self, checks: &[Check]) -> bool {
        self.checks.len() == checks.len()
            && self.checks.iter().zip(checks).all(|(recorded, now)| recorded.0.is_copy_of(&now.0))
    }

    /// Pairs each expected check with the run's, by position. `seen` replaces the actual values that the run printed last.
    pub fn compare<'a>(&'a self, observed: &'a [Check], seen: Option<&'a [Value]>) -> Vec<JudgedCheck<'a>> {
        let compare = |(index, recorded): (usize, &'a Check)| {
            let is_computed = self.varying.contains(&index);
            let run = observed.get(index).filter(|run| run.label() == recorded.label());
            let expected = run.filter(|_| is_computed).unwrap_or(recorded).expected();
            let actual = run.and_then(|run| seen.map_or(run.actual(), |seen| seen.get(index)));
            let is_equal = actual.zip(expected).is_some_and(|(actual, expected)| {
                equals_in_python(actual, expected) || !is_computed && self.matches_lossy_copy(expected, run, actual)
            });
            let script_says_passed = run.and_then(Check::passed) == Some(true);
            JudgedCheck { recorded, actual, expected, is_computed, is_equal, script_says_passed, meets_rule: is_equal }
        };
        self.checks.iter().enumerate().map(compare).collect()
    }

    /// A recorded copy may have lost digits. If it is a copy of the run's expected value, that exact value is used.
    fn matches_lossy_copy(&self, copy: &Value, run: Option<&Check>, actual: &Value) -> bool {
        let exact = run.and_then(Check::expected).filter(|exact| self.is_copy && copy.is_copy_of(exact));
        exact.is_some_and(|exact| equals_in_python(actual, exact))
    }
}

/// Python's `==` on what `json.loads` gives: `1`, `1.0` and `true` are equal, and key order does not count.
///
/// NaN equals NaN, as it does inside a list. Whether that is a pass is left to the script.
pub fn equals_in_python(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::List(a), Value::List(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| equals_in_python(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            let (a, b) = (by_key(a), by_key(b));
            a.len() == b.len() && a.iter().zip(&b).all(|(a, b)| a.0 == b.0 && equals_in_python(a.1, b.1))
        }
        _ => a == b || whole_number(a).is_some_and(|digits| Some(digits) == whole_number(b)),
    }
}

/// A repeated key is two keys that print alike, such as `1` and `"1"`, so both are kept.
fn by_key(members: &[(Text, Value)]) -> BTreeMap<(&Text, usize), &Value> {
    let mut seen = BTreeMap::new();
    let mut occurrence = |key| *seen.entry(key).and_modify(|count| *count += 1).or_insert(0);
    members.iter().map(|(key, value)| ((key, occurrence(key)), value)).collect()
}

/// The exact digits, since Python compares an integer with a float without rounding either.
fn whole_number(value: &Value) -> Option<String> {
    match value {
        Value::Bool(flag) => Some(u8::from(*flag).to_string()),
        Value::Int(number) => Some(number.to_string()),
        Value::BigInt(digits) => Some(digits.to_string()),
        // Adding zero turns -0.0 into 0.0.
        Value::Float(number) => (number.fract() == 0.0).then(|| format!("{:.0}", number + 0.0)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::case::json::parse;

    fn equal(a: &str, b: &str) -> bool {
        equals_in_python(&parse(a.as_bytes()).unwrap(), &parse(b.as_bytes()).unwrap())
    }

    #[test]
    fn numbers_are_equal_across_types() {
        for (a, b) in [
            ("[1, 0, 2.5]", "[true, -0.0, 2.5]"),
            ("1e22", "10000000000000000000000"),
            (r#"{"a": 1, "b": [NaN]}"#, r#"{"b": [NaN], "a": 1.0}"#),
        ] {
            assert!(equal(a, b) && equal(b, a), "{a} {b}");
        }
    }

    #[test]
    fn nothing_is_rounded_or_coerced() {
        for (a, b) in [
            ("9007199254740993", "9007199254740992.0"),
            ("1e23", "100000000000000000000000"),
            ("0.3", "0.30000000000000004"),
            ("Infinity", "-Infinity"),
            ("null", "false"),
            (r#""1""#, "1"),
            ("[]", "{}"),
            ("[1]", "[1, 1]"),
            (r#"{"1": 1, "1": 2}"#, r#"{"1": 2}"#),
        ] {
            assert!(!equal(a, b) && !equal(b, a), "{a} {b}");
        }
    }
}
