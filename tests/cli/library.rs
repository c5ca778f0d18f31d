//! The library's interface, as another crate sees it.

use std::time::Duration;

use failmap::{Verdict, Verifier};
use tempfile::tempdir;

use crate::support::{PYTHON, fixture, passing, save};

fn verifier() -> Verifier {
    Verifier::new().python(PYTHON.to_str().unwrap())
}

#[test]
fn findings_come_with_their_differences() {
    let folder = tempdir().unwrap();
    let cases = [
        passing("same", "def solve(): return True"),
        passing("other", "def solve(): return 1"),
        passing("noisy", "def solve(): return not print('debug')"),
    ];
    let verifier = verifier().jobs(2).strict(true);
    let report = verifier.verify(save(&folder, "a.jsonl", &cases)).unwrap();
    let verdicts: Vec<_> = report.results().iter().map(|result| result.verdict()).collect();
    assert_eq!(verdicts, [Verdict::Reproduced, Verdict::Drifted, Verdict::Drifted]);
    let (result, difference) = (&report.results()[1], &report.results()[1].differences()[0]);
    assert_eq!((result.id(), result.stage(), difference.check()), ("other", "broken", Some("only")));
    assert_eq!((difference.field(), difference.recorded(), difference.observed()), ("actual", Some("true"), Some("1")));
}

#[test]
fn a_script_that_outlasts_the_timeout_is_aborted() {
    let folder = tempdir().unwrap();
    let path = save(&folder, "a.jsonl", &[passing("endless", "import time\ndef solve(): time.sleep(600)")]);
    let report = verifier().timeout(Duration::from_millis(200)).verify(path).unwrap();
    assert_eq!(report.results()[0].verdict(), Verdict::Aborted);
    assert!(report.results()[0].message().is_some() && !report.passed());
}

#[test]
fn missing_or_empty_input_is_a_problem_and_never_a_pass() {
    let folder = tempdir().unwrap();
    for (path, cause) in [(folder.path().join("gone.json"), "gone.json"), (folder.path().to_owned(), "no case")] {
        let report = verifier().verify(path).unwrap();
        assert!(!report.passed() && report.problems()[0].to_string().contains(cause), "{report:?}");
    }
}

#[test]
fn a_missing_python_is_an_error() {
    let error = Verifier::new().python("no-such-python").verify(fixture("cases")).unwrap_err();
    assert!(error.to_string().contains("no-such-python"), "{error}");
}

#[tokio::test]
async fn it_can_be_called_inside_another_runtime() {
    assert!(verifier().without_sandbox().verify(fixture("cases")).unwrap().passed());
}
