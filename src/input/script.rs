//! A `.py` file that the user named is a script: a case with one stage and no recording.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::document::Document;
use super::sink::{Flow, Sink};
use super::source::read_with_digest;
use crate::case::{Case, Script, Snapshot};

pub fn is_script(named: &Path) -> bool {
    named.extension().is_some_and(|ending| ending == "py") && named.is_file()
}

/// Whether the file begins as one does that `record` wrote snapshots to.
pub fn is_snapshot_file(path: &Path) -> bool {
    let mut head = Vec::new();
    if path.extension().is_some_and(|ending| ending == "json" || ending == "jsonl") && path.is_file() {
        let _ = File::open(path).and_then(|file| file.take(4096).read_to_end(&mut head));
    }
    head.retain(|byte| !byte.is_ascii_whitespace());
    memchr::memmem::find(&head, br#""implementations":{"script":{"path":"#).is_some()
}

pub fn read(path: &Path, document: &Document, sink: &mut Sink<'_>) -> Flow {
    match read_with_digest(path) {
        Ok((source, sha256)) => {
            let stages = vec![(Snapshot::STAGE.to_owned(), Script::authored(&source))];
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
