//! Which of the module's names some statements bind and read, by Python's rules of scope.

use std::collections::BTreeSet;

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Alias, Comprehension, ExceptHandler, Expr, ExprContext, Parameters, Pattern, Stmt, TypeParams};

/// What statements at the top level of a module do with the module's names.
#[derive(Debug, Default)]
pub struct Names<'a> {
    /// Assigned, defined, imported or deleted at the top level. `*` stands for a star import.
    pub bound: BTreeSet<&'a str>,
    /// Read from the module or the built-ins, at any depth. A function's own variables are left out.
    pub free: BTreeSet<&'a str>,
    /// Declared `global` at any depth.
    pub globals: BTreeSet<&'a str>,
}

impl<'a> Names<'a> {
    pub fn of(statements: &'a [Stmt]) -> Self {
        let mut walk = NameWalk::default();
        walk.visit_body(statements);
        let NameScope { bound, mut read, mut read_within, .. } = walk.scope;
        read.append(&mut read_within);
        read.append(&mut walk.read_as_global);
        Self { bound, free: read, globals: walk.globals }
    }
}

#[derive(Default, Clone, Copy, PartialEq)]
enum ScopeKind {
    #[default]
    Module,
    Function,
    Class,
    Comprehension,
}

#[derive(Default)]
struct NameScope<'a> {
    kind: ScopeKind,
    bound: BTreeSet<&'a str>,
    read: BTreeSet<&'a str>,
    /// What the scopes inside this one read and do not bind.
    read_within: BTreeSet<&'a str>,
    globals: BTreeSet<&'a str>,
}

#[derive(Default)]
struct NameWalk<'a> {
    scope: NameScope<'a>,
    outer: Vec<NameScope<'a>>,
    globals: BTreeSet<&'a str>,
    read_as_global: BTreeSet<&'a str>,
}

impl<'a> NameWalk<'a> {
    fn bind(&mut self, name: &'a str) {
        self.scope.bound.insert(name);
    }

    fn read(&mut self, name: &'a str) {
        // The body of a class reads the outer name until it has bound its own.
        if self.scope.kind != ScopeKind::Class || !self.scope.bound.contains(name) {
            self.scope.read.insert(name);
        }
    }

    fn within(&mut self, kind: ScopeKind, visit: impl FnOnce(&mut Self)) {
        self.outer.push(std::mem::replace(&mut self.scope, NameScope { kind, ..NameScope::default() }));
        visit(self);
        let inner = std::mem::replace(&mut self.scope, self.outer.pop().unwrap_or_default());
        for name in inner.read.into_iter().chain(inner.read_within) {
            if inner.globals.contains(name) {
                self.read_as_global.insert(name);
            } else if kind == ScopeKind::Class || !inner.bound.contains(name) {
                self.scope.read_within.insert(name);
            }
        }
    }

    fn with_type_parameters(&mut self, parameters: Option<&'a TypeParams>, visit: impl FnOnce(&mut Self)) {
        let Some(parameters) = parameters else { return visit(self) };
        self.within(ScopeKind::Function, |walk| {
            for parameter in parameters.iter() {
                walk.bind(parameter.name());
            }
            walk.visit_type_params(parameters);
            visit(walk);
        });
    }

    /// Defaults and annotations belong to the scope around the function.
    fn function(&mut self, parameters: Option<&'a Parameters>, visit_body: impl FnOnce(&mut Self)) {
        parameters.inspect(|parameters| self.visit_parameters(parameters));
        self.within(ScopeKind::Function, |walk| {
            for parameter in parameters.into_iter().flatten() {
                walk.bind(parameter.name());
            }
            visit_body(walk);
        });
    }

    /// The first iterable belongs to the scope around the comprehension.
    fn comprehension(&mut self, clauses: &'a [Comprehension], results: [Option<&'a Expr>; 2]) {
        clauses.first().inspect(|first| self.visit_expr(&first.iter));
        self.within(ScopeKind::Comprehension, |walk| {
            let iterables = clauses.iter().skip(1).map(|clause| &clause.iter);
            let others = clauses.iter().flat_map(|clause| clause.ifs.iter().chain([&clause.target]));
            for part in iterables.chain(others).chain(results.into_iter().flatten()) {
                walk.visit_expr(part);
            }
        });
    }
}

