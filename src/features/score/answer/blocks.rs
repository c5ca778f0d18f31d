//! Tells the code in a passage from its prose, by what the parser accepts.

use ruff_python_parser::{LexicalErrorType, ParseErrorType};

use super::super::layout::{self, dedent, indentation, is_significant};
use super::passages::{Fencing, Passage};
use super::pieces::{Block, Piece, first_word, read};
use crate::syntax::{self, Unreadable};

/// How many bytes may be parsed again while looking for the ends of open brackets and strings.
const SEARCH_BUDGET: usize = 4 << 20;

/// The blocks, and the prose that follows the last.
pub fn split(passage: &Passage) -> (Vec<Block>, String) {
    let Passage { text, fencing } = passage;
    let is_all_code = *fencing == Fencing::Python;
    if let Ok(Some(pieces)) = read(text, is_all_code) {
        // A heading is a comment too.
        let last = layout::lines(text).filter(|(_, line)| is_significant(line)).last();
        let tail = text[last.map_or(0, |(start, line)| start + line.len())..].to_owned();
        return (vec![Block { pieces, verbatim: Some(text.clone()), ..Block::default() }], tail);
    }
    let text = if is_all_code { text.clone() } else { with_definitions_on_own_lines(text) };
    let (mut blocks, tail, is_clean) = Scanner::new(&text).scan();
    let own = blocks.iter().rposition(|block| block.pieces.iter().any(|piece| piece.defines_solve() || piece.returns));
    let blocks = match (fencing, own) {
        // Other languages have functions named `solve` too.
        (Fencing::OtherLanguage, _) if !is_clean => Vec::new(),
        // The author says that it is all code, so a line that is not is a syntax error.
        (Fencing::Python, Some(_)) if !is_clean && !text.contains("\n>>> ") => {
            let width = text.lines().find(|line| is_significant(line)).map_or(0, indentation);
            let pieces = blocks.drain(..).flat_map(|block| block.pieces).collect();
            vec![Block { pieces, verbatim: Some(dedent(&text, width)), ..Block::default() }]
        }
        _ => blocks,
    };
    (blocks, if *fencing == Fencing::Unfenced { tail.to_owned() } else { String::new() })
}

/// Breaks the line in `Here is the fix: def solve(n):`, and takes the backticks off a definition that has a line or more to itself.
fn with_definitions_on_own_lines(text: &str) -> String {
    let mut edits = Vec::new();
    for (start, line) in layout::lines(text) {
        let Some((lead, _)) = line.split_once("def solve(") else { continue };
        let words = lead.trim_end_matches([' ', '`']);
        let is_introduction = words.ends_with(':') || words.chars().all(|c| c.is_ascii_digit() || " -*.)".contains(c));
        let at = start + lead.len();
        if lead.trim().is_empty() || !is_introduction || words.contains(['#', '"']) || edits.len() > 64 {
            continue;
        }
        let closer = lead.ends_with('`').then(|| text[at..].find('`')).flatten().map(|length| at + length);
        // A signature in backticks is only a mention.
        let is_mention = closer.is_some_and(|end| syntax::parse(&text[at..end]).is_err());
        if !is_mention && edits.last().is_none_or(|(last, _): &(std::ops::Range<usize>, _)| last.end <= at) {
            edits.extend([at].into_iter().chain(closer).map(|at| (at..at, "\n".to_owned())));
        }
    }
    layout::edit(text, edits)
}

/// Walks the lines of a passage that is not valid as a whole.
struct Scanner<'a> {
    text: &'a str,
    /// The offset and text of each line that is neither blank nor a comment.
    lines: Vec<(usize, &'a str)>,
    budget: usize,
}

/// Lines that were read as one.
struct Chunk {
    pieces: Vec<Piece>,
    /// The index of the line after them.
    end: usize,
    indentation: usize,
}

impl<'a> Scanner<'a> {
    fn new(text: &'a str) -> Self {
        let lines = layout::lines(text).filter(|(_, line)| is_significant(line)).collect();
        Self { text, lines, budget: SEARCH_BUDGET }
    }

    /// The blocks, the text after the last, and whether there was nothing but valid code.
    fn scan(mut self) -> (Vec<Block>, &'a str, bool) {
        let (mut blocks, mut is_clean, mut code_end) = (Vec::<Block>::new(), true, 0);
        // The indentation of the open block, and whether that has only its first line, whose indentation is unreliable.
        let (mut index, mut open) = (0, None::<(usize, bool)>);
        while index < self.lines.len() {
            let width = indentation(self.lines[index].1);
            let leads_code = |&(at, next): &(usize, &str)| {
                at == self.offset_after(index) && indentation(next) == width && looks_like_code(next.trim())
            };
            // Among indented statements, any line counts as a statement.
            let is_inside = open
                .map_or(width >= 4 && self.lines.get(index + 1).is_some_and(leads_code), |(open, _)| {
                    open > 0 && open == width
                });
            let Some(mut chunk) = self.chunk(index, is_inside, open.is_none()) else {
                (index, open, is_clean) = (index + 1, None, false);
                continue;
            };
            is_clean &= !chunk.pieces.iter().any(|piece| piece.is_broken);
            let joins = open.is_some_and(|(width, is_first)| {
                width == chunk.indentation || is_first && (chunk.indentation > 0 || width < 4)
            });
            if joins {
                let gap = &self.text[self.offset_after(index - 1)..self.lines[index].0];
                chunk
                    .pieces
                    .iter_mut()
                    .take(1)
                    .for_each(|piece| piece.text.insert_str(0, &dedent(gap, chunk.indentation)));
            } else {
                let lead = self.text[code_end..self.lines[index].0].to_owned();
                blocks.push(Block { lead, continues_prompt: index == 0 && chunk.indentation > 0, ..Block::default() });
            }
            blocks.last_mut().into_iter().for_each(|block| block.pieces.append(&mut chunk.pieces));
            (index, open) = (chunk.end, Some((chunk.indentation, !joins)));
            code_end = self.offset_after(index - 1);
        }
        (blocks, &self.text[code_end..], is_clean)
    }

