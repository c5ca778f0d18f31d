//! Which names a statement binds and reads.

use std::collections::BTreeSet;

use super::{Kind, Statement, Token};

const BLOCK_KEYWORDS: [&str; 11] =
    ["if", "elif", "else", "for", "while", "try", "except", "finally", "with", "def", "class"];

/// What one top-level statement does with the module's names.
#[derive(Debug, Default)]
pub struct Names<'a> {
    /// Assigned, defined or imported.
    pub bound: BTreeSet<&'a str>,
    /// Changed in place, as in `table[key] = 1` or `table.update(more)`.
    pub changed: BTreeSet<&'a str>,
    /// Every variable in it, local ones too: nothing that it reads is missing.
    pub mentioned: BTreeSet<&'a str>,
    /// The same without a function's own locals.
    pub free: BTreeSet<&'a str>,
    /// Declared `global` anywhere in it.
    pub globals: BTreeSet<&'a str>,
}

impl<'a> Names<'a> {
    pub fn of(statement: Statement<'a>) -> Self {
        let (mut names, mut locals) = (Self::default(), BTreeSet::new());
        // The indentation of the outermost definition that the line belongs to.
        let mut definition = None;
        for line in statement.lines {
            definition = definition.filter(|&indent| line.indent > indent);
            for clause in clauses(&line.tokens) {
                names.mentioned.extend(variables(clause).map(|token| token.text));
                let (bound, changed) = targets(clause);
                if definition.is_some() {
                    locals.extend(bound);
                } else {
                    names.bound.extend(bound);
                    names.changed.extend(changed);
                }
                match clause[0].text {
                    "global" => names.globals.extend(variables(&clause[1..]).map(|token| token.text)),
                    "def" | "class" => definition = definition.or(Some(line.indent)),
                    _ => {}
                }
                locals.extend(parameters(clause));
            }
        }
        let is_local = |name: &str| statement.function().is_some() && locals.contains(name);
        let is_free = |name: &&str| !is_local(name) || names.globals.contains(name);
        names.free = names.mentioned.iter().copied().filter(is_free).collect();
        names
    }
}

