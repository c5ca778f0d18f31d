//! Picks the last real definition of `solve`, and gathers what it needs from other blocks.

use std::collections::{BTreeMap, BTreeSet};

use super::super::layout;
use super::super::part::{ENTRY_POINT, VARIANT};
use super::blocks;
use super::edits::{self, Item};
use super::listings;
use super::passages::{self, Fencing, Passage};
use super::patch::Patch;
use super::pieces::{Block, Piece};
use super::quotes::{self, Original};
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
        let mut earlier = String::new();
        for item in passages.flat_map(edits::split) {
            let mut is_offered = false;
            let (mut found, is_patch) = match item {
                Item::Text(passage) => {
                    let found = blocks::split(&passage);
                    // A model may come back to the broken code and mean it.
                    let follows_code = last.index().is_some() || found.len() > 1;
                    is_offered = follows_code && quotes::is_offered_as_answer(&earlier, &passage.text);
                    earlier = passage.text;
                    (found, false)
                }
                Item::Patch(_) if matches!(last, Last::PatchFailed) => continue,
                Item::Patch(patch) => {
                    let current = last.index().map(|index| blocks[index].code());
                    if current.as_ref().is_some_and(|code| patch.is_part_of(code)) {
                        continue;
                    }
                    (patched(&patch, current.as_deref(), originals), true)
                }
            };
            for block in &mut found {
                original.strip(block);
            }
            let is_real = |block: &Block| {
                block.defines_solve()
                    && (is_patch || is_offered && !block.has_stub() || !original.is_only_illustration(block))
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
        let new_body = || {
            blocks
                .iter()
                .rposition(|block| block.is_body() && block.returns() && !original.has_every_statement_of(block))
        };
        let any_body =
            || blocks.iter().rposition(Block::returns).or(blocks.iter().position(|block| block.continues_prompt));
        match last {
            Last::PatchFailed => Self::PatchFailed,
            Last::Written(own) | Last::Patched(own) => from_block(own),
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
        let (block, helpers) = (&blocks[own], helpers(blocks, own, original));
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
    own.map(|own| Answer::from_block(&blocks, own, &Original::new("")))
}

impl Block {
    fn defines_solve(&self) -> bool {
        self.pieces.iter().any(Piece::defines_solve)
    }

    fn has_stub(&self) -> bool {
        self.pieces.iter().any(|piece| piece.is_stub)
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
/// It may read them by way of the case's own helpers.
fn helpers(blocks: &[Block], own: usize, original: &Original) -> String {
    if blocks.len() == 1 {
        return String::new();
    }
    let given = original.pieces();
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
        let rank = |&&at: &&usize| {
            let (block, piece) = pieces[at];
            (!original.is_illustration(piece), piece.is_definition, block < own || piece.is_definition, at)
        };
        let binders = writers.iter().filter(|&&at| pieces[at].1.binds.contains(name));
        let Some(&best) = binders.max_by_key(rank) else {
            let own = given.iter().filter(|piece| piece.binds.contains(name));
            pending.extend(own.flat_map(|piece| &piece.reads));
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