    fn offset_after(&self, index: usize) -> usize {
        self.lines[index].0 + self.lines[index].1.len()
    }

    fn slice(&self, start: usize, end: usize) -> &'a str {
        &self.text[self.lines[start].0..self.offset_after(end - 1)]
    }

    /// The index of the first line from `from` on that starts another statement at this indentation or outside it.
    fn statement_end(&self, from: usize, width: usize) -> usize {
        let continues = |index: &usize| {
            let (line, previous) = (self.lines[*index].1, self.lines[index - 1].1);
            let (word, rest) = first_word(line.trim_start());
            let is_clause = matches!(word, "else" | "elif" | "except" | "finally") && rest.contains(':');
            let is_decorated = previous.trim_start().starts_with('@')
                && (matches!(word, "def" | "async" | "class") || rest.starts_with('@'));
            indentation(line) > width
                || indentation(line) == width && is_clause
                || is_decorated
                || previous.ends_with("\\\n")
        };
        (from..self.lines.len()).find(|index| !continues(index)).unwrap_or(self.lines.len())
    }

    /// `None` if the line is prose.
    fn chunk(&mut self, start: usize, is_inside: bool, opens_block: bool) -> Option<Chunk> {
        let line = self.lines[start].1;
        let (width, is_meant_as_code) = (indentation(line), is_inside || looks_like_code(line.trim()));
        let first_end = self.statement_end(start + 1, width);
        let mut end = first_end;
        loop {
            let code = dedent(self.slice(start, end), width);
            match read(&code, is_inside) {
                Ok(pieces) => return pieces.map(|pieces| Chunk { pieces, end, indentation: width }),
                Err(fault) if is_left_open(&fault) && end < self.lines.len() && code.len() < self.budget => {
                    if !is_meant_as_code && !line.contains("\"\"\"") {
                        break;
                    }
                    self.budget -= code.len();
                    end = self.statement_end(end + 1, width);
                }
                Err(_) => break,
            }
        }
        let realigned = opens_block.then(|| self.with_first_line_realigned(start, first_end)).flatten();
        let is_sentence = first_end == start + 1 && line.trim_end().ends_with('.') && !is_inside;
        realigned.or_else(|| {
            let piece = (is_meant_as_code && !is_sentence)
                .then(|| Piece::broken(dedent(self.slice(start, first_end), width)))?;
            Some(Chunk { pieces: vec![piece], end: first_end, indentation: width })
        })
    }

    /// Trimming a body, or a tokenizer's dropped space, takes indentation from its first line only.
    fn with_first_line_realigned(&self, start: usize, end: usize) -> Option<Chunk> {
        let width =
            self.lines[start + 1..end].iter().map(|(_, line)| indentation(line)).min().filter(|&width| width > 0)?;
        let blank = if self.lines[start + 1].1.starts_with('\t') { "\t" } else { " " };
        let code = dedent(&[&blank.repeat(width), self.slice(start, end).trim_start()].concat(), width);
        let pieces = read(&code, false).ok()??;
        // A `def solve` with inconsistent indentation is a syntax error. It is not a body with a helper of that name.
        let is_sound = !pieces.first()?.is_definition
            || pieces[1..].iter().any(|piece| !piece.reads.is_disjoint(&pieces[0].binds));
        is_sound.then_some(Chunk { pieces, end, indentation: width })
    }
}

fn is_left_open(fault: &Unreadable) -> bool {
    use LexicalErrorType::{FStringError, UnclosedStringError};
    match fault {
        Unreadable::Invalid(fault) => {
            matches!(fault.error, ParseErrorType::Lexical(UnclosedStringError | FStringError(_)))
        }
        fault => matches!(fault, Unreadable::Unbalanced),
    }
}

/// For a line that the parser refuses: whether it starts as a statement does.
fn looks_like_code(line: &str) -> bool {
    let (word, rest) = first_word(line);
    let assigns = rest.trim_start().trim_start_matches(['+', '-', '*', '/', '%', '|', '&']).strip_prefix('=');
    match word {
        "def" | "return" | "import" | "raise" | "assert" | "elif" | "async" => true,
        "class" | "if" | "else" | "for" | "while" | "with" | "try" | "except" => rest.contains([':', '(', '[', '=']),
        "from" => rest.contains(" import"),
        "" => rest.starts_with('@'),
        _ => {
            let is_unpacked = rest.starts_with(',') && rest.contains(" = ") && !word.starts_with(char::is_uppercase);
            let is_annotated = rest.starts_with(':') && rest.contains(" = ") && rest.ends_with(['[', '{', '(']);
            let is_used = rest.starts_with(['(', '['])
                || rest.strip_prefix('.').is_some_and(|rest| rest.starts_with(char::is_alphabetic));
            !word.starts_with(char::is_numeric)
                && (assigns.is_some_and(|value| !value.starts_with('=')) || is_unpacked || is_annotated || is_used)
        }
    }
}
