//! Draws a document as Markdown, for a pull request or a step summary.
//!
//! Lists and details go into HTML blocks, where Markdown is not parsed and GitHub makes no links or mentions.

use std::slice;

use super::layout;
use super::model::{Block, Headline};
use super::table::{Align, Table};
use super::text::{Style, Text};
use crate::text::count;

/// GitHub drops a step summary of more than 1 MiB.
pub const MAX_BYTES: usize = 1_000_000;
/// This much is kept free for the line that says what was left out.
const RESERVED_BYTES: usize = 200;
/// The first few details of a section start unfolded, unless they are long.
const MAX_OPEN: usize = 10;
const MAX_OPEN_LINES: usize = 60;

/// Where a text stands, which decides what must be escaped.
#[derive(Clone, Copy, PartialEq)]
enum EscapeContext {
    Markdown,
    HtmlBlock,
}

/// A piece of the page that is kept or left out as a whole.
struct Chunk {
    text: String,
    is_details: bool,
}

/// At most `max_bytes` long. If not everything fits, details are the first to be left out.
pub fn document(headline: &Headline, body: &[Block], max_bytes: usize) -> String {
    let Headline { title, status, totals, legend } = headline;
    let mut page = format!("## {title}: {}\n\n", status.plain());
    for text in [totals, legend].into_iter().filter(|text| !text.is_empty()) {
        page += &format!("{}\n\n", escape(text, EscapeContext::Markdown));
    }
    let Some(mut room) = max_bytes.checked_sub(page.len() + RESERVED_BYTES) else { return String::new() };
    let (mut parts, mut left_out) = (parts(body), 0);
    let mut by_priority: Vec<&mut Chunk> = parts.iter_mut().collect();
    by_priority.sort_by_key(|part| part.is_details);
    for part in by_priority {
        if let Some(rest) = room.checked_sub(part.text.len()) {
            room = rest;
        } else {
            part.text.clear();
            left_out += 1;
        }
    }
    page.extend(parts.into_iter().map(|part| part.text));
    if left_out > 0 {
        page += &format!("Not shown: {} of this report. The JSON report has everything.\n\n", count(left_out, "part"));
    }
    page
}

fn parts(blocks: &[Block]) -> Vec<Chunk> {
    let mut all = Vec::new();
    for (index, block) in blocks.iter().filter(|block| !block.is_empty()).enumerate() {
        let text = match block {
            Block::Section(heading, _) => format!("### {}\n", escape(heading, EscapeContext::Markdown)),
            Block::Details(summary, body) => {
                let (summary, body) = (spans(summary, EscapeContext::HtmlBlock), preformatted(body));
                let open = if index < MAX_OPEN && body.lines().count() <= MAX_OPEN_LINES { " open" } else { "" };
                format!("<details{open}><summary>{summary}</summary>\n\n{body}\n</details>\n")
            }
            Block::Paragraph(text) => spans(text, EscapeContext::Markdown) + "\n",
            // Markdown has no table without a header.
            Block::Table(one) if !one.header.is_empty() => table(one),
            Block::Table(_) | Block::List(_) | Block::Facts(_) | Block::Code(_) | Block::Diff(_) => {
                preformatted(slice::from_ref(block))
            }
        };
        all.push(Chunk { text: text + "\n", is_details: matches!(block, Block::Details(..)) });
        if let Block::Section(_, body) = block {
            all.extend(parts(body));
        }
    }
    all
}

fn table(table: &Table) -> String {
    let row = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let rule = |column| match table.alignment(column) {
        Align::Left => "---|",
        Align::Center => ":-:|",
        Align::Right => "--:|",
    };
    let header = row(table.header.iter().map(|title| escape(title, EscapeContext::Markdown)).collect());
    let rules: String = (0..table.header.len()).map(rule).collect();
    let rows =
        table.rows.iter().map(|cells| row(cells.iter().map(|cell| spans(cell, EscapeContext::Markdown)).collect()));
    format!("{header}|{rules}\n{}", rows.collect::<String>())
}

fn preformatted(blocks: &[Block]) -> String {
    let span = |style, text: &str| match escape(text, EscapeContext::HtmlBlock) {
        address if style == Style::Link => format!("<a href=\"{address}\">{address}</a>"),
        text => text,
    };
    let lines: Vec<String> = layout::lines(blocks).iter().map(|line| line.draw(span)).collect();
    format!("<pre>{}</pre>\n", lines.join("\n"))
}

fn spans(text: &Text, place: EscapeContext) -> String {
    text.draw(|style, text| match (style, escape(text, place)) {
        (Style::Quoted | Style::Name, text) => format!("<code>{text}</code>"),
        (Style::Strong | Style::Success | Style::Warning | Style::Bad, text) => format!("<b>{text}</b>"),
        (_, text) => text,
    })
}

/// A character reference is never markup, a link or the end of a cell. Links and code spans are
/// broken up in HTML blocks too, since some renderers parse Markdown there.
fn escape(text: &str, place: EscapeContext) -> String {
    let mut escaped = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + c.len_utf8()..]);
        let is_active = match c {
            '`' => true,
            '(' => before.ends_with(']'),
            _ if place == EscapeContext::HtmlBlock => false,
            // An underscore inside a word is not emphasis, and names are full of them.
            '_' => !(before.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric)),
            ':' => after.starts_with("//"),
            '.' => before.ends_with("www"),
            _ => "\\*[]|~$".contains(c),
        };
        match c {
            '&' => escaped += "&amp;",
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            _ if is_active => escaped += &format!("&#{};", u32::from(c)),
            _ => escaped.push(c),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_never_markup() {
        let text = "<b>|*x* _y_ test_dot [a](http://www.b) `c`";
        assert_eq!(
            escape(text, EscapeContext::HtmlBlock),
            "&lt;b&gt;|*x* _y_ test_dot [a]&#40;http://www.b) &#96;c&#96;"
        );
        assert_eq!(
            escape(text, EscapeContext::Markdown),
            "&lt;b&gt;&#124;&#42;x&#42; &#95;y&#95; test_dot &#91;a&#93;&#40;http&#58;//www&#46;b) &#96;c&#96;"
        );
    }
}
