//! A test that the sandbox keeps from passing on either Python is not checked, and one that differs still does.

use std::process::Command;

use rustix::process::{Resource, geteuid, getrlimit};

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
fn a_test_that_fails_only_in_the_sandbox_is_not_checked() {
    let mut acts = vec![
        ("with tempfile.NamedTemporaryFile(dir='/dev/shm') as file: os.stat(file.name)", "keep an ordinary file"),
        (
            "signal.signal(signal.SIGALRM, lambda *_: None); signal.setitimer(0, 1e-4, 1e-4)\n  \
             try: [os.mkdir('d') or os.rmdir('d') for _ in range(3000)]\n  finally: signal.setitimer(0, 0)",
            "a signal interrupted a call",
        ),
    ];
    if getrlimit(Resource::Core).maximum.is_none() {
        acts.push(("resource.setrlimit(resource.RLIMIT_CORE, (0, -1))", "raise the limit on core files"));
    }
    if geteuid().is_root() {
        acts.push(("open('f', 'w').close(); os.chmod('f', 0o444); open('f', 'w').close()", "let root use a file"));
    }
    for (act, why) in acts {
        let suite = Suite::new(&format!(
            "import resource, signal\nclass Test(unittest.TestCase):\n def test_other(self): pass\n \
             def test(self):\n  {act}\n  report(1)"
        ));
        let run = suite.drift().run();
        assert!(run.code == 1 && run.out.contains(why), "{run:?}");
        suite.drift().arg("--no-sandbox").run().exits(0);
        assert_eq!(suite.reports(), [1, 1]);
    }
}
