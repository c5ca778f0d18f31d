//! Draws a document as HTML that needs no script.

use super::layout;
use super::model::{Block, Headline};
use super::table::{Align, Table};
use super::text::{Style, Text};

/// What a page has besides its document. The default is a page with no script.
#[derive(Default)]
pub struct Extras<'a> {
    pub style: &'a str,
    pub allows_scripts: bool,
}

pub const PAGE_END: &str = "</body>\n</html>\n";

pub fn document(headline: &Headline, body: &[Block]) -> String {
    format!("{}<main>\n{}</main>\n{PAGE_END}", page_start(headline, &Extras::default()), blocks(body))
}

/// A page up to the end of its headline.
pub fn page_start(headline: &Headline, extras: &Extras) -> String {
    format!(
        include_str!("page.html"),
        scripts = if extras.allows_scripts { "; script-src 'unsafe-inline'" } else { "" },
        style = [include_str!("page.css"), extras.style].concat(),
        title = headline.title,
        status = escape(&headline.status.plain()),
        badge = spans(&headline.status),
        totals = escape(&headline.totals),
        legend = escape(&headline.legend),
    )
}

pub fn blocks(blocks: &[Block]) -> String {
    blocks.iter().filter(|one| !one.is_empty()).map(|one| block(one) + "\n").collect()
}

fn block(block: &Block) -> String {
    match block {
        Block::Section(heading, body) => format!("<section><h2>{}</h2>\n{}</section>", escape(heading), blocks(body)),
        Block::Details(summary, body) => {
            format!("<details><summary>{}</summary>\n{}</details>", spans(summary), blocks(body))
        }
        Block::Paragraph(text) => format!("<p>{}</p>", spans(text)),
        Block::List(items) => {
            let items = items.iter().filter(|item| !item.is_empty()).map(|item| format!("<li>{}</li>\n", lines(item)));
            format!("<ul class=\"plain\" tabindex=\"0\">\n{}</ul>", items.collect::<String>())
        }
        Block::Facts(facts) => {
            let groups = facts.chunk_by(|a, b| a.0 == b.0).map(|group| {
                let values: String =
                    group.iter().map(|(_, text)| format!("<dd>{}</dd>", spans(&text.into()))).collect();
                format!("<dt>{}</dt>{values}\n", group[0].0)
            });
            format!("<dl>\n{}</dl>", groups.collect::<String>())
        }
        Block::Table(one) => table(one),
        Block::Code(_) | Block::Diff(_) => format!("<pre>{}</pre>", lines(block)),
    }
}

fn table(table: &Table) -> String {
    let row = |cells: &[Text], is_header: bool| {
        let cell = |(column, text)| {
            let (tag, scope) = match (is_header, column) {
                (true, _) => ("th", " scope=\"col\""),
                (false, 0) => ("th", " scope=\"row\""),
                (false, _) => ("td", ""),
            };
            let class = match table.alignment(column) {
                Align::Left => "",
                Align::Center => " class=\"center\"",
                Align::Right => " class=\"right\"",
            };
            format!("<{tag}{scope}{class}>{}</{tag}>", spans(text))
        };
        format!("<tr>{}</tr>\n", cells.iter().enumerate().map(cell).collect::<String>())
    };
    let header = if table.header.is_empty() { String::new() } else { row(&table.header_row(), true) };
    let rows: String = table.rows.iter().map(|cells| row(cells, false)).collect();
    format!("<div class=\"table\" tabindex=\"0\"><table>\n{header}{rows}</table></div>")
}

fn lines(block: &Block) -> String {
    layout::block_lines(block).iter().map(spans).collect::<Vec<_>>().join("\n")
}

fn spans(text: &Text) -> String {
    text.draw(|style, text| {
        let text = escape(text);
        match style {
            Style::Plain => text,
            Style::Strong | Style::Name => format!("<b>{text}</b>"),
            Style::Dim => format!("<span class=\"muted\">{text}</span>"),
            Style::Good | Style::Success | Style::Added => format!("<span class=\"good\">{text}</span>"),
            Style::Warning => format!("<span class=\"warning\">{text}</span>"),
            Style::Bad | Style::Removed => format!("<span class=\"bad\">{text}</span>"),
            Style::Quoted => format!("<code>{text}</code>"),
            Style::Link => format!("<a href=\"{text}\">{text}</a>"),
            Style::RemovedWord | Style::AddedWord => format!("<mark>{text}</mark>"),
        }
    })
}

/// For the content and the double-quoted attributes of HTML and XML. The text must be printable already.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '&' => escaped += "&amp;",
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '"' => escaped += "&quot;",
            _ => escaped.push(c),
        }
    }
    escaped
}
