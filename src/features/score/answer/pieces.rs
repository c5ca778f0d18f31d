//! Top-level statements with the names that they bind and read, and the blocks that they form.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use ruff_python_ast::comparable::{ComparableExpr, ComparableStmt};
use ruff_python_ast::helpers::is_docstring_stmt;
use ruff_python_ast::statement_visitor::{self, StatementVisitor};
use ruff_python_ast::{Expr, Stmt};

use super::super::part::{ENTRY_POINT, Part};
use crate::syntax::{self, Unreadable};

/// Statements that stand together, moved to the left edge.
#[derive(Debug, Default, Clone)]
pub struct Block {
    /// The prose between it and the code before it.
    pub lead: String,
    pub pieces: Vec<Piece>,
    /// The whole block, if it is to run just as it stands.
    pub verbatim: Option<String>,
    /// Whether it is indented and opens its passage, as the continuation of a `def` line is.
    pub continues_prompt: bool,
}

/// One top-level statement, or lines that were meant as one.
#[derive(Debug, Default, Clone)]
pub struct Piece {
    /// Its text, with the comments and blank lines before it.
    pub text: String,
    pub is_broken: bool,
    pub is_import: bool,
    pub is_definition: bool,
    /// Whether it is a function or a class whose body is left out.
    pub is_stub: bool,
    /// Whether the words before it make it the answer.
    pub is_final: bool,
    /// Whether it is a stub, or else the case's own code and not final.
    pub is_quotation: bool,
    /// See [`meaning`].
    pub meaning: u64,
    /// Whether it has a `return` or a `yield` outside any function.
    pub returns: bool,
    pub binds: BTreeSet<String>,
    pub changes: BTreeSet<String>,
    pub reads: BTreeSet<String>,
}

impl Block {
    pub fn defines_solve(&self) -> bool {
        self.pieces.iter().any(Piece::defines_solve)
    }

    pub fn returns(&self) -> bool {
        self.pieces.iter().any(|piece| piece.returns)
    }

    /// A body may have a helper of its own that is called `solve`.
    pub fn is_body(&self) -> bool {
        let uses_solve = |piece: &Piece| !piece.defines_solve() && piece.reads.contains(ENTRY_POINT);
        !self.defines_solve() || self.returns() && self.pieces.iter().any(uses_solve)
    }

    pub fn text(&self) -> String {
        self.pieces.iter().map(|piece| piece.text.as_str()).collect()
    }
}

impl Piece {
    pub fn writes(&self) -> impl Iterator<Item = &String> {
        self.binds.union(&self.changes)
    }

    /// A test's `from solution import solve` defines nothing.
    pub fn defines_solve(&self) -> bool {
        self.binds.contains(ENTRY_POINT) && (!self.is_import || self.text.contains(" as solve"))
    }

    pub fn broken(text: String) -> Self {
        let header = text.lines().find(|line| !line.starts_with('@')).unwrap_or_default();
        let defined = ["def ", "async def ", "class "].iter().find_map(|keyword| header.strip_prefix(keyword));
        let (name, rest) = first_word(defined.unwrap_or(header).trim_start());
        let binds = defined.is_some() || rest.trim_start().starts_with('=') && !rest.trim_start().starts_with("==");
        Self {
            is_broken: true,
            is_definition: defined.is_some(),
            returns: defined.is_none() && text.lines().any(|line| first_word(line.trim_start()).0 == "return"),
            binds: binds.then(|| name.to_owned()).into_iter().collect(),
            text,
            ..Self::default()
        }
    }
}

/// The statements of valid code. `None` if one of them is more likely a few words that Python happens to accept.
pub fn read(code: &str, is_all_code: bool) -> Result<Option<Vec<Piece>>, Unreadable> {
    let tree = syntax::parse(code)?;
    let parts = Part::split(code, &tree);
    if !is_all_code && parts.iter().any(|part| is_prose(part.statement)) {
        return Ok(None);
    }
    let owned = |names: &BTreeSet<&str>| names.iter().map(|&name| name.to_owned()).collect();
    let mut previous_end = 0;
    let pieces = parts.iter().map(|part| {
        let gap = &code[previous_end..part.span().start];
        let lead = if previous_end == 0 { gap } else { gap.split_once('\n').map_or("", |(_, lines)| lines) };
        previous_end = part.span().end;
        let mut exits = ReturnFinder(false);
        exits.visit_stmt(part.statement);
        Piece {
            text: [lead, &part.text()].concat(),
            is_import: part.is_import(),
            is_definition: part.is_definition(),
            is_stub: is_stub(part.statement),
            meaning: meaning(part.statement),
            returns: exits.0,
            binds: owned(&part.names.bound),
            changes: owned(&part.changed),
            reads: owned(&part.names.free),
            ..Piece::default()
        }
    });
    Ok(Some(pieces.collect()))
}

