//! A test that the sandbox keeps from passing on either Python is not checked, and one that differs still does.

use std::process::Command;

use super::suite::Suite;
use crate::support::Finish;

const GIT: &str =
    "def in_repository(): return subprocess.run(['git', 'rev-parse'], capture_output=True).returncode == 0";

/// A project in a repository, whose tests run on both Pythons.
fn in_repository(source: &str) -> Suite {
    let suite = Suite::new(&format!("del Test\n{GIT}\n{source}"));
    Command::new("git").args(["init", "-q"]).current_dir(suite.path("shop")).run().exits(0);
    suite
}

#[test]
fn a_test_that_needs_git_is_not_checked_until_the_repository_is_allowed() {
    for (at_import, body) in [
        ("", "assert in_repository()"),
        ("", "in_repository() or self.skipTest('no')"),
        ("found = in_repository()", "assert found"),
        ("found = in_repository()", "found or self.skipTest('no')"),
    ] {
        let suite = in_repository(&format!(
            "{at_import}\nclass Test(unittest.TestCase):\n def test_other(self): pass\n \
             def test(self): {body}; subprocess.check_output(['git', 'status']); report(1)"
        ));
        let run = suite.drift().run();
        let words = run.out.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(run.code != 0 && words.contains("--allow-read") && words.contains(".git allows it"), "{run:?}");
        suite.drift().args(["--allow-read", ".git"]).run().exits(0);
        assert_eq!(suite.reports(), [1, 1]);
    }
}

#[test]
fn looking_for_the_repository_after_a_failure_hides_no_drift() {
    let suite = in_repository(
        "class Test(unittest.TestCase):\n def test_other(self): in_repository()\n \
         def test(self): sys.prefix.endswith('/idle/venv') and self.fail(in_repository())",
    );
    let run = suite.drift().run().exits(1);
    assert!(run.out.contains("CHANGED") && !run.out.contains("refused"), "{run:?}");
}

#[test]
fn a_test_that_misses_its_file_in_shared_memory_is_not_checked() {
    let suite = Suite::new(
        "del Test\nclass Test(unittest.TestCase):\n def test_other(self): pass\n def test(self):\n  \
         with tempfile.NamedTemporaryFile(dir='/dev/shm') as file: assert os.path.exists(file.name); report(1)",
    );
    let run = suite.drift().run();
    assert!(run.code != 0 && run.out.contains("/dev/shm"), "{run:?}");
    suite.drift().arg("--no-sandbox").run().exits(0);
    assert_eq!(suite.reports(), [1, 1]);
}
