//! Turns a page that a browser saved into the text that copying it would give.
//!
//! The site's markup is not published, so only the meaning of standard elements is relied on. The
//! digest then proves each script.

use html5gum::emitters::callback::{CallbackEmitter, CallbackEvent};
use html5gum::{Span, Tokenizer};
use mailparse::MailParseError;

use super::lines;

/// Text that merely starts with `<`, such as a link above a pasted page, is not markup.
#[rustfmt::skip]
const FIRST_TAGS: &[&str] = &[
    "!doctype", "?xml", "html", "head", "body", "meta", "title", "link", "style", "script", "main", "article",
    "section", "nav", "div", "h1", "pre",
];
/// Elements whose content is not part of the text.
const HIDDEN_ELEMENTS: &[&str] = &["caption", "iframe", "noscript", "script", "select", "style", "svg", "title"];
/// Elements that stand on lines of their own.
#[rustfmt::skip]
const BLOCKS: &[&str] = &[
    "address", "article", "aside", "blockquote", "body", "button", "dd", "details", "div", "dl", "dt", "figcaption",
    "figure", "footer", "form", "h1", "h2", "h3", "h4", "h5", "h6", "header", "hr", "li", "main", "nav", "ol", "p",
    "section", "summary", "ul",
];
/// How the lines start that a style sheet may set apart where the markup does not.
const LINE_STARTS: [&str; 4] = ["Exit ", "SHA-256 / ", lines::CASE_DIGEST, "Observations recorded using "];
/// The parser keeps every header and part in memory, and one may be a single line.
const MAX_MHTML_LINES: usize = 1_000_000;

#[derive(Debug, Clone, Copy)]
pub enum Markup {
    Html,
    /// HTML and its images in one MIME message.
    Mhtml,
}

impl Markup {
    pub fn detect(head: &[u8]) -> Option<Self> {
        let head = String::from_utf8_lossy(head.trim_ascii_start()).to_ascii_lowercase();
        if let Some(tag) = head.strip_prefix('<') {
            let follows_comment =
                || tag.starts_with("!-- saved from") || tag.contains("<html") || tag.contains("<!doctype");
            let is_html =
                FIRST_TAGS.iter().any(|name| tag.starts_with(name)) || tag.starts_with("!--") && follows_comment();
            return is_html.then_some(Self::Html);
        }
        let is_header = |line: &&str| {
            line.starts_with([' ', '\t']) || line.split(' ').next().is_some_and(|name| name.ends_with(':'))
        };
        let mut headers = head.lines().take_while(is_header);
        headers
            .any(|line| line.starts_with("mime-version:") || line.starts_with("from: <saved by"))
            .then_some(Self::Mhtml)
    }

    pub fn to_text(self, saved: &[u8]) -> Result<Vec<u8>, MailParseError> {
        let mut text = Vec::new();
        match self {
            Self::Html => text = flatten(saved),
            Self::Mhtml if memchr::memchr_iter(b'\n', saved).count() > MAX_MHTML_LINES => {
                return Err(MailParseError::Generic("it has more than the limit of 1 million lines"));
            }
            Self::Mhtml => {
                for part in mailparse::parse_mail(saved)?.parts().filter(|part| part.ctype.mimetype.contains("html")) {
                    text.extend(flatten(&part.get_body_raw()?));
                }
            }
        }
        Ok(text)
    }
}

fn flatten(html: &[u8]) -> Vec<u8> {
    let (mut layout, mut tag, mut is_decoration) = (Layout::default(), String::new(), false);
    let mut emitter = CallbackEmitter::new(|event: CallbackEvent<'_>, _: Span<()>| {
        match event {
            CallbackEvent::OpenStartTag { name } => {
                (tag, is_decoration) = (String::from_utf8_lossy(name).into(), false)
            }
            CallbackEvent::AttributeName { name } => is_decoration |= name == b"aria-hidden",
            CallbackEvent::CloseStartTag { self_closing } => {
                layout.start(&tag, is_decoration);
                if self_closing {
                    layout.end(&tag);
                }
            }
            CallbackEvent::EndTag { name } => layout.end(&String::from_utf8_lossy(name)),
            CallbackEvent::String { value } => layout.write(value),
            _ => {}
        }
        None::<()>
    });
    emitter.naively_switch_states(true);
    Tokenizer::new_with_emitter(html, emitter).for_each(drop);
    layout.end_line();
    layout.text
}

/// Where a stage's script is in the text: after its `Exit` line, and before its table.
#[derive(Clone, Copy)]
struct ScriptSpan {
    start: usize,
    /// The end of the `pre` element, once there has been one.
    end: Option<usize>,
}

#[derive(Default)]
struct Layout {
    text: Vec<u8>,
    line_start: usize,
    /// The element that is being left out, and how many of its name are open.
    hidden_element: Option<(String, usize)>,
    is_in_pre: bool,
    /// Where the current cell starts, inside a row of a table.
    cell_start: Option<usize>,
    listing: Option<ScriptSpan>,
}