/// A hash that is the same for two statements that differ only in layout, comments, a docstring or annotations.
pub fn meaning(statement: &Stmt) -> u64 {
    let mut hasher = DefaultHasher::new();
    let Stmt::FunctionDef(function) = statement else {
        ComparableStmt::from(statement).hash(&mut hasher);
        return hasher.finish();
    };
    (function.name.as_str(), function.is_async).hash(&mut hasher);
    for decorator in &function.decorator_list {
        ComparableExpr::from(&decorator.expression).hash(&mut hasher);
    }
    for parameter in &function.parameters {
        let default = parameter.default().map(ComparableExpr::from);
        (parameter.name().as_str(), parameter.is_variadic(), default).hash(&mut hasher);
    }
    for statement in function.body.iter().filter(|statement| !is_docstring_stmt(statement)) {
        ComparableStmt::from(statement).hash(&mut hasher);
    }
    hasher.finish()
}

fn is_stub(statement: &Stmt) -> bool {
    let is_ellipsis = |statement: &Stmt| match statement {
        Stmt::Expr(line) => line.value.is_ellipsis_literal_expr(),
        Stmt::Return(exit) => exit.value.as_deref().is_some_and(Expr::is_ellipsis_literal_expr),
        _ => false,
    };
    let is_placeholder = |statement: &Stmt| {
        let raised = statement.as_raise_stmt().and_then(|raise| raise.exc.as_deref());
        let name = raised.and_then(|error| error.as_call_expr().map_or(error, |call| &call.func).as_name_expr());
        statement.is_pass_stmt()
            || is_docstring_stmt(statement)
            || name.is_some_and(|it| it.id == "NotImplementedError")
    };
    match statement {
        Stmt::FunctionDef(function) => {
            function.body.iter().any(is_ellipsis) || function.body.iter().all(is_placeholder)
        }
        // `class Overdrawn(ValueError): ...` is whole.
        Stmt::ClassDef(class) => {
            class.body.iter().any(is_ellipsis) && class.body.iter().any(Stmt::is_function_def_stmt)
        }
        _ => false,
    }
}

/// Recognises prose such as `Done`, `- faster`, `Complexity: O(n)` or `Example: n = 2`.
fn is_prose(statement: &Stmt) -> bool {
    let is_word = |name: &str| name.starts_with(char::is_uppercase) && name.ends_with(char::is_lowercase);
    match statement {
        Stmt::Expr(statement) => match &*statement.value {
            Expr::Call(call) => call.func.as_name_expr().is_some_and(|name| name.id == "O"),
            Expr::StringLiteral(_) | Expr::Yield(_) | Expr::YieldFrom(_) | Expr::Await(_) | Expr::ListComp(_) => false,
            Expr::If(_) | Expr::BoolOp(_) => {
                !ruff_python_ast::helpers::any_over_expr(&statement.value, Expr::is_call_expr)
            }
            _ => true,
        },
        Stmt::AnnAssign(note) => note.target.as_name_expr().is_some_and(|name| is_word(&name.id)),
        _ => false,
    }
}

struct ReturnFinder(bool);

impl StatementVisitor<'_> for ReturnFinder {
    fn visit_stmt(&mut self, statement: &Stmt) {
        match statement {
            Stmt::Return(_) => self.0 = true,
            Stmt::Expr(line) => self.0 |= matches!(*line.value, Expr::Yield(_) | Expr::YieldFrom(_)),
            Stmt::FunctionDef(_) | Stmt::ClassDef(_) => {}
            _ => statement_visitor::walk_stmt(self, statement),
        }
    }
}

pub fn first_word(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len()))
}
