//! Finds the fences, tags and special tokens in a completion, and leaves those that its code only quotes.

use std::ops::Range;

use ruff_python_ast::token::TokenKind;
use ruff_text_size::Ranged;

use crate::syntax;

/// A tag whose name holds one of these encloses thinking. So does one named `plan` or `cot`.
const THINKING_WORDS: [&str; 11] = [
    "think",
    "thought",
    "reason",
    "reflect",
    "scratch",
    "analy",
    "monolog",
    "deliberat",
    "brainstorm",
    "draft",
    "planning",
];
/// The names of the tokens that end a model's turn, without punctuation.
const END_TOKENS: [&str; 16] = [
    "endoftext",
    "imend",
    "eotid",
    "eomid",
    "eot",
    "eos",
    "end",
    "return",
    "endofturn",
    "endofsentence",
    "endofturntoken",
    "endofmessage",
    "filesep",
    "fileseparator",
    "turn",
    "user",
];
/// Markers of thinking that are not a pair of tags, and whether each starts the answer. They are those of gpt-oss, with
/// special tokens kept and dropped, and of Gemma, Apriel, Granite and Ollama.
const CHANNELS: [(&str, bool); 9] = [
    ("<|channel|>analysis", false),
    ("<|channel>thought", false),
    ("<|channel|>final<|message|>", true),
    ("assistantfinal", true),
    ("<unused94>thought", false),
    ("<unused95>", true),
    ("[BEGIN FINAL RESPONSE]", true),
    ("Here is my response:", true),
    ("...done thinking.", true),
];
/// Chat front ends keep thinking in `<details type="reasoning">`.
pub const DETAILS_TAG: &str = "details";
const MAX_TAG_LENGTH: usize = 200;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum MarkerKind {
    /// Three or more backticks or tildes.
    Fence,
    /// An opening tag for thinking, with its name.
    ThinkingStarts(String),
    ThinkingEnds(String),
    /// All that came before was thinking.
    AnswerStarts,
    TurnEnds,
    /// `</details>`, which ends thinking only if its opening tag started some.
    FoldEnds,
    /// Any other opening tag, whose name may say what it encloses.
    Opens(String),
    /// Any other tag or token. It only divides the text.
    Divider,
}

pub struct Marker {
    pub span: Range<usize>,
    pub kind: MarkerKind,
    /// Whether it may be a part of the code: a word in a comment, or a comparison such as `a <b> c`.
    pub is_doubtful: bool,
}

pub fn is_thinking(name: &str) -> bool {
    matches!(name, "plan" | "cot") || THINKING_WORDS.iter().any(|word| name.contains(word))
}

/// In the order of the text, which ends with a line end.
pub fn find(text: &str) -> Vec<Marker> {
    let triple_quotes =
        ["\"\"\"", "'''"].map(|quotes| text.match_indices(quotes).map(|(at, _)| at).collect::<Vec<_>>());
    let line_end = |at: usize| text[at..].find('\n').map_or(text.len(), |length| at + length + 1);
    let (mut markers, mut start) = (Vec::new(), 0);
    while start < text.len() {
        let line = start..line_end(start);
        let long_string = triple_quotes.iter().find_map(|offsets| closing_quotes(offsets, &line));
        let extended = long_string.map(|close| start..line_end(close)).and_then(|lines| {
            let literals = Literals::of(text, lines.clone());
            literals.strings.iter().any(|string| string.contains(&line.end)).then_some((lines, literals))
        });
        let (lines, mut literals) = extended.map_or((line, None), |(lines, literals)| (lines, Some(literals)));
        let mut at = lines.start;
        while at < lines.end {
            let Some((length, kind)) = marker_at(text, at, markers.last().map_or(0, |last: &Marker| last.span.end))
            else {
                at += 1;
                continue;
            };
            let literals = literals.get_or_insert_with(|| Literals::of(text, lines.clone()));
            if !literals.strings.iter().any(|string| string.contains(&at)) {
                let is_in_comment = literals.comment.is_some_and(|start| start < at) && text[..at].ends_with(' ');
                let is_doubtful =
                    is_in_comment && kind != MarkerKind::TurnEnds || may_be_comparison(text, at..at + length);
                markers.push(Marker { span: at..at + length, kind, is_doubtful });
            }
            at += length;
        }
        start = lines.end;
    }
    markers
}

