//! Just enough of Python's syntax to split a script into statements and see which names they use.
//!
//! It accepts any text, since the interpreter is the judge of what is valid. Asking Python's own
//! `ast` instead would cost an interpreter start, which outlasts a sample's run several times.

mod names;
mod tokens;

use std::ops::Range;

pub use names::{Names, arguments, clauses, imports, parameters, targets, variables};
pub use tokens::{Kind, Line, Token, logical_lines};

/// The source as Python reads it: without a byte order mark, and with `\n` ending every line.
pub fn normalize(source: &str) -> String {
    let mut text = source.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    if !text.ends_with('\n') {
        text.push('\n');
    }
    text
}

/// Moves code one level in. Lines that continue a string or a bracket stay as they are.
pub fn indent(source: &str) -> String {
    let starts = logical_lines(source).into_iter().map(|line| line.span.start);
    edit(source, starts.map(|start| (start..start, "    ".to_owned())))
}

/// Replaces ranges of `source`, which must be in order and must not overlap.
pub fn edit(source: &str, edits: impl IntoIterator<Item = (Range<usize>, String)>) -> String {
    let (mut edited, mut copied) = (String::with_capacity(source.len()), 0);
    for (range, replacement) in edits {
        edited.push_str(&source[copied..range.start]);
        edited.push_str(&replacement);
        copied = range.end;
    }
    edited + &source[copied..]
}

/// A statement at the outermost level, with its decorators, its blocks and its `else` clauses.
#[derive(Debug, Clone, Copy)]
pub struct Statement<'a> {
    /// Never empty.
    pub lines: &'a [Line<'a>],
}

/// The outermost level is that of the first line.
pub fn statements<'a>(lines: &'a [Line<'a>]) -> Vec<Statement<'a>> {
    let level = lines.first().map_or(0, |line| line.indent);
    let continues = |previous: &Line, line: &Line| {
        line.indent > level || matches!(line.first(), "else" | "elif" | "except" | "finally") || previous.first() == "@"
    };
    lines.chunk_by(continues).map(|lines| Statement { lines }).collect()
}

impl<'a> Statement<'a> {
    /// Whole lines, with the last line's end.
    pub fn span(&self) -> Range<usize> {
        self.lines[0].span.start..self.lines[self.lines.len() - 1].span.end
    }

    pub fn tokens(&self) -> impl Iterator<Item = &'a Token<'a>> + use<'a> {
        self.lines.iter().flat_map(|line| &line.tokens)
    }

    /// The tokens with a space between them: the same for statements that differ only in layout.
    pub fn spelling(&self) -> String {
        self.tokens().flat_map(|token| [token.text, " "]).collect()
    }

    /// The first clause after any decorators, without a leading `async`.
    pub fn header(&self) -> &'a [Token<'a>] {
        let line = self.lines.iter().find(|line| line.first() != "@").unwrap_or(&self.lines[0]);
        clauses(&line.tokens).first().copied().unwrap_or_default()
    }

    /// The name of the function that this defines.
    pub fn function(&self) -> Option<&'a str> {
        self.defined_with("def")
    }

    pub fn class(&self) -> Option<&'a str> {
        self.defined_with("class")
    }

    pub fn is_definition(&self) -> bool {
        self.function().or(self.class()).is_some()
    }

    /// Whether it does nothing but import.
    pub fn is_import(&self) -> bool {
        let is_import = |clause: &&[Token]| matches!(clause[0].text, "import" | "from");
        matches!(self.lines, [line] if clauses(&line.tokens).iter().all(is_import))
    }

    pub fn is_future_import(&self) -> bool {
        matches!(self.header(), [from, module, ..] if from.text == "from" && module.text == "__future__")
    }

    pub fn is_docstring(&self) -> bool {
        self.tokens().all(|token| token.kind == Kind::Text)
    }

    fn defined_with(&self, keyword: &str) -> Option<&'a str> {
        match self.header() {
            [first, name, ..] if first.text == keyword => Some(name.text),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn split(source: &str) -> Vec<&str> {
        let lines = logical_lines(source);
        statements(&lines).iter().map(|statement| &source[statement.span()]).collect()
    }

    #[test]
    fn strings_brackets_and_clauses_do_not_end_a_statement() {
        let parts = [
            "a = '''\ndef solve(): # (\n'''\n",
            "b = [\n1, # ]\n]\n",
            "c = 1 + \\\n2\n",
            "d = f\"{x[\"(\"]:>{w}} {{ \\N{DASH}\" + r'\\''\n",
            "@cache\n@other\nasync def e():\n    pass\n# note\n\n    pass\n",
            "try:\n    pass\nexcept E:\n    pass\nelse: pass\nfinally:\n    pass\n",
        ];
        assert_eq!(split(&parts.concat()), parts);
    }

    #[test]
    fn indenting_leaves_the_inside_of_strings_alone() {
        assert_eq!(indent("if a:\n\tb = '''\nc'''\n"), "    if a:\n    \tb = '''\nc'''\n");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_text_can_be_split_and_read(source in r#"(def |class |import |from |as |for |async |if |lambda |f"|f'''|[a é.,:;=@#*(){}\[\]'"\\\n\t]){0,40}"#) {
            let lines = logical_lines(&source);
            let statements = statements(&lines);
            prop_assert_eq!(statements.iter().map(|statement| statement.lines.len()).sum::<usize>(), lines.len());
            for statement in statements {
                prop_assert!(source.get(statement.span()).is_some());
                prop_assert!(Names::of(statement).bound.iter().all(|name| source.contains(name)));
            }
        }
    }
}
