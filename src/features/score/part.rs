//! One top-level statement, and what it does with the module's names.

use std::collections::BTreeSet;
use std::ops::Range;

use ruff_python_ast::token::{Token, TokenKind};
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Expr, ExprContext, ModModule, Stmt, StmtFunctionDef};
use ruff_python_parser::Parsed;
use ruff_text_size::Ranged;

use crate::syntax::Names;

/// The function that a case's checks call, and that a repair has to define.
pub const ENTRY_POINT: &str = "solve";
/// The variable that picks one of a case's five sets of fixtures.
pub const VARIANT: &str = "N";
/// The list that the fixture fills and prints.
pub const OBSERVATIONS: &str = "observations";

const FILE_METHODS: &str =
    "chdir exists glob isdir isfile listdir makedirs mkdir open read_bytes read_text touch walk write_bytes write_text";

pub struct Part<'a> {
    pub statement: &'a Stmt,
    pub names: Names<'a>,
    /// The names whose objects it changes in place, as in `table[key] = 1` or `table.update(more)`.
    pub changed: BTreeSet<&'a str>,
    source: &'a str,
    tokens: &'a [Token],
}

impl<'a> Part<'a> {
    pub fn split(source: &'a str, tree: &'a Parsed<ModModule>) -> Vec<Self> {
        let part = |statement: &'a Stmt| {
            let mut changes = ChangedNames::default();
            changes.visit_stmt(statement);
            let tokens = &tree.tokens()[..];
            let first = tokens.partition_point(|token| token.start() < statement.start());
            let count = tokens[first..].partition_point(|token| token.end() <= statement.end());
            let names = Names::of(std::slice::from_ref(statement));
            Self { statement, names, changed: changes.names, source, tokens: &tokens[first..first + count] }
        };
        tree.suite().iter().map(part).collect()
    }

    /// Its range in the source, without the line end.
    pub fn span(&self) -> Range<usize> {
        self.statement.range().into()
    }

    /// Its text with a line end, including a comment that follows on its last line.
    pub fn text(&self) -> String {
        let rest = self.source[self.span().end..].split('\n').next().unwrap_or_default();
        [&self.source[self.span()], if rest.trim_start().starts_with('#') { rest } else { "" }, "\n"].concat()
    }

    /// The tokens with a space between them: the same for statements that differ only in layout.
    pub fn token_text(&self) -> String {
        let words = self.tokens.iter().filter(|token| !token.kind().is_trivia());
        words.flat_map(|token| [self.source[token.range()].trim(), " "]).collect::<String>().trim_end().to_owned()
    }

    pub fn function(&self) -> Option<&'a StmtFunctionDef> {
        self.statement.as_function_def_stmt()
    }

    pub fn function_name(&self) -> Option<&'a str> {
        self.function().map(|function| function.name.as_str())
    }

    /// The decorators and the `def` line of a function, up to its colon.
    pub fn signature(&self) -> Option<&'a str> {
        let body = self.function()?.body.first()?.start();
        let colon = self.tokens.iter().rfind(|token| token.kind() == TokenKind::Colon && token.start() < body)?;
        Some(&self.source[self.span().start..colon.end().into()])
    }

    pub fn is_definition(&self) -> bool {
        matches!(self.statement, Stmt::FunctionDef(_) | Stmt::ClassDef(_))
    }

    pub fn is_import(&self) -> bool {
        matches!(self.statement, Stmt::Import(_) | Stmt::ImportFrom(_))
    }

    pub fn is_future_import(&self) -> bool {
        let module = self.statement.as_import_from_stmt().and_then(|import| import.module.as_ref());
        module.is_some_and(|module| module.as_str() == "__future__")
    }

    pub fn is_docstring(&self) -> bool {
        ruff_python_ast::helpers::is_docstring_stmt(self.statement)
    }

    /// Each name that an import binds, with the dotted name that it refers to.
    pub fn imports(&self) -> Vec<(&'a str, String)> {
        let (module, aliases) = match self.statement {
            Stmt::Import(import) => (String::new(), &import.names),
            Stmt::ImportFrom(import) => (format!("{}.", import.module.as_deref().unwrap_or_default()), &import.names),
            _ => return Vec::new(),
        };
        let bindings = aliases.iter().map(|alias| {
            let package = alias.name.split('.').next().unwrap_or_default();
            alias.asname.as_ref().map_or((package, package), |name| (name.as_str(), alias.name.as_str()))
        });
        bindings.map(|(name, path)| (name, [&module, path].concat())).collect()
    }

    /// The names that it binds, or whose objects it changes.
    pub fn writes(&self) -> impl Iterator<Item = &'a str> + '_ {
        self.names.bound.union(&self.changed).copied()
    }

    /// The module's names that its functions assign, or whose objects they change, when they are called.
    pub fn changes_later(&self) -> BTreeSet<&'a str> {
        let mut changes = ChangedNames { enters_definitions: true, ..ChangedNames::default() };
        if self.is_definition() {
            changes.visit_stmt(self.statement);
        }
        changes.names.intersection(&self.names.free).chain(&self.names.globals).copied().collect()
    }

    /// Every name of the module that it touches.
    pub fn mentions(&self) -> impl Iterator<Item = &'a str> + '_ {
        self.names.free.iter().chain(&self.names.bound).chain(&self.names.globals).copied()
    }

    pub fn defines_solve(&self) -> bool {
        self.writes().any(|name| name == ENTRY_POINT)
    }

    /// Whether it names a function or a method that commonly works on files.
    pub fn may_use_files(&self) -> bool {
        let mut names = self.tokens.iter().filter(|token| token.kind() == TokenKind::Name);
        names.any(|token| is_file_method(&self.source[token.range()]))
    }

    /// Whether it builds the result line.
    pub fn prints_result(&self) -> bool {
        let is_key = |token: &Token| self.source[token.range()].trim_matches(['"', '\'']) == OBSERVATIONS;
        let is_keyword = |pair: &[Token]| is_key(&pair[0]) && pair[1].kind() == TokenKind::Equal;
        let has_string = self.tokens.iter().any(|token| token.kind() == TokenKind::String && is_key(token));
        !self.is_definition()
            && (has_string || !self.names.bound.contains(OBSERVATIONS) && self.tokens.windows(2).any(is_keyword))
    }

    /// Whether it is a function that notes an observation, as `check` does.
    pub fn is_reporter(&self) -> bool {
        self.function().is_some() && !self.defines_solve() && self.names.free.contains(OBSERVATIONS)
    }
}

