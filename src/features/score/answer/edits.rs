//! Finds unified diffs and SEARCH/REPLACE blocks in a passage.

use super::super::layout;
use super::passages::{Fencing, Passage};
use super::patch::{Hunk, LineEdit, Patch};

pub enum Item {
    Text(Passage),
    Patch(Patch),
}

/// The patches of a passage and the text between them, in order.
pub fn split(passage: Passage) -> Vec<Item> {
    let lines: Vec<&str> = passage.text.lines().collect();
    let (mut items, mut copied, mut index) = (Vec::new(), 0, 0);
    let text =
        |lines: &[&str]| Item::Text(Passage { text: layout::normalize(&lines.join("\n")), fencing: Fencing::Unfenced });
    let has_replacements = lines.iter().any(|line| is_rule(line, ['<', '-'], "SEARCH"));
    while index < lines.len() {
        let found = if has_replacements {
            replacement(&lines[index..]).map(|(patch, length)| (patch, index..index + length))
        } else {
            diff(&lines[copied..], index - copied, passage.fencing)
                .map(|(patch, span)| (patch, copied + span.start..copied + span.end))
        };
        index += 1;
        if let Some((patch, span)) = found {
            items.extend([text(&lines[copied..span.start]), Item::Patch(patch)]);
            (copied, index) = (span.end, span.end.max(index));
        }
    }
    items.push(if items.is_empty() { Item::Text(passage) } else { text(&lines[copied..]) });
    items
}

/// Such as `<<<<<<< SEARCH`.
fn is_rule<const N: usize>(line: &str, signs: [char; N], word: &str) -> bool {
    let rest = line.trim().trim_start_matches(signs);
    line.trim().len() >= rest.len() + 3 && rest.trim_start() == word
}

/// The block that starts at the first line, and its length. One that is cut short is a patch that cannot apply.
fn replacement(lines: &[&str]) -> Option<(Patch, usize)> {
    if !is_rule(lines[0], ['<', '-'], "SEARCH") {
        return None;
    }
    let end = lines.iter().position(|line| is_rule(line, ['>', '+'], "REPLACE"));
    let middle = end.and_then(|end| lines[..end].iter().position(|line| is_rule(line, ['='], "")));
    let Some((middle, end)) = middle.zip(end) else { return Some((Patch::default(), lines.len())) };
    // Roo Code's form opens with `:start_line:2` and a rule of dashes.
    let hint = lines[..middle].iter().position(|line| is_rule(line, ['-'], "")).filter(|_| lines[1].starts_with(':'));
    let removed = lines[hint.unwrap_or(0) + 1..middle].iter().map(|&line| (LineEdit::Remove, line.to_owned()));
    let added = lines[middle + 1..end].iter().map(|&line| (LineEdit::Add, line.to_owned()));
    let hunk = Hunk { lines: removed.chain(added).collect(), near_line: 0, may_be_inline: true };
    Some((Patch { hunks: vec![hunk] }, end + 1))
}

/// The diff that contains the line at `index`, if that line shows that there is one, and the range of its lines.
fn diff(lines: &[&str], index: usize, fencing: Fencing) -> Option<(Patch, std::ops::Range<usize>)> {
    let (line, next) = (lines[index], lines.get(index + 1).copied().unwrap_or_default());
    let is_header = line.starts_with("@@") || line.starts_with("--- ") && next.starts_with("+++ ");
    // A list in prose has one space after its dash.
    let is_code =
        |line: &str| line[1..].starts_with("  ") || line[1..].starts_with(['\t']) || line[1..].starts_with("def ");
    let is_pair = line.starts_with('-') && next.starts_with('+') && (is_code(line) || fencing == Fencing::Fenced);
    if !(is_header || is_pair || fencing == Fencing::Diff && line.starts_with(['+', '-'])) {
        return None;
    }
    let span = if fencing == Fencing::Unfenced {
        let belongs = |line: &&&str| line.starts_with([' ', '-', '+']) || line.starts_with("def ");
        let start = if is_header { index } else { index - lines[..index].iter().rev().take_while(belongs).count() };
        let is_prose = |pair: &[&str]| match pair[1].chars().next() {
            Some('-' | '+') => pair[0].is_empty() && pair[1][1..].starts_with(' ') && !is_code(pair[1]),
            first => !matches!(first, None | Some(' ' | '@' | '\\')) && !pair[1].starts_with("def "),
        };
        start..lines[index..].windows(2).position(is_prose).map_or(lines.len(), |length| index + length + 1)
    } else {
        0..lines.len()
    };
    Some((hunks(&lines[span.clone()]), span))
}

fn hunks(lines: &[&str]) -> Patch {
    const HEADERS: [&str; 9] = ["--- ", "+++ ", "diff --", "index ", "*** ", "\\ ", "new file ", "Index: ", "===="];
    let is_header = |line: &&str| HEADERS.iter().any(|header| line.starts_with(header)) && !line.starts_with("index =");
    let mut hunks = vec![Hunk::default()];
    for line in lines.iter().copied().filter(|line| !is_header(line)) {
        if let Some(place) = line.strip_prefix("@@") {
            let number = place.trim_start_matches([' ', '-']).split([',', ' ']).next();
            hunks.push(Hunk {
                near_line: number.and_then(|number| number.parse().ok()).unwrap_or(0),
                ..Hunk::default()
            });
        } else if let Some(hunk) = hunks.last_mut() {
            hunk.lines.push(match line.split_at_checked(1) {
                Some(("-", rest)) => (LineEdit::Remove, rest.to_owned()),
                Some(("+", rest)) => (LineEdit::Add, rest.to_owned()),
                Some((" ", rest)) => (LineEdit::Keep, rest.to_owned()),
                _ => (LineEdit::Keep, line.to_owned()),
            });
        }
    }
    hunks.retain(|hunk| hunk.lines.iter().any(|(change, _)| *change != LineEdit::Keep));
    Patch { hunks }
}
