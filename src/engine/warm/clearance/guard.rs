//! The calls to `guards.py` that are written into a script where the tree alone proves nothing.

use std::cmp::Reverse;

use ruff_text_size::{TextRange, TextSize};

use crate::engine::declined::Declined;

/// The built-in name under which a worker offers the guards.
pub const GUARDS: &str = "__failmap__";

/// A test that a value must pass at run time. Each is a method of `Guards` in `guards.py`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Test {
    /// No value passes: the run is exact only if it never comes here.
    Stop,
    /// It is no module, frame, code, real file, namespace of a class, built-in function or guard, nor
    /// the `register` of an abstract class.
    Plain,
    NotString,
    /// It is the name of an ordinary attribute.
    OrdinaryName,
}

impl Test {
    fn method(self) -> &'static str {
        match self {
            Self::Stop => "stop",
            Self::Plain => "plain",
            Self::NotString => "not_string",
            Self::OrdinaryName => "ordinary_name",
        }
    }
}

#[derive(Debug)]
pub struct ValueGuard {
    pub test: Test,
    /// The expression to test, or an empty range in front of a statement.
    pub range: TextRange,
    pub reason: Declined,
}

/// `source` with `opening` inserted and each guard in place. A guard that fails gives its index as
/// its reason, because no string can be written inside an f-string before Python 3.12.
pub fn insert(source: &str, opening: Option<(TextSize, String)>, guards: &[ValueGuard]) -> String {
    // At one place, closing brackets come first, and then opening ones from the outermost in.
    let mut insertions: Vec<_> = opening.map(|(at, text)| ((at, 0, Reverse(at)), text)).into_iter().collect();
    for (index, ValueGuard { test, range, .. }) in guards.iter().enumerate() {
        let (start, end, method) = (range.start(), range.end(), test.method());
        if range.is_empty() {
            insertions.push(((start, 1, Reverse(end)), format!("{GUARDS}.{method}({index}, None); ")));
        } else {
            insertions.push(((start, 1, Reverse(end)), format!("({GUARDS}.{method}({index}, (")));
            insertions.push(((end, 0, Reverse(end)), ")))".to_owned()));
        }
    }
    insertions.sort_by_key(|(place, _)| *place);
    let (mut guarded, mut copied) = (String::with_capacity(source.len()), 0);
    for ((at, ..), text) in insertions {
        guarded.extend([&source[copied..at.to_usize()], &text]);
        copied = at.to_usize();
    }
    guarded + &source[copied..]
}
