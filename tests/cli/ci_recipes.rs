//! The GitHub action, and the pipelines in docs/ci.md.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::{TempDir, tempdir};

use crate::support::{BINARY, Finish, PYTHON, Run, failmap, python, save, skip};
use crate::verify::{giving, read};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const TAG: &str = concat!("v", env!("CARGO_PKG_VERSION"));

/// pre-commit's, GitHub's and GitLab's.
fn recipes() -> [String; 3] {
    let page = read(Path::new(ROOT).join("docs/ci.md"));
    let blocks = page.split("```yaml\n").skip(1).map(|rest| rest.split("```").next().unwrap().to_owned());
    blocks.collect::<Vec<_>>().try_into().unwrap()
}

/// Has a settings file, and a baseline that accepts the one finding among its cases.
fn project() -> TempDir {
    let folder = tempdir().unwrap();
    fs::create_dir(folder.path().join("cases")).unwrap();
    save(folder.path().join("cases"), "known.jsonl", &[giving("steady", "True"), giving("known", "2")]);
    fs::write(folder.path().join("failmap.toml"), "paths = 'cases'\nbaseline = 'baseline.json'").unwrap();
    shell(&folder, "failmap verify --update-baseline").run().exits(0);
    folder
}

/// Finds this `failmap`, and the real `python3` before any slow shim.
fn shell(folder: impl AsRef<Path>, line: &str) -> Command {
    let first = [Path::new(BINARY).parent().unwrap().to_owned(), PYTHON.parent().unwrap().to_owned()];
    let path = std::env::var_os("PATH").unwrap();
    let mut shell = Command::new("bash");
    shell.args(["-c", line]).current_dir(folder).env_remove("GITHUB_ACTIONS").env_remove("GITHUB_STEP_SUMMARY");
    shell.env("PATH", std::env::join_paths(first.into_iter().chain(std::env::split_paths(&path))).unwrap());
    shell
}

/// As much of a GitHub runner as the action's shell steps see. Its `rustup` is a stand-in that installs [`BINARY`].
struct Runner(TempDir);

