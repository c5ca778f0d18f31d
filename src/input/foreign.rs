//! Names what holds no case, and decides whether it may be passed over.

use memchr::memmem;

use super::document::Document;
use super::limits::{SAVE_AS_UTF8, WHAT_TO_DOWNLOAD};
use super::window::Window;

/// How much of a file that cannot be read is searched for signs of a case.
const MAX_SEARCHED_BYTES: usize = 4 << 20;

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
const DOCUMENTS: [(&[u8], &str); 5] = [
    (b"%PDF-", "a PDF"),
    (b"{\\rtf", "rich text"),
    (b"bplist0", "a Safari web archive"),
    (b"PAR1", "a Parquet file"),
    (b"SQLite format 3\0", "an SQLite database"),
];

/// Words that a case's web page has.
const PAGE_WORDS: [&str; 3] = ["Case digest", "Boundary fixture", "Download source bundle"];

/// What a file is if no case turns up in it.
#[derive(Clone, Copy)]
pub enum OtherContent {
    Empty,
    /// With a description.
    Json(&'static str),
    Prose,
    Markup {
        is_page: bool,
    },
    Packed(&'static str),
    LfsPointer,
    /// It has zero bytes near its start.
    Binary,
    /// A kind of file that failmap does not read.
    Foreign {
        kind: &'static str,
        is_page: bool,
    },
}

impl OtherContent {
    /// Completes the sentence "it is ...".
    pub fn name(self) -> &'static str {
        match self {
            Self::Empty => "empty",
            Self::Prose => "other text",
            Self::Markup { .. } => "HTML or XML",
            Self::Binary => "binary data",
            Self::LfsPointer => "a Git LFS pointer",
            Self::Json(kind) | Self::Packed(kind) | Self::Foreign { kind, .. } => kind,
        }
    }

    /// The problem with the file, unless it is plainly something else than a case.
    pub fn problem(self, document: &Document, has_signs_of_case: bool) -> Option<String> {
        let (name, must_hold_case) = (self.name(), document.must_be_readable());
        Some(match self {
            Self::Packed(_) => format!("it is packed with {name}; unpack it, or use gzip, zip or tar"),
            Self::LfsPointer if document.may_hold_cases() => {
                format!("it is {name}; fetch the file with `git lfs pull`")
            }
            Self::Empty if must_hold_case => "it is empty".to_owned(),
            Self::Json(_) if document.is_named() || document.is_named_after_a_case() => {
                format!("it holds no case: it is {name}")
            }
            Self::Prose if must_hold_case => {
                format!("it holds neither a JSON record nor a case page; {WHAT_TO_DOWNLOAD}")
            }
            Self::Markup { is_page } if must_hold_case || is_page => {
                format!("it is {name} that does not show a whole case; {WHAT_TO_DOWNLOAD}")
            }
            Self::Foreign { is_page, .. } if must_hold_case || is_page => {
                format!("it is {name}, which failmap does not read; {WHAT_TO_DOWNLOAD}")
            }
            Self::Binary if must_hold_case || has_signs_of_case => {
                format!("it is {name}, or text in another encoding; {SAVE_AS_UTF8}, or download it again")
            }
            _ if has_signs_of_case => {
                format!("it holds a case that is damaged or in an unknown form; {WHAT_TO_DOWNLOAD}")
            }
            _ => return None,
        })
    }
}

/// Says what the file is, if it is of a kind that no reader takes.
pub fn identify(window: &mut Window<'_>, document: &Document) -> Option<OtherContent> {
    let head = window.head(512);
    if let Some((_, name)) = OTHER_PACKINGS.iter().find(|(magic, _)| has_magic(head, magic)) {
        return Some(OtherContent::Packed(name));
    }
    if head.starts_with(b"version https://git-lfs") {
        return Some(OtherContent::LfsPointer);
    }
    let known = DOCUMENTS.iter().find(|(magic, _)| head.starts_with(magic)).map(|(_, kind)| *kind);
    if known.is_none() && !head.contains(&0) {
        return None;
    }
    // An interrupted download may have any amount of zeros in the place of its start.
    if !document.must_be_readable() {
        window.skip_while(|byte| byte == 0);
    }
    let content = window.head(MAX_SEARCHED_BYTES);
    Some(known.map_or(OtherContent::Binary, |kind| OtherContent::Foreign { kind, is_page: has_page_words(content) }))
}

pub fn has_page_words(text: &[u8]) -> bool {
    PAGE_WORDS.iter().any(|word| memmem::find(text, word.as_bytes()).is_some())
}

/// bzip2 has its block size in the fourth byte.
fn has_magic(head: &[u8], magic: &[u8]) -> bool {
    head.starts_with(magic)
        || magic.starts_with(b"BZh") && head.starts_with(b"BZh") && head.get(4..10) == magic.get(4..)
}