/// Where a string that `line` leaves open closes. If quotes are then left over, these were a stray pair.
fn closing_quotes(offsets: &[usize], line: &Range<usize>) -> Option<usize> {
    let [before, through] = [line.start, line.end].map(|limit| offsets.partition_point(|&at| at < limit));
    offsets.get(through).copied().filter(|_| (through - before) % 2 == 1 && (offsets.len() - through) % 2 == 1)
}

/// The strings and the comment of a few lines, if they are code.
#[derive(Default)]
struct Literals {
    strings: Vec<Range<usize>>,
    comment: Option<usize>,
}

impl Literals {
    fn of(text: &str, lines: Range<usize>) -> Self {
        let fragment = text[lines.clone()].trim_start();
        let start = lines.end - fragment.len();
        let tokens = fragment.contains(['"', '\'', '#']).then(|| syntax::tokens_of_fragment(fragment));
        let Some(tokens) = tokens.flatten() else { return Self::default() };
        // Two apostrophes in prose look like a string too, but they touch a word.
        let stands_free = |span: &Range<usize>| {
            !fragment[..span.start].ends_with(char::is_alphanumeric)
                && !fragment[span.end..].starts_with(char::is_alphanumeric)
                && fragment[span.clone()].ends_with(['"', '\''])
        };
        let follows_code = |&at: &usize| {
            let code = fragment[..at].trim_end();
            let is_word = !code.is_empty() && code.chars().all(char::is_alphanumeric);
            !is_word
                && !fragment.starts_with("##")
                && (code.ends_with([':', ',', '(', '[', '{']) || syntax::parse(code).is_ok())
        };
        let strings = syntax::string_spans(&tokens).into_iter().filter(stands_free);
        let comment = tokens.iter().rfind(|token| token.kind() == TokenKind::Comment).map(|token| token.start().into());
        Self {
            strings: strings.map(|span| start + span.start..start + span.end).collect(),
            comment: comment.filter(follows_code).map(|at| start + at),
        }
    }
}

/// The length and meaning of the marker that starts at a byte, if one does.
fn marker_at(text: &str, at: usize, previous_end: usize) -> Option<(usize, MarkerKind)> {
    let first = text.as_bytes()[at];
    if !matches!(first, b'`' | b'~' | b'<' | b'[' | b'a' | b'H' | b'.' | 0xE2) {
        return None;
    }
    let (before, rest) = text.split_at(at);
    // Any model may say so as it thinks, but Granite alone opens this way.
    if first == b'H' && !text.trim_start().starts_with("Here is my thought process") {
        return None;
    }
    if let Some(&(channel, is_final)) = CHANNELS.iter().find(|(channel, _)| rest.starts_with(channel)) {
        let kind = if is_final { MarkerKind::AnswerStarts } else { MarkerKind::ThinkingStarts("channel".to_owned()) };
        return Some((channel.len(), kind));
    }
    let leads = || {
        let lead = before[previous_end.min(at)..].trim_end_matches([' ', '\t']);
        lead.is_empty() || lead.ends_with('\n')
    };
    if matches!(first, b'`' | b'~') {
        let length = rest.bytes().take_while(|&byte| byte == first).count();
        return (length >= 3 && (first == b'`' || leads())).then_some((length, MarkerKind::Fence));
    }
    let (opener, closer) =
        [("<", '>'), ("[", ']'), ("◁", '▷')].into_iter().find(|(opener, _)| rest.starts_with(opener))?;
    let inside = &rest[opener.len()..];
    let mut characters = inside.char_indices().take(MAX_TAG_LENGTH);
    let (length, _) =
        characters.find(|&(_, c)| c == closer || matches!(c, '\n' | '<')).filter(|&(_, c)| c == closer)?;
    let (inside, after) = (&inside[..length], &inside[length + closer.len_utf8()..]);
    // A backtick that follows a word closes a span, as in "`a`</think>`b`".
    let ends_span = |c: char| c.is_ascii_alphanumeric() || "`)]}".contains(c);
    let is_quoted = before.strip_suffix('`').is_some_and(|lead| !lead.ends_with(ends_span)) && after.starts_with('`');
    let is_here_document = before.ends_with('<') && inside.ends_with(' ');
    if is_quoted || is_here_document {
        return None;
    }
    let kind = match first {
        b'[' => square_tag(inside, leads() && !after.starts_with([',', ']', ')']))?,
        _ => angle_tag(inside)?,
    };
    Some((rest.len() - after.len(), kind))
}

