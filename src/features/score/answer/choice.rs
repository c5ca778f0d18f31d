//! Picks the last definition of `solve`, and gathers what it needs from other blocks.

use std::collections::{BTreeMap, BTreeSet};

use super::super::layout;
use super::super::part::{ENTRY_POINT, VARIANT};
use super::blocks;
use super::edits::{self, Item};
use super::passages::{self, Fencing, Passage};
use super::patch::Patch;
use super::pieces::{self, Block, Piece};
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
        let (mut blocks, mut last) = (Vec::<Block>::new(), Last::Nothing);
        for item in passages::split(&text).into_iter().flat_map(wrappers::open).flat_map(edits::split) {
            let (found, is_patch) = match item {
                Item::Text(passage) => (blocks::split(&passage), false),
                Item::Patch(_) if matches!(last, Last::PatchFailed) => continue,
                Item::Patch(patch) => {
                    let current = last.index().map(|index| blocks[index].code());
                    if current.as_ref().is_some_and(|code| patch.is_part_of(code)) {
                        continue;
                    }
                    (patched(&patch, current.as_deref(), originals), true)
                }
            };
            last = match found.iter().rposition(Block::defines_solve).map(|index| blocks.len() + index) {
                Some(index) if is_patch => Last::Patched(index),
                Some(index) => Last::Written(index),
                // Beside a whole definition, a diff that does not fit is about something else.
                None if is_patch && !matches!(last, Last::Written(_)) => Last::PatchFailed,
                None => last,
            };
            blocks.extend(found);
        }
        let body =
            || blocks.iter().rposition(Block::returns).or(blocks.iter().position(|block| block.continues_prompt));
        let given = || originals.first().and_then(|code| pieces::read(code, true).ok()?).unwrap_or_default();
        match last.index().or_else(body) {
            _ if matches!(last, Last::PatchFailed) => Self::PatchFailed,
            Some(own) => Self::from_block(&blocks, own, &if blocks.len() > 1 { given() } else { Vec::new() }),
            None => inline(&text).or_else(|| Self::from_helpers(blocks, given())).unwrap_or(Self::Absent),
        }
    }

    /// Where the bug is in a helper or a constant, a model may give only that. The case's own `solve` then stays.
    fn from_helpers(mut blocks: Vec<Block>, given: Vec<Piece>) -> Option<Self> {
        let (solve, given): (Vec<_>, Vec<_>) = given.into_iter().partition(Piece::defines_solve);
        let names = given.iter().filter(|piece| !piece.is_import).flat_map(|piece| &piece.binds);
        let names: BTreeSet<_> = names.filter(|&name| name != VARIANT).collect();
        let mut written = blocks.iter().flat_map(|block| &block.pieces).filter(|piece| !piece.is_import);
        let replaces = written.any(|piece| piece.binds.iter().any(|name| names.contains(name)));
        blocks.push(Block { pieces: solve, ..Block::default() });
        replaces.then(|| Self::from_block(&blocks, blocks.len() - 1, &given))
    }

    fn from_block(blocks: &[Block], own: usize, given: &[Piece]) -> Self {
        let (block, helpers) = (&blocks[own], helpers(blocks, own, given));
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
    Written(usize),
    Patched(usize),
    PatchFailed,
}

impl Last {
    fn index(self) -> Option<usize> {
        match self {
            Self::Written(index) | Self::Patched(index) => Some(index),
            Self::Nothing | Self::PatchFailed => None,
        }
    }
}

/// A patch revises the answer so far if it can, and otherwise the case's own code.
fn patched(patch: &Patch, current: Option<&str>, originals: &[&str]) -> Vec<Block> {
    let text = current.iter().chain(originals).find_map(|source| patch.apply(source));
    text.map(|text| blocks::split(&Passage { text, fencing: Fencing::Python })).unwrap_or_default()
}

