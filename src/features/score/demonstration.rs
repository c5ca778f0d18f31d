//! Finds the statements of an answer that only try it out: tests, assertions, prints and prompts.

use std::collections::{BTreeMap, BTreeSet};

use ruff_python_ast::{Expr, Stmt};

use super::part::{ENTRY_POINT, Part, each_expression, root_name};
use super::structure::{pairs, reach};

/// Using one of these makes a statement, or a function, part of a demonstration.
const DRIVERS: [&str; 8] = [
    "doctest.testmod",
    "fileinput.input",
    "pytest.main",
    "sys.argv",
    "sys.stdin",
    "timeit.timeit",
    "unittest.TestCase",
    "unittest.main",
];
/// A call of one of these is a demonstration only as a statement of its own at the top level.
const ENDINGS: [&str; 5] = ["exit", "pprint.pprint", "print", "quit", "sys.exit"];

/// For each part, whether it is left out. `given` are the case's names, which an answer may redefine for the case's
/// other helpers, and `is_skipped` marks the parts that are known not to run.
pub fn find(parts: &[Part], given: &BTreeSet<String>, is_skipped: &[bool]) -> Vec<bool> {
    let imports: BTreeMap<&str, String> = parts.iter().flat_map(Part::imports).collect();
    let written: Vec<BTreeSet<&str>> = parts
        .iter()
        .map(|part| {
            let changed = part.changed.iter().filter(|name| !imports.contains_key(*name));
            part.names.bound.iter().chain(&part.names.globals).chain(changed).copied().collect()
        })
        .collect();
    let running = || parts.iter().zip(&written).zip(is_skipped).filter(|(_, is_skipped)| !**is_skipped);
    let uses = running().flat_map(|((part, written), _)| {
        pairs(written.iter().copied(), &part.mentions().collect()).collect::<Vec<_>>()
    });
    let needed = reach(given.iter().map(String::as_str).chain([ENTRY_POINT, "*"]), uses);
    let is_spare =
        |index: usize| written[index].is_disjoint(&needed) && !is_registered(&parts[index], &needed, &imports);

    let mut is_dropped = is_skipped.to_vec();
    let mut signs: BTreeSet<&str> = [ENTRY_POINT, "input"].into();
    // A second pass finds the functions that use one which is defined later.
    for index in (0..parts.len()).chain(0..parts.len()) {
        let part = &parts[index];
        if is_spare(index) && (!part.names.free.is_disjoint(&signs) || is_trial(part, &imports)) {
            is_dropped[index] = true;
            signs.extend(&part.names.bound);
        }
        // A test imports the answer from the file that it thinks it is in.
        is_dropped[index] |=
            part.imports().iter().any(|(name, target)| *name == ENTRY_POINT && target.ends_with(".solve"));
    }

    // What only a demonstration reads goes with it, such as `import pytest`.
    let mut running_readers = BTreeMap::<&str, usize>::new();
    for (part, &is_dropped) in parts.iter().zip(&is_dropped) {
        for name in &part.names.free {
            *running_readers.entry(name).or_default() += usize::from(!is_dropped);
        }
    }
    for (index, part) in parts.iter().enumerate().rev() {
        let most = part.names.bound.iter().filter_map(|name| running_readers.get(name)).max();
        if !is_dropped[index] && is_spare(index) && most == Some(&0) {
            is_dropped[index] = true;
            for name in &part.names.free {
                running_readers.entry(name).and_modify(|readers| *readers -= 1);
            }
        }
    }
    is_dropped
}

/// Whether one of the answer's own decorators may put the definition where the answer finds it.
fn is_registered(part: &Part, needed: &BTreeSet<&str>, imports: &BTreeMap<&str, String>) -> bool {
    let decorators = match part.statement {
        Stmt::FunctionDef(function) => &function.decorator_list[..],
        Stmt::ClassDef(class) => &class.decorator_list[..],
        _ => &[],
    };
    decorators.iter().any(|decorator| {
        let callee = decorator.expression.as_call_expr().map_or(&decorator.expression, |call| &call.func);
        root_name(callee).is_some_and(|name| needed.contains(name) || !imports.contains_key(name))
    })
}

fn is_trial(part: &Part, imports: &BTreeMap<&str, String>) -> bool {
    let is_among =
        |names: &[&str], expression: &Expr| dotted(expression, imports).is_some_and(|it| names.contains(&&*it));
    let mut is_driver = false;
    each_expression(part.statement, |expression| is_driver |= is_among(&DRIVERS, expression));
    let call = part.statement.as_expr_stmt().and_then(|statement| statement.value.as_call_expr());
    let exits = part.statement.is_raise_stmt() && part.names.free.contains("SystemExit");
    is_driver || exits || part.statement.is_assert_stmt() || call.is_some_and(|call| is_among(&ENDINGS, &call.func))
}

/// `sys.exit` for that very text, and for `exit` after `from sys import exit`.
fn dotted(expression: &Expr, imports: &BTreeMap<&str, String>) -> Option<String> {
    let resolve = |name: &str| imports.get(name).map_or(name, String::as_str).to_owned();
    match expression {
        Expr::Name(name) => Some(resolve(&name.id)),
        Expr::Attribute(attribute) => {
            Some(format!("{}.{}", resolve(&attribute.value.as_name_expr()?.id), attribute.attr))
        }
        _ => None,
    }
}
