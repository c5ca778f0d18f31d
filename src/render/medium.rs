//! Where a report is read, which decides how much of a long list it shows.

use super::document::{Block, paragraph, section};
use crate::text::count;

/// How much a terminal shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verbosity {
    Quiet,
    Normal,
    Verbose,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Medium {
    Terminal(Verbosity),
    Markdown,
    Html,
}

impl Medium {
    pub fn is_file(self) -> bool {
        !matches!(self, Self::Terminal(_))
    }

    pub fn is_verbose(self) -> bool {
        self == Self::Terminal(Verbosity::Verbose)
    }

    /// How many items a list shows, given its usual limits. `-v` lifts the terminal's.
    pub fn limit(self, in_terminal: usize, in_file: usize) -> usize {
        match self {
            Self::Terminal(Verbosity::Verbose) => usize::MAX,
            Self::Terminal(Verbosity::Quiet | Verbosity::Normal) => in_terminal,
            Self::Markdown | Self::Html => in_file,
        }
    }

    /// Says where to find the items that a list leaves out, if there are any: `-v lists 3 more stages`.
    pub fn left_out(self, items: u64, noun: &str) -> Option<String> {
        let place = if self.is_file() { "the JSON report has" } else { "-v lists" };
        (items > 0).then(|| format!("{place} {}", count(items, &format!("more {noun}"))))
    }

    /// A list of the `first` items, which ends by counting the rest of the `total`.
    pub fn list(self, first: impl IntoIterator<Item = Block>, total: u64, noun: &str) -> Block {
        let mut items: Vec<Block> = first.into_iter().collect();
        items.extend(self.left_out(total.saturating_sub(items.len() as u64), noun).map(paragraph));
        Block::List(items)
    }

    /// Gives a block a heading in a file. A terminal does without, to save lines.
    pub fn titled(self, heading: &str, block: Block) -> Block {
        if self.is_file() { section(heading, [block]) } else { block }
    }
}
