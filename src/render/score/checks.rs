//! The words for a check that a sample failed, and for the call that led to it.

use crate::features::score::{Call, GradedCheck};
use crate::render::differences::differing_part;
use crate::render::wording::name;

pub fn label(check: &GradedCheck) -> String {
    name(&check.check) + &check.variant.map(|number| format!(" (N = {number})")).unwrap_or_default()
}

/// Why a check failed although its values do not show it.
pub fn hidden_cause(check: &GradedCheck) -> Option<&'static str> {
    match &check.actual {
        None => Some("it did not run"),
        _ if check.changed_expectation => Some("the sample changed what it expects"),
        actual if *actual == check.expected => Some("the script finds the values unequal (a tuple for a list?)"),
        Some(_) => None,
    }
}

/// Both values in one line, cut to where they differ.
pub fn explain(check: &GradedCheck) -> String {
    let (expected, actual) = (check.expected.as_deref(), check.actual.as_deref());
    let (wanted, got) = (differing_part(expected, actual), differing_part(actual, expected));
    match hidden_cause(check) {
        Some(cause) if actual.is_some() && !check.changed_expectation => format!("{cause}, though both print as {got}"),
        Some(cause) => cause.to_owned(),
        None => format!("expected {wanted}, got {got}"),
    }
}

/// The call with its arguments evaluated, if that looks different from the script's text.
pub fn evaluated(Call { source, evaluated }: &Call) -> Option<&str> {
    let normalized = |text: &str| text.replace(char::is_whitespace, "").replace('"', "'");
    (normalized(source) != normalized(evaluated)).then_some(evaluated)
}
