//! Gathers what the answer needs from other blocks, and the later versions of what its own block defines.

use std::collections::{BTreeMap, BTreeSet};

use super::super::part::ENTRY_POINT;
use super::pieces::{Block, Piece};
use super::quotes::Original;

/// A statement of another block.
struct Offer<'a> {
    block: usize,
    piece: &'a Piece,
    /// Whether it belongs to an example, which replaces nothing.
    is_example: bool,
}

/// The answer's block with each revision after the statement that it revises, and the code that goes with the block.
pub fn gather(blocks: &[Block], own: usize, original: &Original) -> (Block, String) {
    let (mut block, mut helpers) = (blocks[own].clone(), String::new());
    if blocks.len() == 1 {
        return (block, helpers);
    }
    for piece in needed(blocks, own, original) {
        let revises =
            |old: &Piece| !piece.binds.contains("*") && old.writes().any(|name| piece.writes().any(|it| it == name));
        let is_bound = blocks[own].pieces.iter().any(|old| piece.writes().any(|name| old.binds.contains(name)));
        match block.pieces.iter().rposition(revises).filter(|_| is_bound && !piece.is_import) {
            Some(at) => {
                let replaced = if block.pieces[at].is_broken { at } else { at + 1 };
                block.pieces.splice(replaced..at + 1, [piece.clone()]);
                block.verbatim = block.verbatim.is_some().then(|| block.text());
            }
            None => helpers.push_str(piece.text.trim_start_matches('\n')),
        }
    }
    (block, helpers)
}

fn offers(blocks: &[Block], own: usize) -> Vec<Offer<'_>> {
    let is_helper = |piece: &&Piece| {
        !piece.returns
            && !piece.binds.contains(ENTRY_POINT)
            && (piece.is_definition || !piece.reads.contains(ENTRY_POINT))
    };
    let is_trial = |piece: &Piece| {
        let is_statement = !piece.is_broken && piece.writes().next().is_none() && !piece.reads.is_empty();
        is_statement
            || piece.reads.contains(ENTRY_POINT)
            || piece.binds.contains(ENTRY_POINT)
            || piece.binds.contains("*")
    };
    let others =
        blocks.iter().enumerate().filter(|&(index, block)| index != own && (!block.returns() || block.defines_solve()));
    let offers = others.flat_map(|(index, block)| {
        let is_draft = block.defines_solve();
        let has_trial = block.pieces.iter().any(is_trial);
        block.pieces.iter().filter(is_helper).map(move |piece| {
            // A function is often shown at work, but a variable beside a call is that call's input.
            let is_example = has_trial && !piece.is_definition && !piece.is_final;
            Offer { block: index, piece, is_example: is_example && !is_draft }
        })
    });
    offers.collect()
}

/// The statements of other blocks that give the names which the answer uses, in the order of the text.
///
/// It may use them by way of the case's own helpers.
fn needed<'a>(blocks: &'a [Block], own: usize, original: &Original) -> Vec<&'a Piece> {
    let (offers, answer) = (offers(blocks, own), &blocks[own]);
    let mut writers: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    for (at, offer) in offers.iter().enumerate() {
        offer.piece.writes().for_each(|name| writers.entry(name).or_default().push(at));
    }
    // The variables of a body are local.
    let locals = answer.pieces.iter().filter(|piece| answer.is_body() && !piece.is_definition);
    let mut settled: BTreeSet<&str> =
        locals.flat_map(|piece| &piece.binds).map(String::as_str).chain([ENTRY_POINT]).collect();

    // The names of a star import are unknown. One that follows the answer is a test importing that answer.
    let stars = writers.remove("*").unwrap_or_default().into_iter();
    let is_future = |&at: &usize| offers[at].piece.is_import && offers[at].piece.text.contains("__future__");
    let futures = (0..offers.len()).filter(is_future);
    let mut taken: BTreeSet<usize> = stars.chain(futures).filter(|&at| offers[at].block < own).collect();
    let mut pending: Vec<&String> = answer.pieces.iter().flat_map(|piece| piece.reads.union(&piece.binds)).collect();
    while let Some(name) = pending.pop() {
        if !settled.insert(name) {
            continue;
        }
        let writers = writers.remove(name.as_str()).unwrap_or_default();
        let written = answer.pieces.iter().rfind(|piece| piece.binds.contains(name));
        let given = || original.pieces().iter().filter(|piece| piece.binds.contains(name));
        let is_meant = |Offer { piece, is_example, .. }: &Offer| !piece.is_quotation && !is_example;
        let counts = |&&at: &&usize| {
            let offer @ Offer { block, piece, .. } = &offers[at];
            // A later import is more likely a test's.
            let revises = is_meant(offer) && !(piece.is_import && *block > own);
            piece.binds.contains(name)
                && match written {
                    Some(written) => revises && !piece.is_import && (*block > own || written.is_quotation),
                    None => revises || given().all(|piece| piece.is_import),
                }
        };
        let rank = |&&at: &&usize| {
            let offer @ Offer { block, piece, .. } = &offers[at];
            (is_meant(offer), !piece.is_import, *block < own || is_meant(offer) && !piece.is_import, at)
        };
        let best = writers.iter().filter(counts).max_by_key(rank).copied();
        if best.is_none() && written.is_none() {
            pending.extend(given().flat_map(|piece| &piece.reads));
        }
        let builds_it = |&at: &usize| {
            let offer @ Offer { block, piece, .. } = &offers[at];
            let is_beside = best.is_some_and(|best| *block == offers[best].block);
            let is_later = *block > own && best.is_none_or(|best| at > best) && !piece.binds.contains(name);
            let amends = is_later && is_meant(offer);
            best == Some(at) || is_beside && !piece.is_definition || amends
        };
        for at in writers.into_iter().filter(builds_it) {
            if taken.insert(at) {
                pending.extend(&offers[at].piece.reads);
            }
        }
    }
    taken.into_iter().map(|at| offers[at].piece).collect()
}
