//! Finds where a fixture builds its observations, and whether it passes them by anything but `==`.

use ruff_python_ast::comparable::ComparableExpr;
use ruff_python_ast::{CmpOp, Expr, ExprContext};

use super::part::{Part, each_expression};

/// A `{"actual": ..., "passed": ...}` or a `dict(actual=..., passed=...)` in the fixture.
pub struct CheckSite<'a> {
    pub part: &'a Part<'a>,
    pub label: Option<&'a Expr>,
    pub actual: &'a Expr,
    pub expected: Option<&'a Expr>,
    passed: &'a Expr,
}

pub fn find<'a>(fixture: &[&'a Part<'a>]) -> Vec<CheckSite<'a>> {
    let mut sites = Vec::new();
    for &part in fixture {
        each_expression(part.statement, |record| {
            if let Some((actual, passed)) = field(record, "actual").zip(field(record, "passed")) {
                sites.push(CheckSite {
                    part,
                    label: field(record, "check"),
                    actual,
                    expected: field(record, "expected"),
                    passed,
                });
            }
        });
    }
    sites
}

fn field<'a>(record: &'a Expr, name: &str) -> Option<&'a Expr> {
    let is_key = |key: &Expr| key.as_string_literal_expr().is_some_and(|key| key.value.to_str() == name);
    match record {
        Expr::Dict(dict) => dict.iter().find(|item| item.key.as_ref().is_some_and(is_key)).map(|item| &item.value),
        Expr::Call(call) if call.func.as_name_expr()?.id == "dict" => Some(&call.arguments.find_keyword(name)?.value),
        _ => None,
    }
}

impl<'a> CheckSite<'a> {
    /// Whether the printed values are just those that it compares with `==`.
    pub fn is_equality(&self) -> bool {
        let Some((test, expected)) = self.passed.as_compare_expr().zip(self.expected) else { return false };
        let ([CmpOp::Eq], [right]) = (&*test.ops, &*test.comparators) else { return false };
        let [left, right, actual, expected] = [&*test.left, right, self.actual, expected].map(ComparableExpr::from);
        left == actual && right == expected || left == expected && right == actual
    }

    /// The one parameter of the surrounding function that `value` reads, if it reads no other variable of the function.
    pub fn parameter_in(&self, value: &Expr) -> Option<&'a str> {
        let parameters = &self.part.function()?.parameters;
        let mut locals = Vec::new();
        ruff_python_ast::helpers::any_over_expr(value, |inner| {
            locals.extend(
                inner
                    .as_name_expr()
                    .map(|name| name.id.clone())
                    .filter(|name| !self.part.names.free.contains(name.as_str())),
            );
            false
        });
        let parameter = parameters.iter().find(|parameter| locals.first() == Some(&parameter.name().id))?.name();
        locals.iter().all(|name| *name == parameter.id).then_some(parameter.as_str())
    }

    /// Whether the actual value is printed just as the surrounding function received it.
    pub fn prints_its_argument(&self) -> bool {
        let Some(parameter) = self.parameter_in(self.actual).filter(|_| self.actual.is_name_expr()) else {
            return false;
        };
        let mut is_rebound = false;
        each_expression(self.part.statement, |inner| {
            is_rebound |=
                inner.as_name_expr().is_some_and(|name| name.id == parameter && name.ctx != ExprContext::Load);
        });
        !is_rebound
    }
}
