//! Which code writes the report of `verify` and `drift` in each format.

use std::io::Write;

use anyhow::Result;

use super::document::{Block, Headline};
use super::format::{Format, Render};
use super::medium::Medium;
use super::{html, json, junit, run};
use crate::store::Report;

impl Render for Report {
    const FILE_FORMATS: &'static [Format] = &[Format::Json, Format::Junit, Format::Markdown, Format::Html];

    fn headline(&self, medium: Medium) -> Headline {
        run::headline(self, medium)
    }

    fn body(&self, medium: Medium) -> Result<Vec<Block>> {
        run::body(self, medium)
    }

    fn write_json(&self, out: &mut dyn Write) -> Result<()> {
        json::write(out, self)
    }

    fn write_junit(&self, out: &mut dyn Write) -> Result<()> {
        junit::write(out, self)
    }

    fn write_html(&self, out: &mut dyn Write) -> Result<()> {
        html::write(out, self)
    }
}
