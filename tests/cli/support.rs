//! Runs the binary, finds interpreters, and builds records from scripts.

use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

mod environments;
mod machine;
mod pythons;

pub use environments::{FORK_HOOK, ONLY_TRUE_WARM, python_with_hook, python_with_module};
pub use machine::Machine;
#[cfg(target_os = "linux")]
pub use pythons::cannot_be_rewound;
pub use pythons::{python, python_with_pytest, skip};

pub const BINARY: &str = env!("CARGO_BIN_EXE_failmap");

/// [`BINARY`], unless `FAILMAP_BINARY` names another build, such as the static one of a release.
pub fn tested_binary() -> PathBuf {
    std::env::var_os("FAILMAP_BINARY").map_or_else(|| BINARY.into(), PathBuf::from)
}

/// The `python3` of PATH, past any shim.
pub static PYTHON: LazyLock<PathBuf> = LazyLock::new(|| {
    let answer = Command::new("python3").args(["-c", "import sys; print(sys.executable)"]).output();
    String::from_utf8(answer.expect("the tests need python3").stdout).unwrap().trim().into()
});

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(name)
}

/// The binary with one subcommand, free of the CI system's variables.
pub fn failmap(subcommand: &str) -> Command {
    let mut command = Command::new(tested_binary());
    command.arg(subcommand).stdin(Stdio::null());
    for name in ["GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY", "CLICOLOR_FORCE", "FAILMAP_LANDLOCK_ABI", "FAILMAP_REWIND"] {
        command.env_remove(name);
    }
    command
}

/// `failmap verify PATH --format json` on `python`.
pub fn verify_on(python: &Path, path: impl AsRef<OsStr>) -> Command {
    let mut command = failmap("verify");
    command.arg(path).arg("--python").arg(python).args(["--format", "json"]);
    command
}

/// `failmap verify PATH --format json` on [`PYTHON`].
pub fn verify(path: impl AsRef<OsStr>) -> Command {
    verify_on(&PYTHON, path)
}

/// [`failmap`] whose `python3` is [`PYTHON`], not a slow shim, and which does not find the user's other Pythons.
pub fn failmap_without_other_pythons(subcommand: &str) -> Command {
    let mut command = failmap(subcommand);
    command.env("HOME", "/nonexistent").env("PATH", PYTHON.parent().unwrap());
    command
}

/// `failmap doctor` on [`PYTHON`]. It would start every other Python that it found.
pub fn doctor() -> Command {
    let mut command = failmap_without_other_pythons("doctor");
    command.arg("--python").arg(&*PYTHON);
    command
}

pub fn has_browser() -> bool {
    let found = Command::new("chromedriver").arg("--version").output().is_ok();
    if !found {
        skip("Chromium and chromedriver");
    }
    found
}

/// Waits for another process to bring something about. The deadline only ends a test that would hang.
#[track_caller]
pub fn wait_until(what: &str, mut has_happened: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !has_happened() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub trait Finish {
    fn run(&mut self) -> Run;
    fn run_with_stdin(&mut self, input: &[u8]) -> Run;
}

impl Finish for Command {
    fn run(&mut self) -> Run {
        self.output().unwrap().into()
    }

    fn run_with_stdin(&mut self, input: &[u8]) -> Run {
        let mut child = self.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input));
            child.wait_with_output().unwrap().into()
        })
    }
}

#[derive(Debug)]
pub struct Run {
    /// -1 if a signal ended it.
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl From<std::process::Output> for Run {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code().unwrap_or(-1), out: text(output.stdout), err: text(output.stderr) }
    }
}

impl Run {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "stdout:\n{:.4000}\nstderr:\n{:.4000}", self.out, self.err);
        self
    }

    #[track_caller]
    pub fn report(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("no JSON report ({error}): {self:?}"))
    }

    #[track_caller]
    pub fn results(&self) -> Vec<Value> {
        self.report()["results"].as_array().unwrap().clone()
    }

    /// One field of each result.
    #[track_caller]
    pub fn field(&self, name: &str) -> Vec<Value> {
        self.results().iter().map(|result| result[name].clone()).collect()
    }

    /// Each result as `reproduced` or `verdict/reason`.
    #[track_caller]
    pub fn verdicts(&self) -> Vec<String> {
        let spell = |result: &Value| match (result["verdict"].as_str().unwrap(), result["reason"].as_str()) {
            (verdict, Some(reason)) => format!("{verdict}/{reason}"),
            (verdict, None) => verdict.to_owned(),
        };
        self.results().iter().map(spell).collect()
    }
}

/// A script in the published protocol with one check, `only`: that `solve()` gives `True`.
/// `body` defines `solve` and starts on line 2.
pub fn script(body: &str) -> String {
    format!(
        "import json\n{}\nactual = solve()\nok = actual == True\n\
         checks = [dict(check='only', actual=actual, expected=True, passed=ok)]\n\
         print(json.dumps({{'observations': checks, 'passed': ok}}))\n\
         raise SystemExit(0 if ok else 1)\n",
        body.trim()
    )
}

/// The recording of a [`script`] whose `solve` gave `actual`, made without running it.
pub fn claimed(actual: bool) -> Value {
    let checks = format!(r#"[{{"check": "only", "actual": {actual}, "expected": true, "passed": {actual}}}]"#);
    json!({
        "exit_code": i32::from(!actual),
        "passed": actual,
        "observations": serde_json::from_str::<Value>(&checks).unwrap(),
        "stdout": format!("{{\"observations\": {checks}, \"passed\": {actual}}}\n"),
        "stderr": "",
    })
}

/// The recording that plain, unconfined `python` gives for `source`.
pub fn recorded_on(python: &Path, source: &str) -> Value {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("case.py"), source).unwrap();
    let mut command = Command::new(python);
    command.arg("case.py").current_dir(&folder).env_clear().env("HOME", folder.path());
    command.envs([("PYTHONHASHSEED", "0"), ("PYTHONUTF8", "1"), ("LC_ALL", "C.UTF-8")]);
    let output = command.output().unwrap();
    let exit_code = output.status.signal().map(|signal| -signal).or(output.status.code());
    let run = Run::from(output);
    json!({"exit_code": exit_code, "stdout": run.out, "stderr": run.err})
}

/// A record with one stage, `broken`.
pub fn record(id: &str, source: &str, recording: Value) -> Value {
    json!({
        "id": id,
        "implementations": {"broken": {"source": source, "sha256": hex::encode(Sha256::digest(source))}},
        "verification": {"broken": recording},
    })
}

/// A record of `script(body)`, recorded as giving `True`.
pub fn passing(id: &str, body: &str) -> Value {
    record(id, &script(body), claimed(true))
}

/// Writes JSON Lines to `folder/name`.
pub fn save(folder: impl AsRef<Path>, name: &str, records: &[Value]) -> PathBuf {
    let path = folder.as_ref().join(name);
    std::fs::write(&path, records.iter().map(|record| format!("{record}\n")).collect::<String>()).unwrap();
    path
}
