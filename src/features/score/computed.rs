//! Finds the checks whose expected value comes from `solve`.
//!
//! What such a check recorded is the old implementation's answer, which a repair need not repeat.

use std::collections::{BTreeMap, BTreeSet};

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Comprehension, Expr, ExprCall, Stmt, WithItem, helpers};
use ruff_text_size::Ranged;

use super::part::{ENTRY_POINT, Part, receiver, root_name};
use super::structure::Structure;

/// Values travel backwards through the text only by way of loops and functions, so a few passes are enough.
const MAX_PASSES: usize = 8;

/// A name, with the function that it is local to.
type Variable<'a> = (Option<&'a str>, &'a str);

/// Where the results of `solve` go in the fixture.
#[derive(Default)]
pub struct ResultFlow<'a> {
    /// The variables and functions that hold or give something that `solve` returned.
    pub derived: BTreeSet<Variable<'a>>,
    /// Where `check` is named in each call whose expected value is derived.
    pub computed: BTreeSet<(usize, usize)>,
}

impl<'a> ResultFlow<'a> {
    pub fn of(script: &Structure<'a>) -> Self {
        let parts = || script.parts().filter(|part| !part.defines_solve());
        let functions = parts().filter_map(|part| {
            let parameters = part.function()?.parameters.iter().map(|parameter| parameter.name().as_str()).collect();
            Some((part.function_name()?, Function { parameters, reports: part.is_reporter() }))
        });
        let (functions, mut flow) = (functions.collect(), Self::default());
        for _ in 0..MAX_PASSES {
            let before = flow.derived.clone();
            parts()
                .for_each(|part| FlowWalk { part, functions: &functions, flow: &mut flow }.visit_stmt(part.statement));
            if flow.derived == before {
                break;
            }
        }
        flow
    }
}

struct Function<'a> {
    parameters: Vec<&'a str>,
    reports: bool,
}

/// One pass over one top-level statement.
struct FlowWalk<'a, 'w> {
    part: &'w Part<'a>,
    functions: &'w BTreeMap<&'a str, Function<'a>>,
    flow: &'w mut ResultFlow<'a>,
}

impl<'a> FlowWalk<'a, '_> {
    fn variable<'n>(&self, name: &'n str) -> (Option<&'a str>, &'n str) {
        let is_global = self.part.names.free.contains(name) || self.part.names.globals.contains(name);
        (self.part.function_name().filter(|_| !is_global), name)
    }

    fn is_derived(&self, value: &Expr) -> bool {
        let derived: &BTreeSet<Variable> = &self.flow.derived;
        helpers::any_over_expr(value, |inner| {
            inner
                .as_name_expr()
                .is_some_and(|name| name.id == ENTRY_POINT || derived.contains(&self.variable(&name.id)))
        })
    }

    fn assign(&mut self, target: &'a Expr, value: &Expr) {
        match target {
            Expr::Tuple(tuple) => tuple.iter().for_each(|target| self.assign(target, value)),
            Expr::List(list) => list.iter().for_each(|target| self.assign(target, value)),
            Expr::Starred(starred) => self.assign(&starred.value, value),
            _ => self.receive(root_name(target), value),
        }
    }

    fn receive(&mut self, name: Option<&'a str>, value: &Expr) {
        let variable = name.filter(|_| self.is_derived(value)).map(|name| self.variable(name));
        self.flow.derived.extend(variable);
    }

    fn note_return(&mut self, value: Option<&Expr>) {
        if value.is_some_and(|value| self.is_derived(value)) {
            self.flow.derived.extend(self.part.names.bound.iter().map(|&name| (None, name)));
        }
    }

    fn call(&mut self, call: &'a ExprCall) {
        let Some(callee) = call.func.as_name_expr() else { return };
        let Some(Function { parameters, reports }) = self.functions.get(callee.id.as_str()) else { return };
        let expected = parameters.iter().find(|&&name| name == "expected").or(parameters.get(2));
        let positional = call.arguments.args.iter().enumerate().map(|(position, value)| {
            let count = if value.is_starred_expr() { usize::MAX } else { 1 };
            (parameters.iter().copied().skip(position).take(count).collect::<Vec<_>>(), value)
        });
        let named = call
            .arguments
            .keywords
            .iter()
            .map(|keyword| (keyword.arg.as_deref().into_iter().collect::<Vec<_>>(), &keyword.value));
        for (receivers, value) in positional.chain(named) {
            if self.is_derived(value) {
                self.flow.derived.extend(receivers.iter().map(|&name| (Some(callee.id.as_str()), name)));
                if *reports && expected.is_some_and(|name| receivers.contains(name)) {
                    self.flow.computed.insert((callee.start().into(), callee.end().into()));
                }
            }
        }
    }
}

