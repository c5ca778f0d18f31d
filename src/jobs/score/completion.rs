//! Finds the code in a completion, whichever of the usual shapes it has.

use super::ENTRY_POINT;
use super::syntax::{self, Kind, Line, Names, Statement};

/// A completion without its Markdown.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Code {
    /// Top-level code that defines `solve`.
    Module(String),
    /// An indented function body, which top-level helpers may follow.
    Body(String),
}

impl Code {
    /// `None` if the completion neither defines `solve` nor is a function body.
    pub fn find(completion: &str) -> Option<Self> {
        let text = syntax::normalize(completion);
        let (before, blocks) = fenced_blocks(&text);
        if blocks.is_empty() || is_inside_string(&text, before.len()) {
            return Self::unfenced(&text);
        }
        let found: Vec<_> = blocks.iter().map(|block| Self::unfenced(block)).collect();
        // An answer that quotes the bug does so before it gives the repair.
        if let Some(Self::Module(code)) = found.iter().flatten().rfind(|code| matches!(code, Self::Module(_))) {
            let helpers = blocks.iter().zip(&found).filter(|(block, code)| code.is_none() && only_defines(block));
            return Some(Self::Module(helpers.map(|(block, _)| block.as_str()).chain([code.as_str()]).collect()));
        }
        // A prompt that opens a fence is answered with code, and then the fence's end.
        match Self::unfenced(before) {
            Some(Self::Module(code)) => Some(Self::Module(code)),
            body => found.into_iter().flatten().next_back().or(body),
        }
    }

    fn unfenced(text: &str) -> Option<Self> {
        let lines = syntax::logical_lines(text);
        let first = lines.first()?;
        let statements = syntax::statements(&lines);
        let leaves = |statement: &Statement, keywords: &[&str]| {
            !statement.is_definition() && statement.tokens().any(|token| keywords.contains(&token.text))
        };
        let defines_solve = statements.iter().any(|&statement| Names::of(statement).bound.contains(ENTRY_POINT));
        // A body may have a helper of its own that is called `solve`.
        if defines_solve && !statements.iter().any(|statement| statement.lines[0].first() == "return") {
            let margins = lines.iter().map(|line| line.span.start..line.span.start + line.indent.min(first.indent));
            return Some(Self::Module(syntax::edit(text, margins.map(|margin| (margin, String::new())))));
        }
        if first.indent > 0 {
            return Some(Self::Body(text.to_owned()));
        }
        if !statements.iter().any(|statement| leaves(statement, &["return", "yield"])) {
            return None;
        }
        Some(Self::Body(match lost_indent(&lines) {
            Some(line) => [&text[line.span.start..][..line.indent], &text[first.span.start..]].concat(),
            None => syntax::indent(text),
        }))
    }
}

/// Trimming a body takes the indentation from its first line only. Gives a line that still has it.
fn lost_indent<'a>(lines: &'a [Line<'a>]) -> Option<&'a Line<'a>> {
    let [first, second, ..] = lines else { return None };
    let least = lines[1..].iter().min_by_key(|line| line.indent).filter(|line| line.indent > 0)?;
    let opens_block = first.tokens.last().is_some_and(|token| token.text == ":");
    (!opens_block || second.indent > least.indent).then_some(least)
}

fn only_defines(block: &str) -> bool {
    let lines = syntax::logical_lines(block);
    let is_constant = |statement: &Statement| matches!(statement.header(), [name, sign, ..] if sign.text == "=" && !name.text.contains(char::is_lowercase));
    let defines = |statement: &Statement| statement.is_import() || statement.is_definition() || is_constant(statement);
    syntax::statements(&lines).iter().all(defines)
}

/// A docstring may show an example in a fence.
fn is_inside_string(text: &str, offset: usize) -> bool {
    let lines = syntax::logical_lines(text);
    let mut strings = lines.iter().flat_map(|line| &line.tokens).filter(|token| token.kind == Kind::Text);
    strings
        .any(|token| token.span().contains(&offset) && (token.text.ends_with("\"\"\"") || token.text.ends_with("'''")))
}

