//! Picks the last real attempt at `solve`: a definition, a patch or a body.

use std::collections::BTreeSet;

use super::super::layout;
use super::super::part::{ENTRY_POINT, VARIANT};
use super::blocks;
use super::edits::{self, Item};
use super::helpers;
use super::listings;
use super::passages::{self, Fencing, Passage};
use super::patch::Patch;
use super::pieces::{Block, Piece};
use super::quotes::Original;
use super::wrappers;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Answer {
    /// Top-level code that defines `solve`. It may have syntax errors.
    Module(String),
    /// The statements of `solve`, at the left edge, and top-level code that they need.
    Body {
        body: String,
        helpers: String,
    },
    /// A diff or a SEARCH/REPLACE block that fits none of the sources.
    PatchFailed,
    Absent,
}

impl Answer {
    /// `originals` are the texts that a patch may be meant for, the likeliest first: the case's implementation.
    pub fn find(completion: &str, originals: &[&str]) -> Self {
        let text = layout::normalize(completion);
        let original = Original::new(originals.first().copied().unwrap_or_default());
        let (mut blocks, mut last) = (Vec::<Block>::new(), Last::Nothing);
        let passages = passages::split(&text).into_iter().flat_map(wrappers::open).map(listings::open);
        let mut prose = String::new();
        for item in passages.flat_map(edits::split) {
            let (mut found, is_patch) = match item {
                Item::Text(passage) => {
                    let (mut found, tail) = blocks::split(&passage);
                    for block in &mut found {
                        prose.push_str(&block.lead);
                        // A sentence that starts like a statement is still prose.
                        if block.pieces.iter().all(|piece| piece.is_broken && !piece.is_definition && !piece.returns) {
                            prose.push_str(&block.text());
                        } else {
                            block.lead = std::mem::take(&mut prose);
                        }
                    }
                    prose.push_str(&tail);
                    (found, false)
                }
                Item::Patch(_) if matches!(last, Last::PatchFailed) => continue,
                Item::Patch(patch) => {
                    prose.clear();
                    let current = last.index().map(|index| blocks[index].code());
                    if current.as_ref().is_some_and(|code| patch.is_part_of(code)) {
                        continue;
                    }
                    (patched(&patch, current.as_deref(), originals), true)
                }
            };
            for block in &mut found {
                original.mark(block);
            }
            // A model may come back to the broken code and mean it.
            let follows_code = found.len() > 1 || blocks.iter().any(|block| !block.pieces.is_empty());
            let is_real = |block: &Block| {
                let solve = block.pieces.iter().rfind(|piece| piece.defines_solve());
                solve.is_some_and(|solve| {
                    is_patch || follows_code && !solve.is_quotation || !original.is_only_illustration(block)
                })
            };
            let place = |index: usize| blocks.len() + index;
            last = match (found.iter().rposition(is_real), found.iter().rposition(Block::defines_solve)) {
                (Some(index), _) if is_patch => Last::Patched(place(index)),
                (Some(index), _) => Last::Written(place(index)),
                (None, Some(index)) if matches!(last, Last::Nothing | Last::Quoted(_)) => Last::Quoted(place(index)),
                // Beside a whole definition, a diff that does not fit is about something else.
                _ if is_patch && !matches!(last, Last::Written(_)) => Last::PatchFailed,
                _ => last,
            };
            blocks.extend(found);
        }
        let from_block = |own| Self::from_block(&blocks, own, &original);
        let new_body = || blocks.iter().rposition(|block| block.is_new_body(&original));
        let any_body =
            || blocks.iter().rposition(Block::returns).or(blocks.iter().position(|block| block.continues_prompt));
        match last {
            Last::PatchFailed => Self::PatchFailed,
            Last::Written(own) | Last::Patched(own) if original.is_only_illustration(&blocks[own]) => {
                from_block(new_body().filter(|&body| body > own).unwrap_or(own))
            }
            Last::Written(own) | Last::Patched(own) => {
                let answer = from_block(own);
                let Self::Module(code) = &answer else { return answer };
                let draft = Original::new(code);
                let replaces = |&index: &usize| blocks[index].is_new_body(&original) && blocks[index].replaces(&draft);
                (own + 1..blocks.len()).rfind(replaces).map_or_else(|| answer.clone(), from_block)
            }
            Last::Quoted(own) => match new_body() {
                Some(body) => from_block(body),
                None if blocks[own].has_stub() => {
                    let stub = from_block(own);
                    Self::from_helpers(blocks, &original).unwrap_or(stub)
                }
                None => from_block(own),
            },
            Last::Nothing => match new_body().or_else(any_body) {
                Some(body) => from_block(body),
                None => inline(&text).or_else(|| Self::from_helpers(blocks, &original)).unwrap_or(Self::Absent),
            },
        }
    }

    /// Where the bug is in a helper or a constant, a model may give only that. The case's own `solve` then stays.
    fn from_helpers(mut blocks: Vec<Block>, original: &Original) -> Option<Self> {
        let (solve, given): (Vec<_>, Vec<_>) = original.pieces().iter().partition(|piece| piece.defines_solve());
        let names = given.iter().filter(|piece| !piece.is_import).flat_map(|piece| &piece.binds);
        let names: BTreeSet<_> = names.filter(|&name| name != VARIANT).collect();
        let mut written = blocks.iter().flat_map(|block| &block.pieces).filter(|piece| !piece.is_import);
        let replaces = written.any(|piece| piece.binds.iter().any(|name| names.contains(name)));
        blocks.push(Block { pieces: solve.into_iter().cloned().collect(), ..Block::default() });
        replaces.then(|| Self::from_block(&blocks, blocks.len() - 1, original))
    }

