//! Follows the sample's results through the variables of a fixture, without regard to the order of its statements.

use std::collections::{BTreeMap, BTreeSet};

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Comprehension, Expr, ExprCall, ExprContext, Stmt, WithItem};

use super::division::Division;
use super::part::{
    ENTRY_POINT, OBSERVATIONS, Part, VARIANT, each_expression, each_subexpression, is_file_method, root_name,
};
use crate::syntax::Names;

/// The most that a value may owe to the sample.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    #[default]
    Fixture,
    /// A function or a class that the fixture takes from the sample.
    Helper,
    Solve,
}

/// A name of the module, or a local name of the top-level statement that starts at an offset.
pub type Variable<'a> = (Option<usize>, &'a str);
pub type Variables<'a> = BTreeSet<Variable<'a>>;

/// Stands for the files and the environment, which the sample may change too.
const SURROUNDINGS: Variable = (None, "<surroundings>");

pub struct Origins<'s, 'a> {
    pub parts: Vec<&'s Part<'a>>,
    /// The names that the script gives a value, other than by an import.
    globals: BTreeSet<&'a str>,
    /// Those of its functions and classes.
    pub definitions: BTreeSet<&'a str>,
    origins: BTreeMap<Variable<'a>, Origin>,
    /// What the fixture passes to the sample, or shares with it.
    pub inputs: Variables<'a>,
    /// What may hold the fixture's own value as well as a result: at another time, or in another item.
    pub mixed: Variables<'a>,
    flows: Vec<Flow<'a>>,
}

/// Some variables get their values from others.
struct Flow<'a> {
    to: Variables<'a>,
    from: Variables<'a>,
    replaces: bool,
    /// What each item reads, of the tuples, lists and dictionaries in the value.
    items: Vec<Variables<'a>>,
}

impl<'s, 'a> Origins<'s, 'a> {
    pub fn new(division: &Division<'s, 'a>) -> Self {
        let script = division.script;
        let names = |is_wanted: fn(&Part) -> bool| -> BTreeSet<&'a str> {
            let parts = script.parts().filter(|part| is_wanted(part));
            parts.flat_map(|part| part.names.bound.iter().chain(&part.names.globals).copied()).collect()
        };
        let mut globals = names(|part| !part.is_import());
        globals.retain(|name| ![VARIANT, OBSERVATIONS].contains(name));
        let definitions: BTreeSet<_> =
            script.parts().filter(|part| part.is_definition()).flat_map(Part::writes).collect();
        let (helpers, variables): (Vec<&str>, _) = division.shared.iter().partition(|name| definitions.contains(*name));
        let helpers = helpers.into_iter().map(|name| ((None, name), Origin::Helper));
        let mut found = Self {
            parts: division.fixture_setup.iter().copied().chain(&script.checks).collect(),
            globals,
            definitions,
            origins: helpers.chain([((None, ENTRY_POINT), Origin::Solve)]).collect(),
            inputs: variables.into_iter().map(|name| (None, name)).chain([SURROUNDINGS]).collect(),
            mixed: Variables::new(),
            flows: Vec::new(),
        };
        let (mut flows, mut calls) = (Vec::new(), Vec::new());
        for &part in &found.parts {
            FlowWalk { origins: &found, part, flows: &mut flows, calls: &mut calls }.visit_stmt(part.statement);
        }
        while found.spread(&flows) {}
        let passed = calls.into_iter().filter(|call| found.of(&call.to) > Origin::Fixture).flat_map(|call| call.from);
        let passed: Vec<_> = passed.filter(|(_, name)| !found.definitions.contains(name)).collect();
        found.inputs.extend(passed);
        let is_own = |read: &Variables<'a>| !read.is_empty() && found.of(read) == Origin::Fixture;
        let is_packed = |flow: &&Flow<'a>| found.of(&flow.from) > Origin::Fixture && flow.items.iter().any(is_own);
        let packed = flows.iter().filter(is_packed).flat_map(|flow| flow.to.iter().copied()).collect();
        let reused = flows.iter().filter(|flow| flow.replaces && is_own(&flow.from)).flat_map(|flow| &flow.to);
        let mixed = follow(packed, flows.iter().map(|flow| (&flow.from, &flow.to))).into_iter().chain(reused.copied());
        Self { mixed: mixed.collect(), flows, ..found }
    }

    /// The names of the inputs from which these variables may have their values.
    pub fn inputs_behind(&self, variables: &Variables<'a>) -> BTreeSet<String> {
        let sources = follow(variables.clone(), self.flows.iter().map(|flow| (&flow.to, &flow.from)));
        sources.intersection(&self.inputs).map(|(_, name)| (*name).to_owned()).collect()
    }

    /// Whether a variable is the same object throughout: one assignment at the top level binds it.
    pub fn is_bound_once(&self, (scope, name): Variable) -> bool {
        let mut binders =
            self.parts.iter().filter(|it| it.names.bound.contains(name) || it.names.globals.contains(name));
        scope.is_none() && binders.next().is_none_or(|it| it.statement.is_assign_stmt()) && binders.next().is_none()
    }

    /// Tells whether anything has changed.
    fn spread(&mut self, flows: &[Flow<'a>]) -> bool {
        let mut has_changed = false;
        for flow in flows {
            let origin = self.of(&flow.from);
            for &variable in &flow.to {
                let known = self.origins.entry(variable).or_default();
                has_changed |= *known < origin;
                *known = origin.max(*known);
            }
        }
        has_changed
    }

    pub fn of(&self, variables: &Variables<'a>) -> Origin {
        variables.iter().filter_map(|variable| self.origins.get(variable)).max().copied().unwrap_or_default()
    }

    /// The variables among some names in `part`. Modules and built-ins are left out.
    pub fn variables(&self, part: &Part<'a>, names: impl IntoIterator<Item = &'a str>) -> Variables<'a> {
        let variable = |name: &'a str| {
            if part.names.free.contains(name) || part.names.bound.contains(name) || part.names.globals.contains(name) {
                self.globals.contains(name).then_some((None, name))
            } else {
                Some((Some(part.span().start), name))
            }
        };
        names.into_iter().filter_map(variable).collect()
    }

    /// The variables that an expression reads, apart from those that it binds for itself.
    pub fn read_by(&self, part: &Part<'a>, expression: &'a Expr) -> Variables<'a> {
        let (mut read, mut own, mut attributes) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
        each_subexpression(expression, |inner| match inner {
            Expr::Name(name) if name.ctx == ExprContext::Load => drop(read.insert(name.id.as_str())),
            Expr::Name(name) => drop(own.insert(name.id.as_str())),
            Expr::Attribute(attribute) => attributes.push(attribute.attr.as_str()),
            Expr::Lambda(lambda) => {
                own.extend(lambda.parameters.iter().flat_map(|all| all.iter()).map(|it| it.name().as_str()))
            }
            _ => {}
        });
        let looks_around =
            attributes.iter().chain(&read).any(|name| is_file_method(name) || ["environ", "getenv"].contains(name));
        let mut variables = self.variables(part, read.difference(&own).copied());
        variables.extend(looks_around.then_some(SURROUNDINGS));
        variables
    }
}

