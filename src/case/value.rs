//! Values as Python's `json` module writes them, which is more than JSON allows.

use std::borrow::Cow;

use smallvec::SmallVec;

/// A Python string. It is held as WTF-8, since it may contain lone surrogates.
/// Short ones, such as the keys that fill a record, need no allocation.
#[derive(Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Text(SmallVec<[u8; 16]>);

/// The derived one would copy byte by byte.
impl Clone for Text {
    fn clone(&self) -> Self {
        Self::from_wtf8(&self.0)
    }
}

impl Text {
    /// Decodes a script's output as Python's `surrogateescape` does, so no byte is lost.
    pub fn from_output(bytes: &[u8]) -> Self {
        let mut text = Self(SmallVec::with_capacity(bytes.len()));
        for chunk in bytes.utf8_chunks() {
            text.push_str(chunk.valid());
            for &byte in chunk.invalid() {
                text.push_code_point(0xDC00 + u32::from(byte));
            }
        }
        text
    }

    /// The WTF-8 bytes.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// The text, unless it holds a lone surrogate.
    pub fn as_str(&self) -> Option<&str> {
        std::str::from_utf8(&self.0).ok()
    }

    /// The text, with each lone surrogate spelled `\udXXX`.
    pub fn to_display(&self) -> Cow<'_, str> {
        match self.as_str() {
            Some(text) => Cow::Borrowed(text),
            None => {
                let mut shown = String::with_capacity(self.0.len());
                self.for_each_run(|text, surrogate| {
                    shown.push_str(text);
                    shown.extend(surrogate.map(|point| format!("\\u{point:04x}")));
                });
                Cow::Owned(shown)
            }
        }
    }

    /// Visits each run of ordinary text together with the lone surrogate that ends it, if any.
    pub fn for_each_run(&self, mut visit: impl FnMut(&str, Option<u32>)) {
        let mut rest = self.0.as_slice();
        while let Some(chunk) = rest.utf8_chunks().next() {
            let (surrogate, tail) = match &rest[chunk.valid().len()..] {
                [_, high, low, tail @ ..] => {
                    let point = 0xD000 | u32::from(high & 0x3F) << 6 | u32::from(low & 0x3F);
                    (Some(point), tail)
                }
                _ => (None, &[][..]),
            };
            visit(chunk.valid(), surrogate);
            rest = tail;
        }
    }

    pub fn push_str(&mut self, text: &str) {
        self.0.extend_from_slice(text.as_bytes());
    }

    /// Appends a character or a lone surrogate.
    pub fn push_code_point(&mut self, point: u32) {
        match char::from_u32(point) {
            Some(character) => self.push_str(character.encode_utf8(&mut [0; 4])),
            None => self.0.extend([0xED, 0x80 | (point >> 6 & 0x3F) as u8, 0x80 | (point & 0x3F) as u8]),
        }
    }

    /// Takes bytes that the caller knows to be WTF-8.
    pub(super) fn from_wtf8(bytes: &[u8]) -> Self {
        Self(SmallVec::from_slice(bytes))
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self::from_wtf8(text.as_bytes())
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        Self(text.into_bytes().into())
    }
}

/// A value of Python's JSON. `==` is exact: see the `equality` module.
#[derive(Debug, Clone)]
pub enum Value {
    Null,
    Bool(bool),
    Int(i64),
    /// The decimal digits of an integer that does not fit [`Value::Int`].
    BigInt(Box<str>),
    Float(f64),
    Text(Text),
    List(Vec<Value>),
    /// Members in written order. A key may repeat: `1` and `"1"` print alike.
    Object(Vec<(Text, Value)>),
}

impl Value {
    /// The integer spelled by an optional minus sign and digits without leading zeros.
    pub fn integer(digits: &str) -> Self {
        digits.parse().map_or_else(|_| Self::BigInt(digits.into()), Self::Int)
    }

    pub fn text(text: impl Into<Text>) -> Self {
        Self::Text(text.into())
    }

    pub fn object<'a>(members: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        Self::Object(members.into_iter().map(|(key, value)| (key.into(), value)).collect())
    }

    /// An object's member. The last of a repeated key wins, as in Python.
    pub fn get(&self, key: &str) -> Option<&Value> {
        let mut members = self.as_object()?.iter();
        members.rfind(|(name, _)| name.as_bytes() == key.as_bytes()).map(|(_, value)| value)
    }

    pub fn as_bool(&self) -> Option<bool> {
        match self {
            Self::Bool(flag) => Some(*flag),
            _ => None,
        }
    }

    pub fn as_text(&self) -> Option<&Text> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        self.as_text()?.as_str()
    }

    pub fn as_list(&self) -> Option<&[Value]> {
        match self {
            Self::List(items) => Some(items),
            _ => None,
        }
    }

    pub fn as_object(&self) -> Option<&[(Text, Value)]> {
        match self {
            Self::Object(members) => Some(members),
            _ => None,
        }
    }

    /// Roughly how many bytes of memory it takes.
    pub fn weight(&self) -> usize {
        let member = |(key, value): &(Text, Self)| size_of::<Text>() + key.as_bytes().len() + value.weight();
        let held = match self {
            Self::BigInt(digits) => digits.len(),
            Self::Text(text) => text.as_bytes().len(),
            Self::List(items) => items.iter().map(Self::weight).sum(),
            Self::Object(members) => members.iter().map(member).sum(),
            Self::Null | Self::Bool(_) | Self::Int(_) | Self::Float(_) => 0,
        };
        size_of::<Self>() + held
    }

    /// Any number as the nearest double.
    pub fn as_f64(&self) -> Option<f64> {
        match self {
            Self::Int(number) => Some(*number as f64),
            Self::BigInt(digits) => digits.parse().ok(),
            Self::Float(number) => Some(*number),
            _ => None,
        }
    }
}