/// The text before the first fence, and each block that may be Python. The last may be left open.
fn fenced_blocks(text: &str) -> (&str, Vec<String>) {
    struct Open<'a> {
        fence: &'a str,
        indent: usize,
        is_python: bool,
        code: String,
    }
    let (mut before, mut blocks, mut open) = (None, Vec::new(), None::<Open>);
    let mut offset = 0;
    for line in text.split_inclusive('\n') {
        let content = line.trim();
        let indent = line.len() - line.trim_start_matches(' ').len();
        let info = content.trim_start_matches(['`', '~']);
        let fence = &content[..content.len() - info.len()];
        match &mut open {
            Some(block) if info.is_empty() && fence.starts_with(block.fence) && indent < block.indent + 4 => {
                blocks.extend(open.take().filter(|block| block.is_python).map(|block| block.code));
            }
            Some(block) => block.code.push_str(&line[indent.min(block.indent)..]),
            None if fence.len() >= 3 && !info.contains('`') => {
                let language = info.trim().to_ascii_lowercase();
                let is_python = language.is_empty() || language.starts_with("py");
                before = before.or(Some(&text[..offset]));
                open = Some(Open { fence, indent, is_python, code: String::new() });
            }
            None => {}
        }
        offset += line.len();
    }
    blocks.extend(open.filter(|block| block.is_python).map(|block| block.code));
    (before.unwrap_or(text), blocks)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOLVE: &str = "def solve(x):\n    return x\n";
    const BODY: &str = "    y = x\n    return y\n";

    #[test]
    fn a_definition_is_found_in_any_wrapping() {
        for completion in [
            SOLVE.to_owned(),
            format!("\u{feff}{}", SOLVE.replace('\n', "\r\n")),
            format!("Here's the fix:\n```python\n{SOLVE}```\nThat's all."),
            format!("~~~Py\n{SOLVE}~~~"),
            format!("```\n{SOLVE}"),
            format!("{SOLVE}```\nIt works."),
            format!("Was:\n```python\ndef solve(x): pass\n```\nNow:\n```python\n{SOLVE}```\n```python\nsolve(1)\n```"),
            format!("```text\ndef solve(): no\n```\n```python\n{SOLVE}```\n```\n[1, 2]\n```"),
            "1. Fix it:\n   ```python\n   def solve(x):\n       return x\n   ```\n".to_owned(),
            "  def solve(x):\n      return x\n".to_owned(),
        ] {
            assert_eq!(Code::find(&completion), Some(Code::Module(SOLVE.to_owned())), "{completion}");
        }
    }

    #[test]
    fn a_body_is_found_however_it_is_indented() {
        let fenced = format!("Use this:\n```python\n{BODY}```");
        for completion in [BODY, BODY.trim(), "y = x\nreturn y", &fenced, &format!("{BODY}```\nDone.")] {
            assert_eq!(Code::find(completion), Some(Code::Body(BODY.to_owned())), "{completion}");
        }
        let block = "    for y in x:\n        pass\n    return y\n";
        assert_eq!(Code::find(block.trim()), Some(Code::Body(block.to_owned())));
        let nested = "    def solve(y):\n        return y\n    return solve(x)\n";
        assert_eq!(Code::find(nested), Some(Code::Body(nested.to_owned())));
    }

    #[test]
    fn helpers_in_blocks_of_their_own_come_along() {
        let helpers = "import math\nLIMIT = 3\n";
        let completion = format!("```python\n{helpers}```\nThen:\n```python\n{SOLVE}```");
        assert_eq!(Code::find(&completion), Some(Code::Module(format!("{helpers}{SOLVE}"))));
    }

    #[test]
    fn a_fence_in_a_docstring_is_not_markdown() {
        let code = "def solve(x):\n    '''Use:\n    ```\n    solve(1)\n    ```\n    '''\n    return x\n";
        assert_eq!(Code::find(code), Some(Code::Module(code.to_owned())));
        assert_eq!(Code::find(&format!("```python\n{code}```")), Some(Code::Module(code.to_owned())));
    }

    #[test]
    fn text_without_a_repair_has_no_code() {
        for completion in ["", "# nothing", "I cannot help.", "def fix(x):\n    return x", "```python\n```"] {
            assert_eq!(Code::find(completion), None, "{completion}");
        }
    }
}
