//! The one list of formats, and how a report is written in each.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::ValueEnum;
use clap::builder::{PathBufValueParser, PossibleValuesParser, TypedValueParser};

use super::document::{Block, Headline, html, markdown, terminal};
use super::medium::{Medium, Verbosity};
use crate::text::SafeJson;

/// Each command takes some of these, for `--format` and for `--report`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Human,
    Json,
    Jsonl,
    Junit,
    Markdown,
    Html,
}

impl Format {
    /// Parses the value of a `--format` that takes the `allowed` formats.
    pub fn parser(allowed: &'static [Self]) -> impl TypedValueParser<Value = Self> {
        let names = allowed.iter().filter_map(Self::to_possible_value);
        PossibleValuesParser::new(names).try_map(|name| Self::from_str(&name, false))
    }

    /// The usual one comes first.
    fn extensions(self) -> &'static [&'static str] {
        match self {
            Self::Human => &["txt"],
            Self::Json => &["json"],
            Self::Jsonl => &["jsonl"],
            Self::Junit => &["xml"],
            Self::Markdown => &["md"],
            Self::Html => &["html", "htm"],
        }
    }
}

/// What a command found, as something that can be written in several formats.
pub trait Render {
    /// The formats that `--report` takes.
    const FILE_FORMATS: &'static [Format];

    fn headline(&self, medium: Medium) -> Headline;
    fn body(&self, medium: Medium) -> Result<Vec<Block>>;
    fn write_json(&self, out: &mut dyn Write) -> Result<()>;

    fn write_junit(&self, _: &mut dyn Write) -> Result<()> {
        bail!("this report has no JUnit format")
    }

    fn write_html(&self, out: &mut dyn Write) -> Result<()> {
        Ok(out.write_all(html::document(&self.headline(Medium::Html), &self.body(Medium::Html)?).as_bytes())?)
    }

    fn markdown(&self, max_bytes: usize) -> Result<String> {
        Ok(markdown::document(&self.headline(Medium::Markdown), &self.body(Medium::Markdown)?, max_bytes))
    }

    /// Only the human format depends on `verbosity`.
    fn write(&self, out: &mut dyn Write, format: Format, verbosity: Verbosity) -> Result<()> {
        match format {
            Format::Human => {
                let medium = Medium::Terminal(verbosity);
                let body = if verbosity == Verbosity::Quiet { Vec::new() } else { self.body(medium)? };
                Ok(write!(out, "{}{}", terminal::blocks(&body), terminal::headline(&self.headline(medium)))?)
            }
            Format::Json | Format::Jsonl => SafeJson::write(out, |out| self.write_json(out)),
            Format::Junit => self.write_junit(out),
            Format::Markdown => Ok(out.write_all(self.markdown(markdown::MAX_BYTES)?.as_bytes())?),
            Format::Html => self.write_html(out),
        }
    }
}

/// A file named by `--report`. Its extension chooses the format.
#[derive(Debug, Clone)]
pub struct ReportFile {
    pub path: PathBuf,
    pub format: Format,
}

impl ReportFile {
    pub fn new(path: PathBuf, allowed: &[Format]) -> Result<Self> {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let has_extension = |format: &&Format| format.extensions().iter().any(|known| extension == *known);
        let Some(&format) = allowed.iter().find(has_extension) else {
            let mut endings: Vec<String> =
                allowed.iter().map(|format| format!(".{}", format.extensions()[0])).collect();
            let last = endings.pop().unwrap_or_default();
            bail!("the name must end in {} or {last}", endings.join(", "));
        };
        Ok(Self { path, format })
    }

    pub fn parser(allowed: &'static [Format]) -> impl TypedValueParser<Value = Self> {
        PathBufValueParser::new().try_map(|path| Self::new(path, allowed))
    }

    pub fn write(&self, out: &mut dyn Write, report: &impl Render) -> Result<()> {
        report.write(out, self.format, Verbosity::Normal)
    }
}
