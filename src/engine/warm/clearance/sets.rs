//! Finds out whether a script could see the order of a set, or a hash.
//!
//! Dictionaries keep their order whatever the hashes are. They show a hash only if a key's hash
//! changes, for the key is then found or lost by luck. A set's order stays hidden if the set is only
//! filled, searched, counted or compared, either where it is made or through a variable. Every other
//! use is taken to show it.

use std::collections::{HashMap, HashSet};

use ruff_python_ast::helpers::any_over_expr;
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Alias, CmpOp, Comprehension, Expr, ExprCall, ExprSet, Operator, Parameters, Stmt, UnaryOp};

use super::vocabulary::is_operator;

/// The built-ins that iterate over an argument and do nothing else with it.
const ITERATORS: &[&str] = &["all", "any", "dict", "enumerate", "iter", "list", "reversed", "sum", "tuple", "zip"];

pub struct Sets<'a> {
    /// Whether the order of some set, or some hash, may show.
    pub may_show: bool,
    /// The sets of constants whose order may show. The compiler builds these, before any guard runs.
    pub constants: Vec<&'a ExprSet>,
}

impl<'a> Sets<'a> {
    pub fn of(body: &'a [Stmt]) -> Self {
        let mut walk = SetWalk::default();
        walk.visit_body(body);
        // The first walk took each built-in and each operator to be Python's own.
        let rebound: HashSet<_> = walk.bound.iter().copied().filter(|name| walk.trusted.contains(name)).collect();
        if !rebound.is_empty() || walk.defines_operator {
            walk = SetWalk { rebound, defines_operator: walk.defines_operator, ..SetWalk::default() };
            walk.visit_body(body);
        }
        let by_variable = if walk.made.is_empty() { HashMap::new() } else { walk.exposure_by_variable() };
        let mut sets = Self { may_show: walk.may_show, constants: Vec::new() };
        for (display, usage) in walk.made {
            let exposure = match usage {
                Usage::Stored(name) => by_variable.get(name).copied().unwrap_or_default(),
                usage => usage.into(),
            };
            // Sorting hides the order of strings, but not that of members which tie or do not compare.
            sets.may_show |= exposure.is_shown || exposure.is_sorted;
            let shows = |set: &&ExprSet| {
                let stays_strings = !exposure.is_filled && set.elts.iter().all(Expr::is_string_literal_expr);
                exposure.is_shown || exposure.is_sorted && !stays_strings
            };
            sets.constants.extend(display.filter(shows).filter(|set| is_constant(set)));
        }
        sets
    }
}

fn is_constant(set: &ExprSet) -> bool {
    !set.elts.iter().any(|member| any_over_expr(member, Expr::is_name_expr))
}

/// What is done with the value of an expression.
#[derive(Clone, Copy, PartialEq)]
enum Usage<'a> {
    Hidden,
    Filled,
    Sorted,
    /// It shows a set's order, but makes no set out of a dictionary's view.
    Iterated,
    Shown,
    Stored(&'a str),
}

/// All that is done with a set.
#[derive(Default, Clone, Copy, PartialEq)]
struct Exposure {
    is_filled: bool,
    is_sorted: bool,
    is_shown: bool,
}

impl From<Usage<'_>> for Exposure {
    fn from(usage: Usage<'_>) -> Self {
        let is_shown = matches!(usage, Usage::Iterated | Usage::Shown);
        Self { is_filled: usage == Usage::Filled, is_sorted: usage == Usage::Sorted, is_shown }
    }
}

#[derive(Default)]
struct SetWalk<'a> {
    may_show: bool,
    /// Each place that makes a set, with its display if it is one.
    made: Vec<(Option<&'a ExprSet>, Usage<'a>)>,
    /// Each use of a variable. Variables of one name count as one, whatever their scopes.
    used: Vec<(&'a str, Usage<'a>)>,
    in_class: bool,
    /// The built-ins that the analysis assumed to be Python's own.
    trusted: HashSet<&'a str>,
    bound: Vec<&'a str>,
    rebound: HashSet<&'a str>,
    /// Such a method can be handed a set that is only compared or combined.
    defines_operator: bool,
}

