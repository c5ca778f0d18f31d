//! Snapshots: `record` on a named script, and `verify` with and without `--accept`.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Finish, PYTHON, Run, failmap, fixture, passing, save};

fn project(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| write(&folder, name, text));
    folder
}

fn write(folder: &TempDir, name: &str, text: impl AsRef<[u8]>) {
    let path = folder.path().join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

fn read(folder: &TempDir, name: &str) -> String {
    fs::read_to_string(folder.path().join(name)).unwrap()
}

/// failmap in `folder`, with `words` split at spaces.
fn run(folder: impl AsRef<Path>, words: &str) -> Run {
    let (subcommand, words) = words.split_once(' ').unwrap();
    failmap(subcommand).current_dir(folder).arg("--python").arg(&*PYTHON).args(words.split(' ')).run()
}

/// A snapshot of a script that prints `stdout`, made without running it.
fn snapshot(path: &str, stdout: &str) -> Value {
    json!({
        "format_version": 1,
        "id": path,
        "implementations": {"script": {"path": path}},
        "verification": {"script": {"exit_code": 0, "stdout": stdout, "stderr": "", "files": {}}},
    })
}

#[test]
fn the_first_format_is_read_and_written() {
    let sample = fixture("stored/snapshot");
    assert_eq!(run(&sample, "verify . --project . --format json").exits(0).field("unit"), ["script"]);

    let out = tempfile::tempdir().unwrap();
    let words = format!(
        r"record report.py --stdin rows.txt --ignore process\x20\d+ --out {} -- report.csv",
        out.path().display()
    );
    run(&sample, &words).exits(0);
    let before_provenance =
        |text: String| text.replace(r"\\x20", " ").split("\"provenance\"").next().unwrap().to_owned();
    let stored = fs::read_to_string(sample.join("snapshot-v1.json")).unwrap();
    assert_eq!(before_provenance(read(&out, "report.py.json")), before_provenance(stored));
}

#[test]
fn a_snapshot_follows_its_file_until_a_change_is_accepted() {
    let job =
        |total| format!("import sys\nprint('head', file=sys.stderr)\nopen('out.txt', 'w').write('total {total}\\n')\n");
    let folder = project(&[("tools/a.py", &job(111))]);
    run(&folder, "record tools/a.py --out snaps/").exits(0);
    let recorded = read(&folder, "snaps/tools/a.py.json").replacen('{', "{\"title\": \"ours\",", 1);
    write(&folder, "snaps/tools/a.py.json", &recorded);

    write(&folder, "tools/a.py", format!("# A comment.\n{}", job(111)));
    assert!(run(&folder, "record tools/a.py --out snaps/").exits(0).out.contains("1 unchanged"));
    assert_eq!(read(&folder, "snaps/tools/a.py.json"), recorded);

    write(&folder, "tools/a.py", job(222));
    let failed = run(&folder, "verify snaps --project . --report r.json --report r.md --report r.xml --report r.html");
    let result = &serde_json::from_str::<Value>(&read(&folder, "r.json")).unwrap()["results"][0];
    assert_eq!(result["reason"], "files");
    assert!(result["context"]["rerun"].as_str().unwrap().ends_with(" --project ."), "{result}");
    for text in ["r.md", "r.xml"].map(|name| read(&folder, name)).into_iter().chain([failed.exits(1).out]) {
        assert!(text.contains("- total 111") && text.contains("+ total 222"), "{text}");
    }
    // The page holds each line in three parts, so that it can mark the word that changed.
    let page = read(&folder, "r.html").replace('\\', "");
    assert!(page.contains(r#"["-",["total ","111",""]],["+",["total ","222",""]]"#), "{page}");
    assert!(run(&folder, "verify snaps").exits(2).err.contains("pass `--project .`"));

    assert!(run(&folder, "verify snaps --project . --accept").exits(0).out.contains("+ total 222"));
    let accepted = read(&folder, "snaps/tools/a.py.json");
    assert!(accepted.contains("\"total 222\\n\"") && accepted.contains("ours"), "{accepted}");
    assert!(!folder.path().join("out.txt").exists());
}

#[test]
fn accepting_keeps_all_else_in_the_file_and_takes_no_broken_script() {
    let folder = project(&[("new.py", "print(2)\n"), ("dies.py", "print(1)\nraise KeyError\n")]);
    let records = [
        passing("A", "def solve(): return True"),
        snapshot("new.py", "1\n"),
        snapshot("dies.py", "1\n"),
        snapshot("gone.py", "1\n"),
    ];
    save(&folder, "all.jsonl", &records);
    let before = read(&folder, "all.jsonl");
    let verdicts = run(&folder, "verify all.jsonl --project . --accept --format json").exits(1).verdicts();
    assert_eq!(verdicts, ["reproduced", "reproduced", "drifted/crash", "aborted/not-run"]);
    let is_same: Vec<_> = before.lines().zip(read(&folder, "all.jsonl").lines()).map(|(old, new)| old == new).collect();
    assert_eq!(is_same, [true, false, true, true]);
}

#[test]
fn a_snapshot_names_only_visible_files_of_the_project() {
    let folder = project(&[("outside.py", "print(1)\n"), ("in/a.py", "print(1)\n"), ("in/.hidden.py", "print(1)\n")]);
    let (inside, outside) = (folder.path().join("in"), folder.path().join("outside.py"));
    std::os::unix::fs::symlink(&outside, inside.join("link.py")).unwrap();
    let paths = ["a.py", "../outside.py", outside.to_str().unwrap(), "link.py", ".hidden.py", "a.py", "a.py", "a.py"];
    let mut snapshots = paths.map(|path| snapshot(path, "1\n"));
    snapshots[5]["implementations"]["script"]["stdin"] = json!(".hidden.py");
    snapshots[6]["implementations"]["script"]["ignore"] = json!(["("]);
    snapshots[7]["format_version"] = json!(2);
    save(&inside, "s.jsonl", &snapshots);
    let ran = run(&inside, "verify s.jsonl --project . --format json").exits(2);
    assert_eq!(ran.verdicts(), ["reproduced"]);
    assert_eq!(ran.report()["problems"].as_array().unwrap().len(), 7);
    assert!(run(&inside, "record ../outside.py --out snaps/").exits(2).err.contains("--isolated"));
    assert!(run(&inside, "run s.jsonl --id link.py").exits(2).err.contains("holds no source"));

    for key in ["accept = true", "stdin = 'a.py'"] {
        write(&folder, "in/failmap.toml", key);
        let words = if key.starts_with("accept") { "verify s.jsonl --project ." } else { "record a.py --out snaps/" };
        assert!(run(&inside, words).exits(2).err.contains("only found may not"));
    }
}

#[test]
fn a_steady_script_holds_in_another_checkout() {
    let job = b"# coding: cp1252\nimport logging, os, tempfile\n\
                logging.warning('caf\xE9 %s %s %s', __file__, tempfile.mkdtemp(prefix='job'), object())\n\
                open('out.txt', 'w').write(__file__)\nprint(os.getcwd(), sorted(os.listdir()))\n";
    let (folder, other) = (project(&[]), project(&[]));
    write(&folder, "job.py", job);
    // This checkout holds what an earlier run wrote, and the other does not.
    write(&folder, "out.txt", folder.path().join("job.py").to_str().unwrap());
    run(&folder, "record job.py --out snaps/").exits(0);
    let snapshot = read(&folder, "snaps/job.py.json");
    assert!(snapshot.contains("café /<project>/job.py"), "{snapshot}");
    write(&other, "job.py", job);
    write(&other, "snaps/job.py.json", snapshot);
    run(&other, "verify snaps --project .").exits(0);
}

#[test]
fn record_suggests_a_pattern_and_the_snapshot_keeps_it() {
    let job = |rows| format!("import os\nprint('{rows} rows by', os.getpid())\n");
    let folder = project(&[("job.py", &job(5))]);
    let refused = run(&folder, "record job.py --out snaps/").exits(1);
    let pattern = refused.out.split("--ignore='").nth(1).unwrap().split('\'').next().unwrap();
    assert!(!folder.path().join("snaps").exists());
    run(&folder, &format!("record job.py --out snaps/ --ignore={}", pattern.replace(' ', r"\x20"))).exits(0);
    assert!(run(&folder, "record job.py --out snaps/").exits(2).err.contains("to keep them"));
    run(&folder, "verify snaps --project .").exits(0);
    write(&folder, "job.py", job(6));
    assert_eq!(run(&folder, "verify snaps --project . --format json").exits(1).verdicts(), ["drifted/raw-output"]);
}

#[test]
fn a_date_from_the_clock_is_refused_although_the_runs_agree() {
    let folder = project(&[("job.py", "import datetime\nprint('Report of', datetime.date.today())\n")]);
    assert!(run(&folder, "record job.py --out snaps/").exits(1).out.contains(r"--ignore='\d{4}-\d\d-\d\d'"));
}

#[test]
fn an_isolated_script_becomes_a_self_contained_record() {
    let folder = project(&[]);
    write(&folder, "job.py", b"# coding: cp1252\nprint('caf\xE9')\n");
    run(&folder, "record job.py --isolated --out job.json").exits(0);
    fs::remove_file(folder.path().join("job.py")).unwrap();
    assert!(read(&folder, "job.json").contains(r#""stdout":"café\n""#));
    run(&folder, "verify job.json").exits(0);
}

#[test]
fn changed_since_selects_a_snapshot_once_its_project_changes() {
    let folder = project(&[("job.py", "print(open('data.txt').read())\n"), ("data.txt", "1")]);
    save(&folder, "s.jsonl", &[snapshot("job.py", "1\n")]);
    for words in ["init -q", "add .", "-c user.name=Ann -c user.email=ann@example.test commit -qm first"] {
        let mut git = Command::new("git");
        git.current_dir(&folder).env("GIT_CONFIG_GLOBAL", "/dev/null").args(words.split(' ')).run().exits(0);
    }
    let words = "verify s.jsonl --project . --changed-since HEAD --format json";
    write(&folder, "data.txt", "1");
    assert!(run(&folder, words).exits(0).results().is_empty());
    write(&folder, "data.txt", "2");
    assert_eq!(run(&folder, words).exits(1).verdicts(), ["drifted/raw-output"]);
}

#[test]
fn text_beside_a_result_line_counts_and_a_logged_exception_is_not_called_uncaught() {
    let result = r#"{"observations": [{"check": "a", "actual": 1, "expected": 1, "passed": true}], "passed": true}"#;
    let printing = |number| format!("print({number})\nprint('{result}')\n");
    let logging = "import logging\ntry: 1 / 0\nexcept ZeroDivisionError: logging.exception('lost')\n";
    let folder = project(&[("a.py", &printing(1)), ("b.py", logging)]);
    run(&folder, "record a.py b.py --out snaps/").exits(0);
    write(&folder, "a.py", printing(2));
    write(&folder, "b.py", format!("# A comment.\n{logging}"));
    let results = run(&folder, "verify snaps --project . --format json").exits(1).results();
    let fields = results.iter().flat_map(|result| result["differences"].as_array().unwrap());
    assert_eq!(fields.map(|difference| &difference["field"]).collect::<Vec<_>>(), ["stdout", "stderr"]);
}
