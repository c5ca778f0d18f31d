//! A parser that accepts what Python's `json.loads` accepts.

use crate::case::value::{Text, Value};

/// The deepest nesting of lists and objects that is read.
pub const MAX_DEPTH: usize = 1000;
/// The most values that are read at once. Each takes 32 bytes or more, and may be two bytes of text.
const MAX_VALUES: usize = 2_000_000;
/// So many digits always fit an `i64`.
const SAFE_DIGITS: usize = 18;

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("the JSON is cut short")]
    CutShort,
    #[error("the JSON is nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("the JSON holds more than the limit of {} million values", MAX_VALUES / 1_000_000)]
    TooManyValues,
    #[error("the text is not valid UTF-8; save the file as UTF-8")]
    Encoding,
    #[error("expected {0}")]
    Expected(&'static str),
}

impl Fault {
    /// The text may be sound JSON, but it is past a limit of ours.
    pub fn is_limit(self) -> bool {
        matches!(self, Self::TooDeep | Self::TooManyValues)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("{fault}")]
pub struct ParseError {
    /// Bytes from the start of the input.
    pub offset: usize,
    pub fault: Fault,
}

/// Parses one value from UTF-8.
pub fn parse(bytes: &[u8]) -> Result<Value, ParseError> {
    std::str::from_utf8(bytes).map_err(|error| ParseError { offset: error.valid_up_to(), fault: Fault::Encoding })?;
    parse_wtf8(bytes)
}

/// Parses one value from whole characters of a [`Text`].
pub fn parse_wtf8(bytes: &[u8]) -> Result<Value, ParseError> {
    let mut parser = Parser::new(bytes);
    let parsed = parser.value(0).and_then(|value| match parser.peek_token() {
        None => Ok(value),
        Some(_) => Err(Fault::Expected("nothing after the value")),
    });
    parsed.map_err(|fault| ParseError { offset: parser.at, fault })
}

/// Parses the value at the start of `bytes` and gives its size. The value may be used only once
/// that many bytes are known to be UTF-8.
pub fn parse_start(bytes: &[u8]) -> Result<(Value, usize), ParseError> {
    let mut parser = Parser::new(bytes);
    let parsed = parser.value(0);
    parsed.map(|value| (value, parser.at)).map_err(|fault| ParseError { offset: parser.at, fault })
}

struct Parser<'a> {
    bytes: &'a [u8],
    at: usize,
    values_left: usize,
    /// Shared by all strings with escapes, so that each is allocated once, at its final size.
    unescaped: Vec<u8>,
}