impl<'a> SetWalk<'a> {
    fn exposure_by_variable(&self) -> HashMap<&'a str, Exposure> {
        let (mut exposures, mut sources) = (HashMap::<_, Exposure>::new(), HashMap::<_, Vec<_>>::new());
        let mut pending = Vec::new();
        for &(name, usage) in &self.used {
            match usage {
                Usage::Stored(target) => sources.entry(target).or_default().push(name),
                usage => pending.push((name, Exposure::from(usage))),
            }
        }
        while let Some((name, more)) = pending.pop() {
            let known = exposures.entry(name).or_default();
            let joined = Exposure {
                is_filled: known.is_filled || more.is_filled,
                is_sorted: known.is_sorted || more.is_sorted,
                is_shown: known.is_shown || more.is_shown,
            };
            if std::mem::replace(known, joined) != joined {
                pending.extend(sources.get(name).into_iter().flatten().map(|&source| (source, joined)));
            }
        }
        exposures
    }

    fn visit(&mut self, expression: &'a Expr, usage: Usage<'a>) {
        match expression {
            Expr::Name(name) if !name.ctx.is_load() => self.bound.push(&name.id),
            Expr::Name(name) => {
                self.may_show |= matches!(name.id.as_str(), "set" | "frozenset" | "hash" | "__annotations__");
                self.used.push((&name.id, usage));
            }
            Expr::Attribute(attribute) => {
                self.may_show |= matches!(attribute.attr.as_str(), "keys" | "items" | "__hash__" | "__annotations__");
                // This is how a frozen dataclass is changed.
                self.may_show |= attribute.attr.as_str() == "__setattr__" && attribute.value.is_name_expr();
                self.visit_expr(&attribute.value);
            }
            Expr::Set(_) | Expr::SetComp(_) => {
                self.made.push((expression.as_set_expr(), usage));
                visitor::walk_expr(self, expression);
            }
            Expr::Call(call) => self.call(call, usage),
            Expr::BinOp(operation) => {
                let passed_on = match (operation.op, usage) {
                    _ if self.defines_operator => Usage::Shown,
                    (Operator::Sub | Operator::BitAnd | Operator::BitOr | Operator::BitXor, Usage::Hidden) => usage,
                    (Operator::Sub | Operator::BitAnd, Usage::Sorted | Usage::Stored(_)) => usage,
                    _ => Usage::Shown,
                };
                self.visit(&operation.left, passed_on);
                self.visit(&operation.right, passed_on);
            }
            Expr::Compare(comparison) => {
                let compared = if self.defines_operator { Usage::Shown } else { Usage::Hidden };
                let is_search = matches!(comparison.ops[..], [CmpOp::In | CmpOp::NotIn]);
                self.visit(&comparison.left, compared);
                for right in &comparison.comparators {
                    self.visit(right, if is_search { Usage::Hidden } else { compared });
                }
            }
            Expr::UnaryOp(negation) if negation.op == UnaryOp::Not => self.visit(&negation.operand, Usage::Hidden),
            Expr::Starred(starred) => self.visit(&starred.value, Usage::Iterated),
            _ => visitor::walk_expr(self, expression),
        }
    }

    fn call(&mut self, call: &'a ExprCall, usage: Usage<'a>) {
        let arguments = &call.arguments;
        let mut passed = Usage::Shown;
        match &*call.func {
            Expr::Name(function) if !self.rebound.contains(function.id.as_str()) => {
                let name = function.id.as_str();
                match (name, &arguments.args[..]) {
                    ("len" | "bool", _) => passed = Usage::Hidden,
                    ("sorted", [view]) if is_view(view) => passed = Usage::Iterated,
                    ("sorted", _) if arguments.keywords.is_empty() => passed = Usage::Sorted,
                    ("sorted" | "min" | "max", [_]) => passed = Usage::Iterated,
                    ("set" | "frozenset", _) => {
                        self.made.push((None, usage));
                        passed = if usage == Usage::Hidden { usage } else { Usage::Iterated };
                    }
                    ("isinstance", [value, Expr::Name(_)]) => {
                        self.trusted.insert(name);
                        return self.visit_expr(value);
                    }
                    _ if ITERATORS.contains(&name) => passed = Usage::Iterated,
                    _ => self.visit_expr(&call.func),
                }
                if passed != Usage::Shown {
                    self.trusted.insert(name);
                }
            }
            Expr::Attribute(method) => match method.attr.as_str() {
                "add" | "discard" | "remove" | "clear" | "update" => self.visit(&method.value, Usage::Filled),
                "issubset" | "issuperset" | "isdisjoint" => self.visit(&method.value, Usage::Hidden),
                // The operators of a dictionary's views make sets.
                "keys" | "items" if matches!(usage, Usage::Hidden | Usage::Iterated) => self.visit_expr(&method.value),
                _ => self.visit_expr(&call.func),
            },
            function => self.visit_expr(function),
        }
        for argument in &arguments.args {
            self.visit(argument, passed);
        }
        for keyword in &arguments.keywords {
            self.visit_expr(&keyword.value);
        }
        self.may_show |= arguments.find_keyword("unsafe_hash").is_some();
    }

    /// The variables of a class are attributes too, and those can be read in too many ways to follow.
    fn assign(&mut self, target: &'a Expr, value: &'a Expr) {
        if let (Expr::Tuple(targets), Expr::Tuple(values)) = (target, value)
            && targets.len() == values.len()
            && !targets.iter().chain(values).any(Expr::is_starred_expr)
        {
            for (target, value) in targets.iter().zip(values) {
                self.assign(target, value);
            }
            return;
        }
        let variable = target.as_name_expr().filter(|_| !self.in_class);
        self.visit(value, variable.map_or(Usage::Shown, |name| Usage::Stored(&name.id)));
        self.visit_expr(target);
    }

    fn define(&mut self, name: &'a str, is_class: bool, statement: &'a Stmt) {
        self.bound.push(name);
        let special = name.strip_prefix("__").and_then(|name| name.strip_suffix("__"));
        self.defines_operator |= special.is_some_and(|name| is_operator(name) || name == "contains");
        let outer = std::mem::replace(&mut self.in_class, is_class);
        visitor::walk_stmt(self, statement);
        self.in_class = outer;
    }
}

