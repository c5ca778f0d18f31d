//! The environments that `--install-missing` and `--packages-at` build. uv gets its packages from a folder of wheels.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::support::{Finish, Machine, Run, python, skip, wait_until};

const OLD: &str = "3.12.14";
const NEW: &str = "3.14.8";
const NAMED: &str = "[project]\nname = 'shop'\nversion = '1'\n";
const UNPACKAGED: &str = "[tool.uv]\npackage = false\n";
const BACKEND: &str = "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n";

/// A home folder with a project in `shop`, and versions 1 and 2 of `rates` to be had.
struct Shop(Machine);

impl Shop {
    /// The project's one test runs `statement`.
    fn new(statement: &str, files: &[(&str, &str)]) -> Option<Self> {
        python(OLD).and(python(NEW))?;
        if Command::new("uv").arg("--version").output().is_err() {
            skip("uv");
            return None;
        }
        let shop = Self(Machine::new());
        shop.publish("rates", "1", "");
        shop.publish("rates", "2", "");
        let test =
            "import unittest\nclass Shop(unittest.TestCase):\n    def test_calm(self): pass\n    def test_it(self): ";
        shop.write("tests/test_shop.py", &format!("{test}{statement}\n"));
        for (name, text) in files {
            shop.write(name, text);
        }
        Some(shop)
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.0.path("shop").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn publish(&self, name: &str, version: &str, metadata: &str) {
        fs::create_dir_all(self.0.path("wheels")).unwrap();
        let file = File::create(self.0.path(&format!("wheels/{name}-{version}-py3-none-any.whl"))).unwrap();
        let (mut wheel, info) = (zip::ZipWriter::new(file), format!("{name}-{version}.dist-info"));
        for (path, text) in [
            (format!("{name}.py"), format!("VERSION = {version}")),
            (
                format!("{info}/METADATA"),
                format!("Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{metadata}"),
            ),
            (format!("{info}/WHEEL"), "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n".to_owned()),
            (format!("{info}/RECORD"), format!("{name}.py,,\n{info}/METADATA,,\n{info}/WHEEL,,\n{info}/RECORD,,\n")),
        ] {
            wheel.start_file(path, zip::write::SimpleFileOptions::default()).unwrap();
            wheel.write_all(text.as_bytes()).unwrap();
        }
        wheel.finish().unwrap();
    }

    fn program(&self, name: impl AsRef<Path>) -> Command {
        let mut command = Command::new(name.as_ref());
        command.env_clear().env("HOME", self.0.path("")).env("PATH", std::env::var_os("PATH").unwrap());
        let settings = format!("no-index = true\noffline = true\nfind-links = [{:?}]", self.0.path("wheels"));
        fs::write(self.0.path("uv.toml"), settings).unwrap();
        command.env("UV_CONFIG_FILE", self.0.path("uv.toml")).current_dir(self.0.path("shop"));
        command
    }

    fn drift(&self, versions: &[&str]) -> Command {
        self.drift_as("json", versions)
    }

    fn drift_as(&self, format: &str, versions: &[&str]) -> Command {
        let mut command = self.program(crate::support::tested_binary());
        command.args(["drift", "--tests", "tests", "--install-missing", "--no-explain", "--format", format]);
        for version in versions {
            command.arg("--python").arg(python(version).unwrap());
        }
        command
    }

    fn lock(&self) {
        self.program("uv").args(["lock", "--python"]).arg(python(OLD).unwrap()).run().exits(0);
    }

    fn commit(&self) {
        let line = "git init -q && git add . && git -c user.name=a -c user.email=a@a commit -qm more";
        self.program("sh").args(["-c", line]).run().exits(0);
    }

    fn listing(&self) -> Vec<(PathBuf, Option<Vec<u8>>)> {
        let walk = WalkDir::new(self.0.path("shop")).sort_by_file_name().into_iter().flatten();
        walk.map(|entry| (entry.path().to_owned(), fs::read(entry.path()).ok())).collect()
    }
}

/// One field of each interpreter.
fn each(run: &Run, field: &str) -> Value {
    run.report()["interpreters"].as_array().unwrap().iter().map(|one| one[field].clone()).collect()
}

fn first_python(run: &Run) -> PathBuf {
    each(run, "path")[0].as_str().unwrap().into()
}

fn has_built(run: &Run) -> bool {
    run.err.contains("building ")
}

#[test]
fn environments_share_versions_where_they_can_and_are_reused_until_the_project_names_others() {
    let manifest = |rates: &str| {
        format!(
            "{NAMED}dependencies = ['{rates}', 'tax']\n{UNPACKAGED}\
             [dependency-groups]\ntest = ['mock']\ndev = ['absent']"
        )
    };
    let Some(shop) = Shop::new("import mock, rates, tax", &[("pyproject.toml", &manifest("rates"))]) else { return };
    shop.publish("rates", "3", "Requires-Python: >=3.14\n");
    shop.publish("tax", "1", "Requires-Dist: shim; python_version < '3.14'\n");
    shop.publish("shim", "1", "");
    shop.publish("mock", "1", "");
    let before = shop.listing();
    let run = shop.drift(&[NEW, OLD]).run().exits(0);
    assert_eq!(each(&run, "label"), json!([OLD, NEW]));
    assert_eq!(each(&run, "packages")[1], json!({"mock": "1", "rates": "2", "tax": "1"}));
    assert!(run.out.contains("packages that differ from 3.14.8 to 3.12.14: shim 1 added"), "{}", run.out);
    assert!(has_built(&run) && run.err.contains("Installed 3 packages"), "{}", run.err);
    assert!(first_python(&run).starts_with(shop.0.path(".cache/failmap")));
    let environment = first_python(&run).ancestors().nth(2).unwrap().to_owned();
    assert!(environment.join("lib/python3.12/site-packages/__pycache__/rates.cpython-312.pyc").exists());
    assert_eq!(shop.listing(), before);

    // No uv is on this PATH.
    shop.drift(&[NEW, OLD]).env("PATH", "").run().exits(0);
    shop.write("pyproject.toml", &manifest("rates<2"));
    assert!(shop.drift(&[NEW, OLD]).env("PATH", "").run().exits(3).err.contains("uv is not on PATH"));
    assert_eq!(each(&shop.drift(&[NEW, OLD]).run().exits(0), "packages")[1]["rates"], "1");
}

#[test]
fn an_installed_project_runs_from_the_working_tree_and_what_its_build_makes_is_made_again() {
    let manifest = format!("{NAMED}{BACKEND}");
    let files = [
        ("pyproject.toml", &*manifest),
        ("backend.py", include_str!("backend.py")),
        ("src/shop/__init__.py", ""),
        ("src/shop/cli.py", "def main(): print('first')"),
    ];
    let test = "import importlib.metadata, shop.cli; assert importlib.metadata.version('shop') == '1'";
    let Some(shop) = Shop::new(test, &files) else { return };
    shop.commit();
    let before = shop.listing();
    let script = first_python(&shop.drift(&[OLD, NEW]).run().exits(0)).with_file_name("shop");
    assert_eq!(shop.listing(), before);
    let printed = || shop.program(&script).env("PYTHONDONTWRITEBYTECODE", "1").run().exits(0).out;
    assert_eq!(printed(), "first\n");

    shop.write("src/shop/cli.py", "def main(): print('second')");
    assert!(!has_built(&shop.drift(&[OLD, NEW]).run().exits(0)));
    assert_eq!(printed(), "second\n");

    shop.write("src/shop/cli.py", "from . import fast\ndef main(): print(fast.SPEED, __file__)");
    shop.write("src/shop/fast.py", "SPEED = 'left by an old build'");
    shop.write("pyproject.toml", &format!("{manifest}# It now has a compiled part."));
    for speed in [1, 2] {
        shop.write("fast.source", &format!("SPEED = {speed}"));
        assert!(has_built(&shop.drift(&[OLD, NEW]).args(["--report", "report.json"]).run().exits(0)));
        assert_eq!(printed(), format!("{speed} {}\n", shop.0.path("shop/src/shop/cli.py").display()));
    }
    assert!(!has_built(&shop.drift(&[OLD, NEW]).run().exits(0)), "a report is no source");
}

#[test]
fn a_bump_is_compared_with_the_commit_under_names_that_hold_anywhere_and_its_rerun_command_works() {
    let files = [("requirements.txt", "-r pins/all.txt"), ("pins/all.txt", "rates<2")];
    let Some(shop) = Shop::new("import rates; assert rates.VERSION == 1", &files) else { return };
    shop.commit();
    let bump = || {
        let mut command = shop.drift(&[OLD]);
        command.args(["--packages-at", "HEAD"]);
        command
    };
    assert!(bump().run().exits(0).err.contains("no package has another version"));
    shop.write("pins/all.txt", "rates");
    let run = bump().run().exits(1);
    assert_eq!(each(&run, "label"), json!(["3.12.14 (HEAD)", "3.12.14 (working tree)"]));
    assert_eq!(each(&run, "packages"), json!([{"rates": "1"}, {"rates": "2"}]));

    let shown = shop.drift_as("human", &[OLD]).args(["--packages-at", "HEAD"]).run().exits(1).out;
    let rerun = shown.lines().find_map(|line| line.trim().strip_prefix("rerun: ")).unwrap();
    assert!(!rerun.contains("failmap/environments"), "{rerun}");
    let words = shlex::split(rerun).unwrap();
    assert!(shop.program(crate::support::tested_binary()).args(&words[1..]).run().exits(1).out.contains("test_it"));

    bump().args(["--baseline", "baseline.json", "--update-baseline"]).run().exits(0);
    bump().args(["--baseline", "baseline.json"]).env("XDG_CACHE_HOME", shop.0.path("another")).run().exits(0);
    assert!(shop.drift(&[OLD]).args(["--packages-at", "nowhere"]).run().exits(2).err.contains("no such commit"));
    shop.write("failmap.toml", "packages-at = 'HEAD'");
    assert!(shop.drift(&[OLD]).run().exits(2).err.contains("only found may not"));
}

#[test]
fn the_commits_packages_come_with_the_working_trees_code() {
    let manifest = |rates: &str| format!("{NAMED}dependencies = ['{rates}']\n{BACKEND}");
    let old = manifest("rates==1");
    let files = [("pyproject.toml", &*old), ("backend.py", include_str!("backend.py")), ("src/shop/__init__.py", "")];
    let Some(shop) = Shop::new("from shop import is_new", &files) else { return };
    shop.lock();
    shop.commit();
    shop.write("pyproject.toml", &manifest("rates==2"));
    shop.write("src/shop/__init__.py", "is_new = True");
    let before = shop.listing();
    let run = shop.drift(&[OLD]).args(["--packages-at", "HEAD"]).run().exits(0);
    assert_eq!(each(&run, "packages"), json!([{"rates": "1", "shop": "1"}, {"rates": "2", "shop": "1"}]));
    assert_eq!(shop.listing(), before);
    shop.program(first_python(&run)).args(["-Bc", "from shop import is_new"]).run().exits(0);
}

#[test]
fn lock_files_choose_the_versions_and_pytest_is_added_where_the_tests_need_it() {
    let manifest = |rates: &str| format!("{NAMED}dependencies = ['{rates}']\nrequires-python = '>=3.12'");
    let Some(shop) = Shop::new("pass", &[("pyproject.toml", &manifest("rates==1"))]) else { return };
    shop.publish("pytest", "8", "Requires-Dist: rates\n");
    shop.lock();
    shop.write("pyproject.toml", &manifest("rates"));
    shop.write("tests/conftest.py", "");
    // One Python compares nothing, so this stand-in for pytest is never run.
    let packages = || each(&shop.drift(&[OLD]).run().exits(2), "packages");
    assert_eq!(packages(), json!([{"pytest": "8", "rates": "1"}]));

    fs::remove_file(shop.0.path("shop/uv.lock")).unwrap();
    shop.publish("mock", "1", "");
    shop.publish("mock", "2", "");
    let poetry = "[tool.poetry]\npackage-mode = false\n[tool.poetry.dependencies]\npython = '^3.9'\nrates = '*'\n\
                  [tool.poetry.group.dev.dependencies]\nmock = '^1'";
    shop.write("pyproject.toml", poetry);
    shop.write("poetry.lock", "[[package]]\nname = 'rates'\nversion = '1'");
    assert_eq!(packages(), json!([{"mock": "1", "pytest": "8", "rates": "1"}]));
}

#[test]
fn an_environment_of_the_users_sets_the_versions_and_records_keep_the_bare_pythons() {
    let Some(shop) = Shop::new("import rates", &[("requirements.txt", "rates")]) else { return };
    let line = "uv venv --python \"$0\" && uv pip install rates==1";
    shop.program("sh").args(["-c", line]).arg(python(OLD).unwrap()).run().exits(0);
    shop.0.record(&[(OLD, "import importlib.util\ndef solve(): return not importlib.util.find_spec('rates')")]);
    let run = shop.drift(&[NEW]).args(["--python", ".venv/bin/python"]).run().exits(0);
    assert_eq!(each(&run, "packages"), json!([{"rates": "1"}, {"rates": "1"}]));

    let run = shop.drift(&[OLD, NEW]).arg("../cases.jsonl").run().exits(0);
    assert_eq!(run.field("interpreter"), ["3.12.14 (working tree)", "3.14.8 (working tree)", OLD, NEW]);
}

#[test]
fn what_cannot_be_built_is_an_error_with_its_cause_and_a_remedy() {
    let Some(shop) = Shop::new("pass", &[]) else { return };
    for (manifest, cause) in [
        (format!("{NAMED}dependencies = ['rates>5']"), "rates>5"),
        (format!("{NAMED}requires-python = '<3.14'"), "Python 3.14.8: the project requires Python <3.14"),
        (format!("{NAMED}{BACKEND}"), "No module named 'backend'"),
    ] {
        shop.write("pyproject.toml", &manifest);
        let run = shop.drift(&[OLD, NEW]).run().exits(3);
        assert!(run.err.contains(cause) && run.err.contains("help: "), "{}", run.err);
    }
    assert!(!has_built(&shop.drift(&[OLD, NEW]).arg("--isolated").run().exits(0)), "its build would be unconfined");
    shop.write("pyproject.toml", "\n[project");
    assert!(shop.drift(&[OLD, NEW]).run().exits(3).err.contains("pyproject.toml, line 2"));
}

#[test]
fn an_interrupted_build_is_not_used_and_two_runs_at_once_build_once() {
    let manifest = format!("{NAMED}{BACKEND}");
    let gate = "import os, time\nopen(os.environ['HOME'] + '/building', 'w').close()\n\
                while not os.path.exists(os.environ['HOME'] + '/go'): time.sleep(0.01)\nfrom real import *";
    let files = [
        ("pyproject.toml", &*manifest),
        ("backend.py", gate),
        ("real.py", include_str!("backend.py")),
        ("src/shop/__init__.py", ""),
    ];
    let Some(shop) = Shop::new("import shop", &files) else { return };
    let start = |log: &str| {
        let _ = fs::remove_file(shop.0.path("building"));
        shop.drift(&[OLD, NEW]).stdout(Stdio::piped()).stderr(File::create(shop.0.path(log)).unwrap()).spawn().unwrap()
    };
    let log = |name: &str| fs::read_to_string(shop.0.path(name)).unwrap();
    let mut interrupted = start("interrupted.log");
    wait_until("the build starts", || shop.0.path("building").exists());
    rustix::process::kill_process(rustix::process::Pid::from_child(&interrupted), rustix::process::Signal::INT)
        .unwrap();
    assert!(!interrupted.wait().unwrap().success());

    let first = start("first.log");
    wait_until("the build starts again", || shop.0.path("building").exists());
    let second = start("second.log");
    wait_until("the second run waits", || log("second.log").contains("waiting for another run"));
    fs::write(shop.0.path("go"), "").unwrap();
    for run in [first, second] {
        let run = Run::from(run.wait_with_output().unwrap()).exits(0);
        assert_eq!(each(&run, "packages"), json!([{"shop": "1"}, {"shop": "1"}]));
    }
    assert!(!log("second.log").contains("building "), "{}", log("second.log"));
}