impl<'a> Visitor<'a> for NameWalk<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::FunctionDef(function) => {
                for decorator in &function.decorator_list {
                    self.visit_decorator(decorator);
                }
                self.with_type_parameters(function.type_params.as_deref(), |walk| {
                    function.returns.as_deref().inspect(|returns| walk.visit_expr(returns));
                    walk.function(Some(&function.parameters), |walk| walk.visit_body(&function.body));
                });
                self.bind(&function.name);
            }
            Stmt::ClassDef(class) => {
                for decorator in &class.decorator_list {
                    self.visit_decorator(decorator);
                }
                self.with_type_parameters(class.type_params.as_deref(), |walk| {
                    class.arguments.as_deref().inspect(|bases| walk.visit_arguments(bases));
                    walk.within(ScopeKind::Class, |walk| walk.visit_body(&class.body));
                });
                self.bind(&class.name);
            }
            Stmt::TypeAlias(alias) => {
                self.with_type_parameters(alias.type_params.as_deref(), |walk| walk.visit_expr(&alias.value));
                self.visit_expr(&alias.name);
            }
            Stmt::Global(declared) => {
                self.scope.globals.extend(declared.names.iter().map(|name| name.as_str()));
                self.globals.extend(declared.names.iter().map(|name| name.as_str()));
            }
            Stmt::AugAssign(assignment) => {
                assignment.target.as_name_expr().inspect(|name| self.read(&name.id));
                visitor::walk_stmt(self, statement);
            }
            _ => visitor::walk_stmt(self, statement),
        }
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            Expr::Name(name) if name.ctx == ExprContext::Load => self.read(&name.id),
            Expr::Name(name) => self.bind(&name.id),
            Expr::Named(named) => {
                self.visit_expr(&named.value);
                // `:=` binds outside any comprehension that it stands in.
                let mut scopes = std::iter::once(&mut self.scope).chain(self.outer.iter_mut().rev());
                if let Some(scope) = scopes.find(|scope| scope.kind != ScopeKind::Comprehension) {
                    scope.bound.extend(named.target.as_name_expr().map(|name| name.id.as_str()));
                }
            }
            Expr::Lambda(lambda) => self.function(lambda.parameters.as_deref(), |walk| walk.visit_expr(&lambda.body)),
            Expr::ListComp(list) => self.comprehension(&list.generators, [Some(&list.elt), None]),
            Expr::SetComp(set) => self.comprehension(&set.generators, [Some(&set.elt), None]),
            Expr::Generator(generator) => self.comprehension(&generator.generators, [Some(&generator.elt), None]),
            Expr::DictComp(dict) => self.comprehension(&dict.generators, [dict.key.as_deref(), Some(&dict.value)]),
            _ => visitor::walk_expr(self, expression),
        }
    }

    fn visit_alias(&mut self, alias: &'a Alias) {
        let name = alias.asname.as_ref().unwrap_or(&alias.name);
        self.bind(name.split('.').next().unwrap_or(name));
    }

    fn visit_except_handler(&mut self, handler: &'a ExceptHandler) {
        let ExceptHandler::ExceptHandler(clause) = handler;
        clause.name.as_ref().inspect(|name| self.bind(name));
        visitor::walk_except_handler(self, handler);
    }

    fn visit_pattern(&mut self, pattern: &'a Pattern) {
        let captured = match pattern {
            Pattern::MatchAs(capture) => capture.name.as_ref(),
            Pattern::MatchStar(star) => star.name.as_ref(),
            Pattern::MatchMapping(mapping) => mapping.rest.as_ref(),
            _ => None,
        };
        captured.inspect(|name| self.bind(name));
        visitor::walk_pattern(self, pattern);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_follow_the_rules_of_scope() {
        for (source, expected) in [
            ("a, (b, *c) = d = e; f[g].h += i; j += 1; del k", "a b c d j k | e f g i j | "),
            ("import a.b, c.d as e\nfrom f import g, h as i\nfrom j import *", "* a e g i |  | "),
            ("@a\ndef f(b: c = d, *e) -> g:\n  h = b, e, i\n  return lambda j=j: h + j", "f | a c d g i j | "),
            ("def f():\n  a = b = 1\n  def g():\n    global a\n    return a, b", "f | a | a"),
            ("def f():\n  a = 1\n  def g():\n    nonlocal a\n    a += 1", "f |  | "),
            ("class A(B):\n  c = c\n  d = e = 1\n  f = d\n  def g(self): return e", "A | B c e | "),
            ("[(a := b) for b in b if c for d in d]", "a | b c | "),
            ("try: pass\nexcept A as b: f'{c:{d}}'", "b | A c d | "),
            ("match a:\n  case [b, *c] | {1: D(e=f), **g}: pass", "b c f g | D a | "),
            ("def f[T: A](b: T) -> T: pass\ntype C[U] = U | D", "C f | A D | "),
        ] {
            let tree = ruff_python_parser::parse_module(source).unwrap();
            let Names { bound, free, globals } = Names::of(tree.suite());
            assert_eq!(
                [bound, free, globals].map(|names| names.into_iter().collect::<Vec<_>>().join(" ")).join(" | "),
                expected
            );
        }
    }
}
