//! Finds the attributes in which a fixture's own objects count or log how they are used, as in `self.calls += 1`.
//!
//! A sample that could write to one would pass a check of how often it called something without calling it.

use std::collections::{BTreeMap, BTreeSet};

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Expr, ExprContext, Number, Operator, Stmt};

use super::part::{Part, each_expression};
use super::structure::Structure;

/// `fixture` has the statements that the sample does not get. An attribute that any implementation names is no tally.
pub fn tallies<'p, 'a: 'p>(fixture: impl Iterator<Item = &'p Part<'a>>, stages: &[&Structure]) -> BTreeSet<String> {
    let mut walk = Changes::default();
    for part in fixture.filter(|part| part.is_definition()) {
        walk.visit_stmt(part.statement);
    }
    for stage in stages {
        let implementation = stage.implementation(stages);
        for part in stage.setup.iter().filter(|part| part.writes().any(|name| implementation.contains(name))) {
            each_expression(part.statement, |expression| {
                if let Some(name) = attribute_of(expression) {
                    walk.only_grows.remove(name);
                }
            });
        }
    }
    walk.only_grows.into_iter().filter(|(_, only_grows)| *only_grows).map(|(name, _)| name.to_owned()).collect()
}

/// For each attribute that is changed after `__init__`, whether that only ever counts or appends.
#[derive(Default)]
struct Changes<'a> {
    only_grows: BTreeMap<&'a str, bool>,
}

impl<'a> Changes<'a> {
    fn note(&mut self, target: &'a Expr, grows: bool) {
        if let Some(name) = attribute_of(target) {
            *self.only_grows.entry(name).or_insert(true) &= grows;
        }
    }
}

impl<'a> Visitor<'a> for Changes<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::FunctionDef(function) if ["__init__", "reset"].contains(&function.name.as_str()) => {}
            Stmt::AugAssign(change) => {
                let amount = change.value.as_number_literal_expr().map(|literal| &literal.value);
                let is_one = matches!(amount, Some(Number::Int(amount)) if *amount == 1);
                self.note(&change.target, change.op == Operator::Add && is_one);
            }
            _ => visitor::walk_stmt(self, statement),
        }
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            Expr::Attribute(attribute) if attribute.ctx != ExprContext::Load => self.note(expression, false),
            Expr::Subscript(item) if item.ctx != ExprContext::Load => self.note(expression, false),
            Expr::Call(call) => match call.func.as_attribute_expr() {
                Some(method) if method.attr.as_str() == "append" => self.note(&method.value, true),
                Some(method) if !["count", "get"].contains(&method.attr.as_str()) => self.note(&method.value, false),
                _ => {}
            },
            _ => {}
        }
        visitor::walk_expr(self, expression);
    }
}

/// The `b` of `a.b` or `a.b[c]`.
fn attribute_of(expression: &Expr) -> Option<&str> {
    match expression {
        Expr::Attribute(attribute) => Some(attribute.attr.as_str()),
        Expr::Subscript(item) => attribute_of(&item.value),
        _ => None,
    }
}
