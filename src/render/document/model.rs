//! The parts of a document.

use similar::ChangeTag;

use super::table::Table;
use super::text::Text;

/// What a report comes to. It ends a terminal's output, and begins a file.
pub struct Headline {
    /// `failmap score`.
    pub title: &'static str,
    /// `OK` or `FAILED`, in its colour.
    pub status: Text,
    pub totals: String,
    /// Sentences that explain the words of the totals. It may be empty.
    pub legend: String,
}

#[derive(Debug, Clone)]
pub enum Block {
    /// A heading and the blocks under it, which stand apart from each other.
    Section(String, Vec<Block>),
    /// A line and what belongs to it. A terminal indents the body, and markup folds it.
    Details(Text, Vec<Block>),
    Paragraph(Text),
    /// Blocks that follow each other with no space between them.
    List(Vec<Block>),
    /// Labels and their values.
    Facts(Vec<(&'static str, String)>),
    Table(Table),
    /// Lines of a program, or of what it printed.
    Code(Vec<Text>),
    /// Each line comes in printable parts, of which every second one is a word that changed.
    Diff(Vec<(ChangeTag, Vec<String>)>),
}

impl Block {
    /// Whether it has nothing to say. No drawer shows such a block, so a report need not leave it out.
    pub fn is_empty(&self) -> bool {
        match self {
            Self::Section(_, blocks) | Self::List(blocks) => blocks.iter().all(Self::is_empty),
            Self::Details(..) | Self::Paragraph(_) => false,
            Self::Facts(facts) => facts.is_empty(),
            Self::Table(table) => table.rows.is_empty(),
            Self::Code(lines) => lines.is_empty(),
            Self::Diff(lines) => lines.is_empty(),
        }
    }

    /// A list with a paragraph for each line.
    pub fn lines(lines: impl IntoIterator<Item: Into<Text>>) -> Self {
        Self::List(lines.into_iter().map(paragraph).collect())
    }

    pub fn code(lines: impl IntoIterator<Item: Into<Text>>) -> Self {
        Self::Code(lines.into_iter().map(Into::into).collect())
    }
}

pub fn section(heading: impl Into<String>, body: impl IntoIterator<Item = Block>) -> Block {
    Block::Section(heading.into(), body.into_iter().collect())
}

pub fn details(summary: impl Into<Text>, body: impl IntoIterator<Item = Block>) -> Block {
    Block::Details(summary.into(), body.into_iter().collect())
}

pub fn paragraph(text: impl Into<Text>) -> Block {
    Block::Paragraph(text.into())
}
