//! Python source to logical lines of tokens.

use std::ops::Range;

/// Deeper f-strings are read as plain ones, so that no input can exhaust the stack.
const MAX_NESTED_STRINGS: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// An identifier or a keyword.
    Name,
    Number,
    /// A whole string literal. The tokens of an f-string's expressions follow it, one level deeper.
    Text,
    Symbol,
}

#[derive(Debug, Clone, Copy)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    /// The offset in the source.
    pub at: usize,
    /// How many brackets enclose it. A bracket does not enclose itself.
    pub depth: usize,
}

impl Token<'_> {
    pub fn span(&self) -> Range<usize> {
        self.at..self.at + self.text.len()
    }

    /// Whether it is the string literal `content`, in either kind of quotes.
    pub fn is_string(&self, content: &str) -> bool {
        self.kind == Kind::Text && self.text.trim_matches(['"', '\'']) == content
    }
}

/// One or more physical lines that Python reads as one. Blank lines and comments make none.
#[derive(Debug, Clone)]
pub struct Line<'a> {
    /// The bytes of white space that it starts with.
    pub indent: usize,
    pub span: Range<usize>,
    /// Never empty.
    pub tokens: Vec<Token<'a>>,
}

impl<'a> Line<'a> {
    pub fn first(&self) -> &'a str {
        self.tokens[0].text
    }
}

pub fn logical_lines(source: &str) -> Vec<Line<'_>> {
    let mut lexer = Lexer { source, at: 0, depth: 0, nested_strings: 0, tokens: Vec::new() };
    let mut lines = Vec::new();
    while lexer.at < source.len() {
        let start = lexer.at;
        let indent = lexer.rest().iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
        lexer.read_until(|byte| byte == b'\n', 0);
        lexer.advance(1);
        if !lexer.tokens.is_empty() {
            lines.push(Line { indent, span: start..lexer.at, tokens: std::mem::take(&mut lexer.tokens) });
        }
    }
    lines
}

struct Lexer<'a> {
    source: &'a str,
    at: usize,
    depth: usize,
    nested_strings: usize,
    tokens: Vec<Token<'a>>,
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a [u8] {
        &self.source.as_bytes()[self.at..]
    }

    fn advance(&mut self, bytes: usize) {
        self.at = self.source.len().min(self.at + bytes);
    }

    fn push(&mut self, kind: Kind, length: usize) {
        let text = &self.source[self.at..self.at + length];
        self.tokens.push(Token { kind, text, at: self.at, depth: self.depth });
        self.at += length;
    }

    /// Reads tokens up to a byte that `ends` accepts with no more than `depth` brackets open.
    fn read_until(&mut self, ends: fn(u8) -> bool, depth: usize) {
        loop {
            let rest = self.rest();
            match rest {
                [] => return,
                [byte, ..] if self.depth == depth && ends(*byte) => return,
                [b'\\', b'\n', ..] => self.advance(2),
                [byte, ..] if byte.is_ascii_whitespace() => self.advance(1),
                [b'#', ..] => self.advance(memchr::memchr(b'\n', rest).unwrap_or(rest.len())),
                [b'"' | b'\'', ..] => self.string(0),
                [byte, ..] if is_word(*byte) => self.word(),
                [b'(' | b'[' | b'{', ..] => {
                    self.push(Kind::Symbol, 1);
                    self.depth += 1;
                }
                [b')' | b']' | b'}', ..] => {
                    self.depth = self.depth.saturating_sub(1).max(depth);
                    self.push(Kind::Symbol, 1);
                }
                [b'<', b'<', b'=', ..] | [b'>', b'>', b'=', ..] => self.push(Kind::Symbol, 3),
                [first, b'=', ..] if b"=!<>:+-*/%&|^@".contains(first) => self.push(Kind::Symbol, 2),
                _ => self.push(Kind::Symbol, 1),
            }
        }
    }

    fn word(&mut self) {
        let rest = self.rest();
        let length = rest.iter().take_while(|&&byte| is_word(byte)).count();
        let is_prefix = length <= 2 && rest[..length].iter().all(|byte| b"bfrtu".contains(&byte.to_ascii_lowercase()));
        match rest.get(length) {
            Some(b'"' | b'\'') if is_prefix => self.string(length),
            _ if rest[0].is_ascii_digit() => self.push(Kind::Number, length),
            _ => self.push(Kind::Name, length),
        }
    }

    fn string(&mut self, prefix_length: usize) {
        let (prefix, rest) = self.rest().split_at(prefix_length);
        let has_fields = prefix.iter().any(|byte| b"fFtT".contains(byte)) && self.nested_strings < MAX_NESTED_STRINGS;
        let quote = if rest.starts_with(&[rest[0]; 3]) { &rest[..3] } else { &rest[..1] };
        let (index, start) = (self.tokens.len(), self.at);
        self.push(Kind::Text, prefix_length + quote.len());
        loop {
            match self.rest() {
                [] => break,
                [b'\n', ..] if quote.len() == 1 => break,
                rest if rest.starts_with(quote) => break self.advance(quote.len()),
                [b'\\', b'{', ..] => self.advance(1),
                [b'\\', ..] | [b'{', b'{', ..] => self.advance(2),
                [b'{', ..] if has_fields => self.field(),
                _ => self.advance(1),
            }
        }
        self.tokens[index].text = &self.source[start..self.at];
    }

    /// Reads an f-string's expression. Its format is text again, and may hold further fields.
    fn field(&mut self) {
        let outside = self.depth;
        self.advance(1);
        self.depth += 1;
        self.nested_strings += 1;
        self.read_until(|byte| matches!(byte, b'}' | b':'), outside + 1);
        self.nested_strings -= 1;
        self.depth = outside;
    }
}
