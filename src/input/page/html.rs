//! Recognises a page that a browser saved.

/// Text that merely starts with `<`, such as a link above a pasted page, is not markup.
const FIRST_TAGS: &str =
    "!doctype ?xml html head body meta title link style script main article section nav div h1 pre";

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
                FIRST_TAGS.split(' ').any(|name| tag.starts_with(name)) || tag.starts_with("!--") && follows_comment();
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
}
