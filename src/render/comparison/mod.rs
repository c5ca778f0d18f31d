//! What `failmap compare` shows, in each of its formats.

mod json;
mod prose;

use std::io::Write;
use std::path::Path;

use anyhow::{Result, bail};

use super::console::{self, Verbosity};
use crate::store::Comparison;
use crate::text::SafeJson;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum ComparisonFormat {
    Human,
    Json,
    Markdown,
}

impl ComparisonFormat {
    pub fn of_file(path: &Path) -> Result<Self> {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("json") => Ok(Self::Json),
            Some("md") => Ok(Self::Markdown),
            _ => bail!("the name must end in .json or .md"),
        }
    }

    pub fn write(self, out: &mut dyn Write, comparison: &Comparison, verbosity: Verbosity) -> Result<()> {
        match self {
            Self::Human => prose::terminal(out, comparison, verbosity),
            Self::Json => SafeJson::write(out, |out| json::write(out, comparison)),
            Self::Markdown => prose::markdown(out, comparison),
        }
    }

    pub fn print(self, comparison: &Comparison, verbosity: Verbosity) -> Result<()> {
        match self {
            Self::Json => console::print_json(|out| json::write(out, comparison)),
            _ => console::print(|out| self.write(out, comparison, verbosity)),
        }
    }
}