/// A whole definition in backticks within a sentence, or a body that is all in backticks.
fn inline(text: &str) -> Option<Answer> {
    let passages = passages::split(text);
    let spans = passages.iter().flat_map(|passage| passage.text.split('`').skip(1).step_by(2));
    let is_whole = |span: &str| passages.iter().any(|passage| passage.text.trim().len() == span.len() + 2);
    let spans = spans.filter(|span| span.starts_with("def ") || span.starts_with("return ") && is_whole(span));
    let blocks =
        spans.flat_map(|span| blocks::split(&Passage { text: layout::normalize(span), fencing: Fencing::Fenced }));
    let blocks: Vec<_> = blocks.filter(|block| !block.pieces.iter().any(|piece| piece.is_broken)).collect();
    let own = blocks.iter().rposition(|block| block.defines_solve() || block.returns());
    own.map(|own| Answer::from_block(&blocks, own, &[]))
}

impl Block {
    fn defines_solve(&self) -> bool {
        self.pieces.iter().any(Piece::defines_solve)
    }

    fn returns(&self) -> bool {
        self.pieces.iter().any(|piece| piece.returns)
    }

    /// A body may have a helper of its own that is called `solve`.
    fn is_body(&self) -> bool {
        let uses_solve = |piece: &Piece| !piece.defines_solve() && piece.reads.contains(ENTRY_POINT);
        !self.defines_solve() || self.returns() && self.pieces.iter().any(uses_solve)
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

/// The statements of other blocks that give the names which the answer reads, in the order of the text.
///
/// It may read them by way of `given`, the case's own helpers.
fn helpers(blocks: &[Block], own: usize, given: &[Piece]) -> String {
    let is_helper = |piece: &Piece| {
        !piece.returns
            && !piece.binds.contains(ENTRY_POINT)
            && (piece.is_definition || !piece.reads.contains(ENTRY_POINT))
    };
    let others =
        blocks.iter().enumerate().filter(|&(index, block)| index != own && (!block.returns() || block.defines_solve()));
    let pieces: Vec<(usize, &Piece)> = others
        .flat_map(|(index, block)| block.pieces.iter().map(move |piece| (index, piece)))
        .filter(|(_, piece)| is_helper(piece))
        .collect();
    let mut writers: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    for (at, (_, piece)) in pieces.iter().enumerate() {
        piece.binds.union(&piece.changes).for_each(|name| writers.entry(name).or_default().push(at));
    }
    let bound = blocks[own].pieces.iter().flat_map(|piece| &piece.binds);
    let mut settled: BTreeSet<&str> = bound.map(String::as_str).chain([ENTRY_POINT]).collect();

    // The names of a star import are unknown. One that follows the answer is a test importing that answer.
    let stars = writers.remove("*").unwrap_or_default().into_iter();
    let futures = (0..pieces.len()).filter(|&at| pieces[at].1.is_import && pieces[at].1.text.contains("__future__"));
    let mut taken: BTreeSet<usize> = stars.chain(futures).filter(|&at| pieces[at].0 < own).collect();
    let mut pending: Vec<&String> = blocks[own].pieces.iter().flat_map(|piece| &piece.reads).collect();
    while let Some(name) = pending.pop() {
        if !settled.insert(name) {
            continue;
        }
        let writers = writers.remove(name.as_str()).unwrap_or_default();
        // A function may be revised later, but a later variable or import more likely belongs to a test.
        let rank = |&&at: &&usize| (pieces[at].1.is_definition, pieces[at].0 < own || pieces[at].1.is_definition, at);
        let binders = writers.iter().filter(|&&at| pieces[at].1.binds.contains(name));
        let Some(&best) = binders.max_by_key(rank) else {
            pending.extend(given.iter().filter(|piece| piece.binds.contains(name)).flat_map(|piece| &piece.reads));
            continue;
        };
        let builds_it = |&at: &usize| pieces[at].0 == pieces[best].0 && (at == best || !pieces[at].1.is_definition);
        for at in writers.into_iter().filter(builds_it) {
            if taken.insert(at) {
                pending.extend(&pieces[at].1.reads);
            }
        }
    }
    taken.into_iter().map(|at| pieces[at].1.text.trim_start_matches('\n')).collect()
}
