//! What `failmap score` shows, and what `compare` shows of two scores.

mod checks;
mod comparison;
mod document;
mod page;
mod solution;

use std::io::Write;

use anyhow::Result;

use super::document::{Block, Headline};
use super::format::{Format, Render};
use super::medium::Medium;
use crate::store::score::Score;
pub use solution::Solution;

impl Render for Score {
    const FILE_FORMATS: &'static [Format] = &[Format::Json, Format::Markdown, Format::Html];

    fn headline(&self, _: Medium) -> Headline {
        document::headline(self)
    }

    fn body(&self, medium: Medium) -> Result<Vec<Block>> {
        Ok(document::body(self, medium))
    }

    fn write_json(&self, out: &mut dyn Write) -> Result<()> {
        Ok(serde_json::to_writer(out, self)?)
    }

    fn write_html(&self, out: &mut dyn Write) -> Result<()> {
        page::write(out, self)
    }
}
