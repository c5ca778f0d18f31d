//! Draws a document for a terminal or a log. Colours are always written, and the stream strips unwanted ones.

use anstyle::AnsiColor::{Green, Red, Yellow};

use super::layout;
use super::model::{Block, Headline};
use super::text::{Style, Text};

/// Each block, followed by an empty line.
pub fn blocks(blocks: &[Block]) -> String {
    blocks.iter().filter(|one| !one.is_empty()).map(|one| block(one) + "\n").collect()
}

/// One block, with no empty line after it.
pub fn block(block: &Block) -> String {
    layout::block_lines(block).iter().map(line).collect()
}

pub fn headline(Headline { status, totals, legend, .. }: &Headline) -> String {
    let legend = if legend.is_empty() { String::new() } else { line(&Style::Dim.text(legend)) };
    legend + &line(&(status.clone() + "  " + totals))
}

pub fn line(text: &Text) -> String {
    text.draw(|style, text| format!("{0}{text}{0:#}", ansi(style))) + "\n"
}

fn ansi(style: Style) -> anstyle::Style {
    let plain = anstyle::Style::new();
    match style {
        Style::Plain | Style::Quoted => plain,
        Style::Strong | Style::Name => plain.bold(),
        Style::Dim | Style::Link => plain.dimmed(),
        Style::Good | Style::Added => Green.on_default(),
        Style::Success => Green.on_default().bold(),
        Style::Warning => Yellow.on_default().bold(),
        Style::Bad => Red.on_default().bold(),
        Style::Removed => Red.on_default(),
        Style::RemovedWord => Red.on_default().invert(),
        Style::AddedWord => Green.on_default().invert(),
    }
}
