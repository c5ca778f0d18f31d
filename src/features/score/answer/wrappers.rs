//! Takes code out of what an agent wraps it in: the JSON of a tool call, or a shell's here-document.

use super::super::layout;
use super::markers;
use super::passages::{self, Fencing, Passage};
use crate::case::{Value, json};

const DEFINITION: &str = "def solve";

/// What the passage wraps, or else the passage itself.
pub fn open(passage: Passage) -> Vec<Passage> {
    let text = passage.text.trim();
    let mut inside = Vec::new();
    if text.starts_with(['{', '[', '"']) && text.contains(DEFINITION) {
        if let Ok(value) = json::parse(text.as_bytes()) {
            add_strings(&value, &mut inside);
        }
    } else if passage.fencing == Fencing::OtherLanguage {
        inside = here_documents(text);
    }
    if inside.is_empty() { vec![passage] } else { inside }
}

fn add_strings(value: &Value, found: &mut Vec<Passage>) {
    match value {
        Value::List(items) => items.iter().for_each(|item| add_strings(item, found)),
        Value::Object(members) => {
            for (key, value) in members.iter() {
                let (key, start) = (key.to_display().to_lowercase(), found.len());
                if !markers::is_thinking(&key) {
                    add_strings(value, found);
                }
                if let Some(caption) = Passage::caption_for(&key).filter(|_| found.len() > start) {
                    found.insert(start, caption);
                }
            }
        }
        // The arguments of a tool call are JSON within JSON.
        Value::Text(text) if text.to_display().contains(DEFINITION) => {
            found.extend(passages::split(&layout::normalize(&text.to_display())).into_iter().flat_map(open));
        }
        _ => {}
    }
}

/// The text between each `<<EOF` and its `EOF`, or the end if it was cut short.
fn here_documents(script: &str) -> Vec<Passage> {
    let (mut lines, mut found) = (script.lines(), Vec::new());
    while let Some(line) = lines.next() {
        let Some((command, rest)) = line.split_once("<<") else { continue };
        let word = rest.trim_start_matches(['-', ' ', '\'', '"']).split([' ', '\'', '"']).next().unwrap_or_default();
        // In other languages it is a shift.
        if ["cat", "tee", "python", "apply_patch"].iter().any(|name| command.contains(name))
            && word.starts_with(char::is_uppercase)
        {
            let inside = lines.by_ref().take_while(|line| line.trim() != word);
            found.push(Passage { text: inside.flat_map(|line| [line, "\n"]).collect(), fencing: Fencing::Fenced });
        }
    }
    found
}