impl<'a> Parser<'a> {
    fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, at: 0, values_left: MAX_VALUES, unescaped: Vec::new() }
    }

    fn rest(&self) -> &'a [u8] {
        &self.bytes[self.at..]
    }

    fn peek_token(&mut self) -> Option<u8> {
        while let Some(b' ' | b'\t' | b'\n' | b'\r') = self.bytes.get(self.at) {
            self.at += 1;
        }
        self.bytes.get(self.at).copied()
    }

    fn eat_token(&mut self, byte: u8) -> bool {
        let found = self.peek_token() == Some(byte);
        self.at += usize::from(found);
        found
    }

    fn eat(&mut self, word: &[u8]) -> bool {
        let found = self.rest().starts_with(word);
        if found {
            self.at += word.len();
        }
        found
    }

    fn expected(&self, what: &'static str) -> Fault {
        if self.rest().is_empty() { Fault::CutShort } else { Fault::Expected(what) }
    }

    fn value(&mut self, depth: usize) -> Result<Value, Fault> {
        self.values_left = self.values_left.checked_sub(1).ok_or(Fault::TooManyValues)?;
        match self.peek_token() {
            Some(b'[' | b'{') if depth == MAX_DEPTH => Err(Fault::TooDeep),
            Some(b'[') => self.list(depth + 1),
            Some(b'{') => self.object(depth + 1),
            Some(b'"') => self.text().map(Value::Text),
            _ => self.scalar(),
        }
    }

    fn list(&mut self, depth: usize) -> Result<Value, Fault> {
        self.at += 1;
        let mut items = Vec::new();
        while !self.eat_token(b']') {
            if !items.is_empty() && !self.eat_token(b',') {
                return Err(self.expected("`,` or `]`"));
            }
            items.push(self.value(depth)?);
        }
        Ok(Value::List(without_slack(items)))
    }

    fn object(&mut self, depth: usize) -> Result<Value, Fault> {
        self.at += 1;
        let mut members = Vec::new();
        while !self.eat_token(b'}') {
            if !members.is_empty() && !self.eat_token(b',') {
                return Err(self.expected("`,` or `}`"));
            }
            if self.peek_token() != Some(b'"') {
                return Err(self.expected("a key in double quotes"));
            }
            let key = self.text()?;
            if !self.eat_token(b':') {
                return Err(self.expected("`:`"));
            }
            members.push((key, self.value(depth)?));
        }
        Ok(Value::Object(without_slack(members)))
    }

    fn scalar(&mut self) -> Result<Value, Fault> {
        if matches!(self.rest(), [b'0'..=b'9', ..] | [b'-', b'0'..=b'9', ..]) {
            return self.number();
        }
        const WORDS: &[(&[u8], Value)] = &[
            (b"true", Value::Bool(true)),
            (b"false", Value::Bool(false)),
            (b"null", Value::Null),
            (b"NaN", Value::Float(f64::NAN)),
            (b"Infinity", Value::Float(f64::INFINITY)),
            (b"-Infinity", Value::Float(f64::NEG_INFINITY)),
        ];
        match WORDS.iter().find(|(word, _)| self.eat(word)) {
            Some((_, value)) => Ok(value.clone()),
            None if WORDS.iter().any(|(word, _)| word.starts_with(self.rest())) => Err(Fault::CutShort),
            None => Err(Fault::Expected("a value")),
        }
    }

    fn digits(&mut self) -> Result<(), Fault> {
        let count = self.rest().iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.at += count;
        if count == 0 { Err(self.expected("a digit")) } else { Ok(()) }
    }

    fn number(&mut self) -> Result<Value, Fault> {
        let start = self.at;
        self.eat(b"-");
        if !self.eat(b"0") {
            self.digits()?;
        }
        let integer_end = self.at;
        if self.eat(b".") {
            self.digits()?;
        }
        if self.eat(b"e") || self.eat(b"E") {
            let _signed = self.eat(b"+") || self.eat(b"-");
            self.digits()?;
        }
        if self.at == integer_end && integer_end - start <= SAFE_DIGITS {
            let spelled = &self.bytes[start..integer_end];
            let (sign, digits) = spelled.strip_prefix(b"-").map_or((1, spelled), |digits| (-1, digits));
            return Ok(Value::Int(sign * digits.iter().fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0'))));
        }
        let spelled = std::str::from_utf8(&self.bytes[start..self.at]).map_err(|_| Fault::Encoding)?;
        if self.at == integer_end {
            return Ok(Value::integer(spelled));
        }
        spelled.parse().map(Value::Float).map_err(|_| Fault::Expected("a number"))
    }

    fn text(&mut self) -> Result<Text, Fault> {
        self.at += 1;
        self.unescaped.clear();
        loop {
            let run = plain_run(self.rest());
            self.at += run.len();
            match self.rest().first() {
                Some(b'"') if self.unescaped.is_empty() => {
                    self.at += 1;
                    return Ok(Text::from_wtf8(run));
                }
                Some(b'"') => {
                    self.at += 1;
                    self.unescaped.extend_from_slice(run);
                    return Ok(Text::from_wtf8(&self.unescaped));
                }
                Some(b'\\') => {
                    self.unescaped.extend_from_slice(run);
                    self.escape()?;
                }
                _ => return Err(self.expected("a closing `\"` before the line end or control character")),
            }
        }
    }

    fn escape(&mut self) -> Result<(), Fault> {
        let byte = match self.rest().get(1).ok_or(Fault::CutShort)? {
            b'u' => {
                let mut character = Text::default();
                character.push_code_point(self.code_point()?);
                self.unescaped.extend_from_slice(character.as_bytes());
                return Ok(());
            }
            byte @ (b'"' | b'\\' | b'/') => *byte,
            b'b' => 0x08,
            b'f' => 0x0C,
            b'n' => b'\n',
            b'r' => b'\r',
            b't' => b'\t',
            _ => return Err(Fault::Expected("a valid escape after `\\`")),
        };
        self.unescaped.push(byte);
        self.at += 2;
        Ok(())
    }

    fn code_point(&mut self) -> Result<u32, Fault> {
        let Some(first) = self.peek_code_unit() else {
            let cut = self.rest().len() < 6;
            return Err(if cut { Fault::CutShort } else { Fault::Expected("four hex digits after `\\u`") });
        };
        self.at += 6;
        match (first, self.peek_code_unit()) {
            (0xD800..=0xDBFF, Some(second @ 0xDC00..=0xDFFF)) => {
                self.at += 6;
                Ok(0x10000 + ((first - 0xD800) << 10) + (second - 0xDC00))
            }
            _ => Ok(first),
        }
    }

    fn peek_code_unit(&self) -> Option<u32> {
        let digits = self.rest().strip_prefix(b"\\u")?.get(..4)?;
        digits.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)?))
    }
}

/// A vector starts with room for four, which is most of the memory of deeply nested values.
fn without_slack<T>(mut items: Vec<T>) -> Vec<T> {
    if items.len() == 1 {
        items.shrink_to_fit();
    }
    items
}

/// The bytes before the first quote, backslash or control character. Runs are short in a recorded
/// stdout, where testing eight bytes in place beats a call to a vector search.
pub(super) fn plain_run(bytes: &[u8]) -> &[u8] {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    // Sets the top bit of the first byte below `limit`, and of no byte before it.
    let below = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word & (ONES << 7);
    let equal = |word: u64, byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
    let (words, tail) = bytes.as_chunks::<8>();
    for (index, &word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(word);
        let stops = below(word, b' ') | equal(word, b'"') | equal(word, b'\\');
        if stops != 0 {
            return &bytes[..index * 8 + stops.trailing_zeros() as usize / 8];
        }
    }
    let plain = tail.iter().take_while(|&&byte| byte >= b' ' && byte != b'"' && byte != b'\\').count();
    &bytes[..words.len() * 8 + plain]
}
