//! One line of styled text.

use std::ops::{Add, AddAssign};

use unicode_width::UnicodeWidthStr;

use crate::text::printable;

/// What a span of text means. Each drawer chooses how that looks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Plain,
    Strong,
    Dim,
    Good,
    /// The status of a whole run that went well.
    Success,
    Warning,
    Bad,
    /// Text from a record or a script. Markup shows it as code, where GitHub makes no links or mentions.
    Quoted,
    /// Like `Quoted`, for the name of the thing that a block is about.
    Name,
    /// A web address that is safe to link to.
    Link,
    /// The lines of a diff, and the words in them that changed.
    Removed,
    RemovedWord,
    Added,
    AddedWord,
}

impl Style {
    /// The text is made printable, so it may come from a record.
    pub fn text(self, text: impl AsRef<str>) -> Text {
        Text(vec![(self, printable(text.as_ref()).into_owned())])
    }
}

/// Spans that make up one line. They hold no control characters and no CI commands.
#[derive(Debug, Clone, Default)]
pub struct Text(pub(super) Vec<(Style, String)>);

impl Text {
    /// How many columns it takes in a terminal, where a Japanese character takes two.
    pub fn width(&self) -> usize {
        self.0.iter().map(|(_, text)| text.width()).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|(_, text)| text.is_empty())
    }

    /// With spaces added until it is `width` columns wide.
    pub fn padded(self, width: usize) -> Self {
        let missing = width.saturating_sub(self.width());
        self + " ".repeat(missing)
    }

    /// Joins the spans, each passed through `draw`.
    pub(super) fn draw(&self, draw: impl Fn(Style, &str) -> String) -> String {
        self.0.iter().filter(|(_, text)| !text.is_empty()).map(|(style, text)| draw(*style, text)).collect()
    }

    pub fn plain(&self) -> String {
        self.draw(|_, text| text.to_owned())
    }
}

impl<T: AsRef<str>> From<T> for Text {
    fn from(text: T) -> Self {
        Style::Plain.text(text)
    }
}

impl<T: Into<Text>> AddAssign<T> for Text {
    fn add_assign(&mut self, other: T) {
        self.0.extend(other.into().0);
    }
}

impl<T: Into<Text>> Add<T> for Text {
    type Output = Self;

    fn add(mut self, other: T) -> Self {
        self += other;
        self
    }
}
