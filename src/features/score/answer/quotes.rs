//! Tells the code that only illustrates an answer: a quotation of the case's own, or a stub.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use ruff_python_ast::Stmt;
use ruff_python_ast::statement_visitor::{self, StatementVisitor};

use super::pieces::{self, Block, Piece};
use crate::syntax;

/// Words with which a model changes its mind, or presents its answer.
const REVISING: &str = "actually|after all|already correct|alternatively|better|corrected code|corrected version|\
    correction|final|fixed code|fixed version|hmm|i was wrong|let me|my mistake|on reflection|oops|reconsidering|revert|\
    revised|scratch that|second thought|second thoughts|simpler|use this|wait";
/// Words with which it points at the code that it was given.
const QUOTING: &str =
    "before|broken|bug|buggy|compare|comparison|given|incorrect|instead of|old|original|reference|than|your";
const ENDORSING: &str = "correct|fine|keep|revert|right";

/// Whether the line before the last definition in `text` offers that as the answer. `earlier` is the passage before.
pub fn is_offered_as_answer(earlier: &str, text: &str) -> bool {
    let before = text.rfind("def solve").map_or("", |at| &text[..at]);
    let is_lead = |line: &&str| !line.trim().is_empty() && !line.starts_with("import ") && !line.starts_with("from ");
    let line = earlier.lines().chain(before.lines()).rfind(is_lead).unwrap_or_default().to_lowercase();
    let sentence = line.trim_end().trim_end_matches(['.', '!', ':']).rsplit(['.', '!']).next().unwrap_or_default();
    let has = |text: &str, phrases: &str| {
        let words: Vec<&str> = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let spaced = format!(" {} ", words.join(" "));
        phrases.split('|').any(|phrase| spaced.contains(&format!(" {phrase} ")))
    };
    !line.starts_with([' ', '\t']) && has(&line, REVISING) && (!has(sentence, QUOTING) || has(sentence, ENDORSING))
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
    pub fn is_illustration(&self, piece: &Piece) -> bool {
        piece.is_stub || !piece.is_broken && self.pieces().iter().any(|own| own.meaning == piece.meaning)
    }

    /// Whether a block that defines `solve` repairs nothing. One that repeats `solve` may still repair a helper.
    pub fn is_only_illustration(&self, block: &Block) -> bool {
        let read: BTreeSet<&String> = self.pieces().iter().flat_map(|piece| &piece.reads).collect();
        let repairs = |piece: &Piece| {
            let matters = piece.defines_solve() || piece.binds.union(&piece.changes).any(|name| read.contains(name));
            matters && !self.is_illustration(piece)
        };
        // In a closed fence, a signature by itself was not cut short.
        let is_signature = |text: &String| text.trim_end().ends_with(':') && text.trim().lines().count() == 1;
        block.verbatim.as_ref().is_some_and(is_signature) || !block.pieces.iter().any(repairs)
    }

    /// Whether each statement of a body is one of the case's, at any depth.
    pub fn has_every_statement_of(&self, block: &Block) -> bool {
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

    /// Takes out each illustration that would replace a real definition which comes before it in the block.
    pub fn strip(&self, block: &mut Block) {
        let (mut defined, before) = (BTreeSet::<String>::new(), block.pieces.len());
        let has_repeats = block.pieces.iter().any(|piece| piece.binds.iter().any(|name| !defined.insert(name.clone())));
        if !has_repeats || block.pieces.iter().any(|piece| piece.is_broken) {
            return;
        }
        defined.clear();
        block.pieces.retain(|piece| {
            if !self.is_illustration(piece) {
                defined.extend(piece.binds.iter().cloned());
                return true;
            }
            !piece.is_definition || piece.binds.is_disjoint(&defined)
        });
        if block.pieces.len() < before {
            block.verbatim = None;
        }
    }
}
