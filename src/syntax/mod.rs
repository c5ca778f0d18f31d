//! Python source as a tree. Whatever reads Python in Rust starts here.

use ruff_python_ast::ModModule;
use ruff_python_parser::{ParseError, Parsed};

/// The tree and the tokens of a module.
#[expect(dead_code, reason = "the warm engine and `score` are moving onto it")]
pub fn parse(source: &str) -> Result<Parsed<ModModule>, ParseError> {
    ruff_python_parser::parse_module(source)
}
