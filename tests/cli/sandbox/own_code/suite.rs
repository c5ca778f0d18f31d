//! A project with one test, and a port on which that test reports.

use std::fs;
use std::io::Read;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::sandbox::hosts::through;
use crate::support::{Finish, PYTHON, failmap, python_with_module};

/// `attempt` runs each act in a child, and gives the last line of the errors of those that fail, by name.
const PRELUDE: &str = "\
import json, os, socket, subprocess, sys, tempfile, unittest
def report(value):
    with socket.create_connection(('127.0.0.1', int(os.environ['REPORT_PORT']))) as connection:
        connection.sendall(json.dumps(value).encode())
def attempt(header, acts):
    start = lambda act: subprocess.run([sys.executable, '-S', '-c', header + '\\n' + act], cwd=tempfile.mkdtemp(), capture_output=True, text=True)
    return {name: done.stderr.strip().rpartition('\\n')[2] for name, act in acts for done in [start(act)] if done.returncode}
class Test(unittest.TestCase):
    def test(self): sys.prefix.endswith('/idle/venv') or main()
";

/// Makes one system call fail with `EPERM`, as Docker does to `pidfd_getfd`, then runs a command.
const REFUSE_CALL: &str = "
import ctypes, os, struct, sys
libc = ctypes.CDLL(None)
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, int(sys.argv[1])), (6, 0, 0, 0x50001), (6, 0, 0, 0x7FFF0000)]
program = ctypes.create_string_buffer(b''.join(struct.pack('HBBI', *step) for step in steps))
assert libc.prctl(38, 1, 0, 0, 0) == 0 and libc.prctl(22, 2, struct.pack('HP', 4, ctypes.addressof(program))) == 0
os.execv(sys.argv[2], sys.argv[2:])
";

pub struct Suite {
    /// Holds the project, which is called `shop`, and failmap's temporary folder.
    pub folder: TempDir,
    listener: TcpListener,
}

impl Suite {
    /// `source` defines `main`.
    pub fn new(source: &str) -> Self {
        let suite = Self { folder: tempfile::tempdir().unwrap(), listener: TcpListener::bind("127.0.0.1:0").unwrap() };
        suite.listener.set_nonblocking(true).unwrap();
        fs::create_dir(suite.path("temp")).unwrap();
        suite.write("shop/tests/test_it.py", &format!("{PRELUDE}{source}\n"));
        suite
    }

    /// The test reports which of `acts` fail. Each comes after `header`.
    pub fn attempting(header: &str, acts: &[(&str, &str)]) -> Self {
        Self::new(&format!("def main(): report(attempt({}, {}))", Value::from(header), serde_json::json!(acts)))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub fn drift(&self) -> Command {
        self.drift_on(&PYTHON)
    }

    /// `drift` needs a second Python. On that one the test does nothing.
    pub fn drift_on(&self, python: &Path) -> Command {
        if !self.path("idle").exists() {
            python_with_module(&self.path("idle"), "unused", "");
        }
        self.drift_between(python, &self.path("idle/venv/bin/python3"))
    }

    pub fn drift_between(&self, python: &Path, other: &Path) -> Command {
        let port = self.listener.local_addr().unwrap().port().to_string();
        let mut command = failmap("drift");
        command
            .args(["--tests", "tests", "--no-explain", "--allow-port", &port, "--python"])
            .arg(python)
            .arg("--python")
            .arg(other);
        command.current_dir(self.path("shop")).env("REPORT_PORT", port).env("TMPDIR", self.path("temp"));
        command
    }

    /// `command` on a host that refuses `pidfd_getfd`.
    pub fn as_in_docker(&self, command: &Command) -> Command {
        let mut launcher = Command::new(&*PYTHON);
        launcher.args(["-c", REFUSE_CALL, &libc::SYS_pidfd_getfd.to_string()]).current_dir(self.path("shop"));
        through(launcher, command)
    }

    /// The reports that have come since the last call.
    pub fn reports(&self) -> Vec<Value> {
        let read = |mut connection: std::net::TcpStream| {
            let mut text = String::new();
            connection.read_to_string(&mut text).unwrap();
            serde_json::from_str(&text).unwrap()
        };
        self.listener.incoming().map_while(Result::ok).map(read).collect()
    }

    /// Runs `command`, and gives the test's first report.
    #[track_caller]
    pub fn report_of(&self, command: &mut Command) -> Value {
        let run = command.run();
        self.reports().into_iter().next().unwrap_or_else(|| panic!("the test did not report: {run:?}"))
    }
}
