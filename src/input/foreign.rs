//! Names what failmap cannot read, and says what to fetch instead.

use memchr::memmem;

use super::document::Document;
use super::limits::WHAT_TO_DOWNLOAD;
use super::sink::{Flow, Sink};
use super::window::Window;

/// Enough for the whole of a saved case page, styles included.
const MARKUP_LOOK: usize = 4 << 20;

/// Packings that may well hold cases, so they are never passed over.
const OTHER_PACKINGS: [(&[u8], &str); 6] = [
    (b"\xFD7zXZ\0", "xz"),
    (b"\x28\xB5\x2F\xFD", "zstd"),
    (b"BZh91AY&SY", "bzip2"),
    (b"7z\xBC\xAF\x27\x1C", "7-Zip"),
    (b"Rar!\x1A\x07", "RAR"),
    (b"\x04\x22\x4D\x18", "LZ4"),
];

/// Ways to save a page, or an export, that lose or hide the scripts' exact text.
const DOCUMENTS: [(&[u8], &str); 7] = [
    (b"%PDF-", "a PDF"),
    (b"{\\rtf", "rich text"),
    (b"bplist0", "a web archive"),
    (b"From: <Saved by", "a web archive"),
    (b"MIME-Version:", "a web archive"),
    (b"PAR1", "a Parquet file"),
    (b"SQLite format 3\0", "an SQLite database"),
];

/// Words that a case's web page has and failmap's own reports do not.
const PAGE_WORDS: [&str; 3] = ["Case digest", "Boundary fixture", "Download source bundle"];

/// Reports the file if it is of a kind that cannot be read.
pub fn turn_away(window: &mut Window<'_>, document: &Document, sink: &mut Sink<'_>) -> Option<Flow> {
    let head = window.head(512);
    let packing = OTHER_PACKINGS.iter().find(|(magic, _)| has_magic(head, magic));
    if let Some((_, name)) = packing {
        return Some(sink.problem(
            document,
            None,
            format!("it is packed with {name}; unpack it, or use gzip, zip or tar"),
        ));
    }
    if head.starts_with(b"version https://git-lfs") && (document.is_named() || document.promises_cases()) {
        return Some(sink.problem(document, None, "it is a Git LFS pointer; fetch the file with `git lfs pull`"));
    }
    let kind = match DOCUMENTS.iter().find(|(magic, _)| head.starts_with(magic)) {
        Some((_, kind)) => kind,
        None if is_markup(head) => "HTML or XML",
        None if head.contains(&0) => "binary data",
        None => return None,
    };
    let content = window.head(MARKUP_LOOK);
    let has = |text: &[u8], word: &str| memmem::find(text, word.as_bytes()).is_some();
    let is_report = has(&content[..content.len().min(1024)], "failmap");
    let is_page = kind != "binary data" && !is_report && PAGE_WORDS.iter().any(|word| has(content, word));
    Some(if is_page || document.is_named() || document.promises_cases() {
        sink.problem(document, None, format!("it is {kind}, which failmap does not read; {WHAT_TO_DOWNLOAD}"))
    } else {
        sink.not_a_case(document, kind)
    })
}

/// bzip2 has its block size in the fourth byte.
fn has_magic(head: &[u8], magic: &[u8]) -> bool {
    head.starts_with(magic)
        || magic.starts_with(b"BZh") && head.starts_with(b"BZh") && head.get(4..10) == magic.get(4..)
}

/// Text that merely starts with `<`, such as a link above a pasted page, is not markup.
fn is_markup(head: &[u8]) -> bool {
    let start = head.trim_ascii_start().to_ascii_lowercase();
    let tags = ["!doctype", "?xml", "html", "head", "body", "meta", "div", "main", "pre", "!-- saved from"];
    start.strip_prefix(b"<").is_some_and(|rest| tags.iter().any(|tag| rest.starts_with(tag.as_bytes())))
}