fn is_view(expression: &Expr) -> bool {
    let method = expression.as_call_expr().and_then(|call| call.func.as_attribute_expr());
    method.is_some_and(|method| matches!(method.attr.as_str(), "keys" | "items"))
}

impl<'a> Visitor<'a> for SetWalk<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::FunctionDef(function) => self.define(&function.name, false, statement),
            Stmt::ClassDef(class) => self.define(&class.name, true, statement),
            Stmt::Assign(assignment) if assignment.targets.len() == 1 => {
                self.assign(&assignment.targets[0], &assignment.value);
            }
            Stmt::AnnAssign(assignment) => {
                self.visit_annotation(&assignment.annotation);
                assignment.value.as_deref().inspect(|value| self.assign(&assignment.target, value));
            }
            Stmt::AugAssign(assignment) => {
                let usage = if self.defines_operator { Usage::Shown } else { Usage::Filled };
                self.used.extend(assignment.target.as_name_expr().map(|name| (name.id.as_str(), usage)));
                visitor::walk_stmt(self, statement);
            }
            Stmt::For(for_loop) => {
                self.visit(&for_loop.iter, Usage::Iterated);
                self.visit_expr(&for_loop.target);
                for inner in for_loop.body.iter().chain(&for_loop.orelse) {
                    self.visit_stmt(inner);
                }
            }
            Stmt::If(choice) => {
                self.visit(&choice.test, Usage::Hidden);
                self.visit_body(&choice.body);
                for clause in &choice.elif_else_clauses {
                    self.visit_elif_else_clause(clause);
                }
            }
            _ => visitor::walk_stmt(self, statement),
        }
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        self.visit(expression, Usage::Shown);
    }

    fn visit_comprehension(&mut self, clause: &'a Comprehension) {
        self.visit(&clause.iter, Usage::Iterated);
        for part in clause.ifs.iter().chain([&clause.target]) {
            self.visit_expr(part);
        }
    }

    /// A dataclass hands its annotations out, as `field.type`. Others need `__annotations__`.
    fn visit_annotation(&mut self, annotation: &'a Expr) {
        if self.in_class {
            self.visit_expr(annotation);
        }
    }

    fn visit_parameters(&mut self, parameters: &'a Parameters) {
        for parameter in parameters {
            let name = parameter.name().as_str();
            // After `len=len` the name still means the same.
            if parameter.default().and_then(Expr::as_name_expr).is_none_or(|default| default.id != name) {
                self.bound.push(name);
                parameter.default().inspect(|default| self.visit_expr(default));
            }
        }
    }

    fn visit_alias(&mut self, alias: &'a Alias) {
        self.bound.push(alias.asname.as_ref().unwrap_or(&alias.name));
    }
}
