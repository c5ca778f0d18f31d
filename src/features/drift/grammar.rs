//! A script that one Python cannot compile: which syntax it lacks, and the least source that shows it.

use super::diagnosis::Diagnosis;
use super::reproducer::Proposal;
use crate::model::Crash;
use crate::syntax;

/// How many lines a piece of syntax is looked for in, before and after the one that the error names.
const CONTEXT_LINES: usize = 4;

pub fn is_syntax_error(crash: &Crash) -> bool {
    ["SyntaxError", "IndentationError"].contains(&crash.exception.as_str())
}

/// For `crash` on Python 3.`minor`. "invalid syntax" is said of many things, so the parser is asked which.
pub fn diagnose(source: &str, crash: &Crash, minor: u32) -> (Diagnosis, Vec<Proposal>) {
    let lines: Vec<&str> = syntax::lines(source).collect();
    let at = crash.line.map_or(0, |line| line.saturating_sub(1) as usize);
    let lacked = syntax::too_new(source, minor);
    let mut diagnosis = match &lacked {
        Some(words) => Diagnosis::by_symptom(&format!("SyntaxError: {words}"), words.clone()),
        None => {
            let title = format!("{}: {}", crash.exception, crash.message);
            let place = lines.get(at).filter(|_| crash.message == "invalid syntax").map(|line| line.trim());
            Diagnosis::by_symptom(&title, serde_json::json!([title, place]).to_string())
        }
    };
    // Both Pythons were given the same source.
    diagnosis.is_proved = true;
    let ends = |start| (at + 1..=(at + CONTEXT_LINES).min(lines.len())).map(move |end| start..end);
    let mut windows: Vec<_> = (at.saturating_sub(CONTEXT_LINES)..=at).flat_map(ends).collect();
    windows.sort_by_key(|window| window.len());
    let mut pieces = windows.into_iter().map(|window| standing_alone(&lines[window]));
    let piece = pieces.find(|piece| syntax::parse(piece).is_ok() && syntax::too_new(piece, minor) == lacked);
    let proposals = piece.into_iter().flat_map(|piece| {
        let text = serde_json::Value::from(piece);
        // A piece that returns or awaits can be parsed alone, but not compiled.
        [format!("compile({text}, \"example\", \"exec\")"), format!("import ast; ast.parse({text})")]
    });
    let propose = |statement: String| Proposal::of_statement(&statement, "accepted", [None, Some(&crash.exception)]);
    (diagnosis, proposals.map(propose).collect())
}

/// The lines without their common indentation, and with what a clause needs before and after it.
fn standing_alone(lines: &[&str]) -> String {
    let indent = &lines[0][..lines[0].len() - lines[0].trim_start().len()];
    let text = lines.iter().map(|line| line.strip_prefix(indent).unwrap_or(line)).collect::<Vec<_>>().join("\n");
    let before = if text.starts_with("except") { "try: pass\n" } else { "" };
    format!("{before}{}{}", text.trim_end(), if text.trim_end().ends_with(':') { " pass" } else { "" })
}
