//! Shows that a script reaches nothing of the process around it, and compares no strings by identity.
//!
//! A script starts from constants, built-ins and imports, and gets further only through attributes.
//! So it is enough to clear each name and each attribute that it reads, as long as no module is
//! ever passed around as a value. A read that cannot be cleared gets a guard.

use std::cell::OnceCell;

use ruff_python_ast::helpers::any_over_expr;
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{
    CmpOp, Expr, ExprAttribute, ExprCall, ExprCompare, ExprName, InterpolatedStringElement, Keyword, Parameters,
    Pattern, PatternKeyword, Stmt, TString,
};
use ruff_text_size::{Ranged, TextRange};

use super::guard::{Test, ValueGuard};
use super::imports::{self, Imports};
use super::vocabulary::{self, Attribute, Meaning, is_revealing_builtin, is_unknown_special};
use crate::engine::declined::Declined;
use crate::syntax::Names;
use crate::text::shorten;

const MAX_REASON_LENGTH: usize = 80;
/// Methods that show when the collector runs. Its scan can miss an object that has the first and no
/// attributes, and the others answer for the bases of their class until that class is freed.
const TIMED_BY_COLLECTOR: [&str; 3] = ["__del__", "__subclasscheck__", "__subclasshook__"];

#[derive(Default)]
pub struct Reach {
    pub guards: Vec<ValueGuard>,
    /// Whether it uses library code that may show the order of a set.
    pub uses_library_sets: bool,
    /// Whether one of its generators could run code when it is dropped unfinished.
    pub has_generator_with_cleanup: bool,
    /// The modules that it takes as attributes of their packages, which have them only once they are loaded.
    pub submodules: Vec<&'static str>,
    /// Whether it asks a module what it has, or could ask `ABC`, which every loaded subclass answers for.
    pub asks_about_modules: bool,
    /// Whether it changes an attribute of something imported, which a module that is loaded later may copy.
    pub changes_imported: bool,
    pub import_statements: usize,
}

impl Reach {
    pub fn of(body: &[Stmt]) -> Result<Self, Declined> {
        let (imports, names) = (&Imports::of(body), &OnceCell::new());
        let mut walk = Walk { body, imports, names, place: Context::default(), found: Self::default(), refusal: None };
        walk.visit_body(body);
        walk.refusal.map_or(Ok(walk.found), Err)
    }
}

pub fn reason(text: &str) -> Declined {
    Declined::new(shorten(text, MAX_REASON_LENGTH).into_owned())
}

#[derive(Default, Clone, Copy)]
struct Context {
    in_class: bool,
    /// Inside `try` or `with`.
    in_handler: bool,
    /// Where a script can see its own text, or no call may stand, so no guard can be written.
    is_verbatim: bool,
}

struct Walk<'a, 'w> {
    body: &'a [Stmt],
    imports: &'w Imports<'a>,
    names: &'w OnceCell<Names<'a>>,
    place: Context,
    found: Reach,
    refusal: Option<Declined>,
}

