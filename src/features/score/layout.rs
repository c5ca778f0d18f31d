//! Moves and edits Python source without changing what it means.

use std::ops::Range;

use crate::syntax;

/// The source as Python reads it: without a byte order mark, and with `\n` ending every line.
pub fn normalize(source: &str) -> String {
    let mut text = source.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    if !text.ends_with('\n') {
        text.push('\n');
    }
    text
}

/// How many spaces and tabs a line starts with.
pub fn indentation(line: &str) -> usize {
    line.len() - line.trim_start_matches([' ', '\t']).len()
}

/// Whether a line holds more than white space or a comment.
pub fn is_significant(line: &str) -> bool {
    !matches!(line.trim_start().chars().next(), None | Some('#'))
}

/// Each line with its offset and its line end.
pub fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.split_inclusive('\n').scan(0, |offset, line| Some((std::mem::replace(offset, *offset + line.len()), line)))
}

/// Moves top-level code one level in.
pub fn indent(code: &str) -> String {
    let starts = lines_outside_strings(code, "").into_iter().filter(|(_, line)| *line != "\n");
    edit(code, starts.map(|(start, _)| (start..start, "    ".to_owned())))
}

/// Takes up to `width` characters of indentation from each line of code whose first statement has that indentation.
pub fn dedent(code: &str, width: usize) -> String {
    if width == 0 {
        return code.to_owned();
    }
    let starts = lines_outside_strings(code, "if 1:\n").into_iter();
    edit(code, starts.map(|(start, line)| (start..start + indentation(line).min(width), String::new())))
}

/// The lines that do not continue a string. `header` makes a module of the code; if that is invalid, all lines count.
fn lines_outside_strings<'a>(code: &'a str, header: &str) -> Vec<(usize, &'a str)> {
    let can_span_lines = ["\"\"\"", "'''", "\\\n"].iter().any(|sign| code.contains(sign));
    let tree = can_span_lines.then(|| syntax::parse(&[header, code].concat()).ok()).flatten();
    let strings = tree.map(|tree| syntax::string_spans(tree.tokens())).unwrap_or_default();
    let is_in_string = |offset: usize| {
        strings.get(strings.partition_point(|span| span.end <= offset)).is_some_and(|span| span.start < offset)
    };
    lines(code).filter(|(start, _)| !is_in_string(header.len() + start)).collect()
}

/// Replaces ranges of `source`, which must be in order and must not overlap.
pub fn edit(source: &str, edits: impl IntoIterator<Item = (Range<usize>, String)>) -> String {
    let (mut edited, mut copied) = (String::with_capacity(source.len()), 0);
    for (range, replacement) in edits {
        edited.push_str(&source[copied..range.start]);
        edited.push_str(&replacement);
        copied = range.end;
    }
    edited + &source[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn moving_code_leaves_the_inside_of_strings_alone() {
        let code = "if a:\n\tb = '''\n  c'''\nd = f\"\"\"{b}\n e\"\"\"\n";
        let indented = "    if a:\n    \tb = '''\n  c'''\n    d = f\"\"\"{b}\n e\"\"\"\n";
        assert_eq!((indent(code), dedent(indented, 4)), (indented.to_owned(), code.to_owned()));
    }
}
