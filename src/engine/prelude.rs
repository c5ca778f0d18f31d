//! Makes a script run a statement of failmap's before its own.

use ruff_python_ast::Stmt;

use crate::case::Script;
use crate::syntax;

/// `None` if the script is empty or cannot be parsed.
pub fn with_first_statement(script: &Script, statement: &str) -> Option<Script> {
    let source = script.source();
    let tree = syntax::parse(source).ok()?;
    let must_stay_first = |statement: &&Stmt| match statement {
        Stmt::Expr(text) => text.value.is_string_literal_expr(),
        Stmt::ImportFrom(import) => import.module.as_deref() == Some("__future__"),
        _ => false,
    };
    let count = tree.suite().iter().take_while(must_stay_first).count();
    let (at, text) = syntax::statement_after(tree.suite(), count, statement)?;
    let (before, after) = source.split_at(at.to_usize());
    Some(Script::authored(&[before, &text, after].concat()))
}