impl<'a> Visitor<'a> for FlowWalk<'a, '_> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::Assign(assignment) => {
                // Outside any block, an assignment replaces whatever the name held.
                if std::ptr::eq(statement, self.part.statement) && !self.is_derived(&assignment.value) {
                    for &name in &self.part.names.bound {
                        self.flow.derived.remove(&(None, name));
                    }
                }
                assignment.targets.iter().for_each(|target| self.assign(target, &assignment.value));
            }
            Stmt::AugAssign(assignment) => self.assign(&assignment.target, &assignment.value),
            Stmt::AnnAssign(assignment) => {
                if let Some(value) = &assignment.value {
                    self.assign(&assignment.target, value);
                }
            }
            Stmt::For(repeat) => self.assign(&repeat.target, &repeat.iter),
            Stmt::Return(exit) => self.note_return(exit.value.as_deref()),
            Stmt::Expr(line) => self.receive(receiver(statement), &line.value),
            _ => {}
        }
        visitor::walk_stmt(self, statement);
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            Expr::Named(named) => self.assign(&named.target, &named.value),
            Expr::Yield(exit) => self.note_return(exit.value.as_deref()),
            Expr::YieldFrom(exit) => self.note_return(Some(&exit.value)),
            Expr::Call(call) => self.call(call),
            _ => {}
        }
        visitor::walk_expr(self, expression);
    }

    fn visit_comprehension(&mut self, clause: &'a Comprehension) {
        self.assign(&clause.target, &clause.iter);
        visitor::walk_comprehension(self, clause);
    }

    fn visit_with_item(&mut self, item: &'a WithItem) {
        if let Some(target) = &item.optional_vars {
            self.assign(target, &item.context_expr);
        }
        visitor::walk_with_item(self, item);
    }
}

#[cfg(test)]
mod tests {
    use super::super::structure::ParsedScript;
    use super::*;

    /// The first letter of the label of each computed check.
    fn computed(checks: &str) -> String {
        let source = format!(
            "def solve(x): return x\ndef check(label, actual, expected):\n    observations.append(actual)\n{checks}\n"
        );
        let sites = ResultFlow::of(&ParsedScript::new(&source).structure().unwrap()).computed;
        sites.into_iter().map(|(at, _)| &source[at + "check('".len()..][..1]).collect()
    }

    #[test]
    fn only_an_expected_value_that_flows_from_solve_is_computed() {
        for (checks, labels) in [
            ("check('a', solve(1), solve(2))\ncheck('b', solve(1), 2)", "a"),
            ("one = solve(1)\ncheck('a', solve(2), [one])\ncheck('b', len(one), 8)", "a"),
            ("check('a', expected=solve(1), actual=2)\ncheck('b', expected=1, actual=solve(2))", "a"),
            ("for x, want in cases:\n    got = solve(x)\n    check('a', got, want)", ""),
            ("data = [1]\nout = solve(data)\ncheck('a', out, data)", ""),
            ("seen = []\nseen.append(solve(1))\ncheck('a', 1, seen)", "a"),
            ("want = solve(1)\ncheck('a', 1, want)\nwant = 2\ncheck('b', 1, want)", "a"),
            ("def twice(x):\n    return solve(solve(x))\ncheck('a', 1, twice(1))\ncheck('b', twice(1), x)", "a"),
            ("def same(p, q):\n    check('a', p, q)\n    check('b', q, p)\nsame(1, solve(2))", "a"),
            ("check('a', solve(1), 1)\ncheck('b', solve(1), actual)", ""),
        ] {
            assert_eq!(computed(checks), labels, "{checks}");
        }
    }
}
