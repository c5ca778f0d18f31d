//! What a script's source shows about the lines that a traceback names.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use ruff_python_ast::visitor::source_order::{SourceOrderVisitor, TraversalSignal};
use ruff_python_ast::{AnyNodeRef, Decorator, ExceptHandler, Expr, Stmt, StmtTry};
use ruff_text_size::{Ranged, TextRange};

use super::names::Names;
use super::tree::parse;

/// Whether the code around a line catches an exception that is raised there.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Caught {
    Never,
    Maybe,
    Always,
}

#[derive(Default)]
pub struct Statements {
    /// Each Python blames one operation on the first line of such a range, or on another of its lines.
    operations: Vec<(u32, RangeInclusive<u32>)>,
    /// The bodies of `try` and `with` statements, and the exceptions that are sure to end there.
    guarded: Vec<(RangeInclusive<u32>, Vec<String>)>,
    /// The names that the script binds at its top level, and which may hide built-in ones.
    bound: HashSet<String>,
    is_parsed: bool,
}

impl Statements {
    pub fn of(source: &str) -> Self {
        let Ok(tree) = parse(source) else { return Self::default() };
        let is_line_end = |&(at, end): &(usize, &str)| end == "\n" || !source[at..].starts_with("\r\n");
        let line_ends = source.match_indices(['\n', '\r']).filter(is_line_end).map(|(at, _)| at).collect();
        let mut walk = StatementWalk { source, line_ends, found: Self { is_parsed: true, ..Self::default() } };
        walk.visit_body(tree.suite());
        walk.found.bound = Names::of(tree.suite()).bound.into_iter().map(str::to_owned).collect();
        walk.found
    }

    /// Whether two Pythons may give these two lines for one operation. For example, 3.8 blames a chain of
    /// method calls on its first line, and 3.11 on the line of the method that failed.
    pub fn are_one_place(&self, a: u32, b: u32) -> bool {
        let joins = |(first, others): &(u32, RangeInclusive<u32>)| {
            *first == a && others.contains(&b) || *first == b && others.contains(&a)
        };
        a == b || self.operations.iter().any(joins)
    }

    pub fn catches(&self, line: u32, exception: &str) -> Caught {
        let last_part = |dotted: &str| dotted.rsplit('.').next().unwrap_or_default().to_owned();
        let name = last_part(exception);
        let is_handled = |handled: &String| {
            let is_builtin = !handled.contains('.') && !self.bound.contains(handled);
            match handled.as_str() {
                "BaseException" if is_builtin => true,
                "Exception" if is_builtin => name.ends_with("Error") && name != "CancelledError" || name == "Exception",
                // Two classes may share a name. Before 3.11, `except TimeoutError` misses `asyncio.TimeoutError`.
                _ if exception.contains('.') => !is_builtin && last_part(handled) == name,
                _ => is_builtin && *handled == name,
            }
        };
        // Only the innermost one is sure to see the exception as it was raised.
        match self.guarded.iter().rfind(|(lines, _)| lines.contains(&line)) {
            Some((_, handled)) if handled.iter().any(is_handled) => Caught::Always,
            None if self.is_parsed => Caught::Never,
            _ => Caught::Maybe,
        }
    }
}

struct StatementWalk<'a> {
    source: &'a str,
    line_ends: Vec<usize>,
    found: Statements,
}

