//! Writes values as Python's `json.dumps(..., ensure_ascii=False)` does.

use std::fmt::{self, Display, Formatter, Write};

use super::read::plain_run;
use crate::case::value::{Text, Value};

/// `{}` gives one line with Python's default spacing, and `{:#}` the same without spaces.
impl Display for Value {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let (comma, colon) = if out.alternate() { (",", ":") } else { (", ", ": ") };
        match self {
            Self::Null => out.write_str("null"),
            Self::Bool(flag) => write!(out, "{flag}"),
            Self::Int(number) => write!(out, "{number}"),
            Self::BigInt(digits) => out.write_str(digits),
            Self::Float(number) => write_float(*number, out),
            Self::Text(text) => write_text(text, out),
            Self::List(items) => {
                out.write_char('[')?;
                for (index, item) in items.iter().enumerate() {
                    out.write_str(if index == 0 { "" } else { comma })?;
                    item.fmt(out)?;
                }
                out.write_char(']')
            }
            Self::Object(members) => {
                out.write_char('{')?;
                for (index, (key, value)) in members.iter().enumerate() {
                    out.write_str(if index == 0 { "" } else { comma })?;
                    write_text(key, out)?;
                    out.write_str(colon)?;
                    value.fmt(out)?;
                }
                out.write_char('}')
            }
        }
    }
}

/// Rust's `{:?}` turns to exponents where `repr` does; only the exponent's spelling differs.
fn write_float(number: f64, out: &mut Formatter<'_>) -> fmt::Result {
    if number.is_nan() {
        return out.write_str("NaN");
    }
    if number.is_infinite() {
        return out.write_str(if number > 0.0 { "Infinity" } else { "-Infinity" });
    }
    let shortest = format!("{number:?}");
    match shortest.split_once('e') {
        None => out.write_str(&shortest),
        Some((mantissa, exponent)) => match exponent.strip_prefix('-') {
            Some(digits) => write!(out, "{mantissa}e-{digits:0>2}"),
            None => write!(out, "{mantissa}e+{exponent:0>2}"),
        },
    }
}

fn write_text(text: &Text, out: &mut Formatter<'_>) -> fmt::Result {
    let mut result = out.write_char('"');
    text.for_each_run(|run, surrogate| {
        result = result.and_then(|()| {
            write_escaped(run, out)?;
            surrogate.map_or(Ok(()), |point| write!(out, "\\u{point:04x}"))
        });
    });
    result?;
    out.write_char('"')
}

fn write_escaped(mut text: &str, out: &mut Formatter<'_>) -> fmt::Result {
    loop {
        let (plain, rest) = text.split_at(plain_run(text.as_bytes()).len());
        out.write_str(plain)?;
        match rest.as_bytes().first() {
            None => return Ok(()),
            Some(b'"') => out.write_str("\\\""),
            Some(b'\\') => out.write_str("\\\\"),
            Some(b'\n') => out.write_str("\\n"),
            Some(b'\r') => out.write_str("\\r"),
            Some(b'\t') => out.write_str("\\t"),
            Some(0x08) => out.write_str("\\b"),
            Some(0x0C) => out.write_str("\\f"),
            Some(control) => write!(out, "\\u{control:04x}"),
        }?;
        text = &rest[1..];
    }
}
