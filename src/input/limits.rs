//! The limits and the advice that several readers share. docs/formats.md lists every limit.

/// The most text that one record, page or line may take.
pub const MAX_RECORD_BYTES: usize = 64 << 20;

/// So that a gigabyte of bad lines does not become a report of that size.
pub const MAX_PROBLEMS_PER_FILE: usize = 1000;

pub const SAVE_AS_UTF8: &str = "save the file as UTF-8";

pub const WHAT_TO_DOWNLOAD: &str = "download the case's JSON (the `JSON` link on its page), or save the page as text";

pub fn too_large(what: &str) -> String {
    format!("the {what} is larger than the limit of {} MiB", MAX_RECORD_BYTES >> 20)
}