/// Splits a line at `;` and after a block's header, dropping a leading `async`. No part is empty.
pub fn clauses<'a>(tokens: &'a [Token<'a>]) -> Vec<&'a [Token<'a>]> {
    let tokens = if tokens.first().is_some_and(|token| token.text == "async") { &tokens[1..] } else { tokens };
    let opens_block = tokens.first().is_some_and(|token| BLOCK_KEYWORDS.contains(&token.text));
    let colon = tokens.iter().position(|token| opens_block && token.depth == 0 && token.text == ":");
    let (header, rest) = tokens.split_at(colon.map_or(0, |at| at + 1));
    let simple = rest.split(|token| token.depth == 0 && token.text == ";");
    [header].into_iter().chain(simple).filter(|clause| !clause.is_empty()).collect()
}

/// The names that are not attributes. Keywords are among them, and match no variable.
pub fn variables<'a>(tokens: &'a [Token<'a>]) -> impl Iterator<Item = &'a Token<'a>> {
    let is_attribute = |at: usize| at > 0 && tokens[at - 1].text == ".";
    let names = tokens.iter().enumerate().filter(move |&(at, token)| token.kind == Kind::Name && !is_attribute(at));
    names.map(|(_, token)| token)
}

/// The names that a clause binds, and those whose objects it changes.
pub fn targets<'a>(clause: &'a [Token<'a>]) -> (Vec<&'a str>, Vec<&'a str>) {
    let (mut bound, mut changed) = (Vec::new(), Vec::new());
    let outermost = |text: &str| clause.iter().position(|token| token.depth == 0 && token.text == text);
    let assigned = match clause {
        [first, name, ..] if matches!(first.text, "def" | "class") => return (vec![name.text], changed),
        [first, ..] if matches!(first.text, "import" | "from") => {
            return (imports(clause).into_iter().map(|(name, _)| name).collect(), changed);
        }
        [first, ..] if first.text == "for" => &clause[1..outermost("in").unwrap_or(1)],
        [first, rest @ ..] if first.text == "del" => rest,
        [first, ..] if BLOCK_KEYWORDS.contains(&first.text) => &[],
        _ => {
            let before_lambda = &clause[..outermost("lambda").unwrap_or(clause.len())];
            match before_lambda.iter().rposition(is_assignment) {
                Some(sign) => &clause[..outermost(":").map_or(sign, |annotation| annotation.min(sign))],
                None if clause.get(1).is_some_and(|token| matches!(token.text, "." | "[")) => clause,
                None => &[],
            }
        }
    };
    // The depth of the subscript or call that the token is in: `key` in `table[key]` is only read.
    let mut inside = None;
    for (at, token) in assigned.iter().enumerate() {
        inside = inside.filter(|&depth| token.depth > depth);
        let previous = at.checked_sub(1).map(|before| &assigned[before]);
        let follows_value = previous.is_some_and(|token| token.kind == Kind::Name || matches!(token.text, ")" | "]"));
        if inside.is_none() && follows_value && matches!(token.text, "(" | "[") {
            inside = Some(token.depth);
        } else if inside.is_none() && token.kind == Kind::Name && previous.is_none_or(|token| token.text != ".") {
            let is_whole = assigned.get(at + 1).is_none_or(|next| !matches!(next.text, "." | "[" | "("));
            if is_whole { &mut bound } else { &mut changed }.push(token.text);
        }
    }
    for pair in clause.windows(2) {
        match (pair[0].text, pair[1].text) {
            ("as", name) | (name, ":=") => bound.push(name),
            _ => {}
        }
    }
    (bound, changed)
}

fn is_assignment(token: &Token) -> bool {
    let is_comparison = matches!(token.text, "==" | "!=" | "<=" | ">=");
    token.depth == 0 && token.kind == Kind::Symbol && token.text.ends_with('=') && !is_comparison
}

/// Each name that an import binds, with the dotted name of what it then stands for.
pub fn imports<'a>(clause: &'a [Token<'a>]) -> Vec<(&'a str, String)> {
    let Some(keyword) = clause.iter().position(|token| token.text == "import") else { return Vec::new() };
    let dotted = |tokens: &[&Token]| tokens.iter().map(|token| token.text).collect::<String>();
    let module: String = clause[..keyword].iter().skip(1).map(|token| token.text).chain(["."]).collect();
    let module = if keyword == 0 { "" } else { &module };
    let listed: Vec<_> = clause[keyword + 1..].iter().filter(|token| !matches!(token.text, "(" | ")")).collect();
    let items = listed.split(|token| token.text == ",");
    items
        .filter_map(|item| match item {
            [path @ .., keyword, alias] if keyword.text == "as" => Some((alias.text, [module, &dotted(path)].concat())),
            [first, ..] => Some((first.text, [module, first.text].concat())),
            [] => None,
        })
        .collect()
}

/// The comma-separated parts of the bracket that `tokens` starts with.
pub fn arguments<'a>(tokens: &'a [Token<'a>]) -> Vec<&'a [Token<'a>]> {
    let Some((open, rest)) = tokens.split_first().filter(|(open, _)| open.text == "(") else { return Vec::new() };
    let inside = &rest[..rest.iter().take_while(|token| token.depth > open.depth).count()];
    inside.split(|token| token.text == "," && token.depth == open.depth + 1).filter(|part| !part.is_empty()).collect()
}

/// The parameters of a `def` header; none for any other clause.
pub fn parameters<'a>(clause: &'a [Token<'a>]) -> Vec<&'a str> {
    match clause {
        [keyword, _name, rest @ ..] if keyword.text == "def" => {
            arguments(rest).into_iter().filter_map(|part| Some(variables(part).next()?.text)).collect()
        }
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::super::{logical_lines, statements};
    use super::*;

    fn with_names<T>(source: &str, look: impl FnOnce(Names) -> T) -> T {
        let lines = logical_lines(source);
        look(Names::of(statements(&lines)[0]))
    }

    fn joined(names: BTreeSet<&str>) -> String {
        Vec::from_iter(names).join(" ")
    }

    #[test]
    fn every_kind_of_binding_is_seen() {
        for (source, bound, changed) in [
            ("a, (b, *c) = d = e", "a b c d", ""),
            ("a: List[int] = f(b=1); c += 1", "a c", ""),
            ("a = lambda b=1: b", "a", ""),
            ("a[b].c = d", "", "a"),
            ("a.update(b)", "", "a"),
            ("print(a == b)", "", ""),
            ("import a.b, c.d as e", "a e", ""),
            ("from a import (b, c as d,)", "b d", ""),
            ("for a, b in c: d[a] = b", "a b", "d"),
            ("with a() as b:\n  import c\n  def d(e):\n    f = 1\n  g = 1", "b c d g", ""),
            ("@a\nclass B(C): d = 1", "B", ""),
        ] {
            let found = with_names(source, |names| (joined(names.bound), joined(names.changed)));
            assert_eq!(found, (bound.to_owned(), changed.to_owned()), "{source}");
        }
    }

    #[test]
    fn locals_and_attributes_are_not_free() {
        let source = "def f(a, *b):\n  global c\n  c = d = a.e\n  return f'{g!r:>3} h'";
        let free =
            with_names(source, |names| ["a", "b", "c", "d", "e", "g", "h"].map(|name| names.free.contains(name)));
        assert_eq!(free, [false, false, true, false, false, true, false]);
    }
}
