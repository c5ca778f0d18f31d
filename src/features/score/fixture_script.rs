//! The script that holds a case's checks. It is the case's own, with a link in place of the implementation:
//!
//! ```python
//! import json
//! N = 1
//! observations = []
//! def check(label, actual, expected): ...
//! with _failmap_fixture(" solve", " ", " ", False):
//!     check("empty", solve([]), [])
//!     print(json.dumps(...))
//! ```

use std::sync::OnceLock;

use ruff_python_ast::Stmt;
use ruff_text_size::Ranged;

use super::division::{Division, Sharing};
use super::layout;
use super::part::{ENTRY_POINT, Part, VARIANT, each_expression};
use crate::engine::LinkedScript;
use crate::syntax;

pub struct FixtureScript {
    pub script: LinkedScript,
    /// The line and the text of each call of `solve`.
    calls: OnceLock<Vec<(usize, String)>>,
}

impl FixtureScript {
    /// `variant` replaces the value of `N`.
    pub fn new(division: &Division, variant: Option<u32>) -> Self {
        let script = division.script;
        let opens = |(index, part): &(usize, &Part)| part.is_future_import() || *index == 0 && part.is_docstring();
        let head: String = script.setup.iter().enumerate().filter(opens).map(|(_, part)| part.text()).collect();
        let text = |part: &Part| match variant.zip(script.variant()).filter(|(_, (line, _))| std::ptr::eq(*line, part))
        {
            Some((number, _)) => format!("{VARIANT} = {number}\n"),
            None => match part.statement.as_class_def_stmt().map(|class| class.name.as_str()) {
                // A sample that redefines the class needs the arguments of each instance.
                Some(name) if division.common.contains(name) => format!("{}_failmap_watch({name})\n", part.text()),
                _ => part.text(),
            },
        };
        // The link starts as late as it can, since its first message may hold an instance of any class of the set-up.
        let needs_link = |part: &&Part| runs_code(part) && !division.reached_from(part).is_disjoint(&division.shared);
        let setup = &division.fixture_setup;
        let (before, after) = setup.split_at(setup.iter().position(needs_link).unwrap_or(setup.len()));
        let mut body: String = before.iter().map(|part| text(part)).collect();
        let copies = if division.sharing == Sharing::ResultsOnly { "True" } else { "False" };
        let members = words(division.members.iter().map(String::as_str));
        body += &format!("with _failmap_fixture({}, {members}, {copies}):\n", link_arguments(division));
        body += &layout::indent(&after.iter().copied().chain(&script.checks).map(text).collect::<String>());
        Self { script: LinkedScript::new(&head, &body), calls: OnceLock::new() }
    }

    /// The text of the calls of `solve` that start on a line.
    pub fn calls_on(&self, line: usize) -> Vec<&str> {
        let calls = self.calls.get_or_init(|| calls_of_solve(self.script.source()));
        calls.iter().filter(|(start, _)| *start == line).map(|(_, text)| text.as_str()).collect()
    }
}

/// The arguments that both ends of the link are given: what they share, and what each defines for itself.
pub fn link_arguments(division: &Division) -> String {
    let fixture = division.fixture_setup.iter().copied().chain(&division.script.checks);
    let text: String = fixture.map(Part::text).collect();
    let uses = |signs: &[&str]| signs.iter().any(|sign| text.contains(sign));
    let mut implementation =
        division.script.setup.iter().filter(|part| part.writes().any(|it| division.visible.contains(it)));
    let draws = implementation.any(|part| part.names.free.contains("random"));
    // A fixture may prepare the state of a library for `solve`, or look at it afterwards.
    let libraries = [
        ("<random>", draws && uses(&["random.seed(", "random.setstate("]) && division.sharing == Sharing::Full),
        ("<decimal>", uses(&["getcontext(", "localcontext(", "setcontext("])),
        ("<warnings>", uses(&["assertWarns", "catch_warnings", "filterwarnings", "simplefilter"])),
    ];
    let libraries = libraries.into_iter().filter_map(|(name, is_shared)| is_shared.then_some(name));
    format!("{}, {}", words(division.shared.iter().copied().chain(libraries)), words(division.common.iter().copied()))
}

/// A string of names. It starts with a space, or the warm engine would take it for the name of an attribute.
pub fn words<'a>(names: impl Iterator<Item = &'a str>) -> String {
    format!("\" {}\"", names.collect::<Vec<_>>().join(" "))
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
