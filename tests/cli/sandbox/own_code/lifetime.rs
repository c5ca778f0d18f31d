//! Nothing that own code starts outlives the run.

use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use super::suite::Suite;
use crate::support::{Finish, wait_until};

/// Reports the ids of a daemon and of the interpreter's parent.
const DAEMON: &str = "\
def main():
    daemon = 'import os, time\\nif os.fork() == 0: os.setsid(); print(os.getpid(), flush=True); time.sleep(600)'
    report([int(subprocess.Popen([sys.executable, '-c', daemon], stdout=subprocess.PIPE).stdout.readline()), os.getppid()])
    if 'STAY' in os.environ: __import__('time').sleep(600)";

fn is_running(id: &serde_json::Value) -> bool {
    std::fs::read_link(format!("/proc/{id}/cwd")).is_ok()
}

#[test]
fn a_daemon_ends_with_the_run() {
    let suite = Suite::new(DAEMON);
    for flags in [&[][..], &["--no-sandbox"]] {
        assert!(!is_running(&suite.report_of(suite.drift().args(flags))[0]), "{flags:?}");
    }
}

#[test]
fn a_daemon_ends_if_failmap_or_its_reaper_is_killed() {
    for kills_reaper in [false, true] {
        let suite = Suite::new(DAEMON);
        let mut failmap = suite.drift().env("STAY", "1").stdout(Stdio::null()).spawn().unwrap();
        let mut reports = Vec::new();
        wait_until("the daemon runs", || {
            reports = suite.reports();
            !reports.is_empty()
        });
        assert!(is_running(&reports[0][0]));
        let reaper = Pid::from_raw(reports[0][1].as_i64().unwrap() as i32).unwrap();
        kill_process(if kills_reaper { reaper } else { Pid::from_child(&failmap) }, Signal::KILL).unwrap();
        wait_until("the daemon ends", || !is_running(&reports[0][0]));
        failmap.kill().unwrap();
        failmap.wait().unwrap();
    }
}

#[test]
fn too_many_processes_end_the_test() {
    let suite =
        Suite::new("def main(): [child.wait() for child in [subprocess.Popen(['sleep', '600']) for _ in range(4)]]");
    let run = suite.drift().args(["--max-processes", "3"]).run();
    assert!(run.code != 0 && run.out.contains("the limit of 3 processes (--max-processes)"), "{run:?}");
}
