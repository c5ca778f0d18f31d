//! Takes code out of a listing: an interactive session, or lines with their numbers.

use super::super::layout::{self, indentation};
use super::passages::Passage;
use crate::syntax;

const DEFINITION: &str = "def solve";
/// What may stand between a line's number and its code.
const SEPARATORS: [char; 8] = ['|', ':', '.', ')', ']', '\t', '│', '→'];

/// The passage with the prompts or the numbers gone, if `solve` is defined behind them.
pub fn open(passage: Passage) -> Passage {
    if !passage.text.contains(DEFINITION) {
        return passage;
    }
    let text = without_prompts(&passage.text).or_else(|| without_numbers(&passage.text));
    Passage { text: text.unwrap_or(passage.text), ..passage }
}

/// The code after `>>> ` or `... `, or after IPython's `In [1]: ` or `...: `.
fn after_prompt(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let numbered =
        line.strip_prefix("In [").and_then(|rest| rest.trim_start_matches(char::is_numeric).strip_prefix("]:"));
    let rest = numbered.or_else(|| [">>>", "...:", "..."].iter().find_map(|prompt| line.strip_prefix(prompt)))?;
    rest.strip_prefix(' ').or(rest.is_empty().then_some(rest))
}

/// What the session printed is dropped, up to the next prompt or blank line.
fn without_prompts(text: &str) -> Option<String> {
    let defines = |line: &str| after_prompt(line).is_some_and(|code| code.starts_with(DEFINITION));
    // Inside a docstring, a session is an example.
    if !text.lines().any(defines) || syntax::parse(text).is_ok() {
        return None;
    }
    let (mut code, mut is_in_session, mut is_output) = (String::new(), false, false);
    for line in text.lines() {
        match after_prompt(line) {
            Some(typed) => {
                (is_in_session, is_output) = (true, false);
                code.push_str(typed);
            }
            None if line.trim().is_empty() => (is_in_session, is_output) = (false, false),
            // Some sessions show no prompt before the lines that continue a statement.
            None if is_in_session && (is_output || indentation(line) == 0) => {
                is_output = true;
                continue;
            }
            None => code.push_str(line),
        }
        code.push('\n');
    }
    Some(code)
}

/// A line's number, as in `7`, `L7` or `[7`, and the text after it.
fn numbered(line: &str) -> Option<(u64, &str)> {
    let line = line.trim_start_matches(' ');
    let line = ["Line ", "L", "[", "("].iter().find_map(|lead| line.strip_prefix(lead)).unwrap_or(line);
    let rest = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_apart = rest.is_empty() || rest.starts_with(' ') || rest.starts_with(SEPARATORS);
    Some((line[..line.len() - rest.len()].parse().ok().filter(|_| is_apart)?, rest))
}

/// Replaces each run of lines whose numbers count up by one, and that defines `solve`.
fn without_numbers(text: &str) -> Option<String> {
    let lines: Vec<&str> = text.lines().collect();
    let follows =
        |a: &&str, b: &&str| numbered(a).zip(numbered(b)).is_some_and(|(a, b)| a.0.checked_add(1) == Some(b.0));
    let (mut result, mut has_changed) = (String::new(), false);
    for run in lines.chunk_by(follows) {
        let code = run.iter().any(|line| line.contains(DEFINITION)).then(|| code_of(run)).flatten();
        has_changed |= code.is_some();
        result.push_str(&code.unwrap_or_else(|| run.join("\n") + "\n"));
    }
    has_changed.then_some(result)
}

fn code_of(run: &[&str]) -> Option<String> {
    let rests: Vec<&str> = run.iter().map(|line| Some(numbered(line)?.1)).collect::<Option<_>>()?;
    let separator = rests[0].trim_start_matches(' ').chars().next().filter(|first| SEPARATORS.contains(first));
    let stripped = rests.iter().map(|rest| {
        let after = separator.and_then(|separator| rest.trim_start_matches(' ').strip_prefix(separator));
        after.unwrap_or(rest).to_owned()
    });
    // Numbers that are aligned to the left leave the code in one column, whatever their length.
    let in_columns = run.iter().zip(&rests).map(|(line, rest)| " ".repeat(line.len() - rest.len()) + rest);
    let at_left_edge = |lines: Vec<String>| {
        let width = lines.iter().filter(|line| layout::is_significant(line)).map(|line| indentation(line)).min();
        lines.iter().flat_map(|line| [&line[indentation(line).min(width.unwrap_or(0))..], "\n"]).collect::<String>()
    };
    let [stripped, in_columns] = [stripped.collect(), in_columns.collect()].map(at_left_edge);
    if separator.is_none() && syntax::parse(&in_columns).is_ok() {
        return Some(in_columns);
    }
    // A listing with an error in it is still the answer, but a numbered list of sentences is none.
    let is_listing = run.len() > 1 && stripped.lines().any(|line| line.starts_with(DEFINITION));
    (is_listing || syntax::parse(&stripped).is_ok()).then_some(stripped)
}
