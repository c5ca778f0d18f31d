//! Finds the checks whose expected value comes from `solve`.
//!
//! What such a check recorded is the old implementation's answer, which a repair need not repeat.

use std::collections::{BTreeMap, BTreeSet};

use super::ENTRY_POINT;
use super::structure::{Part, Structure};
use super::syntax::{self, Token};

/// Values travel backwards through the text only by way of loops and functions, so few passes settle it.
const MAX_PASSES: usize = 8;

/// The offsets of the calls of `check` whose expected value depends on what `solve` returns.
pub fn computed_checks(script: &Structure) -> BTreeSet<usize> {
    let parts = || script.setup.iter().chain(&script.checks).filter(|part| !part.defines_solve());
    let functions = parts().filter_map(|part| {
        let parameters = syntax::parameters(part.statement.header());
        Some((part.statement.function()?, Function { parameters, reports: part.is_reporter() }))
    });
    let functions = functions.collect();
    let mut flow = Flow { functions: &functions, derived: BTreeSet::new(), sites: BTreeSet::new() };
    for _ in 0..MAX_PASSES {
        let before = flow.derived.clone();
        parts().for_each(|part| flow.follow(part));
        if flow.derived == before {
            break;
        }
    }
    flow.sites
}

struct Function<'a> {
    parameters: Vec<&'a str>,
    reports: bool,
}

/// A name, with the function that it is local to.
type Variable<'a> = (Option<&'a str>, &'a str);

struct Flow<'a, 'f> {
    functions: &'f BTreeMap<&'a str, Function<'a>>,
    /// The variables and functions that hold or give something that `solve` returned.
    derived: BTreeSet<Variable<'a>>,
    sites: BTreeSet<usize>,
}

fn variable<'a>(part: &Part<'a>, name: &'a str) -> Variable<'a> {
    (part.statement.function().filter(|_| !part.names.free.contains(name)), name)
}

impl<'a> Flow<'a, '_> {
    fn is_derived(&self, part: &Part<'a>, tokens: &'a [Token<'a>]) -> bool {
        syntax::variables(tokens)
            .any(|name| name.text == ENTRY_POINT || self.derived.contains(&variable(part, name.text)))
    }

    fn follow(&mut self, part: &Part<'a>) {
        for clause in part.statement.lines.iter().flat_map(|line| syntax::clauses(&line.tokens)) {
            if matches!(clause[0].text, "def" | "class") {
                continue;
            }
            self.follow_calls(part, clause);
            let is_outermost = part.statement.lines[0].span.start == clause[0].at;
            match clause {
                // Outside any block, an assignment replaces whatever the name held.
                [name, sign, value @ ..] if is_outermost && sign.text == "=" && !self.is_derived(part, value) => {
                    self.derived.remove(&(None, name.text));
                }
                [first, ..] if matches!(first.text, "return" | "yield") && self.is_derived(part, clause) => {
                    self.derived.extend(part.names.bound.iter().map(|&name| (None, name)));
                }
                _ => {}
            }
            if self.is_derived(part, clause) {
                let (bound, changed) = syntax::targets(clause);
                self.derived.extend(bound.into_iter().chain(changed).map(|name| variable(part, name)));
            }
        }
    }

    fn follow_calls(&mut self, part: &Part<'a>, clause: &'a [Token<'a>]) {
        for (at, callee) in clause.iter().enumerate() {
            let Some(function) = self.functions.get(callee.text) else { continue };
            let expected = function.parameters.iter().find(|&&name| name == "expected").or(function.parameters.get(2));
            for (position, argument) in syntax::arguments(&clause[at + 1..]).into_iter().enumerate() {
                let (receivers, value) = match argument {
                    [name, sign, value @ ..] if sign.text == "=" => (std::slice::from_ref(&name.text), value),
                    [star, value @ ..] if star.text == "*" => {
                        (function.parameters.get(position..).unwrap_or(&[]), value)
                    }
                    _ => (function.parameters.get(position..=position).unwrap_or(&[]), argument),
                };
                if self.is_derived(part, value) {
                    self.derived.extend(receivers.iter().map(|&name| (Some(callee.text), name)));
                    if function.reports && expected.is_some_and(|name| receivers.contains(name)) {
                        self.sites.insert(callee.at);
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first letter of the label of each computed check.
    fn computed(checks: &str) -> String {
        let source = format!(
            "def solve(x): return x\ndef check(label, actual, expected):\n    observations.append(actual)\n{checks}\n"
        );
        let lines = syntax::logical_lines(&source);
        let sites = computed_checks(&Structure::of(&source, &lines).unwrap());
        sites.into_iter().map(|at| &source[at + "check('".len()..][..1]).collect()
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