impl<'a> Walk<'a, '_> {
    fn refuse(&mut self, why: &str) {
        self.refusal.get_or_insert_with(|| reason(why));
    }

    fn guard(&mut self, test: Test, range: TextRange, why: &str) {
        if self.place.is_verbatim {
            self.refuse(why);
        }
        self.found.guards.push(ValueGuard { test, range, reason: reason(why) });
    }

    fn at(&mut self, place: Context, visit: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.place, place);
        visit(self);
        self.place = outer;
    }

    fn verbatim(&mut self, visit: impl FnOnce(&mut Self)) {
        self.at(Context { is_verbatim: true, ..self.place }, visit);
    }

    fn define(&mut self, name: &str) {
        if TIMED_BY_COLLECTOR.contains(&name) {
            self.refuse(&format!("it defines {name}"));
        }
    }

    fn read_name(&mut self, name: &ExprName) {
        let id = name.id.as_str();
        match self.imports.get(id) {
            Some((Meaning::Module(module), _)) => {
                self.guard(Test::Plain, name.range, &format!("it passes the module {module} around"));
            }
            Some((Meaning::Unknown | Meaning::TakesAttributes, module)) => {
                self.guard(Test::Stop, name.range, &format!("it uses {module}.{id}"));
            }
            Some((meaning, _)) => self.found.uses_library_sets |= meaning == Meaning::UsesSets,
            None => {}
        }
        // A template takes some of the memory limit.
        if id == "MemoryError" || is_unknown_special(id) {
            self.guard(Test::Stop, name.range, &format!("it uses {id}"));
        } else if is_revealing_builtin(id) && self.names.get_or_init(|| Names::of(self.body)).free.contains(id) {
            self.guard(Test::Plain, name.range, &format!("it uses {id}"));
        }
    }

    fn attribute(&mut self, whole: &'a ExprAttribute, is_read: bool) {
        let (owner, name) = (&*whole.value, whole.attr.as_str());
        self.define(name);
        let is_imported = |part: &Expr| part.as_name_expr().is_some_and(|it| self.imports.get(&it.id).is_some());
        self.found.changes_imported |= !is_read && any_over_expr(owner, is_imported);
        match vocabulary::attribute(name) {
            Attribute::Revealing if is_read => self.guard(Test::Stop, whole.range, &format!("it uses {name}")),
            Attribute::DependsOnValue if is_read && !self.is_module(whole) => {
                self.guard(Test::Plain, whole.range, &format!("it uses {name}"));
            }
            _ => {}
        }
        let Some(Meaning::Module(module)) = self.imports.resolve(owner) else { return self.visit_expr(owner) };
        self.note_submodule(owner);
        match vocabulary::member(module, name) {
            // A warning in it would go unnoticed, and would quote a line with its guards.
            _ if !is_read && (module, name) == ("sys", "stderr") => {
                self.guard(Test::Plain, owner.range(), "it replaces a standard stream");
            }
            Meaning::Plain => {}
            Meaning::UsesSets => self.found.uses_library_sets = true,
            _ => self.guard(Test::Plain, owner.range(), &format!("it uses {module}.{name}")),
        }
    }

    fn note_submodule(&mut self, expression: &Expr) {
        if let (Expr::Attribute(_), Some(Meaning::Module(module))) = (expression, self.imports.resolve(expression))
            && !vocabulary::is_always_loaded(module)
        {
            self.found.submodules.push(module);
        }
    }

    fn is_module(&self, whole: &ExprAttribute) -> bool {
        matches!(self.imports.resolve(&whole.value), Some(Meaning::Module(_)))
    }

    fn call(&mut self, call: &'a ExprCall) {
        let builtin = call.func.as_name_expr().filter(|name| self.imports.get(&name.id).is_none());
        let is_spelled_out = !call.arguments.args.iter().any(Expr::is_starred_expr);
        let mut arguments = &call.arguments.args[..];
        match (builtin.map(|name| name.id.as_str()), arguments) {
            (Some("getattr"), [_, name, ..]) if is_spelled_out => {
                if !is_plain_path(name) {
                    self.guard(Test::Plain, call.range(), "it uses getattr");
                    self.guard(Test::OrdinaryName, name.range(), "it uses getattr");
                    self.found.uses_library_sets = true;
                }
            }
            (Some("vars"), [_]) if is_spelled_out => self.guard(Test::Plain, call.range(), "it uses vars"),
            // Asking whether a module has some name does not pass it on.
            (Some("hasattr"), [owner, name])
                if is_ordinary_name(name) && matches!(self.imports.resolve(owner), Some(Meaning::Module(_))) =>
            {
                self.found.asks_about_modules = true;
                arguments = &arguments[1..];
            }
            (_, [first, others @ ..])
                if self.imports.resolve(&call.func) == Some(Meaning::TakesAttributes)
                    && is_plain_path(first)
                    && others.iter().all(is_plain_path) => {}
            _ => match call.func.as_attribute_expr() {
                // The guard that stands in for such a method gives the same result when it is called.
                Some(method) if vocabulary::is_watched_method(&method.attr) => self.visit_expr(&method.value),
                _ => self.visit_expr(&call.func),
            },
        }
        for argument in arguments {
            self.visit_expr(argument);
        }
        for keyword in &call.arguments.keywords {
            self.visit_keyword(keyword);
        }
    }

    /// Whether two equal strings are one object depends on which of them was interned first.
    fn compare(&mut self, comparison: &ExprCompare) {
        const WHY: &str = "it compares strings with `is`";
        let lefts = std::iter::once(&*comparison.left).chain(&comparison.comparators);
        for ((left, right), operator) in lefts.zip(&comparison.comparators).zip(&comparison.ops) {
            if !matches!(operator, CmpOp::Is | CmpOp::IsNot) || is_never_string(left) || is_never_string(right) {
                continue;
            }
            // The compiler warns of `is` on a constant, and a guard around it would hide the warning.
            if any_over_expr(left, Expr::is_name_expr) {
                self.guard(Test::NotString, left.range(), WHY);
            } else {
                self.refuse(WHY);
            }
        }
    }

    /// Library code takes attributes by name, and `str.format` follows them in its fields.
    fn string(&mut self, text: &str, range: TextRange) {
        self.define(text);
        let fields = text.split('{').skip(1).map(|field| field.split(['}', ':', '!']).next().unwrap_or_default());
        let mut followed = fields.flat_map(|field| field.split(['.', '[']).skip(1));
        let is_special = |name: &&str| is_unknown_special(name) && vocabulary::attribute(name) == Attribute::Revealing;
        let doubtful = followed.find(|name| vocabulary::attribute(name) != Attribute::Plain);
        if let Some(name) = doubtful.or(Some(text).filter(is_special)) {
            self.guard(Test::Stop, range, &format!("it uses {name}"));
        }
    }
}

