//! Cuts a completion at its fences and tags, and drops its thinking.

use super::super::layout::{indentation, is_significant};
use super::captions;
use super::markers::{self, Marker, MarkerKind};

/// A stretch of the text without markup. It ends with a line end.
#[derive(Debug)]
pub struct Passage {
    pub text: String,
    pub fencing: Fencing,
}

impl Passage {
    /// The caption that the name of a tag or a JSON key stands for.
    pub fn caption_for(name: &str) -> Option<Self> {
        captions::of_name(name).map(|text| Self { text: text.to_owned(), fencing: Fencing::Unfenced })
    }
}

/// How a passage is fenced, which says how likely it is to be code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fencing {
    Unfenced,
    /// In a fence that names no language or is never closed, so it may be code or prose.
    Fenced,
    /// In a closed fence that is labelled as Python: all of it is meant as code.
    Python,
    Diff,
    OtherLanguage,
    Thinking,
}

#[derive(Clone, Copy)]
struct Fence {
    fencing: Fencing,
    /// Its column, which is not 0 inside a list.
    column: usize,
}

pub fn split(text: &str) -> Vec<Passage> {
    let mut splitter = Splitter { text, passages: Vec::new(), start: 0, fence: None };
    let (mut thinking, mut has_thought) = (Vec::<String>::new(), false);
    let markers = markers::find(text);
    let answer = markers.iter().position(|marker| marker.kind == MarkerKind::AnswerStarts).unwrap_or(0);
    for Marker { span, kind, is_doubtful } in markers.into_iter().skip(answer) {
        if span.start < splitter.start || is_doubtful && thinking.is_empty() {
            continue;
        }
        if thinking.is_empty() {
            splitter.cut(span.start);
        }
        splitter.start = span.end;
        match kind {
            MarkerKind::ThinkingStarts(name) => thinking.push(name),
            MarkerKind::ThinkingEnds(name) if !thinking.is_empty() => {
                // A model may open with one spelling and close with another.
                thinking.truncate(thinking.iter().position(|open| *open == name).unwrap_or(0));
                (has_thought, splitter.fence) = (true, None);
            }
            MarkerKind::FoldEnds if thinking.last().is_some_and(|open| open == markers::DETAILS_TAG) => {
                drop(thinking.pop())
            }
            MarkerKind::ThinkingEnds(_) if has_thought && text[span.end..].trim_start().is_empty() => {}
            // The prompt opened the thinking.
            MarkerKind::ThinkingEnds(_) | MarkerKind::AnswerStarts => {
                splitter.passages.clear();
                (thinking, has_thought, splitter.fence) = (Vec::new(), true, None);
            }
            // A model that is not stopped goes on with another document.
            MarkerKind::TurnEnds if !splitter.passages.is_empty() || !thinking.is_empty() => return splitter.passages,
            MarkerKind::Opens(name) if thinking.is_empty() && !splitter.passages.is_empty() => {
                splitter.passages.extend(Passage::caption_for(&name));
            }
            MarkerKind::Fence if thinking.is_empty() => splitter.pass_fence(span.start),
            _ => {}
        }
    }
    if thinking.is_empty() {
        splitter.cut(text.len());
    }
    splitter.passages
}

struct Splitter<'a> {
    text: &'a str,
    passages: Vec<Passage>,
    /// The start of the passage that is being read.
    start: usize,
    fence: Option<Fence>,
}

impl Splitter<'_> {
    fn cut(&mut self, end: usize) {
        let mut text = &self.text[self.start..end];
        // The line numbers of a plain file stay as they are.
        while let Some((_, rest)) = text.split_once('\n').filter(|(line, _)| self.start > 0 && line.trim().is_empty()) {
            text = rest;
        }
        let Fence { fencing, column } = self.fence.unwrap_or(Fence { fencing: Fencing::Unfenced, column: 0 });
        if fencing != Fencing::Thinking && !text.trim().is_empty() {
            let is_closed = self.text[end..].starts_with(['`', '~']);
            let fencing = if fencing == Fencing::Python && !is_closed { Fencing::Fenced } else { fencing };
            self.passages.push(Passage { text: without_prefix(text, column), fencing });
        }
    }

    /// Opens or closes a block. A fence that names a language always opens one, since a closing fence may be missing.
    fn pass_fence(&mut self, at: usize) {
        let rest = &self.text[self.start..];
        let line = &rest[..rest.find(['\n', '`']).unwrap_or(rest.len())];
        let info = line.trim_start_matches([' ', '{', '.']);
        let (word, after) = info.split_at(info.find(|c: char| !c.is_ascii_alphanumeric()).unwrap_or(info.len()));
        let ends_line = rest[line.len()..].starts_with('\n');
        let labelled = match word.to_ascii_lowercase().as_str() {
            "python" | "py" | "python3" | "py3" => Some(Fencing::Python),
            "diff" | "patch" | "udiff" => Some(Fencing::Diff),
            name if markers::is_thinking(name) && after.len() < 2 => Some(Fencing::Thinking),
            "" => None,
            _ => (line == word && ends_line).then_some(Fencing::OtherLanguage),
        };
        // What follows the label is a title, unless the code starts on the fence's own line.
        let starts_code = ["def ", "import ", "from ", "return ", "class ", "@"]
            .iter()
            .any(|start| after.trim_start().starts_with(start));
        if labelled.is_some() {
            self.start += line.len() - if starts_code || !ends_line { after.trim_start().len() } else { 0 };
        }
        let is_lead = |c: &char| c.is_ascii_digit() || " \t-*.)".contains(*c);
        let column = self.text[..at].chars().rev().take_while(is_lead).count();
        let column = if column == at || self.text[..at - column].ends_with('\n') { column } else { 0 };
        let unlabelled = self.fence.is_none().then_some(Fencing::Fenced);
        self.fence = labelled.or(unlabelled).map(|fencing| Fence { fencing, column });
    }
}

/// Takes off what a list or a quotation put before every line.
fn without_prefix(text: &str, column: usize) -> String {
    let lines = || text.trim_end().lines();
    let is_quoted = lines().all(|line| line.starts_with('>') && !line.starts_with(">>>"));
    let is_listed = lines().all(|line| indentation(line) >= column || !is_significant(line));
    let width = |line: &str| match line.starts_with("> ") {
        _ if !is_quoted => indentation(line).min(if is_listed { column } else { 0 }),
        has_space => 1 + usize::from(has_space),
    };
    lines().flat_map(|line| [&line[width(line)..], "\n"]).collect()
}