    fn from_block(blocks: &[Block], own: usize, original: &Original) -> Self {
        let (block, helpers) = helpers::gather(blocks, own, original);
        if !block.is_body() {
            return Self::Module(helpers + &block.code());
        }
        // Definitions that follow a body without indentation are its helpers.
        let end = block.pieces.iter().rposition(|piece| !piece.is_definition).map_or(0, |last| last + 1);
        let (body, after) = block.pieces.split_at(if block.returns() { end } else { block.pieces.len() });
        let text = |pieces: &[Piece]| pieces.iter().map(|piece| piece.text.as_str()).collect::<String>();
        let verbatim = block.verbatim.clone().filter(|_| after.is_empty());
        Self::Body { body: verbatim.unwrap_or_else(|| text(body)), helpers: helpers + &text(after) }
    }
}

/// The latest attempt at `solve`, with the index of its block.
#[derive(Clone, Copy)]
enum Last {
    Nothing,
    /// Only the case's own code or a stub, so far.
    Quoted(usize),
    Written(usize),
    Patched(usize),
    PatchFailed,
}

impl Last {
    fn index(self) -> Option<usize> {
        match self {
            Self::Quoted(index) | Self::Written(index) | Self::Patched(index) => Some(index),
            Self::Nothing | Self::PatchFailed => None,
        }
    }
}

/// A patch revises the answer so far if it can, and otherwise the case's own code.
fn patched(patch: &Patch, current: Option<&str>, originals: &[&str]) -> Vec<Block> {
    let text = current.iter().chain(originals).find_map(|source| patch.apply(source));
    text.map(|text| blocks::split(&Passage { text, fencing: Fencing::Python }).0).unwrap_or_default()
}

/// A whole definition in backticks within a sentence, or a body that is all in backticks.
fn inline(text: &str) -> Option<Answer> {
    let passages = passages::split(text);
    let spans = passages.iter().flat_map(|passage| passage.text.split('`').skip(1).step_by(2));
    let is_whole = |span: &str| passages.iter().any(|passage| passage.text.trim().len() == span.len() + 2);
    let spans = spans.filter(|span| span.starts_with("def ") || span.starts_with("return ") && is_whole(span));
    let blocks =
        spans.flat_map(|span| blocks::split(&Passage { text: layout::normalize(span), fencing: Fencing::Fenced }).0);
    let blocks: Vec<_> = blocks.filter(|block| !block.pieces.iter().any(|piece| piece.is_broken)).collect();
    let own = blocks.iter().rposition(|block| block.defines_solve() || block.returns());
    own.map(|own| Answer::from_block(&blocks, own, &Original::new("")))
}

/// Whether a statement is a `return`, or has a last clause that catches what is left and ends in one.
fn always_returns(statement: &str) -> bool {
    let lines = || statement.lines().filter(|line| layout::is_significant(line));
    let clause = lines().rfind(|line| layout::indentation(line) == 0).unwrap_or_default();
    lines().next().is_some_and(|line| line.starts_with("return"))
        || ["else", "except", "while True"].iter().any(|start| clause.starts_with(start))
            && lines().next_back().is_some_and(|line| line.contains("return") || line.contains("raise"))
}

impl Block {
    fn has_stub(&self) -> bool {
        self.pieces.iter().any(|piece| piece.is_stub)
    }

    fn is_final(&self) -> bool {
        self.pieces.iter().any(|piece| piece.is_final)
    }

    /// Whether it is a body, and more than lines that are quoted from the case.
    fn is_new_body(&self, original: &Original) -> bool {
        self.is_body() && self.returns() && (self.is_final() || !original.has_excerpt(self))
    }

    /// Whether a body takes the place of the definition before it. Most snippets there only explain that.
    fn replaces(&self, draft: &Original) -> bool {
        let is_whole = || {
            self.pieces.last().is_some_and(|piece| always_returns(&piece.text))
                && !self.pieces.iter().any(|piece| piece.is_broken)
                && !draft.has_locals_of(self)
        };
        (self.is_final() || is_whole())
            && !draft.has_excerpt(self)
            && !self.text().lines().any(|line| line.trim() == "...")
    }

    /// Where code and prose are mixed, a broken line that nothing needs is prose or a tail that was cut off.
    fn code(&self) -> String {
        let read: BTreeSet<_> = self.pieces.iter().flat_map(|piece| &piece.reads).collect();
        let last = self.pieces.iter().rposition(Piece::defines_solve);
        let counts = |(index, piece): &(usize, &Piece)| {
            let is_needed = |name: &String| name != ENTRY_POINT && read.contains(name);
            !piece.is_broken || Some(*index) == last || piece.binds.iter().any(is_needed)
        };
        let mixed = || self.pieces.iter().enumerate().filter(counts).map(|(_, piece)| &*piece.text).collect();
        self.verbatim.clone().unwrap_or_else(mixed)
    }
}
