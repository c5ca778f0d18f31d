//! A file named by `--report` for a score. Its extension chooses the format.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, bail};

use super::documents;
use crate::store::score::Score;
use crate::text::SafeJson;

#[derive(Debug, Clone)]
pub struct ScoreFile {
    pub path: PathBuf,
    pub draw: fn(&mut dyn Write, &Score) -> Result<()>,
}

impl ScoreFile {
    pub fn new(path: PathBuf) -> Result<Self> {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let draw: fn(&mut dyn Write, &Score) -> Result<()> = match extension.to_str() {
            Some("json") => |out, score| SafeJson::write(out, |out| Ok(serde_json::to_writer(out, score)?)),
            Some("md") => documents::write_markdown,
            Some("html" | "htm") => documents::write_html,
            _ => bail!("the name of a score's report must end in .json, .md or .html"),
        };
        Ok(Self { path, draw })
    }
}
