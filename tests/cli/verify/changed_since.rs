//! `--changed-since`, and the pre-commit hook that uses it.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process, test_kill_process};
use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use super::{giving, read};
use crate::support::{BINARY, Finish, PYTHON, Run, failmap, save, skip, verify, wait_until};

fn git(folder: &TempDir, words: &[&str]) -> Run {
    let mut git = Command::new("git");
    git.envs([("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1")]).current_dir(folder);
    git.args(["-c", "protocol.file.allow=always"]);
    git.args(["-c", "user.name=test", "-c", "user.email=test@example.org"]).args(words).run()
}

/// With `cases/a.jsonl` staged.
fn repository(records: &[Value]) -> Option<TempDir> {
    if Command::new("git").arg("--version").output().is_err() {
        skip("git");
        return None;
    }
    let folder = tempdir().unwrap();
    fs::create_dir(folder.path().join("cases")).unwrap();
    save(folder.path().join("cases"), "a.jsonl", records);
    git(&folder, &["init"]).exits(0);
    git(&folder, &["add", "."]).exits(0);
    Some(folder)
}

fn commit_all(folder: &TempDir) {
    git(folder, &["add", "."]).exits(0);
    git(folder, &["commit", "-m", "Change the cases"]).exits(0);
}

fn ids(run: &Run) -> Vec<Value> {
    run.results().iter().map(|result| result["id"].clone()).collect()
}

