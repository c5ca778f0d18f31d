//! Tells when a script's run would be no evidence of anything, however often it is repeated.

use super::observed::Observed;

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
    if !run.outcome.stdout.as_bytes().trim_ascii().is_empty() {
        return None;
    }
    Some(match &run.crash {
        _ if source.lines().any(|line| line.trim_start().trim_start_matches("async ").starts_with("def test")) => {
            "it prints nothing; it looks like a test file, which `failmap drift --tests` runs".to_owned()
        }
        Some(crash) => format!("it prints nothing before it ends with {}: {}", crash.exception, crash.message),
        None => "it prints nothing; let it print the values that matter".to_owned(),
    })
}
