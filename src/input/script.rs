//! A `.py` file that the user named is a script: a case with one stage and no recording.

use std::path::Path;

use super::document::Document;
use super::limits::MAX_RECORD_BYTES;
use super::sink::{Flow, Sink};
use super::text::open_text;
use crate::case::{Case, Script};

const STAGE: &str = "script";

pub fn is_script(named: &Path) -> bool {
    named.extension().is_some_and(|ending| ending == "py") && named.is_file()
}

pub fn read(path: &Path, document: &Document, sink: &mut Sink<'_>) -> Flow {
    match open_text(path).and_then(|mut text| Ok((text.read_all(MAX_RECORD_BYTES)?, text.file_sha256()))) {
        Ok((source, sha256)) => {
            let stages = vec![(STAGE.to_owned(), Script::authored(&source))];
            sink.record(document, 1, Case::authored(&id(path), stages, document.origin(1)).record, Vec::new())?;
            sink.file(document, sha256)
        }
        Err(error) => sink.failure(document, &error),
    }
}

/// Its path from the working directory, or else its name, so that a baseline holds on other machines.
fn id(path: &Path) -> String {
    let from_here =
        || Some(std::path::absolute(path).ok()?.strip_prefix(std::env::current_dir().ok()?).ok()?.to_owned());
    from_here().unwrap_or_else(|| path.file_name().unwrap_or_default().into()).to_string_lossy().into_owned()
}
