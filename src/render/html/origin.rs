//! The line of the user's project at which two Pythons part, as the page shows it.

use serde::Serialize;

use crate::model::Change;
use crate::render::value_diff::ValueDiff;
use crate::render::wording::{name, sentence};

const MAX_VALUE_CHARS: usize = 1000;

#[derive(Serialize)]
pub struct Origin {
    /// `src/shop/files.py:12`.
    pub place: String,
    line: u32,
    /// The line in parts, of which the second is the expression that differs.
    source: Vec<String>,
    /// Each Python, and the expression's value on it.
    values: Vec<(String, ValueDiff)>,
}

impl Origin {
    pub fn of(change: &Change) -> Option<Self> {
        let line = change.line?;
        let place = change.file.as_deref().map_or(format!("line {line}"), |file| format!("{}:{line}", sentence(file)));
        let text = sentence(change.source.as_deref().unwrap_or_default().trim());
        let expression = change.expression.as_deref().filter(|part| text.matches(part).count() == 1);
        let source = match expression.and_then(|part| Some((part, text.split_once(part)?))) {
            Some((part, (before, after))) => [before, part, after].map(str::to_owned).into(),
            None => vec![text],
        };
        Some(Self { place, line, source, values: values(change) })
    }
}

pub fn values(change: &Change) -> Vec<(String, ValueDiff)> {
    let (good, bad) = (change.good_value.as_deref(), change.bad_value.as_deref());
    let sides = [(change.good.as_ref(), value_diff(good, bad)), (Some(&change.bad), value_diff(bad, good))];
    sides.into_iter().filter_map(|(python, value)| Some((name(python?), value?))).collect()
}

pub fn value_diff(value: Option<&str>, other: Option<&str>) -> Option<ValueDiff> {
    Some(ValueDiff::of(value?, other.or(value)?, MAX_VALUE_CHARS))
}
