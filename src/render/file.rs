//! A file named by `--report`. Its extension chooses the format.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, bail};

use super::{html, json, junit, markdown};
use crate::store::Report;
use crate::text::SafeJson;

#[derive(Debug, Clone)]
pub struct ReportFile {
    pub path: PathBuf,
    pub draw: fn(&mut dyn Write, &Report) -> Result<()>,
    /// Whether it has a use for the texts of stages that reproduced. `merge` can make a page from JSON.
    pub describes_stages: bool,
}

impl ReportFile {
    pub fn new(path: PathBuf) -> Result<Self> {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let draw: fn(&mut dyn Write, &Report) -> Result<()> = match extension.to_str() {
            Some("json") => |out, report| SafeJson::write(out, |out| json::write(out, report)),
            Some("xml") => junit::write,
            Some("md") => markdown::write,
            Some("html" | "htm") => html::write,
            _ => bail!("the name must end in .json, .xml (JUnit), .md or .html"),
        };
        Ok(Self { describes_stages: extension != "xml" && extension != "md", path, draw })
    }
}
