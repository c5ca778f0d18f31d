//! Tells when a script's run would be no evidence of anything, however often it is repeated.

use ruff_python_ast::Stmt;
use ruff_python_ast::token::Token;
use ruff_text_size::Ranged;

use super::observed::Observed;
use super::stderr::{Source, Stderr};
use crate::case::Mask;
use crate::model::{Reason, StageResult, Verdict};
use crate::syntax::{self, Names};

const IS_TEST_FILE: &str = "it looks like a test file, whose tests only `failmap drift --tests` runs";
const RUNNERS: [&str; 7] = ["main", "TextTestRunner", "TestLoader", "globals", "vars", "modules", "__subclasses__"];

/// Why a run of one of the user's scripts does not show what the script does.
pub struct Unchecked {
    /// What stopped it from outside. Without one, the script itself did.
    pub reason: Option<Reason>,
    pub message: String,
}

impl Unchecked {
    pub fn new(reason: Option<Reason>, message: String) -> Self {
        Self { reason, message }
    }

    pub fn of(run: &Observed, source: &str) -> Option<Self> {
        if let Some(abort) = &run.abort {
            return Some(Self::new(Some(abort.reason), abort.message.clone()));
        }
        if let Some(refusal) = run.last_refusal() {
            let message = format!("it went on after the sandbox refused to {refusal}; {}", refusal.remedy());
            return Some(Self::new(Some(Reason::Sandbox), message));
        }
        fails_or_shows_nothing(run, source).map(|message| Self::new(None, message))
    }

    pub fn conclude(self, result: &mut StageResult) {
        result.verdict = if self.reason.is_some() { Verdict::Aborted } else { Verdict::Unrecorded };
        (result.reason, result.message) = (self.reason, Some(format!("not checked: {}", self.message)));
    }
}

fn fails_or_shows_nothing(run: &Observed, source: &str) -> Option<String> {
    let outcome = &run.outcome;
    if let Some(crash) = &run.crash {
        let place = crash.line.map(|line| format!(" at line {line}")).unwrap_or_default();
        let dies = || format!("it dies{place} with {}: {}", crash.exception, crash.message);
        return Some(failed_import(run).unwrap_or_else(dies));
    }
    if run.result.is_some() {
        return nothing_checked(run, source);
    }
    let is_blank = |text: &str| text.replace(Mask::IGNORED, "").trim().is_empty();
    let stderr = Stderr::read(&outcome.stderr.to_display(), outcome.exit_code, &Source::new(source));
    let complaint = stderr.other.iter().map(|line| &line.text).rfind(|line| !is_blank(line));
    let has_output = !is_blank(&outcome.stdout.to_display()) || !outcome.files.is_empty();
    // These are the ways of `sys.exit("why")` and of argparse. Any other exit code may be the script's answer.
    let is_usage = || stderr.other.iter().any(|line| line.text.to_ascii_lowercase().starts_with("usage: "));
    let gives_up = match outcome.exit_code {
        0 => false,
        _ if !has_output => true,
        code => code == 1 && complaint.is_some() || code == 2 && is_usage(),
    };
    if gives_up {
        let last_words = complaint.map(|line| format!(": {line}")).unwrap_or_default();
        return Some(format!("it gives up with exit code {}{last_words}", outcome.exit_code));
    }
    let is_silent = !has_output && complaint.is_none();
    if defines_tests_that_never_run(source, is_silent) {
        return Some(IS_TEST_FILE.to_owned());
    }
    is_silent.then(|| "it prints nothing and writes no file; let it print the values that matter".to_owned())
}

fn failed_import(run: &Observed) -> Option<String> {
    let crash =
        run.crash.as_ref().filter(|crash| ["ModuleNotFoundError", "ImportError"].contains(&&*crash.exception))?;
    let remedy = "install them for this Python, or name their folder with --project";
    Some(format!("it cannot import its modules ({}: {}); {remedy}", crash.exception, crash.message))
}

/// Why comparing with this run would check nothing, and what to do about it.
pub fn nothing_checked(run: &Observed, source: &str) -> Option<String> {
    if let Some(why) = failed_import(run).filter(|_| run.result.is_none()) {
        return Some(why);
    }
    if run.result.as_ref().is_some_and(|result| result.checks.is_empty()) {
        return Some("its result line holds no check".to_owned());
    }
    if run.result.is_some() {
        return None;
    }
    let is_silent = run.outcome.stdout.as_bytes().trim_ascii().is_empty();
    Some(match &run.crash {
        _ if defines_tests_that_never_run(source, is_silent) => IS_TEST_FILE.to_owned(),
        Some(crash) if crash.exception == "FileNotFoundError" => {
            let remedy = "a record runs in an empty folder, and only a snapshot has the project's files";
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
