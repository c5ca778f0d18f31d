//! Cuts a completion at its fences and tags, and drops its thinking.

use super::super::layout::{is_significant, margin};
use super::markers::{self, Marker, Sign};

/// A stretch of the text without markup. It ends with a line end.
#[derive(Debug)]
pub struct Passage {
    pub text: String,
    pub setting: Setting,
}

/// What the text around a passage says of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Setting {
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
    setting: Setting,
    /// Where it stands in its line, as it does in a list.
    column: usize,
}

pub fn split(text: &str) -> Vec<Passage> {
    let mut cutter = Cutter { text, passages: Vec::new(), start: 0, fence: None };
    let (mut thinking, mut has_thought) = (Vec::<String>::new(), false);
    let markers = markers::find(text);
    let answer = markers.iter().position(|marker| marker.sign == Sign::AnswerStarts).unwrap_or(0);
    for Marker { span, sign, is_doubtful } in markers.into_iter().skip(answer) {
        if span.start < cutter.start || is_doubtful && thinking.is_empty() {
            continue;
        }
        if thinking.is_empty() {
            cutter.cut(span.start);
        }
        cutter.start = span.end;
        match sign {
            Sign::ThinkingStarts(name) => thinking.push(name),
            Sign::ThinkingEnds(name) if !thinking.is_empty() => {
                // A model may open with one spelling and close with another.
                thinking.truncate(thinking.iter().position(|open| *open == name).unwrap_or(0));
                (has_thought, cutter.fence) = (true, None);
            }
            Sign::FoldEnds if thinking.last().is_some_and(|open| open == markers::FOLD) => drop(thinking.pop()),
            Sign::ThinkingEnds(_) if has_thought && text[span.end..].trim_start().is_empty() => {}
            // The prompt opened the thinking.
            Sign::ThinkingEnds(_) | Sign::AnswerStarts => {
                cutter.passages.clear();
                (thinking, has_thought, cutter.fence) = (Vec::new(), true, None);
            }
            // A model that is not stopped goes on with another document.
            Sign::TurnEnds if !cutter.passages.is_empty() || !thinking.is_empty() => return cutter.passages,
            Sign::Fence if thinking.is_empty() => cutter.pass_fence(span.start),
            _ => {}
        }
    }
    if thinking.is_empty() {
        cutter.cut(text.len());
    }
    cutter.passages
}

struct Cutter<'a> {
    text: &'a str,
    passages: Vec<Passage>,
    /// Of the passage that is being read.
    start: usize,
    fence: Option<Fence>,
}

impl Cutter<'_> {
    fn cut(&mut self, end: usize) {
        let mut text = &self.text[self.start..end];
        // The line numbers of a plain file stay as they are.
        while let Some((_, rest)) = text.split_once('\n').filter(|(line, _)| self.start > 0 && line.trim().is_empty()) {
            text = rest;
        }
        let Fence { setting, column } = self.fence.unwrap_or(Fence { setting: Setting::Unfenced, column: 0 });
        if setting != Setting::Thinking && !text.trim().is_empty() {
            let is_closed = self.text[end..].starts_with(['`', '~']);
            let setting = if setting == Setting::Python && !is_closed { Setting::Fenced } else { setting };
            self.passages.push(Passage { text: without_margin(text, column), setting });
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
            "python" | "py" | "python3" | "py3" => Some(Setting::Python),
            "diff" | "patch" | "udiff" => Some(Setting::Diff),
            name if markers::is_thinking(name) && after.len() < 2 => Some(Setting::Thinking),
            "" => None,
            _ => (line == word && ends_line).then_some(Setting::OtherLanguage),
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
        let unlabelled = self.fence.is_none().then_some(Setting::Fenced);
        self.fence = labelled.or(unlabelled).map(|setting| Fence { setting, column });
    }
}

/// Takes off what a list or a quotation put before every line.
fn without_margin(text: &str, column: usize) -> String {
    let lines = || text.trim_end().lines();
    let is_quoted = lines().all(|line| line.starts_with('>') && !line.starts_with(">>>"));
    let is_listed = lines().all(|line| margin(line) >= column || !is_significant(line));
    let width = |line: &str| match line.starts_with("> ") {
        _ if !is_quoted => margin(line).min(if is_listed { column } else { 0 }),
        has_space => 1 + usize::from(has_space),
    };
    lines().flat_map(|line| [&line[width(line)..], "\n"]).collect()
}