pub fn is_file_method(name: &str) -> bool {
    FILE_METHODS.split(' ').any(|method| method == name)
}

/// The variable at the start of `a.b[c].d`.
pub fn root_name(expression: &Expr) -> Option<&str> {
    match expression {
        Expr::Name(name) => Some(&name.id),
        Expr::Attribute(attribute) => root_name(&attribute.value),
        Expr::Subscript(subscript) => root_name(&subscript.value),
        _ => None,
    }
}

/// The variable that a statement such as `table[key].append(1)` or `setattr(table, name, 1)` changes.
fn receiver(statement: &Stmt) -> Option<&str> {
    let call = statement.as_expr_stmt()?.value.as_call_expr()?;
    match call.func.as_name_expr().map(|name| name.id.as_str()) {
        Some("setattr" | "delattr") => root_name(call.arguments.args.first()?),
        Some(_) => None,
        None => root_name(&call.func),
    }
}

/// Calls `look` on every expression in a statement, outer ones first.
pub fn each_expression<'a>(statement: &'a Stmt, look: impl FnMut(&'a Expr)) {
    Each(look).visit_stmt(statement);
}

/// The same for an expression, which comes first itself.
pub fn each_subexpression<'a>(expression: &'a Expr, look: impl FnMut(&'a Expr)) {
    Each(look).visit_expr(expression);
}

struct Each<F>(F);

impl<'a, F: FnMut(&'a Expr)> Visitor<'a> for Each<F> {
    fn visit_expr(&mut self, expression: &'a Expr) {
        (self.0)(expression);
        visitor::walk_expr(self, expression);
    }
}

#[derive(Default)]
struct ChangedNames<'a> {
    names: BTreeSet<&'a str>,
    enters_definitions: bool,
}

impl<'a> Visitor<'a> for ChangedNames<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        if self.enters_definitions || !matches!(statement, Stmt::FunctionDef(_) | Stmt::ClassDef(_)) {
            self.names.extend(receiver(statement));
            visitor::walk_stmt(self, statement);
        }
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        let context = match expression {
            Expr::Attribute(attribute) => attribute.ctx,
            Expr::Subscript(subscript) => subscript.ctx,
            _ => ExprContext::Load,
        };
        self.names.extend(root_name(expression).filter(|_| context != ExprContext::Load));
        visitor::walk_expr(self, expression);
    }
}
