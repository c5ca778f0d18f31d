//! Which Pythons can read a piece of source.

use ruff_python_ast::PythonVersion;
use ruff_python_ast::token::TokenKind;
use ruff_python_parser::{Mode, ParseOptions, parse_unchecked};

use super::tree::parse;

/// The first syntax in `source` that Python 3.`minor` lacks, in words such as "Cannot use `match` statement".
pub fn too_new(source: &str, minor: u32) -> Option<String> {
    // Only source that passes the guards of `parse` is safe to parse again.
    parse(source).ok()?;
    let version = PythonVersion { major: 3, minor: minor.try_into().ok()? };
    let parsed = parse_unchecked(source, ParseOptions::from(Mode::Module).with_target_version(version));
    // The parser overlooks a `match` statement whose subject starts with a bracket.
    if minor < 10 && parsed.tokens().iter().any(|token| token.kind() == TokenKind::Case) {
        return Some("Cannot use `match` statement".to_owned());
    }
    let words = parsed.unsupported_syntax_errors().first()?.to_string();
    Some(words.split(" on Python ").next()?.to_owned())
}
