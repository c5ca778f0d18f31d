//! The rule for whether an output may take the place of an existing file.

use std::fs;
use std::path::Path;

use super::earlier::{is_journal, is_prompts, is_report};
use crate::input::{Contents, reads};

/// What an output is meant to replace. Any but records may also replace a file that is not read and holds none of
/// failmap's inputs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Replaces {
    /// An earlier report.
    Report,
    /// An earlier file of prompts.
    Prompts,
    /// The baseline, which the command reads and writes back.
    Baseline,
    /// The journal, which the command reads and appends to.
    Journal,
    /// Records that the command does not read, because it will not write back all that it reads.
    UnreadRecords,
    /// Records, even ones that the command reads.
    Records,
    /// Any other file, even in a folder of cases, because the user has passed `--force`.
    Forced,
}

/// Why replacing `file` would lose something, if it would. Its path must be absolute and free of links.
pub fn loss(file: &Path, replaces: Replaces) -> Option<&'static str> {
    const IS_INPUT: &str = "it is an input";
    let size = fs::metadata(file).ok().filter(|found| found.is_file())?.len();
    let is_named = reads::has_file(file);
    // A folder that is read often holds the last run's output, and the next run must be able to replace that.
    let is_earlier_output = match replaces {
        Replaces::Report => is_report(file),
        Replaces::Prompts => is_prompts(file),
        Replaces::Journal => is_journal(file),
        _ => false,
    };
    if size == 0 || is_earlier_output {
        return is_named.then_some(IS_INPUT);
    }
    let is_read = || is_named || reads::has_folder_with(file);
    let writes_records = matches!(replaces, Replaces::Records | Replaces::UnreadRecords);
    match Contents::of(file) {
        Contents::Bundle => Some("it is a bundle or a compressed file"),
        Contents::Cases if !writes_records => Some("it holds cases"),
        Contents::Cases if replaces == Replaces::UnreadRecords && is_read() => {
            Some("some of the cases in it could be lost")
        }
        Contents::Cases => {
            (!Contents::is_only_records(file)).then_some("it holds more than records, and the rest would be lost")
        }
        _ if is_named => Some(IS_INPUT),
        Contents::Baseline => (replaces != Replaces::Baseline).then_some("it is a baseline"),
        _ if is_journal(file) => Some("it is a journal"),
        Contents::Unreadable if is_read() => Some(IS_INPUT),
        Contents::Unreadable if writes_records => Some("it may hold a damaged case"),
        Contents::Other if writes_records && !is_read() => Some("it holds no records, and what it holds would be lost"),
        // The readers of these two refuse a file that is not theirs.
        _ if matches!(replaces, Replaces::Baseline | Replaces::Journal | Replaces::Forced) => None,
        _ => is_read().then_some("it is in a folder that the command reads, and is no earlier output"),
    }
}
