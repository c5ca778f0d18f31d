//! Reads what Python's `repr` prints, as the value that `json.dumps` would have written.

use crate::case::json::{self, MAX_DEPTH};
use crate::case::{Text, Value};

#[derive(Debug, Clone, Copy)]
pub struct LiteralError {
    /// How far reading got.
    pub offset: usize,
    pub cause: &'static str,
}

impl LiteralError {
    pub fn after(self, skipped: usize) -> Self {
        Self { offset: self.offset + skipped, ..self }
    }
}

/// The literal at the start of `text`, and its size.
pub fn parse_start(text: &str) -> Result<(Value, usize), LiteralError> {
    let mut parser = LiteralParser { rest: text };
    let parsed = parser.value(0);
    let offset = text.len() - parser.rest.len();
    parsed.map(|value| (value, offset)).map_err(|cause| LiteralError { offset, cause })
}

type Parsed<T> = Result<T, &'static str>;

struct LiteralParser<'a> {
    rest: &'a str,
}

impl LiteralParser<'_> {
    fn next(&mut self) -> Option<char> {
        let mut characters = self.rest.chars();
        let first = characters.next();
        self.rest = characters.as_str();
        first
    }

    fn eat(&mut self, token: char) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn value(&mut self, depth: usize) -> Parsed<Value> {
        self.rest = self.rest.trim_start();
        match self.rest.as_bytes().first() {
            Some(b'[' | b'(' | b'{') if depth == MAX_DEPTH => Err("it is nested more than 1000 levels deep"),
            Some(b'[') => self.sequence(']', depth + 1),
            Some(b'(') => self.sequence(')', depth + 1),
            Some(b'{') => self.dictionary(depth + 1),
            Some(b'\'' | b'"') => self.string().map(Value::Text),
            _ => self.word(),
        }
    }

    /// A list or a tuple: JSON prints them alike.
    fn sequence(&mut self, closer: char, depth: usize) -> Parsed<Value> {
        self.next();
        let mut items = Vec::new();
        while !self.eat(closer) {
            items.push(self.value(depth)?);
            if !self.eat(',') && (!self.rest.starts_with(closer) || closer == ')' && items.len() == 1) {
                return Err("expected `,` or a closing bracket");
            }
        }
        Ok(Value::List(items))
    }

    fn dictionary(&mut self, depth: usize) -> Parsed<Value> {
        self.next();
        let mut members = Vec::new();
        while !self.eat('}') {
            let key = match self.value(depth)? {
                Value::Text(text) => text,
                Value::List(_) | Value::Object(_) => return Err("JSON has no such key"),
                scalar => scalar.to_string().into(),
            };
            if !self.eat(':') {
                return Err("expected `:`");
            }
            members.push((key, self.value(depth)?));
            if !self.eat(',') && !self.rest.starts_with('}') {
                return Err("expected `,` or `}`");
            }
        }
        Ok(Value::Object(members))
    }

    /// Numbers are spelled as in JSON, and a page may use JSON's words too.
    fn word(&mut self) -> Parsed<Value> {
        let size = self.rest.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte)).count();
        let (word, rest) = self.rest.split_at(size);
        self.rest = rest;
        Ok(match word {
            "None" => Value::Null,
            "True" => Value::Bool(true),
            "False" => Value::Bool(false),
            "nan" => Value::Float(f64::NAN),
            "inf" => Value::Float(f64::INFINITY),
            "-inf" => Value::Float(f64::NEG_INFINITY),
            _ => json::parse(word.as_bytes()).map_err(|_| "expected a number, string, list or dictionary")?,
        })
    }

    fn string(&mut self) -> Parsed<Text> {
        let quote = self.next();
        let mut text = Text::default();
        // JSON cannot tell two surrogates in a row from the character that they spell together.
        let mut high_surrogate: Option<u32> = None;
        loop {
            let point = match self.next().ok_or("a string is not closed")? {
                '\\' => Some(self.escape()?),
                // `repr` escapes the real ones, so this was a space before the page was copied.
                '\u{a0}' | '\u{2007}' | '\u{202f}' => Some(u32::from(' ')),
                character => Some(character).filter(|_| Some(character) != quote).map(u32::from),
            };
            if let (Some(high), Some(low @ 0xDC00..=0xDFFF)) = (high_surrogate, point) {
                text.push_code_point(0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00));
                high_surrogate = None;
                continue;
            }
            if let Some(high) = high_surrogate.take() {
                text.push_code_point(high);
            }
            match point {
                None => return Ok(text),
                Some(0xD800..=0xDBFF) => high_surrogate = point,
                Some(point) => text.push_code_point(point),
            }
        }
    }

    fn escape(&mut self) -> Parsed<u32> {
        let digit_count = match self.next() {
            Some(character @ ('\\' | '\'' | '"')) => return Ok(character.into()),
            Some('n') => return Ok('\n'.into()),
            Some('r') => return Ok('\r'.into()),
            Some('t') => return Ok('\t'.into()),
            Some('x') => 2,
            Some('u') => 4,
            Some('U') => 8,
            _ => return Err("a string has an escape that `repr` does not write"),
        };
        let point = (0..digit_count).try_fold(0, |point, _| Some(point << 4 | self.next()?.to_digit(16)?));
        point.filter(|&point| point <= char::MAX.into()).ok_or("a string has a malformed escape")
    }
}
