//! Visits the files under a folder, in the byte order of their names.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::document::{Document, is_hidden};
use super::file_id::FileId;
use super::outermost;
use super::sink::{Flow, Sink};

pub fn file(path: &Path, document: &Document, sink: &mut Sink<'_>) -> Flow {
    match File::open(path) {
        Ok(file) => outermost::read_file(&file, document, sink),
        Err(error) => sink.failure(document, &error),
    }
}

pub fn folder(root: &Path, sink: &mut Sink<'_>) -> Flow {
    // `failmap list . --format jsonl > all.jsonl` would otherwise read its own output for ever.
    let outputs = FileId::of_outputs();
    let mut visited = HashSet::new();
    let (before, mut pending) = (sink.cases_and_problems(), vec![(root.to_owned(), false)]);
    while let Some((path, was_broken)) = pending.pop() {
        let document = Document::found(&path);
        if path != root && path.file_name().is_some_and(|name| is_hidden(&name.to_string_lossy())) {
            sink.not_a_case(&document, "hidden")?;
            continue;
        }
        match fs::metadata(&path) {
            Ok(found) if found.is_dir() && !visited.insert(FileId::of(&found)) => {
                sink.not_a_case(&document, "a folder already reached by another path")
            }
            Ok(found) if found.is_dir() => match entries_last_first(&path) {
                Ok(entries) if entries.is_empty() && is_submodule(&path) => {
                    let remedy = "run `git submodule update --init`, or name only the other folders";
                    sink.problem(&document, None, format!("it is a submodule that is not checked out; {remedy}"))
                }
                Ok(entries) => {
                    pending.extend(entries);
                    continue;
                }
                Err(error) => sink.failure(&document, &error),
            },
            Ok(found) if outputs.contains(&FileId::of(&found)) => sink.not_a_case(&document, "this run's output"),
            Ok(found) if found.is_file() => file(&path, &document, sink),
            Ok(_) => sink.unread(&document, "a pipe, socket or device"),
            Err(error) if error.raw_os_error() == Some(libc::ELOOP) => sink.unread(&document, "a link loop"),
            Err(error) if error.kind() != io::ErrorKind::NotFound => sink.failure(&document, &error),
            Err(_) if !was_broken => sink.problem(&document, None, "it was removed while its folder was being read"),
            Err(_) if document.may_hold_cases() => {
                sink.problem(&document, None, "it is a link to something that does not exist")
            }
            Err(_) => sink.not_a_case(&document, "a broken link"),
        }?;
    }
    if sink.cases_and_problems() == before {
        return sink.problem(&Document::named(root), None, "there is no case in this folder");
    }
    Flow::Continue(())
}

fn is_submodule(folder: &Path) -> bool {
    let Ok(folder) = folder.canonicalize() else { return false };
    folder.ancestors().skip(1).any(|above| {
        let modules = fs::read_to_string(above.join(".gitmodules")).unwrap_or_default();
        let mut settings = modules.lines().filter_map(|line| line.split_once('='));
        settings.any(|(key, value)| key.trim() == "path" && above.join(value.trim().trim_matches('"')) == folder)
    })
}

/// Each entry, and whether it is a broken link. Any other entry that is missing later has been removed.
fn entries_last_first(folder: &Path) -> io::Result<Vec<(PathBuf, bool)>> {
    let listed = |entry: fs::DirEntry| {
        (entry.path(), entry.file_type().is_ok_and(|kind| kind.is_symlink()) && !entry.path().exists())
    };
    let mut entries = fs::read_dir(folder)?.map(|entry| entry.map(listed)).collect::<io::Result<Vec<_>>>()?;
    entries.sort_unstable_by(|a, b| b.0.as_os_str().cmp(a.0.as_os_str()));
    Ok(entries)
}
