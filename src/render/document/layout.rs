//! Lays blocks out as lines of a fixed-width font: for the terminal, for `<pre>`, and for JUnit and annotations.

use similar::ChangeTag;

use super::model::Block;
use super::table::Table;
use super::text::{Style, Text};

/// The lines of blocks that follow each other with no space between them.
pub(super) fn lines(blocks: &[Block]) -> Vec<Text> {
    blocks.iter().filter(|block| !block.is_empty()).flat_map(block_lines).collect()
}

/// Like [`lines`], without styles.
pub fn plain_lines(blocks: &[Block]) -> Vec<String> {
    lines(blocks).iter().map(Text::plain).collect()
}

pub(super) fn block_lines(block: &Block) -> Vec<Text> {
    match block {
        Block::Section(heading, body) => {
            let mut lines = vec![Style::Strong.text(heading)];
            for block in body.iter().filter(|block| !block.is_empty()) {
                lines.push(Text::default());
                // Details indent their own body, and their first line serves as a heading.
                let is_details = matches!(block, Block::Details(..));
                lines.extend(if is_details { block_lines(block) } else { indented(block_lines(block)) });
            }
            lines
        }
        Block::Details(summary, body) => [vec![summary.clone()], indented(lines(body))].concat(),
        Block::Paragraph(text) => vec![text.clone()],
        Block::List(blocks) => lines(blocks),
        Block::Facts(facts) => {
            Table::new(facts.iter().map(|(label, text)| [Style::Dim.text(label), text.into()])).lines()
        }
        Block::Table(table) => table.lines(),
        Block::Code(lines) => indented(lines.clone()),
        Block::Diff(lines) => lines.iter().map(|(tag, parts)| diff_line(*tag, parts)).collect(),
    }
}

fn indented(lines: Vec<Text>) -> Vec<Text> {
    lines.into_iter().map(|line| if line.is_empty() { line } else { Text::from("  ") + line }).collect()
}

fn diff_line(tag: ChangeTag, parts: &[String]) -> Text {
    let (sign, styles) = match tag {
        ChangeTag::Equal if parts.iter().all(String::is_empty) => return Text::default(),
        ChangeTag::Equal => ("  ", [Style::Plain; 2]),
        ChangeTag::Delete => ("- ", [Style::Removed, Style::RemovedWord]),
        ChangeTag::Insert => ("+ ", [Style::Added, Style::AddedWord]),
    };
    styles[0].text(sign) + Text(styles.into_iter().cycle().zip(parts.iter().cloned()).collect())
}