/// The variables in `start`, and all that the edges lead to from them.
fn follow<'e, 'a: 'e>(
    mut start: Variables<'a>,
    edges: impl Iterator<Item = (&'e Variables<'a>, &'e Variables<'a>)> + Clone,
) -> Variables<'a> {
    loop {
        let before = start.len();
        for (from, to) in edges.clone() {
            if !from.is_disjoint(&start) {
                start.extend(to);
            }
        }
        if start.len() == before {
            return start;
        }
    }
}

struct FlowWalk<'w, 's, 'a> {
    origins: &'w Origins<'s, 'a>,
    part: &'s Part<'a>,
    flows: &'w mut Vec<Flow<'a>>,
    /// From the arguments of each call to what is called.
    calls: &'w mut Vec<Flow<'a>>,
}

impl<'a> FlowWalk<'_, '_, 'a> {
    fn assign(&mut self, target: &'a Expr, value: &'a Expr, replaces: bool) {
        if let (Expr::Tuple(targets), Expr::Tuple(values)) = (target, value)
            && targets.len() == values.len()
        {
            return targets.iter().zip(values).for_each(|(target, value)| self.assign(target, value, replaces));
        }
        let mut names = Vec::new();
        each_subexpression(target, |inner| {
            let is_stored = match inner {
                Expr::Name(name) => name.ctx != ExprContext::Load,
                Expr::Attribute(attribute) => attribute.ctx != ExprContext::Load,
                Expr::Subscript(subscript) => subscript.ctx != ExprContext::Load,
                _ => false,
            };
            names.extend(root_name(inner).filter(|_| is_stored));
        });
        let mut items = Vec::new();
        each_subexpression(value, |inner| items.extend(self.items_of(inner)));
        let (to, from) = (self.origins.variables(self.part, names), self.origins.read_by(self.part, value));
        self.flows.push(Flow { to, from, replaces, items });
    }

