//! Adds a statement of failmap's own near the top of a script.

use ruff_python_ast::Stmt;
use ruff_text_size::{Ranged, TextSize};

/// The place and the text that make `code` run after the first `count` statements, which must be
/// simple ones. It shares a line where it can, so that the script's lines keep their numbers.
/// `None` for an empty script.
pub fn statement_after(body: &[Stmt], count: usize, code: &str) -> Option<(TextSize, String)> {
    if let Some(last) = body[..count].last() {
        return Some((last.end(), format!("; {code}")));
    }
    let first = body.first()?;
    let is_simple = matches!(first, Stmt::Import(_) | Stmt::ImportFrom(_) | Stmt::Assign(_) | Stmt::Expr(_));
    Some((first.start(), format!("{code}{}", if is_simple { "; " } else { "\n" })))
}