impl Layout {
    fn start(&mut self, tag: &str, is_decoration: bool) {
        if let Some((name, open)) = &mut self.hidden_element {
            *open += usize::from(name == tag);
            return;
        }
        // Line numbers and a button for copying are no part of a script or a value.
        let is_exact = self.is_in_pre || self.cell_start.is_some();
        if HIDDEN_ELEMENTS.contains(&tag) || is_exact && (tag == "button" || tag == "span" && is_decoration) {
            self.hidden_element = Some((tag.to_owned(), 1));
            return;
        }
        match tag {
            "td" | "th" => {
                self.trim_cell();
                self.text.extend(self.cell_start.map(|_| b'\t'));
                self.cell_start = Some(self.text.len());
            }
            "tr" => self.end_line(),
            "table" => {
                self.end_line();
                let end_of_script = self.listing.take().and_then(|listing| listing.end);
                self.cut(end_of_script);
            }
            "br" if self.cell_start.is_some() => self.text.push(b' '),
            _ if self.cell_start.is_some() => {}
            "br" if self.is_verbatim() => self.write(b"\n"),
            "pre" => {
                self.end_line();
                // What stands around the `pre` element is a caption, such as the script's name.
                self.cut(self.listing.filter(|listing| listing.end.is_none()).map(|listing| listing.start));
                self.is_in_pre = true;
            }
            _ if tag == "br" || BLOCKS.contains(&tag) => self.end_line(),
            _ => {}
        }
    }

    fn end(&mut self, tag: &str) {
        if let Some((name, open)) = &mut self.hidden_element {
            *open -= usize::from(name == tag);
            self.hidden_element.take_if(|(_, open)| *open == 0);
            return;
        }
        match tag {
            "tr" | "table" => self.end_line(),
            _ if self.cell_start.is_some() => {}
            "pre" => {
                self.end_line();
                self.is_in_pre = false;
                self.listing = self.listing.map(|listing| ScriptSpan { end: Some(self.text.len()), ..listing });
            }
            _ if BLOCKS.contains(&tag) => self.end_line(),
            _ => {}
        }
    }

    fn is_verbatim(&self) -> bool {
        self.cell_start.is_none() && (self.is_in_pre || self.listing.is_some_and(|listing| listing.end.is_none()))
    }

    fn write(&mut self, run: &[u8]) {
        if self.hidden_element.is_some() {
            return;
        }
        if self.is_verbatim() {
            self.text.extend_from_slice(run);
            self.line_start =
                memchr::memrchr(b'\n', run).map_or(self.line_start, |at| self.text.len() - run.len() + at + 1);
            return;
        }
        // A value may have several spaces in a row, but `repr` writes no line break or tab.
        let is_in_cell = self.cell_start.is_some();
        let mut rest = run;
        while !rest.is_empty() {
            let gap = &rest[..rest.len() - rest.trim_ascii_start().len()];
            let is_at_start = self.text.len() == self.cell_start.unwrap_or(self.line_start);
            if is_in_cell && !is_at_start && gap.iter().all(|&byte| byte == b' ') {
                self.text.extend_from_slice(gap);
            } else if !gap.is_empty() && !is_at_start && self.text.last() != Some(&b' ') {
                self.text.push(b' ');
            }
            let may_start_line = !is_in_cell && (rest.len() == run.len() || gap.contains(&b'\n'));
            rest = &rest[gap.len()..];
            let starts_line = || {
                LINE_STARTS
                    .iter()
                    .any(|start| rest.starts_with(start.as_bytes()) || rest == start.trim_end().as_bytes())
            };
            if may_start_line && (starts_line() || self.is_exit_line()) {
                self.end_line();
                if self.is_verbatim() {
                    return self.write(rest);
                }
            }
            let (word, after) = rest.split_at(rest.iter().position(u8::is_ascii_whitespace).unwrap_or(rest.len()));
            self.text.extend_from_slice(word);
            rest = after;
        }
    }

    fn is_exit_line(&self) -> bool {
        let line = &self.text[self.line_start..];
        line.len() < 32
            && line.contains(&b'E')
            && lines::exit_code(&lines::tidy(&String::from_utf8_lossy(line))).is_some()
    }

    fn trim_cell(&mut self) {
        if let Some(start) = self.cell_start {
            self.text.truncate(start + self.text[start..].trim_ascii_end().len());
        }
    }

    fn end_line(&mut self) {
        self.trim_cell();
        self.cell_start = None;
        if self.text.len() == self.line_start {
            return;
        }
        if self.text[self.line_start..].trim_ascii_start().starts_with(b"SHA-256 / ") {
            self.listing = None;
        } else if !self.is_in_pre && self.is_exit_line() {
            self.listing = Some(ScriptSpan { start: self.text.len() + 1, end: None });
        }
        self.text.push(b'\n');
        self.line_start = self.text.len();
    }

    /// Drops the text from this start of a line on.
    fn cut(&mut self, from: Option<usize>) {
        self.text.truncate(from.unwrap_or(usize::MAX));
        self.line_start = self.text.len();
    }
}
