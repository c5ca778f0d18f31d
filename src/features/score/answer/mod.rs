//! Finds the answer in what a model wrote, by the text alone. docs/answers.md states the rule.
//!
//! `markers` and `passages` cut the text at its markup and drop the thinking, `wrappers` opens tool calls, and
//! `listings` takes off prompts and line numbers. `edits` and `patch` deal with diffs, `blocks` and `pieces` tell code
//! from prose, and `choice` picks among what is left, passing over what `quotes` finds to be no answer,
//! unless its `captions` settle on it. `helpers` adds what the answer needs from other blocks.

mod blocks;
mod captions;
mod choice;
mod edits;
mod helpers;
mod listings;
mod markers;
mod passages;
mod patch;
mod pieces;
mod quotes;
#[cfg(test)]
mod tests;
mod wrappers;

pub use choice::Answer;
