//! Makes an answer fit into a script, as if it were a module that the fixture imports.

use std::ops::Range;

use ruff_python_ast::{BoolOp, CmpOp, Expr, StmtIf};
use ruff_text_size::Ranged;

use super::demonstration;
use super::layout;
use super::part::{Part, VARIANT};
use super::sample_script::{Candidate, ORIGINAL, SampleScript};
use crate::syntax;

/// The script's own implementation, to prove that splicing changes nothing.
pub fn original(script: &SampleScript) -> Candidate {
    let mut candidate = from_module(&script.original, script);
    candidate.mentions.insert(ORIGINAL.to_owned());
    candidate
}

pub fn from_module(code: &str, script: &SampleScript) -> Candidate {
    let Ok(tree) = syntax::parse(code) else {
        // The interpreter decides whether the syntax is valid, and its message is the one to show.
        let words = code.split(|c: char| !c.is_alphanumeric() && c != '_');
        return Candidate {
            code: code.to_owned(),
            mentions: words.map(str::to_owned).collect(),
            ..Candidate::default()
        };
    };
    let parts = Part::split(code, &tree);
    let is_fixture = |part: &Part| script.fixture_statements.contains(&part.token_text());
    // An edited copy of the whole script brings the fixture along, which would run and exit.
    let is_whole_script = parts.iter().any(|part| (part.is_reporter() || part.prints_result()) && is_fixture(part));
    let is_check = |part: &Part| !part.is_definition() && part.names.free.contains("check");
    // A copy of the line that the prompt showed would undo `--variants`.
    let sets_variant =
        |part: &Part| part.names.bound.contains(VARIANT) && script.shown_variant == Some(part.token_text());

    let is_copied = |part: &Part| is_whole_script && (is_fixture(part) || is_check(part)) || sets_variant(part);
    let is_idle_guard = |part: &Part| main_guard(part).is_some_and(|guard| guard.elif_else_clauses.is_empty());
    let is_skipped: Vec<bool> = parts.iter().map(|part| is_copied(part) || is_idle_guard(part)).collect();
    let is_dropped = demonstration::find(&parts, &script.visible, &is_skipped);

    let (mut candidate, mut edits) = (Candidate::default(), Vec::new());
    let mut in_prologue = true;
    for (part, is_dropped) in parts.iter().zip(is_dropped) {
        in_prologue &= part.is_import() || part.is_docstring();
        let (mut span, mut replacement) = (part.span(), filler(code, part.span()).to_owned());
        if part.is_future_import() {
            candidate.future_imports.push_str(&part.text());
        } else if is_dropped {
            // It leaves only its blank lines.
        } else if in_prologue && part.is_import() && can_hoist(part, script) {
            candidate.imports.push_str(&part.text());
        } else {
            candidate.mentions.extend(part.mentions().map(str::to_owned));
            let is_given = part.writes().any(|name| script.visible.contains(name));
            let is_class = part.statement.is_class_def_stmt();
            if (is_class || is_given && !part.defines_solve()) && !script.statements.contains(&part.token_text()) {
                candidate.redefined.extend(part.writes().map(str::to_owned));
                candidate.new_classes.extend(part.names.bound.iter().filter(|_| is_class).map(|&name| name.to_owned()));
            }
            let Some(guard) = part.statement.as_if_stmt() else { continue };
            if is_main_test(&guard.test) {
                // Its `else` clause still runs.
                (span.end, replacement) = (end_of_first_branch(guard), "if False: pass".to_owned());
            } else if compares_name(&guard.test, CmpOp::NotEq) {
                (span, replacement) = (guard.test.range().into(), "True".to_owned());
            } else {
                continue;
            }
        }
        // A statement that follows on the same line needs one before its semicolon.
        let line_ends: String = code[span.clone()].matches('\n').collect();
        edits.push((span, if replacement == "pass" { line_ends + &replacement } else { replacement + &line_ends }));
    }
    Candidate { code: layout::edit(code, edits), ..candidate }
}

/// What stands in for a statement that is taken out.
fn filler(code: &str, span: Range<usize>) -> &'static str {
    if code[span.end..].trim_start_matches([' ', '\t']).starts_with(';') { "pass" } else { "" }
}

fn can_hoist(import: &Part, script: &SampleScript) -> bool {
    import.imports().iter().all(|(name, target)| script.tolerates_import(name, target))
}

fn main_guard<'a>(part: &Part<'a>) -> Option<&'a StmtIf> {
    part.statement.as_if_stmt().filter(|guard| is_main_test(&guard.test))
}

fn end_of_first_branch(guard: &StmtIf) -> usize {
    guard.body.last().map_or(guard.end(), Ranged::end).into()
}

/// `__name__ == "__main__"`, either way round, and perhaps with further conditions.
fn is_main_test(test: &Expr) -> bool {
    match test {
        Expr::BoolOp(both) => both.op == BoolOp::And && both.values.iter().any(is_main_test),
        _ => compares_name(test, CmpOp::Eq),
    }
}

fn compares_name(test: &Expr, operator: CmpOp) -> bool {
    let compares = |name: &Expr, value: &Expr| {
        name.as_name_expr().is_some_and(|name| name.id == "__name__")
            && value.as_string_literal_expr().is_some_and(|text| text.value.to_str() == "__main__")
    };
    test.as_compare_expr().is_some_and(|test| match (&*test.ops, &*test.comparators) {
        ([found], [right]) => *found == operator && (compares(&test.left, right) || compares(right, &test.left)),
        _ => false,
    })
}