impl<'a> Visitor<'a> for Walk<'a, '_> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        let mut place = self.place;
        match statement {
            Stmt::Import(_) | Stmt::ImportFrom(_) => {
                let start = TextRange::empty(statement.start());
                self.found.import_statements += 1;
                match imports::modules_of(statement) {
                    Err(module) => self.guard(Test::Stop, start, &format!("it imports {module}")),
                    // The module would become an attribute.
                    Ok(_) if place.in_class => self.guard(Test::Stop, start, "it imports in the body of a class"),
                    Ok(modules) => self.found.asks_about_modules |= modules.contains(&"abc"),
                }
            }
            Stmt::FunctionDef(function) => {
                self.define(&function.name);
                place.in_class = false;
            }
            Stmt::ClassDef(_) => place.in_class = true,
            Stmt::Try(_) | Stmt::With(_) => place.in_handler = true,
            Stmt::AugAssign(assignment) => match &*assignment.target {
                Expr::Name(name) if self.imports.get(&name.id).is_some() => self.verbatim(|walk| walk.read_name(name)),
                Expr::Attribute(attribute) => self.verbatim(|walk| {
                    if vocabulary::attribute(&attribute.attr) == Attribute::Revealing {
                        walk.attribute(attribute, true);
                    }
                }),
                _ => {}
            },
            Stmt::Expr(text) if text.value.is_string_literal_expr() => return,
            _ => {}
        }
        self.at(place, |walk| visitor::walk_stmt(walk, statement));
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            Expr::Name(name) if name.ctx.is_load() => return self.read_name(name),
            Expr::Name(name) if is_unknown_special(&name.id) => self.refuse(&format!("it defines {}", name.id)),
            Expr::Attribute(attribute) => return self.attribute(attribute, attribute.ctx.is_load()),
            Expr::Call(call) => return self.call(call),
            Expr::Compare(comparison) => self.compare(comparison),
            Expr::StringLiteral(text) => return self.string(text.value.to_str(), text.range),
            Expr::Yield(_) => self.found.has_generator_with_cleanup |= self.place.in_handler,
            // Closing the generator closes what it delegates to.
            Expr::YieldFrom(_) => self.found.has_generator_with_cleanup = true,
            _ => {}
        }
        visitor::walk_expr(self, expression);
    }

    fn visit_parameters(&mut self, parameters: &'a Parameters) {
        for parameter in parameters {
            parameter.annotation().inspect(|annotation| self.visit_annotation(annotation));
            // After `json=json` the value still goes by the name that is watched.
            let keeps_name =
                |default: &&Expr| default.as_name_expr().is_some_and(|name| name.id == parameter.name().id);
            parameter.default().filter(|default| !keeps_name(default)).inspect(|default| self.visit_expr(default));
        }
    }

    fn visit_keyword(&mut self, keyword: &'a Keyword) {
        keyword.arg.as_ref().inspect(|name| self.define(name));
        self.visit_expr(&keyword.value);
    }

    fn visit_annotation(&mut self, annotation: &'a Expr) {
        self.verbatim(|walk| walk.visit_expr(annotation));
    }

    fn visit_pattern(&mut self, pattern: &'a Pattern) {
        self.verbatim(|walk| visitor::walk_pattern(walk, pattern));
    }

    fn visit_pattern_keyword(&mut self, keyword: &'a PatternKeyword) {
        if vocabulary::attribute(&keyword.attr) != Attribute::Plain {
            self.refuse(&format!("it uses {}", keyword.attr));
        }
        self.visit_pattern(&keyword.pattern);
    }

    fn visit_t_string(&mut self, template: &'a TString) {
        self.verbatim(|walk| visitor::walk_t_string(walk, template));
    }

    fn visit_interpolated_string_element(&mut self, element: &'a InterpolatedStringElement) {
        let shows_text = element.as_interpolation().is_some_and(|field| field.debug_text.is_some());
        let place = Context { is_verbatim: self.place.is_verbatim || shows_text, ..self.place };
        self.at(place, |walk| visitor::walk_interpolated_string_element(walk, element));
    }
}

fn is_ordinary_name(expression: &Expr) -> bool {
    let text = expression.as_string_literal_expr();
    text.is_some_and(|text| vocabulary::attribute(text.value.to_str()) != Attribute::Revealing)
}

/// Whether it is a literal such as `'size'` or `'box.size'`, with only plain attributes in it.
fn is_plain_path(expression: &Expr) -> bool {
    let is_plain = |name| vocabulary::attribute(name) == Attribute::Plain && !matches!(name, "keys" | "items");
    expression.as_string_literal_expr().is_some_and(|text| text.value.to_str().split('.').all(is_plain))
}

#[rustfmt::skip]
fn is_never_string(expression: &Expr) -> bool {
    matches!(expression,
        Expr::NoneLiteral(_) | Expr::BooleanLiteral(_) | Expr::EllipsisLiteral(_) | Expr::NumberLiteral(_)
        | Expr::List(_) | Expr::Dict(_) | Expr::Set(_))
}
