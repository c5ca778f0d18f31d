//! One file, stream or member of a bundle, and what its name promises.

use std::path::Path;
use std::sync::Arc;

use crate::case::Origin;

/// Endings that promise cases, so that such a file with nothing readable in it is a failed download.
const DATA_ENDINGS: [&str; 7] = ["json", "jsonl", "ndjson", "gz", "tgz", "zip", "tar"];
const PAGE_ENDINGS: [&str; 5] = ["txt", "html", "htm", "mhtml", "mht"];
const MANUAL_AND_PROGRAM_ENDINGS: [&str; 7] = ["md", "rst", "py", "rs", "js", "ts", "sh"];

/// A file, stream or member of a bundle.
#[derive(Debug, Clone)]
pub struct Document {
    pub file: Arc<str>,
    pub path: Arc<Path>,
    /// The user asked for this very file, so it has to hold a case.
    named: bool,
    /// Whether the lines that a reader counts are those of the file.
    pub has_lines: bool,
}

impl Document {
    pub fn named(path: &Path) -> Self {
        Self { file: path.to_string_lossy().into(), path: path.into(), named: true, has_lines: true }
    }

    pub fn found(path: &Path) -> Self {
        Self { named: false, ..Self::named(path) }
    }

    pub fn member(&self, name: &str) -> Self {
        Self { file: format!("{}!{name}", self.file).into(), named: false, ..self.clone() }
    }

    /// The same document, for text that was taken out of its markup.
    pub fn without_lines(&self) -> Self {
        Self { has_lines: false, ..self.clone() }
    }

    pub fn origin(&self, line: u64) -> Origin {
        Origin { file: self.file.clone(), path: self.path.clone(), line: if self.has_lines { line } else { 1 } }
    }

    pub fn is_named(&self) -> bool {
        self.named
    }

    /// The last part of the name, in lower case.
    fn base_name(&self) -> String {
        self.file.rsplit(['/', '!']).next().unwrap_or_default().to_lowercase()
    }

    /// The user named it, or its name promises cases. A name never decides how a file is read, only
    /// whether an unreadable one may be passed over.
    pub fn must_be_readable(&self) -> bool {
        self.named || self.is_named_after_a_case() || self.ends_in(&DATA_ENDINGS)
    }

    /// Whether a file whose content cannot be read might hold cases, judging by its name.
    pub fn may_hold_cases(&self) -> bool {
        !self.is_readme() && (self.must_be_readable() || self.ends_in(&PAGE_ENDINGS) || !self.base_name().contains('.'))
    }

    /// `FA-1.json`, but not `FA-1.png` or `FA-1.report.json`.
    pub fn is_named_after_a_case(&self) -> bool {
        let name = self.base_name();
        let after_id = name.strip_prefix("fa-").map(|rest| rest.trim_start_matches(|c: char| c.is_ascii_digit()));
        matches!(after_id, Some(".json" | ".txt" | ".pdf" | ".html" | ".mhtml"))
    }

    /// A manual or program that was only found, and that may quote a record.
    pub fn is_manual_or_program(&self) -> bool {
        self.is_readme() || !self.named && self.ends_in(&MANUAL_AND_PROGRAM_ENDINGS)
    }

    pub fn is_readme(&self) -> bool {
        !self.named && self.base_name().starts_with("readme")
    }

    fn ends_in(&self, endings: &[&str]) -> bool {
        self.file.rsplit_once('.').is_some_and(|(_, last)| endings.iter().any(|one| one.eq_ignore_ascii_case(last)))
    }
}

/// Whether one part of a path names something that file managers do not show.
pub fn is_hidden(name: &str) -> bool {
    name.starts_with('.') && name != "." && name != ".." || name == "__MACOSX"
}
