//! Tells the code that only illustrates an answer: a quotation of the case's own, or a stub.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use ruff_python_ast::Stmt;
use ruff_python_ast::statement_visitor::{self, StatementVisitor};

use super::captions;
use super::pieces::{self, Block, Piece};
use crate::syntax;

/// Whether `source` has each line of `code`, apart from layout and comments.
fn has_every_line(source: &str, code: &str) -> bool {
    let lines = |text: &str| -> BTreeSet<String> {
        let bare = text.lines().map(|line| line.split('#').next().unwrap_or_default().split_whitespace().collect());
        bare.filter(|line: &String| !line.is_empty()).collect()
    };
    lines(code).is_subset(&lines(source))
}

/// The case's own implementation. Most completions have one block, and never need it read.
pub struct Original<'a> {
    code: &'a str,
    pieces: OnceCell<Vec<Piece>>,
}

impl<'a> Original<'a> {
    pub fn new(code: &'a str) -> Self {
        Self { code, pieces: OnceCell::new() }
    }

    pub fn pieces(&self) -> &[Piece] {
        self.pieces.get_or_init(|| pieces::read(self.code, true).ok().flatten().unwrap_or_default())
    }

    /// Whether the piece repeats the case's code, or stands for code that it does not show.
    fn is_illustration(&self, piece: &Piece) -> bool {
        piece.is_stub || !piece.is_broken && self.pieces().iter().any(|own| own.meaning == piece.meaning)
    }

    /// Whether a block that defines `solve` repairs nothing. One that repeats `solve` may still repair a helper.
    pub fn is_only_illustration(&self, block: &Block) -> bool {
        let read: BTreeSet<&String> = self.pieces().iter().flat_map(|piece| &piece.reads).collect();
        let repairs = |piece: &Piece| {
            let matters = piece.defines_solve() || piece.writes().any(|name| read.contains(name));
            matters && !self.is_illustration(piece)
        };
        is_signature(block) || !block.pieces.iter().any(repairs)
    }

    /// Whether a body only shows some of this code.
    pub fn has_excerpt(&self, block: &Block) -> bool {
        self.has_every_statement_of(block) || has_every_line(self.code, &block.text())
    }

    /// Whether a body reads a variable that only this code's `solve` sets, and so cannot stand for all of it.
    pub fn has_locals_of(&self, block: &Block) -> bool {
        let Some(solve) = self.pieces().iter().rfind(|piece| piece.defines_solve()) else { return false };
        let (signature, body) = solve.text.split_once(":\n").unwrap_or_default();
        let has = |text: &str, name: &str| text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|it| it == name);
        let is_bound = |name: &&String| block.pieces.iter().any(|piece| piece.binds.contains(*name));
        let mut free = block.pieces.iter().flat_map(|piece| &piece.reads).filter(|name| !is_bound(name));
        free.any(|name| has(body, name) && !has(signature, name) && !solve.reads.contains(name))
    }

    /// Whether each statement of a body is one of the case's, at any depth.
    fn has_every_statement_of(&self, block: &Block) -> bool {
        struct Meanings(BTreeSet<u64>);
        impl StatementVisitor<'_> for Meanings {
            fn visit_stmt(&mut self, statement: &Stmt) {
                self.0.insert(pieces::meaning(statement));
                statement_visitor::walk_stmt(self, statement);
            }
        }
        let mut meanings = Meanings(BTreeSet::new());
        if let Ok(tree) = syntax::parse(self.code) {
            meanings.visit_body(tree.suite());
        }
        block.pieces.iter().all(|piece| !piece.is_broken && meanings.0.contains(&piece.meaning))
    }

    /// Marks the quotations, and takes out each that would replace a definition of the block.
    pub fn mark(&self, block: &mut Block) {
        let (is_final, is_signature) = (captions::is_final(&block.lead), is_signature(block));
        let mut seen = BTreeSet::new();
        for piece in &mut block.pieces {
            // The words do not cover a second version of a name.
            piece.is_final = is_final && (!piece.is_definition || piece.binds.is_disjoint(&seen));
            seen.extend(piece.binds.iter().cloned());
            let repeats =
                || self.is_illustration(piece) || !piece.defines_solve() && has_every_line(self.code, &piece.text);
            piece.is_quotation = is_signature || piece.is_stub || !piece.is_final && repeats();
        }
        if block.pieces.iter().any(|piece| piece.is_broken) {
            return;
        }
        let (mut defined, before) = (BTreeSet::<String>::new(), block.pieces.len());
        block.pieces.retain(|piece| {
            // Functions that a decorator registers are often all called `_`.
            if !piece.is_quotation {
                defined.extend(piece.binds.iter().filter(|name| *name != "_").cloned());
            }
            !(piece.is_quotation && piece.is_definition) || piece.binds.is_disjoint(&defined)
        });
        if block.pieces.len() < before {
            block.verbatim = None;
        }
    }
}

/// In a closed fence, a signature by itself was not cut short.
fn is_signature(block: &Block) -> bool {
    block.verbatim.as_ref().is_some_and(|text| text.trim_end().ends_with(':') && text.trim().lines().count() == 1)
}
