//! The one way from source to a tree.

use ruff_python_ast::ModModule;
use ruff_python_parser::{ParseError, Parsed};

use super::depth;

/// A tree takes up to fifty times the memory of its source.
const MAX_SOURCE_BYTES: usize = 1 << 20;
/// CPython itself stops at 200 brackets and 100 indents.
const MAX_TREE_DEPTH: usize = 500;

/// Why there is no tree. The interpreter may still accept the source.
#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error("it is longer than 1 MiB")]
    TooLong,
    #[error("it is nested too deeply")]
    TooDeep,
    #[error("its brackets do not match")]
    Unbalanced,
    #[error("{}", .0.error)]
    Invalid(ParseError),
}

/// The lines of a script as Python counts them: a lone carriage return ends one too.
pub fn lines(source: &str) -> impl Iterator<Item = &str> {
    source.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'))
}

/// The tree and the tokens of a module, in the syntax of any Python 3. The tree is shallow enough
/// to walk and to drop by recursion on an ordinary thread.
pub fn parse(source: &str) -> Result<Parsed<ModModule>, Unreadable> {
    if source.len() > MAX_SOURCE_BYTES {
        return Err(Unreadable::TooLong);
    }
    if depth::upper_bound(source).ok_or(Unreadable::Unbalanced)? > MAX_TREE_DEPTH {
        return Err(Unreadable::TooDeep);
    }
    ruff_python_parser::parse_module(source).map_err(Unreadable::Invalid)
}

#[cfg(test)]
mod tests {
    use super::super::names::Names;
    use super::*;

    /// What goes before and after `x` to nest it one level deeper.
    #[rustfmt::skip]
    const NESTINGS: &[(&str, &str)] = &[
        ("(", ",)"), ("[", "]"), ("{1:", "}"), ("f(1,", ")"), ("-", ""), ("not ", ""), ("", "+1"), ("", ".a"), ("", "()"),
        ("", "[1,2]"), ("2**", ""), ("1 if 1 else ", ""), ("lambda a,b:", ""), ("lambda a,b=", ":1"), ("f'{", "}'"),
        ("(", "+1+1+1)"), ("yield 1,", ""), ("await ", ""), ("async ", ""), ("*", ""), ("[1 for a,b in ", "]"),
    ];

    #[test]
    fn deep_nesting_is_refused_before_it_can_exhaust_the_stack() {
        for (before, after) in NESTINGS {
            let nested = |depth| format!("{}x{}\n", before.repeat(depth), after.repeat(depth));
            assert!(matches!(parse(&nested(5000)), Err(Unreadable::TooDeep)), "{before}x{after}");
            for depth in [MAX_TREE_DEPTH / 4, MAX_TREE_DEPTH / 2 - 1, MAX_TREE_DEPTH - 1] {
                if let Ok(tree) = parse(&nested(depth)) {
                    assert!(Names::of(tree.suite()).free.contains("x"));
                }
            }
        }
    }

    #[test]
    fn long_flat_source_is_read_up_to_the_limit() {
        assert!(parse(&format!("x = [{}]", "(-1, lambda a, b: a.c + b),".repeat(1000))).is_ok());
        assert!(parse(&"if a:\n    b = -c\n".repeat(1000)).is_ok());
        assert!(matches!(parse(&"#".repeat(MAX_SOURCE_BYTES + 1)), Err(Unreadable::TooLong)));
    }

    const PIECES: &str =
        "def |class |for |in |match |case |import |as |a|lambda|f'|é| |\n|;|:|,|.|=|*|@|#|'|\\|(|)|()|{|}|[|]";

    #[test]
    fn any_text_gives_its_own_names_or_an_error() {
        let (pieces, mut random) = (PIECES.split('|').collect::<Vec<_>>(), fastrand::Rng::with_seed(4));
        for _ in 0..1000 {
            let source: String = (0..random.usize(..12)).filter_map(|_| random.choice(&pieces).copied()).collect();
            if let Ok(tree) = parse(&source) {
                assert!(Names::of(tree.suite()).free.iter().all(|name| source.contains(name)), "{source:?}");
            }
        }
    }
}