    fn items_of(&self, display: &'a Expr) -> Vec<Variables<'a>> {
        let items: Vec<_> = match display {
            Expr::Dict(dict) => dict.iter_values().collect(),
            _ => items(display).into_iter().flatten().collect(),
        };
        items.into_iter().filter(|item| !item.is_literal_expr()).map(|it| self.origins.read_by(self.part, it)).collect()
    }

    /// `statement` is the one in which the values are made.
    fn add(&mut self, names: impl IntoIterator<Item = &'a str>, from: Variables<'a>, statement: &'a Stmt) {
        let mut items = Vec::new();
        each_expression(statement, |inner| items.extend(self.items_of(inner)));
        self.flows.push(Flow { to: self.origins.variables(self.part, names), from, replaces: false, items });
    }

    fn read_in(&self, statements: &'a [Stmt]) -> Variables<'a> {
        self.origins.variables(self.part, Names::of(statements).free)
    }

    fn read_by_arguments(&self, call: &'a ExprCall) -> Variables<'a> {
        arguments(call).flat_map(|value| self.origins.read_by(self.part, value)).collect()
    }

    /// Passes the arguments on to the parameters of one of the fixture's functions.
    fn enter(&mut self, call: &'a ExprCall) {
        let name = call.func.as_name_expr().map(|name| name.id.as_str());
        for callee in self.origins.parts.iter().filter(|part| name.is_some() && part.function_name() == name) {
            let parameters = callee.function().into_iter().flat_map(|function| function.parameters.iter());
            for (place, parameter) in parameters.enumerate() {
                let name = parameter.name().as_str();
                let from = match call.arguments.find_argument_value(name, place) {
                    _ if parameter.is_variadic() || call.arguments.args.iter().any(Expr::is_starred_expr) => {
                        self.read_by_arguments(call)
                    }
                    Some(value) => self.origins.read_by(self.part, value),
                    None => continue,
                };
                self.flows.push(Flow {
                    to: self.origins.variables(callee, [name]),
                    from,
                    replaces: true,
                    items: Vec::new(),
                });
            }
        }
    }
}

impl<'a> Visitor<'a> for FlowWalk<'_, '_, 'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::Assign(assign) => assign.targets.iter().for_each(|target| self.assign(target, &assign.value, true)),
            Stmt::AugAssign(assign) => self.assign(&assign.target, &assign.value, false),
            Stmt::AnnAssign(assign) => {
                if let Some(value) = &assign.value {
                    self.assign(&assign.target, value, true);
                }
            }
            Stmt::For(each) => self.assign(&each.target, &each.iter, true),
            Stmt::FunctionDef(function) => {
                self.add([function.name.as_str()], self.read_in(std::slice::from_ref(statement)), statement);
            }
            Stmt::ClassDef(class) => self.add([class.name.as_str()], self.read_in(&class.body), statement),
            Stmt::Try(attempt) => {
                let errors =
                    attempt.handlers.iter().filter_map(|it| Some(it.as_except_handler()?.name.as_ref()?.as_str()));
                self.add(errors, self.read_in(&attempt.body), statement);
            }
            // As in `results.append(solve(1))`.
            Stmt::Expr(effect) => {
                if let Some(call) = effect.value.as_call_expr().filter(|call| call.func.is_attribute_expr()) {
                    self.add(root_name(&call.func), self.read_by_arguments(call), statement);
                }
            }
            _ => {}
        }
        visitor::walk_stmt(self, statement);
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            Expr::Named(named) => self.assign(&named.target, &named.value, true),
            Expr::Call(call) => {
                self.enter(call);
                let to = self.origins.variables(self.part, root_name(&call.func));
                self.calls.push(Flow { to, from: self.read_by_arguments(call), replaces: false, items: Vec::new() });
            }
            _ => {}
        }
        visitor::walk_expr(self, expression);
    }

    fn visit_comprehension(&mut self, clause: &'a Comprehension) {
        self.assign(&clause.target, &clause.iter, true);
        visitor::walk_comprehension(self, clause);
    }

    fn visit_with_item(&mut self, item: &'a WithItem) {
        if let Some(target) = &item.optional_vars {
            self.assign(target, &item.context_expr, true);
        }
        visitor::walk_with_item(self, item);
    }
}

/// The positional ones, and then the keywords' values.
pub fn arguments(call: &ExprCall) -> impl Iterator<Item = &Expr> {
    call.arguments.args.iter().chain(call.arguments.keywords.iter().map(|keyword| &keyword.value))
}

/// Those of a list or a tuple that is written out.
pub fn items(display: &Expr) -> Option<&[Expr]> {
    match display {
        Expr::List(list) => Some(&list.elts),
        Expr::Tuple(tuple) => Some(&tuple.elts),
        _ => None,
    }
}
