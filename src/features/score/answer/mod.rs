//! Finds the answer in what a model wrote, by the text alone. docs/answers.md states the rule.
//!
//! `markers` and `passages` cut the text at its markup and drop the thinking, and `wrappers` opens
//! tool calls. `edits` and `patch` deal with diffs, `blocks` and `pieces` tell code from prose, and
//! `choice` picks among what is left.

mod blocks;
mod choice;
mod edits;
mod markers;
mod passages;
mod patch;
mod pieces;
#[cfg(test)]
mod tests;
mod wrappers;

pub use choice::Answer;
