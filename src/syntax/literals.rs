//! Where the strings and comments of some text are, which no edit of its layout may touch.

use std::ops::Range;

use ruff_python_ast::PySourceType;
use ruff_python_ast::token::{Token, TokenKind, Tokens};
use ruff_python_parser::lexer::lex;
use ruff_python_parser::{Mode, parse_unchecked_source};
use ruff_text_size::Ranged;

/// No tree is deeper than it has tokens, so this bounds the depth even where the brackets do not match.
const MAX_TOKENS: usize = 500;

/// The tokens of a few lines that need not be valid Python. `None` if there are very many.
pub fn tokens_of_fragment(fragment: &str) -> Option<Tokens> {
    let mut lexer = lex(fragment, Mode::Module);
    let is_short = (0..MAX_TOKENS).any(|_| lexer.next_token() == TokenKind::EndOfFile);
    is_short.then(|| parse_unchecked_source(fragment, PySourceType::Python).tokens().clone())
}

/// The outermost string literals, each with its prefix and its quotes.
pub fn string_spans(tokens: &[Token]) -> Vec<Range<usize>> {
    let (mut spans, mut open) = (Vec::new(), Vec::new());
    for token in tokens {
        let start = match token.kind() {
            TokenKind::FStringStart | TokenKind::TStringStart => {
                open.push(token.start());
                None
            }
            TokenKind::FStringEnd | TokenKind::TStringEnd => open.pop(),
            TokenKind::String => Some(token.start()),
            _ => None,
        };
        spans.extend(start.filter(|_| open.is_empty()).map(|start| start.into()..token.end().into()));
    }
    spans
}