impl Runner {
    fn new() -> Self {
        let folder = tempdir().unwrap();
        let rustup = r#"printf '#!/bin/sh\nln -s "%s" "$RUNNER_TEMP/failmap/bin"\necho "rustup $*"' "$0" > rustup"#;
        shell(&folder, &format!("{rustup} && chmod +x rustup")).arg(BINARY).run().exits(0);
        Self(folder)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Runs the `run:` lines of action.yml, and gives what they printed with the last exit code.
    fn action(&self, project: &TempDir, args: &str, annotate: &str) -> Run {
        let definition = read(Path::new(ROOT).join("action.yml"));
        let steps = definition.lines().filter_map(|line| line.trim_start().strip_prefix("run: "));
        let [identify, install, run] = Vec::from_iter(steps).try_into().unwrap();
        let release = r#"export FAILMAP_RELEASE=$(sed -n 's/^release=//p' "$GITHUB_OUTPUT" | tail -1)"#;
        let mut job =
            shell(project, &format!("set -e; PATH=$RUNNER_TEMP:$PATH; {identify}; {release}; {install}; {run}"));
        job.envs([("GITHUB_ACTIONS", "true"), ("GITHUB_ACTION_PATH", ROOT), ("FAILMAP_REF", TAG)]);
        job.envs([("FAILMAP_REPOSITORY", "team/failmap"), ("FAILMAP_ARGS", args), ("FAILMAP_ANNOTATE", annotate)]);
        job.envs([("GITHUB_OUTPUT", self.path("output")), ("GITHUB_PATH", self.path("path"))]);
        job.env("GITHUB_SERVER_URL", format!("file://{}", self.0.path().display())).env("RUNNER_TEMP", self.0.path());
        job.env("XDG_CACHE_HOME", self.path("cache")).env("UV_OFFLINE", "1");
        job.env("GITHUB_STEP_SUMMARY", self.path("summary")).run()
    }
}

fn has(tool: &str) -> bool {
    let is_there = Command::new(tool).arg("--version").output().is_ok();
    if !is_there {
        skip(tool);
    }
    is_there
}

#[test]
fn the_definitions_pass_their_linters() {
    let (folder, [hook, github, gitlab]) = (tempdir().unwrap(), recipes());
    assert!([&hook, &github, &gitlab].iter().all(|recipe| recipe.contains(TAG)), "a recipe names another release");
    for (name, recipe) in [("hook.yml", hook), ("github.yml", github), ("gitlab.yml", gitlab)] {
        fs::write(folder.path().join(name), recipe).unwrap();
    }
    failmap("init").arg("--python=3.12").current_dir(&folder).run().exits(0);
    for line in [
        r#"actionlint github.yml .github/workflows/failmap.yml "$0/.github/workflows/release.yml""#,
        "check-jsonschema --builtin-schema vendor.gitlab-ci gitlab.yml",
        r#"check-jsonschema --builtin-schema vendor.github-actions "$0/action.yml""#,
        r#"pre-commit validate-config hook.yml && pre-commit validate-manifest "$0/.pre-commit-hooks.yaml""#,
    ] {
        if has(line.split(' ').next().unwrap()) {
            shell(&folder, line).arg(ROOT).env("PRE_COMMIT_HOME", folder.path()).run().exits(0);
        }
    }
}

#[test]
fn the_action_installs_a_release_only_if_its_digest_holds_and_then_keeps_it() {
    if !has("curl") {
        return;
    }
    let (project, runner) = (project(), Runner::new());
    let release = runner.path(&format!("team/failmap/releases/download/{TAG}"));
    fs::create_dir_all(&release).unwrap();
    // A link stands in for the binary, which would take seconds to pack.
    let publish =
        r#"a=failmap-$(uname -m)-linux.tar.gz; ln -s "$0" failmap; tar -czf $a failmap; sha256sum $a > $a.sha256"#;
    shell(&release, publish).arg(BINARY).run().exits(0);
    let compiles = || runner.action(&project, "verify", "true").exits(0).out.contains("cargo install --locked");
    assert!(!compiles());
    assert_eq!(read(runner.path("path")).trim(), runner.path("failmap/bin").to_str().unwrap());

    shell(&release, "for a in *.gz; do echo >> $a; done").run().exits(0);
    assert!(!compiles(), "what the cache has restored is used");
    fs::remove_dir_all(runner.path("failmap")).unwrap();
    assert!(compiles());
}

#[test]
fn the_github_recipe_gates_a_project_and_annotates_once() {
    let (project, runner, [_, recipe, _]) = (project(), Runner::new(), recipes());
    let args = recipe.lines().filter_map(|line| line.trim_start().strip_prefix("args: "));
    let ([verify, merge], artifacts) = (Vec::from_iter(args).try_into().unwrap(), tempdir().unwrap());
    save(project.path().join("cases"), "new.jsonl", &[giving("new", "3")]);
    for shard in ["1", "2", "3", "4"] {
        runner.action(&artifacts, merge, "true").exits(2);
        let run = runner.action(&project, &verify.replace("${{ matrix.shard }}", shard), "false");
        assert!(run.code < 2 && !run.out.contains("::error"), "{run:?}");
        fs::rename(runner.path("failmap/reports"), artifacts.path().join(format!("shard-{shard}"))).unwrap();
    }
    assert_eq!(runner.action(&artifacts, merge, "true").exits(1).out.matches("::error").count(), 1);
    assert!(read(runner.path("failmap/reports/report.html")).contains("FAILED"));
}

#[test]
fn the_action_compares_two_reports_and_runs_commands_that_write_none() {
    let (project, runner) = (project(), Runner::new());
    shell(&project, "failmap verify --report old.json").run().exits(0);
    save(project.path().join("cases"), "new.jsonl", &[giving("new", "3")]);
    shell(&project, "failmap verify --report new.json").run().exits(1);
    runner.action(&project, "compare old.json old.json", "false").exits(0);
    assert!(!runner.path("summary").exists());
    runner.action(&project, "compare old.json new.json", "true").exits(1);
    assert!(read(runner.path("summary")).contains("1 added (1 with a finding)"));
    assert!(runner.path("failmap/reports/report.json").exists());
    runner.action(&project, "list", "true").exits(0);
}

#[test]
fn init_in_a_subfolder_writes_the_workflow_at_the_root_of_the_repository() {
    let root = tempdir().unwrap();
    let subfolder = root.path().join("apps/shop");
    fs::create_dir_all(&subfolder).unwrap();
    fs::create_dir(root.path().join(".git")).unwrap();
    failmap("init").arg("--python=3.12").current_dir(&subfolder).run().exits(0);
    assert!(subfolder.join("failmap.toml").exists() && !subfolder.join(".github").exists());
    let workflow = ".github/workflows/failmap-apps-shop.yml";
    assert!(read(root.path().join(workflow)).ends_with("with: {working-directory: \"apps/shop\"}\n"));
    if has("actionlint") {
        shell(&root, &format!("actionlint {workflow}")).run().exits(0);
    }
}

#[test]
fn init_in_a_python_project_writes_a_gate_for_its_tests_that_the_action_runs() {
    let (Some(old), Some(new)) = (python("3.12.14"), python("3.14.8")) else { return };
    let (project, runner) = (tempdir().unwrap(), Runner::new());
    let path = |name: &str| project.path().join(name);
    fs::write(path("pyproject.toml"), "[project]\nrequires-python = '==3.12.*'").unwrap();
    assert!(failmap("init").current_dir(&project).run().exits(2).err.contains("no two versions"));
    let manifest =
        "[project]\nname = 'shop'\nversion = '1'\nrequires-python = '>=3.12,<3.15'\n[tool.uv]\npackage = false";
    fs::write(path("pyproject.toml"), manifest).unwrap();
    fs::create_dir(path("tests")).unwrap();
    let test = "import pathlib, unittest\nclass Names(unittest.TestCase):\n    def test_calm(self): pass\n    \
                def test_dot(self): assert not pathlib.PurePath('a.').suffix";
    fs::write(path("tests/test_a.py"), test).unwrap();
    failmap("init").arg("--python=3.12").current_dir(&project).run().exits(0);
    let settings = read(path("failmap.toml"));
    assert!(settings.contains(r#"python = ["3.12", "3.14"]"#), "{settings}");
    if has("actionlint") {
        shell(&project, "actionlint .github/workflows/failmap.yml").run().exits(0);
    }
    if !has("uv") {
        return;
    }
    let workflow = read(path(".github/workflows/failmap.yml"));
    let args = workflow.lines().find_map(|line| line.trim_start().strip_prefix("args: ")).unwrap();
    // With the Pythons at hand and no package to install, nothing is downloaded.
    symlink(old, runner.path("python3.12")).unwrap();
    symlink(new, runner.path("python3.14")).unwrap();
    let run = runner.action(&project, args, "true").exits(1);
    assert!(run.out.contains("::error") && run.out.contains("test_dot"), "{run:?}");
    assert!(run.err.contains("building an environment for Python 3.14"), "{run:?}");
}

#[test]
fn the_gitlab_recipe_gates_a_project() {
    let (project, [.., recipe]) = (project(), recipes());
    let lines =
        recipe.lines().filter_map(|line| line.trim_start().strip_prefix("- ").filter(|it| it.starts_with("failmap")));
    let [verify, merge] = Vec::from_iter(lines).try_into().unwrap();
    let pipeline = || {
        for shard in ["1", "2"] {
            shell(&project, verify).envs([("CI_NODE_INDEX", shard), ("CI_NODE_TOTAL", "2")]).run();
        }
        shell(&project, merge).run()
    };
    pipeline().exits(0);
    save(project.path().join("cases"), "new.jsonl", &[giving("new", "3")]);
    pipeline().exits(1);
    assert!(read(project.path().join("junit.xml")).contains("<failure"));
}