#[test]
fn only_records_that_are_new_or_differ_are_run() {
    let [same, moved, edited] = ["same", "moved", "edited"].map(|id| giving(id, "True"));
    let Some(folder) = repository(&[same.clone(), moved.clone(), edited.clone()]) else { return };
    let cases = folder.path().join("cases");
    let since = |path: &Path, reference: &str| verify(path).args(["--changed-since", reference]).run();
    assert_eq!(ids(&since(&cases, "HEAD").exits(0)).len(), 3, "nothing is committed yet");
    git(&folder, &["commit", "-m", "Add cases"]).exits(0);
    let idle = since(&cases, "HEAD").exits(0);
    assert!(ids(&idle).is_empty() && idle.err.contains("no selected record has changed since HEAD"), "{idle:?}");
    let junit = folder.path().join("junit.xml");
    failmap("merge").arg(save(&folder, "idle.json", &[idle.report()])).arg("--report").arg(&junit).run().exits(0);
    assert!(read(&junit).contains(r#"tests="1" failures="0""#) && read(&junit).contains("no stage was selected"));
    verify(&cases).args(["--changed-since=HEAD", "--id=mistyped"]).run().exits(2);

    let mut edited = edited;
    edited["verification"]["broken"]["exit_code"] = json!(3);
    save(&cases, "a.jsonl", &[edited, same]);
    fs::write(cases.join("b.json"), format!("{moved:#}")).unwrap();
    save(&cases, "untracked.jsonl", &[giving("new", "True")]);
    assert_eq!(ids(&since(&cases, "HEAD").exits(1)), ["edited", "new"]);
    assert_eq!(ids(&since(&cases.join("a.jsonl"), "HEAD").exits(1)), ["edited"]);
    assert_eq!(git(&folder, &["diff", "--cached"]).out, "", "the index is left alone");

    assert!(since(&cases, "no-such-ref").exits(2).err.contains("no such commit"));
    let outside = tempdir().unwrap();
    since(&save(&outside, "a.jsonl", &[moved]), "HEAD").exits(2);
}

#[test]
fn a_committed_link_does_not_make_its_target_look_unchanged() {
    let Some(folder) = repository(&[giving("a", "True")]) else { return };
    let target = save(&folder, "linked.jsonl", &[giving("linked", "True")]);
    symlink(&target, folder.path().join("cases/link.jsonl")).unwrap();
    git(&folder, &["add", "."]).exits(0);
    git(&folder, &["commit", "-m", "Add cases"]).exits(0);
    save(&folder, "linked.jsonl", &[giving("linked", "2")]);
    assert_eq!(ids(&verify("cases").arg("--changed-since=HEAD").current_dir(&folder).run().exits(1)), ["linked"]);
}

#[test]
fn deleted_cases_are_named() {
    let Some(folder) = repository(&["kept", "edited", "gone"].map(|id| giving(id, "True"))) else { return };
    save(folder.path().join("cases"), "b.jsonl", &[giving("whole file", "True")]);
    commit_all(&folder);
    save(folder.path().join("cases"), "a.jsonl", &[giving("kept", "True"), giving("edited", "1 < 2")]);
    fs::remove_file(folder.path().join("cases/b.jsonl")).unwrap();
    let run = verify(".").arg("--changed-since=HEAD").current_dir(&folder).run().exits(0);
    assert_eq!(run.report()["notes"], json!(["2 cases deleted since HEAD: gone, whole file"]));
}

#[test]
fn records_in_a_submodule_are_compared_with_the_commit_that_it_had() {
    let (Some(inner), Some(outer)) = (repository(&[giving("old", "True")]), repository(&[])) else { return };
    commit_all(&inner);
    git(&outer, &["submodule", "add", inner.path().to_str().unwrap(), "data/shared"]).exits(0);
    commit_all(&outer);
    let since = |path: &str, code| verify(path).arg("--changed-since=HEAD").current_dir(&outer).run().exits(code);
    let paths = ["data", "data/shared", "data/shared/cases", "data/shared/cases/a.jsonl"];
    for path in paths {
        assert!(ids(&since(path, 0)).is_empty(), "{path}");
    }
    save(inner.path().join("cases"), "a.jsonl", &[giving("old", "True"), giving("new", "2")]);
    commit_all(&inner);
    git(&outer, &["submodule", "update", "--remote"]).exits(0);
    for path in paths {
        assert_eq!(ids(&since(path, 1)), ["new"], "{path}");
    }
    let inside = verify("cases").arg("--changed-since=HEAD").current_dir(outer.path().join("data/shared")).run();
    assert!(ids(&inside.exits(0)).is_empty(), "from inside, HEAD is the submodule's own");

    save(outer.path().join("data"), "own.jsonl", &[giving("own", "True")]);
    git(&outer, &["submodule", "deinit", "--force", "data/shared"]).exits(0);
    let unread = verify("data").current_dir(&outer).run().exits(2);
    assert!(ids(&unread) == ["own"] && unread.err.contains("a submodule that is not checked out"), "{unread:?}");
    failmap("init").args(["data", "--python", "3.12"]).current_dir(&outer).run().exits(0);
    assert!(read(outer.path().join(".github/workflows/failmap.yml")).contains("submodules: recursive"));
}

#[test]
fn a_changed_data_file_of_the_project_selects_every_record() {
    let Some(folder) = repository(&[giving("a", "True")]) else { return };
    commit_all(&folder);
    let selected = || ids(&verify("cases").args(["--changed-since=HEAD", "--project=."]).current_dir(&folder).run());
    save(folder.path().join("cases"), "b.jsonl", &[giving("b", "True")]);
    assert_eq!(selected(), ["b"]);
    fs::write(folder.path().join("rates.csv"), "1,2\n").unwrap();
    assert_eq!(selected(), ["a", "b"]);
}

#[test]
fn a_signal_ends_git_and_leaves_no_copy_of_the_commit() {
    let Some(folder) = repository(&[giving("a", "True")]) else { return };
    commit_all(&folder);
    let (temp, pid_file) = (tempdir().unwrap(), folder.path().join("pid"));
    fs::write(folder.path().join(".gitattributes"), "*.jsonl filter=stuck").unwrap();
    commit_all(&folder);
    git(&folder, &["config", "filter.stuck.smudge", "echo $PPID > pid; exec sleep 600"]).exits(0);
    let mut command = verify("cases");
    let mut child =
        command.arg("--changed-since=HEAD").current_dir(&folder).env("TMPDIR", temp.path()).spawn().unwrap();
    wait_until("git copies the file", || fs::read_to_string(&pid_file).is_ok_and(|text| text.ends_with('\n')));
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(143));
    assert_eq!(fs::read_dir(&temp).unwrap().count(), 0);
    assert!(test_kill_process(Pid::from_raw(read(&pid_file).trim().parse().unwrap()).unwrap()).is_err());
}

#[test]
fn the_hooks_fail_on_a_finding_however_pre_commit_runs_them() {
    if Command::new("pre-commit").arg("--version").output().is_err() {
        return skip("pre-commit");
    }
    let (Some(folder), Some(hooks)) = (repository(&[giving("a", "True")]), repository(&[])) else { return };
    let tools = tempdir().unwrap();
    let path = format!("{}:{}", tools.path().display(), std::env::var("PATH").unwrap());
    let shell = |line: &str| {
        let mut shell = Command::new("sh");
        shell.args(["-ec", line]).current_dir(&folder).env("PATH", &path).env("PRE_COMMIT_HOME", tools.path());
        shell.envs([("GIT_CONFIG_GLOBAL", "/dev/null"), ("SOURCE", env!("CARGO_MANIFEST_DIR")), ("BINARY", BINARY)]);
        shell.envs([("HOOKS", hooks.path()), ("TOOLS", tools.path())]).run()
    };
    // The stand-in for cargo installs the binary under test, and only when asked for a locked build.
    let install = r#"
        mkdir "$HOOKS/scripts"
        cp "$SOURCE/.pre-commit-hooks.yaml" "$HOOKS"
        cp "$SOURCE/scripts/with-source-build" "$HOOKS/scripts"
        ln -s "$BINARY" "$TOOLS/failmap"
        printf '#!/bin/sh\n[ "$2" = --locked ] && mkdir -p "$7/bin" && ln -s "$BINARY" "$7/bin"\n' > "$TOOLS/cargo"
        chmod +x "$TOOLS/cargo""#;
    shell(install).exits(0);
    commit_all(&hooks);
    git(&hooks, &["tag", "v1.0"]).exits(0);
    let both = ["failmap", "failmap-from-source"].map(|id| json!({"id": id, "args": ["cases", "--python", &*PYTHON]}));
    save(
        &folder,
        ".pre-commit-config.yaml",
        &[json!({"repos": [{"repo": hooks.path(), "rev": "v1.0", "hooks": both}]})],
    );
    commit_all(&folder);
    let connect = r#"
        git config user.name test && git config user.email test@example.org
        git init --bare "$TOOLS/remote" && git push "$TOOLS/remote" HEAD:refs/heads/main
        pre-commit install -t pre-commit -t pre-push"#;
    shell(connect).exits(0);

    let fails_on = |line: &str, summary: &str| {
        let run = shell(line).exits(1);
        assert_eq!(format!("{}{}", run.out, run.err).matches(summary).count(), 2, "{line}: {run:?}");
    };
    save(folder.path().join("cases"), "a.jsonl", &[giving("a", "True"), giving("b", "2")]);
    fails_on("git commit -am 'Add a case'", "FAILED  1 case");
    shell("git commit --no-verify -am 'Add a case'").exits(0);
    fails_on("pre-commit run --all-files", "FAILED  2 cases");
    fails_on("pre-commit run --from-ref HEAD~1 --to-ref HEAD", "FAILED  1 case");
    fails_on(r#"git push "$TOOLS/remote" HEAD:refs/heads/main"#, "FAILED  1 case");
    shell("git commit --allow-empty -m 'Change no record'").exits(0);
    shell("git branch bad && git checkout HEAD~2").exits(0);
    fails_on(r#"git push "$TOOLS/remote" bad:refs/heads/main"#, "first, since failmap reads the working tree");
}
