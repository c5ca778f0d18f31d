//! What `failmap compare` shows, in each of its formats.

mod document;
mod json;

use std::io::Write;

use anyhow::Result;

use super::document::{Block, Headline};
use super::format::{Format, Render};
use super::medium::Medium;
use crate::store::Comparison;

impl Render for Comparison<'_> {
    const FILE_FORMATS: &'static [Format] = &[Format::Json, Format::Markdown];

    fn headline(&self, _: Medium) -> Headline {
        document::headline(self)
    }

    fn body(&self, medium: Medium) -> Result<Vec<Block>> {
        Ok(document::body(self, medium))
    }

    fn write_json(&self, out: &mut dyn Write) -> Result<()> {
        json::write(out, self)
    }
}
