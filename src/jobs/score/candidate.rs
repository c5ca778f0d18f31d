//! Makes a completion's code fit into a script, as if it were a module that the fixture imports.

use std::collections::BTreeSet;

use super::completion::Code;
use super::structure::Part;
use super::syntax::{self, Statement};
use super::template::{ORIGINAL, Template};

/// Lines that move or go leave blank ones behind, so a traceback's line numbers stay the author's.
#[derive(Debug, Default)]
pub struct Candidate {
    pub future_imports: String,
    /// The leading imports that can join the script's own, where the warm engine looks for them.
    pub imports: String,
    pub code: String,
    /// How many lines of `code` come before the completion's own.
    pub added_lines: usize,
    pub mentions: BTreeSet<String>,
}

impl Candidate {
    /// The error says why the completion is no repair.
    pub fn new(completion: &str, template: &Template) -> Result<Self, &'static str> {
        match Code::find(completion).ok_or("the completion neither defines `solve` nor is a function body")? {
            Code::Module(code) => Ok(Self::from_module(&code, template)),
            Code::Body(body) => {
                let around = template.around_body.as_ref();
                let (signature, after) =
                    around.ok_or("this case's `solve` is no `def`, so a body alone cannot replace it")?;
                let candidate = Self::from_module(&format!("{signature}{body}{after}"), template);
                Ok(Self { added_lines: signature.lines().count(), ..candidate })
            }
        }
    }

    /// The script's own implementation, to prove that splicing changes nothing.
    pub fn original(template: &Template) -> Self {
        let mut candidate = Self::from_module(&template.original, template);
        candidate.mentions.insert(ORIGINAL.to_owned());
        candidate
    }

    fn from_module(code: &str, template: &Template) -> Self {
        let lines = syntax::logical_lines(code);
        let parts = Part::split(code, &lines);
        let is_fixture = |part: &Part| template.fixture_statements.contains(&part.statement.spelling());
        // An edited copy of the whole script brings the fixture along, which would run and exit.
        let is_whole_script = parts.iter().any(|part| (part.is_reporter() || part.prints_result()) && is_fixture(part));
        let is_check = |part: &Part| !part.statement.is_definition() && part.names.free.contains("check");

        let (mut candidate, mut edits) = (Self::default(), Vec::new());
        let mut in_prologue = true;
        for part in &parts {
            let statement = part.statement;
            in_prologue &= statement.is_import() || statement.is_docstring();
            let (mut span, mut replacement) = (statement.span(), String::new());
            if statement.is_future_import() {
                candidate.future_imports.push_str(part.text);
            } else if in_prologue && statement.is_import() && can_lead(statement, template) {
                candidate.imports.push_str(part.text);
            } else if is_main_guard(statement) {
                // An `else` clause still runs.
                span.end =
                    statement.lines[1..].iter().find(|line| line.indent == 0).map_or(span.end, |line| line.span.start);
                replacement.push_str("if False: pass");
            } else if !(is_whole_script && (is_fixture(part) || is_check(part))) {
                continue;
            }
            replacement.extend(code[span.clone()].matches('\n'));
            edits.push((span, replacement));
        }
        candidate.code = syntax::edit(code, edits);
        let kept = syntax::logical_lines(&candidate.code);
        let mentions = kept.iter().flat_map(|line| syntax::variables(&line.tokens));
        candidate.mentions = mentions.map(|token| token.text.to_owned()).collect();
        candidate
    }
}

fn can_lead(import: Statement, template: &Template) -> bool {
    let mut bindings = syntax::clauses(&import.lines[0].tokens).into_iter().flat_map(syntax::imports);
    bindings.all(|(name, meaning)| template.tolerates_import(name, &meaning))
}

fn is_main_guard(statement: Statement) -> bool {
    let header: Vec<_> = statement.header().iter().filter(|token| !matches!(token.text, "(" | ")")).collect();
    let [keyword, left, sign, right, next, ..] = header[..] else { return false };
    let compares = |name: &syntax::Token, value: &syntax::Token| name.text == "__name__" && value.is_string("__main__");
    (keyword.text, sign.text) == ("if", "==")
        && matches!(next.text, ":" | "and")
        && (compares(left, right) || compares(right, left))
}