/// `[THINK]` and `[PYTHON]` are lists too, so only a few names count, and only where a statement would start.
fn square_tag(inside: &str, leads: bool) -> Option<MarkerKind> {
    let (name, closes) = inside.strip_prefix('/').map_or((inside, false), |name| (name, true));
    let is_known = matches!(name, "THINK" | "THINKING" | "THOUGHT" | "REASONING" | "PYTHON" | "CODE" | "ANSWER");
    let counts = if closes { name.starts_with(char::is_alphabetic) } else { is_known && leads };
    counts.then(|| paired(name.to_ascii_lowercase(), closes))
}

/// Whether a tag stands between two operands on its line. The commonest ones are never taken for code.
fn may_be_comparison(text: &str, tag: Range<usize>) -> bool {
    let (before, after, tag) = (&text[..tag.start], &text[tag.end..], &text[tag]);
    tag.starts_with('<')
        && !tag.contains(['/', '|', '｜'])
        && !matches!(tag, "<think>" | "<thinking>" | "<answer>")
        && before.trim_end_matches(' ').ends_with(|c: char| c.is_alphanumeric() || "_)]".contains(c))
        && !after.trim_start_matches(' ').starts_with(['\n', '`', '<'])
}

fn angle_tag(inside: &str) -> Option<MarkerKind> {
    let bare = inside.trim_matches(['|', '｜']);
    let is_token = bare.len() < inside.len();
    let (bare, closes) = bare.strip_prefix('/').map_or((bare, false), |name| (name, true));
    let name = &bare[..bare.find([' ', '=']).filter(|_| !is_token).unwrap_or(bare.len())];
    if !name.starts_with(char::is_alphabetic) || !name.chars().all(|c| c.is_alphanumeric() || "_-:▁ ".contains(c)) {
        return None;
    }
    let name = name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    Some(match name.as_str() {
        "s" if closes => MarkerKind::TurnEnds,
        DETAILS_TAG if closes => MarkerKind::FoldEnds,
        DETAILS_TAG if is_thinking(bare) => MarkerKind::ThinkingStarts(name),
        "channel" if !inside.starts_with('|') && is_token => MarkerKind::ThinkingEnds(name),
        "turn" | "return" | "end" | "user" if !inside.ends_with('|') => MarkerKind::Divider,
        _ if !closes && END_TOKENS.contains(&name.as_str()) => MarkerKind::TurnEnds,
        _ => match ["endof", "end"].iter().find_map(|word| name.strip_prefix(word)) {
            Some(name) => paired(name.to_owned(), true),
            None => paired(name.trim_start_matches("beginof").trim_start_matches("start").to_owned(), closes),
        },
    })
}

fn paired(name: String, closes: bool) -> MarkerKind {
    match (is_thinking(&name), closes) {
        (true, false) => MarkerKind::ThinkingStarts(name),
        (true, true) => MarkerKind::ThinkingEnds(name),
        (false, false) => MarkerKind::Opens(name),
        (false, true) => MarkerKind::Divider,
    }
}
