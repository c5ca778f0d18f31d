//! The script that holds a case's checks. It is the case's own, with a link in place of the implementation:
//!
//! ```python
//! import json
//! N = 1
//! observations = []
//! def check(label, actual, expected): ...
//! with _failmap_fixture(" solve", " ", " ", " ", "plain"):
//!     check("empty", solve([]), [])
//!     print(json.dumps(...))
//! ```

use std::sync::OnceLock;

use ruff_python_ast::Stmt;
use ruff_text_size::Ranged;

use super::division::{Division, Sharing};
use super::layout;
use super::marks::Marks;
use super::part::{ENTRY_POINT, Part, VARIANT, each_expression};
use super::surroundings::{Surroundings, words};
use crate::engine::LinkedScript;
use crate::syntax;

const SEED: &str = "import random as _failmap_random\n_failmap_random.seed(0)\n";

pub struct FixtureScript {
    pub script: LinkedScript,
    /// The line and the text of each call of `solve`.
    calls: OnceLock<Vec<(usize, String)>>,
}

impl FixtureScript {
    /// `variant` replaces the value of `N`. With `marks`, the script tells its values there, and always draws the same.
    pub fn new(division: &Division, variant: Option<u32>, marks: Option<&Marks>) -> Self {
        let script = division.script;
        let opens = |(index, part): &(usize, &Part)| part.is_future_import() || *index == 0 && part.is_docstring();
        let head: String = script.setup.iter().enumerate().filter(opens).map(|(_, part)| part.text()).collect();
        let marked = |part: &Part| marks.map_or_else(|| part.text(), |marks| marks.text(part));
        let text = |part: &Part| match variant.zip(script.variant()).filter(|(_, (line, _))| std::ptr::eq(*line, part))
        {
            Some((number, _)) => format!("{VARIANT} = {number}\n"),
            None => match part.statement.as_class_def_stmt().map(|class| class.name.as_str()) {
                // A sample that redefines the class needs the arguments of each instance.
                Some(name) if division.common.contains(name) => format!("{}_failmap_watch({name})\n", marked(part)),
                _ => marked(part),
            },
        };
        // The link starts as late as it can, since its first message may hold an instance of any class of the set-up.
        let needs_link = |part: &&Part| {
            division.is_patching(part) || runs_code(part) && !division.reached_from(part).is_disjoint(&division.shared)
        };
        let setup = &division.fixture_setup;
        let (before, after) = setup.split_at(setup.iter().position(needs_link).unwrap_or(setup.len()));
        let mut body = if marks.is_some() && draws(division) { SEED } else { "" }.to_owned();
        body.extend(before.iter().map(|part| text(part)));
        let mode = match (division.sharing, marks) {
            (Sharing::ResultsOnly, _) => "control",
            (Sharing::Full, Some(_)) => "watched",
            (Sharing::Full, None) => "plain",
        };
        let surroundings = Surroundings::of(division);
        let [members, tallies] = [&division.members, &division.tallies].map(|it| words(it.iter().map(String::as_str)));
        body += &format!("with _failmap_fixture({}, {members}, {tallies}, \"{mode}\"):\n", surroundings.link_arguments);
        body += &layout::indent(&after.iter().copied().chain(&script.checks).map(text).collect::<String>());
        Self { script: surroundings.script(&head, &body), calls: OnceLock::new() }
    }

    /// The text of the calls of `solve` that start on a line.
    pub fn calls_on(&self, line: usize) -> Vec<&str> {
        let calls = self.calls.get_or_init(|| calls_of_solve(self.script.source()));
        calls.iter().filter(|(start, _)| *start == line).map(|(_, text)| text.as_str()).collect()
    }
}

/// Whether the fixture may draw its inputs at random.
pub fn draws(division: &Division) -> bool {
    let mut imports = division.fixture_setup.iter().copied().chain(&division.script.checks).flat_map(Part::imports);
    imports.any(|(_, target)| target.split('.').next() == Some("random"))
}

/// Whether the statement may use a name at once, and not only when a function is called.
fn runs_code(part: &Part) -> bool {
    let Stmt::FunctionDef(function) = part.statement else { return !part.is_import() };
    let is_computed = |default: &ruff_python_ast::Expr| !default.is_literal_expr();
    !function.decorator_list.is_empty()
        || function.returns.is_some()
        || function.parameters.iter().any(|it| it.annotation().is_some() || it.default().is_some_and(is_computed))
}

fn calls_of_solve(source: &str) -> Vec<(usize, String)> {
    let Ok(tree) = syntax::parse(source) else { return Vec::new() };
    let starts: Vec<usize> = layout::lines(source).map(|(start, _)| start).collect();
    let mut calls = Vec::new();
    for statement in tree.suite() {
        each_expression(statement, |expression| {
            let callee = expression.as_call_expr().and_then(|call| call.func.as_name_expr());
            if callee.is_some_and(|name| name.id == ENTRY_POINT) {
                calls.push(expression.range());
            }
        });
    }
    // An inner call ends first, and is made first.
    calls.sort_by_key(Ranged::end);
    let line = |offset: usize| starts.partition_point(|&start| start <= offset);
    calls.into_iter().map(|call| (line(call.start().into()), source[call].to_owned())).collect()
}
