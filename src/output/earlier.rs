//! Recognises the files that an earlier run of failmap wrote.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::case::{Value, json};
use crate::input::inspect_text;

/// Whether the file is a report of any command in any format, judged by how it begins.
pub fn is_report(path: &Path) -> bool {
    const OPENINGS: [&str; 5] = [
        r#"{"format_version":1,"command":"#,
        r#"{"format_version":1,"complete":"#,
        r#"<?xmlversion="1.0"encoding="UTF-8"?><testsuitesname="failmap""#,
        r#"<!doctypehtml><htmllang="en"><head><metacharset="utf-8"><metaname="generator"content="failmap">"#,
        "##failmap",
    ];
    let head = head_without_spaces(path);
    OPENINGS.iter().any(|opening| head.starts_with(opening.as_bytes()))
}

pub fn is_journal(path: &Path) -> bool {
    head_without_spaces(path).starts_with(br#"{"format_version":1,"journal":"#)
}

/// Whether the file begins with a line that `failmap tasks` writes. A sample has a `task_id` too, and other fields.
pub fn is_prompts(path: &Path) -> bool {
    const FIELDS: [&str; 5] = ["task_id", "prompt", "group", "category", "split"];
    let Ok(Some((_, line))) = inspect_text(path).and_then(|mut text| text.next_line()) else { return false };
    json::parse(&line).is_ok_and(|first| {
        let has = |field: &&str| first.get(field).is_some();
        matches!(&first, Value::Object(members) if members.len() == FIELDS.into_iter().filter(has).count())
            && FIELDS[..4].iter().all(has)
    })
}

fn head_without_spaces(path: &Path) -> Vec<u8> {
    let mut head = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(256).read_to_end(&mut head));
    head.retain(|byte| !byte.is_ascii_whitespace());
    head
}
