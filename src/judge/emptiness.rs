//! Tells when a script's run would be no evidence of anything, however often it is repeated.

use ruff_python_ast::Stmt;
use ruff_python_ast::token::Token;
use ruff_text_size::Ranged;

use super::observed::Observed;
use crate::syntax::{self, Names};

const RUNNERS: [&str; 7] = ["main", "TextTestRunner", "TestLoader", "globals", "vars", "modules", "__subclasses__"];

/// Why comparing with this run would check nothing, and what to do about it.
pub fn nothing_checked(run: &Observed, source: &str) -> Option<String> {
    let failed_import =
        run.crash.as_ref().filter(|crash| ["ModuleNotFoundError", "ImportError"].contains(&&*crash.exception));
    if let Some(crash) = failed_import.filter(|_| run.result.is_none()) {
        let remedy = "install them for this Python, or name their folder with --project";
        return Some(format!("it cannot import its modules ({}: {}); {remedy}", crash.exception, crash.message));
    }
    if run.result.as_ref().is_some_and(|result| result.checks.is_empty()) {
        return Some("its result line holds no check".to_owned());
    }
    if run.result.is_some() {
        return None;
    }
    let is_silent = run.outcome.stdout.as_bytes().trim_ascii().is_empty();
    Some(match &run.crash {
        _ if defines_tests_that_never_run(source, is_silent) => {
            "it looks like a test file, whose tests only `failmap drift --tests` runs".to_owned()
        }
        Some(crash) if crash.exception == "FileNotFoundError" => {
            let remedy =
                "scripts run in a scratch folder, which `failmap drift --project` links the project's files into";
            format!("it cannot find a file ({}); {remedy}", crash.message)
        }
        _ if !is_silent => return None,
        Some(crash) => format!("it prints nothing before it ends with {}: {}", crash.exception, crash.message),
        None => "it prints nothing; let it print the values that matter".to_owned(),
    })
}

/// Whether it defines tests, and either shows nothing of them or has no way to run them.
fn defines_tests_that_never_run(source: &str, is_silent: bool) -> bool {
    let Ok(tree) = syntax::parse(source) else { return false };
    let names = Names::of(tree.suite());
    let is_test = |statement: &Stmt| statement.as_function_def_stmt().is_some_and(|it| it.name.starts_with("test_"));
    let tests: Vec<_> = tree
        .suite()
        .iter()
        .filter_map(|statement| match statement {
            Stmt::FunctionDef(function) if is_test(statement) => Some(function.name.as_str()),
            Stmt::ClassDef(class) if class.body.iter().any(is_test) => Some(class.name.as_str()),
            _ => None,
        })
        .collect();
    // A runner finds the tests without naming them.
    let may_search = |token: &Token| RUNNERS.contains(&&source[token.range()]);
    let may_run = tests.iter().any(|test| names.free.contains(test)) || tree.tokens().iter().any(may_search);
    !tests.is_empty() && (is_silent || !may_run)
}
