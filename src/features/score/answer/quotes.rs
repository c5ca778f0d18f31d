//! Tells the code that only illustrates an answer: a quotation of the case's own, or a stub.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use ruff_python_ast::Stmt;
use ruff_python_ast::statement_visitor::{self, StatementVisitor};

use super::super::layout::is_significant;
use super::captions::{Caption, Role};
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

    /// Whether a body has all the lines of this code's `solve`.
    pub fn is_repeated_by(&self, block: &Block) -> bool {
        let solve = self.pieces().iter().rfind(|piece| piece.defines_solve());
        solve.and_then(|it| it.text.split_once(":\n")).is_some_and(|(_, body)| has_every_line(&block.text(), body))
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

    /// Gives each piece its caption, and takes out each quotation that would replace what the block has defined.
    pub fn mark(&self, block: &mut Block) {
        let (mut caption, mut captioned) = (Caption::of(&block.lead), BTreeSet::new());
        let is_signature = is_signature(block);
        for piece in &mut block.pieces {
            let above: Vec<_> = piece.text.lines().take_while(|line| !is_significant(line)).collect();
            let own = Caption::of(&above.join("\n"));
            // A caption holds up to the next one, and does not cover a second version of a name.
            if own != Caption::default() || piece.is_definition && !piece.binds.is_disjoint(&captioned) {
                (caption, captioned) = (own, BTreeSet::new());
            }
            captioned.extend(piece.binds.iter().cloned());
            piece.caption = caption;
            piece.is_quotation = is_signature || piece.is_stub || self.is_quoted_by(piece);
        }
        if block.pieces.iter().any(|piece| piece.is_broken) {
            return;
        }
        let (mut defined, before) = (BTreeSet::<String>::new(), block.pieces.len());
        block.pieces.retain(|piece| {
            if !piece.is_quotation {
                defined.extend(piece.binds.iter().cloned());
            }
            !piece.is_quotation || piece.binds.is_disjoint(&defined)
        });
        if block.pieces.len() < before {
            block.verbatim = None;
        }
    }

    fn is_quoted_by(&self, piece: &Piece) -> bool {
        let comments = piece.text.lines().filter_map(|line| Some(line.split_once('#')?.1));
        let mut remarks = comments.filter(|comment| !self.code.contains(comment));
        match piece.caption.role {
            Role::Offered => false,
            Role::Quoted => {
                self.is_illustration(piece) || !piece.defines_solve() && has_every_line(self.code, &piece.text)
            }
            Role::Unstated => remarks.any(|it| Caption::of(it).role == Role::Quoted) && self.is_illustration(piece),
        }
    }
}

/// In a closed fence, a signature by itself was not cut short.
fn is_signature(block: &Block) -> bool {
    block.verbatim.as_ref().is_some_and(|text| text.trim_end().ends_with(':') && text.trim().lines().count() == 1)
}
