//! What a run emits.

use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::progress::TestProgress;
use crate::input::{InputFile, Problem};
use crate::python::Interpreter;

/// Items and problems come in input order. Every string is untrusted text.
pub enum Event<Item> {
    /// A case that was read, or what a job made of one.
    Item(Item),
    /// One with an empty `file` is about the input as a whole.
    Problem(Problem),
    /// Follows the cases and problems of each file.
    File(InputFile),
    PassedOver {
        file: String,
        why: String,
    },
    /// Each text comes once in a run.
    Warning(String),
    /// Comes once for each interpreter, before the first item that it had a part in.
    Python(Arc<Interpreter>),
    /// Comes while tests run, before the first item.
    Progress(TestProgress),
    /// Every item and problem so far is void, and the run starts over. Warnings and Pythons stand.
    Restart,
    /// The last event of a complete run.
    End(Tally),
}

impl<Item> Event<Item> {
    /// The item, or else this event as one of another run.
    pub fn into_item<Other>(self) -> Result<Item, Event<Other>> {
        Err(match self {
            Self::Item(item) => return Ok(item),
            Self::Problem(problem) => Event::Problem(problem),
            Self::File(file) => Event::File(file),
            Self::PassedOver { file, why } => Event::PassedOver { file, why },
            Self::Warning(warning) => Event::Warning(warning),
            Self::Python(python) => Event::Python(python),
            Self::Progress(progress) => Event::Progress(progress),
            Self::Restart => Event::Restart,
            Self::End(tally) => Event::End(tally),
        })
    }
}

/// What the whole input came to.
#[derive(Debug, Clone, Default)]
pub struct Tally {
    pub records_read: u64,
    /// In all shards together.
    pub records_selected: u64,
    /// Those that only `--changed-since` left out.
    pub(super) records_unchanged: u64,
    pub(super) stages_selected: u64,
    pub(super) digest: Box<Sha256>,
}

impl Tally {
    /// Tells the input of one run from another's.
    pub fn input_sha256(&self) -> String {
        hex::encode((*self.digest).clone().finalize())
    }
}