impl StatementWalk<'_> {
    fn lines(&self, range: TextRange) -> RangeInclusive<u32> {
        let line = |at: usize| self.line_ends.partition_point(|&end| end < at) as u32 + 1;
        line(range.start().to_usize())..=line(range.end().to_usize())
    }

    fn lines_of_body(&self, body: &[Stmt]) -> Option<RangeInclusive<u32>> {
        Some(self.lines(body.first()?.range().cover(body.last()?.range())))
    }

    /// Notes that the operation which starts at `first` may be blamed on any line of `others`.
    fn add_operation(&mut self, first: TextRange, others: TextRange) {
        let (first, others) = (*self.lines(first).start(), self.lines(others));
        if others != (first..=first) {
            self.found.operations.push((first, others));
        }
    }

    fn add_definition(&mut self, name: TextRange, decorators: &[Decorator]) {
        for decorator in decorators {
            self.add_operation(name, decorator.range());
        }
    }

    /// The names in the `except` clauses, or none if any clause may raise the exception again.
    fn handled_by(&self, statement: &StmtTry) -> Vec<String> {
        let mut names = Vec::new();
        for ExceptHandler::ExceptHandler(handler) in &statement.handlers {
            if statement.is_star || self.may_reraise(&handler.body) {
                return Vec::new();
            }
            let name = |kind: &Expr| self.source[kind.range()].to_owned();
            match handler.type_.as_deref() {
                Some(Expr::Tuple(kinds)) => names.extend(kinds.iter().map(name)),
                Some(kind) => names.push(name(kind)),
                None => names.push("BaseException".to_owned()),
            }
        }
        names
    }

    /// Only a bare `raise` leaves the line in the `try` body as the outermost one of a traceback.
    fn may_reraise(&self, body: &[Stmt]) -> bool {
        struct BareRaise(bool);
        impl SourceOrderVisitor<'_> for BareRaise {
            fn enter_node(&mut self, node: AnyNodeRef<'_>) -> TraversalSignal {
                self.0 |= matches!(node, AnyNodeRef::StmtRaise(raise) if raise.exc.is_none());
                TraversalSignal::Traverse
            }
        }
        let mut search = BareRaise(false);
        search.visit_body(body);
        search.0
    }
}

impl SourceOrderVisitor<'_> for StatementWalk<'_> {
    fn enter_node(&mut self, node: AnyNodeRef<'_>) -> TraversalSignal {
        let whole = node.range();
        match node {
            AnyNodeRef::StmtFunctionDef(function) => self.add_definition(function.name.range, &function.decorator_list),
            AnyNodeRef::StmtClassDef(class) => self.add_definition(class.name.range, &class.decorator_list),
            AnyNodeRef::StmtTry(statement) => {
                let handled = self.handled_by(statement);
                self.found.guarded.extend(self.lines_of_body(&statement.body).map(|lines| (lines, handled)));
            }
            AnyNodeRef::StmtWith(with) => {
                // Before 3.10, a failing `__exit__` is blamed on the last line that the body ran.
                let parts = with.items.iter().map(Ranged::range).chain(with.body.last().map(Ranged::range));
                for part in parts {
                    self.add_operation(whole, part);
                }
                self.found.guarded.extend(self.lines_of_body(&with.body).map(|lines| (lines, Vec::new())));
            }
            AnyNodeRef::StmtFor(each) => self.add_operation(whole, each.iter.range()),
            AnyNodeRef::StmtAssert(_) | AnyNodeRef::StmtAssign(_) | AnyNodeRef::StmtAugAssign(_) => {
                self.add_operation(whole, whole);
            }
            _ if node.is_expression() => self.add_operation(whole, whole),
            _ => {}
        }
        TraversalSignal::Traverse
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lines_of_one_call_are_one_place_and_those_of_two_calls_are_not() {
        let statements =
            Statements::of("x = (text\r\n  .strip()\r\n  .split())\r\nassert x\r\n@cached\r\ndef f(): pass");
        let pairs = [(1, 2), (3, 1), (2, 3), (3, 4), (5, 6)];
        assert_eq!(pairs.map(|(a, b)| statements.are_one_place(a, b)), [true, true, false, false, true]);
    }

    #[test]
    fn an_exception_is_surely_caught_only_by_a_clause_that_names_it_and_keeps_it() {
        let source = "try: a()\nexcept (KeyError, json.Bad): log()\ntry: b()\nexcept Exception: raise\nc()\n";
        let statements = Statements::of(source);
        let asked = [(1, "KeyError"), (1, "json.decoder.Bad"), (1, "OSError"), (3, "OSError"), (5, "OSError")];
        let expected = [Caught::Always, Caught::Always, Caught::Maybe, Caught::Maybe, Caught::Never];
        assert_eq!(asked.map(|(line, exception)| statements.catches(line, exception)), expected);
    }
}
